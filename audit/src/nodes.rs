//! From level `results` on: invariants and reruns.
//!
//! Every node is first checked against the inputs that the bundle records, so all can be checked at
//! once. If some output turns out to be wrong, what follows it is then recomputed from the right
//! values. That gives the true verdict, and clears nodes whose only fault was to read a forgery.
//! Below a superseded score the same step gives today's numbers.

use std::collections::BTreeSet;

use arbiter_artifacts::manifest::Phase;
use arbiter_artifacts::{PortType, Read};
use arbiter_plan::Work;
use arbiter_stage::{Level, StageError};

use crate::artifacts::Absent;
use crate::parallel::in_parallel;
use crate::report::{Code, NodeReport, Reason, Report, Status, line, some_of};
use crate::rerun::{Checked, Rerun, Verdict};
use crate::{AuditError, Options, Verified, segments};

pub(crate) fn check(
    bundle: &Verified,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<Checked>, AuditError> {
    let levels = levels(bundle, options)?;
    let is_wide = |index: &usize| {
        let declaration = bundle.planned(*index).declaration();
        declaration.is_some_and(|it| it.level <= levels[*index] && it.level > Level::Results)
    };
    // Nodes share out the cores, unless there are too few long ones to fill them.
    let cores = (options.cores / (0..levels.len()).filter(is_wide).count().max(1)).max(1);
    let rerun = Rerun { bundle, options, cores, segment: None };
    let mut checked = if options.level == Level::Bytes {
        (0..levels.len()).map(|index| check_node(&rerun, index, Level::Bytes)).collect()
    } else {
        let check = |index| check_node(&rerun, index, levels[index]);
        in_parallel(levels.len(), options.cores, options, check)
    }?;
    segments::replay(bundle, options, &mut checked, report)?;
    for index in 0..checked.len() {
        follow_sources(&rerun, index, &mut checked)?;
    }
    let mut noted = BTreeSet::new();
    for (index, (node, checked)) in bundle.manifest().nodes.iter().zip(&checked).enumerate() {
        if let Verdict::Holds(Status::InvariantsHold | Status::Hashed, _) = checked.verdict
            && let Some(errata) = bundle.errata(index).filter(|it| noted.insert(it.clone()))
        {
            report.note(format!("this level does not rerun {}, and {errata}", node.name));
        }
        let (status, detail) = match &checked.verdict {
            Verdict::Holds(Status::WithinTolerance, Some(size)) => {
                let message = format!("a rerun is close to it, and not equal: {size}");
                report.leave(Reason::WithinTolerance, &node.name, message);
                (Status::WithinTolerance, Some(line(size)))
            }
            Verdict::Superseded(message) => {
                report.leave(Reason::Superseded, &node.name, message);
                (Status::Superseded, None)
            }
            Verdict::Holds(status, detail) => (*status, detail.as_deref().map(line)),
            Verdict::Unchecked(reason, message) => {
                report.leave(*reason, &node.name, message);
                (Status::Unchecked, None)
            }
            Verdict::Fails(code, message) => {
                report.find(*code, &node.name, message);
                (Status::Failed, None)
            }
        };
        let segments = checked.segments.clone();
        report.nodes.push(NodeReport { name: line(&node.name), status, detail, segments });
    }
    Ok(checked)
}

/// The level that each node is taken to.
fn levels(bundle: &Verified, options: &Options) -> Result<Vec<Level>, AuditError> {
    let structure = &bundle.structure;
    let chosen = structure.graph.named(&options.nodes);
    let chosen = chosen.map_err(|error| AuditError::call(&error, error.hint.clone()))?;
    for (index, node) in
        structure.graph.nodes.iter().enumerate().filter(|(index, _)| chosen[*index])
    {
        if structure.planned.binary_search(&index).is_err() {
            return Err(AuditError::call(
                format!("node `{}` is not part of this partial run", node.name),
                None,
            ));
        }
        if let Some(level) = node.declaration().map(|it| it.level).filter(|it| *it > options.level)
        {
            let message = format!("level `{}` does not rerun node `{}`", options.level, node.name);
            return Err(AuditError::call(message, format!("add `--level {level}`")));
        }
    }
    let level = |index: &usize| match options.nodes.is_empty() || chosen[*index] {
        true => options.level,
        false => options.level.min(Level::Results),
    };
    Ok(structure.planned.iter().map(level).collect())
}

fn check_node(rerun: &Rerun, index: usize, level: Level) -> Result<Checked, AuditError> {
    let bundle = rerun.bundle;
    let (node, recorded) = (bundle.planned(index), &bundle.manifest().nodes[index]);
    let holds = |status| Ok(Verdict::Holds(status, None).into());
    // An unknown kind has been reported at level `bytes`.
    let Some(declaration) = node.declaration() else { return holds(Status::Unchecked) };
    let is_rerun = declaration.level <= level && level > Level::Bytes;
    let is_checked = is_rerun || (level > Level::Bytes && matches!(node.work, Work::Kind { .. }));
    let inputs = recorded.recipe.inputs.values().flat_map(Read::artifacts).filter(|_| is_checked);
    let mut needed = recorded.outputs.values().map(|output| &output.artifact).chain(inputs);
    match needed.try_for_each(|artifact| bundle.artifacts.require(artifact)) {
        Err(Absent::Faulty) => return holds(Status::Blocked),
        Err(Absent::Withheld(_)) if !is_checked => return holds(Status::Unchecked),
        Err(Absent::Withheld(name)) => {
            return Ok(Verdict::Unchecked(
                Reason::Withheld,
                format!("it needs the withheld {name}"),
            )
            .into());
        }
        Ok(()) => {}
    }
    let broken = match &node.work {
        Work::Kind { configured, .. } if is_checked => {
            let mut context = rerun.context(index)?;
            context.outputs = rerun.recorded(index)?;
            configured.check(&context)
        }
        _ => Ok(Vec::new()),
    };
    // Today's invariants may need a file that an earlier release did without, or read otherwise.
    let lacks_an_output = recorded.outputs.len() < node.outputs.len();
    let broken = match broken {
        Ok(broken) => broken,
        Err(error) if !lacks_an_output && !matches!(error, StageError::NewerRule(_)) => {
            vec![error.to_string()]
        }
        Err(_) if is_rerun => Vec::new(),
        Err(error) => {
            let message = format!("this build cannot check its invariants: {error}");
            return Ok(Verdict::Unchecked(Reason::NewerRule, message).into());
        }
    };
    rerun.stop_if_asked()?;
    // A broken invariant says more than a difference does. A cheap rerun still gives the true values.
    let mut checked = if is_rerun && (broken.is_empty() || declaration.level == Level::Results) {
        segments::rerun_or_draw(rerun, index)?
    } else {
        Verdict::Holds(if is_checked { Status::InvariantsHold } else { Status::Hashed }, None)
            .into()
    };
    if !broken.is_empty() {
        checked.verdict = Verdict::Fails(Code::Invariant, some_of(broken));
    }
    Ok(checked)
}

/// Revises what became of a node in the light of the nodes it reads, which are final.
fn follow_sources(rerun: &Rerun, index: usize, checked: &mut [Checked]) -> Result<(), AuditError> {
    let bundle = rerun.bundle;
    let (earlier, [this, ..]) = checked.split_at_mut(index) else { return Ok(()) };
    let node = bundle.planned(index);
    let sources =
        || node.edges().filter_map(|edge| Some((bundle.structure.source(edge)?, &edge.port)));
    let is_at_fault = |source: usize| {
        matches!(earlier[source].verdict, Verdict::Fails(..) | Verdict::Holds(Status::Blocked, _))
    };
    let reads_a_fault = sources().any(|(source, _)| is_at_fault(source));
    let was_rerun =
        this.is_recomputed || matches!(this.verdict, Verdict::Fails(Code::RerunFailed, _));
    if reads_a_fault
        && matches!(this.verdict, Verdict::Fails(Code::Invariant | Code::RerunFailed, _))
    {
        this.verdict = Verdict::Holds(Status::Blocked, None);
    }
    let corrected = |source: usize, port: &str| earlier[source].corrected.get(port).cloned();
    let is_cheap = node.declaration().is_some_and(|it| it.level == Level::Results);
    if was_rerun && is_cheap && sources().any(|(source, port)| corrected(source, port).is_some()) {
        let second = rerun.node(index, &corrected)?;
        let first = std::mem::replace(this, second).verdict;
        if !reads_a_fault {
            // It reads what an erratum has superseded, and answers only for the recorded inputs.
            this.verdict = first;
        } else if !matches!(this.verdict, Verdict::Holds(..)) {
            // If it follows from the forgery that it read, the fault is not its own.
            this.verdict = match first {
                Verdict::Holds(..) => Verdict::Holds(Status::Blocked, None),
                fault => fault,
            };
        }
    }
    this.is_recomputed &= sources().all(|(source, port)| {
        let recorded = &bundle.manifest().nodes[source];
        let is_result = |port_type| matches!(port_type, PortType::Metrics | PortType::Gates);
        let is_stated = bundle.planned(source).command().is_some();
        // What `select` passes on is of no type, and may be metrics.
        let is_result =
            recorded.phase == Phase::Report || is_result(recorded.outputs[port].port_type);
        earlier[source].is_recomputed || is_stated || !is_result
    });
    Ok(())
}
