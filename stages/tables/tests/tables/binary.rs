//! Parquet from other writers, folders of it, Feather and Excel.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arbiter_artifacts::table::arrow::array::{
    ArrayRef, DictionaryArray, DurationSecondArray, IntervalYearMonthArray, RecordBatch,
    StringViewArray,
};
use arbiter_artifacts::table::arrow::datatypes::{Field, Int8Type, Schema};
use arbiter_artifacts::table::arrow::ipc::writer::FileWriter;
use arbiter_artifacts::table::{Table, column};
use arbiter_tables::{ParquetFile, load};
use arbiter_testkit::{Lab, refused};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::{Value, json};

use crate::fixtures::{read, read_with, shown};

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    Table::new(columns).unwrap().batch().clone()
}

fn with_index(batch: RecordBatch, index: Value) -> RecordBatch {
    let pandas = [("pandas".to_owned(), json!({"index_columns": [index]}).to_string())];
    let schema = batch.schema().as_ref().clone().with_metadata(pandas);
    batch.with_schema(schema.into()).unwrap()
}

/// In Brotli, with groups of two rows.
fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::BROTLI(Default::default()))
        .set_max_row_group_row_count(Some(2));
    let mut writer =
        ArrowWriter::try_new(vec![], batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn feather(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = FileWriter::try_new(vec![], &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn the_index_of_pandas_becomes_a_column() {
    let range = |name: Value, start: i64, stop: i64, step: i64| {
        let index =
            json!({"kind": "range", "name": name, "start": start, "stop": stop, "step": step});
        with_index(batch([("x", column([0.5, 1.5, 2.5]))]), index)
    };
    for write in [parquet, feather] {
        let table = |batch| read(write(&batch)).unwrap();
        assert_eq!(shown(&table(range(json!("id"), 0, 3, 1)), "id"), ["0", "1", "2"]);
        assert_eq!(shown(&table(range(json!(null), 9, 4, -2)), "index"), ["9", "7", "5"]);
        assert_eq!(table(range(json!(null), 0, 3, 1)).names(), ["x"]);
        assert_eq!(table(range(json!("id"), 0, 50, 1)).names(), ["x"]);
        let stored = batch([("x", column([1.5])), ("__index_level_0__", column(["p7"]))]);
        assert_eq!(shown(&table(stored), "index"), ["p7"]);
    }
    let lab = Lab::default();
    let file = ParquetFile::open(&lab.file(parquet(&range(json!("id"), 10, 13, 1)))).unwrap();
    assert_eq!(shown(&file.read_group(1).unwrap(), "id"), ["12"]);
}

#[test]
fn a_type_that_would_lose_its_meaning_is_refused_unless_left_out() {
    let columns: [(&str, ArrayRef); 3] = [
        ("intervals", Arc::new(IntervalYearMonthArray::from(vec![19]))),
        ("durations", Arc::new(DurationSecondArray::from(vec![90]))),
        ("periods", column([600_i64])),
    ];
    for (what, array) in columns {
        let mut odd = Field::new("odd", array.data_type().clone(), true);
        if what == "periods" {
            odd = odd.with_metadata([("ARROW:extension:name", "pandas.period")]);
        }
        let id = column([1_i64]);
        let schema = Schema::new(vec![Field::new("id", id.data_type().clone(), true), odd]);
        let batch = RecordBatch::try_new(schema.into(), vec![id, array]).unwrap();
        for bytes in [parquet(&batch), feather(&batch)] {
            refused(read(&bytes), &["`odd`", what, "`columns`"]);
            assert_eq!(read_with(&bytes, json!({"columns": ["id"]})).unwrap().names(), ["id"]);
        }
    }
}

#[test]
fn the_times_of_spark_keep_their_year_and_their_nanoseconds() {
    let file = |times: &[(u32, u32)]| {
        let schema = parse_message_type("message m { required int96 time; }").unwrap();
        let mut writer =
            SerializedFileWriter::new(vec![], schema.into(), Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let times =
            Vec::from_iter(times.iter().map(|(day, nanos)| Int96::from(vec![*nanos, 0, *day])));
        column.typed::<Int96Type>().write_batch(&times, None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.into_inner().unwrap()
    };
    // The Julian day numbers of 1 January 2000 and of 31 December 9999.
    let (near, far) = ((2_451_545, 1), (5_373_484, 0));
    assert_eq!(shown(&read(file(&[near])).unwrap(), "time"), ["2000-01-01T00:00:00.000000001"]);
    assert_eq!(shown(&read(file(&[far])).unwrap(), "time"), ["9999-12-31T00:00:00"]);
    refused(read(file(&[near, far])), &["INT96"]);
}

#[test]
fn feather_gives_the_types_of_parquet_and_is_refused_if_cut_off() {
    let kinds: DictionaryArray<Int8Type> = [Some("owl"), None, Some("owl")].into_iter().collect();
    let notes = StringViewArray::from(vec!["a", "longer than twelve bytes", ""]);
    let bytes = feather(&batch([("kind", Arc::new(kinds)), ("note", Arc::new(notes))]));
    let table = read(&bytes).unwrap();
    assert_eq!(table.get::<Option<&str>>("kind").unwrap(), [Some("owl"), None, Some("owl")]);
    assert_eq!(table.get::<&str>("note").unwrap(), ["a", "longer than twelve bytes", ""]);
    for length in (8..bytes.len()).step_by(37) {
        refused(read(&bytes[..length]), &["cut off"]);
    }
}

#[test]
fn a_partitioned_folder_is_one_table() {
    let lab = Lab::default();
    let folder = lab.fresh();
    let put = |path: &str, bytes: &[u8]| {
        std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.join(path), bytes).unwrap();
    };
    put("_SUCCESS", b"");
    refused(load(&folder), &["no Parquet file"]);
    put("year=2020/zip=007/a", &parquet(&batch([("x", column([0.5, 1.5]))])));
    put("year=2021/zip=N%2F1/a", &parquet(&batch([("x", column([2.5]))])));
    put("year=2021/zip=__HIVE_DEFAULT_PARTITION__/a", &parquet(&batch([("x", column([3.5]))])));
    let table = load(&folder).unwrap();
    assert_eq!(table.get::<f64>("x").unwrap(), [0.5, 1.5, 2.5, 3.5]);
    assert_eq!(table.get::<i64>("year").unwrap(), [2020, 2020, 2021, 2021]);
    assert_eq!(shown(&table, "zip"), ["007", "007", "N/1", "-"]);
    put("year=2022/zip=1/a", &parquet(&batch([("y", column([2.5]))])));
    refused(load(&folder), &["`year=2022/zip=1/a`", "different columns"]);
    put("year=2022/zip=1/a", b"x\n1\n");
    refused(load(&folder), &["`year=2022/zip=1/a`", "Parquet"]);
}

fn zip(members: &[(String, String)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(vec![]));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, text) in members {
        writer.start_file(name, stored).unwrap();
        writer.write_all(text.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// The least workbook with sheets `s0`, `s1` and so on. A cell that starts with `'` is text, and
/// one that starts with `=` is a formula that was never computed.
fn workbook(sheets: &[&[&[&str]]]) -> Vec<u8> {
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let (mut members, mut list, mut links) = (Vec::new(), String::new(), String::new());
    for (at, rows) in sheets.iter().enumerate() {
        let cell = |cell: &&str| match cell.split_at_checked(1) {
            Some(("'", text)) => format!("<c t=\"inlineStr\"><is><t>{text}</t></is></c>"),
            Some(("=", formula)) => format!("<c><f>{formula}</f></c>"),
            _ => format!("<c><v>{cell}</v></c>"),
        };
        let row = |row: &&[&str]| format!("<row>{}</row>", String::from_iter(row.iter().map(cell)));
        let rows = String::from_iter(rows.iter().map(row));
        let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
        members.push((format!("xl/worksheets/{at}.xml"), sheet));
        list += &format!("<sheet name=\"s{at}\" sheetId=\"{at}\" r:id=\"r{at}\"/>");
        links += &format!(
            "<Relationship Id=\"r{at}\" Type=\"{RELATION}/worksheet\" Target=\"worksheets/{at}.xml\"/>"
        );
    }
    let root = format!(
        "<Relationship Id=\"r\" Type=\"{RELATION}/officeDocument\" Target=\"xl/workbook.xml\"/>"
    );
    let book = format!("<workbook xmlns:r=\"{RELATION}\"><sheets>{list}</sheets></workbook>");
    members.push(("xl/workbook.xml".into(), book));
    for (name, links) in [("_rels/.rels", root), ("xl/_rels/workbook.xml.rels", links)] {
        members.push((name.into(), format!("<Relationships>{links}</Relationships>")));
    }
    zip(&members)
}

#[test]
fn a_sheet_keeps_its_rows_and_its_types() {
    let sheet: &[&[&str]] =
        &[&["'Stock"], &[], &["'n", "'code", "'x"], &["1", "'1.10", "0.25"], &[], &["2", "'1.20"]];
    let table = read(workbook(&[sheet, &[]])).unwrap();
    assert_eq!(table.get::<Option<i64>>("n").unwrap(), [Some(1), None, Some(2)]);
    assert_eq!(shown(&table, "code"), ["1.10", "-", "1.20"]);
    assert_eq!(table.get::<Option<f64>>("x").unwrap(), [Some(0.25), None, None]);
    let two = workbook(&[sheet, &[&["'other"], &["5"]]]);
    refused(read(&two), &["`sheet`", "`s0`, `s1`"]);
    assert_eq!(read_with(&two, json!({"sheet": "s1"})).unwrap().names(), ["other"]);
    refused(read(workbook(&[&[&["'x"], &["=1+1"]]])), &["line 2", "formula"]);
}

#[test]
fn a_damaged_workbook_and_a_zipped_csv_file_are_refused() {
    let mut bytes = workbook(&[&[&["'x"], &["12345"]]]);
    let at = bytes.windows(5).position(|it| it == b"12345").unwrap();
    bytes[at] = b'9';
    refused(read(bytes), &["damaged"]);
    refused(read(zip(&[("a.csv".into(), "x\n1\n".into())])), &["zip archive", "unzip"]);
}
