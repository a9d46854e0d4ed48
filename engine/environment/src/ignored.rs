//! What programs read that is no dependency, because a rerun for it would surprise.

use arbiter_trace::Access;

/// The kernel's files, the machine's configuration, and the C runtime's data.
const FOLDERS: [&str; 22] = [
    "/dev",
    "/etc",
    "/proc",
    "/run",
    "/sys",
    "/usr/lib/locale",
    "/usr/lib/os-release",
    "/usr/lib/ssl",
    "/usr/lib/wsl",
    "/usr/share/ca-certificates",
    "/usr/share/glvnd",
    "/usr/share/locale",
    "/usr/share/locale-langpack",
    "/usr/share/terminfo",
    "/usr/share/vulkan",
    "/var/cache/fontconfig",
    "/var/cache/ldconfig",
    "/var/cache/man",
    "/var/cache/nscd",
    "/var/db/nscd",
    "/var/lib/sss",
    "/var/run",
];

/// Where data is staged in memory, and how the names start that libraries share there.
const SHARED_MEMORY: &str = "/dev/shm/";
const SHARED_BY_LIBRARIES: [&str; 5] = ["__KMP_", "cuda", "lttng-", "rocm_smi", "sem."];

/// Caches, wherever they lie.
const CACHES: [&str; 11] = [
    "/.cache/fontconfig/",
    "/.cache/matplotlib/",
    "/.cache/pip/",
    "/.cache/uv/interpreter-",
    "/.cache/uv/simple-",
    "/.nv/",
    "/.triton/",
    "/gconv/",
    "/glibc-hwcaps/",
    "/terminfo/",
    "/zoneinfo/UTC",
];

/// Names that are passed over in paths and in listings.
const LITTER: [&str; 8] = [
    ".DS_Store",
    ".arbiter",
    ".ipynb_checkpoints",
    ".lock",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    "__pycache__",
];

/// The libraries of the C runtime, before their `.so`.
const RUNTIME: [&str; 13] = [
    "libanl",
    "libc",
    "libdl",
    "libgcc_s",
    "libm",
    "libmvec",
    "libnsl",
    "libpthread",
    "libresolv",
    "librt",
    "libselinux",
    "libstdc++",
    "libutil",
];

/// How the other libraries of the C runtime start, and those of GPU drivers.
const DRIVERS: [&str; 14] = [
    "ld-linux",
    "ld-musl",
    "libcuda.",
    "libcudadebugger",
    "libdrm",
    "libhsa-runtime",
    "libnss_",
    "libnvcuvid",
    "libnvidia-",
    "libnvoptix",
    "libEGL_",
    "libGLX_",
    "libvulkan",
    "libze_",
];

/// What every Python of a virtual environment loads at its start, whatever it imports.
const HOOKS: [&str; 4] =
    ["_distutils_hack", "_virtualenv.pth", "_virtualenv.py", "distutils-precedence.pth"];

/// Where the system keeps its programs and libraries.
const SYSTEM: [&str; 5] = ["/bin", "/lib", "/lib64", "/sbin", "/usr"];

fn is_in(path: &str, folders: &[&str]) -> bool {
    let below = |folder: &&str| path.strip_prefix(folder);
    folders.iter().filter_map(below).any(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether an absolute path is the operating system's, and so alike on many machines.
pub(crate) fn is_system(path: &str) -> bool {
    is_in(path, &SYSTEM)
}

pub(crate) fn is_litter(name: &str) -> bool {
    LITTER.contains(&name) || name.ends_with(".swp") || name.starts_with(".nfs")
}

/// A shared library's name up to its `.so`.
pub(crate) fn library(path: &str) -> Option<&str> {
    let name = path.rsplit('/').next()?;
    name.split_once(".so.").map(|(stem, _)| stem).or_else(|| name.strip_suffix(".so"))
}

/// Whether nothing that a program does with this absolute path makes a dependency. A credential is
/// none, as a secret's value is in no key.
pub(crate) fn is_ignored(path: &str) -> bool {
    let is_runtime = |stem: &str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        RUNTIME.contains(&stem) || DRIVERS.iter().any(|start| name.starts_with(start))
    };
    let is_staged = |name: &str| !SHARED_BY_LIBRARIES.iter().any(|it| name.starts_with(it));
    // Fedora and its relatives mount removable disks in `/run/media`.
    let is_data =
        path.starts_with("/run/media/") || path.strip_prefix(SHARED_MEMORY).is_some_and(is_staged);
    is_in(path, &FOLDERS) && !is_data
        || path.split('/').any(|name| is_litter(name) || HOOKS.contains(&name))
        || library(path).is_some_and(is_runtime)
        || CACHES.iter().any(|cache| path.contains(cache))
        || is_credential(path)
}

/// Whether it is a vain search in shared memory, as libraries make under names of chance.
pub(crate) fn is_probe(path: &str, access: &Access) -> bool {
    path.starts_with(SHARED_MEMORY) && access.before.is_none() && !access.written
}

/// Only its own name and its folder's are asked, since a virtual environment is often called `.env`.
fn is_credential(path: &str) -> bool {
    let mut names = path.rsplit('/');
    let (name, folder) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
    let holds = arbiter_secrets::is_credential_path;
    !name.ends_with(".env") && holds(name) || !folder.ends_with(".env") && holds(folder)
}
