//! `git push`. It only plans: apply sends, once the policy or a person has agreed.

use bstr::{BString, ByteSlice};

use super::push_match::{self, Match};
use super::{NO_PROGRAM, fetch_match};
use crate::base::{Bytes, Result};
use crate::git::args::{Args, Grammar};
use crate::git::branch::record_upstream;
use crate::git::objects::Kind;
use crate::git::plan::{FollowUpCommand, Id};
use crate::git::planner::Planner;
use crate::git::remote::push::{Push, Report, Standing, Update};
use crate::git::remote::{self, Advertisement, Depth, Refspec, Remote, Service, display_url};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, remotes, revision};

pub const VERB: Verb = Verb {
    name: "push",
    grammar: Grammar::new(&[
        "v,verbose q,quiet repo= branches,all mirror d,delete tags n,dry-run porcelain f,force force-with-lease=? force-if-includes",
        "u,set-upstream prune follow-tags atomic o,push-option= no-verify progress thin from-url= recurse-submodules=",
        "4,ipv4 6,ipv6",
    ])
    .refusing(&[
        ("exec,receive-pack=", NO_PROGRAM),
        ("signed=?", "pushes can't be signed"),
    ]),
    route: |_| Route::Plan(plan),
};

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (repo, operands) = (&planner.repo, args.operands());
    if repo.config.bool("push.gpgSign").is_ok_and(|wanted| wanted == Some(true)) && args.toggle("signed").is_none() {
        return Err(
            fatal!("push.gpgSign asks for a signed push, which ztac-git can't make").hint("push with --no-signed")
        );
    }
    let name = remote_name(repo, operands.first().copied().or(args.value("repo")))?;
    let remote = choose_url(planner, args, &name)?;
    let repo = &planner.repo;
    let configured = remote.refspecs(repo, Service::Push)?;
    let (specs, sets_up) = refspecs(repo, args, &remote, &configured)?;
    let offered = planner.peer_refs(&remote, Service::Push)?;
    let repo = &planner.repo;
    let mut matches =
        push_match::matches(repo, &offered, &specs, &configured, args.flag("prune") || args.flag("mirror"))?;
    if matches.is_empty() && offered.refs.is_empty() {
        return Err(failed!("No refs in common and none specified; doing nothing.").hint("name a branch to push"));
    }
    if args.toggle("follow-tags").map_or_else(|| repo.config.bool_or("push.followTags", false), Ok)? {
        matches.extend(push_match::following_tags(repo, &offered, &matches)?);
    }
    let mut updates =
        matches.into_iter().map(|one| judge(repo, args, &remote, &offered, one)).collect::<Result<Vec<_>>>()?;
    if args.flag("atomic") && updates.iter().any(|update| matches!(update.standing, Standing::Rejected(_))) {
        let sending = updates.iter_mut().filter(|update| update.standing == Standing::Send);
        sending.for_each(|update| update.standing = Standing::Rejected("atomic push failed".into()));
    }
    let mut options: Vec<Bytes> = args.values("push-option").into_iter().map(Into::into).collect();
    if options.is_empty() {
        options = repo
            .config
            .all("push.pushOption")
            .rev()
            .map(|entry| entry.text())
            .take_while(|text| !text.is_empty())
            .map(Into::into)
            .collect();
        options.reverse();
    }
    if options.iter().any(|option| option.is_empty() || option.find_byteset(b"\n\0").is_some()) {
        return Err(fatal!("a push option must be one line, and not an empty one"));
    }
    let push = Push {
        remote: remote.name.clone().into(),
        url: remote.url.clone().into(),
        shown_url: remote.shown.clone().into(),
        known: offered
            .refs
            .iter()
            .filter(|theirs| theirs.name.0 != "HEAD" && repo.objects.is_stored(theirs.id.0))
            .map(|theirs| theirs.id)
            .collect(),
        updates,
        family: remote.family,
        atomic: args.flag("atomic"),
        options,
        porcelain: args.flag("porcelain"),
        quiet: args.flag("quiet"),
        verbose: args.flag("verbose"),
        lfs: None,
    };
    super::submodule::recurse::check_push(repo, args, &push)?;
    conclude(planner, args, &remote, &offered, push, sets_up || args.flag("set-upstream"))
}

/// A request binds one URL. So a push to several goes to one, and has the client send the same command again with
/// the next one's number in `--from-url`.
fn choose_url(planner: &mut Planner, args: &Args, name: &[u8]) -> Result<Remote> {
    let remotes = remote::push_remotes(&planner.repo, name)?;
    let number = args.number::<usize>("from-url")?.unwrap_or(1);
    let remote = number.checked_sub(1).and_then(|at| remotes.get(at));
    let remote = remote.ok_or_else(|| fatal!("'{}' has no push URL number {number}", display_url(name)))?;
    if number < remotes.len() {
        let call = &planner.repo.call;
        let mut words = call.words.clone();
        let end = words.iter().position(|word| word.0 == "--" || word.0 == "--end-of-options").unwrap_or(words.len());
        words.insert(end, format!("--from-url={}", number + 1).into());
        planner.sequel = Some(FollowUpCommand {
            script: Bytes::default(),
            folder: call.cwd.clone(),
            on_success: words,
            on_failure: Vec::new(),
        });
    }
    Ok(Remote { family: super::ip_family(args), ..remote.clone() })
}

fn conclude(
    planner: &mut Planner,
    args: &Args,
    remote: &Remote,
    offered: &Advertisement,
    push: Push,
    sets_up: bool,
) -> Result {
    let mark = planner.mark()?;
    for update in push.updates.iter().filter(|update| !matches!(update.standing, Standing::Rejected(_))) {
        if let Some(tracking) = &update.tracking {
            match update.new {
                Some(Id(new)) => planner.update_ref(tracking, new, b"update by push")?,
                None => planner.delete_ref(tracking)?,
            }
        }
        let source =
            update.source.as_ref().map(|source| planner.repo.follow_ref(source)).transpose()?.map(|(name, _)| name);
        if let Some(branch) = source
            .as_ref()
            .and_then(|name| name.strip_prefix(b"refs/heads/"))
            .filter(|_| sets_up && update.name.starts_with(b"refs/heads/"))
        {
            if args.flag("dry-run") {
                put!(
                    planner.out,
                    "Would set upstream of '",
                    branch,
                    "' to '",
                    update.name["refs/heads/".len()..],
                    "' of '",
                    remote.name,
                    "'\n"
                )?;
            } else {
                record_upstream(planner, branch, &remote.name, std::slice::from_ref(&update.name.0), push.quiet)?;
            }
        }
    }
    if args.flag("dry-run") {
        planner.abandon(mark);
    } else if push.sending().next().is_some() {
        // A person is shown the commits that would be removed, so they have to be here.
        let overwritten = push.sending().filter_map(|update| Some(update.old?.0)).collect();
        planner.fetch_objects(remote, overwritten, Depth::Unchanged, offered)?;
        planner.push = Some(Push { lfs: planner.lfs_upload(remote, &push)?, ..push });
        return Ok(());
    }
    let reply = push.reply(&Report::default(), &planner.out);
    planner.err.extend(reply.stderr.iter());
    (planner.out, planner.status) = (reply.stdout.0.into(), reply.status);
    Ok(())
}

fn remote_name(repo: &Repo, typed: Option<&bstr::BStr>) -> Result<BString> {
    let own = repo.head()?.short_branch().and_then(|branch| repo.config.string(cat!("branch.", branch, ".pushRemote")));
    match typed.or(own).or(repo.config.string("remote.pushDefault")) {
        Some(name) => Ok(name.into()),
        None if remotes::list(repo).is_empty() && remote::default_remote(repo)? == "origin" => {
            Err(fatal!("No configured push destination.").hint("name a URL, or add a remote with `git remote add`"))
        }
        None => remote::default_remote(repo),
    }
}

/// Also whether the upstream is to be set without being asked for.
fn refspecs(repo: &Repo, args: &Args, remote: &Remote, configured: &[Refspec]) -> Result<(Vec<Refspec>, bool)> {
    args.exclusive(&["all", "mirror", "tags", "delete"])?;
    let words = fetch_match::expand_tags(args.operands().get(1..).unwrap_or_default(), |tag| tag.into())?;
    let everything = |start: &str| Refspec::new(format!("{start}*"), format!("{start}*"), args.flag("mirror"));
    if !args.flag("mirror") && repo.config.bool_or(cat!("remote.", remote.name, ".mirror"), false)? {
        return Err(if args.operands().len() > 1 || args.flag("all") || args.flag("tags") {
            fatal!("--mirror can't be combined with refspecs").hint(format!("remote.{}.mirror is set", remote.name))
        } else {
            fatal!("'{}' is a mirror, so a push may delete its refs", remote.name).hint("say so with --mirror")
        });
    }
    if args.flag("all") || args.flag("mirror") {
        let specs = vec![everything(if args.flag("all") { "refs/heads/" } else { "refs/" })];
        return if words.is_empty() {
            Ok((specs, false))
        } else {
            Err(fatal!("--all and --mirror can't be combined with refspecs"))
        };
    }
    if args.flag("delete") && (words.is_empty() || words.iter().any(|word| word.is_empty() || word.contains(&b':'))) {
        return Err(fatal!("--delete takes one or more plain ref names"));
    }
    let start = if args.flag("delete") { ":" } else { "" };
    let mut specs =
        words.iter().map(|word| Refspec::parse(&cat!(start, word), Service::Push)).collect::<Result<Vec<_>>>()?;
    specs.extend(args.flag("tags").then(|| everything("refs/tags/")));
    match (specs.is_empty(), configured.is_empty()) {
        (false, _) => Ok((specs, false)),
        (true, false) => Ok((configured.to_vec(), false)),
        (true, true) => push_match::default_refspec(repo, remote).map(|(spec, sets_up)| (vec![spec], sets_up)),
    }
}

/// What `--force-with-lease` expects of the remote's ref, if it covers it, and whether that was spelled out.
fn lease(
    repo: &Repo,
    args: &Args,
    name: &[u8],
    tracking: Option<&BString>,
) -> Result<Option<(Option<ObjectId>, bool)>> {
    let tracked = Some((tracking.map_or(Ok(None), |tracking| repo.ref_id(tracking))?, false));
    for value in args.values("force-with-lease") {
        let (short, expected) =
            value.split_once_str(":").map_or((value.as_bytes(), None), |(short, expected)| (short, Some(expected)));
        if ["", "refs/", "refs/tags/", "refs/heads/"].iter().any(|start| cat!(start, short) == name) {
            let resolve = |spec: &[u8]| {
                revision::resolve(repo, spec)?
                    .ok_or_else(|| fatal!("cannot parse expected object name '{}'", spec.as_bstr()))
            };
            let expected = expected.map(|spec| (!spec.is_empty()).then(|| resolve(spec)).transpose()).transpose()?;
            return Ok(expected.map(|id| (id.filter(|id| !id.is_null()), true)).or(tracked));
        }
    }
    Ok(tracked.filter(|_| args.count("force-with-lease") > args.values("force-with-lease").len()))
}

/// Whether our ref has at some time contained `theirs`.
fn was_included(repo: &Repo, source: &[u8], theirs: ObjectId) -> Result<bool> {
    let (name, now) = repo.follow_ref(source)?;
    let mut values: Vec<ObjectId> =
        repo.reflog(&name)?.unwrap_or_default().iter().map(|entry| entry.new).chain(now).collect();
    values.retain(|id| repo.objects.has(*id));
    Ok(revision::range(repo, &[theirs], &values)?.is_empty())
}

fn judge(repo: &Repo, args: &Args, remote: &Remote, offered: &Advertisement, one: Match) -> Result<Update> {
    let (old, new) = (offered.find(&one.name).map(|theirs| theirs.id.0), one.source.as_ref().map(|(_, id)| *id));
    let tracking = revision::tracking_ref(repo, &remote.name, &one.name);
    let commit = |id| repo.objects.peel(id, Some(Kind::Commit));
    let objection = match old.zip(new) {
        None => None,
        Some(_) if one.name.starts_with(b"refs/tags/") => Some("already exists"),
        Some((old, _)) if !repo.objects.is_stored(old) => Some("fetch first"),
        Some((old, new)) => match commit(old)?.zip(commit(new)?) {
            Some((old, new)) => (!revision::is_ancestor(repo, old, new)?).then_some("non-fast-forward"),
            None => Some("needs force"),
        },
    };
    let careful =
        args.toggle("force-if-includes").map_or_else(|| repo.config.bool_or("push.useForceIfIncludes", false), Ok)?;
    let refusal = match (lease(repo, args, &one.name, tracking.as_ref())?, &one.source, old) {
        _ if one.force || args.flag("force") => None,
        (Some((expected, _)), ..) if expected != old => Some("stale info"),
        (Some((_, false)), Some((source, _)), Some(old)) if careful && !was_included(repo, source, old)? => {
            Some("remote ref updated since checkout")
        }
        (Some(_), ..) => None,
        (None, ..) => objection,
    };
    let (forced, standing) = match refusal {
        _ if old == new => (false, Standing::UpToDate),
        Some(why) => (false, Standing::Rejected(why.into())),
        None => (objection.is_some(), Standing::Send),
    };
    let range = |(old, new)| {
        Ok::<_, crate::base::Error>(format!(
            "{}{}{}",
            revision::abbreviate(repo, old)?,
            if forced { "..." } else { ".." },
            revision::abbreviate(repo, new)?
        ))
    };
    Ok(Update {
        name: one.name.into(),
        source: one.source.map(|(name, _)| name.into()),
        range: old.zip(new).map(range).transpose()?.unwrap_or_default(),
        old: old.map(Id),
        new: new.map(Id),
        forced,
        standing,
        tracking: tracking.map(Bytes),
    })
}
