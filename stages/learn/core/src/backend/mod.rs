//! One trait of operations, and its implementations for the CPU and for wgpu. Both give the same bits.

pub(crate) mod buffer;
pub(crate) mod cpu;
pub(crate) mod failure;
pub(crate) mod operations;
pub(crate) mod threads;
#[cfg(feature = "gpu")]
pub(crate) mod wgpu;

use buffer::Buffer;
use burn::tensor::Device;
use operations::Operations;

/// The operations of the device that holds `buffer`.
pub(crate) fn holding(buffer: &Buffer) -> &'static dyn Operations {
    match buffer {
        #[cfg(feature = "gpu")]
        Buffer::Wgpu(tensor) => wgpu::adapters::in_use(&tensor.device),
        _ => &cpu::Cpu,
    }
}

/// The operations of `device`.
pub(crate) fn of(device: &Device) -> &'static dyn Operations {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "gpu")]
        burn::backend::DispatchDevice::Cube(device) => wgpu::adapters::in_use(device),
        _ => &cpu::Cpu,
    }
}
