//! A script that succeeds only if all of it does: every line, every part of a pipe, every job.
//!
//! `set -o pipefail` would not do. Not every `/bin/sh` has it, and it takes `sort | head` for a
//! failure, so that `sort | head && next` skips `next`.

mod rewrite;
mod words;

use std::path::Path;

use arbiter_artifacts::shortened;
use rewrite::Rewriter;

/// The files whose text decides what a script does.
pub(crate) const SOURCES: [&str; 4] = [
    include_str!("mod.rs"),
    include_str!("prelude.sh"),
    include_str!("rewrite.rs"),
    include_str!("words.rs"),
];

/// For what is beyond POSIX's grammar. A shell that can run it has `pipefail`.
const PIPEFAIL: &str = "if (set -o pipefail) 2>/dev/null; then set -o pipefail; fi; ";

pub(crate) struct Strict<'a> {
    original: &'a str,
    /// The text for the shell. `prelude.sh` says which arguments it takes.
    pub text: String,
    programs: Vec<(&'a str, usize)>,
}

impl<'a> Strict<'a> {
    pub fn of(original: &'a str) -> Self {
        let prelude = SOURCES[1].lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let (script, programs) = Rewriter::rewrite(original)
            .unwrap_or_else(|| (format!("{PIPEFAIL}{original}"), Vec::new()));
        let text = prelude.flat_map(|line| [line, " "]).chain([script.as_str()]).collect();
        Self { original, text, programs }
    }

    /// The program whose failure made the script exit with `status`, and its line if there are several.
    pub fn culprit(&self, failures: &Path, status: i32) -> Option<String> {
        let last = crate::log::tail(failures, 1).ok()?.pop()?;
        let number = last.strip_prefix(&format!("{status} "))?.parse::<usize>().ok()?;
        let (program, at) = self.programs.get(number)?;
        let name = format!("`{}`", shortened(program, 80));
        if !self.original.trim().contains('\n') {
            return Some(name);
        }
        Some(format!("{name} in line {}", self.original[..*at].matches('\n').count() + 1))
    }
}
