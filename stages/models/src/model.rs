//! The families of networks that a checkpoint's header can name.

use std::path::Path;

use arbiter_artifacts::checkpoint::{Checkpoint, Header};
use arbiter_artifacts::{Digest, FORMAT, printable};
use arbiter_stage::{Context, StageError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::classifier::Classifier;
use crate::denoiser::Denoiser;
use crate::family::Family;
use crate::ranker::Ranker;
use crate::{Declared, Student, draw_tensors};

/// What is needed to rebuild a network, as a checkpoint's header holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "family", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Architecture {
    /// A recurrent network that chooses a chess move.
    Student(Student),
    /// A student that scores each legal move by what it does.
    Ranker(Ranker),
    /// A network that gives a puzzle's themes and openings.
    Classifier(Classifier),
    /// A network that recovers a position from a corrupted one, and so can generate positions.
    Denoiser(Denoiser),
}

impl Architecture {
    pub(crate) fn family(&self) -> &dyn Family {
        match self {
            Self::Student(network) => network,
            Self::Ranker(network) => network,
            Self::Classifier(network) => network,
            Self::Denoiser(network) => network,
        }
    }

    /// The tensors that its checkpoints hold.
    pub fn tensors(&self) -> Vec<Declared> {
        self.family().declared()
    }

    /// Whether it is a student of either sort.
    pub fn chooses_moves(&self) -> bool {
        matches!(self, Self::Student(_) | Self::Ranker(_))
    }

    /// The untrained checkpoint.
    pub fn draw(&self, seed: u64, lineage: Digest) -> Checkpoint {
        let (architecture, vocabulary) = (self.to_json(), self.family().vocabulary());
        let header = Header { format: FORMAT, architecture, vocabulary, lineage, step: 0 };
        Checkpoint { header, tensors: draw_tensors(&self.tensors(), seed) }
    }

    /// Writes the untrained checkpoint to the port `checkpoint`.
    pub(crate) fn write_untrained(&self, seed: u64, context: &Context) -> Result<(), StageError> {
        Ok(self.draw(seed, context.lineage).write(context.output("checkpoint")?)?)
    }

    /// How the port `checkpoint` fails to hold this network untrained.
    pub(crate) fn untrained_faults(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let checkpoint = Checkpoint::read(context.output("checkpoint")?)?;
        let faults = self.faults(&checkpoint, context.lineage, 0);
        Ok(faults.into_iter().map(|fault| format!("`checkpoint` {fault}")).collect())
    }

    /// The names of its loss's parts.
    pub(crate) fn parts(&self) -> &'static [&'static str] {
        self.family().parts()
    }

    /// How `checkpoint` fails to be this network's, made by the node with `lineage` after `step`
    /// steps. Each fault continues a sentence that names the checkpoint.
    pub(crate) fn faults(
        &self,
        checkpoint: &Checkpoint,
        lineage: Digest,
        step: u64,
    ) -> Vec<String> {
        let header = &checkpoint.header;
        let mut faults = crate::tensors::faults(&self.tensors(), &checkpoint.tensors);
        if header.architecture != self.to_json() {
            faults.push("names another architecture than its model's".to_owned());
        }
        if header.vocabulary != self.family().vocabulary() {
            faults.push("has another vocabulary than its architecture's".to_owned());
        }
        if header.step != step {
            faults.push(format!("is from step {}, not {step}", header.step));
        }
        if header.lineage != lineage {
            let (found, own) = (header.lineage.short(), lineage.short());
            faults.push(format!("comes from another node: its lineage is {found}, not {own}"));
        }
        faults
    }

    fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("an architecture is plain data")
    }
}

/// A checkpoint that holds exactly the tensors of a known architecture, all finite.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Model {
    /// The architecture that the header names.
    pub architecture: Architecture,
    /// The checkpoint.
    pub checkpoint: Checkpoint,
}

impl Model {
    /// Reads and checks a checkpoint.
    pub fn read(path: &Path) -> Result<Self, StageError> {
        let checkpoint = Checkpoint::read(path)?;
        let header = &checkpoint.header;
        let architecture = Architecture::deserialize(&header.architecture).map_err(|error| {
            let cause = printable(&error.to_string());
            StageError::new(format!("the checkpoint's architecture is not one of ours: {cause}"))
        })?;
        match architecture.faults(&checkpoint, header.lineage, header.step).first() {
            Some(fault) => Err(StageError::new(format!("the checkpoint {fault}"))),
            None => Ok(Self { architecture, checkpoint }),
        }
    }

    pub(crate) fn on_port(context: &Context) -> Result<Self, StageError> {
        Self::read(context.input("model")?).map_err(|error| error.at("`model`"))
    }
}
