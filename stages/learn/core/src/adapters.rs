//! The adapters that wgpu finds.

use std::sync::LazyLock;

use arbiter_stage::StageError;
use burn::tensor::{Device, DeviceKind, DeviceType};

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

/// The adapter that `wgpu:index` names.
pub(crate) fn open(index: usize) -> Result<Device, StageError> {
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
