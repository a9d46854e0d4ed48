//! What all transfers share: the settings, the runtime, the connections, waiting and retrying.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use arbiter_store::RemoteError;
use tokio::runtime::Runtime;
use url::{Host, Url};

use crate::address::{Address, Target, shown};
use crate::fault::{Fault, causes, wrong_call};

/// How long a server may stay silent.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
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

/// What a pool of connections is good for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    pub is_encrypted: bool,
    /// Whether it passes by any proxy.
    pub is_direct: bool,
    /// A file of more certificate authorities.
    pub authorities: Option<String>,
}

impl Route {
    pub fn to(url: &Url) -> Self {
        Self {
            is_encrypted: url.scheme() == "https",
            is_direct: is_loopback(url),
            authorities: None,
        }
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// What all transfers share. It starts no thread and reads no file until one of them begins.
pub struct Client {
    variables: BTreeMap<String, String>,
    pub(crate) watch: Arc<dyn TransferProgress>,
    runtime: OnceLock<std::io::Result<Runtime>>,
    pools: Mutex<BTreeMap<Route, reqwest::Client>>,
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
    /// A client whose settings are these environment variables.
    pub fn new(variables: BTreeMap<String, String>, watch: Arc<dyn TransferProgress>) -> Self {
        Self { variables, watch, runtime: OnceLock::new(), pools: Mutex::default() }
    }

    /// Why the file at `address` would not be asked for, if so. This makes no request.
    pub fn permits(&self, address: &Address) -> Result<(), RemoteError> {
        match &address.target {
            Target::Web(url) => self.permits_url(url, address.pin.is_some()),
            Target::S3 { .. } => Ok(()),
        }
    }

    /// Anyone on the way can read and change plain HTTP. A pin shows a change, and hides no password.
    pub(crate) fn permits_url(&self, url: &Url, is_pinned: bool) -> Result<(), RemoteError> {
        let has_password = !url.username().is_empty() || url.password().is_some();
        if url.scheme() != "https" && (!is_pinned || has_password) && !is_loopback(url) {
            let hint = "use https://; only a pinned file may come over plain http, and no password";
            return Err(wrong_call(format!("{} is not encrypted", shown(url)), Some(hint)));
        }
        self.permits_host(url)
    }

    /// Offline, only this machine is asked.
    pub(crate) fn permits_host(&self, url: &Url) -> Result<(), RemoteError> {
        if self.is_set("ARBITER_OFFLINE") && !is_loopback(url) {
            let message =
                format!("{} is on another machine, and ARBITER_OFFLINE is set", shown(url));
            return Err(wrong_call(message, Some("unset ARBITER_OFFLINE")));
        }
        Ok(())
    }

    /// The value of a variable, unless it is empty.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn is_set(&self, name: &str) -> bool {
        let value = self.variable(name).unwrap_or_default();
        ["1", "true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
    }

    /// How many more tries follow a failure that brought no new byte.
    pub(crate) fn retries(&self) -> Result<u32, RemoteError> {
        let retries = self.variable("ARBITER_RETRIES").map_or(Ok(7), str::parse);
        retries.map_err(|_| wrong_call("ARBITER_RETRIES is not a whole number", None))
    }

    /// The connections for a route. They follow no redirect.
    pub(crate) fn pool(&self, route: &Route) -> Result<reqwest::Client, RemoteError> {
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pool) = pools.get(route) {
            return Ok(pool.clone());
        }
        // This fails only if the program has chosen a provider already.
        #[allow(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and builds quickly"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // Parts on connections of their own are faster than parts that share one of HTTP/2.
        let mut builder = reqwest::Client::builder()
            .http1_only()
            .user_agent(concat!("arbiter/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10));
        if route.is_direct {
            builder = builder.no_proxy();
        }
        if !route.is_encrypted {
            builder = builder.tls_certs_only([]);
        } else if let Some(file) = &route.authorities {
            let read = |bytes: Vec<u8>| reqwest::Certificate::from_pem_bundle(&bytes).ok();
            let authorities = std::fs::read(file).ok().and_then(read);
            builder =
                builder.tls_certs_merge(authorities.filter(|all| !all.is_empty()).ok_or_else(
                    || wrong_call(format!("the CA bundle {file} holds no PEM certificate"), None),
                )?);
        }
        let pool = builder.build().map_err(|error| {
            let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
            let hint = "install the system's CA certificates, or name a file in SSL_CERT_FILE";
            wrong_call(format!("TLS cannot be set up: {cause}"), Some(hint))
        })?;
        Ok(pools.entry(route.clone()).or_insert(pool).clone())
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
            Err(Fault::passing(format!("nothing came for {} s", patience.as_secs())))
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
            let (allowed, asked) = match &fault {
                // Whoever is offline should hear so at once.
                Fault::Unreachable(_) if furthest == 0 => (retries.min(1), None),
                Fault::Unreachable(_) => (retries, None),
                Fault::Passing(_, asked) => (retries, *asked),
                _ => (0, None),
            };
            if failures >= allowed {
                return Err(fault);
            }
            self.pause(asked.unwrap_or(TICK * (1 << failures.min(8))).min(PATIENCE))?;
            failures += 1;
        }
    }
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
            results.lock().unwrap_or_else(PoisonError::into_inner).insert(index, result);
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
