//! The names that have a meaning in a bundle.

/// What the run was.
pub const MANIFEST: &str = "manifest.json";
/// The plan, as it was written.
pub const PLAN: &str = "plan.yaml";
/// The numbers and the verdict.
pub const SUMMARY: &str = "summary.json";
/// The page for people to read.
pub const REPORT: &str = "report.html";
/// How the run went.
pub const RECEIPT: &str = "receipt.json";
/// The programs and packages that its commands ran with.
pub const ENVIRONMENT: &str = "environment.json";
/// The pre-registration of a frozen run.
pub const LOCK: &str = "plan.lock";
/// An outside authority's time stamp of the lock.
pub const TIMESTAMP: &str = "plan.lock.tsr";
/// The list of files that were left out.
pub const WITHHELD: &str = "withheld.json";
/// The digest of every file but itself and the signatures.
pub const SUMS: &str = "B3SUMS";
/// The folder of signatures, with its slash.
pub const SIGNATURES: &str = "signatures/";

/// Every document that a bundle may hold.
pub const DOCUMENTS: [&str; 10] =
    [MANIFEST, PLAN, SUMMARY, REPORT, RECEIPT, ENVIRONMENT, LOCK, TIMESTAMP, WITHHELD, SUMS];

const LITTER_FOLDERS: [&str; 2] = [".git", "__MACOSX"];
const LITTER_FILES: [&str; 8] = [
    ".DS_Store",
    ".directory",
    ".gitattributes",
    ".gitignore",
    ".gitkeep",
    ".localized",
    "Thumbs.db",
    "desktop.ini",
];

/// Whether a desktop or a git checkout leaves files of this name behind. A file that the manifest
/// lists is never litter, whatever its name.
pub fn is_litter(name: &str) -> bool {
    let last = name.rsplit('/').next().unwrap_or(name);
    litter_folder(name).is_some() || LITTER_FILES.contains(&last) || last.starts_with("._")
}

/// The folder of litter, at the top of the bundle, that `name` is or lies in.
pub(crate) fn litter_folder(name: &str) -> Option<&str> {
    name.split('/').next().filter(|top| LITTER_FOLDERS.contains(top))
}
