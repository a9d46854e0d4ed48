//! Runs one node again, and compares what it makes with what the bundle records.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arbiter_artifacts::PortType;
use arbiter_artifacts::manifest::{Output, Phase};
use arbiter_engine::{Attempt, Command, CommandError, Outside, Work, probe};
use arbiter_stage::{Comparison, Context, Level, Monitor, StageError};

use crate::nodes::Checked;
use crate::report::{Code, Reason, Status, some_of};
use crate::{AuditError, Options, Verified, compare};

/// What a check of one node came to.
pub(crate) enum Verdict {
    /// Nothing more is to be reported. A match within tolerance comes with its size.
    Holds(Status, Option<String>),
    /// It reruns differently, as the errata of its revision allow.
    Superseded(String),
    Unchecked(Reason, String),
    Fails(Code, String),
}

pub(crate) struct Rerun<'a> {
    pub bundle: &'a Verified<'a>,
    pub options: &'a Options,
    /// The cores for each node.
    pub cores: usize,
}

/// Gives another file for the output of a node on a port.
type Instead<'a> = &'a dyn Fn(usize, &str) -> Option<PathBuf>;
/// The file of each output by port, or why the node failed.
type Made = Result<BTreeMap<String, PathBuf>, StageError>;

/// Lets a kind hear the auditor's request to stop, without mixing its progress with the audit's.
struct StopOnly(Arc<dyn Monitor>);

impl Monitor for StopOnly {
    fn interrupted(&self) -> bool {
        self.0.interrupted()
    }
}

impl Rerun<'_> {
    pub fn stop_if_asked(&self) -> Result<(), AuditError> {
        if self.options.monitor.interrupted() { Err(AuditError::Interrupted) } else { Ok(()) }
    }

    pub fn context(&self, index: usize, instead: Instead) -> io::Result<Context> {
        let mut context = self.bundle.context(index, instead)?;
        context.device.clone_from(&self.options.device);
        context.cores = self.cores;
        context.monitor = Arc::new(StopOnly(self.options.monitor.clone()));
        Ok(context)
    }

    /// Reruns a node whose inputs and outputs are all at hand.
    pub fn node(&self, index: usize, instead: Instead) -> Result<Checked, AuditError> {
        let (node, recorded) = (self.bundle.planned(index), &self.bundle.manifest().nodes[index]);
        let unchecked = |reason, message: String| Ok(Verdict::Unchecked(reason, message).into());
        if let Some(reason) = node.declaration().and_then(|declaration| declaration.unavailable) {
            return unchecked(Reason::Unavailable, reason.to_owned());
        }
        let runs_a_program = matches!(node.work, Work::Command(_)) || !node.outside.is_empty();
        if runs_a_program && !self.options.allow_commands {
            let message = "it runs a program that the bundle names, which needs --allow-commands";
            return unchecked(Reason::NeedsCommands, message.to_owned());
        }
        let scratch = self.bundle.artifacts.scratch()?;
        let (mut programs, mut others) = (BTreeMap::new(), Vec::new());
        for (name, outside) in &node.outside {
            let found =
                probe(node, outside, scratch.path(), &|| self.options.monitor.interrupted());
            match (
                found.filter(|(digest, _)| recorded.recipe.outside.get(name) == Some(digest)),
                outside,
            ) {
                (Some((_, Some(path))), Outside::Program { param, .. }) => {
                    drop(programs.insert(param.clone(), path))
                }
                (Some(_), _) => {}
                (None, Outside::Program { program, .. }) => {
                    let digest = recorded.recipe.outside[name];
                    let message = format!(
                        "it needs the program `{program}` with the digest {digest} on PATH"
                    );
                    return unchecked(Reason::OtherProgram, message);
                }
                (None, _) => others.push(name),
            }
        }
        let made = match &node.work {
            Work::Kind { configured, .. } => {
                let mut context =
                    self.context(index, instead)?.writing(&configured.ports(), scratch.path());
                context.programs = programs;
                configured.run(&context).map(|()| context.outputs)
            }
            Work::Command(command) => self.command(index, command, scratch.path())?,
            Work::Unknown(kind) => Err(StageError::new(format!("this build has no kind `{kind}`"))),
        };
        self.stop_if_asked()?;
        let mut checked = match made {
            Ok(made) => self.compare(index, made)?,
            Err(cause @ StageError::NewerRule(_)) => {
                return unchecked(Reason::NewerRule, format!("this build refuses it: {cause}"));
            }
            Err(cause) => {
                Verdict::Fails(Code::RerunFailed, format!("it fails when it is run again: {cause}"))
                    .into()
            }
        };
        // With other tools a command may honestly give other bytes; if it gives the same, all is well.
        if let (Verdict::Fails(_, message), false) = (&checked.verdict, others.is_empty()) {
            let message = format!("{} is not as recorded here, and {message}", some_of(others));
            return unchecked(Reason::OtherProgram, message);
        }
        if let (Verdict::Fails(_, how), Some(errata)) =
            (&checked.verdict, self.bundle.errata(index))
        {
            checked.verdict = Verdict::Superseded(format!("{errata} Here {how}"));
            // Models were fitted to the recorded data, so only scores are carried further.
            checked.corrected.retain(|port, _| {
                recorded.phase == Phase::Report
                    || recorded.outputs[port].port_type == PortType::Metrics
            });
        }
        checked._scratch = Some(scratch).filter(|_| !checked.corrected.is_empty());
        Ok(checked)
    }

    fn command(&self, index: usize, command: &Command, scratch: &Path) -> Result<Made, AuditError> {
        let attempt = match Attempt::new(command, &scratch.join("work"), scratch) {
            Ok(attempt) => attempt,
            Err(CommandError::Io(error)) => return Err(error.into()),
            Err(other) => {
                let name = &self.bundle.planned(index).name;
                return Err(AuditError::call(format!("node `{name}`: {other}"), None));
            }
        };
        for (path, artifact) in attempt.inputs(&self.bundle.manifest().nodes[index].recipe)? {
            self.bundle.artifacts.copy(&artifact, &path)?;
        }
        let made = attempt.run(self.cores, &|| self.options.monitor.interrupted());
        Ok(made.map_err(|error| match last_line(attempt.log()) {
            Ok(last) if !last.is_empty() => {
                StageError::new(format!("{error}, after printing `{last}`"))
            }
            _ => StageError::new(error.to_string()),
        }))
    }

    fn compare(
        &self,
        index: usize,
        made: BTreeMap<String, PathBuf>,
    ) -> Result<Checked, AuditError> {
        let (node, recorded) = (self.bundle.planned(index), &self.bundle.manifest().nodes[index]);
        let mut checked = Checked::from(Verdict::Holds(Status::Identical, None));
        let (mut status, mut close, mut differences, mut figures) =
            (Status::Identical, Vec::new(), Vec::new(), Vec::new());
        for (port, path) in made {
            // Only a revision that had no such output may lack it.
            let Some(output) = recorded.outputs.get(&port) else { continue };
            if output.port_type == PortType::Checkpoint {
                compare::drop_new_header_fields(&path, &self.bundle.amendments(index));
            }
            let other_code =
                node.code != Some(recorded.recipe.code) && matches!(node.work, Work::Kind { .. });
            match self.compare_output(index, &port, output, &path)? {
                None => {}
                Some(Comparison::SameValues) => status = status.max(Status::SameValues),
                Some(Comparison::WithinTolerance(size)) => {
                    status = Status::WithinTolerance;
                    close.push(format!("`{port}`: {size}"));
                }
                Some(Comparison::Differs(_)) if other_code && is_drawn(&port, output) => {
                    figures.push(port)
                }
                Some(Comparison::Differs(how)) => {
                    differences.push(format!("`{port}` differs from a rerun: {how}"));
                    checked.corrected.insert(port, path);
                }
            }
        }
        checked.is_recomputed = true;
        checked.verdict = if !differences.is_empty() {
            Verdict::Fails(Code::Differs, differences.join("; "))
        } else if !figures.is_empty() {
            let message =
                format!("its figure `{}` is unverified: other code drew it", some_of(figures));
            Verdict::Unchecked(Reason::OtherCode, message)
        } else {
            Verdict::Holds(status, (!close.is_empty()).then(|| close.join("; ")))
        };
        Ok(checked)
    }

    /// Compares bytes, and then values. Gives nothing if the bytes are the same.
    fn compare_output(
        &self,
        index: usize,
        port: &str,
        output: &Output,
        made: &Path,
    ) -> io::Result<Option<Comparison>> {
        let Some(how) = compare::bytes(&output.artifact, self.bundle.manifest(), made) else {
            return Ok(None);
        };
        let (node, recorded) =
            (self.bundle.planned(index), self.bundle.artifacts.path(&output.artifact)?);
        let is_exact =
            node.declaration().is_none_or(|declaration| declaration.level <= Level::Results);
        let by_kind = match &node.work {
            Work::Kind { configured, .. } => configured.compare(port, &recorded, made),
            _ => Ok(None),
        };
        let is_file =
            fs::symlink_metadata(made).is_ok_and(|made| made.is_file()) && recorded.is_file();
        Ok(Some(match by_kind {
            Ok(Some(Comparison::WithinTolerance(size))) if is_exact => Comparison::Differs(size),
            Ok(Some(comparison)) => comparison,
            Ok(None) => is_file
                .then(|| compare::values(output, &recorded, made))
                .flatten()
                .unwrap_or(Comparison::Differs(how)),
            Err(error) => Comparison::Differs(error.to_string()),
        }))
    }
}

fn last_line(log: &Path) -> io::Result<String> {
    let (mut file, mut end) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(300)))?;
    file.take(300).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).trim_end().lines().last().unwrap_or_default().to_owned())
}

/// Whether a kind's output is a picture or a page, whose bytes a later release may change.
fn is_drawn(port: &str, output: &Output) -> bool {
    let is_page = [".html", ".gif", ".png"].iter().any(|ending| port.ends_with(ending));
    output.port_type == PortType::Figure || output.port_type == PortType::File && is_page
}
