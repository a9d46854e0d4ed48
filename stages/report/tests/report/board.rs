//! The board renderer and `report.boards`.

use arbiter_report::board::{Board, Square, squares};
use arbiter_report::png;
use resvg::tiny_skia::Pixmap;
use resvg::usvg::roxmltree::Document;

use crate::reading::{contents, corners, number, tagged, text};

const EMPTY: &str = "8/8/8/8/8/8/8/8";

fn square(name: &str) -> Square {
    name.parse().unwrap()
}

/// The pixels of each square from the top left, on a board drawn 120 pixels wide.
fn tiles(board: Board) -> Vec<Vec<[u8; 3]>> {
    let picture = png(&board.coordinates(false).to_svg(60)).unwrap();
    let picture = Pixmap::decode_png(&picture).unwrap();
    let pixel = |tile: u32, at: u32| {
        let pixel = picture.pixel(tile % 8 * 15 + at % 15, tile / 8 * 15 + at / 15).unwrap();
        [pixel.red(), pixel.green(), pixel.blue()]
    };
    (0..64).map(|tile| (0..225).map(|at| pixel(tile, at)).collect()).collect()
}

#[test]
fn pieces_stand_on_their_squares_from_either_side() {
    let board = Board::parse("k7/8/8/8/4P3/8/8/1?5Q b - - 0 1").unwrap();
    assert_eq!(contents(&board.to_svg(400)), ["#masked 1 7", "#wQ 7 7", "#wP 4 4", "#bK 0 0"]);
    let flipped = board.flipped(true).to_svg(400);
    assert_eq!(contents(&flipped), ["#masked 6 0", "#wQ 0 0", "#wP 3 3", "#bK 7 7"]);
    let svg = Document::parse(&flipped).unwrap();
    assert!(number(text(&svg, "h"), "x") < 100.0 && number(text(&svg, "1"), "y") < 100.0);
}

#[test]
fn a1_is_dark_and_only_a_highlighted_square_changes() {
    let board = Board::parse(EMPTY).unwrap();
    let (plain, tinted) = (tiles(board.clone()), tiles(board.highlight(square("e2"))));
    assert!(plain[56][112] < plain[63][112], "a1 is darker than h1");
    assert_eq!((0..64).filter(|at| plain[*at] != tinted[*at]).collect::<Vec<_>>(), [6 * 8 + 4]);
}

#[test]
fn on_a_small_board_every_piece_differs_from_every_other_and_keeps_to_its_square() {
    let empty = tiles(Board::parse(EMPTY).unwrap());
    let board = Board::parse("8/1K1Q1R2/2B1N1P1/1k1q1r2/2b1n1p1/1?6/8/8").unwrap();
    let pairs = tiles(board).into_iter().zip(empty);
    let drawn: Vec<_> = pairs.filter(|(one, other)| one != other).map(|pair| pair.0).collect();
    assert_eq!(drawn.len(), 13);
    for (at, one) in drawn.iter().enumerate() {
        for other in &drawn[..at] {
            let apart = one.iter().zip(other).filter(|(a, b)| a[0].abs_diff(b[0]) > 48);
            assert!(apart.count() >= 15, "drawing {at} resembles an earlier one");
        }
    }
}

#[test]
fn an_arrow_ends_in_the_middle_of_its_square() {
    let board = Board::parse(EMPTY).unwrap().arrow(square("g1"), square("f3"), 0.5);
    let drawn = board.arrow(square("a1"), square("a1"), f64::NAN).to_svg(400);
    let svg = Document::parse(&drawn).unwrap();
    let [arrow] = tagged(&svg, "polygon")[..] else { panic!("an arrow needs two squares") };
    assert!(corners(arrow).contains(&(550.0, 550.0)));
}

#[test]
fn squares_are_read_from_names_and_moves() {
    let indices = [52, 60, 0, 63].map(|index| Square::new(index).unwrap());
    assert_eq!(squares("e7e8q a1, h8").unwrap(), indices);
    for wrong in ["e9", "e2e", "e2e4e6", "e2q", "é4", "E2E4"] {
        assert!(squares(wrong).is_err(), "{wrong}");
    }
    assert_eq!(Square::new(64), None);
}
