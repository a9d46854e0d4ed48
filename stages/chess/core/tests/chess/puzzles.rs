//! The reader of puzzle files. The rows are made up.

use std::io::Write;

use arbiter_artifacts::table::{Table, column};
use arbiter_chess::{Position, Puzzles};
use arbiter_stage::Stream;
use arbiter_testkit::{Node, assert_says};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::fixtures::{START, lab};

const HEADER: &str =
    "PuzzleId,FEN,Moves,Rating,RatingDeviation,Popularity,NbPlays,Themes,GameUrl,OpeningTags";
const FOOL: &str = "rnbqkbnr/pppp1ppp/8/4p3/8/5P2/PPPPP1PP/RNBQKBNR w KQkq e6 0 2";
const CASTLES: &str = "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 4 30";

fn rows() -> [String; 2] {
    [
        format!(
            "00012,{FOOL},g2g4 d8h4,1500,80,-5,12,mate mateIn1,https://lichess.org/aaaaBBBB#3,Barnes_Opening Barnes_Opening_Fools_Mate"
        ),
        format!(
            "1e500,{CASTLES},e1h1 e8c8 f1f8 d8f8,900,75,90,3400,endgame,https://lichess.org/ccccDDDD/black#58,"
        ),
    ]
}

fn clean() -> String {
    format!("{HEADER}\n{}\n", rows().join("\n"))
}

/// The clean file with every line's cells changed.
fn with_cells(change: impl Fn(usize, &mut Vec<String>)) -> String {
    let line = |(number, line): (usize, &str)| {
        let mut cells = line.split(',').map(str::to_owned).collect();
        change(number, &mut cells);
        cells.join(",") + "\n"
    };
    clean().lines().enumerate().map(line).collect()
}

fn reader_with(params: Value, file: impl AsRef<[u8]>) -> Node {
    lab().node("chess.puzzles", params).given("file", file)
}

pub fn reader(file: impl AsRef<[u8]>) -> Node {
    reader_with(json!({}), file)
}

fn read(file: impl AsRef<[u8]>) -> Table {
    reader(file).run().table("puzzles")
}

/// A file of puzzles whose lines are random moves, from positions `plies` into random games.
pub fn random_file(count: u64, plies: usize, seed: u64) -> String {
    let mut file = "id,fen,moves,rating,themes\n".to_owned();
    for (game, number) in (0..).zip(0..count) {
        let attempt = |attempt: u64| {
            let mut random = Stream::new(seed, "puzzle", game * 100 + attempt);
            let mut position = Position::default();
            let mut step = || {
                let (fen, legal) = (position.fen(), position.legal_moves());
                let chosen = *legal.get(random.below(legal.len()))?;
                position.play(chosen).ok().map(|()| (fen, chosen))
            };
            let steps: Vec<_> = (0..plies + 2).map(|_| step()).collect::<Option<_>>()?;
            let ((fen, first), (_, second)) = (&steps[plies], &steps[plies + 1]);
            Some(format!("p{number},{fen},{first} {second},{number},short\n"))
        };
        file += &(0..).find_map(attempt).unwrap();
    }
    file
}

#[test]
fn a_lichess_file_keeps_its_fen_and_gets_one_spelling_of_castling() {
    let table = read(clean());
    assert_eq!(table.get::<&str>("id").unwrap(), ["00012", "1e500"]);
    assert_eq!(table.get::<&str>("game").unwrap(), ["aaaaBBBB", "ccccDDDD"]);
    assert_eq!(table.get::<&str>("fen").unwrap(), [FOOL, CASTLES]);
    assert_eq!(table.get::<Vec<&str>>("moves").unwrap()[1], ["e1g1", "e8c8", "f1f8", "d8f8"]);
    assert_eq!(table.get::<i64>("rating").unwrap(), [1500, 900]);
    assert_eq!(table.get::<i64>("popularity").unwrap(), [-5, 90]);
    assert_eq!(
        table.get::<Vec<&str>>("themes").unwrap(),
        [vec!["mate", "mateIn1"], vec!["endgame"]]
    );
    let openings = [vec!["Barnes_Opening", "Barnes_Opening_Fools_Mate"], vec![]];
    assert_eq!(table.get::<Vec<&str>>("openings").unwrap(), openings);
}

#[test]
fn the_ways_people_save_a_file_give_the_same_table() {
    let python_list = |cell: &str| {
        format!("\"{:?}\"", cell.split_whitespace().collect::<Vec<_>>()).replace("\\", "")
    };
    let families = rows().map(|row| row.replace("g B", "g,B").trim_end_matches(',').to_owned());
    let forms = [
        ("no header", rows().join("\n")),
        ("no header, ragged opening columns", families.join("\n")),
        ("no header, a date", rows().map(|row| row + ",1700000000000\n").concat()),
        ("CRLF", clean().replace('\n', "\r\n")),
        ("semicolons", clean().replace(',', ";")),
        ("tabs", clean().replace(',', "\t")),
        ("BOM", format!("\u{feff}{}", clean())),
        ("blank rows", clean().replace('\n', "\n\n,,,,,,,,,\n")),
        ("a title", format!("My puzzles, March\n\n{}", clean())),
        ("a title and no header", format!("My puzzles\n{}", rows().join("\n"))),
        ("two files joined", format!("{HEADER}\n{}\n", rows().join(&format!("\n{HEADER}\n")))),
        ("lower case", clean().replace(HEADER, &HEADER.to_lowercase())),
        ("spaced names", clean().replace("PuzzleId", "Puzzle ID").replace("NbPlays", "nb_plays")),
        ("padding", clean().replace(',', " , ")),
        ("reordered", with_cells(|_, cells| cells.reverse())),
        ("extra column", with_cells(|_, cells| cells.insert(2, "note".into()))),
        (
            "pandas index",
            with_cells(|n, cells| {
                cells.insert(0, n.checked_sub(1).map_or(String::new(), |n| n.to_string()))
            }),
        ),
        ("pandas numbers", clean().replace(",1500,", ",1500.0,").replace("58,\n", "58,NaN\n")),
        ("exponents", clean().replace(",1500,", ",1.5E+03,")),
        ("thousands", clean().replace(",3400,", ",\"3,400\",")),
        (
            "Python lists",
            with_cells(|number, cells| {
                for at in [2, 7, 9].into_iter().filter(|_| number > 0) {
                    cells[at] = python_list(&cells[at])
                        .replace("[\"", "['")
                        .replace("\"]", "']")
                        .replace("\", \"", "', '");
                }
            }),
        ),
        (
            "family and variation",
            clean()
                .replace("OpeningTags", "OpeningFamily,OpeningVariation")
                .replace("g B", "g,B")
                .replace("58,", "58,,"),
        ),
    ];
    for (name, file) in forms {
        assert_eq!(read(file), read(clean()), "{name}");
    }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// As Lichess's downloads are: several frames, each after a skippable one.
fn zstd_frames(text: &str) -> Vec<u8> {
    let frame = |part: &[u8]| {
        let frame = zstd::encode_all(part, 1).unwrap();
        [&[0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0][..], &(frame.len() as u32).to_le_bytes(), &frame]
            .concat()
    };
    text.as_bytes().chunks(text.len() / 2 + 1).flat_map(frame).collect()
}

#[test]
fn archives_and_parquet_give_the_same_table() {
    let plain = reader(clean()).run();
    assert_eq!(read(gzip(&clean())), plain.table("puzzles"));
    assert_eq!(read(zstd_frames(&clean())), plain.table("puzzles"));
    assert_eq!(read(plain.bytes("puzzles")), plain.table("puzzles"));

    let with_nulls = Table::new([
        ("FEN", column([FOOL])),
        ("Moves", column(["g2g4 d8h4"])),
        ("Rating", column([None::<f64>])),
        ("Themes", column([vec!["mate", "oneMove"]])),
        ("OpeningTags", column([vec!["King's Pawn Game"]])),
    ]);
    let path = plain.folder.join("other.parquet");
    with_nulls.unwrap().write(&path).unwrap();
    let table = read(std::fs::read(path).unwrap());
    assert_eq!(table.get::<Vec<&str>>("themes").unwrap(), [["mate", "oneMove"]]);
    assert_eq!(table.get::<Vec<&str>>("openings").unwrap(), [["King's Pawn Game"]]);
    assert_eq!(table.get::<Option<i64>>("rating").unwrap(), [None]);
}

#[test]
fn a_cut_off_archive_is_an_error_even_where_rejects_are_allowed() {
    let text = random_file(300, 6, 0);
    for archive in [gzip(&text), zstd_frames(&text)] {
        for lost in [1, 9, archive.len() / 3] {
            let node = reader_with(json!({"rejects": 1000}), &archive[..archive.len() - lost]);
            assert_says(&node.failure(), "cut");
        }
    }
}

#[test]
fn an_opening_written_with_spaces_is_one_opening() {
    let table =
        read(clean().replace("Barnes_Opening Barnes_Opening_Fools_Mate", "King's Pawn Game"));
    assert_eq!(table.get::<Vec<&str>>("openings").unwrap()[0], ["King's Pawn Game"]);
}

#[test]
fn a_file_without_themes_or_ids_has_no_themes_column_and_numbered_rows() {
    let table = read(format!("{FOOL},g2g4 d8h4,700\n\n{CASTLES},e1g1 e8c8,800\n"));
    assert_eq!(table.get::<&str>("id").unwrap(), ["row-1", "row-2"]);
    assert_eq!(table.get::<i64>("rating").unwrap(), [700, 800]);
    assert!(!table.has("themes"));
}

#[test]
fn a_bad_row_stops_the_run_with_its_line_or_goes_to_the_rejects() {
    let good = &rows()[1];
    for (row, cause) in [
        (good.replace("r3k2r", "r3k2"), "is not a usable FEN"),
        (good.replace("d8f8", "d8d1"), "move 4: `d8d1` is not a legal move"),
        (good.replace("e1h1", "O-O"), "move 1: `O-O` is not a move in UCI notation"),
        (good.replace(",900,", ",hard,"), "`rating` is `hard`, not a whole number"),
        (good.replace(",900,", ",1.000,"), "`rating` is `1.000`, not a whole number"),
        (good.replace("1e500", "00012"), "id `00012` occurs twice"),
        (good.replace("1e500", ""), "it has no id"),
        (good.replace("e1h1 e8c8 f1f8 d8f8", ""), "it has no moves"),
        (good[..good.find("game").unwrap()].to_owned(), "it has 8 cells"),
        (format!("{good},more,cells"), "it has 12 cells"),
    ] {
        let file = format!("{HEADER}\n{}\n\n{row}\n{}\n", rows()[0], good.replace("1e500", "last"));
        let failure = reader(&file).failure();
        assert_says(&failure, "line 4: ");
        assert_says(&failure, cause);

        let lenient = reader_with(json!({"rejects": 1}), &file).run();
        assert_eq!(lenient.table("puzzles").get::<&str>("id").unwrap(), ["00012", "last"]);
        assert_eq!(lenient.table("rejects").get::<i64>("line").unwrap(), [4]);
        assert_says(lenient.table("rejects").get::<&str>("cause").unwrap()[0], cause);
    }
    let two_bad = clean() + "x\ny\n";
    assert_says(&reader_with(json!({"rejects": 1}), two_bad).failure(), "line 5: ");
}

#[test]
fn a_file_whose_columns_are_unclear_is_refused() {
    assert_says(&reader(format!("{HEADER}\n")).failure(), "no puzzle");
    assert_says(&reader("name,age\nAda,36\n").failure(), "`FEN`");
    assert_says(&reader(format!("FEN,fen\n{START},{FOOL}\n")).failure(), "two columns");
    assert_says(&reader(format!("{FOOL},g2g4 d8h4,1,2\n")).failure(), "no header");
    assert_says(&reader(format!("700,g2g4 d8h4,{FOOL}\n")).failure(), "no header");
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_cores() {
    let file = random_file(20_000, 0, 0);
    let (one, three) = (reader(&file).run(), reader(&file).on_cores(3).run());
    assert_eq!(one.bytes("puzzles"), three.bytes("puzzles"));
    assert_eq!(one.table("puzzles").get::<i64>("rating").unwrap(), (0..20_000).collect::<Vec<_>>());
}

#[test]
fn streamed_positions_come_after_the_opponents_move_if_the_file_has_one() {
    let first_position = |file: String| {
        let node = reader(file);
        let mut puzzles = Puzzles::open(node.context.input("file").unwrap()).unwrap();
        puzzles.next().unwrap().unwrap().position.fen()
    };
    let after = "rnbqkbnr/pppp1ppp/8/4p3/6P1/5P2/PPPPP2P/RNBQKBNR b KQkq - 0 2";
    assert_eq!(first_position(clean()), after);
    assert_eq!(first_position(format!("id,fen,move\na,{after},d8h4\n")), after);
    assert_eq!(first_position(format!("{after}\n{START}\n")), after);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_damaged_byte_makes_the_reader_panic(at in 0..clean().len(), byte: u8) {
        let mut file = clean().into_bytes();
        file[at] = byte;
        let node = reader(file);
        let read = Puzzles::open(node.context.input("file").unwrap()).map(Iterator::count);
        prop_assert!(read.unwrap_or(0) <= 3);
    }
}

#[test]
fn a_game_in_place_of_a_fen_gives_the_position_that_it_ends_in() {
    let with_fen = format!(
        "PuzzleId,Rating,PGN,Solution,FEN,Moves\na,600,1. f3 e5,g4 Qh4#,{FOOL},g2g4 d8h4\n"
    );
    assert_eq!(read(with_fen).get::<&str>("fen").unwrap(), [FOOL]);
    let file = |game| format!("Rating,PGN,Moves\n600,{game},g2g4 d8h4\n");
    for game in ["1. f3 e5", "1.f3 1...e5 *"] {
        assert_eq!(read(file(game)).get::<&str>("fen").unwrap(), [FOOL.replace("e6", "-")]);
    }
    assert_eq!(reader(file("1. f3 e4")).failure(), "line 2: in `PGN`, `e4` is not legal at move 1");
}
