//! `arbiter predict`.

#[cfg(feature = "models")]
mod labels;
#[cfg(feature = "models")]
mod moves;
mod table;

use std::path::PathBuf;

use super::anchors::Anchors;
use crate::app::App;
use crate::failure::Outcome;

const EXAMPLES: &str = "\
Each row or position gives one line of JSON, in order. On a terminal the lines are shortened for
reading, unless --json is given. A row's line has its id, `prediction` and `probability_<class>`.
A position's has `fen` and, for a puzzle, `id`. Between them,
  a student gives     `move`, `probabilities` (of every legal move, the highest first) and `value`;
  a classifier gives  `labels` (those that reach their thresholds), `probabilities` (of the likeliest
                      labels, the highest first) and the `input` that it saw.

Examples:
  arbiter predict latest --table new.csv --out predictions.csv
  arbiter predict latest --fen 'rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1'
  arbiter predict bundle/ --node 'fit[arm=circuit,seed=29]' --puzzles puzzles.csv.zst
  arbiter predict bundle/ --node 'fit[input=line]' --threshold 0.8 \\
    --fen '6k1/p4ppp/8/8/8/8/5PPP/3R2K1 b - - 0 30' --moves 'a7a5 d1d8'";

/// Ask a trained model about the rows of a table, a position, or a file of puzzles
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("questions").required(true))]
pub(crate) struct Predict {
    /// A run's id, `latest`, or a bundle
    run: PathBuf,
    /// The model's node, or `NODE.step_64` for a kept checkpoint [default: the first trained model]
    #[arg(long, value_name = "N")]
    node: Option<String>,
    /// One position
    #[arg(long, group = "questions")]
    fen: Option<String>,
    /// Makes --fen a puzzle as Lichess writes it: the opponent's move, then any of the solution
    #[arg(long, conflicts_with = "puzzles", value_name = "UCI MOVES")]
    moves: Option<String>,
    /// A file of Lichess puzzles; each is asked after the opponent's move, as in training
    #[arg(long, group = "questions", value_name = "FILE")]
    puzzles: Option<PathBuf>,
    /// For a classifier: give each label from this probability up [default: the fitted thresholds]
    #[arg(long, value_name = "P", value_parser = probability)]
    threshold: Option<f64>,
    #[command(flatten)]
    anchors: Anchors,
    /// Where to compute; `arbiter devices` lists the choices
    #[arg(long, default_value = "cpu", value_name = "D")]
    device: String,
    #[command(flatten)]
    table: table::TableOptions,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok();
    number.filter(|number| (0.0..=1.0).contains(number)).ok_or("give a number from 0 to 1")
}

#[cfg(not(feature = "models"))]
impl Predict {
    pub fn run(self, _: &App) -> Outcome {
        Err(arbiter_models::without_burn().into())
    }
}

#[cfg(feature = "models")]
mod asking {
    use std::io::IsTerminal;

    use arbiter_artifacts::printable;
    use arbiter_audit::RunError;
    use arbiter_chess::Puzzles;
    use arbiter_models::classifier::Classifier;
    use arbiter_models::{Compute, MovePredictor};
    use arbiter_stage::StageError;
    use arbiter_themes::Question;

    use super::{App, Outcome, Predict, labels, moves};
    use crate::commands::machine::all_cores;
    use crate::failure::{Failure, exit};
    use crate::print;

    /// The puzzles that are answered, and printed, together.
    const TOGETHER: usize = 2048;

    /// How answers are written.
    #[derive(Clone, Copy)]
    pub(super) struct Style {
        /// For reading, rather than as JSON.
        pub brief: bool,
        pub with_id: bool,
    }

    pub(super) fn as_object<S: serde::Serializer>(
        pairs: &[(&str, f32)],
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_map(pairs.iter().copied())
    }

    impl Predict {
        pub fn run(self, app: &App) -> Outcome {
            let run = self.anchors.open(app, &self.run)?;
            let trained = run.trained(app, self.node.as_deref())?;
            let name = printable(&trained.node.name);
            let compute = Compute::new(&self.device, all_cores())?;
            let brief = !app.json && std::io::stdout().is_terminal();
            let style = Style { brief, with_id: self.puzzles.is_some() };
            if brief {
                print::message(&format!("{name} of run {}", run.id.short()));
            }
            if self.table.is_given() {
                return self.table.answer(&trained, compute, brief);
            }
            if trained.model.architecture::<Classifier>().is_some() {
                let tagger = labels::Tagger::new(&run, &trained, self.threshold, compute)?;
                return self.ask(|questions| tagger.lines(questions, style));
            }
            if !arbiter_students::chooses_moves(&trained.model) {
                return Err(Failure::call(format!("`{name}` gives neither moves nor labels"))
                    .hint("a tabular model takes --table, and a denoiser `arbiter sample`"));
            }
            if self.threshold.is_some() {
                let message =
                    format!("--threshold is for a classifier, and `{name}` chooses moves");
                return Err(Failure::call(message));
            }
            let temperature =
                arbiter_students::fitted_temperature(&trained, &|it| Ok(run.file(it)?))
                    .map_err(|error| RunError::Broken(error.to_string()))?;
            let predictor =
                MovePredictor::new(&trained.model, compute)?.with_temperature(temperature);
            self.ask(|questions| moves::lines(&predictor, questions, style))
        }

        /// Prints what `answer` makes of the questions, each of which comes with its id.
        fn ask(
            &self,
            answer: impl Fn(&[(&str, Question)]) -> Result<Vec<String>, StageError>,
        ) -> Outcome {
            if let Some(fen) = &self.fen {
                let moves = self.moves.as_deref().unwrap_or_default().split_whitespace();
                let question = Question::new(fen, &Vec::from_iter(moves)).map_err(Failure::call)?;
                print::line(&answer(&[(fen.as_str(), question)])?.join("\n"))?;
            }
            if let Some(path) = &self.puzzles {
                let in_file = |error: StageError| error.at(print::path(path));
                let mut puzzles = Puzzles::open(path).map_err(in_file)?.peekable();
                while puzzles.peek().is_some() {
                    let some = puzzles.by_ref().take(TOGETHER).collect::<Result<Vec<_>, _>>();
                    let some = some.map_err(in_file)?;
                    let mut questions = Vec::with_capacity(some.len());
                    for puzzle in &some {
                        let question = Question::of_puzzle(puzzle).map_err(Failure::call)?;
                        questions.push((puzzle.id.as_str(), question));
                    }
                    print::line(&answer(&questions)?.join("\n"))?;
                }
            }
            Ok(exit::SUCCESS)
        }
    }
}
