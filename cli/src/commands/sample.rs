//! `arbiter sample`.

use std::path::PathBuf;

use arbiter_diffusion::GamePhase;

use super::anchors::Anchors;
use crate::app::App;
use crate::failure::Outcome;

const EXAMPLES: &str = "\
Each line is one FEN, just as the model drew it: unless --valid-only is given, some will not be
valid positions. With --json a line is an object with `index`, `fen` and the phase `asked`.

The sampler is set as in the run's plan, and a position depends on the seed and its index alone.

Examples:
  arbiter sample latest -n 10
  arbiter sample bundle/ -n 100 --seed 7 --phase endgame --valid-only
  arbiter sample latest --node 'fit[arm=uniform]' -n 10 --steps 500";

/// Draw chess positions from a trained denoiser
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Sample {
    /// A run's id, `latest`, or a bundle
    run: PathBuf,
    /// The model's node, or `NODE.step_64` for a kept checkpoint [default: the first trained model]
    #[arg(long, value_name = "N")]
    node: Option<String>,
    /// How many positions to print
    #[arg(short = 'n', long)]
    count: u64,
    /// Decides every draw
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,
    /// Ask for a phase of the game: opening, middlegame or endgame
    #[arg(long, value_name = "P")]
    phase: Option<GamePhase>,
    /// How often the network is run for each position [default: as in the plan]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// Print only strictly valid positions, and give up after 200 invalid ones in a row
    #[arg(long)]
    valid_only: bool,
    #[command(flatten)]
    anchors: Anchors,
    /// Where to compute; `arbiter devices` lists the choices
    #[arg(long, default_value = "cpu", value_name = "D")]
    device: String,
}

#[cfg(not(feature = "models"))]
impl Sample {
    pub fn run(self, _: &App) -> Outcome {
        Err(arbiter_models::without_burn().into())
    }
}

#[cfg(feature = "models")]
mod positions {
    use arbiter_diffusion::rules::Reading;
    use arbiter_models::Compute;
    use arbiter_models::denoiser::{Sampler, Sampling};
    use serde_json::json;

    use super::{App, Outcome, Sample};
    use crate::commands::machine::all_cores;
    use crate::failure::{Failure, exit};
    use crate::print;

    /// The positions that one core draws before any is printed.
    const TOGETHER: u64 = 32;
    /// The invalid positions in a row after which `--valid-only` gives up.
    const PATIENCE: u64 = 200;

    impl Sample {
        pub fn run(self, app: &App) -> Outcome {
            let run = self.anchors.open(app, &self.run)?;
            let trained = run.trained(app, self.node.as_deref())?;
            let planned = Sampling::of_run(&run.manifest, trained.checkpoint)?;
            let (seed, phases) = (self.seed, Vec::from_iter(self.phase));
            let options = Sampling { seed, phases, steps: self.steps.or(planned.steps), ..planned };
            let cores = all_cores();
            let compute = Compute::new(&self.device, cores)?;
            let sampler = Sampler::new(&trained.model, &options, compute)?;

            let (mut drawn, mut printed, mut misses) = (0, 0, 0);
            while printed < self.count {
                let wanted = (self.count - printed).max(misses).min(TOGETHER * cores as u64);
                for sample in sampler.draw(drawn..drawn + wanted)? {
                    let (index, fen) = (drawn, sample.tokens.fen());
                    drawn += 1;
                    if self.valid_only && !Reading::Strict.accepts(&sample.tokens) {
                        misses += 1;
                        if misses == PATIENCE {
                            return Err(self.gave_up(printed));
                        }
                        continue;
                    }
                    let line = json!({ "index": index, "fen": fen, "asked": sample.asked });
                    print::line(&if app.json { line.to_string() } else { fen })?;
                    (printed, misses) = (printed + 1, 0);
                    if printed == self.count {
                        break;
                    }
                }
            }
            if self.valid_only {
                print::message(&format!("kept {printed} of {drawn} drawn"));
            }
            Ok(exit::SUCCESS)
        }

        fn gave_up(&self, printed: u64) -> Failure {
            let found = format!("found {printed} of {} valid positions", self.count);
            Failure::new(
                exit::FAILED,
                format!("{found}, and then {PATIENCE} invalid ones in a row"),
            )
            .hint("train the model for longer, or leave out --valid-only to see what it draws")
        }
    }
}
