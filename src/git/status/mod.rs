//! What differs between HEAD, the index and the worktree, and the ways that `git status` says it.

mod collect;
mod dirt;
mod dirty_paths;
mod in_progress;
mod long;
mod options;
mod others;
mod porcelain;
mod progress;
mod short;
mod submodules;
mod watcher;
mod writer;

use std::io::Write;

pub use collect::{Item, Status};
pub use dirty_paths::{DirtyPaths, Inquiry, WATCHER, narrow};
pub use options::{Committing, Format, Ignored, OPTIONS, Options, Untracked};
pub use progress::{Concluding, Progress, detached_from};
pub use submodules::summary as submodule_summary;
pub use watcher::Watcher;

use super::Repo;
use super::pathspec::Pathspec;
use super::pretty::Columns;
use crate::base::Result;

impl Status {
    pub fn print(&self, repo: &Repo, options: &Options, out: &mut dyn Write) -> Result {
        let mut pen = writer::StatusWriter::new(repo, options, out)?;
        match options.format {
            Format::Long => long::print(self, &mut pen),
            Format::Short | Format::Porcelain => short::print(self, &mut pen),
            Format::PorcelainV2 => porcelain::print(self, &mut pen),
        }
    }
}

fn print_with(repo: &Repo, options: &Options, out: &mut dyn Write) -> Result {
    Status::collect(repo, &repo.index()?, &Pathspec::default(), options)?.print(repo, options, out)
}

/// What a plain `git status` prints.
pub fn print(repo: &Repo, out: &mut dyn Write) -> Result {
    let mut options = Options::configured(repo)?;
    options.choose_format(repo, None, None)?;
    options.columns = Columns::configured(repo, "status", 1)?;
    print_with(repo, &options, out)
}

/// How many stashes there are, if that was asked for and there are any.
fn stash_count(pen: &writer::StatusWriter) -> Result<Option<usize>> {
    let log = if pen.options.stash { pen.repo.reflog(b"refs/stash")? } else { None };
    Ok(log.map(|log| log.len()).filter(|count| *count > 0))
}
