//! `ztac __worker`: does the jobs that a broker sends, until that broker goes.

use serde::Deserialize;

use super::diff_job::DiffJob;
use super::shell_job::ShellJob;
use super::verify_job::VerifyJob;
use crate::base::Result;
use crate::git::{jobs, planning};
use crate::tools::snapshots::RollbackJob;
use crate::worker::inside;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Job {
    Git(jobs::Job),
    Shell(ShellJob),
    Rollback(Box<RollbackJob>),
    Diff(Box<DiffJob>),
    Verify(Box<VerifyJob>),
    #[cfg(debug_assertions)]
    Probe(probe::Probe),
}

pub fn run() -> Result<u8> {
    let scratch = inside::enter()?;
    crate::git::index::remember_the_last();
    crate::git::objects::remember_between_commands();
    while let Some(job) = inside::next_job()? {
        match job {
            Job::Git(job) => planning::serve(job, &scratch)?,
            Job::Shell(job) => inside::send(&job.analyse())?,
            Job::Rollback(job) => planning::send_drafts(job.draft(&scratch, crate::cell::is_agent_settings))?,
            Job::Diff(job) => job.serve(&scratch)?,
            Job::Verify(job) => job.serve()?,
            #[cfg(debug_assertions)]
            Job::Probe(probe) => inside::send(&probe.succeeds())?,
        }
    }
    Ok(0)
}

/// Lets the tests try a worker's walls from within. A release build has none of it.
#[cfg(debug_assertions)]
mod probe {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::path::PathBuf;

    #[derive(serde::Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Probe {
        Read(PathBuf),
        Write(PathBuf),
        Chmod(PathBuf),
        Remove(PathBuf),
        Connect(PathBuf),
        /// On loopback.
        Listen(u16),
        Start(PathBuf),
        Variable(String),
        /// In MiB.
        Allocate(usize),
    }

    impl Probe {
        pub fn succeeds(self) -> bool {
            match self {
                Self::Read(path) => fs::read(path).is_ok(),
                Self::Write(path) => fs::write(path, "probe").is_ok(),
                Self::Chmod(path) => fs::set_permissions(path, PermissionsExt::from_mode(0o600)).is_ok(),
                Self::Remove(path) => fs::remove_file(path).is_ok(),
                Self::Connect(path) => std::os::unix::net::UnixStream::connect(path).is_ok(),
                Self::Listen(port) => std::net::TcpListener::bind(("127.0.0.1", port)).is_ok(),
                Self::Start(path) => std::process::Command::new(path).status().is_ok(),
                Self::Variable(name) => std::env::var_os(name).is_some(),
                Self::Allocate(size) => !std::hint::black_box(vec![1_u8; size << 20]).is_empty(),
            }
        }
    }
}
