//! A tabular model as a checkpoint's header holds it.

use std::path::Path;

use arbiter_learn::layers::Linear;
use arbiter_learn::{Architecture, Declared, Start, count_parameters};
use arbiter_stage::{Comparison, Context, ParamProblem, StageError};
use serde::{Deserialize, Deserializer, Serialize};

use crate::encoding::{Encoding, Target};
use crate::predictions;

const MOST_LAYERS: usize = 8;
const MOST_UNITS: usize = 4096;
const MOST_INPUTS: usize = 50_000;
const MOST_PARAMETERS: usize = 50_000_000;
/// Escaped once more, this still fits in a checkpoint's header.
const MOST_ENCODING_BYTES: usize = 3 << 20;

/// A multilayer perceptron, with the encoding of its table's columns.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mlp {
    pub(crate) encoding: Encoding,
    pub(crate) hidden: Vec<usize>,
    pub(crate) l2: f64,
}

/// What is wrong with the parameters that do not depend on a table.
pub(crate) fn shape_problems(hidden: &[usize], l2: f64) -> Vec<ParamProblem> {
    let mut problems = Vec::from_iter(ParamProblem::outside("l2", l2, 0.0..=1e6));
    if hidden.len() > MOST_LAYERS {
        problems.push(ParamProblem::new("hidden", "`hidden` lists more than 8 layers"));
    }
    for (layer, units) in hidden.iter().enumerate().take(MOST_LAYERS) {
        problems.extend(ParamProblem::outside(&format!("hidden.{layer}"), *units, 1..=MOST_UNITS));
    }
    problems
}

impl Mlp {
    /// The model, if it is within the limits.
    pub(crate) fn new(encoding: Encoding, hidden: Vec<usize>, l2: f64) -> Result<Self, StageError> {
        if let Some(problem) = shape_problems(&hidden, l2).pop() {
            return Err(StageError::new(problem.message));
        }
        let (inputs, outputs) = (encoding.inputs(), encoding.outputs());
        if inputs == 0 || outputs == 0 || encoding.rows == 0 {
            return Err(StageError::new("the model has no inputs, outputs or training rows"));
        }
        let bytes = serde_json::to_vec(&encoding).expect("an encoding is plain data").len();
        if inputs > MOST_INPUTS || bytes > MOST_ENCODING_BYTES {
            return Err(StageError::new(format!(
                "the columns make {inputs} inputs with {bytes} bytes of names and categories, \
                 and the limits are 50,000 and 3 MiB"
            ))
            .with_hint("list the columns with the most categories under `ignore`"));
        }
        let mlp = Self { encoding, hidden, l2 };
        match count_parameters(&mlp.declared()) {
            ..=MOST_PARAMETERS => Ok(mlp),
            count => Err(StageError::new(format!(
                "the model has {count} parameters, and the limit is 50,000,000"
            ))
            .with_hint("make `hidden` narrower")),
        }
    }

    /// What each layer's output is multiplied by.
    ///
    /// Adam moves a weight by about `lr` in a step, and an epoch of a small table has few steps.
    /// Together the gains let such an epoch move the outputs as far as one of a few thousand rows
    /// does, so that one learning rate suits every table. Logits have further to go than a scaled
    /// number has.
    pub(crate) fn gain(&self) -> f64 {
        let enough_rows = match self.encoding.target {
            Target::Class(_) => 3000.0,
            Target::Number(_) => 1500.0,
        };
        let whole: f64 = enough_rows / self.encoding.rows.max(64) as f64;
        libm::pow(whole.max(1.0), 1.0 / (self.hidden.len() + 1) as f64)
    }

    /// After the gain, hidden layers start as PyTorch's do. The last starts at zero, so that no
    /// noise has to be unlearned.
    pub(crate) fn layers(&self) -> Vec<Linear> {
        let (mut layers, mut inputs) = (Vec::new(), self.encoding.inputs());
        for (index, &units) in self.hidden.iter().enumerate() {
            let start = Start::Uniform(1.0 / libm::sqrt(inputs as f64) / self.gain());
            layers.push(Linear::new(&format!("hidden.{index}"), inputs, units).starting(start));
            inputs = units;
        }
        let output = Linear::new("output", inputs, self.encoding.outputs());
        layers.push(output.starting(Start::Constant(0.0)));
        layers
    }
}

impl<'de> Deserialize<'de> for Mlp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Unchecked {
            encoding: Encoding,
            hidden: Vec<usize>,
            l2: f64,
        }
        let Unchecked { encoding, hidden, l2 } = Unchecked::deserialize(deserializer)?;
        Self::new(encoding, hidden, l2).map_err(serde::de::Error::custom)
    }
}

impl Architecture for Mlp {
    const FAMILY: &'static str = "mlp";
    const CODE: &'static str = env!("ARBITER_CODE");
    const EXACT: bool = true;

    fn declared(&self) -> Vec<Declared> {
        self.layers().iter().flat_map(Linear::tensors).collect()
    }

    fn prediction_faults(&self, context: &Context) -> Result<Vec<String>, StageError> {
        Ok(Vec::from_iter(predictions::fault(&self.encoding, context)?))
    }

    fn compare_predictions(
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        predictions::compare(recorded, rerun)
    }
}

#[cfg(not(feature = "models"))]
impl arbiter_learn::Runnable for Mlp {}
