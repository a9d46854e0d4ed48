//! Reads the evidence as tables, each once where memory allows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Read;
use std::rc::Rc;

use arbiter_artifacts::{Artifact, Digest, Form};
use hashbrown::HashSet;

use crate::cells::{Cells, MOST_CELLS, set};
use crate::evidence::Evidence;
use crate::twins;

/// Before a run only files up to this size are read whole, so that nobody waits for a check.
const QUICK_BYTES: u64 = 8 << 20;
/// The most tables in a folder whose columns are looked at.
const MOST_MEMBERS: usize = 100;
/// The most bytes of an input, and the most of a folder's tables, that are searched for scored rows.
const COMPARED_BYTES: u64 = 256 << 20;
const COMPARED_MEMBERS: usize = 1000;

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
    /// The answers of [`Reader::repeats`], which every fold asks for again.
    repeats: BTreeMap<([Digest; 2], String, bool), bool>,
}

impl<'a> Reader<'a> {
    pub fn new(evidence: &'a dyn Evidence) -> Self {
        let (headers, members, tables, repeats) = Default::default();
        Self { evidence, headers, members, tables, cells: 0, repeats }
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

    /// Whether the first file or folder repeats the rows of the second, with their `labels`. If it
    /// `is_predictions`, only a plain copy counts.
    pub fn repeats(&mut self, files: [Artifact; 2], labels: &[&str], is_predictions: bool) -> bool {
        let key = (files.map(|it| it.digest), labels.join("\n"), is_predictions);
        if let Some(known) = self.repeats.get(&key) {
            return *known;
        }
        let repeats = self.compare(files, labels, is_predictions);
        self.repeats.insert(key, repeats);
        repeats
    }

    fn compare(&mut self, files: [Artifact; 2], labels: &[&str], is_predictions: bool) -> bool {
        let mut sides = files.map(|file| self.compared(file));
        let sizes = sides.each_ref().map(|side| side.iter().map(|it| it.size).sum::<u64>());
        // An audit demands every file that is asked for here, and the smaller side may settle it.
        let first = usize::from(sizes[1] < sizes[0]);
        let mut groups: [BTreeMap<_, Vec<Artifact>>; 2] = Default::default();
        for side in [first, 1 - first] {
            for file in std::mem::take(&mut sides[side]) {
                let Ok(Some(names)) = self.header(Some(file)) else { continue };
                if names.len() > 1 && labels.iter().all(|it| names.iter().any(|name| name == it)) {
                    groups[side].entry(names).or_default().push(file);
                }
            }
            if groups[side].is_empty() {
                return false;
            }
        }
        let [theirs, ours] = groups;
        // A truth is one table, so the first of its folder stands for it.
        let Some((our_names, our_files)) = ours.first_key_value() else { return false };
        theirs.iter().any(|(names, files)| {
            if labels.is_empty() && !our_names.iter().all(|name| names.contains(name)) {
                return false;
            }
            match (self.stacked(files), self.stacked(our_files)) {
                (Some(theirs), Some(ours)) if is_predictions => {
                    twins::is_copy(&theirs, &ours, labels)
                }
                (Some(theirs), Some(ours)) => twins::repeats([&theirs, &ours], labels),
                _ => false,
            }
        })
    }

    /// The file itself or the tables in a folder, the largest first, as far as the limits allow.
    fn compared(&self, file: Artifact) -> Vec<Artifact> {
        let mut files = vec![file];
        if file.form == Form::Folder {
            let members = self.evidence.members(file.digest).into_iter();
            files = members.filter(|it| is_named_like_a_table(&it.0)).map(|it| it.1).collect();
            files.sort_by_key(|it| (Reverse(it.size), it.digest));
        }
        let mut room = if self.evidence.has_run() { COMPARED_BYTES } else { QUICK_BYTES };
        files.retain(|file| room.checked_sub(file.size).inspect(|left| room = *left).is_some());
        files.truncate(COMPARED_MEMBERS);
        files
    }

    /// The rows of files that have the same columns, as the shards of a data set do.
    fn stacked(&mut self, files: &[Artifact]) -> Option<Rc<Cells>> {
        let mut tables = files.iter().filter_map(|file| self.table(Some(*file)).ok().flatten());
        let mut all = tables.next()?;
        tables.for_each(|more| Rc::make_mut(&mut all).append(&more));
        Some(all)
    }

    /// The values of the column `id` or the first of its `aliases`, or else a TREC file's queries.
    pub fn ids(&self, file: Option<Artifact>, id: &str, aliases: &[&str]) -> Seen<HashSet<u64>> {
        let path = self.evidence.open(file.ok_or(Lacking)?.digest).ok_or(Lacking)?;
        let table = Cells::read(&path, usize::MAX, &|name| name == id || aliases.contains(&name));
        let ids = table.and_then(|mut table| {
            let column = [id].iter().chain(aliases).find_map(|name| table.find(name))?;
            Some(table.columns.swap_remove(column))
        });
        let ids = ids.or_else(|| (!aliases.is_empty()).then(|| Cells::first_words(&path))?);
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
