//! The commits to be merged, and where each came from.

use bstr::{BStr, BString, ByteSlice};

use crate::base::{Error, Result};
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo, revision};

pub struct Head {
    pub id: ObjectId,
    /// For conflict markers and the reflog.
    pub name: BString,
    /// The tag object that was named, if one was.
    pub tag: Option<Tag>,
    /// As `FETCH_HEAD` would put it: `branch 'topic' of .`.
    pub origin: BString,
}

pub struct Tag {
    pub id: ObjectId,
    pub data: Vec<u8>,
}

impl Tag {
    /// Its message, and its signature or nothing.
    pub fn parts(&self) -> (&[u8], &[u8]) {
        let body = self.data.split_once_str("\n\n").unwrap_or_default().1;
        body.split_at(cat!("\n", body).rfind("\n-----BEGIN ").unwrap_or(body.len()))
    }

    /// Whether no ref keeps it, so that only a merge commit would show that it existed.
    pub fn is_transient(&self, repo: &Repo) -> Result<bool> {
        let name = self.data.lines().find_map(|line| line.strip_prefix(b"tag ")).unwrap_or_default();
        Ok(repo.ref_id(cat!("refs/tags/", name))? != Some(self.id))
    }
}

impl Head {
    fn new(repo: &Repo, name: &[u8], origin: Option<&[u8]>) -> Result<Self> {
        let unknown = || Error::of_verb("merge", format!("{} - not something we can merge", name.as_bstr()));
        let object = revision::resolve(repo, name)?.ok_or_else(unknown)?;
        let id = repo.objects.peel(object, Some(Kind::Commit))?.ok_or_else(unknown)?;
        let tag = (object != id).then(|| repo.objects.read_as(Kind::Tag, object)).transpose()?;
        let tag = tag.map(|data| Tag { id: object, data });
        let origin = origin.map_or_else(|| local_origin(repo, name, tag.is_some()), |origin| Ok(origin.into()))?;
        Ok(Self { id, name: name.into(), tag, origin })
    }
}

/// For `topic~2` or `topic^^`: `topic`, and whether the suffix goes back at all.
fn without_suffix(name: &[u8]) -> Option<(&[u8], bool)> {
    let plain = name.trim_end_with(|c| c == '^');
    if plain.len() < name.len() {
        return Some((plain, true));
    }
    let (plain, count) = name.rsplit_once_str("~").filter(|(_, count)| count.iter().all(u8::is_ascii_digit))?;
    Some((plain, count.is_empty() || count.iter().any(|digit| *digit != b'0')))
}

fn local_origin(repo: &Repo, typed: &[u8], is_tag: bool) -> Result<BString> {
    let full = revision::substitute(repo, typed)?;
    let name = if full == typed { typed.as_bstr() } else { revision::shorten_ref(repo, &full) };
    let found =
        revision::expand_ref(repo, name)?.map(|found| repo.follow_ref(&found)).transpose()?.unwrap_or_default().0;
    let kinds = [("refs/heads/", "branch"), ("refs/tags/", "tag"), ("refs/remotes/", "remote-tracking branch")];
    if let Some((_, kind)) = kinds.iter().find(|(start, _)| found.starts_with(start.as_bytes())) {
        return Ok(cat!(kind, " '", name, "' of ."));
    }
    if let Some((branch, early)) = without_suffix(name)
        && repo.ref_id(cat!("refs/heads/", branch))?.is_some()
    {
        return Ok(cat!("branch '", branch, if early { "' (early part)" } else { "'" }, " of ."));
    }
    Ok(cat!(if is_tag { "tag '" } else { "commit '" }, name, "'"))
}

fn fetched(repo: &Repo) -> Result<Vec<Head>> {
    let text = repo.git_file("FETCH_HEAD")?.ok_or_else(|| fatal!("there is no FETCH_HEAD to merge"))?;
    let wanted = text.lines().filter_map(|line| line.split_once_str("\t\t"));
    wanted.map(|(id, origin)| Head::new(repo, id, Some(origin))).collect()
}

fn upstreams(repo: &Repo) -> Result<Vec<Head>> {
    if !repo.config.bool_or("merge.defaultToUpstream", true)? {
        return Err(fatal!("no commit specified and merge.defaultToUpstream not set"));
    }
    let head = repo.head()?;
    let branch = head.short_branch().ok_or_else(|| fatal!("no current branch, so name what to merge"))?;
    let upstream =
        revision::upstream(repo, branch).ok_or_else(|| fatal!("'{branch}' has no upstream, so name what to merge"))?;
    Ok(vec![Head::new(repo, &upstream, None)?])
}

pub fn named(repo: &Repo, names: &[&BStr]) -> Result<Vec<Head>> {
    match names {
        [] => upstreams(repo),
        [only] if *only == "FETCH_HEAD" => fetched(repo),
        [only] if *only == "-" => Ok(vec![Head::new(repo, b"@{-1}", None)?]),
        _ => names.iter().map(|name| Head::new(repo, name, None)).collect(),
    }
}
