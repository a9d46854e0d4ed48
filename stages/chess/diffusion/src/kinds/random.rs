//! `diffusion.random`: the baseline of pieces strewn at random.

use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
    Stream,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::Reading;
use crate::{Sample, Tokens};

/// About one board in six is valid, so this many keep the table well within its limit.
const MOST_VALID: usize = 100_000;
const KINGS: [u8; 2] = [1, 7];

/// Strews pieces on boards until enough of them are valid: the baseline for a generator.
///
/// A board has two kings and 0 to 19 more pieces of any of the twelve types, on distinct squares,
/// and either side to move. It has no castling right and no en passant square. The output
/// `samples` holds every board drawn, valid or not, for `diffusion.score`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Random {
    /// How many valid boards to stop at, up to 100,000.
    valid: usize,
    /// The seed of the boards.
    seed: u64,
}

impl Default for Random {
    fn default() -> Self {
        Self { valid: 1000, seed: 0 }
    }
}

fn strewn(stream: &mut Stream) -> Tokens {
    let mut tokens = [0; Tokens::LENGTH];
    let more = stream.below(20);
    tokens[..2].copy_from_slice(&KINGS);
    tokens[2..2 + more].fill_with(|| 1 + stream.below(12) as u8);
    stream.shuffle(&mut tokens[..Tokens::SQUARES]);
    tokens[Tokens::SIDE] = stream.below(2) as u8;
    tokens[Tokens::MOVE_NUMBER] = 1;
    Tokens(tokens)
}

impl Stage for Random {
    const DECLARATION: Declaration =
        Declaration::new("diffusion.random", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new().output("samples", PortType::Table)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        ParamProblem::outside("valid", self.valid, 1..=MOST_VALID).into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let (mut samples, mut valid) = (Vec::new(), 0);
        while valid < self.valid {
            if samples.len() % 4096 == 0 {
                context.advance(valid as u64, self.valid as u64)?;
            }
            let tokens = strewn(&mut Stream::new(self.seed, "random board", samples.len() as u64));
            valid += usize::from(Reading::Lenient.accepts(&tokens));
            samples.push(Sample { tokens, asked: None });
        }
        Ok(Sample::to_table(&samples)?.write(context.output("samples")?)?)
    }
}
