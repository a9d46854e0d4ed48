//! The kinds under test, and engines that follow a script.

use arbiter_testkit::{Lab, Node};
use serde_json::{Value, json};

pub fn lab() -> Lab {
    Lab::new(arbiter_arena::kinds().into_iter().chain(arbiter_models::kinds()))
}

/// The entries of both, those of `more` winning.
pub fn merged(mut params: Value, more: Value) -> Value {
    params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    params
}

/// A match in which an engine says the words of `line`, one for each ply. It ends at the word
/// `crash`, and never answers at `hang`. By default it is one game, and both sides are that engine.
pub fn scripted(line: &str, params: Value) -> Node {
    let usual = json!({ "player": "mock", "opponent": "mock", "games": 1, "opening_plies": 0 });
    let script = format!(
        r#"while read -r heard; do
            echo "$heard" >> "$0.log"
            case $heard in
                uci) echo uciok ;;
                isready) echo readyok ;;
                *moves*) set -- ${{heard#*moves}}; plies=$# ;;
                position*) plies=0 ;;
                go*) set -- {line}; shift $plies
                    case $1 in crash) exit 3 ;; hang) ;; *) echo "bestmove $1" ;; esac ;;
                quit) exit ;;
            esac
        done"#
    );
    lab()
        .node("arena.engines", merged(usual, params))
        .with_program(&["player", "opponent"], &script)
}
