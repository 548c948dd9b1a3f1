//! A planner's part in Git LFS: which files get their content, and which objects come and go.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use bstr::{BString, ByteSlice};

use super::Planner;
use crate::base::{Context, Result};
use crate::git::lfs::{self, Pointer};
use crate::git::objects::Kind;
use crate::git::remote::lfs::{Delivery, Order, Upload};
use crate::git::remote::push::Push;
use crate::git::remote::{Answer, Remote, RemoteRequest, Service, lfs_servers, pack};
use crate::git::repo::{Area, Content};
use crate::git::worktree::{self, Attributes};
use crate::git::{Mode, ObjectId};

/// A file that is drafted as a pointer. Only those that still are at the end need their objects.
pub(super) struct Placeholder {
    blob: ObjectId,
    pointer: Pointer,
    /// Its path in the repository.
    path: BString,
}

impl Planner {
    /// The bytes to draft at `place` for a blob that is `data`, and whose path in the repository is `path`.
    pub fn file_for(
        &mut self,
        attributes: &Attributes,
        path: &[u8],
        data: Vec<u8>,
        place: (&Area, &[u8]),
    ) -> Result<Vec<u8>> {
        if !worktree::is_lfs(&self.repo, attributes, path)? {
            return worktree::to_worktree(&self.repo, attributes, path, data);
        }
        if let Some(pointer) = lfs::pointer_to_smudge(&self.repo, path, &data)? {
            self.await_content(place, path, self.repo.objects.id_of(Kind::Blob, &data)?, pointer);
        }
        Ok(data)
    }

    /// Says that the pointer `blob`, as it is drafted at `place`, is to give way to its object.
    pub fn await_content(&mut self, place: (&Area, &[u8]), path: &[u8], blob: ObjectId, pointer: Pointer) {
        self.placeholders.insert((place.0.clone(), place.1.into()), Placeholder { blob, pointer, path: path.into() });
    }

    /// Downloads what the drafted files need, and puts it in them.
    pub(super) fn smudge(&mut self) -> Result {
        if self.placeholders.is_empty() || self.question.is_some() || self.query.is_some() {
            return Ok(());
        }
        let settings = worktree::lfs_settings(&self.repo)?;
        let (selection, lenient) = (settings.selection(None, None), settings.skips_errors()?);
        self.placeholders.retain(|(area, path), one| {
            selection.has(&one.path) && self.repo.draft.file(area, path).flatten().is_some_and(|now| now.id == one.blob)
        });
        let wanted = self.placeholders.values().map(|one| (one.pointer, one.path.clone())).collect();
        self.fetch_lfs(self.source.clone(), wanted, lenient).map_err(|error| {
            // What the verb has said is not going to happen.
            (self.out, self.err) = Default::default();
            let advice = error.advice().map(|advice| advice + "\n").unwrap_or_default();
            error.hint(advice + "nothing was changed; with GIT_LFS_SKIP_SMUDGE=1, files are left as pointers")
        })?;
        self.smudge_from_store()
    }

    /// Exchanges each drafted pointer for its object, if that is here.
    pub fn smudge_from_store(&mut self) -> Result {
        for ((area, path), one) in std::mem::take(&mut self.placeholders) {
            let Some(now) = self.repo.draft.file(&area, &path).flatten().filter(|now| now.id == one.blob) else {
                continue;
            };
            match lfs::content(&self.repo, one.pointer)? {
                Some(id) => {
                    _ = self.repo.draft.files.entry(area).or_default().insert(path, Some(Content { id, ..now }))
                }
                None => put!(self.err, "warning: '", one.path, "' is left as a pointer: its LFS object is not here\n")?,
            }
        }
        Ok(())
    }

    /// The first time, this fails, and the verb is run again once the broker has asked the server.
    fn delivery(&mut self, order: Order) -> Result<(File, Delivery)> {
        let found = self.remote_answers.iter().find_map(|answer| match answer {
            Answer::Lfs { order: asked, file, delivery } if asked.covers(&order) => Some((file, delivery)),
            _ => None,
        });
        match found {
            Some((file, delivery)) => {
                Ok((File::open(file.path()).context(|| "the downloaded LFS objects are gone")?, delivery.clone()))
            }
            None => self.query(RemoteRequest::Lfs(order)),
        }
    }

    /// Brings into the plan those objects that aren't here. If `lenient`, one that can't be had is passed over.
    pub fn fetch_lfs(&mut self, remote: Option<Remote>, wanted: BTreeMap<Pointer, BString>, lenient: bool) -> Result {
        let mut objects = Vec::new();
        for pointer in wanted.keys() {
            objects.extend((!lfs::has(&self.repo, *pointer)?).then_some(*pointer));
        }
        let Some(first) = objects.first().and_then(|pointer| wanted.get(pointer)) else { return Ok(()) };
        let settings = worktree::lfs_settings(&self.repo)?;
        let remote = match remote.map_or_else(|| lfs_servers::default_remote(&settings), Ok) {
            Err(_) if lenient => return Ok(()),
            remote => remote.context(|| format!("the LFS object of '{first}' is missing or corrupt"))?,
        };
        let server = lfs_servers::server(&settings, &remote, Service::Fetch)?;
        let (mut file, delivery) = self.delivery(Order { server, objects: objects.clone(), lenient })?;
        for (pointer, at) in delivery.places.into_iter().filter(|(pointer, _)| objects.binary_search(pointer).is_ok()) {
            file.seek(SeekFrom::Start(at))?;
            let path = wanted.get(&pointer).cloned().unwrap_or_default();
            lfs::add(&self.repo, pointer, &mut (&file).take(pointer.size), &path, Some(&remote.name))?;
        }
        Ok(delivery.troubles.iter().try_for_each(|trouble| put!(self.err, "warning: ", trouble, "\n"))?)
    }

    /// The objects that the commits of a push point to, which must be on the server before they are.
    pub fn lfs_upload(&mut self, remote: &Remote, push: &Push) -> Result<Option<Upload>> {
        let repo = &self.repo;
        if repo.call.var_flag("GIT_LFS_SKIP_PUSH")? == Some(true) {
            self.notes.push("GIT_LFS_SKIP_PUSH is set, so no LFS object is uploaded".into());
            return Ok(None);
        }
        let tips: Vec<ObjectId> = push.sending().filter_map(|update| Some(update.new?.0)).collect();
        // This spares a walk through all that is sent. A partial clone may lack what it would read instead.
        if repo.objects.promises.is_none() && !lfs::may_have_lfs(repo)? && !self.mentions_lfs(&tips)? {
            return Ok(None);
        }
        let (mut here, mut absent) = (Vec::new(), Vec::new());
        for pointer in lfs::pointers_among(repo, pack::contents(repo, &tips, &push.known())?)? {
            if lfs::has(repo, pointer)? { &mut here } else { &mut absent }.push(pointer);
        }
        // Where LFS is not in use, a file that looks like a pointer is only that.
        if here.is_empty() && (absent.is_empty() || !self.mentions_lfs(&tips)?) {
            return Ok(None);
        }
        let settings = worktree::lfs_settings(repo)?;
        let (server, incomplete) =
            (lfs_servers::server(&settings, remote, Service::Push)?, settings.allows_incomplete_push()?);
        // An order for nothing has the broker say whether the caller may use that server.
        self.delivery(Order { server: server.clone(), objects: Vec::new(), lenient: false })?;
        Ok(Some(Upload { server, here, absent, incomplete }))
    }

    fn mentions_lfs(&self, tips: &[ObjectId]) -> Result<bool> {
        let objects = &self.repo.objects;
        let trees = tips.iter().filter_map(|tip| objects.peel(*tip, Some(Kind::Tree)).transpose());
        let (mut pending, mut seen) = (trees.collect::<Result<Vec<_>>>()?, HashSet::new());
        while let Some(tree) = pending.pop() {
            for entry in objects.stored_tree(tree)?.entries()? {
                let is_attributes = entry.mode.is_regular() && entry.name.ends_with(b".gitattributes");
                if entry.mode == Mode::Tree && seen.insert(entry.id) {
                    pending.push(entry.id);
                } else if is_attributes && seen.insert(entry.id) && objects.blob(entry.id)?.contains_str("filter=lfs") {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
