//! The arguments of every command that takes a plan.

use std::path::PathBuf;

use arbiter_engine::{Device, Project};

use crate::app::App;
use crate::failure::Failure;

#[derive(clap::Args)]
pub(super) struct PlanArguments {
    /// The plan: a YAML file, or a folder that holds plan.yaml
    plan: PathBuf,
    /// Override one of the plan's params
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,
    /// Override the path of one of the plan's inputs
    #[arg(long = "input", value_name = "NAME=PATH", value_parser = assignment)]
    inputs: Vec<(String, String)>,
}

impl PlanArguments {
    pub fn load(&self, app: &App) -> Result<Project, Failure> {
        let params = self.params.iter().cloned();
        let inputs = self.inputs.iter().map(|(name, path)| (name.clone(), PathBuf::from(path)));
        Ok(Project::load(&self.plan, &app.registry, params.collect(), inputs.collect())?)
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write a name, `=`, and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[derive(clap::Args)]
pub(super) struct DeviceArgument {
    /// What models compute on: cpu, wgpu or wgpu:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

impl DeviceArgument {
    pub fn resolve(&self) -> Result<Device, Failure> {
        let found = arbiter_models::resolve_device(&self.device)?;
        Ok(Device { name: found.name, backend: found.backend, description: found.description })
    }
}
