//! Fits an encoding to the training rows, in one pass over them.

use std::collections::BTreeSet;
use std::path::Path;

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_stage::{Context, StageError};
use arbiter_tables::{ReadOptions, Rows, column_name, is_named_like_an_id, quoted};

use crate::cells::Part;
use crate::encoding::{Encoding, Target};
use crate::options::{MlpModel, Task};
use crate::tally::{Feature, Objection, Stated, Tally};

const MOST_CLASSES: usize = 1000;
/// The most distinct values of all columns together that are held while counting.
const MOST_COUNTED: usize = 2_000_000;

/// The encoding of the port `table`.
pub(crate) fn fit(model: &MlpModel, context: &Context) -> Result<Encoding, StageError> {
    let path = context.input("table")?;
    let rows = open(path)?;
    let mut survey = Survey::new(model, rows.empty())?;
    for table in rows {
        survey.add(&table?)?;
        if context.monitor.interrupted() {
            return Err(StageError::Interrupted);
        }
    }
    survey.finish(path, context)
}

/// What tells one table from another: the bytes of its file, or of the files in its folder.
pub(crate) fn digest(path: &Path) -> std::io::Result<Digest> {
    if !path.is_dir() {
        return Ok(Digest::of_file(path)?.0);
    }
    let parts = path.read_dir()?.map(|entry| digest(&entry?.path()));
    let parts = parts.collect::<std::io::Result<BTreeSet<Digest>>>()?;
    Ok(Digest::of(&Vec::from_iter(parts.iter().flat_map(Digest::as_bytes).copied())))
}

fn open(path: &Path) -> Result<Rows, StageError> {
    Rows::open(path, &ReadOptions::default())
}

struct Candidate {
    tally: Tally,
    /// The digests of its cells, for as long as it could be an id: none has repeated.
    unique: Option<BTreeSet<Digest>>,
}

struct Survey {
    task: Task,
    rows: usize,
    id: Option<String>,
    target: Tally,
    candidates: Vec<Candidate>,
}

impl Survey {
    fn new(model: &MlpModel, table: &Table) -> Result<Self, StageError> {
        let find = |param: &str, name: &str| {
            column_name(table, name).map_err(|error| error.at(format!("parameter `{param}`")))
        };
        let find_all = |param, names: &[String]| -> Result<BTreeSet<&str>, StageError> {
            names.iter().map(|name| find(param, name)).collect()
        };
        let target = find("target", &model.target)?;
        let id = match &model.id {
            Some(name) => Some(find("id", name)?),
            None => column_name(table, "id").ok(),
        };
        if id == Some(target) {
            return Err(StageError::new(format!("{} is both id and target", quoted(target))));
        }
        let categories = find_all("categories", &model.categories)?;
        let mut left_out = find_all("ignore", &model.ignore)?;
        left_out.extend(model.identifiers.iter().filter_map(|name| column_name(table, name).ok()));
        left_out.extend(id.into_iter().chain([target]));

        let candidates = table.columns().filter(|(name, _)| !left_out.contains(name));
        let candidates = candidates.map(|(name, array)| {
            let cells = array.data_type();
            let stated = if categories.contains(name) { Stated::Category } else { Stated::Nothing };
            let may_be_id =
                is_named_like_an_id(name) && (cells.is_integer() || *cells == DataType::Utf8);
            Candidate {
                tally: Tally::new(name, cells, stated),
                unique: may_be_id.then(BTreeSet::new),
            }
        });
        let stated = match model.task {
            Task::Classification => Stated::Category,
            Task::Regression => Stated::Number,
        };
        Ok(Self {
            task: model.task,
            rows: 0,
            id: id.map(str::to_owned),
            target: Tally::new(target, table.array(target)?.data_type(), stated),
            candidates: candidates.collect(),
        })
    }

    fn add(&mut self, table: &Table) -> Result<(), StageError> {
        let part = Part { table, first: self.rows, id: self.id.as_deref() };
        if let Some(row) = self.target.add(&part)? {
            return Err(part.without_target(row, &self.target.column));
        }
        let mut counted = 0;
        for Candidate { tally, unique } in &mut self.candidates {
            tally.add(&part)?;
            if let Some(seen) = unique {
                let mut keys = part.keys(&tally.column)?.into_iter().flatten();
                if !keys.all(|key| seen.insert(Digest::of(key.as_bytes()))) {
                    *unique = None;
                }
            }
            counted += tally.values();
            if counted > MOST_COUNTED {
                let message = "its columns of text pass the limit of 2,000,000 distinct values";
                return Err(StageError::new(message).with_hint("list free text under `ignore`"));
            }
        }
        self.rows += table.rows();
        Ok(())
    }

    fn finish(mut self, path: &Path, context: &Context) -> Result<Encoding, StageError> {
        if self.rows == 0 {
            return Err(StageError::new("there are no rows to learn from"));
        }
        let ids = self.candidates.extract_if(.., |it| it.unique.is_some());
        let mut unused: Vec<String> = ids.map(|it| it.tally.column).collect();
        self.id = self.id.or_else(|| unused.first().cloned());
        let target = self.target(path)?;
        let (mut numbers, mut categories) = (Vec::new(), Vec::new());
        for Candidate { tally, .. } in &self.candidates {
            match tally.feature().or_else(|it| self.refuse(path, &tally.column, it))? {
                Feature::Number(it) if it.deviation > 0.0 || (it.gaps && tally.has_values()) => {
                    numbers.push(it);
                }
                Feature::Category(it) if it.values.len() > 1 => categories.push(it),
                _ => unused.push(tally.column.clone()),
            }
        }
        if numbers.is_empty() && categories.is_empty() {
            return Err(StageError::new("no column is left to learn from")
                .with_hint("the target, ids, groups and constant columns do not count"));
        }
        if !unused.is_empty() {
            let names: Vec<String> = unused.iter().take(20).map(|name| quoted(name)).collect();
            context.monitor.note("ids_and_constants_left_out", &names.join(", "));
        }
        let table = digest(path)?;
        Ok(Encoding { rows: self.rows, table, id: self.id, numbers, categories, target })
    }

    fn target(&self, path: &Path) -> Result<Target, StageError> {
        let (tally, name) = (&self.target, quoted(&self.target.column));
        let constant = || {
            StageError::new(format!("the target {name} is the same in every row"))
                .with_hint("use more rows, or split with `stratify`")
        };
        if self.task == Task::Regression {
            let number = Some(tally.number()).filter(|it| it.deviation > 0.0);
            return number.map(Target::Number).ok_or_else(constant);
        }
        let hint = "for numbers, set `task: regression`";
        if tally.values() > MOST_CLASSES {
            let message = format!("the target {name} has more than the limit of 1,000 classes");
            return Err(StageError::new(message).with_hint(hint));
        }
        let classes = tally.refuse_rare_values("unlike classes", hint).and(tally.category());
        let classes = classes.or_else(|it| self.refuse(path, &tally.column, it))?;
        Some(classes).filter(|it| it.values.len() > 1).map(Target::Class).ok_or_else(constant)
    }

    /// Fails with an objection, for which it reads that row again.
    fn refuse<T>(&self, path: &Path, column: &str, objection: Objection) -> Result<T, StageError> {
        let (Objection { row, cause, hint }, mut first) = (objection, 0);
        for table in open(path)? {
            let part = Part { table: &table?, first, id: self.id.as_deref() };
            if row < first + part.table.rows() {
                return Err(part.fault(row - first, column, &cause).with_hint(hint));
            }
            first += part.table.rows();
        }
        Err(StageError::new("it changed while it was read"))
    }
}
