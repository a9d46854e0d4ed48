//! One pass over the graph: cached nodes are looked up, and the others run within the budget of cores
//! or, as jobs, within the places in a cluster's queue.
//!
//! This thread alone changes a node's state. Each running node has a thread of its own, and one
//! more commits finished nodes, as many at once as have finished while it was syncing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::Scope;

use arbiter_artifacts::{Change, Key, Recipe};
use arbiter_bundle::imported::Notes;
use arbiter_exec::Gpus;
use arbiter_store::{Batch, KeyLock, Outputs, Record, Store, StoreError};
use rayon::prelude::*;

use super::execution::{Execution, RunState};
use super::report::KEPT;
use super::worker::{Ending, Task, Worked};
use super::{NodeReport, NodeStatus};
use crate::checkout::imports::Import;
use crate::pins::Pins;
use crate::read_through::{Found, Hit};
use crate::{EngineError, Reason};

/// The most finished nodes that wait for a commit. Each holds a file open.
const LARGEST_COMMIT: usize = 64;
/// From this many ready nodes on, looking them up is shared among the cores while no node runs.
const LOOKED_UP_TOGETHER: usize = 32;

/// A node whose outputs are in the store.
pub(super) struct Done {
    pub recipe: Recipe,
    pub record: Record,
}

enum State {
    Unneeded,
    /// With the number of its reads whose nodes are not done.
    Waiting(usize),
    /// Queued, running or being committed.
    Active,
    Done(Box<Done>),
    Abandoned,
}

impl State {
    fn outputs(&self) -> Option<&Outputs> {
        match self {
            Self::Done(done) => Some(&done.record.outputs),
            _ => None,
        }
    }
}

/// A ready node's recipe, and what is known of its key.
struct Lookup {
    index: usize,
    recipe: Recipe,
    key: Key,
    found: Result<Found, StoreError>,
    /// What the receipt says of a result that is imported.
    notes: Notes,
}

impl Lookup {
    fn of(execution: &Execution, pins: &Pins, states: &[State], index: usize) -> Self {
        let (node, backend) =
            (&execution.project.graph.nodes[index], &execution.options.device.backend);
        let made = |source: usize| states[source].outputs();
        if !execution.forced[index]
            && let Some(Import { recipe, record, notes }) = pins.import(node, made)
        {
            let (key, found) = (record.key, Ok(Found::Cached(Hit { record, untraced: None })));
            return Self { index, recipe, key, found, notes };
        }
        let recipe = pins.recipe(node, backend, made);
        let recipe = recipe.expect("a ready node's reads are done, and its outside things pinned");
        let key = recipe.key();
        Self { index, recipe, key, found: execution.cache.look_up(node, key), notes: Notes::new() }
    }
}

enum Event {
    /// Cores, and GPUs.
    Freed(usize, Vec<usize>),
    PlaceFreed,
    Ended(Box<Worked>),
    CommitFailed(StoreError),
}

struct Scheduler<'a, 'b> {
    execution: &'a Execution<'a>,
    pins: &'a Pins,
    progress: &'a mut RunState<'b>,
    states: Vec<State>,
    readers: Vec<Vec<usize>>,
    /// Nodes whose reads are all done, and which have not been looked up.
    ready: BinaryHeap<Reverse<usize>>,
    queue: VecDeque<Task>,
    /// The tasks that need GPUs, which do not hold back the others while they wait for those.
    gpu_queue: VecDeque<Task>,
    /// The tasks that become jobs.
    jobs: VecDeque<Task>,
    /// For each active key, the other nodes with the same recipe. They wait, and then find it cached.
    twins: HashMap<Key, Vec<usize>>,
    free_cores: usize,
    /// Found when a node first asks for one.
    gpus: Option<Gpus>,
    free_places: usize,
    /// The events still to come. Each launched node sends two: what it freed, and ended.
    awaited: usize,
    failed: Option<usize>,
    /// What ends the pass once the running nodes have finished.
    error: Option<StoreError>,
}

/// Gives each needed node's result, or none if some node did not finish.
pub(super) fn execute(
    execution: &Execution,
    pins: &Pins,
    progress: &mut RunState,
) -> Result<Option<Vec<Option<Box<Done>>>>, EngineError> {
    let mut scheduler = Scheduler::new(execution, pins, progress);
    std::thread::scope(|scope| {
        let (events, inbox) = channel();
        let (commits, uncommitted) = sync_channel(LARGEST_COMMIT);
        let committed = events.clone();
        scope.spawn(move || commit(execution.store, &uncommitted, &committed));
        loop {
            scheduler.look_up_ready();
            scheduler.launch(scope, &events, &commits);
            match (scheduler.awaited > 0).then(|| inbox.recv()) {
                Some(Ok(event)) => {
                    [event].into_iter().chain(inbox.try_iter()).for_each(|it| scheduler.handle(it))
                }
                _ => break,
            }
        }
    });
    scheduler.conclude()
}

impl<'a, 'b> Scheduler<'a, 'b> {
    fn new(execution: &'a Execution<'a>, pins: &'a Pins, progress: &'a mut RunState<'b>) -> Self {
        let nodes = &execution.project.graph.nodes;
        let mut readers = vec![Vec::new(); nodes.len()];
        let mut ready = BinaryHeap::new();
        let mut states = Vec::with_capacity(nodes.len());
        for (index, node) in nodes.iter().enumerate() {
            if !execution.needed[index] {
                states.push(State::Unneeded);
                continue;
            }
            let sources: Vec<usize> = node.edges().filter_map(|edge| edge.node).collect();
            sources.iter().for_each(|source| readers[*source].push(index));
            states.push(State::Waiting(sources.len()));
            if sources.is_empty() {
                ready.push(Reverse(index));
            }
        }
        let free_cores = execution.options.jobs.max(1);
        let (queue, twins) = (VecDeque::new(), HashMap::new());
        Self {
            execution,
            pins,
            progress,
            states,
            readers,
            ready,
            queue,
            gpu_queue: VecDeque::new(),
            jobs: VecDeque::new(),
            twins,
            free_cores,
            gpus: None,
            free_places: execution.cluster.map_or(0, |cluster| cluster.places()),
            awaited: 0,
            failed: None,
            error: None,
        }
    }

    /// Looks up every ready node. A remote cache is asked about as many as possible at once.
    fn look_up_ready(&mut self) {
        let nodes = &self.execution.project.graph.nodes;
        while !self.ready.is_empty() {
            let mut unasked = Vec::new();
            while let Some(Reverse(index)) = self.ready.pop() {
                let mut wave = vec![index];
                if self.awaited == 0 && self.ready.len() >= LOOKED_UP_TOGETHER {
                    wave.extend(std::iter::from_fn(|| Some(self.ready.pop()?.0)));
                }
                let (execution, pins, states) = (self.execution, self.pins, &self.states);
                let look = |index| Lookup::of(execution, pins, states, index);
                let lookups: Vec<_> = wave.into_par_iter().with_min_len(16).map(look).collect();
                lookups.into_iter().for_each(|lookup| self.decide(lookup, &mut unasked));
            }
            if !unasked.is_empty() {
                let keys: Vec<_> =
                    unasked.iter().map(|(index, key)| (&nodes[*index], *key)).collect();
                self.execution.cache.ask(&keys).unwrap_or_else(|error| self.stop_with(error));
                self.ready.extend(unasked.into_iter().map(|(index, _)| Reverse(index)));
            }
        }
    }

    fn decide(&mut self, lookup: Lookup, unasked: &mut Vec<(usize, Key)>) {
        let Execution { project, cache, kept, .. } = self.execution;
        let Lookup { index, recipe, key, found, mut notes } = lookup;
        let node = &project.graph.nodes[index];
        if let Some(twins) = self.twins.get_mut(&key) {
            return twins.push(index);
        }
        let forced = self.execution.forced[index] && !self.progress.started.contains(&key);
        let cached = match if forced { Ok(Found::Nothing) } else { found } {
            Err(StoreError::Damaged(digest)) => {
                self.execution.set_aside(digest, self.progress).map(|()| Found::Nothing)
            }
            other => other,
        };
        let mut take = |Hit { record, untraced }, changes: Vec<Change>, recipe| {
            untraced.iter().for_each(|why| cache.environments.tell_untraced(node, why));
            let mut report = NodeReport::cached(&node.name, &record);
            report.notes.append(&mut notes);
            if !changes.is_empty() {
                report.reason = Reason::of_changes(changes);
                report.notes.insert(KEPT.to_owned(), "despite a change".to_owned());
            }
            self.settle(index, Some(Done { recipe, record }), report);
        };
        match cached {
            Ok(Found::Cached(hit)) => take(hit, Vec::new(), recipe),
            Ok(Found::Stale(hit, changes)) if kept[index] => take(hit, changes, recipe),
            Ok(Found::Unasked) => unasked.push((index, key)),
            Ok(found) => {
                if kept[index] && !forced {
                    self.execution.observer.notice(&format!(
                        "{} has no result to keep for this command and these inputs",
                        node.name
                    ));
                }
                let reason = match found {
                    Found::Stale(_, changes) => Reason::of_changes(changes),
                    _ if forced => Reason::new("forced"),
                    _ => self.progress.history.reason(&node.name, &recipe),
                };
                if self.progress.started.is_empty()
                    && let Err(error) = self.execution.store.begin_call(&project.call())
                {
                    return self.stop_with(error);
                }
                self.progress.started.insert(key);
                self.twins.insert(key, Vec::new());
                self.states[index] = State::Active;
                let job = self.execution.cluster.and_then(|cluster| cluster.request(node));
                let queue = match job {
                    Some(_) => &mut self.jobs,
                    None if node.resources.request.wants_gpus() => &mut self.gpu_queue,
                    None => &mut self.queue,
                };
                let variables = BTreeMap::new();
                queue.push_back(Task {
                    index,
                    recipe,
                    key,
                    reason,
                    forced,
                    cores: 1,
                    variables,
                    job,
                });
            }
            Err(error) => self.stop_with(error),
        }
    }

    fn stop_with(&mut self, error: StoreError) {
        self.error.get_or_insert(error);
    }

    fn may_launch(&self) -> bool {
        let tolerable = self.failed.is_none() || self.execution.options.keep_going;
        tolerable && self.error.is_none() && !self.execution.observer.interrupted()
    }

    /// The next job if it has a place, and the event that gives that back.
    fn next_job(&mut self) -> Option<(Task, Event)> {
        let task = self.jobs.pop_front_if(|_| self.free_places > 0)?;
        self.free_places -= 1;
        Some((task, Event::PlaceFreed))
    }

    /// The same for the next node that runs here. One that needs more cores than are free holds
    /// back the rest, or it might never start.
    fn next_local(&mut self) -> Option<(Task, Event)> {
        let nodes = &self.execution.project.graph.nodes;
        if let Some(next) = self.gpu_queue.front() {
            let (node, cores) = (&nodes[next.index], self.cores(next));
            let gpus = self.gpus.get_or_insert_with(Gpus::find);
            if let Some(cards) = gpus.take(node.resources.request.gpu_count()) {
                let Some(task) = self.gpu_queue.pop_front_if(|_| cores <= self.free_cores) else {
                    gpus.give_back(cards);
                    return None;
                };
                self.free_cores -= cores;
                let variables = gpus.variables(&cards);
                return Some((Task { cores, variables, ..task }, Event::Freed(cores, cards)));
            }
        }
        let cores = self.cores(self.queue.front()?);
        let task = self.queue.pop_front_if(|_| cores <= self.free_cores)?;
        self.free_cores -= cores;
        Some((Task { cores, ..task }, Event::Freed(cores, Vec::new())))
    }

    fn cores(&self, task: &Task) -> usize {
        let node = &self.execution.project.graph.nodes[task.index];
        match node.resources.request.cores {
            Some(cores) => cores.min(self.execution.options.jobs.max(1)),
            None if node.declaration().is_some_and(|it| it.parallel) => self.share(),
            None => 1,
        }
    }

    /// Starts queued nodes in order.
    fn launch<'s>(
        &mut self,
        scope: &'s Scope<'s, '_>,
        events: &Sender<Event>,
        commits: &SyncSender<Finished>,
    ) where
        'a: 's,
    {
        let (execution, pins) = (self.execution, self.pins);
        while self.may_launch() {
            let Some((task, freed)) = self.next_job().or_else(|| self.next_local()) else { return };
            self.awaited += 2;
            let (events, commits) = (events.clone(), commits.clone());
            scope.spawn(move || {
                let (worked, batch) = execution.work(pins, task);
                // The receivers outlive every worker, so sending cannot fail.
                match batch {
                    Some((batch, lock)) => drop(commits.send(Finished { worked, batch, lock })),
                    None => drop(events.send(Event::Ended(Box::new(worked)))),
                }
                let _ = events.send(freed);
            });
        }
    }

    /// The free cores, divided among the queued nodes that can use several. Nodes on one core are
    /// mostly short, so they are not given a share to hold back from a long training.
    fn share(&self) -> usize {
        let nodes = &self.execution.project.graph.nodes;
        let is_parallel =
            |task: &&Task| nodes[task.index].declaration().is_some_and(|it| it.parallel);
        let rivals = self.queue.iter().take(4 * self.free_cores).filter(is_parallel).count();
        (self.free_cores / rivals.max(1)).max(1)
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Freed(cores, cards) => {
                self.free_cores += cores;
                if let Some(gpus) = &mut self.gpus {
                    gpus.give_back(cards);
                }
                self.awaited -= 1;
            }
            Event::PlaceFreed => {
                self.free_places += 1;
                self.awaited -= 1;
            }
            Event::CommitFailed(error) => self.stop_with(error),
            Event::Ended(worked) => {
                self.awaited -= 1;
                let Worked { task: Task { index, recipe, key, forced, .. }, report, ending } =
                    *worked;
                self.ready.extend(self.twins.remove(&key).into_iter().flatten().map(Reverse));
                match ending {
                    Ending::Outputs(record) => {
                        if forced && self.pins.imports.is_some() {
                            self.progress.recomputed.push(recipe.clone());
                        }
                        self.settle(index, Some(Done { recipe, record }), report)
                    }
                    Ending::Nothing => self.settle(index, None, report),
                    Ending::StoreFailed(error) => {
                        self.progress.started.remove(&key);
                        self.stop_with(error);
                    }
                }
            }
        }
    }

    fn settle(&mut self, index: usize, done: Option<Done>, report: NodeReport) {
        if report.status == NodeStatus::Failed {
            self.failed.get_or_insert(index);
        }
        // What an earlier pass ran is cached now, and this run still ran it.
        let earlier = self.progress.reports[index].as_ref().map(|earlier| earlier.status);
        if report.status != NodeStatus::Cached
            || !matches!(earlier, Some(NodeStatus::Ran | NodeStatus::Cached))
        {
            self.execution.observer.finished(&report);
            self.progress.reports[index] = Some(report);
        }
        let Some(done) = done else { return self.states[index] = State::Abandoned };
        self.states[index] = State::Done(Box::new(done));
        for &reader in &self.readers[index] {
            if let State::Waiting(unfinished) = &mut self.states[reader] {
                *unfinished -= 1;
                if *unfinished == 0 {
                    self.ready.push(Reverse(reader));
                }
            }
        }
    }

    fn conclude(mut self) -> Result<Option<Vec<Option<Box<Done>>>>, EngineError> {
        if let Some(error) = self.error {
            return Err(error.into());
        }
        let nodes = &self.execution.project.graph.nodes;
        let cause = self.failed.map_or_else(
            || "interrupted".to_owned(),
            |index| format!("{} failed", nodes[index].name),
        );
        for (index, node) in nodes.iter().enumerate() {
            if matches!(self.states[index], State::Waiting(_) | State::Active) {
                let blocker = node
                    .edges()
                    .filter_map(|edge| edge.node)
                    .find(|source| self.states[*source].outputs().is_none());
                let reason = blocker.map_or_else(
                    || cause.clone(),
                    |source| format!("needs {}", nodes[source].name),
                );
                self.settle(
                    index,
                    None,
                    NodeReport::new(&node.name, NodeStatus::Skipped, Reason::new(reason)),
                );
            }
        }
        let result = |state| match state {
            State::Done(done) => Some(Some(done)),
            State::Unneeded => Some(None),
            State::Waiting(_) | State::Active | State::Abandoned => None,
        };
        Ok(self.states.into_iter().map(result).collect())
    }
}

/// A node that has run, on its way into the store.
struct Finished {
    worked: Worked,
    batch: Batch,
    lock: KeyLock,
}

fn commit(store: &Store, uncommitted: &Receiver<Finished>, events: &Sender<Event>) {
    while let Ok(first) = uncommitted.recv() {
        let mut all = Batch::default();
        let mut nodes = Vec::new();
        for Finished { worked, batch, lock } in
            [first].into_iter().chain(uncommitted.try_iter().take(LARGEST_COMMIT))
        {
            all.absorb(batch);
            nodes.push((worked, lock));
        }
        let failure = store.commit(all).err();
        let committed = failure.is_none();
        let _ = failure.map(|error| events.send(Event::CommitFailed(error)));
        for (mut worked, lock) in nodes {
            if committed {
                store.remove_snapshot(worked.task.key);
                if worked.task.job.is_some() {
                    store.jobs(worked.task.key).iter().flatten().for_each(|job| drop(job.remove()));
                }
            } else {
                worked.ending = Ending::Nothing;
                worked.report.status = NodeStatus::Failed;
            }
            drop(lock);
            let _ = events.send(Event::Ended(Box::new(worked)));
        }
    }
}
