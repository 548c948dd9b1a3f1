//! Walks history: which commits a command's arguments mean, and in what order.

mod bases;
mod bounds;
mod commits;
mod contents;
mod copies;
mod graph;
mod lines;
mod log;
mod marks;
mod order;
mod ref_sets;
mod reflogs;
mod revisions;
mod search;
mod selection;
mod simplify;
mod walk;

pub use bases::{find_fork_point, independent_commits};
pub use contents::{Contents, Missing};
pub use copies::copies;
pub use graph::Graph;
pub use lines::{Lines, chosen_lines};
pub use log::{Heading, Log, Merges, Settings};
pub use marks::Marks;
pub use revisions::{Revisions, Tip};
pub use selection::{Order, Selection};
pub use walk::Walk;
