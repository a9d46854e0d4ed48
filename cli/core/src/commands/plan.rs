//! The arguments of every command that takes a plan.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arbiter_engine::Project;

use crate::app::App;
use crate::failure::Failure;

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
    /// Override one of the plan's inputs, with a path or an address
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

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write a name, `=`, and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}
