//! `arbiter pull`.

use arbiter_store::Access;

use super::remote::{RemoteArgument, sentence};
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Copy whole runs from a remote cache into the store
#[derive(clap::Args)]
#[command(
    after_help = "A run needs no pull: `arbiter run --remote URL` fetches just what it reads.

Example:\n  arbiter pull 3f9a1c --remote s3://lab/cache"
)]
pub(crate) struct Pull {
    /// Run ids, or their starts [default: the run that was pushed last]
    runs: Vec<String>,
    /// Pull every run in the cache
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    #[command(flatten)]
    remote: RemoteArgument,
}

impl Pull {
    pub fn run(self, app: &App) -> Outcome {
        let cache = self.remote.require()?;
        let ids = match (self.all, &self.runs[..]) {
            (true, _) => cache.runs()?,
            (false, []) => vec![cache.find_run("latest")?],
            (false, names) => {
                // A run that was read through the cache is known here, and perhaps not there.
                let store = app.store(Access::Read)?;
                let find = |name: &String| match store.find_run(name) {
                    Ok(run) if name != "latest" => Ok(run.id()),
                    _ => cache.find_run(name).map_err(Failure::from),
                };
                names.iter().map(find).collect::<Result<_, _>>()?
            }
        };
        let moved = cache.pull(&app.store(Access::Write)?, &ids)?;
        if let Some(first) = moved.left_out.first() {
            let count = print::count(moved.left_out.len(), "input file");
            print::note(&format!("the cache lacks {count}, such as {first}; an audit needs them"));
        }
        if app.json {
            print::json(&moved)?;
        } else {
            print::line(&sentence("pulled", "from", &cache, &moved))?;
        }
        Ok(exit::SUCCESS)
    }
}
