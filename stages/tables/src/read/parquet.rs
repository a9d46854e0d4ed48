//! A Parquet file, or a folder of them as Spark and pandas partition a table.

use std::path::{Path, PathBuf};

use arbiter_artifacts::table::arrow::array::ArrayRef;
use arbiter_artifacts::table::arrow::compute::cast;
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_stage::StageError;
use percent_encoding::percent_decode_str;

use super::columnar::Selection;
use super::names::{quoted, same_name};
use super::number::parse_whole;
use super::parts::{Choose, Keep, Parts, Rows, assemble};

const FILE_LIMIT: usize = 100_000;
const DEPTH_LIMIT: usize = 16;

/// A user's Parquet file, with pandas' index as a column.
#[derive(Clone)]
pub struct ParquetFile {
    reader: TableReader,
    selection: Selection,
}

impl ParquetFile {
    /// Opens a file with all the columns that can be read.
    pub fn open(path: &Path) -> Result<Self, StageError> {
        Self::choosing(path, &|_| Keep::Label)
    }

    pub(super) fn choosing(path: &Path, choose: Choose) -> Result<Self, StageError> {
        let reader = TableReader::open(path)?;
        let (stated, read) = (reader.stated_schema(), reader.empty().batch().schema());
        Ok(Self { selection: Selection::new(&stated, &read, reader.rows(), choose)?, reader })
    }

    /// The number of rows in each row group.
    pub fn group_rows(&self) -> Vec<usize> {
        self.reader.group_rows()
    }

    /// One row group, if it fits in 2 GiB.
    pub fn read_group(&self, group: usize) -> Result<Table, StageError> {
        let before = self.group_rows().into_iter().take(group).sum();
        self.selection.apply(&self.reader.read_group(group)?, before)
    }

    fn empty(&self) -> Result<Table, StageError> {
        self.selection.apply(&self.reader.empty(), 0)
    }

    fn parts(&self) -> Result<Parts, StageError> {
        let (selection, mut rows) = (self.selection.of_stored(), 0);
        let mut stored = Vec::from_iter(self.selection.stored());
        if stored.is_empty() {
            // Some column must tell how many rows a part has.
            stored.extend((0..self.reader.empty().names().len()).take(1));
        }
        Ok(Box::new(self.reader.parts_with(&stored)?.map(move |part| {
            let part = part?;
            rows += part.rows();
            selection.apply(&part, rows - part.rows())
        })))
    }

    pub(super) fn rows(self) -> Result<Rows, StageError> {
        Ok(Rows::new(self.empty()?, self.reader.rows(), move || self.parts()))
    }
}

/// One file of a folder.
#[derive(Clone)]
struct Member {
    path: PathBuf,
    /// Its path below the folder, for messages.
    place: String,
    /// From the folders above it that are named `key=value`.
    keys: Vec<(String, Option<String>)>,
    selection: Option<Selection>,
}

/// Adds the files at or below `at`, in the order of their names.
fn walk(at: Member, depth: usize, found: &mut Vec<Member>) -> Result<(), StageError> {
    if found.len() >= FILE_LIMIT || depth > DEPTH_LIMIT {
        return Err(StageError::new("the folder is past the limit of 100,000 files or 16 levels"));
    } else if !at.path.is_dir() {
        found.push(at);
        return Ok(());
    }
    let entries = std::fs::read_dir(&at.path)?.map(|entry| Ok(entry?.file_name()));
    let mut names = entries.collect::<Result<Vec<_>, StageError>>()?;
    names.sort();
    for name in names {
        let (path, name) = (at.path.join(&name), name.to_string_lossy());
        if name == "_delta_log" {
            return Err(StageError::new("it is a Delta table, whose files hold deleted rows too")
                .with_hint("export it as plain Parquet"));
        }
        let key = name.split_once('=').filter(|_| path.is_dir());
        // Writers put marks and checksums, such as `_SUCCESS`, beside the data.
        if key.is_none() && name.starts_with(['_', '.']) {
            continue;
        }
        let mut keys = at.keys.clone();
        if let Some((key, value)) = key {
            let decode = |text: &str| {
                percent_decode_str(text).decode_utf8().map_or(text.to_owned(), String::from)
            };
            keys.push((
                decode(key),
                (value != "__HIVE_DEFAULT_PARTITION__").then(|| decode(value)),
            ));
        }
        let place = if depth == 0 { name.to_string() } else { format!("{}/{name}", at.place) };
        walk(Member { path, place, keys, selection: None }, depth + 1, found)?;
    }
    Ok(())
}

/// The columns that hold the rows of both tables. Spark's times may be read in two units.
fn shared_columns(one: &Table, other: &Table) -> Option<Table> {
    let shared = one.columns().zip(other.columns()).map(|((name, one), (_, other))| {
        match (one.data_type(), other.data_type()) {
            (DataType::Timestamp(unit, None), DataType::Timestamp(other_unit, None)) => {
                Some((name, if unit < other_unit { one } else { other }))
            }
            (cells, other_cells) => (cells == other_cells).then_some((name, one)),
        }
    });
    let shared = shared.collect::<Option<Vec<_>>>().filter(|_| one.names() == other.names())?;
    Table::new(shared).ok()
}

/// The part with the types of `like`, if that changes no value.
fn retyped(part: &Table, like: &Table) -> Result<Table, StageError> {
    let retype = |((name, array), (_, like)): ((&str, ArrayRef), (&str, ArrayRef))| {
        let is_exact =
            |it: &ArrayRef| cast(it, array.data_type()).is_ok_and(|back| *back == *array);
        let typed = match array.data_type() == like.data_type() {
            true => Some(array.clone()),
            false => cast(&array, like.data_type()).ok().filter(is_exact),
        };
        let fault = || format!("column {} has finer times than the other files", quoted(name));
        Ok((name.to_owned(), typed.ok_or_else(|| StageError::new(fault()))?))
    };
    assemble(part.columns().zip(like.columns()).map(retype).collect::<Result<_, StageError>>()?)
}

/// A column that comes from the names of folders.
#[derive(Clone)]
struct Key {
    level: usize,
    is_whole: bool,
}

impl Member {
    fn with_keys(&self, part: &Table, keys: &[Key]) -> Result<Table, StageError> {
        let key = |key: &Key| -> (String, ArrayRef) {
            let (name, value) = &self.keys[key.level];
            let cells = std::iter::repeat_n(value.as_deref(), part.rows());
            let wholes = || column(cells.clone().map(|cell| cell.and_then(parse_whole)));
            (name.clone(), if key.is_whole { wholes() } else { column(cells.clone()) })
        };
        let own = part.columns().map(|(name, array)| (name.to_owned(), array));
        assemble(own.chain(keys.iter().map(key)).collect())
    }

    fn parts(self, like: Table, keys: Vec<Key>) -> Result<Parts, StageError> {
        let reader = TableReader::open(&self.path)?;
        let selection = self.selection.clone().expect("the folder has been surveyed");
        let parts = ParquetFile { reader, selection }.parts()?;
        Ok(Box::new(parts.map(move |part| {
            let part = part.and_then(|part| retyped(&part, &like));
            self.with_keys(&part.map_err(|error| error.at(quoted(&self.place)))?, &keys)
        })))
    }
}

pub(super) fn folder(path: &Path, choose: Choose) -> Result<Rows, StageError> {
    let root = Member { path: path.into(), place: String::new(), keys: vec![], selection: None };
    let (mut members, mut first, mut total) = (Vec::new(), None, 0);
    walk(root, 0, &mut members)?;
    let hint = "name one file, or a folder that holds the Parquet files of one table";
    for member in &mut members {
        // Every column is read, so that a part has its rows even if only keys are kept.
        let readable =
            |name: &str| if choose(name) == Keep::No { Keep::Label } else { choose(name) };
        let file = ParquetFile::choosing(&member.path, &readable);
        let file = file.map_err(|error| match error.hint() {
            Some(_) => error,
            None => error.at(format!("{} in the folder", quoted(&member.place))).with_hint(hint),
        })?;
        let levels = Vec::from_iter(member.keys.iter().map(|(name, _)| name.clone()));
        let own = file.empty()?;
        let (place, shared, first_levels) =
            first.get_or_insert_with(|| (member.place.clone(), own.clone(), levels.clone()));
        let Some(both) = shared_columns(shared, &own).filter(|_| *first_levels == levels) else {
            let (one, other) = (quoted(place), quoted(&member.place));
            let message = format!("{one} and {other} have different columns or types");
            return Err(StageError::new(message).with_hint(hint));
        };
        *shared = both;
        total += file.reader.rows();
        member.selection = Some(file.selection);
    }
    let Some((_, own, levels)) = first else {
        return Err(StageError::new("it is a folder with no Parquet file").with_hint(hint));
    };
    let is_new = |level: &usize| !own.names().iter().any(|it| same_name(it, &levels[*level]));
    let key = |level: usize| {
        let mut values = members.iter().filter_map(|member| member.keys[level].1.as_deref());
        let is_whole = values.all(|value| parse_whole(value).is_some());
        Key { level, is_whole: is_whole && choose(&levels[level]) != Keep::Text }
    };
    let keys = Vec::from_iter((0..levels.len()).filter(is_new).map(key));
    let all = members[0].with_keys(&own, &keys)?;
    let kept = Vec::from_iter(all.names().into_iter().map(|name| choose(name) != Keep::No));
    let select = move |part: Table| {
        let columns = part.columns().zip(&kept).filter(|(_, kept)| **kept);
        assemble(columns.map(|((name, array), _)| (name.to_owned(), array)).collect())
    };
    Ok(Rows::new(select(all)?, total, move || {
        let (own, keys, select) = (own.clone(), keys.clone(), select.clone());
        let parts = members.clone().into_iter().flat_map(move |member| {
            member
                .parts(own.clone(), keys.clone())
                .unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
        });
        Ok(Box::new(parts.map(move |part| select(part?))))
    }))
}
