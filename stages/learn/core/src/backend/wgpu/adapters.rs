//! The adapters that wgpu finds. Each takes its self-test when it is first used.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use arbiter_artifacts::lock;
use arbiter_stage::StageError;
use burn::backend::DispatchDevice;
use burn::tensor::{Device, DeviceKind, DeviceType};

use super::launch::Wgpu;
use super::self_test;
use super::shader::BASICS;
use crate::backend::failure::{abandon, catching};

/// Every adapter: discrete cards, then integrated ones, then the rest, with software last.
/// Finding them loads every driver, so it is done once.
pub(crate) static ADAPTERS: LazyLock<Vec<Device>> = LazyLock::new(find);

fn find() -> Vec<Device> {
    let mut found: Vec<Device> = Device::enumerate(DeviceType::Wgpu).iter().cloned().collect();
    let count = found.len();
    found.sort_by_key(|device| {
        let is = |kind| *device == Device::wgpu(kind);
        if (0..count).any(|index| is(DeviceKind::DiscreteGpu(index))) {
            0
        } else if (0..count).any(|index| is(DeviceKind::IntegratedGpu(index))) {
            1
        } else if is(DeviceKind::Cpu) {
            3
        } else {
            2
        }
    });
    found
}

/// The adapter that `wgpu:index` names, which has passed its self-test.
pub(crate) fn open(index: usize) -> Result<Device, StageError> {
    let device = named(index)?;
    arithmetic(&device).map_err(|error| {
        StageError::new(format!("device `wgpu:{index}` fails its self-test: {error}"))
            .with_hint("update its driver, or use `--device cpu`")
    })?;
    Ok(device)
}

/// Whether the CPU stands in for a GPU there.
pub(crate) fn is_software(device: &Device) -> bool {
    *device == Device::wgpu(DeviceKind::Cpu)
}

/// The form that the self-test chose for each basic operation.
pub(crate) fn arithmetic(device: &Device) -> Result<BTreeMap<String, String>, StageError> {
    let DispatchDevice::Cube(device) = device.as_dispatch() else { return Ok(BTreeMap::new()) };
    let forms = BASICS.into_iter().zip(tested(device)?.forms);
    Ok(forms.map(|((name, ..), form)| (name.to_owned(), form.name().to_owned())).collect())
}

/// The adapter that holds a tensor.
pub(crate) fn in_use(device: &cubecl::Device) -> &'static Wgpu {
    tested(device).unwrap_or_else(|error| abandon(error.at("the adapter fails its self-test")))
}

fn tested(device: &cubecl::Device) -> Result<&'static Wgpu, StageError> {
    static PASSED: Mutex<Vec<&'static Wgpu>> = Mutex::new(Vec::new());
    let mut passed = lock(&PASSED);
    if let Some(adapter) = passed.iter().find(|adapter| adapter.device == *device) {
        return Ok(adapter);
    }
    let is_software = is_software(&Device::new(DispatchDevice::Cube(device.clone())));
    let adapter = Box::leak(Box::new(catching(|| self_test::choose(device, is_software))?));
    passed.push(adapter);
    Ok(adapter)
}

fn named(index: usize) -> Result<Device, StageError> {
    ADAPTERS.get(index).cloned().ok_or_else(|| {
        let absent = format!("device `wgpu:{index}` is absent");
        match ADAPTERS.len() {
            0 => StageError::new(format!("{absent}: wgpu finds no adapter"))
                .with_hint("install a Vulkan or Metal driver, or use `--device cpu`"),
            count => StageError::new(format!("{absent}: the last adapter is `wgpu:{}`", count - 1))
                .with_hint("`arbiter devices` lists them"),
        }
    })
}
