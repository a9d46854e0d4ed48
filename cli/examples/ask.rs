//! Loads a student from a bundle, and asks it for a move.
//!
//! ```sh
//! cargo run --release --example ask -- BUNDLE RUN_ID 'FEN'
//! ```

use std::error::Error;
use std::io::Write;
use std::path::Path;

use arbiter_audit::{Expected, OpenRun};
use arbiter_chess::{MovePrediction, Position};
use arbiter_models::{Compute, Trained};

/// What the first trained model of the run `id` makes of `fen`. Any other run is refused.
pub fn ask(bundle: &Path, id: &str, fen: &str) -> Result<MovePrediction, Box<dyn Error>> {
    let run = OpenRun::open(bundle)?;
    // For the digest of a frozen plan, give `lock` instead.
    run.require(&Expected { run: Some(id.parse()?), lock: None })?;
    // `None` means the first trained model; a node's name means that node's.
    let trained = Trained::load(&run.manifest, None, &|output| Ok(run.file(output)?))?;
    // This applies the temperature that the plan fitted for the model, if it fitted one.
    let student = trained.move_predictor(Compute::new("cpu", 1)?)?;
    let position = Position::from_fen(fen)?;
    Ok(student.predict(&[("asked", &position)])?.remove(0))
}

fn main() -> Result<(), Box<dyn Error>> {
    let [bundle, id, fen] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("give a bundle, its run id and a FEN".into());
    };
    let answer = ask(Path::new(bundle), id, fen)?;
    let (choice, share) = (answer.choice, answer.probability(answer.choice));
    Ok(writeln!(std::io::stdout(), "{choice} {:.1}%", 100.0 * share)?)
}
