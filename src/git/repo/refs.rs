//! Reads refs: loose, packed and drafted.

use std::collections::BTreeMap;
use std::fmt;

use bstr::{BStr, BString, ByteSlice};
use gix_ref::packed;
use serde::{Deserialize, Serialize};

use super::{Area, Repo, get_or_try};
use crate::base::{Bytes, Context, Result};
use crate::git::ObjectId;
use crate::git::invocation::ListedRefs;
use crate::git::objects::as_hex;
use crate::sys::FileKind;
use crate::sys::parallel;

/// As many symbolic refs as Git follows.
pub const MAX_SYMBOLIC_DEPTH: usize = 5;
/// How many loose refs make it worth starting a thread.
const PARSED_AT_ONCE: usize = 2048;
/// Every read looks for replacements in `packed-refs`, which must not mean reading a long one whole.
const MAP_FROM_BYTES: u64 = 64 << 10;
const PER_WORKTREE: [&str; 3] = ["refs/bisect/", "refs/worktree/", "refs/rewritten/"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Id(#[serde(with = "as_hex")] ObjectId),
    Symbolic(Bytes),
}

impl Target {
    pub fn parse(text: &[u8]) -> Option<Self> {
        match text.strip_prefix(b"ref:") {
            Some(name) => Some(Self::Symbolic(name.trim_ascii().into())),
            None => ObjectId::from_hex(text.split(u8::is_ascii_whitespace).next()?).ok().map(Self::Id),
        }
    }

    pub fn id(&self) -> Option<ObjectId> {
        if let Self::Id(id) = self { Some(*id) } else { None }
    }

    /// As it stands in a loose ref, without the line feed.
    pub fn text(&self) -> BString {
        match self {
            Self::Id(id) => id.to_string().into(),
            Self::Symbolic(name) => cat!("ref: ", name),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// The full name that HEAD leads to, unless it is detached.
    pub branch: Option<BString>,
    /// `None` on an unborn branch.
    pub id: Option<ObjectId>,
}

/// `name` without `refs/heads/`. Any other ref keeps its whole name.
pub fn branch_name(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"refs/heads/").unwrap_or(name)
}

impl Head {
    pub fn short_branch(&self) -> Option<&BStr> {
        self.branch.as_ref().map(|name| branch_name(name).as_bstr())
    }
}

/// A ref outside `refs/`, such as `ORIG_HEAD`. No other file of the Git folder has such a name.
pub fn is_pseudo(name: &[u8]) -> bool {
    let capitals = name.iter().all(|byte| byte.is_ascii_uppercase() || b"_-".contains(byte));
    capitals && (name.ends_with(b"HEAD") || matches!(name, b"AUTO_MERGE" | b"MERGE_AUTOSTASH" | b"BISECT_EXPECTED_REV"))
}

/// A ref below `refs/` that linked worktrees don't share.
pub fn is_per_worktree(name: &[u8]) -> bool {
    PER_WORKTREE.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// The rest of a name that starts by naming a worktree, such as `HEAD` of `main-worktree/HEAD`.
fn within_worktree(name: &[u8]) -> Option<&[u8]> {
    let linked = name.strip_prefix(b"worktrees/").and_then(|rest| Some(rest.split_once_str("/")?.1));
    name.strip_prefix(b"main-worktree/").or(linked)
}

/// Whether this reaches a shared ref by way of a worktree, as `main-worktree/refs/heads/main` would.
pub fn is_second_name(name: &[u8]) -> bool {
    within_worktree(name).is_some_and(|own| own.starts_with(b"refs/") && !is_per_worktree(own))
}

/// Whether this is the full name of a ref, of this worktree or another.
pub fn is_valid(name: &[u8]) -> bool {
    let own = within_worktree(name).unwrap_or(name);
    (is_pseudo(own) || own.starts_with(b"refs/")) && gix_validate::reference::name_partial(name.as_bstr()).is_ok()
}

/// Whether `packed-refs` may hold it.
pub fn can_be_packed(name: &[u8]) -> bool {
    name.starts_with(b"refs/") && is_valid(name) && !is_per_worktree(name)
}

impl Repo {
    fn packed(&self) -> Result<Option<&packed::Buffer>> {
        if self.tables.is_some() {
            return Ok(None);
        }
        let read = || {
            let (name, hash) = ("packed-refs", self.objects.hash);
            let stored = self.common.as_ref().filter(|_| self.draft.file(&Area::Git, name.as_bytes()).is_none());
            let meta = stored.and_then(|common| common.meta(name.as_bytes()).ok().flatten());
            let buffer = if meta.is_some_and(|meta| meta.kind == FileKind::File && meta.size > MAP_FROM_BYTES) {
                packed::Buffer::open(self.location.common_dir.path().join(name), 0, hash).map(Some)
            } else {
                self.git_file(name)?.map(|bytes| packed::Buffer::from_bytes(&bytes, hash)).transpose()
            };
            buffer.context(|| "the file 'packed-refs' is corrupt")
        };
        Ok(get_or_try(&self.packed, read)?.as_ref())
    }

    /// What a ref holds, without following it. `name` is a full name.
    pub fn read_ref(&self, name: &[u8]) -> Result<Option<Target>> {
        if !is_valid(name) {
            return Ok(None);
        }
        self.note(|scope| _ = scope.refs.insert(name.into()));
        if let Some(drafted) = self.draft.refs.get(name.as_bstr()) {
            return Ok(drafted.clone());
        }
        if let Some(text) = self.git_file(name)?.filter(|text| !text.is_empty() || name != b"FETCH_HEAD") {
            let broken =
                || fatal!("ref '{}' is broken", name.as_bstr()).hint("repair or remove its file in the Git folder");
            let fits = |target: &Target| target.id().is_none_or(|id| id.kind() == self.objects.hash);
            return Target::parse(&text).filter(fits).map(Some).ok_or_else(broken);
        }
        if !name.starts_with(b"refs/") {
            return Ok(None);
        }
        let found = self.packed()?.map(|packed| packed.try_find(name.as_bstr())).transpose()?;
        Ok(found.flatten().filter(|found| found.name.as_bstr() == name).map(|found| Target::Id(found.target())))
    }

    /// Follows symbolic refs to the last name, and gives its value if it has one.
    pub fn follow_ref(&self, name: &[u8]) -> Result<(BString, Option<ObjectId>)> {
        let mut at = BString::from(name);
        for _ in 0..=MAX_SYMBOLIC_DEPTH {
            match self.read_ref(&at)? {
                Some(Target::Symbolic(next)) => at = next.0,
                target => return Ok((at, target.and_then(|target| target.id()))),
            }
        }
        Err(fatal!("symbolic ref '{}' leads in a circle", name.as_bstr()))
    }

    pub fn ref_id(&self, name: impl AsRef<[u8]>) -> Result<Option<ObjectId>> {
        Ok(self.follow_ref(name.as_ref())?.1)
    }

    pub fn head(&self) -> Result<Head> {
        let (name, id) = self.follow_ref(b"HEAD")?;
        Ok(Head { branch: (name != "HEAD").then_some(name), id })
    }

    /// The well-formed refs whose names begin with `start`, which itself begins with `refs/`.
    pub fn refs(&self, start: &[u8]) -> Result<BTreeMap<BString, Target>> {
        self.note(|scope| _ = scope.ref_prefixes.insert(start.into()));
        let mut loose = Vec::new();
        if self.exists() {
            let folder = crate::sys::split_path(start).0;
            loose = self.unpacked_refs(b"", folder)?;
            if let Some(worktree) = self.location.linked_name() {
                loose.retain(|(name, _)| !is_per_worktree(name));
                let mine = self.unpacked_refs(&cat!("worktrees/", worktree, "/"), folder)?;
                loose.extend(mine.into_iter().filter(|(name, _)| is_per_worktree(name)));
            }
        }
        let mut refs = Vec::new();
        if let Some(packed) = self.packed()? {
            for found in packed.iter_prefixed(start.into())? {
                let found = found.context(|| "the file 'packed-refs' is corrupt")?;
                refs.push((found.name.as_bstr().to_owned(), Some(Target::Id(found.target()))));
            }
        }
        let drafted = self.draft.refs.range(BString::from(start)..).take_while(|(name, _)| name.starts_with(start));
        refs.extend(parallel::chunks(&loose, PARSED_AT_ONCE, |loose| {
            let wanted = loose.iter().filter(|(name, _)| name.starts_with(start) && is_valid(name));
            Ok(wanted.map(|(name, text)| (name.clone(), Target::parse(text))).collect())
        })?);
        refs.extend(drafted.filter(|(name, _)| is_valid(name)).map(|(name, target)| (name.clone(), target.clone())));
        // Of those with one name, the last stands.
        refs.reverse();
        refs.sort_by(|one, other| one.0.cmp(&other.0));
        refs.dedup_by(|one, other| one.0 == other.0);
        Ok(refs.into_iter().filter_map(|(name, target)| Some((name, target?))).collect())
    }

    fn listed_refs(&self) -> Option<&ListedRefs> {
        self.call.listed_refs.as_ref().filter(|listed| listed.git_folder == self.location.common_dir)
    }

    /// The ids that the refs in `folder` hold, in no order. Symbolic refs hold none.
    pub fn ids_below(&self, folder: &str) -> Result<Vec<ObjectId>> {
        let Some(listed) = self.listed_refs() else {
            return Ok(self.refs(folder.as_bytes())?.values().filter_map(Target::id).collect());
        };
        self.note(|scope| _ = scope.ref_prefixes.insert(folder.into()));
        let untouched = listed.below(folder).filter(|(name, _)| !self.draft.refs.contains_key(&name.0));
        let drafted = self.draft.refs.iter().filter(|(name, _)| name.starts_with(folder.as_bytes()) && is_valid(name));
        let untouched = untouched.filter_map(|(_, text)| Target::parse(text)?.id());
        Ok(untouched.chain(drafted.filter_map(|(_, target)| target.as_ref()?.id())).collect())
    }

    /// The symbolic refs in `folder`, such as `refs/heads/`, without the draft. None is ever packed.
    pub fn symbolic_refs(&self, folder: &str) -> Result<Vec<(BString, Target)>> {
        let mut loose = match self.listed_refs() {
            Some(listed) => {
                let symbolic = listed.below(folder).filter(|(_, text)| text.starts_with(b"ref:"));
                symbolic.map(|(name, text)| (name.0.clone(), text.to_vec())).collect()
            }
            None => self.unpacked_refs(b"", folder.trim_end_matches('/').as_bytes())?,
        };
        loose.retain(|(name, text)| text.starts_with(b"ref:") && name.starts_with(folder.as_bytes()) && is_valid(name));
        Ok(loose.into_iter().filter_map(|(name, text)| Some((name, Target::parse(&text)?))).collect())
    }

    /// As [`Self::refs`], with symbolic refs followed and dangling ones left out.
    pub fn resolved_refs(&self, start: &[u8]) -> Result<Vec<(BString, ObjectId)>> {
        let resolve = |(name, target): (BString, Target)| {
            Some((target.id().or_else(|| self.ref_id(&name).ok().flatten())?, name))
        };
        Ok(self.refs(start)?.into_iter().filter_map(resolve).map(|(id, name)| (name, id)).collect())
    }
}
