//! Tensors on their way from one device to another.
//!
//! wgpu cannot copy between adapters, so everything goes through the host, in one read. The way is
//! the same whatever the devices are, which lets one CPU or one adapter test it.

use arbiter_stage::StageError;
use burn::tensor::{Device, Tensor};

use super::update::Share;
use crate::network::{download, upload};
use crate::{Compute, Weights};

/// The values of some flat tensors, on the host.
struct Parcel {
    values: Vec<f32>,
    lengths: Vec<usize>,
}

impl Parcel {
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
    let parcel = Parcel::pack(weights.values.clone())?;
    let copy = |device| weights.replica(parcel.unpack(device).collect(), device);
    Ok(others.iter().map(copy).collect())
}

/// A shard's contribution, which may not have reached the first device yet.
pub(super) struct Delivery {
    share: Share,
    /// The values of the share's tensors, if those lie on another device.
    parcel: Option<Parcel>,
}

impl Delivery {
    /// Sends `share` from the device at this place in the list.
    pub(super) fn send(share: Share, device: usize) -> Result<Self, StageError> {
        let tensors = || share.tensors.iter().flatten().chain([&share.losses]).cloned().collect();
        let parcel = (device > 0).then(|| Parcel::pack(tensors())).transpose()?;
        Ok(Self { share, parcel })
    }

    /// The share, on `first`.
    pub(super) fn receive(self, first: &Device) -> Share {
        let Self { mut share, parcel } = self;
        let slots = share.tensors.iter_mut().flatten().chain([&mut share.losses]);
        for (slot, tensor) in slots.zip(parcel.iter().flat_map(|parcel| parcel.unpack(first))) {
            *slot = tensor;
        }
        share
    }
}
