//! The tables in `git-policy/guard/`. They are scanned where they lie, so there is nothing to load.

use gix_glob::wildmatch;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::value::Value;
use crate::policy::guard::{Capability, Language, Registry};

const PROGRAMS: &str = include_str!("../../git-policy/guard/programs.tsv");
const COMMANDS: &str = include_str!("../../git-policy/guard/commands.tsv");
const PATHS: &str = include_str!("../../git-policy/guard/paths.tsv");
const VARIABLES: &str = include_str!("../../git-policy/guard/variables.tsv");
const IMPORTS: &str = include_str!("../../git-policy/guard/imports.tsv");
const CALLS: &str = include_str!("../../git-policy/guard/calls.tsv");
const WORDS: &str = include_str!("../../git-policy/guard/words.tsv");
const PACKAGES: &str = include_str!("../../git-policy/guard/packages.tsv");

/// What a program does with its arguments. `programs.tsv` describes each.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Inert,
    Quiet,
    Name,
    Setup,
    Locate,
    Path,
    Temporary,
    List,
    Read,
    Filter,
    Translate,
    Search,
    Sed,
    Awk,
    Decode,
    Compress,
    Archive,
    Zip,
    Dd,
    Remove,
    Overwrite,
    Create,
    Tee,
    Edit,
    Mode,
    Copy,
    Move,
    Link,
    Find,
    Xargs,
    Env,
    Printenv,
    Wrap,
    WrapSecond,
    WrapLine,
    Sudo,
    Shell,
    Python,
    Javascript,
    Foreign,
    Runner,
    Container,
    Upload,
    Curl,
    Wget,
    Network,
    Socket,
    Ssh,
    Transfer,
    Git,
    Npm,
    Pip,
    Cargo,
    NpmRun,
    PipRun,
}

/// What is kept at a path. `paths.tsv` describes each.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Plain,
    Git,
    Control,
    Credential,
    Key,
    Settings,
    Startup,
    Stream,
    Device,
    Cache,
    System,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variable {
    Plain,
    Secret,
    Gateway,
    Command,
    Script,
}

/// What a call in Python or JavaScript does. `calls.tsv` describes each.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Act {
    Shell,
    Spawn,
    Attach,
    Eval,
    Unpickle,
    Import,
    Attribute,
    Open,
    Read,
    Write,
    Change,
    Remove,
    Copy,
    Move,
    Network,
    Download,
    Decode,
    Print,
    Same,
    Join,
    Parent,
    Glob,
    Entries,
    Names,
    Home,
    Cwd,
    Chdir,
    Temporary,
    Environment,
    Input,
    Arguments,
    Interpreter,
}

/// The first cell of each row, and the rest of it.
fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('\t'))
}

fn cell(rest: &'static str) -> (&'static str, &'static str) {
    rest.split_once('\t').unwrap_or((rest, ""))
}

fn named<T: Deserialize<'static>>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<Error>::new(name)).ok()
}

/// The rest of the rows that start with `key`.
fn rows_of<T: Deserialize<'static> + PartialEq>(table: &'static str, key: T) -> impl Iterator<Item = &'static str> {
    rows(table).filter(move |(first, _)| named::<T>(first).as_ref() == Some(&key)).map(|(_, rest)| rest)
}

/// A shell pattern, in which `*` matches `/` too.
pub fn matches(pattern: &str, text: &str) -> bool {
    wildmatch(pattern.into(), text.into(), wildmatch::Mode::empty())
}

/// As [`matches`], for the tables' patterns, most of which are plain.
fn fits(pattern: &str, text: &str) -> bool {
    pattern == text || (pattern.as_bytes().contains(&b'*') && matches(pattern, text))
}

pub struct Program {
    pub role: Role,
    /// The words that must follow its name.
    pub subcommand: Vec<&'static str>,
    /// Those that take a value.
    pub options: &'static str,
}

/// The rows that could be about the program, in order.
pub fn programs(name: &str) -> impl Iterator<Item = Program> {
    rows(PROGRAMS).filter(move |(_, rest)| rest.contains(name)).flat_map(move |(role, rest)| {
        let (commands, options) = cell(rest);
        commands.split(", ").filter_map(move |command| {
            let mut words = command.split(' ');
            words.next().filter(|first| *first == name)?;
            Some(Program { role: named(role)?, subcommand: words.collect(), options })
        })
    })
}

/// What a command does by its words alone.
pub fn command(name: &str, arguments: &[Value]) -> Vec<Capability> {
    let is_given = |choices: &str| {
        arguments.iter().any(|word| choices.split('|').any(|pattern| fits(pattern, &word.text.to_lowercase())))
    };
    let holds = |condition: &str| condition.strip_prefix('!').map_or_else(|| is_given(condition), |not| !is_given(not));
    let applies = |rest| {
        let (names, conditions) = cell(rest);
        names.split(' ').any(|pattern| fits(pattern, name)) && conditions.split_whitespace().all(holds)
    };
    rows(COMMANDS).filter(|(_, rest)| applies(rest)).filter_map(|(capability, _)| named(capability)).collect()
}

pub fn class(path: &str, home: Option<&str>) -> Option<Class> {
    let names: Vec<&str> = path.split('/').collect();
    let below_home: Option<Vec<&str>> =
        home.and_then(|home| path.strip_prefix(home)?.strip_prefix('/')).map(|rest| rest.split('/').collect());
    let starts = |pattern: &str, names: &[&str]| {
        let mut names = names.iter();
        pattern.split('/').all(|part| names.next().is_some_and(|name| fits(part, name)))
    };
    let covers = |pattern: &str| match (pattern.strip_prefix("~/"), pattern.strip_suffix('$')) {
        (Some(pattern), _) => below_home.as_ref().is_some_and(|names| starts(pattern, names)),
        (_, Some(pattern)) => names.last().is_some_and(|name| fits(pattern, name)),
        _ if pattern.starts_with('/') => starts(pattern, &names),
        _ => (0..names.len()).any(|at| starts(pattern, &names[at..])),
    };
    named(rows(PATHS).find(|(_, patterns)| patterns.split(' ').any(covers))?.0).filter(|class| *class != Class::Plain)
}

pub fn variable(name: &str) -> Option<Variable> {
    named(rows(VARIABLES).find(|(_, patterns)| patterns.split(' ').any(|pattern| fits(pattern, name)))?.0)
}

/// Whether a search for `pattern` among variables looks for secrets.
pub fn seeks_secrets(pattern: &str) -> bool {
    let pattern = pattern.to_uppercase();
    words("secrets").any(|word| pattern.contains(word))
}

pub fn import(language: Language, module: &str) -> Option<Capability> {
    let covers =
        |listed: &str| module.strip_prefix(listed).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '/']));
    named(rows_of(IMPORTS, language).map(cell).find(|(_, modules)| modules.split(' ').any(covers))?.0)
}

pub fn call(language: Language, name: &str) -> Option<Act> {
    let is_listed = |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
    named(rows_of(CALLS, language).map(cell).find(|(_, names)| names.split(' ').any(is_listed))?.0)
}

pub fn words(topic: &str) -> impl Iterator<Item = &'static str> {
    rows(WORDS).filter(move |(first, _)| *first == topic).flat_map(|(_, words)| words.split(' '))
}

pub fn well_known(registry: Registry) -> impl Iterator<Item = &'static str> {
    rows_of(PACKAGES, registry).flat_map(|names| names.split(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A misspelt name would make its row dead in silence.
    #[test]
    fn every_row_names_something_that_exists() {
        fn check<T: Deserialize<'static>>(table: &'static str, column: usize) {
            for row in table.lines().filter(|line| !line.starts_with('#') && !line.is_empty()) {
                let cells: Vec<&str> = row.split('\t').collect();
                assert!(cells.len() > column + 1 && named::<T>(cells[column]).is_some(), "{row}");
            }
        }
        check::<Role>(PROGRAMS, 0);
        check::<Capability>(COMMANDS, 0);
        check::<Capability>(include_str!("../../git-policy/guard/capabilities.tsv"), 0);
        check::<Class>(PATHS, 0);
        check::<Variable>(VARIABLES, 0);
        check::<Language>(IMPORTS, 0);
        check::<Capability>(IMPORTS, 1);
        check::<Language>(CALLS, 0);
        check::<Act>(CALLS, 1);
        check::<Registry>(PACKAGES, 0);
    }
}
