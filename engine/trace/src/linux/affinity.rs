//! Keeping a task and its tracer on one CPU while the task makes many calls.
//!
//! Each stop wakes the tracer and then the task, and waking another CPU costs several times as much
//! as the stop itself. No program can tell: the pin is undone before a task looks at its CPUs, for
//! each new task, and after a moment in any case.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// How long a pin lasts. After that the scheduler is free to choose a better CPU.
const PINNED_FOR: Duration = Duration::from_millis(25);
/// How many stops in a row a task makes before the first pin, and before each later one.
const STOPS_BEFORE: [usize; 2] = [128, 4];

/// The CPUs on which some tree of this process is pinned.
static TAKEN: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// What a call has to do with CPUs.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Interest {
    #[default]
    None,
    /// The task may learn which are its own.
    Looks,
    /// It sets some, or looks at another task's.
    Manages,
}

/// A task and the tracer, held on one CPU until this is dropped.
struct Pin {
    tasks: [Pid; 2],
    cpu: usize,
    allowed: CpuSet,
}

impl Pin {
    fn new(task: Pid, allowed: CpuSet) -> Option<Self> {
        let mut taken = lock(&TAKEN);
        let mut cpus = [sched_getcpu()].into_iter().chain(0..CpuSet::MAX_CPU);
        let cpu =
            cpus.find(|cpu| *cpu < CpuSet::MAX_CPU && allowed.is_set(*cpu) && taken.insert(*cpu))?;
        drop(taken);
        let (mut one, tasks) = (CpuSet::new(), [task, gettid()]);
        one.set(cpu);
        tasks.iter().for_each(|task| _ = sched_setaffinity(Some(*task), &one));
        Some(Self { tasks, cpu, allowed })
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.tasks.iter().for_each(|task| _ = sched_setaffinity(Some(*task), &self.allowed));
        lock(&TAKEN).remove(&self.cpu);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The pins of one tree, of which there is one at a time.
pub(super) struct Affinity {
    /// The CPUs of every task; none once a program manages them itself.
    allowed: Option<CpuSet>,
    pin: Arc<Mutex<Option<Pin>>>,
    /// Tells the thread that undoes each pin. It is started for the first.
    timer: Option<mpsc::Sender<()>>,
    /// The task that stopped last, and how often in a row it has while it was not pinned.
    streak: (i32, usize),
}

impl Affinity {
    /// For the calling thread, whose CPUs the tree inherits.
    pub fn new() -> Self {
        let allowed = sched_getaffinity(None).ok().filter(|allowed| allowed.count() > 1);
        Self { allowed, pin: Arc::default(), timer: None, streak: (0, 0) }
    }

    /// A task is stopped at a call.
    pub fn stopped(&mut self, task: i32, interest: Interest) {
        if interest != Interest::None || self.streak.0 != task {
            self.release();
            self.streak = (task, 0);
            self.allowed.take_if(|_| interest == Interest::Manages);
        }
        let Some((allowed, task)) = self.allowed.zip(Pid::from_raw(task)) else { return };
        if lock(&self.pin).is_some() {
            return;
        }
        self.streak.1 += 1;
        if self.streak.1 > STOPS_BEFORE[usize::from(self.timer.is_some())] {
            self.streak.1 = 0;
            self.timer = self.timer.take().or_else(|| start_timer(self.pin.clone()));
            let mut pin = lock(&self.pin);
            if self.timer.as_ref().is_some_and(|timer| timer.send(()).is_ok()) {
                *pin = Pin::new(task, allowed);
            }
        }
    }

    /// A new task has not run yet. It may have inherited a pin.
    pub fn born(&mut self, task: i32) {
        if let Some(allowed) = self.allowed.filter(|_| self.timer.is_some()) {
            let _ = Pid::from_raw(task).map(|task| sched_setaffinity(Some(task), &allowed));
        }
    }

    pub fn release(&mut self) {
        *lock(&self.pin) = None;
    }
}

fn start_timer(pin: Arc<Mutex<Option<Pin>>>) -> Option<mpsc::Sender<()>> {
    let (timer, pinned) = mpsc::channel();
    let undo = move || {
        while pinned.recv().is_ok() {
            std::thread::sleep(PINNED_FOR);
            let mut pin = lock(&pin);
            pinned.try_iter().for_each(drop);
            *pin = None;
        }
    };
    std::thread::Builder::new().spawn(undo).ok().map(|_| timer)
}
