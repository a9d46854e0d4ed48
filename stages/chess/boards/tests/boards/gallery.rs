//! The kind `report.boards`.

use std::collections::BTreeSet;

use arbiter_stage::StageError;
use resvg::usvg::roxmltree::Document;
use serde_json::{Value, json};

use crate::reading::{assert_contained, assert_says, contents, number, text};

const EMPTY: &str = "8/8/8/8/8/8/8/8";

fn gallery(rows: &str, params: Value) -> Result<String, StageError> {
    Ok(crate::lab().node("report.boards", params).given("rows", rows).try_run()?.text("figure"))
}

#[test]
fn what_is_not_a_board_is_refused_with_its_row_and_cause() {
    for (fen, cause) in [
        ("8/8/8", "it does not have 8 ranks"),
        ("8/8/8/8/8/8/9/8", "rank 2 does not have 8 squares"),
        ("ppppppppp/8/8/8/8/8/8/8", "rank 8 does not have 8 squares"),
        ("8/8/8/8/8/8/8/7♔", "`♔` is no piece"),
    ] {
        let error = gallery(&format!("id,fen\n1,{EMPTY}\n2,{fen}\n"), json!({}));
        let expected = format!("port `rows`: row 2: `{fen}` is not a board: {cause}");
        assert_eq!(error.unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_gallery_shows_the_first_boards_of_each_group_under_its_heading() {
    let rows = "verdict,step,why,fen,black\nvalid,1,,K7/8/8/8/8/8/8/8,false\n\
                invalid,2,two kings,8/8/8/8/8/8/8/k7,true\nvalid,3,,Q7/8/8/8/8/8/8/8,\n\
                valid,4,,R7/8/8/8/8/8/8/8,\n";
    let params =
        json!({ "group": "verdict", "caption": ["step", "why"], "top": 2, "flip": "black" });
    let drawn = gallery(rows, params).unwrap();
    assert_eq!(contents(&drawn), ["#wK 0 0", "#wQ 0 0", "#bK 7 0"]);
    assert_says(&drawn, &["step 3"]);
    let svg = Document::parse(&drawn).unwrap();
    let order = ["valid: the first 2 of 3", "step 1", "invalid", "step 2", "two kings"];
    assert!(order.map(|line| number(text(&svg, line), "y")).is_sorted_by(|a, b| a < b));
    let ids: Vec<&str> = svg.descendants().filter_map(|node| node.attribute("id")).collect();
    assert_eq!(ids.len(), BTreeSet::from_iter(&ids).len(), "the pieces are defined once");
}

#[test]
fn masked_squares_are_explained_only_where_there_are_some() {
    let explained = |fen: &str| {
        gallery(&format!("id,fen\n1,{fen}\n"), json!({})).unwrap().contains("grey square")
    };
    assert!(explained("?7/8/8/8/8/8/8/8 w") && !explained(&format!("{EMPTY} ?")));
}

#[test]
fn long_or_hostile_names_stay_text_and_inside_the_figure() {
    let name = format!("</text><script>&\u{1b}{}", "W".repeat(300));
    let rows = format!("a,b,fen\n{name}1,{name},{EMPTY}\n{name}2,{name},{EMPTY}\n");
    let params = json!({ "caption": ["a", "b"], "group": "b", "title": name });
    assert_contained(&gallery(&rows, params).unwrap(), "report.boards");
}

#[test]
fn no_boards_give_a_remark_and_too_many_an_error() {
    let rows = format!("a,fen\n{}", format!("n,{EMPTY}\n").repeat(121));
    let blank = gallery(&rows, json!({ "where": { "a": "absent" } })).unwrap();
    assert!(blank.contains("There is no row to show."));
    let error = gallery(&rows, json!({})).unwrap_err();
    assert_eq!(error.to_string(), "there are more than 120 boards");
    assert!(error.hint().is_some());
}
