//! The processes that outlive a command's shell, as Linux's `/proc` shows them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use arbiter_artifacts::shortened;

/// A process that lives on.
#[derive(Clone, Debug)]
pub(crate) struct Leftover {
    pub id: i32,
    pub program: String,
    /// Whether it has an output open for writing, or names `out/` and so may yet open one.
    pub is_writer: bool,
}

fn entry(id: i32, name: &str) -> PathBuf {
    format!("/proc/{id}/{name}").into()
}

impl Leftover {
    /// The process with this id, unless it has ended. `outputs` is a path without links.
    pub fn of(id: i32, outputs: &Path) -> Option<Self> {
        // What has ended and is not yet waited for has no arguments.
        let arguments = fs::read(entry(id, "cmdline")).ok().filter(|it| !it.is_empty())?;
        let arguments = String::from_utf8_lossy(&arguments);
        let mut words = arguments.split(|it: char| !it.is_alphanumeric() && !"/_-.".contains(it));
        let names_outputs = words.any(|word| {
            Path::new(word).starts_with(outputs)
                || word.trim_start_matches("./").starts_with("out/")
        });
        let program = shortened(arguments.split('\0').next()?, 80).to_string();
        Some(Self { id, program, is_writer: names_outputs || writes_in(id, outputs) })
    }

    /// Where a tree is not watched: every process with its `mark` among its variables, or with an
    /// output open for writing.
    pub fn search(mark: &str, outputs: &Path) -> Vec<Self> {
        let ids = fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = ids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let belongs = |id: &i32| {
            let variables = fs::read(entry(*id, "environ")).unwrap_or_default();
            variables.split(|byte| *byte == 0).any(|it| it == mark.as_bytes())
                || fs::read_link(entry(*id, "cwd")).is_ok_and(|it| outputs.starts_with(it))
                    && writes_in(*id, outputs)
        };
        ids.filter(belongs).filter_map(|id| Self::of(id, outputs)).collect()
    }
}

fn writes_in(id: i32, outputs: &Path) -> bool {
    // The link of an open file has the permissions with which the file was opened.
    let is_written = |link: &fs::DirEntry| {
        fs::read_link(link.path()).is_ok_and(|file| file.starts_with(outputs))
            && link.metadata().is_ok_and(|found| found.permissions().mode() & 0o200 != 0)
    };
    let is_shared =
        |line: &str| line.contains(" rw-s ") && line.contains(&*outputs.to_string_lossy());
    fs::read_dir(entry(id, "fd")).into_iter().flatten().flatten().any(|link| is_written(&link))
        || fs::read_to_string(entry(id, "maps")).is_ok_and(|maps| maps.lines().any(is_shared))
}
