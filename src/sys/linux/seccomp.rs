//! The system calls that a cell, the broker's threads and a worker may make.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::base::Result;

macro_rules! calls {
    ($($name:ident)+) => { &[$(libc::$name),+] };
}

const FILES: &[i64] = calls! {
    SYS_read SYS_write SYS_readv SYS_writev SYS_pread64 SYS_pwrite64 SYS_preadv SYS_pwritev SYS_preadv2 SYS_pwritev2
    SYS_openat SYS_openat2 SYS_close SYS_close_range SYS_lseek SYS_dup SYS_dup3 SYS_pipe2 SYS_fcntl SYS_flock
    SYS_fstat SYS_newfstatat SYS_statx SYS_statfs SYS_fstatfs SYS_faccessat SYS_faccessat2 SYS_getdents64 SYS_getcwd
    SYS_chdir SYS_fchdir SYS_mkdirat SYS_mknodat SYS_unlinkat SYS_renameat SYS_renameat2 SYS_linkat SYS_symlinkat
    SYS_readlinkat SYS_fchmod SYS_fchmodat SYS_fchown SYS_fchownat SYS_umask SYS_utimensat SYS_truncate SYS_ftruncate
    SYS_fallocate SYS_fsync SYS_fdatasync SYS_sync SYS_syncfs SYS_readahead SYS_splice SYS_tee SYS_copy_file_range
    SYS_getxattr SYS_lgetxattr SYS_fgetxattr SYS_listxattr SYS_llistxattr SYS_flistxattr SYS_setxattr SYS_lsetxattr
    SYS_fsetxattr SYS_removexattr SYS_lremovexattr SYS_fremovexattr SYS_inotify_init1 SYS_inotify_add_watch
    SYS_inotify_rm_watch SYS_io_setup SYS_io_destroy SYS_io_submit SYS_io_cancel SYS_io_getevents
};
const MEMORY: &[i64] = calls! {
    SYS_brk SYS_mmap SYS_munmap SYS_mremap SYS_mprotect SYS_madvise SYS_msync SYS_mincore SYS_mlock SYS_mlock2
    SYS_munlock SYS_mlockall SYS_munlockall SYS_memfd_create SYS_membarrier SYS_pkey_alloc SYS_pkey_free
    SYS_pkey_mprotect SYS_get_mempolicy SYS_shmget SYS_shmat SYS_shmdt SYS_shmctl
};
/// Debuggers and sanitisers need `ptrace`. It reaches only the cell's own processes.
const PROCESSES: &[i64] = calls! {
    SYS_execve SYS_execveat SYS_exit SYS_exit_group SYS_wait4 SYS_waitid SYS_getpid SYS_getppid SYS_gettid SYS_getpgid
    SYS_setpgid SYS_getsid SYS_setsid SYS_getuid SYS_geteuid SYS_getgid SYS_getegid SYS_getresuid SYS_getresgid
    SYS_getgroups SYS_setuid SYS_setgid SYS_setreuid SYS_setregid SYS_setresuid SYS_setresgid SYS_setgroups
    SYS_setfsuid SYS_setfsgid SYS_capget SYS_capset SYS_prctl SYS_personality SYS_prlimit64 SYS_getrusage SYS_times
    SYS_getpriority SYS_setpriority SYS_ioprio_get SYS_ioprio_set SYS_sched_yield SYS_sched_getaffinity
    SYS_sched_setaffinity SYS_sched_getparam SYS_sched_setparam SYS_sched_getscheduler SYS_sched_setscheduler
    SYS_sched_getattr SYS_sched_setattr SYS_sched_get_priority_max SYS_sched_get_priority_min SYS_sched_rr_get_interval
    SYS_getcpu SYS_set_tid_address SYS_set_robust_list SYS_get_robust_list SYS_rseq SYS_futex SYS_futex_waitv
    SYS_uname SYS_sysinfo SYS_getrandom SYS_ptrace SYS_process_vm_readv SYS_process_vm_writev SYS_seccomp
    SYS_landlock_create_ruleset SYS_landlock_add_rule SYS_landlock_restrict_self SYS_semget SYS_semop SYS_semtimedop
    SYS_semctl SYS_msgget SYS_msgsnd SYS_msgrcv SYS_msgctl
};
const EVENTS: &[i64] = calls! {
    SYS_kill SYS_tkill SYS_tgkill SYS_rt_sigaction SYS_rt_sigprocmask SYS_rt_sigreturn SYS_rt_sigpending
    SYS_rt_sigsuspend SYS_rt_sigtimedwait SYS_rt_sigqueueinfo SYS_rt_tgsigqueueinfo SYS_sigaltstack SYS_signalfd4
    SYS_restart_syscall SYS_pidfd_open SYS_pidfd_send_signal SYS_ppoll SYS_pselect6 SYS_epoll_create1 SYS_epoll_ctl
    SYS_epoll_pwait SYS_epoll_pwait2 SYS_eventfd2 SYS_nanosleep SYS_clock_nanosleep SYS_clock_gettime SYS_clock_getres
    SYS_gettimeofday SYS_getitimer SYS_setitimer SYS_timer_create SYS_timer_delete SYS_timer_settime SYS_timer_gettime
    SYS_timer_getoverrun SYS_timerfd_create SYS_timerfd_settime SYS_timerfd_gettime
};
const SOCKETS: &[i64] = calls! {
    SYS_bind SYS_listen SYS_accept SYS_accept4 SYS_connect SYS_shutdown SYS_getsockname SYS_getpeername SYS_getsockopt
    SYS_setsockopt SYS_sendto SYS_recvfrom SYS_sendmsg SYS_recvmsg SYS_sendmmsg SYS_recvmmsg
};
/// The older forms of calls above, and those that only this processor has.
#[cfg(target_arch = "x86_64")]
const OWN: &[i64] = calls! {
    SYS_open SYS_creat SYS_stat SYS_lstat SYS_access SYS_getdents SYS_mkdir SYS_rmdir SYS_mknod SYS_unlink SYS_rename
    SYS_link SYS_symlink SYS_readlink SYS_chmod SYS_chown SYS_lchown SYS_utime SYS_utimes SYS_futimesat SYS_dup2
    SYS_pipe SYS_poll SYS_select SYS_epoll_create SYS_epoll_wait SYS_eventfd SYS_signalfd SYS_inotify_init SYS_fork
    SYS_vfork SYS_getpgrp SYS_alarm SYS_pause SYS_time SYS_arch_prctl SYS_sendfile SYS_fadvise64 SYS_sync_file_range
    SYS_getrlimit SYS_setrlimit
};
/// `sendfile`, `sync_file_range`, `getrlimit`, `setrlimit` and `fadvise64`, which `libc` doesn't name here.
#[cfg(not(target_arch = "x86_64"))]
const OWN: &[i64] = &[71, 84, 163, 164, 223];

/// The kernel's `AUDIT_ARCH_…`: the ELF machine, with the bits for 64-bit and little-endian.
const ARCHITECTURE: u32 = 0xc000_0000
    | match () {
        () if cfg!(target_arch = "x86_64") => libc::EM_X86_64,
        () if cfg!(target_arch = "aarch64") => libc::EM_AARCH64,
        () => libc::EM_RISCV,
    } as u32;

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

#[derive(Clone)]
pub struct Filter(BpfProgram);

impl Filter {
    /// Confines the calling thread for good.
    pub fn enforce(&self) -> io::Result<()> {
        seccompiler::apply_filter(&self.0).map_err(io::Error::other)
    }
}

/// Any other call fails as one that the kernel lacks, which makes programs fall back: from `clone3`,
/// whose flags a filter can't see, and from io_uring, which would go round this list.
fn allowing(rules: Result<Rules, BackendError>) -> Result<Filter> {
    let compile = || {
        let (plain, conditional): (Rules, Rules) = rules?.into_iter().partition(|(_, tests)| tests.is_empty());
        let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
        let rest = SeccompFilter::new(conditional, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?;
        Ok([allowing_ranges(&Vec::from_iter(plain.into_keys())), rest.try_into()?].concat())
    };
    compile().map(Filter).map_err(|why: BackendError| fatal!("cannot make a seccomp filter: {why}"))
}

/// The start of a program, which allows the sorted `calls` and leaves any other to what follows. seccompiler spends five
/// instructions on each call, and the kernel then takes a millisecond to load a filter.
fn allowing_ranges(calls: &[i64]) -> BpfProgram {
    use libc::{BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

    // A jump skips so many instructions.
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let mut ranges = vec![load(std::mem::offset_of!(libc::seccomp_data, nr))];
    for range in calls.chunk_by(|one, next| one + 1 == *next) {
        ranges.push(step(BPF_JMP | BPF_JGE, range[0] as u32, 0, 2));
        ranges.push(step(BPF_JMP | BPF_JGT, range[range.len() - 1] as u32, 1, 0));
        ranges.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0));
    }
    let start = [
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        step(BPF_JMP | BPF_JEQ, ARCHITECTURE, 1, 0),
        step(BPF_JMP | BPF_JA, ranges.len() as u32, 0, 0),
    ];
    start.into_iter().chain(ranges).collect()
}

fn unconditional(groups: &[&[i64]]) -> Rules {
    groups.concat().into_iter().map(|call| (call, Vec::new())).collect()
}

/// The kernel reads only the low half of these arguments, so only that half may be compared.
fn rule(tests: &[(u8, SeccompCmpOp, u64)]) -> Result<SeccompRule, BackendError> {
    let conditions =
        tests.iter().map(|(at, how, value)| SeccompCondition::new(*at, SeccompCmpArgLen::Dword, how.clone(), *value));
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

#[allow(clippy::unnecessary_cast, reason = "the type of an ioctl's number differs by C library")]
pub fn for_cell() -> Result<Filter> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let rules = || {
        let mut rules = unconditional(&[FILES, MEMORY, PROCESSES, EVENTS, SOCKETS, OWN]);
        rules.insert(libc::SYS_clone, vec![rule(&[(0, MaskedEq(NAMESPACES as u64), 0)])?]);
        // These two type into a terminal.
        rules.insert(libc::SYS_ioctl, vec![rule(&[(1, Ne, libc::TIOCSTI as u64), (1, Ne, libc::TIOCLINUX as u64)])?]);
        let family = |family: i32| (0, Eq, family as u64);
        let mut families = vec![rule(&[family(libc::AF_NETLINK), (2, Eq, libc::NETLINK_ROUTE as u64)])?];
        for plain in [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6] {
            families.push(rule(&[family(plain)])?);
        }
        rules.extend([(libc::SYS_socket, families.clone()), (libc::SYS_socketpair, families)]);
        Ok(rules)
    };
    allowing(rules())
}

/// Files, memory and threads: no program, no other process and no socket.
#[allow(clippy::unnecessary_cast, reason = "the type of an ioctl's number differs by C library")]
pub fn for_broker() -> Result<Filter> {
    const THREADS: &[i64] = calls! {
        SYS_exit SYS_exit_group SYS_futex SYS_getpid SYS_gettid SYS_getuid SYS_geteuid SYS_getrandom SYS_uname SYS_rseq
        SYS_set_robust_list SYS_sched_yield SYS_sched_getaffinity SYS_prlimit64 SYS_prctl SYS_sysinfo
    };
    let rules = || {
        let mut rules = unconditional(&[FILES, MEMORY, EVENTS, THREADS, OWN]);
        #[cfg(target_arch = "x86_64")]
        rules.retain(|call, _| ![libc::SYS_fork, libc::SYS_vfork].contains(call));
        let thread = libc::CLONE_THREAD as u64;
        rules.insert(libc::SYS_clone, vec![rule(&[(0, SeccompCmpOp::MaskedEq(thread), thread)])?]);
        // It reads a folder's generation number.
        rules.insert(libc::SYS_ioctl, vec![rule(&[(1, SeccompCmpOp::Eq, libc::FS_IOC_GETVERSION as u64)])?]);
        Ok(rules)
    };
    allowing(rules())
}

/// Less than [`for_broker`]: no signal to another process, no change of limits, and none of the calls that change a
/// file without Landlock having a say, such as `chmod`.
pub fn for_worker() -> Result<Filter> {
    use SeccompCmpOp::{Eq, MaskedEq};
    const CALLS: &[i64] = calls! {
        SYS_read SYS_write SYS_readv SYS_writev SYS_pread64 SYS_pwrite64 SYS_openat SYS_openat2 SYS_close SYS_lseek
        SYS_fstat SYS_newfstatat SYS_statx SYS_statfs SYS_fstatfs SYS_faccessat SYS_faccessat2 SYS_getdents64 SYS_getcwd
        SYS_readlinkat SYS_mkdirat SYS_unlinkat SYS_renameat SYS_renameat2 SYS_ftruncate SYS_fsync SYS_brk SYS_mmap
        SYS_munmap SYS_mremap SYS_mprotect SYS_madvise SYS_exit SYS_exit_group SYS_futex SYS_getpid SYS_getppid SYS_gettid
        SYS_getuid SYS_geteuid SYS_getrandom SYS_uname SYS_rseq SYS_set_robust_list SYS_sched_yield SYS_sched_getaffinity
        SYS_rt_sigaction SYS_rt_sigprocmask SYS_rt_sigreturn SYS_sigaltstack SYS_restart_syscall SYS_nanosleep
        SYS_clock_nanosleep SYS_clock_gettime SYS_gettimeofday
    };
    #[cfg(target_arch = "x86_64")]
    const OLDER: &[i64] =
        calls! { SYS_open SYS_stat SYS_lstat SYS_access SYS_readlink SYS_mkdir SYS_rmdir SYS_unlink SYS_rename };
    #[cfg(not(target_arch = "x86_64"))]
    const OLDER: &[i64] = &[];
    let rules = || {
        let mut rules = unconditional(&[CALLS, OLDER]);
        let thread = libc::CLONE_THREAD as u64;
        rules.insert(libc::SYS_clone, vec![rule(&[(0, MaskedEq(thread), thread)])?]);
        // That is how it aborts.
        rules.insert(libc::SYS_tgkill, vec![rule(&[(0, Eq, std::process::id().into())])?]);
        let harmless = [libc::F_GETFD, libc::F_SETFD, libc::F_GETFL, libc::F_DUPFD_CLOEXEC];
        let harmless = harmless.into_iter().map(|command| rule(&[(1, Eq, command as u64)]));
        rules.insert(libc::SYS_fcntl, harmless.collect::<Result<_, _>>()?);
        Ok(rules)
    };
    allowing(rules())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_allow_exactly_the_listed_calls_of_this_architecture() {
        let listed = Vec::from_iter(unconditional(&[FILES, MEMORY, EVENTS, OWN]).into_keys());
        let program = allowing_ranges(&listed);
        let allows = |call: u32, architecture: u32| {
            let (mut at, mut value) = (0, 0);
            while let Some(sock_filter { code, jt, jf, k }) = program.get(at).cloned() {
                let branch = |holds: bool| usize::from(if holds { jt } else { jf });
                at += 1 + match code {
                    0x20 => {
                        value = [call, architecture][k as usize / 4];
                        0
                    }
                    0x05 => k as usize,
                    0x15 => branch(value == k),
                    0x25 => branch(value > k),
                    0x35 => branch(value >= k),
                    _ => return (code, k) == (0x06, libc::SECCOMP_RET_ALLOW),
                };
            }
            assert_eq!(at, program.len(), "it jumps into the middle of what follows");
            false
        };
        // With that bit, a call is one of x32's.
        for call in (0..1024).flat_map(|call| [call, call | 1 << 30]) {
            assert_eq!(allows(call, ARCHITECTURE), listed.contains(&call.into()), "{call}");
            assert!(!allows(call, 0x4000_0003), "{call}");
        }
    }
}
