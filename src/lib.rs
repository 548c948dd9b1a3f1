//! A hardened Git gateway for AI coding agents.
//!
//! The command line is the product's interface. This library exports only the entry points of
//! its programs; `docs/architecture.md` describes the inside.

#[macro_use]
mod base;

mod approval;
mod audit;
mod broker;
mod cell;
mod cli;
#[cfg(any(fuzzing, all(test, target_os = "linux")))]
pub mod fuzz;
mod gateway;
mod git;
mod key_holder;
mod model;
mod policy;
mod proof;
mod shell_guard;
mod sys;
mod tools;
mod worker;

pub use cli::{call_main, git_main, ztac_main};
