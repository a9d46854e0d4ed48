//! `arbiter predict`.

use std::path::PathBuf;

use crate::app::App;
use crate::failure::Outcome;

const EXAMPLES: &str = "\
Each position gives one line of JSON, in order: `fen`, `move`, `probabilities` (of every legal move,
the highest first), `value`, and a puzzle's `id`. On a terminal the lines are shortened for reading,
unless --json is given.

Examples:
  arbiter predict latest --fen 'rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1'
  arbiter predict bundle/ --node 'fit[arm=circuit,seed=29]' --puzzles puzzles.csv.zst";

/// Ask a trained model about a position, or about each puzzle of a file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("positions").required(true))]
pub(crate) struct Predict {
    /// A run's id, `latest`, or a bundle
    run: PathBuf,
    /// The model's node, or `NODE.step_64` for a kept checkpoint [default: the first trained model]
    #[arg(long, value_name = "N")]
    node: Option<String>,
    /// One position
    #[arg(long, group = "positions")]
    fen: Option<String>,
    /// A file of Lichess puzzles; each is asked after the opponent's move, as in training
    #[arg(long, group = "positions", value_name = "FILE")]
    puzzles: Option<PathBuf>,
    /// Where to compute; `arbiter devices` lists the choices
    #[arg(long, default_value = "cpu", value_name = "D")]
    device: String,
}

#[cfg(not(feature = "models"))]
impl Predict {
    pub fn run(self, _: &App) -> Outcome {
        Err(arbiter_models::without_burn().into())
    }
}

#[cfg(feature = "models")]
mod answers {
    use std::io::IsTerminal;

    use arbiter_artifacts::printable;
    use arbiter_chess::{MovePrediction, Position, Puzzles};
    use arbiter_models::{Compute, Model, MovePredictor, trained_checkpoint};
    use serde::Serialize;

    use super::{App, Outcome, Predict};
    use crate::failure::{Failure, exit};
    use crate::print;

    /// The puzzles that are answered, and printed, together.
    const TOGETHER: usize = 2048;

    impl Predict {
        pub fn run(self, app: &App) -> Outcome {
            let run = app.open_run(Some(&self.run))?;
            let (node, checkpoint) = trained_checkpoint(&run.manifest, self.node.as_deref())?;
            let model = Model::read(run.file(checkpoint)?)?;
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let predictor = MovePredictor::new(model, Compute::new(&self.device, cores)?)?;
            let brief = !app.json && std::io::stdout().is_terminal();
            if brief {
                print::message(&format!("{} of run {}", printable(&node.name), run.id.short()));
            }
            let answer = |positions: &[(&str, &Position)]| {
                let predictions = predictor.predict(positions)?.into_iter().zip(positions);
                let lines = predictions.map(|(prediction, (id, position))| {
                    let line =
                        Line::new(position, prediction, self.puzzles.is_some().then_some(id));
                    if brief { line.brief() } else { line.json() }
                });
                let lines = lines.collect::<Vec<_>>();
                if lines.is_empty() { Ok(()) } else { print::line(&lines.join("\n")) }
            };
            if let Some(fen) = &self.fen {
                answer(&[(fen, &Position::from_fen(fen).map_err(Failure::call)?)])?;
            }
            if let Some(path) = &self.puzzles {
                let in_file = |error: arbiter_stage::StageError| error.at(print::path(path));
                let mut puzzles = Puzzles::open(path).map_err(in_file)?.peekable();
                while puzzles.peek().is_some() {
                    let some = puzzles.by_ref().take(TOGETHER).collect::<Result<Vec<_>, _>>();
                    let some = some.map_err(in_file)?;
                    answer(&Vec::from_iter(some.iter().map(|p| (p.id.as_str(), &p.position))))?;
                }
            }
            Ok(exit::SUCCESS)
        }
    }

    #[derive(Serialize)]
    struct Line {
        fen: String,
        #[serde(rename = "move")]
        choice: &'static str,
        #[serde(serialize_with = "as_object")]
        probabilities: Vec<(&'static str, f32)>,
        value: Option<f32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    }

    fn as_object<S: serde::Serializer>(pairs: &[(&str, f32)], to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(pairs.iter().copied())
    }

    impl Line {
        fn new(position: &Position, prediction: MovePrediction, id: Option<&str>) -> Self {
            let MovePrediction { choice, value, mut probabilities, .. } = prediction;
            probabilities.sort_by(|a, b| b.1.total_cmp(&a.1));
            let probabilities = probabilities.into_iter().map(|(m, p)| (m.as_str(), p)).collect();
            let id = id.map(printable);
            Self { fen: position.fen(), choice: choice.as_str(), probabilities, value, id }
        }

        fn json(&self) -> String {
            serde_json::to_string(self).expect("a line has text keys")
        }

        fn brief(&self) -> String {
            let share = |(name, share): &(&str, f32)| format!("{name:<5} {:>5.1}%", 100.0 * share);
            let best: Vec<String> = self.probabilities.iter().take(3).map(share).collect();
            format!("{:<42}  {}", best.join("   "), self.fen)
        }
    }
}
