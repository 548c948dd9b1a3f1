//! Holds commands to `support.tsv`, so that no setting which bears on a result is passed over in silence.

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;

use crate::base::Result;
use crate::git::args::Args;
use crate::git::config::{Entry, parse_bool};
use crate::git::remote::Remote;
use crate::git::{Invocation, Repo, submodule, worktree};

const TABLE: &str = include_str!("support.tsv");

/// A row that calls for a refusal or a notice.
struct Row {
    names: &'static str,
    refuses: bool,
    occasions: &'static str,
    harmless: &'static str,
    note: &'static str,
}

fn rows() -> impl Iterator<Item = Row> {
    TABLE.lines().filter_map(|line| {
        let mut fields = line.split('\t');
        let names = fields.next()?;
        let refuses = match fields.next()? {
            "refused" => true,
            "noticed" => false,
            _ => return None,
        };
        Some(Row { names, refuses, occasions: fields.next()?, harmless: fields.next()?, note: fields.next()? })
    })
}

/// What is about to happen.
#[derive(Clone, Copy, Default)]
pub struct Occasion<'a> {
    /// In the table's words.
    pub names: &'a [&'a str],
    pub args: Option<&'a Args>,
    /// The one that is being connected to.
    pub remote: Option<&'a Remote>,
}

/// A setting or variable as it is set.
struct Found {
    name: BString,
    is_variable: bool,
}

impl Row {
    fn is_harmless(&self, value: Option<&BStr>) -> bool {
        let as_bool = parse_bool("", value).map(|on| on.to_string()).ok();
        self.harmless
            .split(' ')
            .any(|word| Some(word) == as_bool.as_deref() || value.is_some_and(|value| value == word))
    }

    fn is_overridden(&self, args: &Args) -> bool {
        let mut options = self.harmless.split(' ').filter_map(|word| word.strip_prefix("--"));
        options.any(|option| args.options().any(|(name, ..)| name == option))
    }

    fn variable(&self, call: &Invocation) -> Option<Found> {
        let is_set = |name: &&str| call.filled(name).is_some_and(|value| !self.is_harmless(Some(value)));
        self.names.split(' ').find(is_set).map(|name| Found { name: name.into(), is_variable: true })
    }

    fn setting(&self, repo: &Repo, remote: Option<&Remote>) -> Option<Found> {
        let fits = |pattern: &str, entry: &Entry| {
            let is_another_remotes = entry.parts().0 == "remote"
                && remote.is_some_and(|remote| entry.parts().1 != Some(remote.name.as_bstr()));
            !is_another_remotes && wildmatch(pattern.into(), entry.key.as_bstr(), wildmatch::Mode::IGNORE_CASE)
        };
        let in_force = |pattern: &str| match pattern.strip_prefix("http.").zip(remote) {
            Some((name, remote)) => {
                let closest = repo.config.for_url(b"http", &remote.url).ok()?;
                closest.get(name.to_ascii_lowercase().as_bytes().as_bstr()).copied()
            }
            None => repo.config.entries.iter().rfind(|entry| fits(pattern, entry)),
        };
        let mut entries = self.names.split(' ').filter_map(in_force);
        let entry = entries.find(|entry| !self.is_harmless(entry.value.as_ref().map(|value| value.as_bstr())))?;
        Some(Found { name: crate::git::remote::display_url(&entry.key), is_variable: false })
    }

    /// Fails, or gives the notice.
    fn report(&self, Found { name, is_variable }: Found) -> Result<String> {
        if !self.refuses {
            return Ok(format!("ztac: {name} is not followed: {}\n", self.note));
        }
        let way_out = match self.harmless.split(' ').next().filter(|value| *value != "-" && !is_variable) {
            Some(value) => format!("unset it, or go without it once: git -c {name}={value} ..."),
            None => format!("unset {name}"),
        };
        Err(fatal!("ztac-git does not support {name}: {}", self.note).hint(way_out))
    }
}

/// Refuses the variables that no command can do with.
pub fn check_variables(call: &Invocation) -> Result {
    for row in rows().filter(|row| row.occasions == "any") {
        if let Some(found) = row.variable(call) {
            row.report(found)?;
        }
    }
    Ok(())
}

/// Fails if something is set that is refused on this occasion. Otherwise it gives the notices.
pub fn check(repo: &Repo, occasion: Occasion) -> Result<String> {
    let has_submodules =
        || repo.worktree().is_ok() && matches!(worktree::work_mode(repo, submodule::FILE), Ok(Some(_)));
    let mut notices = String::new();
    for row in rows() {
        let is_due = |listed: &&str| occasion.names.contains(&listed.trim_end_matches("+submodules"));
        let Some(listed) = row.occasions.split(' ').find(is_due) else { continue };
        let Some(found) = row.variable(&repo.call).or_else(|| row.setting(repo, occasion.remote)) else { continue };
        let is_overridden = occasion.args.is_some_and(|args| row.is_overridden(args));
        if !is_overridden && (!listed.ends_with("+submodules") || has_submodules()) {
            notices += &row.report(found)?;
        }
    }
    Ok(notices)
}
