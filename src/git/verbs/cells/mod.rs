//! Verbs that Git doesn't have, through which cells reach a repository by the usual way of a mutation.

mod land;
mod populate;
mod promised;
pub mod store;

use super::Verb;

pub const VERBS: &[Verb] = &[land::VERB, land::REBASE, populate::VERB, store::VERB, promised::VERB];
