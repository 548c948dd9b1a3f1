//! Drafts changes to refs and their logs.

use bstr::ByteSlice;

use super::Planner;
use crate::base::Result;
use crate::git::identity::Role;
use crate::git::objects::Kind;
use crate::git::repo::reflog::LogEntry;
use crate::git::repo::{Area, Target, refs};
use crate::git::{ObjectId, reftable};

impl Planner {
    /// Sets or deletes the ref of exactly this name, and writes no log.
    pub fn set_ref(&mut self, name: &[u8], target: Option<Target>) -> Result {
        let shown = name.as_bstr();
        if !refs::is_valid(name) {
            return Err(fatal!("'{shown}' is not a valid ref name"));
        }
        if refs::is_second_name(name) {
            return Err(
                fatal!("'{shown}' is not a valid ref name: all worktrees share that ref").hint("name it from refs/ on")
            );
        }
        let old = self.repo.read_ref(name)?;
        match &target {
            Some(Target::Symbolic(to)) if !refs::is_valid(to) => return Err(fatal!("'{to}' is not a valid ref name")),
            Some(Target::Id(id)) => match self.repo.objects.header(*id)? {
                None => return Err(fatal!("cannot point '{shown}' at {id}, which doesn't exist")),
                Some((kind, _)) if kind != Kind::Commit && (name == b"HEAD" || name.starts_with(b"refs/heads/")) => {
                    return Err(fatal!("cannot point the branch '{shown}' at {id}, which is a {kind}"));
                }
                Some(_) => {}
            },
            None if name == b"HEAD" => return Err(fatal!("HEAD cannot be deleted")),
            _ => {}
        }
        if old.is_none() && target.is_some() && name.starts_with(b"refs/") {
            let above = name
                .find_iter("/")
                .map(|slash| &name[..slash])
                .find(|above| matches!(self.repo.read_ref(above), Ok(Some(_))));
            if let Some(other) = above.map(Into::into).or(self.repo.refs(&cat!(name, "/"))?.into_keys().next()) {
                let locking =
                    if self.repo.tables().is_some() { String::new() } else { format!("cannot lock ref '{shown}': ") };
                return Err(fatal!("{locking}'{other}' exists; cannot create '{shown}'").hint("choose another name"));
            }
        }
        self.old_refs.entry(name.into()).or_insert(old);
        self.repo.draft.refs.insert(name.into(), target);
        Ok(())
    }

    /// Moves `name`, or the ref that it leads to, and logs that as Git does.
    pub fn update_ref(&mut self, name: &[u8], id: ObjectId, message: &[u8]) -> Result {
        let (last, old) = self.repo.follow_ref(name)?;
        self.set_ref(&last, Some(Target::Id(id)))?;
        if old != Some(id) {
            self.log(&last, old, Some(id), message, false)?;
        }
        if last != name {
            self.log(name, old, Some(id), message, false)?;
        }
        if name != b"HEAD" && self.repo.read_ref(b"HEAD")? == Some(Target::Symbolic(last.into())) {
            self.log(b"HEAD", old, Some(id), message, false)?;
        }
        Ok(())
    }

    /// Points `name` itself at a branch or a commit, as a checkout does with HEAD, and logs that.
    pub fn repoint_ref(&mut self, name: &[u8], target: Target, message: &[u8]) -> Result {
        let old = self.repo.ref_id(name)?;
        let unchanged = target.id().is_some() && self.repo.read_ref(name)?.as_ref() == Some(&target);
        self.set_ref(name, Some(target))?;
        match self.repo.ref_id(name)? {
            Some(new) if !unchanged => self.log(name, old, Some(new), message, false),
            _ => Ok(()),
        }
    }

    /// Deletes the ref of exactly this name, with its log.
    pub fn delete_ref(&mut self, name: &[u8]) -> Result {
        self.set_ref(name, None)?;
        self.remove_git_file(cat!("logs/", name))
    }

    /// Adds a line to a ref's log, if it has one, the config asks for one, or `force` is set.
    pub fn log(
        &mut self,
        name: &[u8],
        old: Option<ObjectId>,
        new: Option<ObjectId>,
        message: &[u8],
        force: bool,
    ) -> Result {
        let (repo, file) = (&self.repo, cat!("logs/", name));
        let path = repo.git_path(&file);
        let usual =
            ["refs/heads/", "refs/remotes/", "refs/notes/"].iter().any(|start| name.starts_with(start.as_bytes()));
        let wanted = force
            || repo.config.string("core.logAllRefUpdates").is_some_and(|value| value.eq_ignore_ascii_case(b"always"))
            || ((usual || name == b"HEAD" || name.ends_with(b"/HEAD") && !name.starts_with(b"refs/"))
                && repo.config.bool_or("core.logAllRefUpdates", repo.location.work_dir.is_some())?)
            || repo.git_file(&file)?.is_some();
        if !wanted {
            return Ok(());
        }
        let [old, new] = [old, new].map(|id| id.unwrap_or(repo.objects.null()));
        let message = if repo.tables().is_some() { reftable::fitting(message) } else { message };
        let line = LogEntry { old, new, who: repo.partial_identity(Role::Committer)?, message: message.into() }.line();
        // The stash list is state, so its log is written whole and can be put back whole.
        if name == b"refs/stash" || repo.draft.file(&Area::Git, &path).is_some() {
            let log = cat!(repo.git_file(&file)?.unwrap_or_default(), line);
            return self.write_git_file(file, log);
        }
        self.repo.draft.appended.entry(path).or_default().push(&line);
        Ok(())
    }

    /// Replaces a ref's whole log.
    pub fn set_reflog(&mut self, name: &[u8], entries: &[LogEntry]) -> Result {
        self.write_git_file(cat!("logs/", name), bstr::concat(entries.iter().map(LogEntry::line)))
    }
}
