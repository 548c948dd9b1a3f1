//! Drafts the move of a worktree file or folder.

use bstr::ByteSlice;

use super::Planner;
use crate::base::Result;
use crate::base::bytes::of_path;
use crate::git::objects::Purpose;
use crate::git::repo::{Area, Content};
use crate::git::worktree::Hashing;
use crate::git::{Mode, quote};

/// Writes the `.git` file of the submodule at `path`.
pub fn point_at_git_folder(planner: &mut Planner, path: &[u8], git_dir: &[u8]) -> Result {
    let pointer = planner.repo.objects.hold(&cat!("gitdir: ", git_dir, "\n"))?;
    planner.draft_file(&Area::Work, &cat!(path, "/.git"), Some(Content::new(Mode::File, pointer)))
}

/// Makes a submodule's Git folder, which stays where it is, and its new worktree name each other.
fn move_submodule_link(planner: &mut Planner, from: &[u8], to: &[u8]) -> Result {
    let modules = planner.repo.location.git_dir.path().join("modules");
    let inner = planner.repo.nested(from)?.filter(|inner| inner.location.git_dir.path().starts_with(&modules));
    let Some(inner) = inner else {
        return Err(fatal!("'{}' holds another repository, which ztac-git doesn't move", from.as_bstr())
            .hint("use real Git for it"));
    };
    let (top, git_dir) = (cat!(of_path(planner.repo.location.top()), "/", to), &inner.location.git_dir);
    point_at_git_folder(planner, to, &quote::relative(git_dir, &cat!(top, "/")))?;
    planner.draft_file(&Area::Work, &cat!(from, "/.git"), None)?;
    let back = quote::relative(&top, &cat!(git_dir, "/"));
    planner.edit_config_file(&inner.config_path(), |config| config.set("core.worktree", back))
}

/// Takes back the drafted folders at and below `path` in which nothing is left.
pub fn drop_empty_folders(planner: &mut Planner, path: &[u8]) -> Result {
    let start = cat!(path, "/");
    let drafted = planner.repo.draft.files_below(&Area::Work, path);
    let folders = drafted.filter(|(inner, content)| {
        (*inner == path || inner.starts_with(&start)) && content.is_some_and(|content| content.mode == Mode::Tree)
    });
    for folder in Vec::from_iter(folders.map(|(inner, _)| inner.clone())).iter().rev() {
        if !planner.holds_anything(&Area::Work, folder)? {
            planner.set_file(&Area::Work, folder, None)?;
        }
    }
    Ok(())
}

/// Moves what is on disk at `from`, with all below it, byte for byte. A large file is streamed.
pub fn move_path(planner: &mut Planner, from: &[u8], to: &[u8]) -> Result {
    let content = planner.repo.on_disk(&Area::Work, from, Hashing::Keep(Purpose::Content))?;
    let content = content.ok_or_else(|| fatal!("cannot move '{}': it is gone", from.as_bstr()))?;
    planner.set_file(&Area::Work, to, Some(content))?;
    if content.mode == Mode::Tree {
        let names = planner.repo.worktree()?.folder(from)?.map_or(Ok(Vec::new()), |folder| folder.list())?;
        for (name, _) in names {
            if name == ".git" {
                move_submodule_link(planner, from, to)?;
                continue;
            }
            let inner = cat!(from, "/", name);
            // What has been moved out already stays where it went.
            if planner.repo.draft.file(&Area::Work, &inner) != Some(None) {
                move_path(planner, &inner, &cat!(to, "/", name))?;
            }
        }
    } else if planner.repo.index()?.get(from).is_some_and(|entry| entry.id == content.id) {
        // This lets apply record the new file's stat data.
        planner.repo.draft.checked_out.insert(to.into(), content.id);
    }
    planner.set_file(&Area::Work, from, None)
}
