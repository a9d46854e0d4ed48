//! The arguments of every command that takes a plan.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use arbiter_engine::{CHECKOUT_FILE, Project};
use clap::ArgMatches;

use crate::app::App;
use crate::failure::Failure;
use crate::print;

#[derive(clap::Args)]
pub(super) struct PlanArguments {
    /// The plan: a YAML file, or a folder that holds plan.yaml
    plan: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(clap::Args)]
pub(super) struct Overrides {
    /// Override one of the plan's params
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,
    /// Override one of the plan's inputs, with a path or a URL
    #[arg(long = "input", value_name = "NAME=PATH")]
    inputs: Vec<String>,
}

impl PlanArguments {
    pub fn load(&self, app: &App) -> Result<Project, Failure> {
        let (params, inputs) = (self.overrides.params(), self.overrides.inputs()?);
        Ok(Project::load(&self.plan, &app.registry, params, inputs)?)
    }
}

impl Overrides {
    pub fn params(&self) -> BTreeMap<String, String> {
        self.params.iter().cloned().collect()
    }

    pub fn inputs(&self) -> Result<BTreeMap<String, PathBuf>, Failure> {
        // An address may hold a password, so a wrong value is not repeated, as clap would do.
        let input = |text: &String| match text.split_once('=') {
            Some((name, path)) if !name.contains("://") => Ok((name.to_owned(), path.into())),
            _ => {
                Err(Failure::call("--input lacks the input's name").hint("write --input NAME=PATH"))
            }
        };
        self.inputs.iter().map(input).collect()
    }
}

/// The store that counts unless `--store` names one, if that is not `.arbiter`. A checkout has its
/// own, which keeps a stranger's results out of the usual one. With any other, the stranger's
/// commands would run, so it counts both in the checkout's folder and for its plan.
pub(crate) fn default_store(matches: &ArgMatches) -> Option<PathBuf> {
    if let Some(store) = store_of_checkout(matches) {
        let shown = print::shell_word(&print::path(&store));
        print::note(&format!(
            "that plan was checked out, and has its own store; from here, other commands need \
             --store {shown}"
        ));
        return Some(store);
    }
    let named = std::env::var_os("ARBITER_STORE").filter(|folder| !folder.is_empty());
    named.filter(|_| !Path::new(CHECKOUT_FILE).exists()).map(PathBuf::from)
}

/// The store beside the command's plan, if that was checked out into another folder than this one.
fn store_of_checkout(matches: &ArgMatches) -> Option<PathBuf> {
    let plan = matches.subcommand()?.1.try_get_one::<PathBuf>("plan").ok()??;
    let file =
        if plan.is_dir() { plan.join(CHECKOUT_FILE) } else { plan.with_extension("checkout") };
    let store = file.with_file_name(".arbiter");
    let here = Path::new(".arbiter").canonicalize().ok();
    (file.exists() && Some(store.canonicalize().ok()?) != here).then_some(store)
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write a name, `=`, and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}
