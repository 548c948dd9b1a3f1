//! The everyday loop: make a repository, look, stage, commit.

mod add;
mod commit;
mod gitmodules;
mod help;
mod init;
mod interpret_trailers;
mod mv;
mod rm;
mod sparse;
mod status;
mod stripspace;
mod tracked;
mod version;

pub use commit::commit_with;
pub use help::overview;
pub use version::GIT_VERSION;

use super::Verb;

pub const VERBS: &[Verb] = &[
    add::VERB,
    commit::VERB,
    help::VERB,
    init::VERB,
    interpret_trailers::VERB,
    mv::VERB,
    rm::VERB,
    status::VERB,
    stripspace::VERB,
    version::VERB,
];
