//! `arbiter audit`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arbiter_artifacts::{Digest, is_address, printable};
use arbiter_audit::{
    AuditError, Options, Reason, Report, Verified, audit, audit_path, blames_machine, is_junit,
    junit,
};
use arbiter_bundle::signatures::KeyError;
use arbiter_bundle::{BundleError, Contents, check_file, write_file};
use arbiter_remote::{Address, download_bundle};
use arbiter_stage::{Level, Progress, StageError};
use arbiter_store::RemoteError;
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use serde_json::json;

use super::anchors::digest;
use super::findings;
use super::machine::DeviceArgument;
use crate::Pages;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;
use crate::progress::catch_interrupts;
use crate::transfers::Transfers;

/// Check a bundle's bytes, and recompute its numbers and its verdict
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter audit study.zip --expect RUN_ID
  arbiter audit https://example.org/study.zip --expect RUN_ID
  arbiter audit study --level replay --node 'fit[arm=gru,seed=17]'
  arbiter audit study --level replay --spot 2
  arbiter audit results/* --trust allowed_signers --junit audit.xml")]
pub(crate) struct Audit {
    /// Bundles, their https://, s3:// or hf:// URLs, or runs in the store [default: the latest run]
    bundles: Vec<PathBuf>,
    /// How far to go; each level includes those before it
    #[arg(long, value_enum, default_value = "results")]
    level: Depth,
    /// Take only this stage or node beyond `results`; may be repeated
    #[arg(long = "node", value_name = "NAME")]
    nodes: Vec<String>,
    /// Replay only K segments of each training that has `segments`, drawn at random
    #[arg(long, value_name = "K")]
    spot: Option<NonZeroUsize>,
    /// The run id that the bundle must have; one for each bundle, in order
    #[arg(long, value_name = "RUN_ID", value_parser = digest)]
    expect: Vec<Digest>,
    /// The digest that `arbiter freeze` printed; one for each bundle, in order
    #[arg(long, value_name = "DIGEST", value_parser = digest)]
    expect_lock: Vec<Digest>,
    /// Require a signature by a key in this .pub or allowed_signers file; may be repeated
    #[arg(long, value_name = "FILE")]
    trust: Vec<PathBuf>,
    /// Require a time stamp of the lock, by an authority under this root certificate; may be repeated
    #[arg(long, value_name = "FILE")]
    timestamp_root: Vec<PathBuf>,
    /// Your own copy of a withheld file or folder; may be repeated
    #[arg(long, value_name = "NAME=PATH", value_parser = copy)]
    supply: Vec<(String, PathBuf)>,
    /// Download the inputs that a bundle holds by reference, from the URLs that it gives
    #[arg(long)]
    fetch: bool,
    /// Let a replay run the bundle's shell commands and outside programs, unsandboxed, as your user
    #[arg(long)]
    allow_commands: bool,
    /// Let this pass, which would otherwise give exit code 3, or 4 under --require-gates
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    accept: Vec<Accepted>,
    /// Exit with 4 unless the plan has gates, and every one is recomputed and passes
    #[arg(long)]
    require_gates: bool,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Let --junit replace a file that is no earlier audit's
    #[arg(long, requires = "junit")]
    overwrite: bool,
    /// The cores that reruns share [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    device: DeviceArgument,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Depth {
    /// Rehash every file, recompute every key, and expand the plan
    Bytes,
    /// Recompute metrics, gates and the report, and check invariants
    Results,
    /// Reload checkpoints and recompute predictions
    Models,
    /// Generate the data and train again
    Replay,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum Accepted {
    /// A report or figure that other code drew, and that this build draws differently
    OtherCode,
    /// A criterion whose predictions could have seen the labels
    Exposed,
    /// A criterion on numbers that a command or an input file stated
    Asserted,
}

/// A bundle's names may hold `=` too, as in `outputs/fit/arm=gru/log.parquet`, so the path starts
/// after the first one that leaves something that exists.
fn copy(text: &str) -> Result<(String, PathBuf), &'static str> {
    let mut splits = text
        .match_indices('=')
        .map(|(at, _)| (text[..at].to_owned(), PathBuf::from(&text[at + 1..])));
    splits.find(|(_, path)| path.exists()).ok_or("write NAME=PATH, with a path that exists")
}

/// One bundle's part of the JSON document.
#[derive(Serialize)]
struct Audited {
    bundle: String,
    #[serde(flatten)]
    report: Option<Report>,
    /// The report as it is printed without `--json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

struct AuditProgress {
    bar: ProgressBar,
    interrupted: Arc<AtomicBool>,
}

impl Progress for AuditProgress {
    fn progress(&self, done: u64, total: u64) {
        self.bar.set_length(total);
        self.bar.set_position(done);
    }

    fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

impl Audit {
    pub fn run(self, app: &App) -> Outcome {
        not_a_finding(|| self.audit_all(app))
    }

    fn audit_all(&self, app: &App) -> Outcome {
        let names = if self.bundles.is_empty() {
            vec![PathBuf::from("latest")]
        } else {
            self.bundles.clone()
        };
        for (flag, given) in [("--expect", &self.expect), ("--expect-lock", &self.expect_lock)] {
            if !given.is_empty() && given.len() != names.len() {
                let message = format!(
                    "{flag} is given {} for {}",
                    print::count(given.len(), "time"),
                    print::count(names.len(), "bundle")
                );
                return Err(Failure::call(message).hint("give it once for each bundle, in order"));
            }
        }
        self.junit.iter().try_for_each(|path| check_file(path, &|it| self.may_replace(it)))?;
        let (mut options, interrupted) = (self.options()?, catch_interrupts());
        let (mut audits, mut codes) = (Vec::new(), Vec::new());
        for (index, name) in names.iter().enumerate() {
            let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
            options.monitor =
                Arc::new(AuditProgress { bar: bar.clone(), interrupted: interrupted.clone() });
            options.expect = self.expect.get(index).copied();
            options.expect_lock = self.expect_lock.get(index).copied();
            let address = name.to_str().filter(|name| is_address(name)).map(Address::parse);
            let bundle = match &address {
                Some(Ok(address)) => printable(&address.to_string()),
                Some(Err(_)) => format!("URL {}", index + 1),
                None => print::path(name),
            };
            let result = not_a_finding(|| match address {
                Some(Ok(address)) => audit_address(app, &address, &options, &interrupted),
                Some(Err(error)) => Err(error.into()),
                None => self.audit_one(app, name, &options),
            });
            bar.finish_and_clear();
            let mut audited = Audited { bundle, report: None, text: None, error: None };
            match result {
                Ok(report) => {
                    let text = findings::text(&audited.bundle, &report, self.gives_anchor());
                    if !app.json {
                        let gap = if index == 0 { "" } else { "\n" };
                        print::line(&format!("{gap}{text}"))?;
                    }
                    codes.push(self.exit_code(&audited.bundle, &report));
                    (audited.report, audited.text) = (Some(report), Some(text));
                }
                Err(failure) if names.len() == 1 || options.monitor.interrupted() => {
                    return Err(failure);
                }
                Err(failure) => {
                    audited.error = Some(printable(failure.message()));
                    codes.push(print::failure(&failure, false));
                }
            }
            audits.push(audited);
        }
        self.conclude(app, &audits, &codes)
    }

    fn may_replace(&self, file: &[u8]) -> bool {
        self.overwrite || is_junit(file)
    }

    fn gives_anchor(&self) -> bool {
        !(self.expect.is_empty() && self.expect_lock.is_empty() && self.trust.is_empty())
    }

    fn options(&self) -> Result<Options, Failure> {
        let mut options = Options::default();
        options.level = match self.level {
            Depth::Bytes => Level::Bytes,
            Depth::Results => Level::Results,
            Depth::Models => Level::Models,
            Depth::Replay => Level::Replay,
        };
        options.nodes.clone_from(&self.nodes);
        options.spot = self.spot;
        options.supplied.clone_from(&self.supply);
        options.fetch = self.fetch.then(super::fetch::fetcher).transpose()?;
        options.allow_commands = self.allow_commands;
        options.accept_other_code = self.accept.contains(&Accepted::OtherCode);
        options.accept_exposed = self.accept.contains(&Accepted::Exposed);
        options.accept_asserted = self.accept.contains(&Accepted::Asserted);
        options.cores = self.jobs.map_or(options.cores, NonZeroUsize::get);
        options.device = self.device.resolve()?.name;
        self.trust.iter().try_for_each(|file| options.trusted.add_file(file))?;
        self.timestamp_root.iter().try_for_each(|file| options.timestamp_roots.add_file(file))?;
        Ok(options)
    }

    fn audit_one(&self, app: &App, name: &Path, options: &Options) -> Result<Report, Failure> {
        if !self.bundles.is_empty() && app.is_bundle_path(name) {
            return Ok(audit_path(name, &app.registry, &Pages::of(&app.registry), options)?);
        }
        let (contents, _store) = app.contents(Some(name).filter(|_| !self.bundles.is_empty()))?;
        Ok(audit(&contents, &app.registry, &Pages::of(&app.registry), options)?)
    }

    fn exit_code(&self, bundle: &str, report: &Report) -> u8 {
        let code = report.outcome.exit_code();
        if code == exit::FAILED || !self.require_gates || report.unmet.is_empty() {
            return code;
        }
        if report.unchecked.iter().any(|gap| gap.reason == Reason::Machine) {
            print::error(
                &format!("{bundle}: this machine failed, so no gate was judged"),
                &[],
                None,
            );
            return exit::WRONG_CALL;
        }
        let unmet = report.unmet.iter().take(20).map(|it| format!("{}: {}", it.gate, it.cause));
        let message = format!("{bundle}: not every gate is met, and --require-gates was given");
        print::error(&message, &Vec::from_iter(unmet), None);
        exit::GATE_FAILED
    }

    /// Prints what concerns all bundles together, and gives the worst of their exit codes.
    fn conclude(&self, app: &App, audits: &[Audited], codes: &[u8]) -> Outcome {
        const WORST_FIRST: [(u8, &str); 5] = [
            (exit::FAILED, "failed"),
            (exit::WRONG_CALL, "not audited"),
            (exit::GATE_FAILED, "with an unmet gate"),
            (exit::UNCHECKED, "incomplete"),
            (exit::SUCCESS, "verified"),
        ];
        let mut worst = WORST_FIRST.iter().map(|(code, _)| *code);
        let other = codes.iter().copied().max().unwrap_or(exit::SUCCESS);
        let code =
            worst.find(|code| *code != exit::SUCCESS && codes.contains(code)).unwrap_or(other);
        if let Some(path) = &self.junit {
            let results = audits.iter().map(|it| {
                (&*it.bundle, it.report.as_ref().ok_or(it.error.as_deref().unwrap_or_default()))
            });
            let xml = junit(results, self.require_gates);
            write_file(path, &xml, &|earlier| self.may_replace(earlier))?;
        }
        if app.json {
            print::json(&json!({ "exit_code": code, "audits": audits }))?;
        } else if audits.len() > 1 {
            let counts = WORST_FIRST.iter().filter_map(|(code, word)| {
                let count = codes.iter().filter(|other| *other == code).count();
                (count > 0).then(|| format!("{count} {word}"))
            });
            print::line(&format!(
                "\n{} bundles: {}",
                audits.len(),
                counts.collect::<Vec<_>>().join(", ")
            ))?;
        }
        Ok(code)
    }
}

/// An audit's exit code 1 speaks of the bundle, so neither this machine's failure nor a panic gives it.
fn not_a_finding<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    StageError::contain(work).map_err(|failure| match failure.code {
        exit::FAILED if blames_machine(&failure.message) => {
            Failure { code: exit::WRONG_CALL, ..failure }
        }
        _ => failure,
    })
}

/// Audits a copy in a temporary folder. Failing to get one says nothing about the bundle.
fn audit_address(
    app: &App,
    address: &Address,
    options: &Options,
    interrupted: &Arc<AtomicBool>,
) -> Result<Report, Failure> {
    let scratch = tempfile::TempDir::with_prefix("arbiter-").map_err(AuditError::from)?;
    let client = Transfers { interrupted: interrupted.clone(), ..Transfers::default() }.client();
    let path = match download_bundle(&client, address, options.expect.is_some(), scratch.path()) {
        Err(RemoteError::Failed { message, hint }) => return Err(Failure::call(message).hint(hint)),
        other => other?,
    };
    if !options.trusted.is_empty() && address.is_web() && path.is_dir() {
        return Err(Failure::call(format!(
            "{address} is a folder, whose signatures cannot be listed"
        ))
        .hint("for --trust, give the URL of an archive, or download the whole folder"));
    }
    match audit_path(&path, &app.registry, &Pages::of(&app.registry), options) {
        Err(AuditError::Bundle(BundleError::NotABundle { .. })) => {
            Err(Failure::call(format!("what {address} serves is not a bundle"))
                .hint("give the URL of the archive itself, not of a page about it"))
        }
        other => Ok(other?),
    }
}

/// The bundle, if it passes level `bytes`. Nothing else is exported or signed.
pub(super) fn verified<'a>(app: &App, contents: &'a Contents) -> Result<Verified<'a>, Failure> {
    Verified::open(contents, &app.registry).map_err(|report| {
        let findings = report.findings.iter().map(|it| (&it.subject, &it.message));
        let gaps = report.unchecked.iter().map(|it| (&it.subject, &it.message));
        let details =
            findings.chain(gaps).take(5).map(|(subject, message)| format!("{subject}: {message}"));
        let failure = Failure::new(report.outcome.exit_code(), "the run does not pass its audit");
        failure.details(details.collect()).hint("`arbiter audit` lists all that is wrong with it")
    })
}

impl From<AuditError> for Failure {
    fn from(error: AuditError) -> Self {
        let code = if matches!(error, AuditError::Interrupted) {
            exit::INTERRUPTED
        } else {
            exit::WRONG_CALL
        };
        Self::new(code, &error).hint(error.hint().as_deref())
    }
}

impl From<KeyError> for Failure {
    fn from(error: KeyError) -> Self {
        Self::call(&error).hint(error.hint)
    }
}
