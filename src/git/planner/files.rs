//! Drafts changes to files: the worktree's, the Git folder's, and config.

use std::path::Path;

use bstr::{BString, ByteSlice};

use super::Planner;
use crate::base::Result;
use crate::base::bytes::{as_path, of_path};
use crate::git::Mode;
use crate::git::index::Entry;
use crate::git::objects::tree::check_depth;
use crate::git::plan::check_path;
use crate::git::repo::{Area, Content, real_path};
use crate::git::worktree::{self, Attributes, Hashing};
use crate::sys::split_path;

/// As many links to a config file as Git follows.
const MAX_LINKS: usize = 5;

type SetFile = fn(&mut Planner, &Area, &[u8], Option<Content>) -> Result;

impl Planner {
    /// The general form of the methods below. Missing folders above the path are made for it.
    pub fn set_file(&mut self, area: &Area, path: &[u8], content: Option<Content>) -> Result {
        let pointer = matches!(area, Area::Folder(_)) && path == b".git";
        if *area != Area::Git && !path.is_empty() && !pointer {
            check_path(path, content.map_or(Mode::File, |content| content.mode))?;
        }
        self.draft_file(area, path, content)
    }

    /// As [`Self::set_file`], whatever the path is called.
    pub(super) fn draft_file(&mut self, area: &Area, path: &[u8], content: Option<Content>) -> Result {
        if *area == Area::Work
            && self.repo.location.top().join(as_path(path)).starts_with(self.repo.location.common_dir.path())
        {
            return Err(fatal!("invalid path '{}': it lies in the Git folder", path.as_bstr()));
        }
        let key = (area.clone(), BString::from(path));
        if !self.old_files.contains_key(&key) {
            self.old_files.insert(key, self.repo.on_disk(area, path, Hashing::Only)?);
        }
        let draft = &mut self.repo.draft;
        draft.files.entry(area.clone()).or_default().insert(path.into(), content);
        match area {
            Area::Git => drop(draft.appended.remove(path.as_bstr())),
            Area::Work => drop(draft.checked_out.remove(path.as_bstr())),
            Area::Folder(_) => {}
        }
        if split_path(path).1 == b".gitattributes" {
            self.repo.attributes.take();
        }
        Ok(())
    }

    pub fn set_bytes(&mut self, area: &Area, path: &[u8], mode: Mode, data: &[u8]) -> Result {
        self.set_file(area, path, Some(Content::new(mode, self.repo.objects.hold(data)?)))
    }

    pub fn make_folder(&mut self, area: &Area, path: &[u8]) -> Result {
        self.set_file(area, path, Some(Content::new(Mode::Tree, self.repo.objects.null())))
    }

    /// Removes a file, and the folders that this leaves empty.
    pub fn remove_and_prune(&mut self, area: &Area, path: &[u8]) -> Result {
        self.pruned.insert((area.clone(), path.into()));
        self.set_file(area, path, None)
    }

    /// Says that a worktree file's new content is a change to what is there. Assessment sees whether that is so.
    pub fn builds_on(&mut self, path: &[u8]) {
        self.hints.edited.insert(path.into());
    }

    /// Writes exact bytes to a worktree file, as a change to what is there rather than in place of it.
    pub fn edit_file(&mut self, path: &[u8], mode: Mode, data: &[u8]) -> Result {
        self.builds_on(path);
        self.set_bytes(&Area::Work, path, mode, data)
    }

    /// Writes an entry's blob to its path, converted as `attributes` say. The index is left alone.
    pub fn check_out(&mut self, area: &Area, entry: &Entry, attributes: &Attributes) -> Result {
        let (repo, path) = (&self.repo, entry.path.as_slice());
        if !entry.mode.is_blob() {
            return self.make_folder(area, path);
        }
        let mode = if entry.mode == Mode::Link && !repo.config.bool_or("core.symlinks", true)? {
            Mode::File
        } else {
            entry.mode
        };
        repo.objects.provide([entry.id])?;
        if repo.objects.header(entry.id)?.is_none_or(|(kind, _)| !kind.is_blob()) {
            return Err(fatal!("cannot check out '{}': blob {} is missing", entry.path, entry.id));
        }
        if entry.mode.is_regular() && worktree::converts(repo, attributes, path)? {
            let data = self.file_for(attributes, path, repo.objects.blob(entry.id)?, (area, path))?;
            self.set_bytes(area, path, mode, &data)?;
        } else {
            self.set_file(area, path, Some(Content::new(mode, entry.id)))?;
        }
        if *area == Area::Work {
            self.repo.draft.checked_out.insert(path.into(), entry.id);
        }
        Ok(())
    }

    /// Writes a file of the Git folder, such as `MERGE_MSG`.
    pub fn write_git_file(&mut self, name: impl AsRef<[u8]>, data: impl AsRef<[u8]>) -> Result {
        self.set_bytes(&Area::Git, &self.repo.git_path(name.as_ref()), Mode::File, data.as_ref())
    }

    /// Removes a file of the Git folder, or a folder with all that it holds.
    pub fn remove_git_file(&mut self, name: impl AsRef<[u8]>) -> Result {
        let path = self.repo.git_path(name.as_ref());
        self.remove_tree(&Area::Git, &path)?;
        self.pruned.insert((Area::Git, path));
        Ok(())
    }

    /// Removes whatever is at `path`, and all below it.
    pub fn remove_tree(&mut self, area: &Area, path: &[u8]) -> Result {
        self.remove_each(area, path, Self::set_file)
    }

    /// As [`Self::remove_tree`] in the worktree, taking the `.git` of any repository within too.
    pub fn remove_with_repositories(&mut self, path: &[u8]) -> Result {
        check_path(path, Mode::File)?;
        self.remove_each(&Area::Work, path, Self::draft_file)
    }

    /// Removes the `.git` of the repository at `path` in the worktree.
    pub fn remove_nested_git_folder(&mut self, path: &[u8]) -> Result {
        check_path(path, Mode::File)?;
        self.remove_each(&Area::Work, &cat!(path, "/.git"), Self::draft_file)
    }

    fn remove_each(&mut self, area: &Area, path: &[u8], set: SetFile) -> Result {
        check_depth(path)?;
        let start = cat!(path, if path.is_empty() { "" } else { "/" });
        let drafted: Vec<BString> = self.repo.draft.files_below(area, &start).map(|(path, _)| path.clone()).collect();
        drafted.iter().try_for_each(|path| set(self, area, path, None))?;
        for name in self.repo.stored_names(area, path)? {
            self.remove_each(area, &cat!(start, name), set)?;
        }
        set(self, area, path, None)
    }

    fn config_place(&self, file: &Path) -> (Area, BString) {
        let mut file = real_path(file);
        // What is still a link leads to a file that is yet to be made.
        for _ in 0..MAX_LINKS {
            let (Ok(target), Some(folder)) = (file.read_link(), file.parent()) else { break };
            file = real_path(&folder.join(target));
        }
        match file.strip_prefix(self.repo.location.common_dir.path()) {
            Ok(inside) => (Area::Git, of_path(inside).into()),
            Err(_) => {
                let (folder, name) = split_path(of_path(&file));
                (Area::Folder(if folder.is_empty() { "/".into() } else { folder.into() }), name.into())
            }
        }
    }

    /// The text of a config file, by its absolute path, as the draft has it.
    pub fn config_text(&self, file: &Path) -> Result<Vec<u8>> {
        let (area, path) = self.config_place(file);
        match self.repo.draft.file(&area, &path) {
            Some(drafted) => drafted.map_or(Ok(Vec::new()), |content| self.repo.objects.blob(content.id)),
            None => Ok(self.repo.area(&area)?.map(|root| root.read(&path)).transpose()?.flatten().unwrap_or_default()),
        }
    }

    /// Replaces a config file, keeping its permissions. `repo.config` goes on showing the old settings.
    pub fn write_config(&mut self, file: &Path, text: &[u8]) -> Result {
        let (area, path) = self.config_place(file);
        let old = self.repo.on_disk(&area, &path, Hashing::Only)?.filter(|old| old.mode.is_regular());
        let id = self.repo.objects.hold(text)?;
        self.set_file(&area, &path, Some(old.map_or(Content::new(Mode::File, id), |old| Content { id, ..old })))?;
        self.configs.insert((area, path));
        Ok(())
    }
}
