//! `arbiter play` and `arbiter replay`.

use serde_json::Value;

use crate::lab::{Lab, Said, flip_a_byte};

const MATE_IN_ONE: &str = "7k/8/6K1/8/8/8/8/R7 w";

/// A model that is fitted for one step, its temperature, and a match.
const STUDY: &str = "stages:
  games: { uses: chess.selfplay, with: { nodes: 50, train: 32, dev: 16 } }
  net: { uses: model.student, with: { core: circuit, seed: 1 } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: games.train }
    with: { steps: 1, batch: 16, seed: 1 }
  seen: { uses: predict, in: { model: fit.checkpoint, data: games.train } }
  unseen: { uses: predict, in: { model: fit.checkpoint, data: games.dev } }
  calibrate:
    uses: chess.calibrate
    in:
      tune: games.train
      tune_predictions: seen.predictions
      data: games.dev
      predictions: unseen.predictions";

fn file(lab: &Lab, shown: &Value, name: &str) -> String {
    lab.read(shown["files"][name].as_str().unwrap())
}

fn play(lab: &Lab, arguments: &[&str]) -> Said {
    lab.arbiter(&[&["play", "--json", "--plies", "1"], arguments].concat())
}

#[test]
fn one_game_is_a_bundle_that_is_audited_run_again_and_never_overwritten() {
    let lab = Lab::empty();
    let words = ["--white-name", "007", "--caption", "- '${a}' $${b}: #c"];
    let arguments = [&["material", "random", "--fen", MATE_IN_ONE], &words[..]].concat();
    let shown = play(&lab, &arguments).expect(0).json();
    assert_eq!([&shown["white"], &shown["result"], &shown["bundle"]], ["007", "1-0", "game"]);
    assert!(file(&lab, &shown, "pgn").contains("1. Ra8# {White wins by checkmate.} 1-0"));
    let manifest: Value = serde_json::from_str(&lab.read("game/manifest.json")).unwrap();
    assert_eq!(manifest["nodes"][2]["recipe"]["params"]["note"], words[3]);
    assert!(!lab.path(".arbiter").exists());

    let id = shown["run"].as_str().unwrap();
    lab.arbiter(&["audit", "game", "--level", "replay", "--expect", id]).expect(0);
    assert_eq!(lab.arbiter(&["run", "game", "--json"]).expect(0).id(), id);
    assert_eq!(play(&lab, &["random", "random"]).expect(0).json()["bundle"], "game-2");
    flip_a_byte(&lab.path(shown["files"]["gif"].as_str().unwrap()));
    lab.arbiter(&["audit", "game"]).expect(1).saying("replay.gif");
}

#[test]
fn an_engine_is_found_by_its_path_which_stays_out_of_the_bundle() {
    let lab = Lab::empty();
    lab.write_program(
        "my engines/pusher",
        "while read -r line; do case $line in
            uci) echo uciok ;; isready) echo readyok ;; go*) echo bestmove h2h4 ;; quit) exit ;;
        esac; done",
    );
    let shown = play(&lab, &["my engines/pusher", "random", "--clock", "1h"]).expect(0).json();
    assert_eq!([&shown["white"], &shown["result"]], ["pusher", "*"]);
    assert_eq!(shown["on_the_clock"], true);
    assert!(file(&lab, &shown, "pgn").contains("1. h4 "));
    assert!(
        !(lab.read("game/plan.yaml") + lab.read("game/manifest.json").as_str())
            .contains("my engines")
    );
    lab.arbiter(&["audit", "game"]).expect(0);
}

#[test]
fn a_model_plays_as_it_predicts_and_only_from_the_expected_run() {
    let lab = Lab::with_plan(STUDY);
    let id = lab.run_with(&["--out", "study"]).id();
    let other = "0".repeat(64);
    play(&lab, &["model:study", "random", "--expect", &other]).expect(1).saying(&id);
    play(&lab, &["model:study", "random", "--out", "study"]).expect(2).saying("which is read");
    assert!(!lab.path("game").exists());

    let shown = play(&lab, &["model:latest", "random", "--expect", &id]).expect(0).json();
    let start = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";
    let said = lab.arbiter(&["predict", "latest", "--fen", start, "--json"]).expect(0).json();
    let share = said["probabilities"][said["move"].as_str().unwrap()].as_f64().unwrap();
    assert!(file(&lab, &shown, "replay").contains(&format!("<td>{:.1}%</td>", 100.0 * share)));
    assert!(lab.path("game/inputs/white-calibration.parquet").exists());
    assert!(lab.read("game/plan.yaml").contains(&id));
    lab.arbiter(&["audit", "game", "--level", "models"]).expect(0);

    let alone = ["model:game/inputs/white.safetensors", "random"];
    assert_eq!(play(&lab, &alone).expect(0).json()["white"], "white");
    play(&lab, &[&alone[..], &["--expect", &id]].concat()).expect(2).saying("no manifest");
}

#[test]
fn any_stored_game_is_drawn_from_a_run_a_table_or_pgn() {
    let lab = Lab::with_plan(
        "stages:
  match:
    uses: arena.engines
    matrix: { seed: [1, 2] }
    with: { player: random, games: 2, plies: 1, opening_plies: 1, seed: '${seed}' }",
    );
    lab.run_with(&["--out", "bundle"]);
    let stored = "bundle/outputs/match/seed=2/games";
    let (table, pgn) = (format!("{stored}.parquet"), format!("{stored}.pgn"));
    for source in [&["latest", "--node", "match[seed=2]"][..], &[&table], &[&pgn]] {
        let arguments =
            [&["replay", "--game", "2", "--out", "drawn", "--overwrite", "--json"], source]
                .concat();
        let shown = lab.arbiter(&arguments).expect(0).json();
        assert_eq!([&shown["white"], &shown["black"]], ["material", "random"]);
        assert!(lab.read(&pgn).trim().ends_with(file(&lab, &shown, "pgn").trim()));
    }
    lab.arbiter(&["audit", "drawn"]).expect(0);
    lab.arbiter(&["replay", "bundle", "--game", "3"]).expect(2).saying("the last is game 2");
    lab.arbiter(&["replay", "bundle", "--node", "mach"]).expect(2).saying("`match[seed=1]`");
}

#[test]
fn a_wrong_call_is_refused_in_its_own_words_and_writes_nothing() {
    let lab = Lab::empty();
    lab.write("bad.pgn", "1. e4 e5\n2. Ke3 *");
    for (call, words) in [
        ("play materail random", "did you mean `material`?"),
        ("play model random", "write model:RUN"),
        ("play random random --plies 5000", "--plies must be from 1 to 2000"),
        ("play random builtin --black-nodes 0", "--black-nodes must be from 1"),
        ("play random random --fen e4", "not a usable FEN"),
        ("play random random --white-node fit", "that player is no run"),
        ("play random random --out bad.pgn", "bad.pgn: a file is in the way"),
        ("replay bad.pgn", "bad.pgn: line 2: `Ke3`"),
        ("replay absent.pgn", "there is no file absent.pgn"),
    ] {
        lab.arbiter(&call.split(' ').collect::<Vec<_>>()).expect(2).saying(words);
    }
    assert!(!lab.path("game").exists());
}

#[test]
fn a_pgn_in_a_code_page_is_drawn_once_its_encoding_is_stated() {
    let lab = Lab::empty();
    std::fs::write(lab.path("old.pgn"), b"[White \"R\xe9ti\"]\n\n1. Nf3 *").unwrap();
    let replay =
        |more: &[&str]| lab.arbiter(&[&["replay", "old.pgn", "--out", "game"], more].concat());
    replay(&[]).expect(2).saying("line 1 is not valid UTF-8").saying("encoding");
    replay(&["--encoding", "ansi"]).expect(2).saying("--encoding is not a known encoding");
    replay(&["--encoding", "windows-1252"]).expect(0);
    assert!(lab.read("game/inputs/games").contains("Réti"));
}

#[test]
fn an_engines_options_and_files_are_in_the_key() {
    let lab = Lab::with_plan(
        "params: { skill: 5 }
inputs: { net: net.bin }
stages:
  match:
    uses: arena.engines
    in: { net: inputs.net }
    with:
      { player: mock, opponent: random, games: 1, plies: 1, opening_plies: 0,
        player_options: { Skill: '${skill}' }, player_files: { Net: net } }
",
    );
    lab.write_program(
        "bin/mock",
        r#"while read -r line; do case $line in
            uci) printf 'option name Skill type spin min 0 max 9\noption name Net type string\nuciok\n' ;;
            'setoption name Net value '*) move=$(cat "${line#* value }") ;;
            isready) echo readyok ;;
            go*) echo "bestmove $move" ;;
        esac; done"#,
    );
    lab.write("net.bin", "e2e4");
    lab.run();
    assert!(lab.output("match.games.pgn").contains("1. e4"));
    assert!(lab.run().executed().is_empty());
    assert_eq!(lab.run_with(&["--set", "skill=6"]).executed(), ["match"]);
    lab.write("net.bin", "d2d4");
    assert_eq!(lab.run_with(&["--out", "bundle"]).executed(), ["match"]);
    assert!(lab.output("match.games.pgn").contains("1. d4"));
    lab.call("audit bundle --level replay --allow-commands").expect(0);

    lab.edit("plan.yaml", "Skill: '${skill}'", "Skill: \"${skill}\\nquit\"");
    lab.call("check plan.yaml").expect(2).saying("control character");
    lab.edit("plan.yaml", "player_options", "opponent_options");
    lab.call("check plan.yaml").expect(2).saying("only a UCI engine takes options");
}
