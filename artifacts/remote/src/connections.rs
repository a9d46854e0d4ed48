//! Which machines may be asked, and the pools of connections to them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use arbiter_artifacts::lock;
use arbiter_store::RemoteError;
use url::{Host, Url};

use crate::fault::{causes, wrong_call};
use crate::tls;

/// What a pool of connections is good for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    /// Whether it passes by any proxy.
    pub is_direct: bool,
    /// A file of more certificates to trust.
    pub authorities: Option<String>,
}

impl Route {
    pub fn to(url: &Url) -> Self {
        Self { is_direct: is_loopback(url), authorities: None }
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

/// The scheme, the host and the path.
pub(crate) fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// Every request of the process, a library's included, goes through one of these pools.
pub(crate) struct Connections {
    is_offline: bool,
    pools: Mutex<BTreeMap<Route, reqwest::Client>>,
}

impl Connections {
    pub fn new(is_offline: bool) -> Self {
        Self { is_offline, pools: Mutex::default() }
    }

    /// Offline, only this machine is asked.
    pub fn permits_host(&self, url: &Url) -> Result<(), RemoteError> {
        if self.is_offline && !is_loopback(url) {
            let message =
                format!("{} is on another machine, and ARBITER_OFFLINE is set", shown(url));
            return Err(wrong_call(message, Some("unset ARBITER_OFFLINE")));
        }
        Ok(())
    }

    /// The connections for a route. They follow no redirect.
    pub fn pool(&self, route: &Route) -> Result<reqwest::Client, RemoteError> {
        let mut pools = lock(&self.pools);
        if let Some(pool) = pools.get(route) {
            return Ok(pool.clone());
        }
        // Parts on connections of their own are faster than parts that share one of HTTP/2.
        let mut builder = reqwest::Client::builder()
            .http1_only()
            .user_agent(concat!("arbiter/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .tls_backend_preconfigured(tls::config(route.authorities.as_deref())?);
        if route.is_direct {
            builder = builder.no_proxy();
        }
        let pool = builder.build().map_err(|error| {
            let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
            wrong_call(format!("no connection can be set up: {cause}"), None)
        })?;
        Ok(pools.entry(route.clone()).or_insert(pool).clone())
    }
}
