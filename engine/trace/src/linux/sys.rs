//! The raw system calls behind tracing: the only unsafe code of the crate.
//!
//! `nix` cannot represent the real-time signals that a tracer must pass on, and `std` can only
//! prepare a child after a `fork`, whose cost grows with our memory.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_long, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use rustix::thread::futex;

const STACK_BYTES: usize = 64 << 10;

/// What a child needs to become the program.
pub(super) struct Launch {
    pub program: CString,
    pub arguments: Vec<CString>,
    pub environment: Vec<CString>,
    pub folder: CString,
    /// Each above 2, so that putting one in its place overwrites no other.
    pub streams: [OwnedFd; 3],
    pub filter: &'static [libc::sock_filter],
}

/// What we share with a child until it has run its program.
struct Handover {
    launch: Launch,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    parent: c_int,
    is_seized: AtomicU32,
    filter_error: AtomicI32,
    start_error: AtomicI32,
}

/// A child that still runs in our memory. Dropping it is safe once it has run its program or
/// ended; before that, [`Child::release`] is not called and the memory is leaked.
pub(super) struct Child {
    pub id: c_int,
    handover: *mut Handover,
    stack: *mut [MaybeUninit<u128>],
}

impl Child {
    /// Makes a child that prepares itself, and then waits for [`Child::seize`]. The calling thread
    /// takes no signals from here on.
    pub fn start(launch: Launch) -> io::Result<Self> {
        let pointers = |all: &[CString]| all.iter().map(|it| it.as_ptr()).chain([null()]).collect();
        let handover = Box::into_raw(Box::new(Handover {
            arguments: pointers(&launch.arguments),
            environment: pointers(&launch.environment),
            launch,
            parent: std::process::id() as c_int,
            is_seized: 0.into(),
            filter_error: 0.into(),
            start_error: 0.into(),
        }));
        let stack = Box::into_raw(Box::<[u128]>::new_uninit_slice(STACK_BYTES / 16));
        // SAFETY: the child has a stack of its own, and only reads `handover` and sets its atomics.
        // Both stay until `release`. With signals blocked, none of our handlers runs in it.
        let id = unsafe {
            let mut all = MaybeUninit::uninit();
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), null_mut());
            let top = stack.cast::<u8>().add(STACK_BYTES).cast();
            libc::clone(become_program, top, libc::CLONE_VM | libc::SIGCHLD, handover.cast())
        };
        let child = Self { id, handover, stack };
        checked(id.into()).map(|_| child)
    }

    fn handover(&self) -> &Handover {
        // SAFETY: it is freed only by `release`, which takes `self`.
        unsafe { &*self.handover }
    }

    /// Becomes the child's tracer, and lets it go on.
    pub fn seize(&self) -> io::Result<()> {
        let options = libc::PTRACE_O_TRACESECCOMP
            | libc::PTRACE_O_TRACEFORK
            | libc::PTRACE_O_TRACEVFORK
            | libc::PTRACE_O_TRACECLONE
            | libc::PTRACE_O_TRACEEXEC
            | libc::PTRACE_O_EXITKILL;
        // SAFETY: this request takes no pointer.
        checked(unsafe { libc::ptrace(libc::PTRACE_SEIZE, self.id, 0usize, options as usize) })?;
        let is_seized = &self.handover().is_seized;
        is_seized.store(1, Ordering::Release);
        Ok(futex::wake(is_seized, futex::Flags::PRIVATE, 1).map(drop)?)
    }

    /// Frees what the child used, and gives its errors: of installing the filter, and of anything
    /// else. It must have run its program or ended.
    pub fn release(self) -> [Option<io::Error>; 2] {
        // SAFETY: both came from `Box::into_raw`, and the child has left our memory.
        let (handover, _stack) =
            unsafe { (Box::from_raw(self.handover), Box::from_raw(self.stack)) };
        [handover.filter_error, handover.start_error].map(|code| {
            Some(code.into_inner()).filter(|code| *code != 0).map(io::Error::from_raw_os_error)
        })
    }
}

/// The child's life until `execve`. It shares our memory, so it neither allocates nor locks.
extern "C" fn become_program(handover: *mut c_void) -> c_int {
    // SAFETY: `Child::start` passes a live `Handover`. Each call is a plain system call whose
    // pointers lead into that or into this stack.
    unsafe {
        let handover = &*handover.cast::<Handover>();
        let launch = &handover.launch;
        let fail = |error: &AtomicI32| {
            error.store(*libc::__errno_location(), Ordering::Release);
            libc::_exit(127)
        };
        for signal in 1..=libc::SIGRTMAX() {
            let mut action = std::mem::zeroed::<libc::sigaction>();
            let is_valid = !(32..libc::SIGRTMIN()).contains(&signal);
            let is_handled = is_valid
                && libc::sigaction(signal, null(), &mut action) == 0
                && ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction);
            if is_handled || signal == libc::SIGPIPE {
                libc::signal(signal, libc::SIG_DFL);
            }
        }
        let mut streams = launch.streams.iter().zip(0..);
        if streams.any(|(stream, place)| libc::dup2(stream.as_raw_fd(), place) < 0)
            || libc::setsid() < 0
            || libc::chdir(launch.folder.as_ptr()) < 0
        {
            fail(&handover.start_error);
        }
        let filter = launch.filter.as_ptr().cast_mut();
        let filter = libc::sock_fprog { len: launch.filter.len() as u16, filter };
        // Without this flag, kernels before 5.16 slow a filtered program's arithmetic against Spectre.
        let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let mode = libc::SECCOMP_SET_MODE_FILTER as usize;
        if libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) < 0
            || libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter) < 0
        {
            fail(&handover.filter_error);
        }
        while handover.is_seized.load(Ordering::Acquire) == 0 {
            if libc::getppid() != handover.parent {
                libc::_exit(127);
            }
            let patience = futex::Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
            let _ = futex::wait(&handover.is_seized, futex::Flags::PRIVATE, 0, Some(&patience));
        }
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), null_mut());
        let (arguments, environment) = (handover.arguments.as_ptr(), handover.environment.as_ptr());
        libc::execve(launch.program.as_ptr(), arguments, environment);
        fail(&handover.start_error)
    }
}

fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The next task of this thread's that stops or ends, and its status; none when no task is left.
pub(super) fn wait() -> Option<(c_int, c_int)> {
    let mut status = 0;
    // SAFETY: the pointer is to a local. With signals blocked, the call is never interrupted.
    let task = unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) };
    (task > 0).then_some((task, status))
}

/// Lets a stopped task go on, and delivers `signal` unless that is 0. It may have been killed.
pub(super) fn resume(task: c_int, signal: c_int) {
    // SAFETY: this request takes no pointer.
    unsafe { libc::ptrace(libc::PTRACE_CONT, task, 0usize, signal as usize) };
}

/// Leaves a task stopped until it gets SIGCONT.
pub(super) fn listen(task: c_int) {
    // SAFETY: this request takes no pointer.
    unsafe { libc::ptrace(libc::PTRACE_LISTEN, task, 0usize, 0usize) };
}

/// The number that goes with the event at which a task is stopped.
pub(super) fn message(task: c_int) -> io::Result<u64> {
    let mut message = 0u64;
    // SAFETY: the kernel writes one `unsigned long`.
    checked(unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, task, 0usize, &raw mut message) })?;
    Ok(message)
}

/// The first four arguments of the call at which a task is stopped.
pub(super) fn arguments(task: c_int) -> io::Result<[u64; 4]> {
    // SAFETY: the structure is all integers, and the kernel writes no more than `iov_len` bytes.
    let all = unsafe {
        let mut all = std::mem::zeroed::<libc::user_regs_struct>();
        let mut to = libc::iovec { iov_base: (&raw mut all).cast(), iov_len: size_of_val(&all) };
        let set = libc::NT_PRSTATUS as usize;
        checked(libc::ptrace(libc::PTRACE_GETREGSET, task, set, &raw mut to))?;
        all
    };
    #[cfg(target_arch = "x86_64")]
    return Ok([all.rdi, all.rsi, all.rdx, all.r10]);
    #[cfg(target_arch = "aarch64")]
    return Ok([all.regs[0], all.regs[1], all.regs[2], all.regs[3]]);
}

/// Fills `buffer` from a task's memory.
pub(super) fn read(task: c_int, address: u64, buffer: &mut [u8]) -> io::Result<()> {
    let to = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let from = libc::iovec { iov_base: address as *mut c_void, iov_len: buffer.len() };
    // SAFETY: only `buffer` is written, and `from` is an address in the other process.
    checked(unsafe { libc::process_vm_readv(task, &to, 1, &from, 1, 0) } as c_long).map(drop)
}

/// Whether a task is a process's first thread.
pub(super) fn is_process(task: c_int) -> bool {
    // SAFETY: the call takes no pointer, and signal 0 is not sent.
    let found = checked(unsafe { libc::syscall(libc::SYS_tgkill, task, task, 0) });
    !found.is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH))
}
