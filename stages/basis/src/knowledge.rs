//! What each file holds and has seen, worked out a step at a time from the kinds' flows.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use arbiter_artifacts::PortType;
use arbiter_stage::{Columns, Route};

use crate::cells::Cells;
use crate::copies::{Taken, taken};
use crate::files::Graph;
use crate::reader::{Lacking, Reader, is_named_like_a_table};
use crate::views::{Cut, Held, Sighted, Sighting, Trail, Use, View};

/// A longer list of sightings becomes a batch, so that each read copies a bounded number.
const MOST_SIGHTINGS: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct Facts {
    pub holds: Vec<Held>,
    pub seen: Rc<[Sighting]>,
    /// The columns that the models behind it predict from.
    features: Option<Rc<Columns>>,
    /// The files that its own rows were made from, if it has rows of its own.
    pub made_from: Rc<[usize]>,
}

pub(crate) struct Knowledge<'a> {
    pub graph: &'a Graph<'a>,
    /// By file.
    pub facts: Vec<Facts>,
    pub views: Vec<View>,
    pub batches: Vec<Rc<[Sighting]>>,
    narrowed: BTreeMap<(usize, Columns), usize>,
}

/// What an opaque step's output was found to be.
enum Examined {
    /// Cells of the files that are given beside each part.
    Copy(Vec<(usize, Taken)>),
    Other(Use),
}

impl<'a> Knowledge<'a> {
    /// Follows every step. The outputs of those that `examine` marks are compared with their inputs.
    pub fn new(graph: &'a Graph<'a>, reader: &mut Reader, examine: &[bool]) -> Self {
        let facts = vec![Facts::default(); graph.files.len()];
        let (views, batches, narrowed) = Default::default();
        let mut known = Self { graph, facts, views, batches, narrowed };
        for file in (0..graph.files.len()).filter(|file| graph.files[*file].step.is_none()) {
            known.facts[file].holds = known.own_rows(file);
        }
        for (step, examine) in examine.iter().enumerate() {
            if graph.is_opaque(step) {
                known.follow_opaque(step, examine.then_some(&mut *reader));
            } else {
                known.follow_declared(step);
            }
        }
        known
    }

    fn add(&mut self, view: View) -> usize {
        self.views.push(view);
        self.views.len() - 1
    }

    fn own_rows(&mut self, file: usize) -> Vec<Held> {
        match self.graph.files[file].matters {
            true => vec![Held { view: self.add(View::whole(file)), trail: Trail::default() }],
            false => Vec::new(),
        }
    }

    fn narrow(&mut self, view: usize, kept: &Columns) -> usize {
        if *kept == Columns::all() {
            return view;
        }
        let key = (view, kept.clone());
        if !self.narrowed.contains_key(&key) {
            let narrow = self.add(self.views[view].keeping(kept));
            self.narrowed.insert(key.clone(), narrow);
        }
        self.narrowed[&key]
    }

    /// All that `files` have seen, and the given columns of what `read` hold, as `step` passes it on.
    pub fn sightings(
        &mut self,
        files: &[usize],
        (read, columns): (&[usize], &Columns),
        reader: (usize, Use),
    ) -> Rc<[Sighting]> {
        let mut all = BTreeMap::new();
        // A view that is surely seen must not hide behind one that may only have been copied.
        let key = |it: &Sighting| (it.what, it.reader.1 == Use::PerhapsCopying);
        for file in read {
            for Held { view, trail } in self.facts[*file].holds.clone() {
                let what = Sighted::View(self.narrow(view, columns));
                let sighting = Sighting { what, reader, trail };
                all.entry(key(&sighting)).or_insert(sighting);
            }
        }
        for sighting in files.iter().flat_map(|file| self.facts[*file].seen.iter()) {
            all.entry(key(sighting)).or_insert_with(|| sighting.clone());
        }
        let passed = |it: Sighting| Sighting { trail: it.trail.then(reader.0), ..it };
        let all: Rc<[Sighting]> = all.into_values().map(passed).collect();
        if all.len() <= MOST_SIGHTINGS {
            return all;
        }
        self.batches.push(all);
        let what = Sighted::Batch(self.batches.len() - 1);
        Rc::new([Sighting { what, reader, trail: Trail::default() }])
    }

    fn features(&self, step: usize, files: &[usize]) -> Option<Rc<Columns>> {
        let own = self.graph.flows[step].features.clone().map(Rc::new);
        let earlier = files.iter().filter_map(|file| self.facts[*file].features.clone());
        own.into_iter().chain(earlier).reduce(|a, b| if a == b { a } else { Rc::new(a.or(&b)) })
    }

    /// An output that may depend on all of `files`, before it is given rows of its own.
    fn mixed(&mut self, files: &[usize], reader: (usize, Use)) -> Facts {
        Facts {
            holds: Vec::new(),
            seen: self.sightings(files, (files, &Columns::all()), reader),
            features: self.features(reader.0, files),
            made_from: files.into(),
        }
    }

    fn follow_declared(&mut self, step: usize) {
        let graph = self.graph;
        let (flow, all) = (&graph.flows[step], &graph.reads[step]);
        let reader = (step, if flow.scoring.is_some() { Use::Scoring } else { Use::Anything });
        let mut everything = None;
        for &output in &graph.outputs[step] {
            let mut facts = match flow.routes.get(graph.files[output].port) {
                None => everything.get_or_insert_with(|| self.mixed(all, reader)).clone(),
                Some(Route::Only(ports)) => {
                    self.mixed(&graph.on(step, |port| ports.iter().any(|it| it == port)), reader)
                }
                Some(Route::Predictions { model, data }) => {
                    let features = self.features(step, &graph.on(step, |port| port == model));
                    let features = features.unwrap_or_else(|| Rc::new(Columns::none()));
                    let data = graph.on(step, |port| port == data);
                    let seen = self.sightings(all, (&data, &features), (step, Use::Features));
                    Facts { seen, ..Facts::default() }
                }
                Some(Route::OneOf(candidates)) => {
                    let others = graph.on(step, |port| port != candidates);
                    let mut facts =
                        self.passed_on(step, &graph.on(step, |port| port == candidates));
                    facts.seen = self.sightings(all, (&others, &Columns::all()), reader);
                    self.facts[output] = facts;
                    continue;
                }
                Some(Route::Copy { input, columns, parts }) => {
                    let mut facts = self.passed_on(step, &graph.on(step, |port| port == input));
                    let cut =
                        parts.as_ref().map(|it| Cut::Parts(graph.divisions[step], it[..].into()));
                    for held in &mut facts.holds {
                        self.copy(held, (step, output), columns, cut.clone());
                    }
                    self.facts[output] = facts;
                    continue;
                }
            };
            facts.holds = self.own_rows(output);
            self.facts[output] = facts;
        }
    }

    /// An output that holds what `files` hold.
    fn passed_on(&mut self, step: usize, files: &[usize]) -> Facts {
        let holds = files.iter().flat_map(|file| &self.facts[*file].holds);
        let holds = BTreeMap::from_iter(holds.map(|held| (held.view, &held.trail)));
        let holds = holds.into_iter().map(|(view, it)| Held { view, trail: it.clone().then(step) });
        Facts {
            holds: holds.collect(),
            seen: self.sightings(files, (&[], &Columns::none()), (step, Use::Anything)),
            features: self.features(step, files),
            made_from: Rc::default(),
        }
    }

    fn copy(
        &mut self,
        held: &mut Held,
        (step, output): (usize, usize),
        columns: &Columns,
        cut: Option<Cut>,
    ) {
        let graph = self.graph;
        let mut view = self.views[held.view].clone();
        let naming = &graph.flows[step].naming;
        if !naming.is_empty() {
            // Earlier names mean nothing now, so no column can be taken for dropped.
            view.naming = format!("{} {naming}", view.naming).into();
            (view.columns, view.renamed) = (Columns::all(), None);
        }
        view = view.keeping(columns);
        let is_table = |file: usize| graph.files[file].port_type == PortType::Table;
        match cut {
            Some(cut) => view = view.cut(cut, output),
            None if view.cuts.is_empty() && !is_table(view.start) && is_table(output) => {
                view.start = output;
            }
            None => {}
        }
        if view.start == output {
            held.trail = Trail::default();
        }
        held.view = self.add(view);
    }

    fn follow_opaque(&mut self, step: usize, mut reader: Option<&mut Reader>) {
        let graph = self.graph;
        let (all, outputs) = (&graph.reads[step], &graph.outputs[step]);
        let examine = |output: &usize| self.examine(step, *output, reader.as_deref_mut());
        let examined = Vec::from_iter(outputs.iter().map(examine));
        let sources = |examined: &Examined| match examined {
            Examined::Copy(parts) => parts.iter().map(|(file, _)| *file).collect(),
            Examined::Other(_) => Vec::new(),
        };
        let copied = BTreeSet::from_iter(examined.iter().flat_map(sources));
        let mut mixed = [None, None];
        for (&output, examined) in outputs.iter().zip(examined) {
            let own = sources(&examined);
            self.facts[output] = match examined {
                Examined::Other(how) => {
                    let mixed = &mut mixed[usize::from(how == Use::Anything)];
                    let facts = mixed.get_or_insert_with(|| self.mixed(all, (step, how))).clone();
                    Facts { holds: self.own_rows(output), ..facts }
                }
                Examined::Copy(parts) => {
                    // Any other input may have chosen the rows, except a like table that is copied
                    // too, as when a command converts both the training and the test rows.
                    let mut header = |file: usize| {
                        reader.as_mut()?.header(graph.files[file].artifact).ok().flatten()
                    };
                    let ours = header(own[0]);
                    let identities =
                        BTreeSet::from_iter(own.iter().map(|it| graph.files[*it].identity));
                    let mut others = all.clone();
                    others.retain(|file| {
                        let is_alike = copied.contains(file) && header(*file) == ours;
                        !is_alike && !identities.contains(&graph.files[*file].identity)
                    });
                    let holds =
                        parts.into_iter().flat_map(|(file, it)| self.taken(file, it, output));
                    Facts {
                        holds: holds.collect(),
                        seen: self.sightings(
                            all,
                            (&others, &Columns::all()),
                            (step, Use::Anything),
                        ),
                        features: self.features(step, all),
                        made_from: Rc::default(),
                    }
                }
            };
        }
    }

    /// What `output` holds of what `file` holds.
    fn taken(&mut self, file: usize, taken: Taken, output: usize) -> Vec<Held> {
        let cut = Cut::Copied(self.graph.files[file].identity, Rc::new(taken.selection));
        let mut holds = self.facts[file].holds.clone();
        for held in &mut holds {
            let view = &self.views[held.view];
            let source = |(name, was): (&String, &String)| {
                Some((name.clone(), view.source_of(was)?.to_owned()))
            };
            let renamed = BTreeMap::from_iter(taken.columns.iter().filter_map(source));
            let columns = Columns::only(renamed.values());
            let earlier = taken.columns.iter();
            let earlier =
                earlier.filter_map(|(name, was)| Some((name.clone(), *view.made_up.get(was)?)));
            let made_up =
                taken.labels.iter().map(|it| (it.clone(), output)).chain(earlier).collect();
            let (renamed, copy_of) = (Some(Rc::new(renamed)), Some(held.view));
            let view = View { columns, renamed, made_up, copy_of, ..view.clone() };
            *held = Held { view: self.add(view.cut(cut.clone(), output)), trail: Trail::default() };
        }
        holds
    }

    fn examine(&self, step: usize, output: usize, reader: Option<&mut Reader>) -> Examined {
        let (graph, file) = (self.graph, &self.graph.files[output]);
        // Predictions that copy a column may have been chosen by the answers beside it.
        if file.is_predictions || file.port_type == PortType::Metrics {
            return Examined::Other(Use::Anything);
        }
        let may_copy = graph.makes_truth[step]
            || file.port_type == PortType::Table
            || is_named_like_a_table(file.port);
        let unknown = Examined::Other(if may_copy { Use::PerhapsCopying } else { Use::Anything });
        let Some(reader) = reader else { return unknown };
        let mut compare = || -> Result<Option<_>, Lacking> {
            let Some(ours) = reader.table(file.artifact)? else { return Ok(None) };
            let (mut files, mut tables, mut lacks) = (Vec::new(), Vec::<Rc<Cells>>::new(), false);
            for &input in graph.reads[step].iter().filter(|it| !self.facts[**it].holds.is_empty()) {
                match reader.table(graph.files[input].artifact) {
                    Ok(Some(table)) => {
                        files.push(input);
                        tables.push(table);
                    }
                    Ok(None) => {}
                    Err(Lacking) => lacks = true,
                }
            }
            match taken(&ours, &Vec::from_iter(tables.iter().map(|it| &**it))) {
                None if lacks => Err(Lacking),
                parts => {
                    Ok(parts.map(|all| all.into_iter().map(|it| (files[it.table], it)).collect()))
                }
            }
        };
        match compare() {
            Ok(Some(parts)) => Examined::Copy(parts),
            Ok(None) => Examined::Other(Use::Anything),
            Err(Lacking) => unknown,
        }
    }
}
