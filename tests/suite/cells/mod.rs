//! Cells. Each test is written once for both back ends, and as root runs again as an ordinary user.

pub mod broker;
mod control;
mod drivers;
#[cfg(target_os = "linux")]
mod ebpf;
mod everyday;
#[cfg(target_os = "linux")]
mod exec;
mod isolated;
#[cfg(target_os = "linux")]
mod key_holder;
mod landing;
mod limits;
mod operators_worker;
mod owner;
#[cfg(target_os = "linux")]
mod ports;
#[cfg(target_os = "linux")]
mod programs;
mod protected;
mod reach;
pub mod rig;
mod self_test;
mod sharing;
mod tasks;
#[cfg(target_os = "linux")]
mod warm;
mod work;
mod worker;
mod worktrees;
