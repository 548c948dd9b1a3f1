//! Works out which ref of the remote each refspec of a push is about.

use std::collections::{HashMap, HashSet};

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::remote::{self, Advertisement, Refspec, Remote};
use crate::git::repo::refs;
use crate::git::revision::{self, History};
use crate::git::{ObjectId, Repo};

pub struct Match {
    pub name: BString,
    /// Our ref, or the revision as it was typed, and its value. `None` deletes.
    pub source: Option<(BString, ObjectId)>,
    pub force: bool,
}

/// What a bare `git push` sends, by `push.default`. `true` means that the upstream is to be set too.
pub fn default_refspec(repo: &Repo, remote: &Remote) -> Result<(Refspec, bool)> {
    let mode = repo.config.string("push.default").unwrap_or(b"simple".as_bstr()).as_bytes();
    match mode {
        b"matching" => return Ok((Refspec::new("", "", false), false)),
        b"nothing" => return Err(fatal!("no refspec was given, and push.default is \"nothing\"")),
        b"simple" | b"current" | b"upstream" | b"tracking" => {}
        other => return Err(fatal!("malformed value for push.default: {}", other.as_bstr())),
    }
    let head = repo.head()?;
    let (Some(branch), Some(short)) = (&head.branch, head.short_branch()) else {
        return Err(fatal!("You are not currently on a branch.")
            .hint(format!("git push {} HEAD:<name-of-remote-branch>", remote.name)));
    };
    let upstream = repo.config.string(cat!("branch.", short, ".merge"));
    let needs_upstream = mode != b"current" && remote::default_remote(repo)? == remote.name;
    if needs_upstream && repo.config.all(cat!("branch.", short, ".merge")).count() > 1 {
        return Err(fatal!("The current branch {short} has multiple upstream branches, refusing to push."));
    }
    let sets_up = upstream.is_none() && repo.config.bool_or("push.autoSetupRemote", false)?;
    let to = match (mode, upstream, remote::default_remote(repo)? == remote.name) {
        (b"current", ..) | (b"simple", _, false) => branch.as_bstr(),
        (.., false) => {
            return Err(fatal!("'{}' is not the upstream remote of '{short}'", remote.name).hint("say what to push"));
        }
        (_, None, _) if sets_up => branch.as_bstr(),
        (_, None, _) => {
            return Err(fatal!("The current branch {short} has no upstream branch.")
                .hint(format!("git push --set-upstream {} {short}", remote.name)));
        }
        (b"simple", Some(upstream), _) if upstream != branch => {
            return Err(fatal!(
                "The upstream branch of your current branch does not match the name of your current branch."
            )
            .hint(format!("git push {} HEAD:{upstream}", remote.name)));
        }
        (_, Some(upstream), _) => upstream,
    };
    Ok((Refspec::new(branch.clone(), to, false), sets_up))
}

/// What the remote's own refspecs would push, or with none, each branch that it has too.
pub fn configured_pushes(repo: &Repo, remote: &Remote, offered: &Advertisement) -> Result<Vec<Match>> {
    let mut specs = remote.refspecs(repo, crate::git::remote::Service::Push)?;
    specs.extend(specs.is_empty().then(|| Refspec::new("", "", false)));
    matches(repo, offered, &specs, &[], false)
}

pub fn matches(
    repo: &Repo,
    offered: &Advertisement,
    specs: &[Refspec],
    configured: &[Refspec],
    prune: bool,
) -> Result<Vec<Match>> {
    let mut found: Vec<Match> = Vec::new();
    let is_matching = |spec: &Refspec| spec.from.is_empty() && spec.to.as_ref().is_some_and(|to| to.is_empty());
    let (patterns, named): (Vec<&Refspec>, Vec<&Refspec>) =
        specs.iter().filter(|spec| !spec.negative).partition(|spec| spec.is_pattern() || is_matching(spec));
    let mut destinations = HashSet::new();
    for spec in named {
        let one = explicit(repo, offered, spec, configured)?;
        if !destinations.insert(one.name.clone()) {
            return Err(failed!("dst ref {} receives from more than one src", one.name));
        }
        found.push(one);
    }
    let mut sources = if patterns.is_empty() { Vec::new() } else { repo.resolved_refs(b"refs/")? };
    // No pattern takes a ref right below `refs/`, so that even `--mirror` keeps the stash here.
    sources.retain(|(name, _)| name["refs/".len()..].contains(&b'/'));
    let (mut by_patterns, mut taken) = (Vec::new(), HashSet::new());
    for spec in patterns {
        let matching = is_matching(spec);
        let spec = if matching { &Refspec::new("refs/heads/*", "refs/heads/*", spec.force) } else { spec };
        for (source, id) in &sources {
            let name = spec.destination(source).filter(|name| !matching || offered.find(name).is_some());
            // Only the first pattern that fits a ref counts.
            if let Some(name) = name.filter(|_| taken.insert(source)) {
                by_patterns.push(Match { name, source: Some((source.clone(), *id)), force: spec.force });
            }
        }
        for theirs in offered.refs.iter().filter(|_| prune) {
            let source =
                Refspec { to: spec.to.clone().or(Some(spec.from.clone())), ..spec.clone() }.source(&theirs.name);
            if source.is_some_and(|source| matches!(repo.read_ref(&source), Ok(None))) {
                found.push(Match { name: theirs.name.0.clone(), source: None, force: true });
            }
        }
    }
    by_patterns.sort_by(|one, other| one.source.cmp(&other.source));
    found.append(&mut by_patterns);
    // In a push, a negative refspec is about the remote's names.
    found.retain(|one| !Refspec::excludes(specs, &one.name));
    let mut seen = HashMap::new();
    for one in &found {
        if !one.name.starts_with(b"refs/") || !refs::is_valid(&one.name) {
            return Err(failed!("'{}' is not a valid name for a ref of the remote", one.name));
        }
        let id = one.source.as_ref().map(|(_, id)| *id);
        if *seen.entry(one.name.clone()).or_insert(id) != id {
            return Err(failed!("dst ref {} receives from more than one src", one.name));
        }
    }
    found.retain(|one| seen.remove(&one.name).is_some());
    // As in Git: first the refs that the remote has, in its order, and then the new ones.
    found.sort_by_key(|one| offered.find(&one.name).map_or((true, None), |theirs| (false, Some(theirs.name.clone()))));
    Ok(found)
}

fn explicit(repo: &Repo, offered: &Advertisement, spec: &Refspec, configured: &[Refspec]) -> Result<Match> {
    let typed = if spec.from == "@" { b"HEAD".as_bstr() } else { spec.from.as_bstr() };
    let names = revision::meanings(repo, typed).collect::<Result<Vec<BString>>>()?;
    if names.iter().filter(|name| name.starts_with(b"refs/heads/") || name.starts_with(b"refs/tags/")).count() > 1 {
        return Err(failed!("src refspec {typed} matches more than one").hint("give its full name"));
    }
    let source = match names.into_iter().next() {
        _ if typed.is_empty() => None,
        Some(name) => repo.ref_id(&name)?.map(|id| (name, id)),
        None => Some((
            typed.into(),
            revision::resolve(repo, typed)?.ok_or_else(|| failed!("src refspec {typed} does not match any"))?,
        )),
    };
    let real = source
        .as_ref()
        .map(|(name, _)| repo.follow_ref(name))
        .transpose()?
        .map(|(name, _)| name)
        .filter(|name| name.starts_with(b"refs/"));
    let unqualified = |to: &[u8]| {
        failed!("the destination '{}' is not a full ref name", to.as_bstr())
            .hint("start it with refs/heads/ or refs/tags/")
    };
    let name = match (&spec.to, real) {
        (None, Some(real)) => {
            let upstream =
                repo.config.string(cat!("branch.", real.strip_prefix(b"refs/heads/").unwrap_or_default(), ".merge"));
            let follows = typed != "HEAD"
                && repo.config.string("push.default").is_some_and(|mode| mode == "upstream" || mode == "tracking");
            configured
                .iter()
                .find_map(|spec| spec.destination(&real))
                .or(upstream.filter(|_| follows).map(Into::into))
                .unwrap_or(real)
        }
        (None, None) => return Err(unqualified(typed)),
        (Some(to), _) if to.starts_with(b"refs/") => to.clone(),
        (Some(to), real) => {
            // A remote-tracking ref there is meant only if nothing else could be.
            let (weak, strong): (Vec<_>, Vec<_>) = offered
                .meanings(to)
                .filter(|theirs| theirs.name.0 != "HEAD")
                .partition(|theirs| theirs.name.starts_with(b"refs/remotes/"));
            let mut meanings = if strong.is_empty() { weak } else { strong }.into_iter();
            let start = ["refs/heads/", "refs/tags/"]
                .into_iter()
                .find(|start| real.as_ref().is_some_and(|real| real.starts_with(start.as_bytes())));
            match (meanings.next(), meanings.next(), start) {
                (Some(_), Some(_), _) => {
                    return Err(failed!("dst refspec {to} matches more than one").hint("give its full name"));
                }
                (Some(theirs), ..) => theirs.name.0.clone(),
                _ if source.is_none() => return Err(failed!("unable to delete '{to}': remote ref does not exist")),
                (.., Some(start)) => cat!(start, to),
                _ => return Err(unqualified(to)),
            }
        }
    };
    Ok(Match { name, source, force: spec.force })
}

/// The annotated tags that the remote lacks, and that lead into what it has or is getting.
pub fn following_tags(repo: &Repo, offered: &Advertisement, sent: &[Match]) -> Result<Vec<Match>> {
    let ids =
        sent.iter().filter_map(|one| Some(one.source.as_ref()?.1)).chain(offered.refs.iter().map(|theirs| theirs.id.0));
    let tips = repo.objects.commits_among(ids)?;
    let (mut tags, mut there) = (Vec::new(), History::of(repo, tips)?);
    let sent: HashSet<&BString> = sent.iter().map(|one| &one.name).collect();
    for (name, id) in repo.resolved_refs(b"refs/tags/")? {
        let new = offered.find(&name).is_none() && !sent.contains(&name);
        if let Some(commit) = repo.objects.peel(id, Some(Kind::Commit))?.filter(|commit| new && *commit != id)
            && there.lacks(repo, &[commit])?.is_empty()
        {
            tags.push(Match { source: Some((name.clone(), id)), name, force: false });
        }
    }
    Ok(tags)
}
