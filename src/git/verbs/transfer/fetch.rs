//! `git fetch`.

use std::collections::BTreeSet;

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;

use super::fetch_match::{self, choose, follow_tags, for_prefetch, typed_refspecs};
use super::mapping::{self, Listing, Mapping};
use super::submodule::recurse;
use super::{NO_PROGRAM, NO_SERVER_OPTIONS, ip_family, shallow, store};
use crate::base::{Bytes, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::branch::record_upstream;
use crate::git::config::parse_bool;
use crate::git::planner::Planner;
use crate::git::remote::{self, Refspec, Remote, Service, display_url, filter};
use crate::git::sequencer::{self, stop_with};
use crate::git::verbs::{Route, Verb, plan_within};
use crate::git::{ObjectId, Repo, remotes, revision, worktrees};

/// Those that `pull` takes too. Progress is shown on a terminal in any case.
pub const OPTIONS: &str = "q,quiet v,verbose all a,append f,force t,tags p,prune dry-run depth= deepen= unshallow \
    set-upstream progress j,jobs= k,keep show-forced-updates recurse-submodules=? \
    shallow-since= shallow-exclude= refmap= negotiation-tip= update-shallow 4,ipv4 6,ipv6";
pub const REFUSED: &[(&str, &str)] = &[
    ("upload-pack=", NO_PROGRAM),
    ("o,server-option=", NO_SERVER_OPTIONS),
    ("negotiate-only", "it serves Git's own push, which needs none here"),
    ("write-commit-graph", "it only makes a cache"),
];

pub const VERB: Verb = Verb {
    name: "fetch",
    grammar: Grammar::new(&[
        OPTIONS,
        "n P,prune-tags m,multiple atomic u,update-head-ok write-fetch-head filter=",
        "prefetch porcelain refetch stdin auto-gc,auto-maintenance",
    ])
    .refusing(REFUSED),
    route: |_| Route::Plan(plan_with_sequel),
};

pub struct Fetch<'a> {
    args: &'a Args,
    tags: Option<bool>,
    prune_tags: Option<bool>,
    atomic: bool,
    /// The current branch may be moved.
    head_too: bool,
    lists: bool,
    /// Refs go below `refs/prefetch/`.
    prefetch: bool,
    porcelain: bool,
    refetch: bool,
    /// From `--filter` or `--no-filter`.
    filter: Option<Option<String>>,
}

fn plan_with_sequel(planner: &mut Planner, args: &Args) -> Result {
    plan(planner, args)?;
    if args.flag("auto-maintenance")
        && !args.flag("dry-run")
        && planner.repo.config.bool_or("maintenance.auto", true)?
    {
        let quiet = if args.flag("quiet") { "--quiet" } else { "--no-quiet" };
        plan_within(planner, &["maintenance", "run", "--auto", quiet].map(Bytes::from))?;
    }
    recurse::after_fetch(planner, args)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let fetch = Fetch {
        prefetch: args.flag("prefetch"),
        porcelain: args.flag("porcelain"),
        refetch: args.flag("refetch"),
        tags: if args.flag("n") { Some(false) } else { args.toggle("tags") },
        prune_tags: args.toggle("prune-tags"),
        atomic: args.flag("atomic"),
        head_too: args.flag("update-head-ok"),
        lists: args.toggle("write-fetch-head") != Some(false),
        filter: args.toggle("filter").map(|_| args.value("filter").map(filter::checked).transpose()).transpose()?,
        args,
    };
    let input = if args.flag("stdin") { planner.input(b"-")? } else { Vec::new() };
    let mut operands = args.operands();
    let usual = remote::default_remote(&planner.repo)?;
    if args.flag("stdin") && operands.is_empty() {
        operands.push(usual.as_bstr());
    }
    if args.flag("stdin") && (args.flag("multiple") || args.flag("all")) {
        return Err(fatal!("--stdin can only be used when fetching from one remote"));
    }
    operands.extend(input.lines().map(ByteSlice::as_bstr));
    if args.flag("multiple") && !args.flag("all") && !operands.is_empty() {
        let mut names = Vec::new();
        for name in operands {
            let is_remote = remotes::list(&planner.repo).contains(&name);
            let members = group(&planner.repo, name).or(is_remote.then(|| vec![name.into()]));
            names.extend(members.ok_or_else(|| fatal!("no such remote or remote group: {name}"))?);
        }
        return fetch.each(planner, &names, true).map(drop);
    }
    fetch.run(planner, &operands).map(drop)
}

/// The remotes that `remotes.NAME` lists, if it is set.
pub fn group(repo: &Repo, name: &[u8]) -> Option<Vec<BString>> {
    let members: Vec<BString> =
        repo.config.all(cat!("remotes.", name)).flat_map(|entry| entry.text().fields()).map(Into::into).collect();
    (!members.is_empty()).then_some(members)
}

/// Says that `--jobs` has no effect, where it asks for more than one.
pub fn note_jobs(planner: &mut Planner, args: &Args) -> Result {
    if args.number::<i32>("jobs")?.is_some_and(|jobs| jobs != 1) && !args.flag("quiet") {
        put!(planner.err, "ztac: --jobs is only a limit here: repositories are fetched one at a time\n")?;
    }
    Ok(())
}

/// `skipDefaultUpdate` is the older name of `skipFetchAll`, and whichever comes last counts.
fn is_skipped(repo: &Repo, remote: &[u8]) -> Result<bool> {
    let keys = ["skipfetchall", "skipdefaultupdate"].map(|name| cat!("remote.", remote, ".", name));
    let last = repo.config.entries.iter().rfind(|entry| keys.contains(&entry.key));
    last.map_or(Ok(false), |entry| repo.config.bool_or(&entry.key, false))
}

/// The commits that `--negotiation-tip` names, by revisions or patterns of refs.
fn negotiation_tips(repo: &Repo, words: &[&BStr]) -> Result<Vec<ObjectId>> {
    let mut ids = BTreeSet::new();
    for word in words {
        if word.find_byteset(b"*?[").is_none() {
            ids.insert(revision::resolve(repo, word)?.ok_or_else(|| fatal!("{word} is not a valid object"))?);
            continue;
        }
        let pattern = cat!(if word.starts_with(b"refs/") { "" } else { "refs/" }, word);
        let matches = |name: &BString| wildmatch(pattern.as_bstr(), name.as_bstr(), wildmatch::Mode::empty());
        ids.extend(repo.resolved_refs(b"refs/")?.into_iter().filter(|(name, _)| matches(name)).map(|(_, id)| id));
    }
    repo.objects.commits_among(ids)
}

impl<'a> Fetch<'a> {
    pub fn for_pull(args: &'a Args) -> Self {
        Self {
            args,
            tags: args.toggle("tags"),
            prune_tags: None,
            atomic: false,
            head_too: true,
            lists: true,
            filter: None,
            prefetch: false,
            porcelain: false,
            refetch: false,
        }
    }

    /// Gives what there is to merge, each with its description.
    pub fn run(&self, planner: &mut Planner, operands: &[&BStr]) -> Result<Vec<(Mapping, BString)>> {
        note_jobs(planner, self.args)?;
        let repo = &planner.repo;
        let all = self.args.toggle("all").map_or_else(
            || Ok(operands.is_empty() && repo.config.bool_or("fetch.all", false)?),
            Ok::<_, crate::base::Error>,
        )?;
        match operands.split_first() {
            Some(_) if all => Err(fatal!("fetch --all does not take a repository argument")),
            Some((name, specs)) => match group(repo, name).filter(|members| members.len() > 1) {
                Some(_) if !specs.is_empty() => {
                    Err(fatal!("fetching a group and specifying refspecs does not make sense"))
                }
                Some(members) => self.each(planner, &members, true),
                None => self.one(planner, name, specs, false),
            },
            None if all => {
                let mut names: Vec<BString> = Vec::new();
                for name in remotes::list(repo) {
                    if !is_skipped(repo, name)? {
                        names.push(name.into());
                    }
                }
                self.each(planner, &names, names.len() > 1)
            }
            None if remotes::list(repo).is_empty() && remote::default_remote(repo)? == "origin" => Ok(Vec::new()),
            None => self.one(planner, &remote::default_remote(&planner.repo)?, &[], false),
        }
    }

    /// Fetches from several remotes, and with `announce`, names each and goes on after one that fails.
    fn each(
        &self,
        planner: &mut Planner,
        names: &[impl AsRef<[u8]>],
        announce: bool,
    ) -> Result<Vec<(Mapping, BString)>> {
        let mut heads = Vec::new();
        let mut fetched_any = false;
        for name in names {
            if announce && !self.args.flag("quiet") && !self.porcelain {
                put!(planner.out, "Fetching ", display_url(name.as_ref()), "\n")?;
            }
            let before = planner.mark()?;
            match self.one(planner, name.as_ref(), &[], fetched_any) {
                Ok(found) => {
                    heads.extend(found);
                    fetched_any = true;
                }
                Err(error) if announce && error.status() != status::DENIED => {
                    planner.rewind(before);
                    stop_with(planner, &error);
                    stop_with(planner, &failed!("could not fetch {}", display_url(name.as_ref())));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(heads)
    }

    /// A filter makes the remote a promisor, if it isn't one yet.
    fn remote(&self, planner: &mut Planner, name: &[u8]) -> Result<Remote> {
        let mut remote = Remote { family: ip_family(self.args), ..remote::named(&planner.repo, name, Service::Fetch)? };
        let Some(wished) = &self.filter else { return Ok(remote) };
        if let Some(filter) = wished.as_ref().filter(|_| remote.filter.is_none()) {
            if !remote.configured {
                return Err(
                    fatal!("--filter can only be used with a configured remote").hint("`git remote add` it first")
                );
            }
            register_promisor(planner, &remote, filter)?;
            remote.is_promisor = true;
        }
        remote.filter = wished.clone().map(filter::with_trees);
        Ok(remote)
    }

    fn one(
        &self,
        planner: &mut Planner,
        name: &[u8],
        words: &[&BStr],
        append: bool,
    ) -> Result<Vec<(Mapping, BString)>> {
        let (depth, mark) = (shallow::depth_of_fetch(&planner.repo, self.args)?, planner.mark()?);
        let mut remote = self.remote(planner, name)?;
        let (mut typed, mut configured) = (typed_refspecs(words)?, remote.refspecs(&planner.repo, Service::Fetch)?);
        if self.args.flag("refmap") && typed.is_empty() {
            return Err(fatal!("--refmap option is only meaningful with command-line refspec(s)"));
        } else if self.args.flag("refmap") {
            let maps = self.args.values("refmap").into_iter().filter(|map| !map.is_empty());
            configured = maps.map(|map| Refspec::parse(map, Service::Fetch)).collect::<Result<_>>()?;
        }
        if self.prefetch {
            [typed, configured] = [typed, configured].map(|specs| specs.into_iter().filter_map(for_prefetch).collect());
        }
        let offered = planner.peer_refs(&remote, Service::Fetch)?;
        let repo = &planner.repo;
        remote.may_be_shallow = self.args.flag("update-shallow");
        remote.cut = shallow::cut(repo, self.args, &offered)?;
        let tips = negotiation_tips(repo, &self.args.values("negotiation-tip"))?;
        remote.negotiation_tips =
            if self.refetch { Some(Vec::new()) } else { Some(tips).filter(|tips| !tips.is_empty()) };
        let setting = |given: Option<bool>, name: &str| -> Result<bool> {
            let own = remote.setting(repo, name).map(|value| parse_bool(name, Some(value))).transpose()?;
            given.or(own).map_or_else(|| repo.config.bool_or(format!("fetch.{name}"), false), Ok)
        };
        let prune = setting(self.args.toggle("prune"), "prune")?;
        let tags = self.tags.or(remote.setting(repo, "tagOpt").map(|option| option == "--tags"));
        let all_tags = Refspec::new("refs/tags/*", "refs/tags/*", false);
        let mut specs = if typed.is_empty() { configured.clone() } else { typed.clone() };
        specs.extend((prune && typed.is_empty() && setting(self.prune_tags, "pruneTags")?).then(|| all_tags.clone()));
        let mut mappings = choose(planner, &remote, &offered, &specs, !typed.is_empty())?;
        if tags == Some(true) {
            mappings.extend(mapping::select(&offered, &[all_tags], 0)?);
        }
        // What is named on the command line also moves the ref that would usually follow it.
        for at in (0..mappings.len()).filter(|_| !typed.is_empty()) {
            let usual = configured
                .iter()
                .filter(|spec| spec.to.is_some() && !Refspec::excludes(&configured, &mappings[at].name));
            let found = usual.filter_map(|spec| Some((spec.destination(&mappings[at].name)?, spec.force))).next();
            mappings.extend(found.map(|(local, force)| Mapping {
                local: Some(local),
                force,
                listing: Listing::Unlisted,
                ..mappings[at].clone()
            }));
        }
        mapping::deduplicate(&mut mappings)?;
        self.check_branches(planner, &mappings)?;
        planner.fetch_objects(&remote, mappings.iter().map(|mapping| mapping.id).collect(), depth, &offered)?;
        remote.negotiation_tips = None;
        if tags.is_none() && specs.iter().any(|spec| spec.to.as_ref().is_some_and(|to| !to.is_empty())) {
            follow_tags(planner, &remote, &offered, &mut mappings)?;
        }
        let pruned = if prune { fetch_match::prune(planner, &offered, &specs, self.porcelain)? } else { Vec::new() };
        let failed = self.store(planner, &remote, &mappings, pruned, append)?;
        if self.args.flag("set-upstream") {
            set_upstream(planner, &remote, &mappings)?;
        }
        mappings.retain(|mapping| mapping.listing == Listing::ForMerge);
        if self.args.flag("dry-run") || (failed && self.atomic) {
            planner.abandon(mark);
        }
        planner.status |= u8::from(failed);
        Ok(mappings.into_iter().map(|mapping| (mapping.clone(), store::describe(&mapping.name, &remote))).collect())
    }

    fn check_branches(&self, planner: &Planner, mappings: &[Mapping]) -> Result {
        for local in mappings
            .iter()
            .filter_map(|mapping| mapping.local.as_ref())
            .filter(|local| local.starts_with(b"refs/heads/") && !self.head_too)
        {
            if let Some(worktree) = worktrees::using(&planner.repo, local, false)?.filter(|worktree| !worktree.bare) {
                return Err(fatal!("refusing to fetch into branch '{local}' checked out at '{}'", worktree.path)
                    .hint("use `git pull`"));
            }
        }
        Ok(())
    }

    /// Whether any ref was refused.
    fn store(
        &self,
        planner: &mut Planner,
        remote: &Remote,
        mappings: &[Mapping],
        mut rows: Vec<BString>,
        append: bool,
    ) -> Result<bool> {
        let (action, mut failed) = (reflog_action(planner), false);
        let mut ordered: Vec<&Mapping> = mappings.iter().collect();
        ordered.sort_by_key(|mapping| mapping.listing);
        for mapping in ordered {
            let old = mapping.local.as_ref().map(|local| planner.repo.ref_id(local)).transpose()?.flatten();
            let (flag, mut row) = store::update(planner, mapping, self.args.flag("force"), &action)?;
            failed |= flag == '!';
            if self.porcelain {
                let old = old.unwrap_or(planner.repo.objects.null());
                row = cat!(
                    format!("{flag} {old} {} ", mapping.id),
                    mapping.local.clone().unwrap_or("FETCH_HEAD".into()),
                    "\n"
                );
            }
            rows.extend((flag != '=' || self.args.flag("verbose")).then_some(row));
        }
        if self.porcelain && !self.args.flag("quiet") {
            put!(planner.out, bstr::concat(rows))?;
        } else if !rows.is_empty() && (failed || !self.args.flag("quiet")) {
            put!(planner.err, "From ", store::source(remote), "\n", bstr::concat(rows))?;
        }
        if self.lists {
            let earlier = planner.repo.git_file("FETCH_HEAD")?.filter(|_| append || self.args.flag("append"));
            planner.write_git_file(
                "FETCH_HEAD",
                cat!(earlier.unwrap_or_default(), store::fetch_head(planner, remote, mappings)?),
            )?;
        }
        Ok(failed)
    }
}

/// `--set-upstream`, which takes the one branch that was fetched into no ref.
fn set_upstream(planner: &mut Planner, remote: &Remote, mappings: &[Mapping]) -> Result {
    let sources: Vec<&BString> =
        mappings.iter().filter(|mapping| mapping.local.is_none()).map(|mapping| &mapping.name).collect();
    let problem = match (planner.repo.head()?.short_branch(), sources.as_slice()) {
        (_, []) => "no source branch found; you need to specify exactly one branch with the --set-upstream option",
        (_, [_, _, ..]) => "multiple branches detected, incompatible with --set-upstream",
        (None, _) => "could not set upstream of HEAD when it does not point to any branch",
        (Some(branch), [only]) if *only == "HEAD" || only.starts_with(b"refs/heads/") => {
            return record_upstream(planner, branch, &remote.name, std::slice::from_ref(only), true);
        }
        (_, [only]) if only.starts_with(b"refs/tags/") => "not setting upstream for a remote tag",
        _ => "not setting upstream for a ref that is no branch",
    };
    Ok(put!(planner.err, "warning: ", problem, "\n")?)
}

/// The command's own words, unless the caller has named the action.
pub fn reflog_action(planner: &Planner) -> BString {
    sequencer::reflog_action(planner, bstr::join(" ", planner.repo.call.words.iter().map(|word| display_url(word))))
}

/// Makes `remote` one that has what this repository lacks.
pub fn register_promisor(planner: &mut Planner, remote: &Remote, filter: &str) -> Result {
    let key = |name: &str| cat!("remote.", remote.name, ".", name);
    planner.edit_config(|config| {
        config.set("core.repositoryformatversion", "1")?;
        config.set(key("promisor"), "true")?;
        config.set(key("partialclonefilter"), filter)
    })
}
