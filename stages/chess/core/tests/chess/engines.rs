//! Self-play with UCI engines, most of them small shell scripts.

use std::process::Command;

use arbiter_stage::StageError;
use arbiter_testkit::{Node, assert_says};
use serde_json::{Value, json};

use crate::fixtures::{Labelled, START, lab};

/// A node that asks about the start position, and about the one after a random move.
fn taught_by_script(script: &str, timeout: f64) -> Node {
    let params = json!({
        "teacher": "mock", "train": 1, "dev": 1, "plies": 2, "random_moves": 1, "timeout": timeout
    });
    lab().node("chess.selfplay", params).with_program(&["teacher"], script)
}

/// An engine that logs what it hears, and runs `on_go` with a legal move in `$move`.
fn engine(options: &str, on_go: &str) -> String {
    format!(
        r#"while read -r line; do
            echo "$line" >> "$0.log"
            case $line in
                uci) printf 'A mock engine\r\n{options}  uciok \r\n' ;;
                isready) echo readyok ;;
                *' w '*) move=e2e4 ;;
                *' b '*) move=e7e5 ;;
                go*) {on_go} ;;
                quit) exit ;;
            esac
        done"#
    )
}

fn value_after(lines: &str) -> f32 {
    let on_go = format!(r#"printf "{lines}\nbestmove $move ponder a2a3\n""#);
    taught_by_script(&engine("", &on_go), 60.0).run().positions("train")[0].value.unwrap()
}

#[test]
fn the_value_comes_from_the_last_exact_score_of_the_chosen_move() {
    const TANH_1: f32 = 0.761_594_2;
    for (lines, value) in [
        (r"info score cp 5 pv $move\ninfo depth 2 score cp 600 pv $move", TANH_1),
        (r"info score cp -600", -TANH_1),
        (r"info score mate 3 pv $move", 1.0),
        (r"info score mate -2 pv $move", -1.0),
        (r"info score cp 600 pv $move\ninfo score cp 20 upperbound pv $move", TANH_1),
        (r"info score cp 9 pv a2a3\ninfo score cp 600 lowerbound pv $move", TANH_1),
        (r"info multipv 1 score cp 600\ninfo multipv 2 score cp -40", TANH_1),
        (r"info score cp 600\ninfo string score cp 1 bestmove a2a3", TANH_1),
        (r"joho \t info  score\tcp +600 ", TANH_1),
    ] {
        assert_eq!(value_after(lines), value, "{lines}");
    }
}

#[test]
fn an_engine_is_sent_only_the_options_it_has_and_is_cleared_before_each_position() {
    let options = r"option name hash type spin default 1\noption name Clear Hash type button\n";
    let answer = "echo info score cp 0; echo bestmove $move";
    let node = taught_by_script(&engine(options, answer), 60.0).run();
    let log = std::fs::read_to_string(node.folder.join("mock.log")).unwrap();
    let opening = format!(
        "uci\nsetoption name Hash value 16\nisready\nucinewgame\nsetoption name Clear Hash\n\
         isready\nposition fen {START}\ngo nodes 2000\nucinewgame\n"
    );
    assert!(log.starts_with(&opening), "{log}");
}

#[test]
fn an_engine_that_misbehaves_is_named_with_what_it_did() {
    for (script, words) in [
        ("exit 0".to_owned(), "`mock` ended (exit status: 0) before answering `uci`"),
        (
            engine("", "echo out of memory >&2; exit 3"),
            "ended (exit status: 3) before answering `go nodes 2000`; its last error was `out of memory`",
        ),
        (engine("", "sleep 600 & exit 4"), "ended (exit status: 4)"),
        (engine("", "yes info string $(printf %0999d 0)"), "printed more than 4 MiB without"),
        ("exec cat /dev/zero".to_owned(), "printed more than 4 MiB without answering `uci`"),
        (engine("", "echo info score cp 1; echo bestmove e2e5"), "chose `e2e5`, which is illegal"),
        (engine("", "echo 'bestmove (none)'"), "chose `(none)`"),
        (engine("", "echo bestmove $move"), "gave a move but no score"),
    ] {
        assert_says(&taught_by_script(&script, 60.0).failure(), words);
    }
}

#[test]
fn an_engine_that_hangs_or_only_chatters_is_given_up_on() {
    for script in ["exec sleep 600", "while :; do echo info string wait; sleep 0.1; done"] {
        let failure = taught_by_script(script, 0.3).failure();
        assert_eq!(failure, "the engine `mock` spent 0.3 s without answering `uci`");
    }
}

#[test]
fn an_engine_that_ignores_the_count_of_nodes_is_told_from_a_slow_one() {
    let hint = |on_go: &str, on_stop: &str| {
        let script = engine("", on_go).replace("quit)", &format!("stop) {on_stop} ;; quit)"));
        match taught_by_script(&script, 1.0).try_run() {
            Err(StageError::Failed { message, hint }) => format!("{message}: {}", hint.unwrap()),
            _ => panic!("it must fail"),
        }
    };
    let counting = hint("echo info depth 9 nodes 500000", "echo bestmove $move");
    assert_says(&counting, "ignores `go nodes`: asked for 2000, it had searched 500000");
    assert_says(&counting, "a longer `timeout` will not help");
    assert_says(&hint(":", "echo bestmove $move"), "probably ignores `go nodes`");
    assert_says(
        &hint(":", "echo info nodes 90; echo bestmove $move"),
        "it is slow: raise `timeout`",
    );
}

const OFFERED: &str = "option name Skill Level type spin default 20 min 0 max 20\\n\
    option name Style type combo default Solid var Solid var Very Risky\\n\
    option name Threads type spin default 1 min 1 max 8\\noption name EvalFile type string\\n";

fn set_up(options: Value) -> Node {
    let params = json!({
        "teacher": "mock", "train": 1, "dev": 1, "plies": 2, "random_moves": 1,
        "options": options, "files": { "evalfile": "net" },
    });
    let script = engine(OFFERED, "echo info score cp 0; echo bestmove $move");
    lab().node("chess.selfplay", params).with_program(&["teacher"], &script).given("net", "weights")
}

#[test]
fn an_engine_is_given_the_options_and_the_files_of_the_plan() {
    let node = set_up(json!({ "Skill Level": 5, "Style": "Very Risky", "Threads": 2 })).run();
    let log = std::fs::read_to_string(node.folder.join("mock.log")).unwrap();
    let (before, rest) = log.split_once("setoption name EvalFile value ").unwrap();
    assert_eq!(
        before,
        "uci\nsetoption name Threads value 1\nsetoption name Skill Level value 5\n\
         setoption name Style value Very Risky\nsetoption name Threads value 2\n"
    );
    assert_eq!(std::fs::read_to_string(rest.lines().next().unwrap()).unwrap(), "weights");
}

#[test]
fn an_option_that_the_engine_would_pass_over_fails_the_node() {
    for (options, words) in [
        (json!({ "SkillLevel": 5 }), "has no option `SkillLevel`"),
        (json!({ "Skill Level": 21 }), "a whole number from 0 to 20 for `Skill Level`, not `21`"),
        (json!({ "Style": "Wild" }), "one of `Solid, Very Risky`"),
    ] {
        assert_says(&set_up(options).failure(), words);
    }
}

#[test]
#[ignore = "needs Stockfish"]
fn stockfish_gives_the_same_labels_on_one_core_and_on_two() {
    let find =
        Command::new("sh").args(["-c", "PATH=$PATH:/usr/games; command -v stockfish"]).output();
    let path = String::from_utf8(find.unwrap().stdout).unwrap();
    let [one, two] = [1, 2].map(|cores| {
        let params = json!({"teacher": "stockfish", "train": 100, "dev": 20, "plies": 20});
        let mut node = lab().node("chess.selfplay", params).on_cores(cores);
        node.context.programs.insert("teacher".to_owned(), path.trim().into());
        node.run()
    });
    assert_eq!((one.bytes("train"), one.bytes("dev")), (two.bytes("train"), two.bytes("dev")));
}
