//! Two snapshots as two trees, which hold only the files that differ. Nothing is written to the repository.

use bstr::BString;

use super::history::{History, Opened};
use super::picture::ChangedFile;
use super::stored::{Item, Snapshot};
use crate::base::Result;
use crate::git::index::{Entry, Index};
use crate::git::objects::Objects;
use crate::git::{ObjectId, Repo, attributes, worktree};

pub struct Comparison {
    /// The cell's own, with both trees in its spool.
    pub repo: Repo,
    pub old: ObjectId,
    pub new: ObjectId,
    /// How many ignored files differ, and are in neither tree.
    pub ignored: usize,
    /// The paths that differ, and that a snapshot has left out.
    pub unknown: Vec<BString>,
}

impl History {
    /// Files in submodules count as files of the cell's worktree.
    pub fn compare(&self, old: &Snapshot, new: &Snapshot, with_ignored: bool) -> Result<Comparison> {
        let mut opened = self.open()?;
        let own = opened[0].repo.objects.clone();
        let (mut sides, mut ignored, mut unknown) = ([Vec::new(), Vec::new()], 0, Vec::new());
        for Opened { repo, at, prefix, .. } in &opened {
            let Some((old, new)) = self.picture(repo, *at, old)?.zip(self.picture(repo, *at, new)?) else { continue };
            for ChangedFile { path, old, new, is_ignored } in old.changed_files(&new)? {
                let is_known = !old.is_left_out() && !new.is_left_out();
                if is_ignored && !with_ignored {
                    ignored += usize::from(is_known);
                } else if !is_known {
                    unknown.push(cat!(prefix, path));
                } else {
                    for (side, item) in sides.iter_mut().zip([old, new]) {
                        let Some(content) = item.content() else { continue };
                        let id = self.blob_for(repo, &path, item, content.id, &own)?;
                        side.push(Entry::new(cat!(prefix, path), content.mode, id));
                    }
                }
            }
        }
        let [old, new] = sides.map(|entries| {
            let mut index = Index::default();
            index.add(entries);
            index.write_tree(&own)
        });
        Ok(Comparison { repo: opened.swap_remove(0).repo, old: old?, new: new?, ignored, unknown })
    }

    /// Gives `objects` the file as Git would store it, so that converted line ends and LFS files compare as in Git.
    fn blob_for(&self, repo: &Repo, path: &[u8], item: Item, id: ObjectId, objects: &Objects) -> Result<ObjectId> {
        self.provide(repo, item)?;
        let is_raw = matches!(item, Item::Saved(content) if content.mode.is_regular());
        // Where that needs a filter which is not enabled, the bytes are shown as they are.
        if is_raw && worktree::converts(repo, &*attributes::of(repo)?, path).unwrap_or(false) {
            let data = repo.objects.blob(id)?;
            return objects.hold(&worktree::to_git(repo, path, data.clone(), false).unwrap_or(data));
        }
        if objects.hash == id.kind() && objects.has(id) { Ok(id) } else { objects.hold(&repo.objects.blob(id)?) }
    }
}
