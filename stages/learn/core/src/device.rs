//! The devices that `--device` can name.

use std::collections::BTreeMap;

use arbiter_artifacts::printable;
use arbiter_stage::StageError;
use serde::Serialize;

#[cfg(feature = "gpu")]
use crate::backend::wgpu::adapters;

/// Why this build cannot run a model, if it cannot.
pub const WITHOUT_BURN: Option<&str> = if cfg!(feature = "models") { None } else { Some(NO_BURN) };
const NO_BURN: &str = "this build cannot run models: it lacks the `models` feature";

/// What asking a build without burn to run a model gives.
pub fn without_burn() -> StageError {
    StageError::new(NO_BURN).with_hint("build with the default features")
}

/// The name of the CPU's arithmetic, which the operations also give on wgpu.
pub const BACKEND: &str = "flex";

/// A device that is present.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What `--device` takes: `cpu`, `wgpu:N`, or a list of them with commas.
    pub name: String,
    /// What goes in the keys of exact networks: [`BACKEND`], or `none` if it fails its self-test.
    pub backend: String,
    /// The CPU's model or the adapter's name, for the receipt.
    pub description: String,
    /// Whether it is an adapter that only imitates a GPU, on the CPU.
    pub software: bool,
    /// For an adapter, how it does each basic operation: `native`, `flushed` or `software`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arithmetic: BTreeMap<String, String>,
}

/// A device's name, parsed.
pub(crate) enum Choice {
    Cpu,
    Adapter(usize),
}

/// The most devices in one list.
const MOST_DEVICES: usize = 64;

impl Choice {
    /// The devices of a list such as `wgpu:0,wgpu:1`: at least one, and all of one backend.
    pub(crate) fn parse_list(names: &str) -> Result<Vec<Self>, StageError> {
        let all: Vec<Self> =
            names.split(',').map(|name| Self::parse(name.trim())).collect::<Result<_, _>>()?;
        if all.len() > MOST_DEVICES {
            return Err(StageError::new(format!("a list has at most {MOST_DEVICES} devices")));
        }
        if all.iter().any(|choice| choice.is_cpu() != all[0].is_cpu()) {
            return Err(StageError::new(format!("`{}` mixes the CPU and wgpu", printable(names)))
                .with_hint("list only adapters, or only the CPU"));
        }
        Ok(all)
    }

    pub(crate) fn is_cpu(&self) -> bool {
        matches!(self, Self::Cpu)
    }

    fn parse(name: &str) -> Result<Self, StageError> {
        match name {
            "cpu" => Some(Self::Cpu),
            "wgpu" => Some(Self::Adapter(0)),
            _ => name.strip_prefix("wgpu:").and_then(|index| index.parse().ok()).map(Self::Adapter),
        }
        .ok_or_else(|| {
            StageError::new(format!("there is no device `{}`", printable(name)))
                .with_hint("a device is `cpu`, `wgpu` or `wgpu:N`; `arbiter devices` lists them")
        })
    }
}

/// The device called `name`, or the devices of a list such as `wgpu:0,wgpu:1` taken together. One
/// that is absent is an error: nothing falls back to another.
pub fn resolve_device(name: &str) -> Result<DeviceInfo, StageError> {
    let all = Choice::parse_list(name)?.into_iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
    let joined = |part: fn(&DeviceInfo) -> &str, between| {
        all.iter().map(part).collect::<Vec<_>>().join(between)
    };
    Ok(DeviceInfo {
        name: joined(|device| &device.name, ","),
        backend: all[0].backend.clone(),
        description: joined(|device| &device.description, "; "),
        software: all.iter().any(|device| device.software),
        arithmetic: all[0].arithmetic.clone(),
    })
}

/// The backend of the devices called `name`, whether or not this machine has them. It is in the keys
/// of networks that call burn directly.
pub fn device_backend(name: &str) -> Result<String, StageError> {
    let is_cpu = Choice::parse_list(name)?.iter().all(Choice::is_cpu);
    Ok(if is_cpu { BACKEND } else { "wgpu" }.to_owned())
}

fn resolve(choice: Choice) -> Result<DeviceInfo, StageError> {
    match choice {
        Choice::Cpu => Ok(cpu()),
        #[cfg(feature = "gpu")]
        Choice::Adapter(index) => Ok(adapter(index, &adapters::open(index)?)),
        #[cfg(not(feature = "gpu"))]
        Choice::Adapter(index) => Err(without_gpu(index)),
    }
}

/// Every device that this build can use here: the CPU, then the adapters, fastest sort first.
pub fn list_devices() -> Vec<DeviceInfo> {
    let devices = std::iter::once(cpu());
    #[cfg(feature = "gpu")]
    let devices = devices
        .chain(adapters::ADAPTERS.iter().enumerate().map(|(index, found)| adapter(index, found)));
    devices.collect()
}

#[cfg(not(feature = "gpu"))]
pub(crate) fn without_gpu(index: usize) -> StageError {
    StageError::new(format!(
        "device `wgpu:{index}` needs the `gpu` feature, which this build lacks"
    ))
    .with_hint("build with `--features gpu`, or use `--device cpu`")
}

#[cfg(feature = "gpu")]
fn adapter(index: usize, device: &burn::tensor::Device) -> DeviceInfo {
    let name = device.identity().map_or_else(|| "unnamed adapter".to_owned(), |id| id.name);
    let (backend, description, arithmetic) = match adapters::arithmetic(device) {
        Ok(forms) => (BACKEND, name, forms),
        Err(error) => {
            ("none", format!("{name}, which fails its self-test: {error}"), BTreeMap::new())
        }
    };
    DeviceInfo {
        name: format!("wgpu:{index}"),
        backend: backend.to_owned(),
        description,
        software: adapters::is_software(device),
        arithmetic,
    }
}

fn cpu() -> DeviceInfo {
    DeviceInfo {
        name: "cpu".to_owned(),
        backend: BACKEND.to_owned(),
        description: cpu_model().unwrap_or_else(|| std::env::consts::ARCH.to_owned()),
        software: false,
        arithmetic: BTreeMap::new(),
    }
}

/// Stops at the first processor: the kernel is slow to describe hundreds of them.
fn cpu_model() -> Option<String> {
    use std::io::BufRead;
    let file = std::io::BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?);
    file.lines().map_while(Result::ok).find_map(|line| {
        let (name, value) = line.split_once(':')?;
        (name.trim() == "model name").then(|| value.trim().to_owned())
    })
}
