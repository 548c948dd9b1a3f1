//! `ztac __keys`: does the jobs that need a key or a token, until the process that started it goes.

use serde::Deserialize;

use crate::base::Result;
use crate::cell::agent_home::HomeJob;
use crate::gateway::KeyedJob;
use crate::git::remote::relay::TransferJob;
use crate::key_holder::{self, Line, Services, key_files};
use crate::tools::access;
use crate::tools::fetch::exchange::FetchJob;
use crate::tools::forge::{self, ForgeJob};
use crate::tools::logins::LoginCheck;

const SERVICES: Services = Services { answer: key_files::answer, converse };

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Job {
    Transfer(TransferJob),
    Forge(ForgeJob),
    Fetch(FetchJob),
    Home(HomeJob),
    Keyed(KeyedJob),
    Login(LoginCheck),
}

fn converse(line: &Line) -> Result {
    match line.receive()? {
        Job::Transfer(job) => access::serve_transfer(&job, line),
        Job::Forge(job) => forge::connection::serve(&job, line),
        Job::Fetch(job) => job.serve(line),
        Job::Home(job) => job.serve(line),
        Job::Keyed(job) => job.serve(line),
        Job::Login(job) => job.serve(line),
    }
}

pub fn run() -> Result {
    key_holder::inside::serve(SERVICES)
}

/// For `ztac-git`, which is advisory outside a cell, and has no key inside one.
pub fn hold_keys_here() {
    key_holder::serve_here(SERVICES);
}
