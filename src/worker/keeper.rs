//! Starts and ends worker processes, on a thread of its own: the threads that need one may start no program.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};

use tempfile::TempDir;

use super::{Line, SUBCOMMAND};
use crate::base::Result;
use crate::sys::process::own_program;

enum Order {
    Start(Sender<Result<Child>>),
    /// It is answered with how the process ended.
    End(Child, TempDir, Sender<String>),
}

/// The thread stops once this and every [`Process`] are dropped.
pub struct Keeper(Sender<Order>);

/// It is killed, and its scratch folder removed, when this is dropped.
pub struct Process {
    running: Option<(Child, TempDir)>,
    keeper: Sender<Order>,
}

/// This very program. In a debug build, `ZTAC_TEST_WORKER` names one to stand in for it.
fn program() -> Result<PathBuf> {
    match std::env::var_os("ZTAC_TEST_WORKER").filter(|_| cfg!(debug_assertions)) {
        Some(stand_in) => Ok(stand_in.into()),
        None => Ok(own_program()?),
    }
}

fn start() -> Result<Child> {
    let mut command = Command::new(program()?);
    // In a group of its own, it gets none of the terminal's signals.
    command.arg0("ztac").arg(SUBCOMMAND).env_clear().current_dir("/").process_group(0);
    Ok(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?)
}

fn obey(orders: Receiver<Order>) {
    for order in orders {
        match order {
            Order::Start(reply) => _ = reply.send(start()),
            Order::End(mut child, scratch, reply) => {
                let _ = child.kill();
                let ending = child.wait().map_or_else(|why| why.to_string(), |status| status.to_string());
                drop(scratch);
                let _ = reply.send(ending);
            }
        }
    }
}

impl Keeper {
    pub fn start() -> Result<Self> {
        let (orders, incoming) = mpsc::channel();
        std::thread::Builder::new().spawn(move || obey(incoming))?;
        Ok(Self(orders))
    }

    pub fn spawn(&self, scratch: TempDir) -> Result<(Process, Line)> {
        let (reply, answer) = mpsc::channel();
        let _ = self.0.send(Order::Start(reply));
        let mut child = answer.recv().map_err(|_| fatal!("the broker can no longer start one"))??;
        let (pipes, id) = (child.stdin.take().zip(child.stdout.take()), rustix::process::Pid::from_child(&child));
        let process = Process { running: Some((child, scratch)), keeper: self.0.clone() };
        let (to, from) = pipes.ok_or_else(|| fatal!("it has no pipes"))?;
        Ok((process, Line::new(to, from, id)?))
    }
}

impl Process {
    /// Old folders are swept away, and a cell may run for days.
    pub fn has_scratch(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, scratch)| scratch.path().exists())
    }

    /// Says how it ended.
    pub fn end(&mut self) -> String {
        let Some((child, scratch)) = self.running.take() else { return String::new() };
        let (reply, answer) = mpsc::channel();
        let _ = self.keeper.send(Order::End(child, scratch, reply));
        answer.recv().unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
