//! Runs one node again, and compares what it makes with what the bundle records.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use arbiter_artifacts::manifest::{Output, Phase};
use arbiter_artifacts::{PortType, shortened};
use arbiter_exec::machine::probe;
use arbiter_exec::{Action, CommandError, ExecError, Executor, Files, Local};
use arbiter_plan::{Outside, Work};
use arbiter_stage::{Comparison, Context, Level, Progress, Segment, StageError};
use tempfile::TempDir;

use crate::report::{Code, Reason, Segments, Status, some_of};
use crate::verified::{Instead, RecordedInputs};
use crate::{AuditError, Options, Verified, compare, environment, trouble};

/// What a check of one node came to.
pub(crate) enum Verdict {
    /// Nothing more is to be reported. A match within tolerance comes with its size.
    Holds(Status, Option<String>),
    /// It reruns differently, as the errata of its revision allow.
    Superseded(String),
    Unchecked(Reason, String),
    Fails(Code, String),
}

/// What became of one node.
pub(crate) struct Checked {
    pub verdict: Verdict,
    /// Whether the audit computed its outputs, and every metric that they were computed from.
    pub is_recomputed: bool,
    /// The recomputed outputs by port, where they are not the recorded ones.
    pub corrected: Files,
    /// Holds those files.
    pub _scratch: Option<TempDir>,
    /// The ports that a rerun wrote.
    pub compared: Vec<String>,
    /// The segments that stand in for a whole rerun.
    pub segments: Option<Segments>,
}

impl From<Verdict> for Checked {
    fn from(verdict: Verdict) -> Self {
        let (corrected, _scratch, compared, segments) = Default::default();
        Self { verdict, is_recomputed: false, corrected, _scratch, compared, segments }
    }
}

pub(crate) struct Rerun<'a> {
    pub bundle: &'a Verified<'a>,
    pub options: &'a Options,
    /// The cores for each node.
    pub cores: usize,
    /// The number of the segment to rerun, if not the whole node.
    pub segment: Option<usize>,
}

/// Lets a kind hear the auditor's request to stop, without mixing its progress with the audit's.
struct StopOnly(Arc<dyn Progress>);

impl Progress for StopOnly {
    fn interrupted(&self) -> bool {
        self.0.interrupted()
    }
}

impl Rerun<'_> {
    pub fn stop_if_asked(&self) -> Result<(), AuditError> {
        if self.options.monitor.interrupted() { Err(AuditError::Interrupted) } else { Ok(()) }
    }

    fn action(&self, index: usize) -> Action {
        Action {
            device: self.options.device.clone(),
            cores: self.cores,
            ..self.bundle.action(index)
        }
    }

    fn monitor(&self) -> Arc<dyn Progress> {
        Arc::new(StopOnly(self.options.monitor.clone()))
    }

    /// What a kind sees when its recorded outputs are checked.
    pub fn context(&self, index: usize) -> io::Result<Context> {
        let mut context = self.action(index).context(&self.bundle.inputs(index, &|_, _| None))?;
        context.monitor = self.monitor();
        Ok(context)
    }

    /// Where a node's recorded outputs are, by port.
    pub fn recorded(&self, index: usize) -> io::Result<Files> {
        let outputs = self.bundle.manifest().nodes[index].outputs.iter();
        let path = |output: &Output| self.bundle.artifacts.path(&output.artifact);
        outputs.map(|(port, output)| Ok((port.clone(), path(output)?))).collect()
    }

    /// Reruns a node whose inputs and outputs are all at hand.
    pub fn node(&self, index: usize, instead: Instead) -> Result<Checked, AuditError> {
        let (node, recorded) = (self.bundle.planned(index), &self.bundle.manifest().nodes[index]);
        let unchecked = |reason, message: String| Ok(Verdict::Unchecked(reason, message).into());
        if let Some(reason) = node.declaration().and_then(|declaration| declaration.unavailable) {
            return unchecked(Reason::Unavailable, reason.to_owned());
        }
        let runs_a_program = node.runs_a_program();
        if runs_a_program && !self.options.allow_commands {
            let message = "it runs a program that the bundle names, which needs --allow-commands";
            return unchecked(Reason::NeedsCommands, message.to_owned());
        }
        let scratch = self.bundle.artifacts.scratch()?;
        let (mut action, mut others) = (self.action(index), Vec::new());
        for (name, outside) in &node.outside {
            let found =
                probe(node, outside, scratch.path(), &|| self.options.monitor.interrupted());
            match (
                found.filter(|(digest, _)| recorded.recipe.outside.get(name) == Some(digest)),
                outside,
            ) {
                (Some((_, Some(path))), Outside::Program { param, .. }) => {
                    drop(action.programs.insert(param.clone(), path))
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
        let inputs = self.bundle.inputs(index, instead);
        let mut local = Local::new(&node.work, inputs, scratch.path(), self.monitor());
        if let Some(number) = self.segment {
            local.segment = Some(Segment { number, recorded: self.recorded(index)? });
        }
        let made = execute(&local, &action)?;
        let traces = local.traces.take();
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
        // Its files may be what has filled the disk, so this is asked before they are removed.
        if let Verdict::Fails(..) = checked.verdict
            && let Some(shortage) = trouble::shortage()
        {
            return unchecked(Reason::Machine, shortage);
        }
        // With other tools a command may honestly give other bytes; if it gives the same, all is well.
        if let (Verdict::Fails(_, message), false) = (&checked.verdict, others.is_empty()) {
            let message = format!("{} is not as recorded here, and {message}", some_of(others));
            return unchecked(Reason::OtherProgram, message);
        }
        if let (Verdict::Fails(_, message), true) = (&checked.verdict, runs_a_program) {
            let unmet =
                environment::unmet(&self.bundle.files, (node, &action), scratch.path(), traces);
            if !unmet.is_empty() {
                let unmet = some_of(unmet.iter().map(ToString::to_string));
                let message = format!("its environment is another here ({unmet}), and {message}");
                return unchecked(Reason::OtherProgram, message);
            }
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

    fn compare(&self, index: usize, made: Files) -> Result<Checked, AuditError> {
        let (node, recorded) = (self.bundle.planned(index), &self.bundle.manifest().nodes[index]);
        let mut checked = Checked::from(Verdict::Holds(Status::Identical, None));
        checked.compared = made.keys().cloned().collect();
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

/// The outputs, or why the node failed. The outer error is the auditor's own trouble.
fn execute(
    local: &Local<RecordedInputs>,
    action: &Action,
) -> Result<Result<Files, StageError>, AuditError> {
    let error = match local.execute(action) {
        Ok(files) => return Ok(Ok(files)),
        Err(ExecError::Kind(error)) => return Ok(Err(error)),
        Err(ExecError::Input(error) | ExecError::Command(CommandError::Io(error))) => {
            return Err(error.into());
        }
        Err(ExecError::Command(error @ CommandError::NoSecret(_))) => {
            return Err(AuditError::call(format!("node `{}`: {error}", action.node), None));
        }
        Err(ExecError::Command(error)) => error,
    };
    let last = local.command().and_then(|it| arbiter_exec::tail(it.log, 1).ok()?.pop());
    let last = last.map(|last| format!(", after printing `{}`", shortened(&last, 300)));
    Ok(Err(StageError::new(format!("{error}{}", last.unwrap_or_default()))))
}

/// Whether a kind's output is a picture or a page, whose bytes a later release may change.
fn is_drawn(port: &str, output: &Output) -> bool {
    let is_page = [".html", ".gif", ".png"].iter().any(|ending| port.ends_with(ending));
    output.port_type == PortType::Figure || output.port_type == PortType::File && is_page
}
