//! The options of every command by which a run leaves the machine.

use arbiter_bundle::publication::{Derived, Request};
use arbiter_engine::ExportOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "What is published")]
pub(crate) struct Withholding {
    /// Leave out this input, stage, node, output (stage.port), or file or folder of the bundle; the
    /// manifest keeps its digest. May be repeated
    #[arg(long, value_name = "NAME")]
    withhold: Vec<String>,
    /// Publish this, though it may hold withheld data, or was withheld before. May be repeated
    #[arg(long, value_name = "NAME")]
    keep: Vec<String>,
    /// What becomes of all else that withheld files were made from, or into
    #[arg(long, value_enum, value_name = "CHOICE")]
    derived: Option<Choice>,
    /// Let the manifest show the names of withheld files in folders
    #[arg(long)]
    keep_names: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Publish it, except for copies and the tables that withheld rows were taken from
    Keep,
    /// Leave it out too
    Withhold,
}

impl Withholding {
    pub fn request(&self) -> Request {
        let derived = self.derived.map(|choice| match choice {
            Choice::Keep => Derived::Keep,
            Choice::Withhold => Derived::Withhold,
        });
        let (withhold, keep) = (self.withhold.clone(), self.keep.clone());
        Request { withhold, keep, derived, keep_names: self.keep_names, ..Request::default() }
    }
}

/// The same, for a command that writes a bundle.
#[derive(clap::Args)]
pub struct Exporting {
    /// Replace the bundle at --out even if it cannot be recreated
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    withholding: Withholding,
}

impl Exporting {
    pub fn options(&self) -> ExportOptions {
        ExportOptions { request: self.withholding.request(), overwrite: self.overwrite }
    }
}
