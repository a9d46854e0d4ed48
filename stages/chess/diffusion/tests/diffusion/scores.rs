//! `diffusion.score`, `diffusion.compare` and the random baseline.

use arbiter_artifacts::table::Table;
use arbiter_diffusion::{GamePhase, Sample, Tokens};
use arbiter_testkit::{Node, assert_near, refused};
use serde_json::json;

use crate::fixtures::{START, positions, run, tokens, try_run, with};

const BARE: &str = "k7/8/8/8/8/8/8/K7 w - - 0 1";
const ONE_PAWN: &str = "k7/8/8/8/8/8/4P3/K7 w - - 0 1";
const IN_CHECK: &str = "k7/8/8/8/8/8/8/RK6 w - - 0 1";
const FALSE_RIGHT: &str = "k7/8/8/8/8/8/8/K7 w K - 0 1";

fn score_tokens(samples: &[Tokens], train: &[&str]) -> Node {
    let train = positions(train.iter().map(|fen| tokens(fen)));
    let samples = positions(samples.to_vec());
    run("diffusion.score", json!({}), &[("samples", &samples), ("train", &train)])
}

fn score(samples: &[&str], train: &[&str]) -> Node {
    score_tokens(&samples.iter().map(|fen| tokens(fen)).collect::<Vec<_>>(), train)
}

#[test]
fn both_readings_are_counted_with_their_reasons() {
    let node = score(&[START, FALSE_RIGHT, IN_CHECK, IN_CHECK], &[START]);
    assert_eq!(node.value("valid_lenient"), Some(0.5));
    assert_eq!(node.value("valid_strict"), Some(0.25));
    assert_eq!(node.value("lenient_opposite_check"), Some(2.0));
    assert_eq!(node.value("strict_invalid_castling_rights"), Some(1.0));
    assert_eq!(node.value("strict_missing_king"), Some(0.0));
}

#[test]
fn the_interval_is_that_of_clopper_and_pearson() {
    // 81 of 263 has the exact interval 0.2527 to 0.3676 in SciPy.
    let node = score(&[vec![BARE; 81], vec![IN_CHECK; 182]].concat(), &[START]);
    let (low, high) = node.metric("valid_strict").unwrap().interval.unwrap();
    assert_near(Some(low), 0.2527, 5e-5);
    assert_near(Some(high), 0.3676, 5e-5);
}

#[test]
fn two_generators_are_compared_by_the_paired_t_test_of_strict_validity() {
    let table = |runs: &[(&str, usize)]| {
        positions(runs.iter().flat_map(|&(fen, count)| vec![tokens(fen); count]))
    };
    // Both are valid in 26 rows, only `a` in 12, and only `b` in 2.
    let a = table(&[(BARE, 38), (IN_CHECK, 2)]);
    let b = table(&[(START, 26), (IN_CHECK, 6), (FALSE_RIGHT, 6), (BARE, 2)]);
    let node = run("diffusion.compare", json!({}), &[("a", &a), ("b", &b)]);
    assert_eq!([node.value("a"), node.value("b")], [Some(0.95), Some(0.7)]);
    // These are from `scipy.stats.ttest_rel`.
    let (low, high) = node.metric("difference").unwrap().interval.unwrap();
    assert_near(Some(low), 0.076333, 1e-6);
    assert_near(Some(high), 0.423667, 1e-6);
    assert_near(node.value("p_value"), 0.005916, 1e-6);

    let uneven = try_run("diffusion.compare", json!({}), &[("a", &a), ("b", &table(&[(BARE, 3)]))]);
    assert!(uneven.err().unwrap().to_string().contains("`a` has 40 samples, but `b` has 3"));
}

#[test]
fn an_empty_bin_dominates_the_published_divergence_and_not_the_smoothed_one() {
    let node = score(&[BARE, BARE, IN_CHECK], &[BARE, ONE_PAWN]);
    // ½ ln(½ / 1) + ½ ln(½ / 1e-10)
    assert_near(node.value("kl_white_pawns"), 10.819778, 1e-6);
    // Nine bins of half a count more: (1.5 ln(1.5 / 2.5) + 1.5 ln(1.5 / 0.5)) / 6.5
    assert_near(node.value("kl_white_pawns_smoothed"), 0.135643, 1e-6);
}

#[test]
fn a_pawn_is_not_passed_while_an_enemy_pawn_is_behind_it() {
    let node = score(&["k7/8/1P6/8/2p4P/7P/4p3/K7 w - -"], &[START]);
    let table = node.table("histograms");
    let (quantities, values) = (table.get::<&str>("quantity").unwrap(), table.get::<i64>("value"));
    let bins = quantities.into_iter().zip(values.unwrap()).zip(table.get::<i64>("count").unwrap());
    assert_eq!(
        bins.filter(|(_, count)| *count > 0).map(|(bin, _)| bin).collect::<Vec<_>>(),
        [("white pawns", 3), ("material balance", 1), ("passed pawns", 3), ("total material", 5)]
    );
}

#[test]
fn the_floor_is_what_chance_alone_gives() {
    // Between two draws of n from two equal bins, n × KL tends to χ² with one degree of freedom,
    // whose median is 0.455.
    let train = positions([tokens(BARE), tokens(ONE_PAWN)].repeat(5000));
    let samples = positions([tokens(BARE); 200]);
    let params = json!({ "reference": 200, "draws": 100 });
    let node = run("diffusion.score", params, &[("samples", &samples), ("train", &train)]);
    assert_near(node.value("kl_white_pawns_floor"), 0.455 / 200.0, 0.3 / 200.0);
    assert_eq!(node.table("reference").rows(), 200);
}

#[test]
fn nothing_that_the_lenient_reading_ignores_makes_a_copy_new() {
    let idle_step = "k7/8/8/3p4/8/8/8/K7 w - d6 0 1";
    let copies = [
        tokens(BARE),
        with(BARE, Tokens::HALFMOVES, 9),
        with(BARE, Tokens::MOVE_NUMBER, 9),
        with(BARE, Tokens::EN_PASSANT, 3),
        with(BARE, 30, 77),
        tokens(FALSE_RIGHT),
        with(idle_step, Tokens::EN_PASSANT, 0),
        tokens(idle_step),
    ];
    let node = score_tokens(&copies, &[BARE, idle_step]);
    assert_eq!([node.value("new"), node.value("distinct")], [Some(0.0), Some(0.25)]);
}

#[test]
fn another_side_right_or_legal_capture_makes_a_position_new() {
    let capture = "k7/8/8/3pP3/8/8/8/K7 w - d6 0 1";
    let samples = [
        with(BARE, Tokens::SIDE, 1),
        with(START, Tokens::CASTLING, 0),
        with(capture, Tokens::EN_PASSANT, 0),
        tokens(START),
        tokens(IN_CHECK),
    ];
    let node = score_tokens(&samples, &[BARE, START, capture]);
    assert_eq!([node.value("new"), node.value("new_valid")], [Some(0.8), Some(0.75)]);
}

#[test]
fn phases_are_those_of_valid_samples_against_all_training_rows() {
    let node = score(&[START, START, START, BARE, IN_CHECK], &[START, BARE, BARE, BARE]);
    assert_eq!(node.value("share_opening"), Some(0.75));
    assert_eq!(node.value("data_share_opening"), Some(0.25));
    assert_eq!(node.value("phase_gap"), Some(0.5));
    assert_eq!(node.metric("delivered"), None);
}

#[test]
fn a_favoured_side_to_move_shows_beside_the_datas() {
    let black = "k7/8/8/8/8/8/8/K7 b - - 0 1";
    let node = score(&[BARE, black, black, black, IN_CHECK], &[BARE, black]);
    assert_eq!(node.value("white_to_move"), Some(0.25));
    assert_eq!(node.value("data_white_to_move"), Some(0.5));
}

fn score_asked(samples: &[(&str, GamePhase)]) -> Node {
    let sample = |(fen, phase): &(&str, _)| Sample { tokens: tokens(fen), asked: Some(*phase) };
    let samples = Sample::to_table(&samples.iter().map(sample).collect::<Vec<_>>()).unwrap();
    let inputs = [("samples", &samples), ("train", &positions([tokens(START)]))];
    run("diffusion.score", json!({}), &inputs)
}

#[test]
fn delivery_is_counted_among_the_valid_samples_of_each_phase_asked_for() {
    use GamePhase::{Endgame, Opening};
    let node =
        score_asked(&[(START, Opening), (BARE, Opening), (IN_CHECK, Opening), (BARE, Endgame)]);
    assert_eq!(node.value("delivered_opening"), Some(0.5));
    assert_eq!(node.value("delivered_endgame"), Some(1.0));
    assert_eq!(node.value("delivered_least"), Some(0.5));
    assert_eq!(node.metric("delivered_middlegame"), None);

    let none_valid = score_asked(&[(IN_CHECK, Opening), (BARE, Endgame)]);
    assert_eq!(none_valid.value("delivered_least"), None);
}

#[test]
fn without_a_valid_sample_distributions_are_undefined() {
    let node = score_tokens(&[Tokens([150; 72]), Tokens([2; 72])], &[START]);
    assert_eq!(node.value("valid_lenient"), Some(0.0));
    for name in ["kl_balance", "kl_balance_smoothed", "kl_balance_floor", "phase_gap"] {
        assert_eq!(node.value(name), None, "{name}");
    }
}

#[test]
fn the_gallery_has_the_first_boards_of_each_verdict_and_marks_the_fault() {
    let samples = positions([IN_CHECK, START, FALSE_RIGHT, BARE].map(tokens));
    let inputs = [("samples", &samples), ("train", &samples)];
    let gallery = run("diffusion.score", json!({ "gallery": 1 }), &inputs).table("gallery");
    assert_eq!(gallery.get::<&str>("fen").unwrap(), [START, FALSE_RIGHT, IN_CHECK]);
    assert_eq!(
        gallery.get::<&str>("caption").unwrap(),
        ["opening", "impossible castling right", "waiting side in check"]
    );
    assert_eq!(gallery.get::<&str>("squares").unwrap(), ["", "h1", "a1 a8"]);
}

#[test]
fn an_empty_table_is_refused_by_its_port() {
    let inputs = [("samples", &positions([tokens(START)])), ("train", &positions([]))];
    refused(try_run("diffusion.score", json!({}), &inputs), &["port `train`: it has no rows"]);
}

#[test]
fn a_bad_row_late_in_a_table_without_ids_can_be_found() {
    let mut rows = vec![Tokens([0; 72]); 65_539];
    rows[65_538].0[5] = 151;
    let samples = Table::new([("tokens", Tokens::column(&rows))]).unwrap();
    let inputs = [("samples", &samples), ("train", &positions([tokens(START)]))];
    let outcome = try_run("diffusion.score", json!({}), &inputs);
    refused(outcome, &["counting from row 65537: token 5 of row 3 is not"]);
}

#[test]
fn about_one_random_board_in_six_is_valid() {
    let samples = run("diffusion.random", json!({ "valid": 5000 }), &[]).table("samples");
    let inputs = [("samples", &samples), ("train", &positions([tokens(START)]))];
    let node = run("diffusion.score", json!({}), &inputs);
    assert_eq!(node.value("valid_lenient"), Some(5000.0 / samples.rows() as f64));
    // Published: 16.3%. The margin is four standard errors.
    assert_near(node.value("valid_lenient"), 0.164, 0.0085);
}
