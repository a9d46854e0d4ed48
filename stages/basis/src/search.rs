//! Looks through what a scorer's predictions have seen for the answers of its truth.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::rc::Rc;

use arbiter_stage::{Answers, Columns, Scoring};

use crate::copies::is_stack;
use crate::knowledge::Knowledge;
use crate::reader::{Lacking, Reader};
use crate::truth::{Link, Match, Question, Truth};
use crate::views::{MOST_CUTS, Sighted, Sighting, Trail, Use, View};

/// The most comparisons in one analysis, so that a stranger's plan cannot make it take long.
const MOST_WORK: usize = 200_000_000;

/// A way by which answers reached, or may have reached, predictions.
#[derive(Clone)]
pub(crate) struct Found {
    pub truth: usize,
    pub view: usize,
    pub link: Link,
    pub reader: (usize, Use),
    pub trail: Trail,
    pub is_sure: bool,
}

/// The graph is past [`MOST_WORK`].
pub(crate) struct TooLarge;

pub(crate) type Outcome = Result<Option<Found>, TooLarge>;

pub(crate) struct Search<'a, 'r> {
    pub known: Knowledge<'a>,
    reader: &'r mut Reader<'a>,
    pub truths: Vec<Truth>,
    numbers: BTreeMap<Question, usize>,
    /// By truth, part of the predictions, and batch.
    batches: BTreeMap<(usize, Option<usize>, usize), Option<Found>>,
    work: usize,
}

/// The first that is sure, or else the first.
fn better(one: Option<Found>, other: Option<Found>) -> Option<Found> {
    match (&one, &other) {
        (Some(first), Some(second)) if !first.is_sure && second.is_sure => other,
        _ => one.or(other),
    }
}

impl<'a, 'r> Search<'a, 'r> {
    pub fn new(known: Knowledge<'a>, reader: &'r mut Reader<'a>) -> Self {
        let (truths, numbers, batches) = Default::default();
        Self { known, reader, truths, numbers, batches, work: 0 }
    }

    pub fn has_run(&self) -> bool {
        self.reader.evidence.has_run()
    }

    fn spend(&mut self, work: usize) -> Result<(), TooLarge> {
        self.work += work;
        if self.work > MOST_WORK { Err(TooLarge) } else { Ok(()) }
    }

    fn truth(&mut self, question: Question) -> Result<usize, TooLarge> {
        if let Some(number) = self.numbers.get(&question) {
            return Ok(*number);
        }
        self.spend(1)?;
        let truth = Truth::new(question.clone(), &self.known);
        // Its size is memory that is kept, and so costs more than a comparison.
        self.work += 50 * truth.size();
        self.truths.push(truth);
        self.numbers.insert(question, self.truths.len() - 1);
        Ok(self.truths.len() - 1)
    }

    /// The number of the truth that a scorer is held to.
    pub fn truth_of(&mut self, step: usize, scoring: &Scoring) -> Result<usize, TooLarge> {
        let graph = self.known.graph;
        let mut answers = match &scoring.answers {
            Answers::Column(name) => vec![name.to_lowercase()],
            Answers::Unknown => Vec::new(),
            Answers::InScript(find) => {
                let script = graph.on(step, |port| scoring.script.as_deref() == Some(port));
                let text =
                    script.first().and_then(|it| self.reader.text(graph.files[*it].artifact));
                let names = find(&text.unwrap_or_default());
                names.iter().map(|it| it.to_lowercase()).filter(|it| *it != scoring.id).collect()
            }
        };
        answers.sort();
        answers.dedup();
        let files = graph.on(step, |port| port == scoring.truth);
        let likely = match files.first() {
            Some(file) if answers.is_empty() => {
                scoring.likely.iter().filter_map(|names| self.first_held(*file, names)).collect()
            }
            _ => answers.clone(),
        };
        self.truth(Question {
            files,
            answers,
            likely,
            id: scoring.id.clone(),
            id_aliases: scoring.id_aliases,
            predicted: scoring.predictions.values().fold(Columns::none(), |all, it| all.or(it)),
        })
    }

    /// The first of `names` that is a column of `file` or, before it is made, of what it will copy.
    fn first_held(&mut self, file: usize, names: &[String]) -> Option<String> {
        let (known, files) = (&self.known, &self.known.graph.files);
        let view = &known.views[known.facts[file].holds.first()?.view];
        let made = files[file].artifact;
        let header = self.reader.header(made.or(files[view.root].artifact)).ok()??;
        let is_kept = |name: &str| made.is_some() || view.source_of(name).is_some();
        names.iter().find(|name| header.contains(name) && is_kept(name)).cloned()
    }

    /// Whether a scorer's predictions, or what it fits itself, had the answers.
    pub fn scorer(&mut self, step: usize, scoring: &Scoring, truth: usize) -> Outcome {
        let (graph, mut found) = (self.known.graph, None);
        for (port, columns) in &scoring.predictions {
            let parts = graph.on(step, |it| it == port);
            for &part in &parts {
                let own = self.predictions(step, truth, (part, columns), parts.len() > 1)?;
                let own = match own {
                    Some(own) if parts.len() == 1 => self.unstacked(step, part, columns, own)?,
                    own => own,
                };
                found = better(found, own);
            }
        }
        let is_other =
            |port: &str| port != scoring.truth && !scoring.predictions.contains_key(port);
        let others = self.files(step, &[truth].into(), &graph.on(step, is_other))?;
        Ok(better(found, others))
    }

    /// Whether `files`, which `step` reads, hold or have seen the answers of one of `truths`.
    pub fn files(&mut self, step: usize, truths: &BTreeSet<usize>, files: &[usize]) -> Outcome {
        let seen = self.known.sightings(files, (files, &Columns::all()), (step, Use::Anything));
        let mut found = None;
        for truth in truths {
            found = better(found, self.among(*truth, &seen, None)?);
            if found.as_ref().is_some_and(|it| it.is_sure) {
                break;
            }
        }
        Ok(found)
    }

    /// For a kind that does not say what it scores: whether one input has seen another's rows.
    pub fn any_pair(&mut self, step: usize) -> Outcome {
        let (all, mut found) = (&self.known.graph.reads[step], None);
        for &file in all {
            let (answers, id) = (Vec::new(), "id".to_owned());
            let question = Question {
                files: vec![file],
                answers,
                likely: Vec::new(),
                id,
                id_aliases: &[],
                predicted: Columns::none(),
            };
            let truth = self.truth(question)?;
            self.spend(all.len())?;
            let others = Vec::from_iter(all.iter().copied().filter(|other| *other != file));
            let reader = (step, Use::Anything);
            let seen = self.known.sightings(&others, (&[], &Columns::none()), reader);
            // Two inputs that were made from one table need not be a truth and its predictions.
            let own = self.among(truth, &seen, None)?.filter(|it| matches!(it.link, Link::Rows(_)));
            found = better(found, own);
        }
        Ok(found)
    }

    /// A file of predictions. If it `is_part` of them, it answers only for the rows that it predicts.
    fn predictions(
        &mut self,
        step: usize,
        truth: usize,
        (file, columns): (usize, &Columns),
        is_part: bool,
    ) -> Outcome {
        let reader = (step, Use::Predictions);
        let seen = self.known.sightings(&[file], (&[], columns), reader);
        let found = self.among(truth, &seen, is_part.then_some((file, &seen)))?;
        if found.as_ref().is_some_and(|it| it.is_sure) {
            return Ok(found);
        }
        for held in &self.known.facts[file].holds {
            let view = &self.known.views[held.view];
            let writer = self.known.graph.writer(view.root);
            let own = writer.and_then(|it| Some((it, self.truths[truth].writers.get(&it)?)));
            if let Some((writer, own)) = own {
                let (view, link) = (*own, Link::Sibling(writer));
                let trail = Trail::default().then(writer).followed_by(&held.trail).then(step);
                return Ok(Some(Found { truth, view, link, reader, trail, is_sure: true }));
            }
        }
        let held = self.known.sightings(&[], (&[file], columns), reader);
        Ok(better(found, self.among(truth, &held, None)?))
    }

    /// Looks again at predictions that a command may only have stacked from those of several folds.
    fn unstacked(&mut self, step: usize, file: usize, columns: &Columns, found: Found) -> Outcome {
        let graph = self.known.graph;
        let Some(stacker) = graph.writer(file) else { return Ok(Some(found)) };
        let reads = &graph.steps[stacker].reads;
        let gathered = reads.windows(2).find(|pair| pair[0].port == pair[1].port);
        let Some(port) = gathered.map(|pair| pair[0].port) else { return Ok(Some(found)) };
        let parts = graph.on(stacker, |it| it == port);
        for &part in &parts {
            if self.predictions(step, found.truth, (part, columns), true)?.is_some() {
                return Ok(Some(found));
            }
        }
        let tables = [file].into_iter().chain(parts);
        let tables = tables.map(|file| self.reader.table(graph.files[file].artifact));
        Ok(match tables.collect::<Result<Option<Vec<_>>, Lacking>>() {
            Ok(Some(all))
                if is_stack(&all[0], &Vec::from_iter(all[1..].iter().map(|it| &**it))) =>
            {
                None
            }
            Ok(_) => Some(found),
            Err(Lacking) => {
                Some(Found { is_sure: false, reader: (stacker, Use::PerhapsCopying), ..found })
            }
        })
    }

    /// The batches at or below `seen` that `is_new` accepts, each after those that it lists.
    fn below(&self, seen: &[Sighting], is_new: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let (mut all, mut waiting) = (BTreeSet::new(), vec![seen]);
        while let Some(seen) = waiting.pop() {
            for sighting in seen {
                if let Sighted::Batch(batch) = sighting.what
                    && is_new(batch)
                    && all.insert(batch)
                {
                    waiting.push(&self.known.batches[batch]);
                }
            }
        }
        all
    }

    fn among(&mut self, truth: usize, seen: &[Sighting], part: Option<Part>) -> Outcome {
        let key = |batch| (truth, part.map(|it| it.0), batch);
        for batch in self.below(seen, |batch| !self.batches.contains_key(&key(batch))) {
            let found = self.scan(truth, &Rc::clone(&self.known.batches[batch]), part)?;
            self.batches.insert(key(batch), found);
        }
        self.scan(truth, seen, part)
    }

    /// Every batch that `seen` lists has been scanned.
    fn scan(&mut self, truth: usize, seen: &[Sighting], part: Option<Part>) -> Outcome {
        self.spend(seen.len() * (1 + self.truths[truth].question.files.len()))?;
        let mut best = None;
        for Sighting { what, reader, trail } in seen {
            let found = match *what {
                Sighted::Batch(batch) => {
                    let found = self.batches[&(truth, part.map(|it| it.0), batch)].clone();
                    found.map(|it| Found { trail: it.trail.followed_by(trail), ..it })
                }
                Sighted::View(view) => {
                    let judged = self.truths[truth].judge(view, &self.known, self.reader);
                    let judged = match (judged, part) {
                        (Some(judged), Some(part)) => self.in_part(truth, view, judged, part),
                        _ => judged,
                    };
                    judged.map(|Match { link, is_sure }| {
                        let is_sure = is_sure && reader.1 != Use::PerhapsCopying;
                        Found { truth, view, link, reader: *reader, trail: trail.clone(), is_sure }
                    })
                }
            };
            best = better(best, found);
            if best.as_ref().is_some_and(|it| it.is_sure) {
                break;
            }
        }
        Ok(best)
    }

    /// A view holds answers to some scored rows. Are they rows that this part predicts?
    fn in_part(&self, truth: usize, view: usize, judged: Match, part: Part) -> Option<Match> {
        let (known, truth, files) = (&self.known, &self.truths[truth], &self.known.graph.files);
        let (guilty, Question { id, id_aliases, .. }) = (&known.views[view], &truth.question);
        let own = match judged.link {
            Link::Rows(own) if !guilty.cuts.is_empty() => &known.views[own],
            _ => return Some(judged),
        };
        if !self.reader.evidence.has_run() {
            // It will predict the rows that it was given without their answers.
            let lists = self.below(part.1, |_| true).into_iter().map(|it| &*known.batches[it]);
            let is_asked = |sighting: &Sighting| {
                let Sighted::View(view) = sighting.what else { return false };
                let asked = &known.views[view];
                truth.is_question(asked, known)
                    && (!asked.overlaps(guilty) || asked.cuts.len() < guilty.cuts.len())
            };
            return Some(judged).filter(|_| !lists.chain([part.1]).flatten().any(is_asked));
        }
        // Ids that a command made up tell which rows these are only if the truth has the same.
        // Views that share their list of names come from one file, and so are numbered alike.
        let is_id = |name: &String| name == id || id_aliases.contains(&name.as_str());
        let is_numbered_alike = |view: &View| {
            let names = view.renamed.as_ref().zip(own.renamed.as_ref());
            names.is_some_and(|(one, other)| Rc::ptr_eq(one, other))
                || view.made_up.get(id).is_some_and(|it| own.made_up.get(id) == Some(it))
        };
        let keeps_ids = |view: &View| view.renamed.as_ref().is_none_or(|it| it.keys().any(is_id));
        let has_ids = |view: &&View| match keeps_ids(own) {
            true => keeps_ids(view),
            false => !own.repeats() && is_numbered_alike(view),
        };
        let wider = successors(Some(guilty), |view| view.copy_of.map(|it| &known.views[it]));
        let seen = Vec::from_iter(wider.take(MOST_CUTS).find(has_ids).map(|view| view.start));
        let ids = |file: usize| self.reader.ids(files[file].artifact, id, id_aliases);
        let are_apart = |tables: Vec<usize>| -> Result<bool, Lacking> {
            let Some(predicted) = ids(part.0)? else { return Ok(false) };
            for table in &tables {
                if !ids(*table)?.is_some_and(|it| it.is_disjoint(&predicted)) {
                    return Ok(false);
                }
            }
            Ok(!tables.is_empty())
        };
        // Failing that, the truth's own folds may tell.
        match are_apart(seen).and_then(|it| Ok(it || are_apart(truth.sharing(guilty, known))?)) {
            Ok(true) => None,
            Ok(false) => Some(judged),
            Err(Lacking) => Some(Match { is_sure: false, ..judged }),
        }
    }
}

/// A file of predictions for some of the scored rows, and what it has seen.
type Part<'a> = (usize, &'a [Sighting]);
