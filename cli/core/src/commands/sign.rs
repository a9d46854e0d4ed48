//! `arbiter sign`.

use std::path::PathBuf;

use arbiter_bundle::Contents;
use arbiter_bundle::signatures::{self, SigningKey};
use serde_json::json;

use super::audit::verified;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Sign every file of a bundle with your SSH key, and add an in-toto statement of its provenance
#[derive(clap::Args)]
#[command(after_help = "Example:
  arbiter sign study.zip --key ~/.ssh/id_ed25519

A key's passphrase is asked for on the terminal, or taken from the variable ARBITER_PASSPHRASE.")]
pub(crate) struct Sign {
    /// The folder or archive, which gains four files under signatures/
    bundle: PathBuf,
    /// An Ed25519, ECDSA or RSA private key in OpenSSH's format
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

impl Sign {
    pub fn run(self, app: &App) -> Outcome {
        if !self.bundle.exists() {
            let failure = Failure::call(format!("there is no bundle at {}", self.bundle.display()));
            return Err(failure.hint("`arbiter export --out PATH` makes one of a stored run"));
        }
        let source = Contents::open(&self.bundle)?;
        let bundle = verified(app, &source)?;
        let ask =
            || rpassword::prompt_password(format!("Passphrase for {}: ", print::path(&self.key)));
        let key =
            SigningKey::load(&self.key, || std::env::var("ARBITER_PASSPHRASE").or_else(|_| ask()))?;
        let contents = bundle.contents();
        let files = signatures::sign(&contents, bundle.manifest(), &key)?;
        arbiter_bundle::add(&contents, &self.bundle, &files)?;
        let [(signature, _), (statement, _), (list, _), (list_signature, _)] = &files;
        let (run, key) = (bundle.id(), key.fingerprint());
        if app.json {
            print::json(
                &json!({ "run": run, "key": key, "signature": signature, "statement": statement,
                    "list": list, "list_signature": list_signature }),
            )?;
        } else {
            print::line(&format!(
                "run        {run}\nkey        {key}\nsignature  {signature}\nstatement  {statement}\n\
                 list       {list}, signed in {list_signature}"
            ))?;
        }
        Ok(exit::SUCCESS)
    }
}
