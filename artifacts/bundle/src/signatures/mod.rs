//! Signing a bundle with an SSH key, and checking its signatures.
//!
//! Each signer adds two files: an SSH signature of `manifest.json`, which `ssh-keygen -Y verify`
//! accepts, and an in-toto statement in a DSSE envelope. Neither depends on what is withheld later.

mod envelope;
mod keys;
mod statement;

use std::collections::BTreeMap;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use keys::fingerprint;
pub use keys::{KeyError, NAMESPACE, SigningKey, TrustedKeys};
use serde::Serialize;
use ssh_key::{HashAlg, LineEnding, PublicKey, SshSig};

use crate::names::{MANIFEST, SIGNATURES, is_litter};
use crate::{BundleError, Contents, Member, limits};
use envelope::{Envelope, respelled};
use statement::{Hashes, Statement, unreadable};

const SIGNATURE_ENDING: &str = ".sig";
const ENVELOPE_ENDING: &str = ".intoto.jsonl";
/// Far more than any real key needs, and little enough to bound the arithmetic.
const SIGNATURE_SIZE: u64 = 16 << 10;

/// The files that vouch for a bundle, by name: the SSH signature, then the envelope. The caller has
/// verified `contents`.
pub fn sign(
    contents: &Contents,
    manifest: &Manifest,
    key: &SigningKey,
) -> Result<[(String, Vec<u8>); 2], BundleError> {
    let failed =
        |cause: &dyn ToString| BundleError::Broken(format!("cannot sign: {}", cause.to_string()));
    let missing = || failed(&"the bundle has no manifest");
    let bytes = contents.get(MANIFEST).ok_or_else(missing)?.read().map_err(|e| failed(&e))?;
    let signature = key.0.sign(NAMESPACE, HashAlg::Sha512, &bytes).map_err(|e| failed(&e))?;
    let signature = signature.to_pem(LineEnding::LF).map_err(|e| failed(&e))?;
    let statement =
        Statement::of(contents, manifest, Digest::of(&bytes)).map_err(|e| failed(&e))?;
    let envelope = Envelope::seal(&statement.to_bytes(), &key.0).map_err(|e| failed(&e))?;
    let fingerprint = key.0.fingerprint(HashAlg::Sha256);
    let stem = statement::hex(&fingerprint.as_bytes()[..8]);
    Ok([
        (format!("{SIGNATURES}{stem}{SIGNATURE_ENDING}"), signature.into_bytes()),
        (format!("{SIGNATURES}{stem}{ENVELOPE_ENDING}"), envelope.to_bytes()),
    ])
}

/// A key whose signature of the manifest is valid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Signer {
    /// The key's fingerprint, as `ssh-keygen -l` prints it.
    pub fingerprint: String,
    /// The name under which the auditor trusts the key; none if they do not.
    pub trusted_as: Option<String>,
}

/// What the files under `signatures/` turned out to be.
#[derive(Debug, Default)]
pub struct Checked {
    /// Who signed the manifest.
    pub signers: Vec<Signer>,
    /// The files that are not valid, each with a clause that says why.
    pub invalid: Vec<(String, String)>,
}

/// Checks every signature, whoever made it. A statement is compared only with the files for which
/// `is_intact` holds, since the others have been reported already or are withheld.
pub fn check(
    contents: &Contents,
    manifest: &[u8],
    trusted: &TrustedKeys,
    is_intact: &(dyn Fn(&str) -> bool + Sync),
) -> Checked {
    let files =
        contents.members().filter(|(name, _)| name.starts_with(SIGNATURES) && !is_litter(name));
    let (envelopes, signatures): (Vec<_>, Vec<_>) =
        files.partition(|(name, _)| name.ends_with(ENVELOPE_ENDING));
    let mut checked = Checked::default();
    if envelopes.len() + signatures.len() > limits::SIGNATURES {
        let cause = format!("holds more than the limit of {} files", limits::SIGNATURES);
        checked.invalid.push((SIGNATURES.to_owned(), cause));
        return checked;
    }
    let mut keys = BTreeMap::new();
    for (name, member) in signatures {
        match check_signature(name, member, manifest) {
            Ok(key) => drop(keys.insert(fingerprint(&key), key)),
            Err(cause) => checked.invalid.push((name.to_owned(), cause)),
        }
    }
    let all_valid = checked.invalid.is_empty();
    let mut hashes = Hashes::new(contents);
    for (name, member) in envelopes {
        let mut check = || {
            let envelope = Envelope::parse(&member.read().map_err(unreadable)?)?;
            match keys.get(envelope.key_id()) {
                Some(key) => Statement::check(&envelope.open(key)?, &mut hashes, is_intact),
                None if all_valid => {
                    Err("is signed by a key that did not sign the manifest".into())
                }
                // Its key is in a signature that has been reported already.
                None => Ok(()),
            }
        };
        checked.invalid.extend(check().err().map(|cause| (name.to_owned(), cause)));
    }
    let signer = |(fingerprint, key)| Signer { fingerprint, trusted_as: trusted.name_of(&key) };
    checked.signers = keys.into_iter().map(signer).collect();
    checked
}

fn check_signature(name: &str, member: &Member, manifest: &[u8]) -> Result<PublicKey, String> {
    if !name.ends_with(SIGNATURE_ENDING) || member.size().map_err(unreadable)? > SIGNATURE_SIZE {
        return Err("is neither an SSH signature nor an envelope".to_owned());
    }
    let bytes = member.read().map_err(unreadable)?;
    let signature =
        SshSig::from_pem(&bytes).map_err(|error| format!("is not an SSH signature: {error}"))?;
    // Neither the armour nor the version is signed, so only one spelling of each is accepted.
    let spelled = signature.to_pem(LineEnding::LF).unwrap_or_default();
    if signature.version() != SshSig::VERSION || spelled.as_bytes() != bytes {
        return Err(respelled(&bytes));
    }
    if signature.namespace() != NAMESPACE {
        return Err(format!(
            "was made for the namespace `{}`, not `{NAMESPACE}`",
            signature.namespace()
        ));
    }
    let key = PublicKey::from(signature.public_key().clone());
    match key.verify(NAMESPACE, manifest, &signature) {
        Ok(()) => Ok(key),
        Err(_) => Err("is not a signature of this manifest".to_owned()),
    }
}
