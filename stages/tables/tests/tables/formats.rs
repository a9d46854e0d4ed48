//! One table, saved in the ways that people save it.

use std::io::Write;

use arbiter_artifacts::table::{Table, column};
use arbiter_testkit::{Lab, refused};
use proptest::prelude::*;
use serde_json::json;

use crate::fixtures::{read, read_with, records};

const CLEAN: &str = "id,town,depth\n1,Łódź,0.25\n2,\"Bern, BE\",-3\n3,NA,\n";

fn expected() -> Table {
    Table::new([
        ("id", column([1_i64, 2, 3])),
        ("town", column(["Łódź", "Bern, BE", "NA"])),
        ("depth", column([Some(0.25_f64), Some(-3.0), None])),
    ])
    .unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// As pzstd writes: each frame follows a skippable one that holds its length.
fn parallel_zstd(bytes: &[u8]) -> Vec<u8> {
    let frame = |chunk: &[u8]| {
        let frame = zstd::encode_all(chunk, 1).unwrap();
        [&b"\x50\x2a\x4d\x18\x04\0\0\0"[..], &(frame.len() as u32).to_le_bytes(), &frame].concat()
    };
    bytes.chunks(20).flat_map(frame).collect()
}

#[test]
fn every_way_of_writing_the_text_gives_the_same_table() {
    let forms = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n  \n"),
        CLEAN.replace('\n', ",\n"),
        format!("Soundings\nof March\n\n{CLEAN}"),
        format!("Soundings,,\n,,\n{CLEAN}"),
        format!("# made by survey.py, version 2\n{CLEAN}"),
        CLEAN.replace("\n3,", "\nid,town,depth\n3,"),
        "id\ttown\tdepth\n1\tŁódź\t0.25\n2\tBern, BE\t-3\n3\tNA\tNaN\n".to_owned(),
        "id;town;depth\n1;Łódź;0,25\n2;Bern, BE;\u{2212}3\n3;NA;\n".to_owned(),
        "sep=;\nid;town;depth\n1;Łódź;0,25\n2;Bern, BE;-3\n3;NA;#N/A\n".to_owned(),
        "id,town,depth\n1,Łódź,\"0,25\"\n2,\"Bern, BE\",-3\n3,NA,\n".to_owned(),
        "id | town | depth\n1 | Łódź | 0.25\n2 | Bern, BE | -3\n3 | NA | \n".to_owned(),
        ",id,town,depth\n0,1,Łódź,0.25\n1,2,\"Bern, BE\",-3.0\n2,3,NA,\n".to_owned(),
        "{\"id\": 1, \"town\": \"Łódź\", \"depth\": 0.25}\r\n\n\
         {\"depth\": -3, \"id\": 2, \"town\": \"Bern, BE\"}\n\
         {\"id\": 3, \"town\": \"NA\", \"depth\": NaN}"
            .to_owned(),
    ];
    for form in forms {
        assert_eq!(read(&form).map_err(|error| error.to_string()), Ok(expected()), "{form}");
    }
}

#[test]
fn encodings_and_archives_are_told_from_the_bytes() {
    let units = || CLEAN.encode_utf16();
    let marked = || std::iter::once(0xfeff).chain(units());
    let (start, rest) = CLEAN.as_bytes().split_at(17);
    let forms: [Vec<u8>; 6] = [
        marked().flat_map(u16::to_le_bytes).collect(),
        gzip(&marked().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
        [gzip(start), gzip(rest)].concat(),
        zstd::encode_all(CLEAN.as_bytes(), 3).unwrap(),
        parallel_zstd(CLEAN.as_bytes()),
        std::fs::read(Lab::default().table(&expected())).unwrap(),
    ];
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(read(form).map_err(|error| error.to_string()), Ok(expected()), "form {index}");
    }
    let unmarked: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    refused(read(&unmarked), &["byte order mark", "encoding: utf-16le"]);
}

#[test]
fn a_cut_off_archive_is_never_a_shorter_table() {
    for whole in [gzip(CLEAN.as_bytes()), zstd::encode_all(CLEAN.as_bytes(), 3).unwrap()] {
        for length in 4..whole.len() {
            refused(read(&whole[..length]), &["cut off"]);
        }
    }
    let first = parallel_zstd(&CLEAN.as_bytes()[..20]).len();
    for extra in 1..30 {
        refused(read(&parallel_zstd(CLEAN.as_bytes())[..first + extra]), &["cut off"]);
    }
}

#[test]
fn a_bgzf_file_is_whole_only_with_its_last_block() {
    let block = |bytes: &[u8]| {
        let builder = flate2::GzBuilder::new().extra(*b"BC\x02\0\x1b\0");
        let mut encoder = builder.write(Vec::new(), Default::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let (start, rest) = CLEAN.as_bytes().split_at(26);
    assert_eq!(read([block(start), block(rest), block(b"")].concat()).unwrap(), expected());
    refused(read(block(start)), &["BGZF", "cut off"]);
}

#[test]
fn zstd_may_have_a_long_window() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(28).unwrap();
    encoder.write_all(CLEAN.as_bytes()).unwrap();
    assert_eq!(read(encoder.finish().unwrap()).unwrap(), expected());
}

#[test]
fn what_cannot_be_read_is_named_with_its_line_and_its_fix() {
    refused(
        read(b"id,town\n1,Bern\n2,Z\xfcrich\n"),
        &["line 3", "near `2,Z", "encoding: windows-1252"],
    );
    refused(read("id,town\r\n1,Bern\r\n\r\n2,Bern, BE\r\n3,Chur\r\n"), &["line 4", "3 cells"]);
    refused(read("id,town\n1,Bern\n2,Chur\nTotal\n"), &["line 4", "`Total`", "1 cell"]);
    refused(read("id,town\n1,\"Bern\n2,Chur\n"), &["line 2", "never closed"]);
    refused(read("1,Bern,0.5\n2,Chur,0.7\n"), &["line 1", "`names`"]);
    refused(read("depth\n0,5\n0,7\n0,9\n"), &["line 2", "header_line"]);
    refused(read("id,depth\n1,0.5\n2,0.5\nTotal,1\n"), &["line 4", "totals", "`id` under `text`"]);
    refused(read("depth,age\nm,years\n0.5,3\n"), &["line 2", "units", "`depth` under `text`"]);
    refused(read("id,id\n1,2\n"), &["two columns are named `id`"]);
    refused(read("{\"id\": 1}\n{\"id\": \n"), &["line 2", "JSON"]);
    refused(read(b"PK\x03\x04rest"), &["cut off"]);
    refused(read("\n<!DOCTYPE html>\n<title>Sign in, please</title>\n"), &["web page", "sign-in"]);
    refused(read("version https://git-lfs.github.com/spec/v1\nsize 5\n"), &["git lfs pull"]);
    refused(read(""), &["header"]);
}

#[test]
fn options_settle_what_the_content_leaves_open() {
    let latin = read_with(b"town\nZ\xfcrich\n", json!({"encoding": "windows-1252"})).unwrap();
    assert_eq!(latin.get::<&str>("town").unwrap(), ["Zürich"]);
    let bare = read_with("1:Bern\n2:Chur\n", json!({"names": ["id", "town"], "separator": ":"}));
    assert_eq!(bare.unwrap().get::<i64>("id").unwrap(), [1, 2]);
    let titled = read_with("Towns, by size\nid,town\n1,Bern\n", json!({"header_line": 2}));
    assert_eq!(titled.unwrap().names(), ["id", "town"]);
    let kept = read_with("id,n\n1,5\n2,6\nTotal,11\n", json!({"text": ["id"]})).unwrap();
    assert_eq!(kept.get::<&str>("id").unwrap(), ["1", "2", "Total"]);
    let some = read_with(CLEAN, json!({"columns": ["Town"], "row_id": "row"})).unwrap();
    assert_eq!(some.names(), ["row", "town"]);
    assert_eq!(some.get::<i64>("row").unwrap(), [1, 2, 3]);
    refused(read_with(CLEAN, json!({"columns": ["twon"]})), &["did you mean `town`"]);
    refused(read_with(CLEAN, json!({"row_id": "ID"})), &["already"]);
}

#[test]
fn lines_and_rows_have_limits() {
    let endless = zstd::encode_all(&vec![b'x'; 17 << 20][..], 1).unwrap();
    refused(read(endless), &["line 1", "16 MiB"]);
    refused(read(format!("a,b\n1,2\n{}\n", ",".repeat(20_000))), &["line 3", "10,000 cells"]);
}

#[test]
fn records_know_their_lines_and_assume_no_header() {
    let lab = Lab::default();
    let text = lab.file("\r\na;\"b\r\nc\"\r\n\r\n;\r\nd;e\r\nf;g");
    let lines = [(2, "a|b\r\nc"), (6, "d|e"), (7, "f|g")];
    assert_eq!(records(&text), lines.map(|(line, cells)| (line, cells.to_owned())));
    let tags = column([vec!["fork", "pin"], vec![]]);
    let typed =
        lab.table(&Table::new([("tags", tags), ("n", column([None, Some(2_i64)]))]).unwrap());
    let rows = [(0, "tags|n"), (1, "fork pin|"), (2, "|2")];
    assert_eq!(records(&typed), rows.map(|(row, cells)| (row, cells.to_owned())));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(128)
    })]

    #[test]
    fn quoted_text_comes_back_as_written(
        cells in prop::collection::vec("[a-c,;|\t\"\n\r é]{1,6}", 1..8),
        separator in prop::sample::select(vec![',', ';', '\t']),
    ) {
        let mut text = format!("id{separator}note\n");
        for (id, cell) in cells.iter().enumerate() {
            text += &format!("{id}{separator}\"{}\"\n", cell.replace('"', "\"\""));
        }
        let table = read_with(text, json!({"text": ["note"], "quotes": "doubled"})).unwrap();
        prop_assert_eq!(table.get::<String>("note").unwrap(), cells);
    }

    #[test]
    fn any_text_gives_a_table_or_a_message(text in "[01a,.;\"\n\r{}:\\[\\]é\\\\ -]{0,40}") {
        match read(&text) {
            Ok(table) => prop_assert!(table.rows() <= text.len()),
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
        }
    }
}
