//! Reads ssh_config(5) for one host. Only the keywords that count are looked at, so no other line can be an error.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_glob::wildmatch;

use super::CommandLine;
use crate::base::{Context, Result};
use crate::git::quote;
use crate::git::remote::Access;
use crate::sys::durable;

/// Of these the first value counts.
const SINGLE: [&str; 13] = [
    "hostname",
    "port",
    "user",
    "identitiesonly",
    "identityagent",
    "userknownhostsfile",
    "globalknownhostsfile",
    "revokedhostkeys",
    "hostkeyalias",
    "proxyjump",
    "proxycommand",
    "canonicalizehostname",
    "tag",
];
/// Of these every value counts.
const REPEATED: [&str; 2] = ["identityfile", "certificatefile"];
const SYSTEM_FOLDER: &str = "/etc/ssh";
const MAX_INCLUDE_DEPTH: usize = 16;

/// Whether the lines of a `Host` or `Match` block are for this host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Applies {
    No,
    /// It depends on a program's exit status, or on the machine's networks.
    Unknown,
    Yes,
}

impl From<bool> for Applies {
    fn from(applies: bool) -> Self {
        if applies { Self::Yes } else { Self::No }
    }
}

pub struct HostConfig<'a> {
    access: &'a Access<'a>,
    home: &'a Path,
    /// The host's name as it was given.
    alias: String,
    values: HashMap<String, Vec<String>>,
    /// `Match final` asks for a second pass, in which blocks are matched against the host's real name.
    wants_final_pass: bool,
    is_final_pass: bool,
}

/// Whether `name` fits one of the patterns, and none of those that start with `!`.
pub fn fits<'p>(patterns: impl IntoIterator<Item = &'p str>, name: &str) -> bool {
    let mut found = false;
    for pattern in patterns {
        // Only `*` and `?` are special.
        let glob = pattern.trim_start_matches('!').replace('\\', "\\\\").replace('[', "\\[");
        if wildmatch(glob.as_bytes().as_bstr(), name.as_bytes().as_bstr(), wildmatch::Mode::empty()) {
            if pattern.starts_with('!') {
                return false;
            }
            found = true;
        }
    }
    found
}

/// A line's keyword in lower case, and the rest.
fn split_line(line: &str) -> (String, &str) {
    let line = line.trim();
    let (keyword, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
    let rest = rest.trim_start();
    (keyword.to_ascii_lowercase(), rest.strip_prefix('=').unwrap_or(rest).trim_start())
}

fn arguments(text: &str) -> Result<Vec<String>> {
    // A comment may hold a lone quote, so it goes first. A `#` within quotes begins none.
    let comments =
        text.match_indices('#').map(|(at, _)| at).filter(|at| *at == 0 || text[..*at].ends_with([' ', '\t']));
    let words = comments.chain([text.len()]).find_map(|end| quote::words(text[..end].trim_end().as_bytes()).ok());
    let words = words.ok_or_else(|| fatal!("a quote is not closed"))?;
    Ok(words.iter().filter(|word| !word.is_empty()).map(ToString::to_string).collect())
}

impl<'a> HostConfig<'a> {
    pub fn read(access: &'a Access<'a>, alias: &str, command: &CommandLine) -> Result<Self> {
        let home =
            access.home.as_deref().ok_or_else(|| fatal!("there is no home folder to find .ssh in").hint("set HOME"))?;
        let values = HashMap::new();
        let mut config =
            Self { access, home, alias: alias.into(), values, wants_final_pass: false, is_final_pass: false };
        for option in &command.options {
            let (keyword, rest) = split_line(option);
            config.set(keyword, rest, Applies::Yes)?;
        }
        config.read_files(command)?;
        if config.wants_final_pass || config.is("canonicalizehostname", &["yes", "always"]) {
            config.is_final_pass = true;
            config.values.entry("hostname".into()).or_insert_with(|| vec![alias.into()]);
            config.read_files(command)?;
        }
        Ok(config)
    }

    fn read_files(&mut self, command: &CommandLine) -> Result {
        let own_folder = self.home.join(".ssh");
        match command.config_file.as_deref() {
            Some("none" | "/dev/null") => Ok(()),
            Some(file) => {
                let file = self.path(file)?;
                std::fs::metadata(&file).context(|| format!("cannot read '{}'", file.display()))?;
                self.read_file(&file, &own_folder, Applies::Yes, 0)
            }
            None => {
                self.read_file(&own_folder.join("config"), &own_folder, Applies::Yes, 0)?;
                let system = Path::new(SYSTEM_FOLDER);
                self.read_file(&system.join("ssh_config"), system, Applies::Yes, 0)
            }
        }
    }

    /// Relative includes lie in `folder`. `outer` is the standing of the block that included this file.
    fn read_file(&mut self, file: &Path, folder: &Path, outer: Applies, depth: usize) -> Result {
        let text = durable::read(file)?.unwrap_or_default();
        let mut applies = outer;
        for (number, line) in (1..).zip(text.to_str_lossy().lines()) {
            let (keyword, rest) = split_line(line);
            let outcome = match keyword.as_str() {
                "host" => self.host_block(rest).map(|block| applies = block.min(outer)),
                "match" => self.match_block(rest).map(|block| applies = block.min(outer)),
                _ if applies == Applies::No => Ok(()),
                "include" => self.include(rest, folder, applies, depth + 1),
                _ => self.set(keyword, rest, applies),
            };
            outcome.context(|| format!("{}, line {number}", file.display()))?;
        }
        Ok(())
    }

    fn include(&mut self, patterns: &str, folder: &Path, applies: Applies, depth: usize) -> Result {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(fatal!("includes are nested more than {MAX_INCLUDE_DEPTH} deep"));
        }
        let literal = |path: &Path| PathBuf::from(glob::Pattern::escape(&path.to_string_lossy()));
        for pattern in arguments(patterns)? {
            let pattern = match pattern.strip_prefix("~/") {
                Some(rest) => literal(self.home).join(rest),
                None => literal(folder).join(pattern),
            };
            let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
            for file in glob::glob_with(&pattern.to_string_lossy(), options).map_err(|why| fatal!("{why}"))? {
                let file = file.map_err(|why| fatal!("{why}"))?;
                if file.is_file() {
                    self.read_file(&file, folder, applies, depth)?;
                }
            }
        }
        Ok(())
    }

    fn host_block(&self, patterns: &str) -> Result<Applies> {
        let name = if self.is_final_pass { self.host() } else { self.alias.clone() };
        Ok(fits(arguments(patterns)?.iter().map(String::as_str), &name).into())
    }

    fn match_block(&mut self, criteria: &str) -> Result<Applies> {
        let mut words = arguments(criteria)?.into_iter();
        let mut applies = Applies::Yes;
        while let Some(word) = words.next() {
            let (criterion, attached) = word.split_once('=').map_or((word.as_str(), None), |(a, b)| (a, Some(b)));
            let mut patterns = || attached.map(String::from).or_else(|| words.next()).unwrap_or_default();
            let holds = match criterion.trim_start_matches('!').to_ascii_lowercase().as_str() {
                "all" => Some(true),
                "canonical" => Some(self.is_final_pass),
                "final" => {
                    self.wants_final_pass = true;
                    Some(self.is_final_pass)
                }
                "host" => Some(fits(patterns().to_ascii_lowercase().split(','), &self.host())),
                "originalhost" => Some(fits(patterns().to_ascii_lowercase().split(','), &self.alias.to_lowercase())),
                "user" => Some(fits(patterns().split(','), self.user().unwrap_or_default())),
                "localuser" => Some(fits(patterns().split(','), self.access.user.as_deref().unwrap_or_default())),
                "tagged" => Some(fits(patterns().split(','), self.value("tag").unwrap_or_default())),
                _ => {
                    patterns();
                    None
                }
            };
            applies = applies.min(holds.map_or(Applies::Unknown, |holds| (holds != criterion.starts_with('!')).into()));
        }
        Ok(applies)
    }

    fn set(&mut self, keyword: String, text: &str, applies: Applies) -> Result {
        // The two ways to name a proxy compete for one place, though `ProxyJump none` leaves it to a command.
        let has_rival = match keyword.as_str() {
            "proxyjump" => self.values.contains_key("proxycommand"),
            "proxycommand" => self.value("proxyjump").is_some_and(|hosts| hosts != "none"),
            _ => false,
        };
        let is_taken = has_rival || self.values.contains_key(&keyword);
        let counts = REPEATED.contains(&keyword.as_str()) || (SINGLE.contains(&keyword.as_str()) && !is_taken);
        if !counts {
            return Ok(());
        }
        if applies == Applies::Unknown {
            return Err(fatal!("'{keyword}' depends on a Match condition, such as `exec`, that ztac-git can't test")
                .hint(format!("set it in a `Host {}` block above, or keep that host out of the Match", self.alias)));
        }
        let new = if keyword == "proxycommand" { vec![text.to_owned()] } else { arguments(text)? };
        if new.is_empty() {
            return Err(fatal!("'{keyword}' has no value"));
        }
        let values = self.values.entry(keyword).or_default();
        for value in new {
            if !values.contains(&value) {
                values.push(value);
            }
        }
        Ok(())
    }

    pub fn value(&self, keyword: &str) -> Option<&str> {
        self.values.get(keyword)?.first().map(String::as_str)
    }

    pub fn is(&self, keyword: &str, choices: &[&str]) -> bool {
        self.value(keyword).is_some_and(|value| choices.iter().any(|choice| value.eq_ignore_ascii_case(choice)))
    }

    pub fn host(&self) -> String {
        let name = self.value("hostname").unwrap_or("%h");
        let pieces: Vec<String> = name.split("%%").map(|piece| piece.replace("%h", &self.alias)).collect();
        pieces.join("%").to_ascii_lowercase()
    }

    pub fn port(&self) -> Result<u16> {
        let port = self.value("port").unwrap_or("22");
        port.parse().map_err(|_| fatal!("the SSH port '{port}' is not a number"))
    }

    pub fn user(&self) -> Option<&str> {
        self.value("user").or(self.access.user.as_deref())
    }

    /// The files that `keyword` names, or else the `usual` ones.
    pub fn paths(&self, keyword: &str, usual: &[&str]) -> Result<Vec<PathBuf>> {
        match self.values.get(keyword) {
            Some(names) => names.iter().filter(|name| *name != "none").map(|name| self.path(name)).collect(),
            None => usual.iter().map(|name| self.path(name)).collect(),
        }
    }

    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let path = match name.strip_prefix("~/") {
            Some(rest) => self.home.join(self.expand(rest)?),
            None => self.expand(name)?.into(),
        };
        if path.is_relative() && self.access.for_cell {
            return Err(fatal!("the SSH settings name '{name}', which would be looked for where the cell can write")
                .hint("the operator should give its full path"));
        }
        Ok(path)
    }

    /// Fills in tokens such as `%h`, and variables such as `${HOME}`.
    pub fn expand(&self, mut text: &str) -> Result<String> {
        let mut expanded = String::new();
        while let Some(at) = text.find(['%', '$']) {
            expanded += &text[..at];
            let mut rest = text[at..].chars();
            if let Some((name, after)) = text[at..].strip_prefix("${").and_then(|rest| rest.split_once('}')) {
                let value = self.access.owner.variable(name);
                expanded += value.ok_or_else(|| fatal!("the SSH settings use ${{{name}}}, which is not set"))?;
                rest = after.chars();
            } else if rest.next() == Some('%') {
                expanded += &self.token(rest.next().unwrap_or(' '))?;
            } else {
                expanded.push('$');
            }
            text = rest.as_str();
        }
        Ok(expanded + text)
    }

    fn token(&self, letter: char) -> Result<String> {
        let machine = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok(match letter {
            '%' => "%".into(),
            'd' => self.home.to_string_lossy().into(),
            'h' => self.host(),
            'i' => rustix::process::getuid().as_raw().to_string(),
            'k' => self.value("hostkeyalias").unwrap_or(&self.alias).into(),
            'L' => machine().split('.').next().unwrap_or_default().into(),
            'l' => machine(),
            'n' => self.alias.clone(),
            'p' => self.port()?.to_string(),
            'r' => self.user().unwrap_or_default().into(),
            'u' => self.access.user.clone().unwrap_or_default(),
            _ => return Err(fatal!("the SSH settings use the token %{letter}, which ztac-git lacks")),
        })
    }
}
