//! Puts together what a connection is made with, from the operator's policy and environment.

use std::path::PathBuf;

use super::logins;
use crate::base::Result;
use crate::git::remote::relay::TransferJob;
use crate::git::remote::{Access, IpFamily, Owner, relay_inside};
use crate::git::repo::Location;
use crate::key_holder::Line;
use crate::policy::{Policy, operators_path};

/// Lends `work` the operator's settings and limits, and no login.
pub fn with_settings<T>(
    policy: &Policy,
    from: Option<&Location>,
    work: impl FnOnce(&Access<'_>) -> Result<T>,
) -> Result<T> {
    let remotes = &policy.remotes;
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    work(&Access {
        login: &|_| Ok(None),
        owner: &Owner::new(variables.collect(), from),
        ca_file: remotes.ca_file.as_deref().map(operators_path),
        user: std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).ok(),
        home: std::env::home_dir(),
        ssh_agent: std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from),
        patience: remotes.patience(),
        lfs_hosts: remotes.lfs_hosts.as_deref().unwrap_or_default(),
        for_cell: false,
        family: IpFamily::Any,
        progress: &|_| (),
    })
}

/// In the key holder: sees a transfer through, with the operator's logins.
pub fn serve_transfer(job: &TransferJob, line: &Line) -> Result {
    let policy = line.report(Policy::load(&job.terms.policy))?;
    with_settings(&policy, job.terms.from.as_ref(), |access| {
        let login = |wanted: &_| logins::login(&policy, wanted);
        relay_inside::serve(job, &Access { login: &login, for_cell: job.terms.for_cell, ..access.clone() }, line)
    })
}
