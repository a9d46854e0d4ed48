//! The argument of every command that uses a remote cache, and how a push or a pull is printed.

use std::sync::Arc;

use arbiter_artifacts::printable;
use arbiter_engine::Project;
use arbiter_remote::{Cache, Client, Downloads, Moved};
use arbiter_store::RemoteCache;

use crate::failure::Failure;
use crate::progress::catch_interrupts;
use crate::transfers::Transfers;
use crate::{origin, print};

#[derive(clap::Args)]
pub(super) struct RemoteArgument {
    /// The remote cache: s3://BUCKET/PREFIX, a folder, or https:// for reading; '' for none
    /// [default: $ARBITER_REMOTE]
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
}

impl RemoteArgument {
    fn open(&self, client: Arc<Client>) -> Result<Option<Cache>, Failure> {
        let text = self.remote.clone().or_else(origin::usual_cache).filter(|text| !text.is_empty());
        Ok(text.map(|text| Cache::open(client, &text)).transpose()?)
    }

    /// The cache of a command that has no use without one. This takes over Ctrl-C.
    pub fn require(&self) -> Result<Cache, Failure> {
        let transfers = Transfers { interrupted: catch_interrupts(), ..Transfers::default() };
        self.open(transfers.client())?.ok_or_else(no_cache)
    }

    /// Lets the project download its inputs and read through the cache, if there is one.
    pub fn connect(
        &self,
        project: &mut Project,
        transfers: Transfers,
        refresh: bool,
    ) -> Result<Option<Arc<Cache>>, Failure> {
        let client = transfers.client();
        let cache = self.open(client.clone())?.map(Arc::new);
        project.downloader = Some(Arc::new(Downloads::new(client, cache.clone(), refresh)));
        project.cache = cache.clone().map(|cache| cache as Arc<dyn RemoteCache>);
        Ok(cache)
    }
}

pub(super) fn no_cache() -> Failure {
    Failure::call("no remote cache is named").hint("give --remote URL, or set ARBITER_REMOTE")
}

/// `pushed run 0123456789ab to CACHE: 3 nodes, 4 objects (5 B)`.
pub(super) fn sentence(verb: &str, preposition: &str, cache: &Cache, moved: &Moved) -> String {
    let runs = match moved.runs[..] {
        [id] => format!("run {}", id.short()),
        _ => print::count(moved.runs.len(), "run"),
    };
    let new = match (moved.nodes, moved.objects) {
        (0, 0) => "no new nodes or objects".to_owned(),
        (nodes, objects) => {
            let (nodes, objects) = (print::count(nodes, "node"), print::count(objects, "object"));
            format!("{nodes}, {objects} ({})", print::bytes(moved.bytes))
        }
    };
    format!("{verb} {runs} {preposition} {}: {new}", printable(cache.name()))
}
