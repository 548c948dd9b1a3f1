//! The way of every call: plan, assess, decide, approve, execute, record. It knows no tool, and nothing of Git.
//!
//! Brokers in different processes meet in the state folder, under one lock per repository.
#![forbid(unsafe_code)]

pub mod alerts;
mod approve;
mod assess;
mod call;
mod caller;
pub mod confinement;
mod consent;
mod decide;
pub mod denials;
mod disclosure;
mod grant_scope;
pub mod grants;
mod inspection;
mod names;
pub mod notices;
mod notify;
mod offer;
pub mod outcomes;
mod permits;
pub mod places;
mod plan;
mod proposal;
pub mod request;
mod retry;
mod rotate;
mod staleness;
mod store;
mod submit;
mod succession;
mod taint;
mod tool;
pub mod upkeep;

pub use approve::{Approving, Standing, approve, deny, pending, renew, standing, waiting_ids, waiting_request};
pub use assess::{Unchecked, record_denial};
pub use call::{AnyTool, Call, Submission, Toolbox, install};
pub use caller::{Caller, Principal, policy_for};
pub use consent::Consent;
pub use disclosure::Disclosure;
pub use inspection::{Inspection, Remedy, SET_ASIDE};
pub use names::{check_cell_name, find_by_start, is_store_id};
pub use outcomes::{RequestOutcome, Ticket};
pub use plan::{CallToServer, Lines, Plan, Sending, Way};
pub use proposal::{Intent, Proposal};
pub use request::Request;
pub use rotate::rotate_audit_key;
pub use staleness::{Renewal, Voided};
pub use store::{CELLS, Keeper, LockedStore, RepoStore, operators_event};
pub use submit::{poll, record_refusal, submit, ticket};
pub use succession::{Ended, Latest, approve_or_successor, keep_current, last_alike, latest};
pub use taint::Taint;
pub use tool::{Answer, Assessment, CallContext, Comparison, Executed, Execution, Fetched, Folders, Job, Need, Tool};
