//! Tensors on their way from one device to another.
//!
//! wgpu cannot copy between adapters, so everything goes through the host, in one read. The way is
//! the same whatever the devices are, which lets one CPU or one adapter test it.

use arbiter_stage::StageError;
use burn::tensor::{Device, Tensor};

use super::network::{download, upload};
use super::update::ShardResult;
use crate::{Compute, Weights};

/// The values of some flat tensors, on the host.
struct HostTensors {
    values: Vec<f32>,
    lengths: Vec<usize>,
}

impl HostTensors {
    /// Waits for the device of `tensors`, of which there is at least one.
    fn pack(tensors: Vec<Tensor<1>>) -> Result<Self, StageError> {
        let lengths = tensors.iter().map(|tensor| tensor.dims()[0]).collect();
        Ok(Self { values: download(Tensor::cat(tensors, 0))?, lengths })
    }

    fn unpack(&self, device: &Device) -> impl Iterator<Item = Tensor<1>> {
        let mut rest = &self.values[..];
        self.lengths.iter().map(move |length| {
            let values;
            (values, rest) = rest.split_at(*length);
            upload(values.to_vec(), device)
        })
    }
}

/// A copy of `weights` on each further device that `shards` shards reach.
pub(super) fn replicas(
    weights: &Weights,
    compute: &Compute,
    shards: usize,
) -> Result<Vec<Weights>, StageError> {
    let others = &compute.devices()[1..shards.min(compute.devices().len())];
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let host = HostTensors::pack(weights.values.clone())?;
    let copy = |device| weights.replica(host.unpack(device).collect(), device);
    Ok(others.iter().map(copy).collect())
}

/// A shard's contribution, which may not have reached the first device yet.
pub(super) struct ShardTransfer {
    share: ShardResult,
    /// The values of the share's tensors, if those lie on another device.
    host: Option<HostTensors>,
}

impl ShardTransfer {
    /// Sends `share` from the device at this place in the list.
    pub(super) fn send(share: ShardResult, device: usize) -> Result<Self, StageError> {
        let tensors = || share.tensors.iter().flatten().chain([&share.losses]).cloned().collect();
        let host = (device > 0).then(|| HostTensors::pack(tensors())).transpose()?;
        Ok(Self { share, host })
    }

    /// The share, on `first`.
    pub(super) fn receive(self, first: &Device) -> ShardResult {
        let Self { mut share, host } = self;
        let slots = share.tensors.iter_mut().flatten().chain([&mut share.losses]);
        for (slot, tensor) in slots.zip(host.iter().flat_map(|host| host.unpack(first))) {
            *slot = tensor;
        }
        share
    }
}
