//! Fetches objects that a partial clone lacks. Git has no such verb: a client sends it when a command needs them.
//!
//! Standard input holds their ids, one to a line.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::base::Result;
use crate::git::ObjectId;
use crate::git::args::{Args, Grammar};
use crate::git::operation::FETCH_PROMISED;
use crate::git::planner::{Planner, promised};
use crate::git::remote::{self, Service, filter};
use crate::git::verbs::{Route, Verb};

pub const VERB: Verb = Verb { name: FETCH_PROMISED, grammar: Grammar::new(&[]), route: |_| Route::Plan(plan) };

fn plan(planner: &mut Planner, _: &Args) -> Result {
    let hash = planner.repo.objects.hash;
    let parse = |line| ObjectId::from_hex(line).ok().filter(|id| id.kind() == hash);
    let ids: Option<BTreeSet<ObjectId>> = planner.input(b"-")?.lines().map(parse).collect();
    let ids = ids.ok_or_else(|| fatal!("the input is not a list of object ids"))?;
    let mut outcome = Err(fatal!("this is not a partial clone"));
    for name in filter::promisors(&planner.repo.config)? {
        outcome = remote::named(&planner.repo, &name, Service::Fetch)
            .and_then(|remote| promised::fetch_promised(planner, &remote, &ids));
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
