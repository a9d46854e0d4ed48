//! Matches whose results do not follow from their moves, with every hash rewritten to match.

use arbiter_artifacts::table::column;

use crate::forger::Downstream;
use crate::lab::{Lab, assert_says};

#[test]
fn unfinished_games_called_wins_are_found_by_the_default_audit() {
    let lab = Lab::running("match.yaml", &[]);
    lab.edit_column("outputs/match/games.parquet", "result", |_| column(["1-0", "0-1"]));
    lab.rewrite_hashes(Downstream::Left);
    let report = lab.audit(&[], 1);
    assert_says(&report, "game 1: its moves give the result *, not 1-0");
}
