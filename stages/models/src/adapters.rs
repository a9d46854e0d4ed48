//! The adapters that wgpu finds.

use arbiter_stage::StageError;
use burn::tensor::{Device, DeviceKind, DeviceType};

/// Every adapter: discrete cards, then integrated ones, then the rest, with software last.
pub(crate) fn all() -> Vec<Device> {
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

/// The adapter that `wgpu:index` names.
pub(crate) fn open(index: usize) -> Result<Device, StageError> {
    let found = all();
    found.get(index).cloned().ok_or_else(|| {
        let absent = format!("device `wgpu:{index}` is absent");
        match found.len() {
            0 => StageError::new(format!("{absent}: wgpu finds no adapter"))
                .with_hint("install a Vulkan or Metal driver, or use `--device cpu`"),
            count => StageError::new(format!("{absent}: the last adapter is `wgpu:{}`", count - 1))
                .with_hint("`arbiter devices` lists them"),
        }
    })
}
