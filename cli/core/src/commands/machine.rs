//! What a command computes on: a device, and the cores.

use arbiter_engine::Device;
use arbiter_stage::StageError;

use crate::failure::Failure;
use crate::print;

#[derive(clap::Args)]
pub(super) struct DeviceArgument {
    /// What models compute on: cpu, wgpu, wgpu:N, or several for training, as in wgpu:0,wgpu:1
    #[arg(long, default_value = "cpu")]
    device: String,
}

impl DeviceArgument {
    pub fn resolve(&self) -> Result<Device, Failure> {
        Ok(find_device(&self.device)?)
    }

    /// The device of a cluster's machines, which this one need not have.
    pub fn elsewhere(&self) -> Result<Device, Failure> {
        Ok(Device {
            name: self.device.clone(),
            backend: arbiter_learn::device_backend(&self.device)?,
            description: "that of each job, given in its node's notes".to_owned(),
        })
    }
}

/// The devices called `name`. It says so if one is a software adapter.
pub fn find_device(name: &str) -> Result<Device, StageError> {
    let found = arbiter_learn::resolve_device(name)?;
    if found.software {
        print::message(&format!(
            "`{}` is a software adapter and no GPU: {}; `--device cpu` is much faster",
            found.name, found.description
        ));
    }
    let backend = arbiter_learn::device_backend(name)?;
    Ok(Device { name: found.name, backend, description: found.description })
}

pub fn all_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
