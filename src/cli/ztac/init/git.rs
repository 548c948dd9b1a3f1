//! What Git's settings and the repository's hooks call for in a policy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bstr::ByteSlice;

use super::draft::{Addition, Origin, Proposal, strings};
use crate::base::bytes::of_path;
use crate::base::text;
use crate::cell::find_program;
use crate::git::config::{Config, Entry, credentials};
use crate::git::remote::Address;
use crate::git::{Repo, quote, remotes};
use crate::policy::{ForgeKind, Policy};

/// Where Git keeps its own credential helpers, which are not on PATH.
const HELPER_FOLDERS: [&str; 5] = [
    "/opt/homebrew/opt/git/libexec/git-core",
    "/usr/local/libexec/git-core",
    "/usr/lib/git-core",
    "/usr/libexec/git-core",
    "/Library/Developer/CommandLineTools/usr/libexec/git-core",
];

pub fn proposals(config: &Config, repo: Option<&Repo>, policy: &Policy) -> Vec<Proposal> {
    let mut all = logins(config, repo, policy);
    all.extend(signing(config, policy));
    if let Some(repo) = repo {
        all.extend(hooks(repo, policy));
    }
    all.extend(drivers(config, policy));
    all
}

/// The setting's value, unless it can't be shown as it is, or may hold a secret.
fn plain(entry: &Entry) -> Option<&str> {
    let holds_secret = entry.text().contains_str("password=") || credentials::is_credential(b"a.b", entry.text());
    entry.text().to_str().ok().filter(|value| text::line(value) == *value && !holds_secret)
}

/// As a `[[credential]]` names it.
fn web_host(url: &[u8]) -> Option<String> {
    let Ok(Address::Http(url)) = Address::parse(url) else { return None };
    let usual = if url.scheme == gix_url::Scheme::Https { 443 } else { 80 };
    let port = url.port.filter(|port| *port != usual).map(|port| format!(":{port}")).unwrap_or_default();
    let host = format!("{}{port}", url.host()?.to_ascii_lowercase());
    crate::policy::Endpoint::parse(&host, Some(usual)).is_ok().then_some(host)
}

fn logins(config: &Config, repo: Option<&Repo>, policy: &Policy) -> Vec<Proposal> {
    let is_helper = |entry: &&Entry| entry.parts().0 == "credential" && entry.parts().2 == "helper";
    let helpers: Vec<&Entry> = config.entries.iter().filter(is_helper).collect();
    let host_of = |entry: &Entry| web_host(entry.parts().1?);
    // Each host, and whether the owner's own settings name it.
    let mut hosts: BTreeMap<String, bool> = BTreeMap::new();
    for entry in &helpers {
        if let Some(host) = host_of(entry) {
            *hosts.entry(host).or_default() |= !entry.scope.is_repository();
        }
    }
    if let Some(repo) = repo {
        for name in remotes::list(repo) {
            for host in
                [false, true].iter().flat_map(|push| remotes::urls(repo, name, *push)).filter_map(|url| web_host(&url))
            {
                hosts.entry(host).or_default();
            }
        }
    }
    hosts.retain(|host, _| policy.credentials.iter().all(|known| known.host != *host));
    let mut all = Vec::new();
    for (host, is_owners) in hosts {
        let serves = |entry: &&&Entry| entry.parts().1.is_none() || host_of(entry).as_ref() == Some(&host);
        // An empty value drops the helpers before it, and Git asks the first of the rest first.
        let first = helpers.iter().filter(serves).rev().take_while(|entry| !entry.text().is_empty()).last();
        all.extend(first.map(|helper| login(&host, helper, is_owners)));
    }
    all
}

fn login(host: &str, helper: &Entry, is_owners_host: bool) -> Proposal {
    let Some(line) = plain(helper).and_then(helper_line) else {
        return Proposal::remark(format!(
            "The credential helper for {host} was not found, or may hold a secret. Name a `token_file` in a [[credential]]."
        ));
    };
    let command = strings(["/bin/sh", "-c", &format!("{line} get")]);
    let origin = match (helper.scope.is_repository(), is_owners_host) {
        (true, _) => Origin::NeedsYes(format!(
            "The repository's config names a credential helper for {host}. Run `{line}` outside any cell, as you?"
        )),
        (false, false) => Origin::NeedsYes(format!("The repository names {host}. Log in there with `{line}`?")),
        (false, true) => Origin::Owner,
    };
    let mut keys = vec![("host", host.into()), ("command", command)];
    let mut reason = format!("Git's credential helper for {host}. The broker runs it, and no cell sees the token.");
    if let Some(kind) = ForgeKind::of_host(host) {
        keys.push(("forge", kind.into()));
        reason += " `forge` lets the broker use it for pull requests too.";
    }
    Proposal { reason, origin, addition: Addition::Table { heading: "[[credential]]", keys } }
}

/// The shell line that Git makes of a helper's setting, without the action at its end.
fn helper_line(setting: &str) -> Option<String> {
    if setting.starts_with(['!', '/']) {
        return Some(setting.strip_prefix('!').unwrap_or(setting).to_owned());
    }
    let (name, arguments) = setting.split_at(setting.find(' ').unwrap_or(setting.len()));
    let file = Some(format!("git-credential-{name}")).filter(|file| !file.contains('/'))?;
    let in_gits_folder = HELPER_FOLDERS.iter().map(|folder| Path::new(folder).join(&file)).find(|path| path.is_file());
    let program = in_gits_folder.or_else(|| find_program(Path::new("/"), Path::new(&file)))?;
    Some(format!("{}{arguments}", quote::shell(of_path(&program))))
}

fn signing(config: &Config, policy: &Policy) -> Option<Proposal> {
    let is_on = |key: &&str| config.bool(key).is_ok_and(|value| value == Some(true));
    let asks = ["commit.gpgSign", "tag.gpgSign", "tag.forceSignAnnotated"].into_iter().find(is_on)?;
    if policy.signing.is_some() {
        return None;
    }
    let table =
        |key: &str| Addition::Table { heading: "[signing]", keys: vec![("key", key.into()), ("always", false.into())] };
    let is_ssh = config.string("gpg.format").is_some_and(|format| format == "ssh");
    let entry = config.entry("user.signingKey").filter(|_| is_ssh);
    let Some(key) = entry.and_then(plain).filter(|key| key.starts_with('/') || key.starts_with("~/")) else {
        return Some(Proposal {
            reason: format!("{asks} asks for signatures, which are refused until this names an SSH key's file."),
            origin: Origin::Suggestion,
            addition: table("~/.ssh/agent_signing"),
        });
    };
    let whose =
        if entry.is_some_and(|entry| entry.scope.is_repository()) { "The repository's config" } else { "Your config" };
    Some(Proposal {
        reason: format!("{asks} asks for signatures. A cell can have any commit signed, so a key of its own is safer."),
        origin: Origin::NeedsYes(format!(
            "{whose} signs with '{key}'. Let cells have commits signed with it, approved or not?"
        )),
        addition: table(key),
    })
}

fn hooks(repo: &Repo, policy: &Policy) -> Vec<Proposal> {
    let (enabled, mut all) = (policy.hooks.enabled(), Vec::new());
    for hook in ["pre-commit", "commit-msg"] {
        if crate::git::hooks::installed_hook(repo, hook).is_some() && enabled.iter().all(|known| known.name() != hook) {
            all.push(Proposal {
                reason: format!("A repository's {hook} hook runs in the cell that commits."),
                origin: Origin::NeedsYes(format!(
                    "This repository has a {hook} hook. Run it in cells, and any other's too?"
                )),
                addition: Addition::Listed { table: "hooks", key: "run", value: hook.into() },
            });
        }
    }
    if crate::git::hooks::installed_hook(repo, "pre-push").is_some() && policy.checks.is_empty() {
        let keys = vec![("name", "pre-push".into()), ("kind", "push".into()), ("command", "make test".into())];
        all.push(Proposal {
            reason: "A pre-push hook is never run. A check takes its place, once it has the hook's command.".into(),
            origin: Origin::Suggestion,
            addition: Addition::Table { heading: "[[check]]", keys },
        });
    }
    all
}

/// Filters and merge drivers. LFS is built in.
fn drivers(config: &Config, policy: &Policy) -> Vec<Proposal> {
    let mut found = BTreeSet::new();
    for entry in &config.entries {
        if let (section, Some(name), key) = entry.parts()
            && let Ok(name) = name.to_str()
        {
            match (section.as_bytes(), key.as_bytes()) {
                (b"filter", b"clean" | b"smudge" | b"process") if name != "lfs" => found.insert(("filter", name)),
                (b"merge", b"driver") => found.insert(("merge", name)),
                _ => false,
            };
        }
    }
    found.retain(|(section, name)| !policy.drivers.keys().any(|key| key.starts_with(&format!("{section}.{name}."))));
    found.into_iter().map(|(section, name)| driver(config, section, name)).collect()
}

fn driver(config: &Config, section: &str, name: &str) -> Proposal {
    // Each of Git's keys, with the policy's name for it.
    let (kind, heading, names): (_, _, &[_]) = match section {
        "filter" => ("filter", "[[filter]]", &[("clean", "clean"), ("smudge", "smudge")]),
        _ => ("merge driver", "[[merge_driver]]", &[("driver", "command")]),
    };
    let mut keys = vec![("name", name.into())];
    let mut from_repository = Vec::new();
    for (gits, ours) in names {
        let key = format!("{section}.{name}.{gits}");
        let Some(entry) = config.entries.iter().rfind(|entry| entry.key == key) else { continue };
        let Some(line) = plain(entry) else {
            return Proposal::remark(format!(
                "The {kind} '{name}' is left out: its command may hide something, or hold a secret."
            ));
        };
        keys.push((ours, line.into()));
        if entry.scope.is_repository() {
            from_repository.push(format!("`{line}`"));
        }
    }
    if keys.len() == 1 {
        return Proposal::remark(format!(
            "The {kind} '{name}' has only a `process` command, so its paths are refused."
        ));
    }
    keys.push(("read", strings([])));
    let origin = if from_repository.is_empty() {
        Origin::Owner
    } else {
        let lines = from_repository.join(" and ");
        Origin::NeedsYes(format!("The repository's config has the {kind} '{name}'. Run {lines} in throwaway cells?"))
    };
    Proposal {
        reason: format!(
            "The {kind} '{name}'. Its paths are refused until it is named here. `read` lists more paths that it needs."
        ),
        origin,
        addition: Addition::Table { heading, keys },
    }
}
