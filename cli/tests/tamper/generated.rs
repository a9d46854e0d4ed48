//! Forged scores of generated positions, with every hash rewritten to match.

use arbiter_artifacts::table::Table;
use arbiter_chess::Position;
use arbiter_diffusion::rules::Reading;
use arbiter_diffusion::{Sample, Tokens};
use arbiter_stage::{MetricRow, Stream};

use crate::forger::Downstream;
use crate::lab::Lab;

/// The stage `draw` is added to it.
const PLAN: &str = r"
inputs: { puzzles: puzzles.csv }
stages:
  read: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  positions: { uses: diffusion.tokens, in: { puzzles: read.puzzles }, with: { held_out: 5 } }
  score: { uses: diffusion.score, in: { samples: draw.samples, train: positions.train } }
  verdict:
    uses: gate
    in: { scores: score.metrics }
    with: { criteria: [{ name: valid, metric: valid_lenient, at_least: 0.9 }] }
";
const TRAIN: &str = "outputs/positions/train.parquet";
const SAMPLES: &str = "outputs/draw/samples.parquet";
const METRICS: &str = "outputs/score/metrics.parquet";

/// The bundle of a study on the positions of one random game.
fn study(generator: &str) -> Lab {
    let (mut position, mut stream) = (Position::default(), Stream::new(0, "game", 0));
    let mut puzzles = "FEN\n".to_owned();
    for _ in 0..40 {
        let moves = position.legal_moves();
        position.play(moves[stream.below(moves.len())]).unwrap();
        puzzles += &(position.fen() + "\n");
    }
    let lab = Lab::empty();
    std::fs::write(lab.path("puzzles.csv"), puzzles).unwrap();
    std::fs::write(lab.path("plan.yaml"), [PLAN, generator].concat()).unwrap();
    lab.succeed(&["run", "plan.yaml", "--out", "bundle"]);
    lab
}

fn random_boards() -> Lab {
    study("  draw: { uses: diffusion.random, with: { valid: 10 } }\n")
}

fn edit_samples(lab: &Lab, edit: impl FnOnce(&mut Vec<Sample>)) {
    lab.edit_table(SAMPLES, |table| {
        let mut samples = Sample::from_table(table).unwrap();
        edit(&mut samples);
        Sample::to_table(&samples).unwrap()
    });
}

fn edit_metric(lab: &Lab, name: &str, edit: impl FnOnce(f64) -> f64) {
    let mut rows = MetricRow::from_table(&lab.table(METRICS)).unwrap();
    let row = rows.iter_mut().find(|row| row.name == name).unwrap();
    row.value = Some(edit(row.value.unwrap()));
    MetricRow::write(&rows, &lab.file(METRICS)).unwrap();
}

fn claims_to_pass(lab: &Lab) -> bool {
    lab.table("outputs/verdict/gates.parquet").get::<bool>("passed").unwrap()[0]
}

#[test]
fn a_share_of_valid_samples_that_turns_the_verdict() {
    let lab = random_boards();
    edit_metric(&lab, "valid_lenient", |_| 0.95);
    lab.rewrite_hashes(Downstream::Rerun);
    assert!(claims_to_pass(&lab));
    assert_eq!(lab.assert_caught("results", &["differs score"])["passed"], false);
}

#[test]
fn a_divergence_off_by_its_last_bit() {
    let lab = random_boards();
    edit_metric(&lab, "kl_balance", f64::next_down);
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["differs score"]);
}

#[test]
fn a_gallery_without_its_invalid_boards() {
    let lab = random_boards();
    lab.edit_table("outputs/score/gallery.parquet", |gallery| gallery.slice(0, 8));
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["differs score"]);
}

#[test]
fn invalid_boards_dropped_from_the_baseline() {
    let lab = random_boards();
    edit_samples(&lab, |samples| samples.retain(|sample| Reading::Lenient.accepts(&sample.tokens)));
    lab.rewrite_hashes(Downstream::Rerun);
    assert!(claims_to_pass(&lab));
    assert_eq!(lab.assert_caught("results", &["differs draw"])["passed"], false);
}

#[test]
fn a_training_row_dropped_so_that_its_copy_would_count_as_new() {
    let lab = random_boards();
    lab.edit_table(TRAIN, |train| train.slice(1, train.rows()));
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["differs positions"]);
}

#[test]
fn a_held_out_position_trained_on_under_another_clock() {
    let lab = random_boards();
    let held = lab.table("outputs/positions/validation.parquet").slice(0, 1);
    let mut copy = Tokens::from_table(&held).unwrap();
    copy[0].0[Tokens::HALFMOVES] += 1;
    let columns = [("id", held.array("id").unwrap().clone()), ("tokens", Tokens::column(&copy))];
    lab.edit_table(TRAIN, |train| train.concat(&[Table::new(columns).unwrap()]).unwrap());
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["invariant positions"]);
}

#[cfg(feature = "models")]
fn untrained_denoiser() -> Lab {
    study(
        "  net: { uses: model.denoiser, with: { blocks: 1 } }
  draw: { uses: sample, in: { model: net.checkpoint }, with: { count: 20, steps: 2 } }\n",
    )
}

#[test]
#[cfg(feature = "models")]
fn a_models_samples_thinned_out() {
    let lab = untrained_denoiser();
    edit_samples(&lab, |samples| samples.truncate(15));
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["invariant draw"]);
}

#[test]
#[cfg(feature = "models")]
fn real_positions_passed_off_as_a_models_samples() {
    let lab = untrained_denoiser();
    let real = Tokens::from_table(&lab.table(TRAIN)).unwrap();
    // The first sample stays, since the strip ends in it.
    edit_samples(&lab, |samples| {
        samples[1..].iter_mut().zip(real).for_each(|(sample, tokens)| sample.tokens = tokens);
    });
    lab.rewrite_hashes(Downstream::Rerun);
    assert!(claims_to_pass(&lab));
    assert_eq!(lab.assert_caught("models", &["differs draw"])["passed"], false);
}
