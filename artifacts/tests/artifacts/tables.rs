//! Parquet files: comparing them, and reading those that lie about themselves.

use arbiter_artifacts::table::arrow::array::{ArrayRef, NullArray, TimestampMillisecondArray};
use arbiter_artifacts::table::{Difference, Table, TableError, TableReader, column, compare};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use proptest::prelude::*;
use tempfile::NamedTempFile;

fn file(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn encoded(table: &Table, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let writer = ArrowWriter::try_new(Vec::new(), table.batch().schema(), Some(properties.build()));
    let mut writer = writer.unwrap();
    writer.write(table.batch()).unwrap();
    writer.into_inner().unwrap()
}

fn games(rows: i64) -> Table {
    let names = (0..rows).map(|row| (row % 7 > 0).then(|| format!("game {}", row * row % 1000)));
    Table::new([
        ("row", column(0..rows)),
        ("name", column(names)),
        ("moves", column((0..rows).map(|row| vec![format!("e{row}"); row as usize % 3]))),
    ])
    .unwrap()
}

fn ways_to_write() -> Vec<WriterPropertiesBuilder> {
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::LZ4,
        Compression::LZ4_RAW,
        Compression::ZSTD(Default::default()),
    ];
    let mut ways = Vec::new();
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let base = || WriterProperties::builder().set_writer_version(version);
        ways.extend(codecs.map(|codec| base().set_compression(codec)));
        for encoding in [Encoding::DELTA_BYTE_ARRAY, Encoding::DELTA_LENGTH_BYTE_ARRAY] {
            ways.push(
                base().set_dictionary_enabled(false).set_column_encoding("name".into(), encoding),
            );
        }
    }
    ways
}

#[test]
fn every_codec_and_encoding_reads_back() {
    let table = games(700);
    for way in ways_to_write() {
        let bytes = encoded(&table, way.set_max_row_group_row_count(Some(400)));
        assert_eq!(Table::read(file(&bytes).path()).unwrap(), table);
    }
}

#[test]
fn times_in_utc_can_be_shown() {
    let times = TimestampMillisecondArray::from(vec![86_400_000]).with_timezone("UTC");
    let table = Table::new([("time", std::sync::Arc::new(times) as ArrayRef)]).unwrap();
    let read = Table::read(file(&encoded(&table, WriterProperties::builder())).path()).unwrap();
    assert_eq!(read.display("time").unwrap(), [Some("1970-01-02T00:00:00Z".to_owned())]);
}

fn difference(recorded: &[(&str, ArrayRef)], rerun: &[(&str, ArrayRef)]) -> Difference {
    let write = |columns: &[(&str, ArrayRef)], group_rows| {
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows));
        file(&encoded(&Table::new(columns.to_vec()).unwrap(), properties))
    };
    compare(write(recorded, 2).path(), write(rerun, 3).path(), 1e-6).unwrap()
}

#[test]
fn floats_are_compared_within_a_tolerance_however_the_files_are_cut() {
    let losses =
        |third: f64, fifth: f64| [("loss", column([f64::NAN, 0.0, third, f64::INFINITY, fifth]))];
    let recorded = losses(0.5, 1000.0);
    assert_eq!(difference(&recorded, &recorded), Difference::None);
    let text =
        "row 3, column `loss`: recorded 0.5, rerun 0.5000001; the largest difference is 1.00e-4";
    assert_eq!(
        difference(&recorded, &losses(0.5000001, 1000.0001)),
        Difference::Within(text.into())
    );
    let text =
        "row 5, column `loss`: recorded 1000.0, rerun 1001.0; the largest difference is 1.00e0";
    assert_eq!(difference(&recorded, &losses(0.5000001, 1001.0)), Difference::Beyond(text.into()));
    assert!(matches!(difference(&recorded, &losses(f64::NAN, 1000.0)), Difference::Beyond(_)));
    let lists = |list: Vec<f32>| [("p", column([vec![1.0], list]))];
    assert!(matches!(
        difference(&lists(vec![0.5]), &lists(vec![0.5000001])),
        Difference::Within(_)
    ));
    assert!(matches!(difference(&lists(vec![0.5]), &lists(vec![0.5, 0.0])), Difference::Beyond(_)));
}

#[test]
fn everything_else_is_compared_exactly() {
    let recorded = [("n", column([10_000_000_i64]))];
    for (rerun, words) in [
        (("n", column([10_000_001_i64])), "recorded 10000000, rerun 10000001"),
        (("n", column([None::<i64>])), "rerun empty"),
        (("n", column([1e7_f64])), "holds Int64 as recorded, and Float64"),
        (("m", column([10_000_000_i64])), "the columns are n as recorded, and m"),
        (("n", column([10_000_000_i64, 1])), "1 rows as recorded, and 2"),
    ] {
        let found = difference(&recorded, &[rerun]);
        assert!(matches!(&found, Difference::Beyond(text) if text.contains(words)), "{found:?}");
    }
}

#[test]
fn long_values_are_read_a_few_rows_at_a_time() {
    let texts = (0..3000).map(|row| "x".repeat(if row == 0 { 500_000 } else { 1 }));
    let bytes =
        encoded(&Table::new([("text", column(texts))]).unwrap(), WriterProperties::builder());
    let parts = TableReader::open(file(&bytes).path()).unwrap().parts().unwrap();
    let rows: Vec<usize> = parts.map(|part| part.unwrap().rows()).collect();
    // Every row could be the long one, and 256 MiB hold 536 of those.
    assert!(rows.iter().all(|rows| *rows <= 536) && rows.iter().sum::<usize>() == 3000, "{rows:?}");
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// A value in Thrift's compact protocol, with its type.
type Thrift = (u8, Vec<u8>);

fn int(value: u64) -> Thrift {
    (5, varint(value << 1))
}

fn long(value: u64) -> Thrift {
    (6, varint(value << 1))
}

fn text(value: &str) -> Thrift {
    (8, [varint(value.len() as u64), value.into()].concat())
}

fn list(items: Vec<Thrift>) -> Thrift {
    let head = [vec![0xf0 | items[0].0], varint(items.len() as u64)];
    (9, head.into_iter().chain(items.into_iter().map(|item| item.1)).flatten().collect())
}

fn fields<const N: usize>(fields: [(u8, Thrift); N]) -> Thrift {
    let field = |(number, (kind, bytes)): (u8, Thrift)| [vec![kind, number << 1], bytes].concat();
    (12, fields.into_iter().flat_map(field).chain([0]).collect())
}

fn framed(pages: &[u8], footer: Thrift) -> Vec<u8> {
    [b"PAR1", pages, &footer.1, &(footer.1.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

/// A hand-made file with one column of text, whose claims can be changed one by one.
#[derive(Clone)]
struct Claims {
    rows: u64,
    repeated: bool,
    codec: u64,
    dictionary: Vec<u8>,
    values: u64,
    encoding: u64,
    unpacked: Option<u64>,
    data: Vec<u8>,
    /// Ends the metadata of the column.
    more_fields: Vec<u8>,
}

impl Claims {
    /// Three rows, all the dictionary's only entry: one run of indices that are 0 bits wide.
    fn honest() -> Self {
        let (dictionary, data) = (b"\x02\0\0\0hi".to_vec(), vec![0, 3 << 1]);
        Self {
            rows: 3,
            repeated: false,
            codec: 0,
            dictionary,
            values: 3,
            encoding: 8,
            unpacked: None,
            data,
            more_fields: Vec::new(),
        }
    }

    fn bytes(&self) -> Vec<u8> {
        let page = |kind, unpacked: Option<u64>, number, header, data: &[u8]| {
            let size = data.len() as u64;
            let header = [
                (1, int(kind)),
                (2, int(unpacked.unwrap_or(size))),
                (3, int(size)),
                (number, header),
            ];
            [&fields(header).1, data].concat()
        };
        let mut pages = Vec::new();
        if !self.dictionary.is_empty() {
            pages = page(2, None, 7, fields([(1, int(1)), (2, int(0))]), &self.dictionary);
        }
        let header =
            fields([(1, int(self.values)), (2, int(self.encoding)), (3, int(3)), (4, int(3))]);
        pages.extend(page(0, self.unpacked, 5, header, &self.data));
        let size = || long(pages.len() as u64);
        let chunk = fields([
            (1, int(6)),
            (2, list(vec![int(0)])),
            (3, list(vec![text("a")])),
            (4, int(self.codec)),
            (5, long(self.values)),
            (6, size()),
            (7, size()),
            (9, long(4)),
        ]);
        let chunk = (chunk.0, [&chunk.1[..chunk.1.len() - 1], &self.more_fields, &[0]].concat());
        let chunks = list(vec![fields([(2, long(4)), (3, chunk)])]);
        let group = fields([(1, chunks), (2, size()), (3, long(self.rows))]);
        let leaf = fields([
            (1, int(6)),
            (3, int(2 * u64::from(self.repeated))),
            (4, text("a")),
            (6, int(0)),
        ]);
        let schema = list(vec![fields([(4, text("root")), (5, int(1))]), leaf]);
        framed(
            &pages,
            fields([(1, int(1)), (2, schema), (3, long(self.rows)), (4, list(vec![group]))]),
        )
    }
}

#[track_caller]
fn refused(bytes: &[u8], words: &str) {
    let error = Table::read(file(bytes).path()).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn the_habits_of_old_writers_are_read() {
    // Dremio's: the offset 0 for a dictionary, in field 11, and a list in field 15.
    let dremio = Claims { more_fields: vec![0x26, 0, 0x49, 0x1c, 0], ..Claims::honest() };
    // LZ4 without Hadoop's lengths before it: one token for six literal bytes.
    let (data, dictionary) = (b"\x60\x02\0\0\0hi".to_vec(), Vec::new());
    let plain = Claims { rows: 1, values: 1, encoding: 0, data, dictionary, ..Claims::honest() };
    for claims in [dremio, Claims { codec: 5, unpacked: Some(6), ..plain }] {
        let table = Table::read(file(&claims.bytes()).path()).unwrap();
        assert_eq!(table.get::<&str>("a").unwrap(), vec!["hi"; claims.rows as usize]);
    }
}

#[test]
fn a_large_table_is_measured_before_it_is_held() {
    // A part counts for 128 MiB and takes none. `alive` counts the parts that are held.
    let nulls: ArrayRef = std::sync::Arc::new(NullArray::new(1 << 24));
    let part = Table::new([("a", nulls.clone())]).unwrap();
    let alive = || std::sync::Arc::strong_count(&nulls) - 2;
    let hold = |stated_rows, parts, most_alive| {
        let next = |_| {
            assert!(alive() <= most_alive);
            Ok::<_, TableError>(part.clone())
        };
        part.slice(0, 0).hold(stated_rows, || Ok((0..parts).map(next))).unwrap()
    };
    assert_eq!(hold(0, 17, 2), None);
    assert_eq!(hold(17 << 24, 17, 0), None);
    assert_eq!(hold(3 << 24, 3, 3).unwrap().rows(), 3 << 24);
}

#[test]
fn a_page_is_refused_before_it_takes_what_it_claims() {
    let honest = Claims::honest;
    let table = Table::read(file(&honest().bytes()).path()).unwrap();
    assert_eq!(table.get::<&str>("a").unwrap(), ["hi"; 3]);
    refused(&Claims { unpacked: Some(2_000_000_000), ..honest() }.bytes(), "limit of 256 MiB");
    refused(&Claims { rows: 1 << 40, ..honest() }.bytes(), "200,000,000 rows");
    refused(&Claims { rows: 4, ..honest() }.bytes(), "number of rows");
    refused(&Claims { rows: 2, ..honest() }.bytes(), "number of rows");
    let lengths = [varint(128), varint(4), varint(1 << 40), varint(0)].concat();
    refused(&Claims { encoding: 6, data: lengths, ..honest() }.bytes(), "more lengths");

    let mut zeros = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut zeros, &[0; 100_000]).unwrap();
    let data = zeros.finish().unwrap();
    let gzip = Claims {
        codec: 2,
        dictionary: Vec::new(),
        encoding: 0,
        unpacked: Some(12),
        data,
        ..honest()
    };
    refused(&gzip.bytes(), "more than it states");
}

#[test]
fn a_few_bytes_cannot_stand_for_a_list_of_gigabytes() {
    let entry = [&(1_u32 << 20).to_le_bytes()[..], &vec![b'x'; 1 << 20]].concat();
    // The one long list is among many rows, so that the average row looks harmless.
    for (values, dictionary) in [(2_000_000_000, Claims::honest().dictionary), (100_000, entry)] {
        let levels = |runs: Vec<u8>| [(runs.len() as u32).to_le_bytes().to_vec(), runs].concat();
        let starts = levels([vec![2, 0], varint((values - 1) << 1), vec![1]].concat());
        let present = levels([varint(values << 1), vec![1]].concat());
        let data = [starts, present, vec![0], varint(values << 1)].concat();
        let claims =
            Claims { rows: 100_000, repeated: true, dictionary, values, data, ..Claims::honest() };
        refused(&claims.bytes(), "limit of 2 GiB");
    }
}

#[test]
fn a_footer_is_refused_before_it_is_built() {
    let with_schema = |schema: Thrift| framed(&[], fields([(1, int(1)), (2, schema)]));
    let nested = fields([(3, int(0)), (4, text("a")), (5, int(1))]);
    refused(&with_schema(list(vec![nested; 20_000])), "16 levels");
    refused(&with_schema((9, [vec![0xfc], varint(2_000_000_000)].concat())), "2000000000 items");
    refused(&with_schema(list(vec![fields([(4, text(&"a".repeat(2000)))])])), "1,024 bytes");
    refused(&with_schema(list(vec![fields([(5, text("hidden"))])])), "wrong type");
    refused(b"PAR1 \xff\xff\xff\x7fPAR1", "footer claims");
    refused(&Claims::honest().bytes()[..60], "cut off");
    refused(b"", "cut off");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::with_cases(500)
    })]

    #[test]
    fn a_changed_byte_gives_an_error_or_the_stated_rows(way: prop::sample::Index, place: prop::sample::Index, byte: u8) {
        let mut bytes = encoded(&games(20), way.get(&ways_to_write()).clone());
        *place.get_mut(&mut bytes) = byte;
        if let Ok(reader) = TableReader::open(file(&bytes).path()) && let Ok(table) = reader.read_all() {
            prop_assert_eq!(table.rows(), reader.rows());
        }
    }
}
