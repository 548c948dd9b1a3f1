//! Inside a cell: keeps one copy of this process serving, and adds more while commands wait.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::fs::Mode;
use rustix::process::{self, Signal};
use rustix::stdio;

use super::protocol::{Outcome, Request, TAKEN};
use crate::base::{Context, Result};
use crate::sys::handover;
use crate::sys::process::{OneThread, open_descriptors, take_handed, wait_for};
use crate::sys::signals::{self, RemoteSignals, Signals};

/// How long a command waits for a busy copy before another is made.
const QUEUE_PATIENCE: Duration = Duration::from_millis(2);
/// A further copy ends once it has been idle this long.
const EXTRA_LIFE: Duration = Duration::from_secs(1);
/// A copy that has more memory than this after a command makes way for a new one.
const MAX_KEPT_KIB: u64 = 64 << 10;

/// Returns only in a copy, when that is to end. `run` gets each command's words, with the program's name.
pub fn serve(listener: i32, mut run: impl FnMut(&[OsString]) -> Outcome) -> Result {
    let listener = UnixListener::from(take_handed(listener).context(|| "only `ztac run` starts this command")?);
    listener.set_nonblocking(true)?;
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    // The kernel then reaps the copies.
    let Role { life, _alive } = signals::ignoring(Signal::CHILD, || make_copies(&listener))?;
    RemoteSignals::prepare()?;
    // `ztac exec` needs the socket that this makes.
    Signals::catch(&[])?;
    let fresh = Condition::now()?;
    while Condition::now()?.is_as_good_as(&fresh) {
        let thread = OneThread::check()?;
        let Some(line) = next_caller(&listener, life)? else { break };
        // A caller whose command is not taken runs it by itself.
        serve_one(&line, thread, &nothing, &mut run)?;
        // The caller may have been woken on this core, and should exit before the checks.
        std::thread::yield_now();
        process::chdir("/")?;
    }
    Ok(())
}

struct Role {
    /// How long it stays while idle.
    life: Duration,
    /// Its closing tells the first process to make another.
    _alive: Option<io::PipeWriter>,
}

fn is_called(listener: &UnixListener, patience: Duration) -> io::Result<bool> {
    wait_for([Some((listener.as_fd(), PollFlags::IN))], patience).map(|[is_called]| is_called)
}

/// `None` if there has been none for so long.
fn next_caller(listener: &UnixListener, patience: Duration) -> io::Result<Option<UnixStream>> {
    while is_called(listener, patience)? {
        match listener.accept() {
            // Another copy was quicker.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            accepted => return Ok(Some(accepted?.0)),
        }
    }
    Ok(None)
}

/// Returns only in a copy.
fn make_copies(listener: &UnixListener) -> io::Result<Role> {
    let thread = OneThread::check()?;
    loop {
        let (lasting, alive) = io::pipe()?;
        if let Ok(None) = thread.fork() {
            return Ok(Role { life: Duration::MAX, _alive: Some(alive) });
        }
        drop(alive);
        loop {
            let wanted = [lasting.as_fd(), listener.as_fd()].map(|fd| Some((fd, PollFlags::IN)));
            let [has_ended, _] = wait_for(wanted, Duration::MAX)?;
            std::thread::sleep(QUEUE_PATIENCE);
            if has_ended {
                break;
            }
            if is_called(listener, Duration::ZERO)? {
                match thread.fork() {
                    Ok(None) => return Ok(Role { life: EXTRA_LIFE, _alive: None }),
                    Ok(Some(_)) => {}
                    // The cell is at its limit of processes.
                    Err(_) => drop(listener.accept()),
                }
            }
        }
    }
}

fn serve_one(
    mut line: &UnixStream,
    thread: OneThread,
    nothing: &File,
    run: impl FnOnce(&[OsString]) -> Outcome,
) -> io::Result<()> {
    let [input, output, errors, folder] = handover::receive_all(line)?;
    let Request { umask, words, variables } = Request::receive(line)?;
    process::fchdir(folder)?;
    process::umask(Mode::from_bits_retain(umask));
    thread.replace_variables(&variables)?;
    line.write_all(&[TAKEN])?;
    let signals = RemoteSignals::listen(line)?;
    stdio::dup2_stdin(input)?;
    stdio::dup2_stdout(output)?;
    stdio::dup2_stderr(errors)?;
    let outcome = run(&words);
    // Whoever reads the command's output waits until every copy of that stream is closed.
    stdio::dup2_stdin(nothing)?;
    stdio::dup2_stdout(nothing)?;
    stdio::dup2_stderr(nothing)?;
    // What is left in the buffers must not reach the next command.
    io::stdout().flush()?;
    let unread = io::stdin().lock().fill_buf()?.len();
    io::stdin().lock().consume(unread);
    drop(signals);
    outcome.send(line)
}

/// What a command could leave behind in a process.
struct Condition {
    threads: u64,
    /// Those that are blocked, ignored and caught.
    signals: [u64; 3],
    descriptors: usize,
    memory_kib: u64,
}

impl Condition {
    fn now() -> io::Result<Self> {
        let status = std::fs::read("/proc/self/status")?;
        let status = String::from_utf8_lossy(&status);
        let number = |key: &str, radix| {
            let text = status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
            text.and_then(|text| u64::from_str_radix(text, radix).ok()).ok_or(io::ErrorKind::InvalidData)
        };
        // The C library takes signals from 32 on for itself, with the first thread.
        let signals = |key| number(key, 16).map(|set| set & 0x7fff_ffff);
        Ok(Self {
            threads: number("Threads:", 10)?,
            signals: [signals("SigBlk:")?, signals("SigIgn:")?, signals("SigCgt:")?],
            descriptors: open_descriptors()?.len(),
            memory_kib: number("RssAnon:", 10)?,
        })
    }

    fn is_as_good_as(&self, fresh: &Self) -> bool {
        self.threads == fresh.threads
            && self.signals == fresh.signals
            && self.descriptors == fresh.descriptors
            && self.memory_kib <= MAX_KEPT_KIB
    }
}
