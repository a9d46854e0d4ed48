//! How far a file's status can be trusted to show that it was written to.

use std::fs::File;

/// What a file lies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Medium {
    /// A disk of this machine.
    Disk,
    /// Memory, where writing through a map never changes a file's times.
    Memory,
    /// Anything else, which other machines may write to.
    Shared,
}

impl Medium {
    #[cfg(target_os = "linux")]
    pub fn of(file: &File) -> Self {
        // ext4, XFS, Btrfs, overlayfs, ZFS and F2FS; then tmpfs and ramfs.
        match rustix::fs::fstatfs(file).map(|found| found.f_type as u32) {
            Ok(0xEF53 | 0x5846_5342 | 0x9123_683E | 0x794C_7630 | 0x2FC1_2FC1 | 0xF2F5_2010) => {
                Self::Disk
            }
            Ok(0x0102_1994 | 0x8584_58F6) => Self::Memory,
            _ => Self::Shared,
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(_: &File) -> Self {
        Self::Shared
    }
}

/// Whether no process is known to have the file open for writing, or mapped so. Only then does Linux
/// grant a lease for reading.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn has_no_writer(file: &File) -> bool {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    let file = file.as_raw_fd();
    // SAFETY: these requests take no pointer. A writer that comes between the last two makes the
    // system send us a signal, which is therefore one that does nothing.
    unsafe {
        libc::fcntl(file, F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file, libc::F_SETLEASE, libc::F_RDLCK) == 0
            && libc::fcntl(file, libc::F_SETLEASE, libc::F_UNLCK) == 0
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn has_no_writer(_: &File) -> bool {
    false
}
