//! What passes over a cell's socket: one message and one response for each connection.

use serde::{Deserialize, Serialize};

use super::mcp::McpRequest;
use crate::base::Bytes;
pub use crate::base::frames::{HEADER_BYTES, MAX_BYTES, body_length, check_length, frame, receive, send};
use crate::broker::{Submission, Ticket};
use crate::git::external::DriverCall;
use crate::git::operation::GitSubmission;
use crate::git::remote::lfs::Order;
use crate::git::remote::{IpFamily, Wanted};
use crate::git::status::Inquiry;

/// It has no field for who is asking: the socket says that.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Message {
    Submit {
        /// Chooses among the repositories that the broker guards.
        git_dir: Bytes,
        operation: Box<GitSubmission>,
        /// For the call's fence.
        files: Vec<(Bytes, Bytes)>,
    },
    /// A call of any other tool.
    Tool(Submission),
    /// For one of the policy's MCP servers.
    Mcp(McpRequest),
    Poll(Ticket),
    /// Where a `git status` has to look.
    Inquire(Inquiry),
    /// As `Poll`, for a client that has only the id.
    Find(String),
    /// A shell line to judge.
    Check(crate::shell_guard::Inquiry),
    /// The name of a command that a shell did not find.
    Missing(Bytes),
    /// Which filters and merge drivers are enabled.
    Drivers,
    /// For a read that needs one of them.
    RunDriver {
        git_dir: Bytes,
        call: Box<DriverCall>,
    },
    /// These three serve a repository of the cell's own, such as a clone.
    Refs(Bytes, IpFamily),
    Download(Bytes, Wanted),
    Lfs(Order),
}
