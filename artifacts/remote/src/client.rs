//! What all transfers share: the settings, the runtime, the connections, waiting and retrying.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use arbiter_artifacts::lock;
use arbiter_store::RemoteError;
use tokio::runtime::Runtime;
use url::Url;

use crate::connections::{Connections, is_loopback, shown};
use crate::fault::{Fault, wrong_call};

/// How long a server may stay silent, unless `ARBITER_TIMEOUT` says otherwise.
const PATIENCE: Duration = Duration::from_secs(60);
/// The longest pause that a server may ask for.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// How many small files move at once.
pub(crate) const ABREAST: usize = 16;
/// How often a wait looks whether the user has asked to stop.
const TICK: Duration = Duration::from_millis(100);

/// Told the bytes that a transfer has done, and their total if it is known. It ends when dropped.
pub type Meter<'a> = Box<dyn Fn(u64, Option<u64>) + Sync + 'a>;

/// Whoever watches transfers. Methods are called from any thread.
pub trait TransferProgress: Send + Sync {
    /// A transfer that is called `label` starts.
    fn begin(&self, _label: &str) -> Meter<'_> {
        Box::new(|_, _| {})
    }

    /// Something happened that the user should know of.
    fn notice(&self, _message: &str) {}

    /// Whether the user has asked to stop.
    fn interrupted(&self) -> bool {
        false
    }
}

/// What all transfers share. It starts no thread and reads no file until one of them begins.
pub struct Client {
    variables: BTreeMap<String, String>,
    pub(crate) watch: Arc<dyn TransferProgress>,
    runtime: OnceLock<std::io::Result<Runtime>>,
    pub(crate) connections: Arc<Connections>,
}

impl Drop for Client {
    fn drop(&mut self) {
        // A look-up of a name, or a read from a lost mount, may never return.
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Client {
    /// A client whose settings are these environment variables. The libraries for proxies,
    /// certificates and Amazon's credentials read those of the process.
    pub fn new(variables: BTreeMap<String, String>, watch: Arc<dyn TransferProgress>) -> Self {
        let is_offline = variables.get("ARBITER_OFFLINE").is_some_and(|value| is_true(value));
        let connections = Arc::new(Connections::new(is_offline));
        Self { variables, watch, runtime: OnceLock::new(), connections }
    }

    /// Anyone on the way can read and change plain HTTP. A pin shows a change, and hides no password.
    pub(crate) fn permits_url(&self, url: &Url, is_pinned: bool) -> Result<(), RemoteError> {
        let has_password = !url.username().is_empty() || url.password().is_some();
        if url.scheme() != "https" && (!is_pinned || has_password) && !is_loopback(url) {
            let hint = "use https://; only a pinned file may come over plain http, and no password";
            return Err(wrong_call(format!("{} is not encrypted", shown(url)), Some(hint)));
        }
        self.connections.permits_host(url)
    }

    /// The value of a variable, unless it is empty.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn is_set(&self, name: &str) -> bool {
        self.variable(name).is_some_and(is_true)
    }

    /// The path in a variable.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(|text| self.expand(text))
    }

    /// A path in which `~/` stands for the home folder.
    pub(crate) fn expand(&self, text: &str) -> PathBuf {
        match (text.strip_prefix("~/"), self.variable("HOME")) {
            (Some(rest), Some(home)) => PathBuf::from(home).join(rest),
            _ => PathBuf::from(text),
        }
    }

    /// How long a server may stay silent.
    pub(crate) fn patience(&self) -> Result<Duration, RemoteError> {
        let Some(text) = self.variable("ARBITER_TIMEOUT") else { return Ok(PATIENCE) };
        let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
        let malformed = || wrong_call("ARBITER_TIMEOUT is not a number of seconds", None);
        seconds.map(Duration::from_secs_f64).ok_or_else(malformed)
    }

    /// How many more tries follow a failure that brought no new byte.
    pub(crate) fn retries(&self) -> Result<u32, RemoteError> {
        let retries = self.variable("ARBITER_RETRIES").map_or(Ok(7), str::parse);
        retries.map_err(|_| wrong_call("ARBITER_RETRIES is not a whole number", None))
    }

    pub(crate) fn runtime(&self) -> Result<&Runtime, Fault> {
        let start = || {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            tokio::runtime::Builder::new_multi_thread()
                .worker_threads(cores.min(4))
                .enable_all()
                .build()
        };
        let runtime = self.runtime.get_or_init(start).as_ref();
        runtime.map_err(|error| Fault::Lasting(format!("no thread can be started: {error}"), None))
    }

    /// Waits for `future`, unless the user asks to stop or `patience` runs out.
    pub(crate) fn wait<T>(
        &self,
        patience: Duration,
        future: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        self.runtime()?.block_on(async {
            let (mut future, start) = (pin!(future), Instant::now());
            while start.elapsed() < patience {
                if self.watch.interrupted() {
                    return Err(RemoteError::Interrupted.into());
                }
                if let Ok(result) = tokio::time::timeout(TICK, &mut future).await {
                    return result;
                }
            }
            Err(Fault::Passing(format!("nothing came for {} s", patience.as_secs_f64())))
        })
    }

    pub(crate) fn pause(&self, time: Duration) -> Result<(), Fault> {
        self.wait(Duration::MAX, async {
            tokio::time::sleep(time).await;
            Ok(())
        })
    }

    /// Calls `attempt` until it succeeds or fails for good. It notes in its argument how far it
    /// has come, and going further than ever before starts the count of failures anew.
    pub(crate) fn persist<T>(
        &self,
        mut attempt: impl FnMut(&mut u64) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (retries, mut failures, mut furthest) = (self.retries()?, 0, 0);
        loop {
            let mut reached = 0;
            let fault = match attempt(&mut reached) {
                Err(fault) => fault,
                done => return done,
            };
            if reached > furthest {
                (furthest, failures) = (reached, 0);
            }
            let growing = TICK * (1 << failures.min(8));
            let (allowed, pause) = match &fault {
                // Whoever is offline should hear so at once.
                Fault::Unreachable(_) if furthest == 0 => (retries.min(1), growing),
                Fault::Unreachable(_) | Fault::Passing(_) => (retries, growing),
                Fault::Busy(_, Some(asked)) => (retries, growing.max(*asked)),
                // Rates are mostly counted by the minute, which seven such pauses outlast.
                Fault::Busy(_, None) => (retries, growing * 10),
                _ => (0, growing),
            };
            if failures >= allowed || pause > LONGEST_PAUSE {
                return Err(fault);
            }
            if let Fault::Busy(cause, _) | Fault::Passing(cause) = &fault
                && pause.as_secs() > 0
            {
                let seconds = pause.as_secs();
                self.watch.notice(&format!("{cause}; waiting {seconds} s before trying again"));
            }
            self.pause(pause)?;
            failures += 1;
        }
    }
}

fn is_true(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|word| value.trim().eq_ignore_ascii_case(word))
}

/// Does `work` for each item, `abreast` at a time, and gives the results in order. After a
/// failure nothing more is started.
pub(crate) fn each<T: Sync, R: Send, E: Send>(
    items: &[T],
    abreast: usize,
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let results = Mutex::new(BTreeMap::new());
    let take_turns = || {
        while !has_failed.load(Ordering::Relaxed) {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(result) = items.get(index).map(&work) else { return };
            has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
            lock(&results).insert(index, result);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..abreast.min(items.len()) {
            scope.spawn(take_turns);
        }
        take_turns();
    });
    results.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
}
