//! What needs burn: a chess model's answers and samples.

mod labels;
mod moves;
mod sample;
mod style;

use arbiter_artifacts::printable;
use arbiter_audit::RunError;
use arbiter_chess::Puzzles;
use arbiter_cli_core::{Failure, Loaded, Outcome, all_cores, exit, print};
use arbiter_learn::Compute;
use arbiter_stage::StageError;
use arbiter_students::MovePredictor;
use arbiter_themes::Question;
use arbiter_themes::classifier::Classifier;
pub use sample::draw;
use style::Style;

use crate::predict::Questions;

/// The puzzles that are answered, and printed, together.
const TOGETHER: usize = 2048;

pub fn answer(args: &Questions, Loaded { run, trained, device, brief }: Loaded) -> Outcome {
    let name = printable(&trained.node.name);
    let compute = Compute::new(device, all_cores())?;
    let style = Style { brief, with_id: args.puzzles.is_some() };
    if trained.model.architecture::<Classifier>().is_some() {
        let tagger = labels::Tagger::new(run, &trained, args.threshold, compute)?;
        return ask(args, |questions| tagger.lines(questions, style));
    }
    if !arbiter_students::chooses_moves(&trained.model) {
        return Err(Failure::call(format!("`{name}` gives neither moves nor labels"))
            .hint("a tabular model takes --table, and a denoiser `arbiter sample`"));
    }
    if args.threshold.is_some() {
        let message = format!("--threshold is for a classifier, and `{name}` chooses moves");
        return Err(Failure::call(message));
    }
    let temperature = arbiter_students::fitted_temperature(&trained, &|it| Ok(run.file(it)?))
        .map_err(|error| RunError::Broken(error.to_string()))?;
    let predictor = MovePredictor::new(&trained.model, compute)?.with_temperature(temperature);
    ask(args, |questions| moves::lines(&predictor, questions, style))
}

/// Prints what `answer` makes of the questions, each of which comes with its id.
fn ask(
    args: &Questions,
    answer: impl Fn(&[(&str, Question)]) -> Result<Vec<String>, StageError>,
) -> Outcome {
    if let Some(fen) = &args.fen {
        let moves = args.moves.as_deref().unwrap_or_default().split_whitespace();
        let question = Question::new(fen, &Vec::from_iter(moves)).map_err(Failure::call)?;
        print::line(&answer(&[(fen.as_str(), question)])?.join("\n"))?;
    }
    if let Some(path) = &args.puzzles {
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
