//! The one way by which a broker's own process comes to run a verb.

use crate::git::operation::Operation;
use crate::git::planning;
use crate::git::remote::pack;
use crate::tools::git::planning::{InProcess, install};

/// From now on, this process itself plans every command that is no cell's, unconfined. So this is for
/// advisory mode alone, whose caller could go round the gateway anyway.
pub fn plan_here() {
    install(InProcess {
        open: Operation::open,
        plan: Operation::plan,
        index: pack::receive,
        receive: planning::receive,
    });
}
