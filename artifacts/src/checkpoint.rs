//! A model's tensors as a safetensors file, whose header says how to rebuild the model.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Digest;

/// The format of the checkpoints that this build writes.
pub const FORMAT: u32 = 1;
/// The largest safetensors header that is read.
pub const HEADER_LIMIT: u64 = 8 << 20;
/// The largest checkpoint that is read.
pub const SIZE_LIMIT: u64 = 2 << 30;

/// safetensors writes its metadata in hash order, so everything goes under one key.
const METADATA_KEY: &str = "arbiter";

/// What is needed to rebuild a model, and to tie it to the node that made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    /// The format version.
    pub format: u32,
    /// The network's family and sizes.
    pub architecture: Value,
    /// What the network's outputs stand for.
    pub vocabulary: Value,
    /// The lineage of the recipe that made these weights.
    pub lineage: Digest,
    /// The number of optimiser steps behind these weights.
    pub step: u64,
    /// The parts of the loss that no step has had a target for, such as a student's `value_loss`
    /// after puzzles. The outputs behind them mean nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untrained: Vec<String>,
}

/// Single-precision values in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// The values.
    pub values: Vec<f32>,
}

/// A header and tensors by path.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    /// The header.
    pub header: Header,
    /// The tensors.
    pub tensors: BTreeMap<String, Tensor>,
}

/// A checkpoint that cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// The file system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The bytes are not an Arbiter checkpoint.
    #[error("not a valid checkpoint: {0}")]
    Malformed(String),
}

fn malformed(cause: impl ToString) -> CheckpointError {
    CheckpointError::Malformed(cause.to_string())
}

impl Checkpoint {
    /// Reads a whole checkpoint, in memory proportional to the file's size.
    pub fn read(path: &Path) -> Result<Self, CheckpointError> {
        let mut file = File::open(path)?;
        if file.metadata()?.len() > SIZE_LIMIT {
            return Err(malformed("it is larger than the limit of 2 GiB"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let length = bytes.first_chunk().map(|length| u64::from_le_bytes(*length));
        if length.is_some_and(|length| length > HEADER_LIMIT) {
            return Err(malformed("its header claims more than the limit of 8 MiB"));
        }
        let (_, metadata) = SafeTensors::read_metadata(&bytes).map_err(malformed)?;
        let header = metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let header = header.ok_or_else(|| malformed("its header has no `arbiter` entry"))?;
        let header: Header = crate::from_json(header.as_bytes(), FORMAT).map_err(malformed)?;
        let mut tensors = BTreeMap::new();
        for (name, view) in SafeTensors::deserialize(&bytes).map_err(malformed)?.iter() {
            if view.dtype() != Dtype::F32 {
                return Err(malformed("it holds a tensor that is not F32"));
            }
            let values =
                view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            tensors.insert(name.to_owned(), Tensor { shape: view.shape().to_vec(), values });
        }
        Ok(Self { header, tensors })
    }

    /// Writes the checkpoint. Equal checkpoints give equal bytes.
    pub fn write(&self, path: &Path) -> Result<(), CheckpointError> {
        let data: Vec<Vec<u8>> = self
            .tensors
            .values()
            .map(|tensor| tensor.values.iter().flat_map(|value| value.to_le_bytes()).collect())
            .collect();
        let mut views = Vec::new();
        for ((name, tensor), data) in self.tensors.iter().zip(&data) {
            let view =
                TensorView::new(Dtype::F32, tensor.shape.clone(), data).map_err(malformed)?;
            views.push((name.as_str(), view));
        }
        let header = crate::sorted(serde_json::to_value(&self.header).map_err(malformed)?);
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), header.to_string())]);
        Ok(fs::write(path, safetensors::serialize(views, Some(metadata)).map_err(malformed)?)?)
    }
}
