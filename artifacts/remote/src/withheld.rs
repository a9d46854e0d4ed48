//! What a cache remembers of the files that were withheld from it.
//!
//! Each change is a new file with the next number, which only one push can create. So two pushes at
//! once cannot lose each other's entries, and neither needs permission to list or to delete.

use arbiter_bundle::limits::DOCUMENT;
use arbiter_bundle::publication::Memory;
use arbiter_store::{open_sealed, seal};

use crate::cache::Cache;
use crate::fault::Fault;

const NAME: &str = "withheld";
/// Only a server that claims to have every file gets this far.
const MOST_VERSIONS: u64 = 1 << 24;

fn file(version: u64) -> String {
    if version == 1 { NAME.to_owned() } else { format!("{NAME}-{version}") }
}

/// Whether a file of a cache is a version of its memory.
pub(crate) fn is_version(name: &str) -> bool {
    name == file(name.rsplit('-').next().and_then(|it| it.parse().ok()).unwrap_or(1))
}

impl Cache {
    /// The number of the latest version, or 0, and what it says.
    pub(crate) fn memory(&self) -> Result<(u64, Memory), Fault> {
        // Doubles until a version is missing, and then halves the gap.
        let (mut latest, mut missing) = (0, MOST_VERSIONS);
        while missing - latest > 1 {
            let version = (2 * latest).clamp(1, u64::midpoint(latest, missing));
            match self.stored(&file(version))?.size(&self.client)? {
                Some(_) => latest = version,
                None => missing = version,
            }
        }
        if latest == 0 {
            return Ok((0, Memory::default()));
        }
        let cause = format!("its `v1/{}` is not a list of what was withheld from it", file(latest));
        let hint = "remove that file, and then withhold again what must stay here";
        let memory = self.read(&file(latest), DOCUMENT)?.and_then(|bytes| open_sealed(&bytes));
        Ok((latest, memory.ok_or(Fault::Lasting(cause, Some(hint)))?))
    }

    /// Writes the version that follows `latest`. Says whether it did, or another push came first.
    pub(crate) fn remember(&self, latest: u64, memory: &Memory) -> Result<bool, Fault> {
        self.stored(&file(latest + 1))?.create(&self.client, seal(memory))
    }
}
