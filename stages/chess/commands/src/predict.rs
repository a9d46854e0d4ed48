//! What `arbiter predict` can ask a chess model.

use std::path::PathBuf;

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
#[command(after_help = EXAMPLES, next_help_heading = "For chess")]
pub(crate) struct Questions {
    /// One position
    #[arg(long, group = "questions")]
    pub fen: Option<String>,
    /// Makes --fen a puzzle as Lichess writes it: the opponent's move, then any of the solution
    #[arg(long, conflicts_with = "puzzles", value_name = "UCI MOVES")]
    pub moves: Option<String>,
    /// A file of Lichess puzzles; each is asked after the opponent's move, as in training
    #[arg(long, group = "questions", value_name = "FILE")]
    pub puzzles: Option<PathBuf>,
    /// For a classifier: give each label from this probability up [default: the fitted thresholds]
    #[arg(long, value_name = "P", value_parser = probability)]
    pub threshold: Option<f64>,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok();
    number.filter(|number| (0.0..=1.0).contains(number)).ok_or("give a number from 0 to 1")
}
