//! Replays, drawn from a table of plies that is written out by hand.

use arbiter_artifacts::table::{Table, column};
use arbiter_stage::StageError;
use arbiter_testkit::Node;
use resvg::tiny_skia::Pixmap;
use serde_json::{Value, json};

const MARKUP: &str = "</script><img src=x onerror=\"alert(1)\"> {{ 7 * 7 }} & ]]>";
const FENS: [&str; 3] = [
    "7k/8/6K1/8/8/8/8/R7 b - - 0 9",
    "6k1/8/6K1/8/8/8/8/R7 w - - 1 10",
    "R5k1/8/6K1/8/8/8/8/8 b - - 2 10",
];

/// Black steps aside, and a model mates with its rook.
fn plies(white: &str, fens: [&str; 3], on_the_clock: bool) -> Table {
    let clock = |seconds: f64| column([on_the_clock.then_some(seconds); 3]);
    Table::new([
        ("number", column([None, Some("9..."), Some("10.")])),
        ("san", column([None, Some("Kg8"), Some("Ra8#")])),
        ("move", column([None, Some("h8g8"), Some("a1a8")])),
        ("fen", column(fens)),
        ("check", column([None, None, Some("g8")])),
        ("opening", column([false; 3])),
        ("candidates", column([vec![], vec![], vec!["Ra8#", "Ra7"]])),
        ("probabilities", column([vec![], vec![], vec![0.875_f32, 0.125]])),
        ("white_clock", clock(65.25)),
        ("black_clock", clock(3.0)),
        ("white", column([white; 3])),
        ("black", column(["Bo"; 3])),
        ("result", column(["1-0"; 3])),
        ("ending", column(["White wins by checkmate."; 3])),
        ("on_the_clock", column([on_the_clock; 3])),
    ])
    .unwrap()
}

fn draw(plies: &Table, params: Value) -> Result<Node, StageError> {
    crate::lab().node("report.replay", params).given_table("plies", plies).try_run()
}

#[test]
fn the_page_holds_every_position_and_the_models_probabilities() {
    let page = draw(&plies("Ann", FENS, false), json!({})).unwrap().text("replay.html");
    assert_eq!(page.matches("<template ").count(), 3);
    for words in
        ["<title>Ann – Bo</title>", "data-label=\"9... Kg8\"", "<td>87.5%</td>", "<td>12.5%</td>"]
    {
        assert!(page.contains(words), "{words}");
    }
    assert!(!page.contains("reproducible") && !page.contains("://"));
}

#[test]
fn names_titles_and_captions_stay_text() {
    let drawn =
        draw(&plies(MARKUP, FENS, false), json!({ "title": MARKUP, "note": MARKUP })).unwrap();
    let [page, figure] = ["replay.html", "board"].map(|name| drawn.text(name));
    assert_eq!(page.matches("</script").count(), 1);
    // The window's title, the heading, the caption and the name.
    assert_eq!(page.matches("{{ 7 * 7 }} &amp; ]]&gt;").count(), 4);
    assert!(!page.contains("<img") && !figure.contains("<img"));
    assert!(figure.contains("&lt;/script&gt;"));
}

#[test]
fn a_game_on_the_clock_is_marked_on_the_page_and_in_the_pictures() {
    let drawn = draw(&plies("Ann", FENS, true), json!({})).unwrap();
    for text in ["replay.html", "board"].map(|name| drawn.text(name)) {
        assert!(
            text.contains("not reproducible") && text.contains("1:05.2") && text.contains("0:03.0")
        );
    }
}

#[test]
fn the_animation_has_a_frame_for_each_position_and_ends_on_the_final_picture() {
    let drawn = draw(&plies("Ann", FENS, false), json!({ "flip": true })).unwrap();
    let (bytes, mut options) = (drawn.bytes("replay.gif"), gif::DecodeOptions::new());
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut decoder = options.read_info(&bytes[..]).unwrap();
    let (width, height) = (usize::from(decoder.width()), usize::from(decoder.height()));
    let (mut screen, mut frames) = (vec![[0; 4]; width * height], 0);
    while let Some(frame) = decoder.read_next_frame().unwrap() {
        let [left, top, across] = [frame.left, frame.top, frame.width].map(usize::from);
        for (at, pixel) in
            frame.buffer.as_chunks::<4>().0.iter().enumerate().filter(|(_, it)| it[3] > 0)
        {
            screen[(top + at / across) * width + left + at % across] = *pixel;
        }
        frames += 1;
    }
    assert_eq!(frames, 3);

    // The PNG has twice the size. Where it is flat, the two must agree.
    let picture = Pixmap::decode_png(&drawn.bytes("final.png")).unwrap();
    let large = picture.data().as_chunks::<4>().0;
    assert_eq!(large.len(), 4 * screen.len());
    let (mut flat, mut unlike) = (0, 0);
    for (at, pixel) in screen.iter().enumerate() {
        let corner = at / width * 4 * width + at % width * 2;
        if [1, 2 * width, 2 * width + 1].iter().all(|step| large[corner + step] == large[corner]) {
            flat += 1;
            unlike += usize::from((0..3).any(|it| pixel[it].abs_diff(large[corner][it]) > 40));
        }
    }
    assert!(flat > screen.len() * 9 / 10 && unlike < 50, "{unlike} of {flat}");
}

#[test]
fn a_table_that_is_no_game_is_refused() {
    let failure = |table: Table| draw(&table, json!({})).err().unwrap().to_string();
    let good = plies("Ann", FENS, false);
    assert_eq!(failure(good.slice(0, 0)), "`plies`: a game has 1 to 2001 rows, not 0");
    assert!(failure(good.take(&[0; 2002]).unwrap()).ends_with("not 2002"));
    assert!(
        failure(plies("Ann", [FENS[0], "8/8", FENS[2]], false))
            .contains("ply 1: `8/8` is not a board")
    );
}
