//! Installed R packages, each of which is a folder of a library.

use std::path::Path;

use arbiter_artifacts::Digest;

use super::{field, read};
use crate::fact::name;

pub const MANAGER: &str = "r";
/// R itself counts as this package.
pub const ITSELF: &str = "base";
/// Prints the version, and then each library.
pub const QUESTION: [&str; 3] =
    ["--default-packages=base", "-e", "writeLines(c(format(getRversion()), .libPaths()))"];

pub fn is_interpreter(program: &Path) -> bool {
    matches!(name(program), "R" | "Rscript")
}

/// The version of the package that is installed in this folder, if one is. One that came from no
/// repository has a mark of its code, since its version may stand for any.
pub fn version(folder: &Path) -> Option<String> {
    folder.join("Meta/package.rds").is_file().then_some(())?;
    let description = read(&folder.join("DESCRIPTION"));
    let stated = field(&description, "Version")?;
    let origins = ["Repository", "Priority", "biocViews"];
    if origins.iter().any(|origin| field(&description, origin).is_some()) {
        return Some(stated.to_owned());
    }
    Some(match Digest::of_file(&folder.join(format!("R/{}.rdb", name(folder)))) {
        Ok((code, _)) => format!("{stated}+local.{:.8}", code.short()),
        Err(_) => stated.to_owned(),
    })
}

/// Whether a file of a package, named from its folder, is written anew by each installation.
pub fn is_metadata(file: &str) -> bool {
    file.is_empty() || file == "DESCRIPTION" || file.starts_with("Meta")
}
