//! What in a repository is refused, or is not done as Git would do it.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;
use gix_attributes::State;

use super::Report;
use crate::base::{Result, text};
use crate::cell::probe;
use crate::git::identity::Role;
use crate::git::invocation::without_credentials;
use crate::git::remote::Address;
use crate::git::{Repo, attributes, programs, remotes, worktree};
use crate::policy::Policy;

/// Of the user's own settings that name a program, the client obeys these, as a prefix of the key.
const OBEYED: [&str; 3] = ["core.editor", "sequence.editor", "alias."];
/// These are dealt with by what they lead to: other settings, hooks, paths and remotes.
const INDIRECT: [&str; 3] = ["include", "core.hookspath", "filter."];
const UNREAD: [(&str, &str); 2] = [
    ("rerere.enabled", "resolve a conflict that comes again by hand"),
    ("submodule.recurse", "run `git submodule update` after a switch or pull"),
];

/// There is no `policy` in a cell, or if it can't be read.
pub fn examine(report: &mut Report, repo: &Repo, policy: Option<&Policy>) {
    if report.attempt("repository", repo.index().and_then(|_| repo.head())).is_none() {
        return;
    }
    report.ok("repository", format!("'{}' has a format that is supported", repo.location.top().display()));
    if policy.is_some() {
        report.attempt("cells", probe::try_repository(repo));
    }
    report.attempt("identity", repo.identity(Role::Author).and_then(|_| repo.identity(Role::Committer)));
    hooks(report, repo, policy);
    settings(report, repo, policy);
    let examined = drivers(report, repo);
    report.attempt("attributes", examined);
    for name in remotes::list(repo) {
        let urls: BTreeSet<BString> =
            [false, true].into_iter().flat_map(|push| remotes::urls(repo, name, push)).collect();
        for why in urls.iter().filter_map(|url| Address::parse(url).err()) {
            let fix = format!("git remote set-url {} URL, with https://, ssh:// or a path", text::command(&[name]));
            report.problem("remote", format!("'{name}': {why}"), fix);
        }
    }
}

fn hooks(report: &mut Report, repo: &Repo, policy: Option<&Policy>) {
    let enabled = policy.map(|policy| policy.hooks.enabled()).unwrap_or_default();
    for (hook, when) in programs::hooks().filter(|(hook, _)| crate::git::hooks::installed_hook(repo, hook).is_some()) {
        let skipped = format!("the {hook} hook is not run");
        match (hook, when) {
            _ if enabled.iter().any(|enabled| enabled.name() == hook) => {
                report.ok("hook", format!("the {hook} hook runs in cells that share this worktree, and nowhere else"));
            }
            ("pre-commit" | "commit-msg", _) => {
                let detail = if policy.is_some() { skipped } else { format!("{skipped} unless the policy says so") };
                let fix = format!("in the policy, write a [[check]], or under [hooks]: run = [\"{hook}\"]");
                report.note("hook", detail, fix);
            }
            ("pre-push", _) => report.note("hook", skipped, "in the policy, write a [[check]] with kind = \"push\""),
            (_, "receive") => {
                let detail = format!("{skipped}, so a push to this repository by its path is refused");
                report.note("hook", detail, "push to it over SSH or HTTPS");
            }
            (_, "-") => report.note("hook", skipped, "none is needed: ztac-git does nothing that would call it"),
            _ if hook.starts_with("pre-") => report.note("hook", skipped, "in the policy, write a [[check]] or a rule"),
            _ => report.note("hook", skipped, "run it yourself when it is needed"),
        }
    }
}

fn settings(report: &mut Report, repo: &Repo, policy: Option<&Policy>) {
    let mut seen = BTreeSet::new();
    for entry in repo.config.entries.iter().rev() {
        let is_among = |starts: &[&str]| starts.iter().any(|start| entry.key.starts_with(start.as_bytes()));
        let obeyed = is_among(&OBEYED);
        let Some(starts) = programs::setting(&entry.key, entry.text()) else { continue };
        if is_among(&INDIRECT) || (obeyed && !entry.scope.is_repository()) || !seen.insert(&entry.key) {
            continue;
        }
        let fix = match () {
            () if obeyed => "move it to your own config, from which it is obeyed",
            () if is_among(&["credential.", "core.askpass"]) => "in the policy, name a [[credential]] for each host",
            () if is_among(&["gpg."]) => "in the policy, name an SSH key under [signing]",
            () if is_among(&["core.sshcommand"]) => "put its options in ~/.ssh/config",
            () if is_among(&["core.pager", "pager."]) => "pipe the output to the pager",
            () => "use real Git, outside a cell, for what needs it",
        };
        report.note(
            "setting",
            format!("{} would start {starts}, and is ignored", without_credentials(&entry.key)),
            fix,
        );
    }
    let is_on = |key: &str| repo.config.bool(key).is_ok_and(|value| value == Some(true));
    for (key, fix) in UNREAD.into_iter().filter(|(key, _)| is_on(key)) {
        report.note("setting", format!("{key} is ignored"), fix);
    }
    for key in ["commit.gpgSign", "tag.gpgSign", "tag.forceSignAnnotated"].into_iter().filter(|key| is_on(key)) {
        if policy.is_some_and(|policy| policy.signing.is_none()) {
            let fix = "in the policy, name an SSH key under [signing]";
            report.problem("signing", format!("{key} asks for signatures, and signing is not set up"), fix);
        }
    }
}

/// Tracked paths whose attributes call for a program.
fn drivers(report: &mut Report, repo: &Repo) -> Result {
    let mut repo = repo.twin();
    repo.call.drivers = crate::cli::git::drivers::for_repository(&repo.location);
    let (index, attributes) = (repo.index()?, attributes::of(&repo)?);
    let mut needed: BTreeMap<(&str, BString), (usize, &BString)> = BTreeMap::new();
    for path in index.paths().filter(|stages| stages[0].mode.is_regular()).map(|stages| &stages[0].path.0) {
        let mut found = Vec::from_iter(worktree::needed_filter(&repo, &attributes, path)?.map(|name| ("filter", name)));
        if let State::Value(name) = attributes.get(path, "merge")? {
            let (name, entries) = (name.as_ref().as_bstr(), &repo.config.entries);
            let key = cat!("merge.", name, ".driver");
            if entries.iter().any(|entry| entry.key == key) && !repo.call.drivers.has(&key)? {
                found.push(("merge driver", name.into()));
            }
        }
        found.into_iter().for_each(|driver| needed.entry(driver).or_insert((0, path)).0 += 1);
    }
    for ((kind, name), (count, first)) in needed {
        let refused = if kind == "filter" { "staging or checking out" } else { "merging" };
        let detail = format!(
            "the {kind} '{name}' is a program, so {refused} is refused for {}, such as '{first}'",
            text::count(count, "path")
        );
        report.problem("attributes", detail, "enable it in the policy, as `ztac init` proposes");
    }
    Ok(())
}
