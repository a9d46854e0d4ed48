//! The one rule that tells the auditor's own troubles from findings about the bundle.
//!
//! Errors reach the audit as text, through kinds, file readers and commands, and some swallow
//! theirs. So a finding that comes of reading or rerunning stands only if it names no failure of
//! this machine, and the machine has room to work. A forger who imitates such a failure gets exit
//! code 3, as by withholding a file.

use std::io::{self, Write};

use rustix::io::Errno;

use crate::report::{Code, Reason, Report, Status};

/// Whether the text of an error says that this machine failed or ran short.
pub fn blames_machine(message: &str) -> bool {
    const SHORTAGES: [Errno; 5] =
        [Errno::NOSPC, Errno::DQUOT, Errno::MFILE, Errno::NFILE, Errno::NOMEM];
    const FAILURES: [Errno; 7] = [
        Errno::IO,
        Errno::ACCESS,
        Errno::PERM,
        Errno::ROFS,
        Errno::STALE,
        Errno::AGAIN,
        Errno::FBIG,
    ];
    let text = |errno: &Errno| io::Error::from(*errno).to_string();
    // Other programs print these without their number.
    let is_named = |text: String| message.contains(text.split(" (").next().unwrap_or(&text));
    SHORTAGES.iter().map(text).any(is_named)
        || FAILURES.iter().any(|errno| message.contains(&text(errno)))
        || message.contains("when memory runs out")
}

/// Why reruns cannot be relied on just now: no room in `TMPDIR`, or too few files may be opened.
pub(crate) fn shortage() -> Option<String> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let probe = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(&vec![1; 256 << 10])?;
        (0..16 + 4 * cores).map(|_| file.try_clone()).collect::<io::Result<Vec<_>>>()
    };
    probe().err().map(|error| format!("this machine has no room to work: {error}"))
}

/// Moves the findings that this machine may have caused among the things that were not checked.
pub(crate) fn excuse(report: &mut Report) {
    let is_of_rerun = |code| {
        use Code::{Differs, Invariant, Page, RerunFailed, Summary};
        matches!(code, Invariant | Differs | RerunFailed | Summary | Page)
    };
    let is_of_reading =
        |code| matches!(code, Code::Unreadable | Code::Signature | Code::WithheldList);
    let has_rerun_finding = report.findings.iter().any(|it| is_of_rerun(it.code));
    let mut suspects =
        report.findings.iter().filter(|it| is_of_rerun(it.code) || is_of_reading(it.code));
    let is_troubled = suspects.any(|it| blames_machine(&it.message))
        || report.unchecked.iter().any(|gap| gap.reason == Reason::Machine);
    let shortage = (has_rerun_finding && !is_troubled).then(shortage).flatten();
    if !is_troubled && shortage.is_none() {
        return;
    }
    // One rerun that was cut short misleads all that were compared after it.
    let excused = report.findings.extract_if(.., |it| {
        is_of_rerun(it.code) || is_of_reading(it.code) && blames_machine(&it.message)
    });
    for finding in Vec::from_iter(excused) {
        let message = match blames_machine(&finding.message) {
            true => &finding.message,
            false => shortage.as_deref().unwrap_or("this machine failed during the audit"),
        };
        report.leave(Reason::Machine, &finding.subject, message);
    }
    for node in report.nodes.iter_mut().filter(|node| node.status >= Status::Blocked) {
        node.status = Status::Unchecked;
    }
    (report.metrics, report.gates, report.tables, report.exposures) = Default::default();
    (report.passed, report.recorded_passed) = (None, None);
}
