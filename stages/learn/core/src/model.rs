//! Model families, and checkpoints that belong to one.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arbiter_artifacts::checkpoint::{Checkpoint, FORMAT, Header};
use arbiter_artifacts::{Digest, printable};
use arbiter_stage::{Comparison, Context, StageError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Declared, Train, draw_tensors, without_burn};

/// A family of models. The implementing type is what a checkpoint's header holds to rebuild one: a
/// struct with no field named `family`. A checkpoint may be a stranger's, so deserialising must
/// bound whatever decides time or memory. Nothing here needs burn.
pub trait Architecture: Runnable + Serialize + DeserializeOwned {
    /// The family's name in a checkpoint's header.
    const FAMILY: &'static str;
    /// The identity of its code: `env!("ARBITER_CODE")`, which `arbiter-identity` sets.
    const CODE: &'static str;
    /// The [parts](Self::parts) of its loss that are exactly 0 on rows with no target for them. A
    /// checkpoint's header lists them as `untrained` until some step has had one.
    const OPTIONAL_PARTS: &'static [&'static str] = &[];
    /// Whether it trains a network that is `Network::EXACT`, and predicts in the same way. If all
    /// families of a build do, `train` and `predict` have the same keys on every device.
    const EXACT: bool = false;

    /// The tensors that its checkpoints hold.
    fn declared(&self) -> Vec<Declared>;

    /// The names of its loss's parts.
    fn parts(&self) -> &'static [&'static str] {
        &[]
    }

    /// What its inputs and outputs stand for, as a checkpoint's header holds it.
    fn vocabulary(&self) -> Value {
        Value::Null
    }

    /// What is wrong with the port `predictions`, as far as can be told without running the model.
    fn prediction_faults(&self, context: &Context) -> Result<Vec<String>, StageError>;

    /// Compares recorded predictions with a rerun whose bytes differ. Every family is asked, so it
    /// gives `None` unless `rerun` has its columns. If all do, the values must be equal.
    fn compare_predictions(
        _recorded: &Path,
        _rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        Ok(None)
    }

    /// The untrained checkpoint.
    fn draw(&self, seed: u64, lineage: Digest) -> Checkpoint {
        let Expected { architecture, vocabulary, tensors } = Expected::of(self);
        let untrained = Self::OPTIONAL_PARTS.iter().map(|part| (*part).to_owned()).collect();
        let header =
            Header { format: FORMAT, architecture, vocabulary, lineage, step: 0, untrained };
        Checkpoint { header, tensors: draw_tensors(&tensors, seed) }
    }

    /// Writes the untrained checkpoint to the port `checkpoint`.
    fn write_untrained(&self, seed: u64, context: &Context) -> Result<(), StageError> {
        Ok(self.draw(seed, context.lineage).write(context.output("checkpoint")?)?)
    }

    /// How the port `checkpoint` fails to hold this network untrained.
    fn untrained_faults(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let checkpoint = Checkpoint::read(context.output("checkpoint")?)?;
        let faults = Expected::of(self).faults(&checkpoint, context.lineage, 0);
        Ok(faults.into_iter().map(|fault| format!("`checkpoint` {fault}")).collect())
    }
}

/// What the kinds `train` and `predict` do with a model. A build without burn keeps the defaults.
pub trait Runnable: Any + Send + Sync {
    /// Trains it from `start`, with `fit`.
    fn train(
        &self,
        _start: Checkpoint,
        _options: &Train,
        _context: &Context,
    ) -> Result<(), StageError> {
        Err(without_burn())
    }

    /// Writes the port `predictions` for the port `data`. `model` is of this architecture.
    fn predict(&self, _model: &Model, _context: &Context) -> Result<(), StageError> {
        Err(without_burn())
    }
}

/// An [`Architecture`] of any family.
pub(crate) trait AnyArchitecture: Runnable {
    fn expected(&self) -> Expected;
    fn loss_parts(&self) -> &'static [&'static str];
    fn check_predictions(&self, context: &Context) -> Result<Vec<String>, StageError>;
}

impl<A: Architecture> AnyArchitecture for A {
    fn expected(&self) -> Expected {
        Expected::of(self)
    }

    fn loss_parts(&self) -> &'static [&'static str] {
        self.parts()
    }

    fn check_predictions(&self, context: &Context) -> Result<Vec<String>, StageError> {
        self.prediction_faults(context)
    }
}

/// What every checkpoint of one architecture holds.
pub(crate) struct Expected {
    architecture: Value,
    vocabulary: Value,
    tensors: Vec<Declared>,
}

impl Expected {
    fn of<A: Architecture>(network: &A) -> Self {
        let mut architecture = serde_json::to_value(network).expect("it is plain data");
        architecture["family"] = A::FAMILY.into();
        Self { architecture, vocabulary: network.vocabulary(), tensors: network.declared() }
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
        let mut faults = crate::tensors::faults(&self.tensors, &checkpoint.tensors);
        if header.architecture != self.architecture {
            faults.push("names another architecture than its model's".to_owned());
        }
        if header.vocabulary != self.vocabulary {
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
}

/// A family as [`Families`] holds it.
#[derive(Clone, Copy)]
pub struct Family {
    name: &'static str,
    code: &'static str,
    is_exact: bool,
    parse: fn(Value) -> serde_json::Result<Arc<dyn AnyArchitecture>>,
    compare: fn(&Path, &Path) -> Result<Option<Comparison>, StageError>,
}

impl Family {
    /// The family that `A` implements.
    pub fn of<A: Architecture>() -> Self {
        Self {
            name: A::FAMILY,
            code: A::CODE,
            is_exact: A::EXACT,
            parse: |fields| Ok(Arc::new(serde_json::from_value::<A>(fields)?)),
            compare: A::compare_predictions,
        }
    }
}

/// The model families that a build knows.
#[derive(Clone, Default)]
pub struct Families(BTreeMap<&'static str, Family>);

impl Families {
    /// The same with more families.
    ///
    /// # Panics
    /// If two have one name.
    pub fn with(mut self, families: impl IntoIterator<Item = Family>) -> Self {
        for family in families {
            let name = family.name;
            assert!(self.0.insert(name, family).is_none(), "two model families are named `{name}`");
        }
        self
    }

    pub(crate) fn are_exact(&self) -> bool {
        self.0.values().all(|family| family.is_exact)
    }

    pub(crate) fn codes(&self) -> impl Iterator<Item = &'static str> {
        self.0.values().map(|family| family.code)
    }

    pub(crate) fn compare_predictions(
        &self,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        self.0.values().find_map(|family| (family.compare)(recorded, rerun).transpose()).transpose()
    }
}

/// A checkpoint that holds exactly the tensors of a known architecture, all finite.
#[derive(Clone)]
pub struct Model {
    pub(crate) architecture: Arc<dyn AnyArchitecture>,
    /// The checkpoint.
    pub checkpoint: Checkpoint,
}

impl Model {
    /// Reads and checks a checkpoint of one of `families`.
    pub fn read(path: &Path, families: &Families) -> Result<Self, StageError> {
        Self::read_or(path, families, |name| {
            let name = printable(&arbiter_artifacts::shortened(name, 60));
            StageError::new(format!("this build has no model family `{name}`"))
                .with_hint("use a build with the crate that made the checkpoint")
        })
    }

    /// The same, with the error that `foreign` makes of any other family's name.
    pub fn read_or(
        path: &Path,
        families: &Families,
        foreign: impl FnOnce(&str) -> StageError,
    ) -> Result<Self, StageError> {
        let checkpoint = Checkpoint::read(path)?;
        let header = &checkpoint.header;
        let mut fields = header.architecture.clone();
        let name = fields.as_object_mut().and_then(|fields| fields.shift_remove("family"));
        let Some(Value::String(name)) = name else {
            return Err(StageError::new("the checkpoint's architecture names no family"));
        };
        let family = families.0.get(name.as_str()).ok_or_else(|| foreign(&name))?;
        let architecture = (family.parse)(fields).map_err(|error| {
            let cause = printable(&error.to_string());
            StageError::new(format!("the checkpoint's architecture is not one of ours: {cause}"))
        })?;
        match architecture.expected().faults(&checkpoint, header.lineage, header.step).first() {
            Some(fault) => Err(StageError::new(format!("the checkpoint {fault}"))),
            None => Ok(Self { architecture, checkpoint }),
        }
    }

    /// Its architecture, if it is of the family `A`.
    pub fn architecture<A: Architecture>(&self) -> Option<&A> {
        (&*self.architecture as &dyn Any).downcast_ref()
    }

    /// The tensors that its architecture declares.
    pub fn tensors(&self) -> Vec<Declared> {
        self.architecture.expected().tensors
    }

    pub(crate) fn on_port(context: &Context, families: &Families) -> Result<Self, StageError> {
        Self::read(context.input("model")?, families).map_err(|error| error.at("`model`"))
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.checkpoint.header.architecture).finish()
    }
}
