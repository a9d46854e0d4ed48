//! One kind in several builds, and a bundle that the first of them made.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arbiter_artifacts::Digest;
use arbiter_artifacts::summary::Summary;
use arbiter_artifacts::table::{self, Difference, Table, column};
use arbiter_audit::{AuditError, Options, Report, audit_path};
use arbiter_engine::{Device, NoRunProgress, Project, RunOptions, RunProgress};
use arbiter_stage::{
    Comparison, Context, Declaration, Kind, Level, Phase, PortType, Ports, Registry, Reporter,
    RunView, Stage, StageError,
};
use arbiter_store::{Access, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

pub const ORIGINAL: u8 = 0;
/// Writes the same values in other bytes.
pub const OTHER_WRITER: u8 = 1;
/// Is off by less than the kind tolerates.
pub const ROUNDING: u8 = 2;
pub const UNAVAILABLE: u8 = 3;
pub const PANICKING: u8 = 4;

/// Writes one number.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Number<const BUILD: u8, const IS_MODEL: bool> {
    value: f64,
}

impl<const BUILD: u8, const IS_MODEL: bool> Stage for Number<BUILD, IS_MODEL> {
    const DECLARATION: Declaration = Declaration::new(
        "number",
        Phase::Data,
        if IS_MODEL { Level::Models } else { Level::Results },
        "toy",
    )
    .unavailable(if BUILD == UNAVAILABLE { Some("this build has no models") } else { None });

    fn ports(&self) -> Ports {
        Ports::new().output("table", PortType::Table)
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        assert_ne!(BUILD, PANICKING);
        let value = if BUILD == ROUNDING { self.value + 1e-9 } else { self.value };
        let path = context.output("table")?;
        Table::new([("x", column([value]))])?.write(path)?;
        if BUILD == OTHER_WRITER {
            // A Parquet file's footer names its writer.
            let mut bytes = fs::read(path)?;
            let at = bytes.windows(7).position(|name| name == b"arbiter").unwrap();
            bytes[at] = b'A';
            fs::write(path, bytes)?;
        }
        Ok(())
    }

    fn compare(
        &self,
        _: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        Ok(match table::compare(recorded, rerun, 1e-6)? {
            Difference::Within(size) => Some(Comparison::WithinTolerance(size)),
            _ => None,
        })
    }
}

pub fn build<const BUILD: u8, const IS_MODEL: bool>() -> Registry {
    Registry::default().with([Kind::of::<Number<BUILD, IS_MODEL>>()])
}

struct Blank;

impl Reporter for Blank {
    fn code(&self) -> Digest {
        Digest::of(b"blank")
    }

    fn summary(&self, run: &RunView) -> Result<Summary, StageError> {
        let (name, metrics, gates, tables, exposures) = Default::default();
        Ok(Summary {
            format: arbiter_artifacts::summary::FORMAT,
            run: run.id,
            name,
            passed: None,
            metrics,
            gates,
            tables,
            exposures,
        })
    }

    fn page(&self, _: &RunView, _: &Summary) -> Result<String, StageError> {
        Ok(String::new())
    }
}

const PLAN: &str = "
stages:
  pick: { uses: number, matrix: { x: [0.5] }, with: { value: '${x}' } }
  list: { gather: { all: pick.table }, run: ls in/all > out/names, out: [names] }
";

/// What the build with `registry` makes of the original build's bundle.
pub fn audit(registry: &Registry, level: Level) -> Report {
    let mut options = Options::default();
    options.level = level;
    Bundle::of(PLAN, &build::<ORIGINAL, false>()).audit(registry, &options).unwrap()
}

pub struct Bundle(TempDir);

impl Bundle {
    /// What the build with `registry` makes of the plan `text`.
    pub fn of(text: &str, registry: &Registry) -> Self {
        let folder = TempDir::new().unwrap();
        let [plan, store, bundle] =
            ["plan.yaml", "store", "bundle"].map(|name| folder.path().join(name));
        fs::write(&plan, text).unwrap();
        let project =
            Project::load(&plan, registry, Default::default(), Default::default()).unwrap();
        let [name, backend, description] = ["cpu"; 3].map(str::to_owned);
        let mut run = RunOptions::new(1, Device { name, backend, description });
        run.bundle = Some(bundle);
        let store = Store::open(&store, Access::Write, &|| {}).unwrap();
        let progress = Arc::new(NoRunProgress) as Arc<dyn RunProgress>;
        arbiter_engine::run(&project, &store, &Blank, &run, &progress).unwrap();
        Self(folder)
    }

    pub fn audit(&self, registry: &Registry, options: &Options) -> Result<Report, AuditError> {
        audit_path(&self.0.path().join("bundle"), registry, &Blank, options)
    }
}
