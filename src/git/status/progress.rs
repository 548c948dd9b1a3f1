//! What is under way in a worktree, read from the files that Git leaves for it.

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::repo::refs::branch_name;
use crate::git::{ObjectId, Repo, revision};

/// What the next commit would conclude.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Concluding {
    Nothing,
    Merge,
    CherryPick(ObjectId),
    /// A pick of a rebase that came out empty.
    RebasePick(ObjectId),
}

impl Concluding {
    pub fn read(repo: &Repo) -> Result<Self> {
        Ok(match repo.ref_id("CHERRY_PICK_HEAD")? {
            _ if repo.git_file("MERGE_HEAD")?.is_some() => Self::Merge,
            None => Self::Nothing,
            Some(id) if repo.ref_id("REBASE_HEAD")? == Some(id) && !repo.git_folder("rebase-merge")?.is_empty() => {
                Self::RebasePick(id)
            }
            Some(id) => Self::CherryPick(id),
        })
    }
}

pub struct Rebase {
    pub interactive: bool,
    /// None if HEAD was detached.
    pub branch: Option<BString>,
    pub onto: BString,
}

/// Names are as a person is shown them.
pub struct Progress {
    pub merge: bool,
    /// Whether the patch at which `git am` stopped is empty.
    pub am: Option<bool>,
    pub rebase: Option<Rebase>,
    /// Between two commits of a series, the inner value is missing.
    pub cherry_pick: Option<Option<ObjectId>>,
    pub revert: Option<Option<ObjectId>>,
    /// Where the bisection started from.
    pub bisect: Option<Option<BString>>,
}

/// The branch or commit that a file names.
fn name_in(repo: &Repo, file: &str) -> Result<Option<BString>> {
    let text = repo.git_file(file)?.unwrap_or_default();
    let name = text.trim_ascii_end();
    Ok(match ObjectId::from_hex(name) {
        Ok(id) => Some(revision::abbreviate(repo, id)?.into()),
        Err(_) if name.is_empty() || name == b"detached HEAD" => None,
        Err(_) => Some(branch_name(name).into()),
    })
}

impl Progress {
    pub fn read(repo: &Repo) -> Result<Self> {
        let has = |file: &str| repo.git_file(file).map(|text| text.is_some());
        let am = has("rebase-apply/applying")?;
        let mut rebase = None;
        for folder in ["rebase-apply", "rebase-merge"] {
            if !am && rebase.is_none() && !repo.git_folder(folder)?.is_empty() {
                rebase = Some(Rebase {
                    interactive: has(&format!("{folder}/interactive"))?,
                    branch: name_in(repo, &format!("{folder}/head-name"))?,
                    onto: name_in(repo, &format!("{folder}/onto"))?.unwrap_or_default(),
                });
            }
        }
        let todo = repo.git_file("sequencer/todo")?.unwrap_or_default();
        let next = todo.fields_with(|c| c.is_ascii_whitespace()).next();
        let between =
            |commands: &[&str]| commands.iter().any(|command| next == Some(command.as_bytes())).then_some(None);
        Ok(Self {
            merge: has("MERGE_HEAD")?,
            am: am.then_some(am && repo.git_file("rebase-apply/patch")?.is_some_and(|patch| patch.is_empty())),
            rebase,
            cherry_pick: repo.ref_id("CHERRY_PICK_HEAD")?.map(Some).or(between(&["pick", "p"])),
            revert: repo.ref_id("REVERT_HEAD")?.map(Some).or(between(&["revert"])),
            bisect: has("BISECT_LOG")?.then(|| name_in(repo, "BISECT_START")).transpose()?,
        })
    }
}

/// What was checked out when HEAD was detached, and whether HEAD is still there.
pub fn detached_from(repo: &Repo) -> Result<Option<(BString, bool)>> {
    let log = repo.reflog(b"HEAD")?.unwrap_or_default();
    let switch = log.iter().rev().find_map(|entry| {
        Some((entry.message.strip_prefix(b"checkout: moving from ")?.split_once_str(" to ")?.1, entry.new))
    });
    let Some((typed, id)) = switch else { return Ok(None) };
    let meanings = revision::meanings(repo, typed).collect::<Result<Vec<_>>>()?;
    let mut name = BString::from(revision::abbreviate(repo, id)?);
    if let [only] = &meanings[..]
        && let (full, Some(tip)) = repo.follow_ref(only)?
        && typed != b"HEAD"
        && repo.objects.peel(tip, Some(Kind::Commit))? == Some(id)
    {
        name = full.strip_prefix(b"refs/tags/").or(full.strip_prefix(b"refs/remotes/")).unwrap_or(&full).into();
    }
    Ok(Some((name, repo.head()?.id == Some(id))))
}
