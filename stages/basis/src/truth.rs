//! The answers that a scorer's truth holds, and whether a view holds them too.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::{Digest, PortType};
use arbiter_stage::Columns;
use arbiter_tables::is_named_like_an_id;

use crate::knowledge::Knowledge;
use crate::likeness::{gives_answers, may_be_predictions};
use crate::reader::{Lacking, Reader, is_named_like_a_table};
use crate::views::{Held, View};

/// What a scorer asks of its truth.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Question {
    /// The truth.
    pub files: Vec<usize>,
    /// The columns of answers, all of which must be seen; none if they are not known.
    pub answers: Vec<String>,
    /// The same or, if they are not known, the columns that the truth's header suggests.
    pub likely: Vec<String>,
    pub id: String,
    pub id_aliases: &'static [&'static str],
    /// The columns that are read of the predictions.
    pub predicted: Columns,
}

/// How a view comes to hold the answers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    /// It is of the same table as this view of the truth.
    Rows(usize),
    /// This step made the truth from its table.
    Source(usize),
    /// This step wrote both it and the truth.
    Sibling(usize),
    /// It is, or holds, a file that repeats this one, which the truth comes from.
    Twin(usize),
}

/// That a view holds the answers or, if a file is lacking, that it may.
#[derive(Clone, Copy)]
pub(crate) struct Match {
    pub link: Link,
    pub is_sure: bool,
}

/// A table that the truth was made from, by a step that did more than copy it.
struct Ancestor {
    view: usize,
    /// The file that was read, and the one made from it.
    read: usize,
    made: usize,
    /// The ancestor that `made` is, unless it is the truth's own table.
    child: Option<usize>,
}

pub(crate) struct Truth {
    pub question: Question,
    /// The truth's views that hold answers, by the identity of their root.
    own: BTreeMap<Digest, Vec<usize>>,
    ancestors: Vec<Ancestor>,
    by_root: BTreeMap<Digest, Vec<usize>>,
    /// One of the truth's views for each opaque step that wrote a root of it.
    pub writers: BTreeMap<usize, usize>,
    judged: BTreeMap<usize, Option<Match>>,
}

impl Truth {
    pub fn new(question: Question, known: &Knowledge) -> Self {
        let (own, ancestors, by_root, writers, judged) = Default::default();
        let mut truth = Self { question, own, ancestors, by_root, writers, judged };
        let identity = |view: usize| known.graph.files[known.views[view].root].identity;
        let mut waiting = Vec::new();
        let holds = truth.question.files.iter().flat_map(|file| &known.facts[*file].holds);
        let has_answers = |held: &Held| {
            let view = &known.views[held.view];
            truth.question.answers.iter().any(|name| view.source_of(name).is_some())
        };
        // A joined truth has its answers from one of its tables.
        let are_placed = holds.clone().any(has_answers);
        for held in holds {
            let view = &known.views[held.view];
            if has_answers(held) || !are_placed {
                truth.own.entry(identity(held.view)).or_default().push(held.view);
                truth.writers.extend(known.graph.writer(view.root).map(|step| (step, held.view)));
                waiting.push((view.root, None));
            }
        }
        let mut visited = BTreeSet::new();
        while let Some((made, child)) = waiting.pop() {
            if !visited.insert(made) {
                continue;
            }
            for &read in known.facts[made].made_from.iter() {
                for held in &known.facts[read].holds {
                    let at = truth.ancestors.len();
                    truth.by_root.entry(identity(held.view)).or_default().push(at);
                    truth.ancestors.push(Ancestor { view: held.view, read, made, child });
                    waiting.push((known.views[held.view].root, Some(at)));
                }
            }
        }
        truth
    }

    /// Roughly the work that it took to make, or takes to judge a view.
    pub fn size(&self) -> usize {
        self.question.files.len() + self.ancestors.len()
    }

    /// Whether a view holds answers to scored rows.
    pub fn judge(&mut self, view: usize, known: &Knowledge, reader: &mut Reader) -> Option<Match> {
        if let Some(judged) = self.judged.get(&view) {
            return *judged;
        }
        let seen = &known.views[view];
        let judged = match seen.columns == Columns::none() {
            true => None,
            false => self.compare(seen, known, reader),
        };
        // Most views are of other tables, and quickly judged so again.
        if self.own.contains_key(&known.graph.files[seen.root].identity) || judged.is_some() {
            self.judged.insert(view, judged);
        }
        judged
    }

    /// Whether a view is of the truth's table, and without its answers.
    pub fn is_question(&self, view: &View, known: &Knowledge) -> bool {
        let own = self.own.get(&known.graph.files[view.root].identity).and_then(|it| it.first());
        own.is_some_and(|own| !has(view, &known.views[*own], &self.question.likely))
    }

    /// The tables of the truth that may share a row with `view`.
    pub fn sharing(&self, view: &View, known: &Knowledge) -> Vec<usize> {
        let own = self.own.get(&known.graph.files[view.root].identity).into_iter().flatten();
        let own = own.map(|own| &known.views[*own]);
        own.filter(|own| view.overlaps(own)).map(|own| own.start).collect()
    }

    fn compare(&self, seen: &View, known: &Knowledge, reader: &mut Reader) -> Option<Match> {
        let (graph, answers) = (known.graph, &self.question.answers);
        let sure = |link| Some(Match { link, is_sure: true });
        let root = &graph.files[seen.root];
        if let Some(own) = self.own.get(&root.identity) {
            let holds = |own: &&usize| {
                let own = &known.views[**own];
                has(seen, own, &self.question.likely) && seen.overlaps(own)
            };
            return sure(Link::Rows(*own.iter().find(holds)?));
        }
        let mut doubt = None;
        for &at in self.by_root.get(&root.identity).into_iter().flatten() {
            let ancestor = &self.ancestors[at];
            let (view, step) = (&known.views[ancestor.view], graph.files[ancestor.made].step);
            let link = Link::Source(step.unwrap_or_default());
            if !seen.overlaps(view) {
                continue;
            }
            match self.answers_in(at, known, reader) {
                Ok(Some(columns)) if has(seen, view, columns) => return sure(link),
                Err(Lacking) if has(seen, view, answers) => {
                    doubt = Some(Match { link, is_sure: false });
                }
                _ => {}
            }
        }
        if let Some(step) = graph.writer(seen.root)
            && let Some(own) = self.writers.get(&step)
        {
            let link = Link::Sibling(step);
            match self.is_in_sibling(seen, &known.views[*own], known, reader) {
                Ok(true) => return sure(link),
                Ok(false) => {}
                Err(Lacking) => {
                    let is_sure = root.port_type != PortType::Table
                        && !is_named_like_a_table(root.port)
                        && !root.port.ends_with(".json");
                    // After a run, what could not be read was withheld, whatever its name.
                    return Some(Match { link, is_sure: is_sure && !reader.evidence.has_run() });
                }
            }
        }
        let mut own = self.own.values().map(|views| &known.views[views[0]]);
        let twin = own.find(|own| self.is_twin(seen, own, known, reader));
        twin.and_then(|own| sure(Link::Twin(own.root))).or(doubt)
    }

    /// The columns of an ancestor that the answers come from: none of them by name if it may be any.
    /// Gives nothing for a script, settings, or a table that the answers do not come from.
    fn answers_in(
        &self,
        at: usize,
        known: &Knowledge,
        reader: &mut Reader,
    ) -> Result<Option<&[String]>, Lacking> {
        let columns = self.answers_read(&self.ancestors[at], known, reader);
        let mut next = self.ancestors[at].child.filter(|_| !matches!(columns, Ok(None)));
        while let Some(child) = next.map(|at| &self.ancestors[at]) {
            if let Ok(None) = self.answers_read(child, known, reader) {
                return Ok(None);
            }
            next = child.child;
        }
        columns
    }

    fn answers_read(
        &self,
        ancestor: &Ancestor,
        known: &Knowledge,
        reader: &mut Reader,
    ) -> Result<Option<&[String]>, Lacking> {
        let (files, answers) = (&known.graph.files, &self.question.answers[..]);
        // A table that has not been made yet has the columns of the file that it will copy.
        let mut has_answers = |read: usize, view: &View| -> Result<_, Lacking> {
            let header = match files[read].artifact {
                Some(file) => reader.header(Some(file))?,
                None => Some(reader.header(files[view.root].artifact)?.ok_or(Lacking)?),
            };
            let is_in = |name: &String, header: &[String]| {
                header.contains(name) && view.source_of(name).is_some()
            };
            Ok(header.map(|it| !answers.is_empty() && answers.iter().all(|name| is_in(name, &it))))
        };
        match has_answers(ancestor.read, &known.views[ancestor.view])? {
            None => return Ok(None),
            Some(true) => return Ok(Some(answers)),
            Some(false) => {}
        }
        for &other in known.facts[ancestor.made].made_from.iter() {
            for held in &known.facts[other].holds {
                if let Ok(Some(true)) = has_answers(other, &known.views[held.view]) {
                    return Ok(None);
                }
            }
        }
        // The answers are a new column. A table with fewer rows is one to look things up in.
        let table = reader.table(files[ancestor.read].artifact)?;
        let Some(table) = table.filter(|it| it.names.len() > 1) else { return Ok(None) };
        let rows = reader.table(files[ancestor.made].artifact)?.map_or(0, |made| made.rows);
        Ok((table.rows >= rows).then_some(&[]))
    }

    /// Whether another output of the step that wrote the truth may hold its answers, or predictions.
    fn is_in_sibling(
        &self,
        seen: &View,
        own: &View,
        known: &Knowledge,
        reader: &mut Reader,
    ) -> Result<bool, Lacking> {
        let Question { answers, id, predicted, .. } = &self.question;
        let [truth, other] =
            [own, seen].map(|it| reader.table(known.graph.files[it.root].artifact));
        let (Some(truth), Some(other)) = (truth?, other?) else { return Ok(true) };
        let predicts = |name: &String| {
            let is_named = matches!(predicted, Columns::Only(names) if names.contains(name));
            (is_named || name.starts_with("probability_")) && truth.find(name).is_none()
        };
        let mut answers = Vec::from_iter(answers.iter().filter_map(|name| own.source_of(name)));
        if answers.iter().any(|target| may_be_predictions(&truth, &other, target)) {
            return Ok(true);
        }
        if answers.is_empty() {
            answers.extend(truth.names.iter().map(String::as_str));
            answers.retain(|name| name != id && !is_named_like_an_id(name));
        }
        let gives = |name: &&str| gives_answers(&truth, &other, &seen.columns, [id, name]);
        Ok(other.names.iter().any(predicts) || answers.iter().all(gives))
    }

    /// Whether the root of `seen` is, holds or repeats the file that `own` comes from.
    fn is_twin(&self, seen: &View, own: &View, known: &Knowledge, reader: &mut Reader) -> bool {
        let [theirs, ours] = [seen, own].map(|view| &known.graph.files[view.root]);
        let answers = &self.question.answers;
        if !has(seen, own, answers) {
            return false;
        }
        if reader.contains(theirs.artifact, ours.identity)
            || reader.contains(ours.artifact, theirs.identity)
        {
            return true;
        }
        let is_given = theirs.step.is_none_or(|step| known.graph.reads[step].is_empty());
        let Some(files) = theirs.artifact.zip(ours.artifact).filter(|_| is_given) else {
            return false;
        };
        let labels = Vec::from_iter(answers.iter().filter_map(|name| own.source_of(name)));
        reader.repeats(files.into(), &labels, theirs.is_predictions)
    }
}

/// Whether `seen` has the columns that `own` calls `answers` or, given none, all that `own` has.
fn has(seen: &View, own: &View, answers: &[String]) -> bool {
    if seen.naming != own.naming {
        return seen.columns != Columns::none();
    }
    let mut named = answers.iter().filter_map(|name| own.source_of(name)).peekable();
    if named.peek().is_some() {
        return named.all(|name| seen.columns.has(name));
    }
    let is_id = |name: &&String| is_named_like_an_id(name);
    match (&seen.columns, &own.columns) {
        (seen, Columns::Only(names)) => names.iter().filter(|it| !is_id(it)).all(|it| seen.has(it)),
        (Columns::Without(hidden), own) => hidden.iter().all(|it| is_id(&it) || !own.has(it)),
        (Columns::Only(_), Columns::Without(_)) => false,
    }
}
