//! Where a submodule's repository goes, and how it and its worktree name each other.

use bstr::{BStr, ByteSlice};

use crate::base::bytes::{as_path, of_path};
use crate::base::{Error, Result};
use crate::git::objects::HashKind;
use crate::git::planner::Planner;
use crate::git::remote::{self, Address, Service, display_url};
use crate::git::repo::{Area, Location, real_path};
use crate::git::{Invocation, Mode, Repo, quote};

/// Where a submodule that isn't checked out belongs, if all that the repository says about it is safe to follow. Its
/// Git folder may be left from an earlier checkout.
pub fn location_for(repo: &Repo, name: &[u8], path: &[u8], url: &BStr) -> Result<Location> {
    let (modules, shown) = (repo.location.git_dir.path().join("modules"), path.as_bstr());
    let (git_dir, top) = (modules.join(as_path(name)), repo.location.top().join(as_path(path)));
    let mut above = git_dir.ancestors().skip(1).take_while(|above| *above != modules);
    let inside_another = above.any(|above| above.join("HEAD").exists());
    let is_taken = git_dir.exists() && !(git_dir.is_dir() && Location::at_git_dir(&git_dir)?.is_some());
    if real_path(&top) != top || real_path(&git_dir) != git_dir || inside_another || is_taken {
        return Err(fatal!("the place for the submodule '{shown}' is behind a link, or is taken")
            .hint(format!("if '{}' is left from an earlier checkout, move it away", git_dir.display())));
    }
    if top.read_dir().is_ok_and(|mut names| names.next().is_some()) {
        return Err(fatal!("destination path '{shown}' already exists and is not an empty directory.").hint("empty it"));
    }
    let allows_paths = repo.config.string("protocol.file.allow").is_some_and(|allowed| allowed == "always");
    if matches!(Address::parse(&remote::named(repo, url, Service::Fetch)?.url)?, Address::Local(_)) && !allows_paths {
        return Err(failed!("the submodule '{shown}' is at '{}', a path on this machine", display_url(url))
            .hint("if you trust the repository, give -c protocol.file.allow=always"));
    }
    Ok(Location::new(&git_dir, Some(&top)))
}

pub fn open(call: &Invocation, location: Location) -> Result<Repo> {
    if location.git_dir.path().exists() {
        return Repo::open(call, location);
    }
    Repo::unmade(call, location, HashKind::Sha1)
}

/// The URL becomes a configured remote, which the next cell may use. So it must be the very one that this
/// cell is checked against, with no rewriting or link in between.
pub(super) fn check_for_cell(repo: &Repo, url: &[u8]) -> Result {
    repo.check_vacancy()?;
    let reached = remote::named(repo, url, Service::Fetch)?.url;
    if reached != url.strip_prefix(b"file://").unwrap_or(url) {
        return Err(Error::denied(format!(
            "a cell cannot clone '{}', which stands for another address",
            display_url(url)
        ))
        .hint("set the submodule's URL in the config to the address itself"));
    }
    Ok(())
}

/// Makes the worktree and its Git folder name each other, by relative paths.
pub(super) fn link(planner: &mut Planner) -> Result {
    let location = planner.repo.location.clone();
    let (top, git_dir) = (of_path(location.top()), location.git_dir.as_bstr());
    let pointer = cat!("gitdir: ", quote::relative(git_dir, &cat!(top, "/")), "\n");
    planner.set_bytes(&Area::Folder(top.into()), b".git", Mode::File, &pointer)?;
    planner.edit_config(|config| config.set("core.worktree", quote::relative(top, &cat!(git_dir, "/"))))
}
