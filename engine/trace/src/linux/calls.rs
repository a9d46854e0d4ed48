//! The system calls that are watched: what each does with its arguments, and the filter that stops
//! a process at them.

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_TRACE, c_long, sock_filter,
};

/// Which arguments name a file.
#[derive(Clone, Copy)]
pub(super) enum Name {
    /// This one is a path.
    Path(usize),
    /// This one is a folder's descriptor, and the next a path in it.
    At(usize),
    /// The first is a descriptor.
    Descriptor,
}

/// What a call does.
#[derive(Clone, Copy)]
pub(super) enum Call {
    /// Asks for the status.
    Status(Name),
    /// The same of a link itself: always, or if the flags in this argument say so.
    LinkStatus(Name, Option<usize>),
    /// Opens, with the flags in this argument.
    Open(Name, usize),
    /// Opens, with the flags at the start of the structure that the third argument points at.
    OpenHow,
    Execute(Name),
    List,
    /// Creates or removes a name.
    Write(Name),
    /// Cuts a file's bytes.
    Truncate(Name),
    /// Changes a file's mode, owner, times or attributes.
    Alter(Name),
    Rename(Name, Name),
    Link(Name, Name),
    Symlink(Name),
    /// Gives paths another meaning than they have for us.
    Remount,
    Debug,
}

use Call::{Alter, Execute, Link, LinkStatus, Open, Rename, Status, Symlink, Truncate, Write};
use Name::{At, Descriptor, Path};

/// These have one number on every architecture, and `libc` does not name them on all.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;

const COMMON: &[(c_long, Call)] = &[
    (libc::SYS_openat, Open(At(0), 2)),
    (libc::SYS_newfstatat, LinkStatus(At(0), Some(3))),
    (libc::SYS_statx, LinkStatus(At(0), Some(2))),
    (libc::SYS_getdents64, Call::List),
    (libc::SYS_openat2, Call::OpenHow),
    (libc::SYS_faccessat, Status(At(0))),
    (libc::SYS_faccessat2, Status(At(0))),
    (libc::SYS_readlinkat, Status(At(0))),
    (libc::SYS_chdir, Status(Path(0))),
    (libc::SYS_execve, Execute(Path(0))),
    (libc::SYS_execveat, Execute(At(0))),
    (libc::SYS_mkdirat, Write(At(0))),
    (libc::SYS_mknodat, Write(At(0))),
    (libc::SYS_unlinkat, Write(At(0))),
    (libc::SYS_truncate, Truncate(Path(0))),
    (libc::SYS_renameat, Rename(At(0), At(2))),
    (libc::SYS_renameat2, Rename(At(0), At(2))),
    (libc::SYS_linkat, Link(At(0), At(2))),
    (libc::SYS_symlinkat, Symlink(At(1))),
    (libc::SYS_fchmod, Alter(Descriptor)),
    (libc::SYS_fchown, Alter(Descriptor)),
    (libc::SYS_fsetxattr, Alter(Descriptor)),
    (libc::SYS_fchmodat, Alter(At(0))),
    (FCHMODAT2, Alter(At(0))),
    (libc::SYS_fchownat, Alter(At(0))),
    (libc::SYS_utimensat, Alter(At(0))),
    (libc::SYS_setxattr, Alter(Path(0))),
    (libc::SYS_lsetxattr, Alter(Path(0))),
    (SETXATTRAT, Alter(At(0))),
    (libc::SYS_chroot, Call::Remount),
    (libc::SYS_pivot_root, Call::Remount),
    (libc::SYS_mount, Call::Remount),
    (libc::SYS_move_mount, Call::Remount),
    (libc::SYS_setns, Call::Remount),
    (libc::SYS_open_by_handle_at, Call::Remount),
    (libc::SYS_ptrace, Call::Debug),
];

#[cfg(target_arch = "x86_64")]
const OLDER: &[(c_long, Call)] = &[
    (libc::SYS_open, Open(Path(0), 1)),
    (libc::SYS_stat, Status(Path(0))),
    (libc::SYS_lstat, LinkStatus(Path(0), None)),
    (libc::SYS_access, Status(Path(0))),
    (libc::SYS_readlink, Status(Path(0))),
    (libc::SYS_getdents, Call::List),
    (libc::SYS_creat, Truncate(Path(0))),
    (libc::SYS_mkdir, Write(Path(0))),
    (libc::SYS_mknod, Write(Path(0))),
    (libc::SYS_unlink, Write(Path(0))),
    (libc::SYS_rmdir, Write(Path(0))),
    (libc::SYS_rename, Rename(Path(0), Path(1))),
    (libc::SYS_link, Link(Path(0), Path(1))),
    (libc::SYS_symlink, Symlink(Path(1))),
    (libc::SYS_chmod, Alter(Path(0))),
    (libc::SYS_chown, Alter(Path(0))),
    (libc::SYS_lchown, Alter(Path(0))),
    (libc::SYS_utime, Alter(Path(0))),
    (libc::SYS_utimes, Alter(Path(0))),
    (libc::SYS_futimesat, Alter(At(0))),
];
#[cfg(target_arch = "aarch64")]
const OLDER: &[(c_long, Call)] = &[];

/// `AUDIT_ARCH_X86_64` or `AUDIT_ARCH_AARCH64`.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };
/// The calls of the x32 interface have this bit.
const X32: u32 = 0x4000_0000;

/// What the filter tells the tracer of a call in another architecture's numbering.
const FOREIGN: u32 = 0xFFFF;

/// The call of which the filter told the tracer `message`; none for another architecture's.
pub(super) fn call(message: u64) -> Option<Call> {
    COMMON.iter().chain(OLDER).nth(usize::try_from(message).ok()?).map(|(_, call)| *call)
}

/// The seccomp program. Its message to the tracer is the call's place in the tables above.
///
/// It is written out because `seccompiler` kills a program of another architecture, where we only
/// want to know that the trace has a gap.
pub(super) fn filter() -> Vec<sock_filter> {
    let op = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    // The offsets are those of `struct seccomp_data`.
    let load = |offset| op(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let argument = |index: u32| load(16 + 8 * index);
    let give = |action| op(BPF_RET, action, 0, 0);
    let jump = |test, value, if_so, if_not| op(BPF_JMP | test, value, if_so, if_not);
    let mut program = vec![
        load(4),
        jump(BPF_JEQ, ARCHITECTURE, 0, 2),
        load(0),
        jump(BPF_JGE, X32, 0, 1),
        give(SECCOMP_RET_TRACE | FOREIGN),
        // A ring opens files with no system call. Programs do without, as they must under Docker.
        jump(BPF_JEQ, libc::SYS_io_uring_setup as u32, 0, 1),
        give(SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    for (place, (number, _)) in COMMON.iter().chain(OLDER).enumerate() {
        let stop = give(SECCOMP_RET_TRACE | place as u32);
        // The C library spells `fstat` so, and the file was seen when it was opened.
        let unless_fstat = |flags| {
            vec![
                argument(flags),
                jump(BPF_JSET, libc::AT_EMPTY_PATH as u32, 0, 3),
                argument(0),
                jump(BPF_JEQ, libc::AT_FDCWD as u32, 1, 0),
                give(SECCOMP_RET_ALLOW),
                stop,
            ]
        };
        let body = match *number {
            libc::SYS_newfstatat => unless_fstat(3),
            libc::SYS_statx => unless_fstat(2),
            _ => vec![stop],
        };
        program.push(jump(BPF_JEQ, *number as u32, 0, body.len() as u8));
        program.extend(body);
    }
    program.push(give(SECCOMP_RET_ALLOW));
    program
}
