//! Replays nodes segment by segment: all of them in parallel, or a few drawn at random.
//!
//! A segment starts from what the bundle records for the one before, so each can be checked alone.
//! The draw is made after the bundle's bytes are fixed, and nothing in the bundle has a say in it.

use std::collections::BTreeSet;

use arbiter_plan::Work;
use arbiter_stage::{Level, Stream};

use crate::parallel::in_parallel;
use crate::report::{Code, Report, Segments, Status, some_of};
use crate::rerun::{Checked, Rerun, Verdict};
use crate::{AuditError, Options, Verified};

pub(crate) fn check_options(options: &Options) -> Result<(), AuditError> {
    if options.spot.is_some() && options.level < Level::Replay {
        let message =
            format!("level `{}` replays no training, so `--spot` has no use", options.level);
        return Err(AuditError::call(message, "add `--level replay`".to_owned()));
    }
    Ok(())
}

/// Reruns a node, unless it has several segments: then it draws those that [`replay`] is to rerun.
pub(crate) fn rerun_or_draw(rerun: &Rerun, index: usize) -> Result<Checked, AuditError> {
    // What level `results` reruns is cheap, and always rerun whole. So is a node whose segments
    // cannot be counted, which then says what is wrong with it.
    let total = match &rerun.bundle.planned(index).work {
        Work::Kind { configured, declaration, .. } if declaration.level > Level::Results => {
            configured.segments(&rerun.context(index)?).unwrap_or(1)
        }
        _ => 1,
    };
    if total <= 1 {
        return rerun.node(index, &|_, _| None);
    }
    let mut replayed: Vec<usize> = (1..=total).collect();
    if let Some(count) = rerun.options.spot {
        let seed = rerun.options.spot_seed.map_or_else(getrandom::u64, Ok).map_err(|error| {
            AuditError::call(format!("the system gives no random numbers: {error}"), None)
        })?;
        Stream::new(seed, "segments", index as u64).shuffle(&mut replayed);
        replayed.truncate(count.get());
        replayed.sort_unstable();
    }
    let chance = replayed.len() as f64 / total as f64;
    let segments = Some(Segments { replayed, total, chance });
    Ok(Checked { segments, ..Verdict::Holds(Status::InvariantsHold, None).into() })
}

/// Reruns the segments that were drawn, of all nodes together, and settles those nodes.
pub(crate) fn replay(
    bundle: &Verified,
    options: &Options,
    checked: &mut [Checked],
    report: &mut Report,
) -> Result<(), AuditError> {
    let mut jobs = Vec::new();
    for (index, node) in checked.iter().enumerate() {
        jobs.extend(node.segments.iter().flat_map(|it| &it.replayed).map(|it| (index, *it)));
    }
    if jobs.is_empty() {
        if options.spot.is_some() {
            report.note("`--spot` left nothing out, since no node that was rerun has segments");
        }
        return Ok(());
    }
    // One segment may need all of a GPU's memory.
    let threads = if options.device == "cpu" { options.cores.clamp(1, jobs.len()) } else { 1 };
    let cores = (options.cores / threads).max(1);
    let results = in_parallel(jobs.len(), threads, options, |job| {
        let (index, number) = jobs[job];
        let rerun = Rerun { bundle, options, cores, segment: Some(number) };
        // What it wrote is dropped. It started from a recorded state, so where it differs it does
        // not show the true outputs either, and nothing downstream may be recomputed from it.
        let Checked { verdict, compared, .. } = rerun.node(index, &|_, _| None)?;
        Ok(Replayed { number, verdict, compared })
    })?;
    let mut results = results.into_iter();
    for (node, recorded) in checked.iter_mut().zip(&bundle.manifest().nodes) {
        let Some(segments) = node.segments.take() else { continue };
        let replayed = results.by_ref().take(segments.replayed.len()).collect();
        node.verdict = settle(&segments, replayed, recorded.outputs.keys());
        node.is_recomputed = segments.is_whole() && matches!(node.verdict, Verdict::Holds(..));
        node.segments = Some(segments).filter(|_| !matches!(node.verdict, Verdict::Unchecked(..)));
    }
    Ok(())
}

struct Replayed {
    number: usize,
    verdict: Verdict,
    compared: Vec<String>,
}

/// A node's verdict is that of the first of its worst segments.
fn settle<'a>(
    segments: &Segments,
    mut replayed: Vec<Replayed>,
    mut ports: impl Iterator<Item = &'a String>,
) -> Verdict {
    let status = |it: &Replayed| match it.verdict {
        Verdict::Holds(status, _) => status,
        Verdict::Superseded(_) => Status::Superseded,
        Verdict::Unchecked(..) => Status::Unchecked,
        Verdict::Fails(..) => Status::Failed,
    };
    let compared: BTreeSet<_> = replayed.iter().flat_map(|it| it.compared.clone()).collect();
    let worst = replayed.iter().map(status).max();
    replayed.retain(|it| Some(status(it)) == worst);
    let Replayed { number, verdict, .. } = replayed.remove(0);
    let mut place = format!("in segment {number} of {}", segments.total);
    if !replayed.is_empty() {
        place += &format!(" (and in {})", some_of(replayed.iter().map(|it| it.number.to_string())));
    }
    match verdict {
        Verdict::Fails(code, how) => Verdict::Fails(code, format!("{place}, {how}")),
        Verdict::Holds(status, Some(size)) => {
            Verdict::Holds(status, Some(format!("{place}, {size}")))
        }
        Verdict::Holds(..) if !segments.is_whole() => Verdict::Holds(Status::SpotChecked, None),
        Verdict::Holds(..) if let Some(port) = ports.find(|port| !compared.contains(*port)) => {
            Verdict::Fails(Code::RerunFailed, format!("no segment writes its output `{port}`"))
        }
        verdict => verdict,
    }
}
