//! `arbiter freeze`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use arbiter_artifacts::{Digest, to_json};
use arbiter_engine::Lock;
use arbiter_store::Access;
use serde_json::json;

use super::plan::PlanArguments;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Pin a plan, its inputs, the code and the outside programs, before running it
#[derive(clap::Args)]
#[command(after_help = "Example:
  arbiter freeze plan.yaml             # publish the digest that this prints
  arbiter run plan.yaml --frozen --out bundle")]
pub(crate) struct Freeze {
    #[command(flatten)]
    plan: PlanArguments,
    /// Where to write the lock [default: beside the plan, ending in .lock]
    #[arg(long, value_name = "FILE", alias = "out")]
    lock: Option<PathBuf>,
    /// Replace a lock that pins something else
    #[arg(long)]
    force: bool,
}

impl Freeze {
    pub fn run(self, app: &App) -> Outcome {
        let project = self.plan.load(app)?;
        let lock = Lock::of_project(&project, &app.store(Access::Read)?)?;
        let (bytes, path) = (to_json(&lock), self.lock.unwrap_or_else(|| project.lock_path()));
        // Its digest may be published already, and no other bytes will ever have that digest.
        if let Some(earlier) =
            std::fs::read(&path).ok().filter(|earlier| *earlier != bytes && !self.force)
        {
            let drift = Lock::parse(&earlier)
                .map_or_else(|error| vec![error.to_string()], |it| it.drift(&lock));
            let failure = Failure::call(format!("{} already pins something else", path.display()));
            return Err(failure
                .details(drift)
                .hint("replace it with --force, or write another with --lock FILE"));
        }
        write_atomically(&path, &bytes)
            .map_err(|error| Failure::call(format!("cannot write {}: {error}", path.display())))?;
        let digest = Digest::of(&bytes);
        if app.json {
            print::json(
                &json!({ "lock": digest, "file": path.to_string_lossy(), "nodes": lock.nodes.len() }),
            )?;
        } else {
            let (nodes, inputs) =
                (print::count(lock.nodes.len(), "node"), print::count(lock.inputs.len(), "input"));
            print::message(&format!("pinned {nodes} and {inputs} in {}", print::path(&path)));
            print::message("publish this digest, then run the plan with --frozen:");
            print::line(&digest.to_string())?;
        }
        Ok(exit::SUCCESS)
    }
}

fn write_atomically(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let readable = std::fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new()
        .permissions(readable)
        .tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
