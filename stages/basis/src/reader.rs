//! Reads the evidence as tables, each once where memory allows.

use std::collections::BTreeMap;
use std::io::Read;
use std::rc::Rc;

use arbiter_artifacts::{Artifact, Digest, Form};
use hashbrown::HashSet;

use crate::cells::{Cells, MOST_CELLS, set};
use crate::evidence::Evidence;

/// Before a run only files up to this size are read whole, so that nobody waits for a check.
pub(crate) const QUICK_BYTES: u64 = 8 << 20;
/// The most tables in a folder whose columns are looked at.
const MOST_MEMBERS: usize = 100;

/// The file has not been made yet, or is not at hand.
#[derive(Clone, Copy)]
pub(crate) struct Lacking;

/// What was read; none if the file is no table.
pub(crate) type Seen<T> = Result<Option<Rc<T>>, Lacking>;

/// Whether a file's name promises a table.
pub(crate) fn is_named_like_a_table(name: &str) -> bool {
    let name = name.to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let endings = [".csv", ".tsv", ".parquet", ".jsonl", ".ndjson", ".feather", ".arrow", ".xlsx"];
    endings.iter().any(|ending| name.ends_with(ending))
}

pub(crate) struct Reader<'a> {
    pub evidence: &'a dyn Evidence,
    headers: BTreeMap<Digest, Seen<Vec<String>>>,
    members: BTreeMap<Digest, Rc<HashSet<Digest>>>,
    tables: BTreeMap<Digest, Option<Rc<Cells>>>,
    cells: usize,
}

impl<'a> Reader<'a> {
    pub fn new(evidence: &'a dyn Evidence) -> Self {
        let (headers, members, tables) = Default::default();
        Self { evidence, headers, members, tables, cells: 0 }
    }

    /// The columns of a table of several rows, or of all tables in a folder. Settings in JSON read as
    /// a table of one row.
    pub fn header(&mut self, file: Option<Artifact>) -> Seen<Vec<String>> {
        let file = file.ok_or(Lacking)?;
        if !self.headers.contains_key(&file.digest) {
            let header = self.read_header(file);
            self.headers.insert(file.digest, header);
        }
        self.headers[&file.digest].clone()
    }

    fn read_header(&mut self, file: Artifact) -> Seen<Vec<String>> {
        if file.form != Form::Folder {
            let start = Cells::read(&self.evidence.open(file.digest).ok_or(Lacking)?, 2, &|_| true);
            return Ok(start.filter(|it| it.rows == 2).map(|it| Rc::new(it.names)));
        }
        let mut members = self.evidence.members(file.digest);
        members.retain(|(name, _)| is_named_like_a_table(name));
        let mut names = Vec::new();
        for (_, member) in members.into_iter().take(MOST_MEMBERS) {
            names.extend(self.header(Some(member))?.iter().flat_map(|it| it.iter().cloned()));
        }
        Ok((!names.is_empty()).then(|| Rc::new(names)))
    }

    /// Whether `folder` is a folder that holds the file.
    pub fn contains(&mut self, folder: Option<Artifact>, file: Digest) -> bool {
        let Some(folder) = folder.filter(|it| it.form == Form::Folder) else { return false };
        let list = || self.evidence.members(folder.digest).iter().map(|it| it.1.digest).collect();
        self.members.entry(folder.digest).or_insert_with(|| Rc::new(list())).contains(&file)
    }

    /// Every cell of a file.
    pub fn table(&mut self, file: Option<Artifact>) -> Seen<Cells> {
        let file = file.ok_or(Lacking)?;
        if file.form == Form::Folder {
            return Ok(None);
        }
        if let Some(known) = self.tables.get(&file.digest) {
            return Ok(known.clone());
        }
        if file.size > QUICK_BYTES && !self.evidence.has_run() {
            return Err(Lacking);
        }
        let path = self.evidence.open(file.digest).ok_or(Lacking)?;
        let table = Cells::read(&path, usize::MAX, &|_| true).map(Rc::new);
        let cells = table.as_ref().map_or(0, |it| it.rows * it.names.len());
        if self.cells + cells > MOST_CELLS {
            self.tables.clear();
            self.cells = 0;
        }
        self.cells += cells;
        self.tables.insert(file.digest, table.clone());
        Ok(table)
    }

    /// The values of the column `id`, or else the queries of what may be a TREC file.
    pub fn ids(&self, file: Option<Artifact>, id: &str, or_trec: bool) -> Seen<HashSet<u64>> {
        let path = self.evidence.open(file.ok_or(Lacking)?.digest).ok_or(Lacking)?;
        let column = Cells::read(&path, usize::MAX, &|name| name == id);
        let ids = column.and_then(|mut table| table.columns.pop());
        let ids = ids.or_else(|| or_trec.then(|| Cells::first_words(&path))?);
        Ok(ids.map(|ids| Rc::new(set(&ids))))
    }

    /// The start of a text file.
    pub fn text(&self, file: Option<Artifact>) -> Option<String> {
        let file = std::fs::File::open(self.evidence.open(file?.digest)?).ok()?;
        let mut bytes = Vec::new();
        file.take(QUICK_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}
