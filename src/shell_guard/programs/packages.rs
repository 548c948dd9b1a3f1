//! The packages that an install names, and whether a name is a near miss of a known one. Reads lock files.

use std::collections::BTreeSet;

use super::{Call, files};
use crate::policy::guard::{Capability, Registry};
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::effects::read_start;
use crate::shell_guard::value::{NAME, Taint, UNKNOWN, Value};
use crate::shell_guard::{Finding, rules};

const MAX_LOCK_BYTES: usize = 16 << 20;
/// No registry takes a longer name.
const MAX_NAME_BYTES: usize = 214;
const SOURCES: &str = "--registry -i --index-url --extra-index-url --index --git";

fn lock_files(registry: Registry) -> &'static [&'static str] {
    match registry {
        Registry::Npm => &["package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml"],
        Registry::Pip => &["uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock", "requirements.txt"],
        Registry::Cargo => &["Cargo.lock"],
    }
}

/// The name that a requirement starts with, before its version or extras.
fn name_in(registry: Registry, requirement: &str) -> &str {
    let is_scoped = registry == Registry::Npm && requirement.starts_with('@');
    let ends = |(at, c): &(usize, char)| {
        !(c.is_alphanumeric() || "._-".contains(*c) || (is_scoped && (*at == 0 || *c == '/')))
    };
    &requirement[..requirement.char_indices().find(ends).map_or(requirement.len(), |(at, _)| at)]
}

/// The requirement that one line of a lock file is about. Each format gives a package a line of its own.
fn locked_in<'a>(file: &str, line: &'a str) -> Option<&'a str> {
    match file {
        "package-lock.json" | "npm-shrinkwrap.json" => {
            Some(line.strip_suffix("\": {")?.rsplit_once("node_modules/")?.1)
        }
        "yarn.lock" => line.strip_suffix(':').map(|line| line.trim_start_matches('"')),
        "pnpm-lock.yaml" => {
            line.strip_prefix("  ").filter(|line| line.contains('@')).map(|line| line.trim_start_matches(['\'', '/']))
        }
        "Pipfile.lock" => line.strip_prefix("        \"")?.strip_suffix("\": {"),
        "requirements.txt" => Some(line),
        _ => line.strip_prefix("name = \""),
    }
}

fn is_near(name: &str, known: &str) -> bool {
    // Only its owner can publish in a scope.
    if name.starts_with('@') && name.split('/').next() == known.split('/').next() {
        return false;
    }
    let letters = |text: &str| text.replace(['-', '_', '.', '@', '/'], "");
    let sorted = |text: &str| text.split(['-', '_']).map(String::from).collect::<BTreeSet<_>>();
    match name.len().abs_diff(known.len()) {
        3.. => false,
        _ if letters(name) == letters(known) || sorted(name) == sorted(known) => true,
        // Short names are all close to each other, so there only two swapped letters count.
        _ if known.len() < 5 => {
            known.len() == 4 && strsim::osa_distance(name, known) == 1 && strsim::hamming(name, known) == Ok(2)
        }
        _ => strsim::osa_distance(name, known) == 1,
    }
}

/// Those of the folder that the line starts in, and of each above it in the workspace.
fn locked<'a>(analysis: &'a mut Analysis<'_>, registry: Registry) -> &'a BTreeSet<String> {
    let map = &analysis.map;
    analysis.locks.entry(registry).or_insert_with(|| {
        let in_workspace =
            |folder: &&std::path::Path| map.workspace.as_ref().is_some_and(|top| folder.starts_with(top));
        let mut names = BTreeSet::new();
        for folder in std::path::Path::new(&map.start).ancestors().take_while(in_workspace) {
            for file in lock_files(registry) {
                let bytes = read_start(&folder.join(file).to_string_lossy(), MAX_LOCK_BYTES).unwrap_or_default();
                let text = String::from_utf8_lossy(&bytes);
                let found = text.lines().filter_map(|line| locked_in(file, line)).map(|line| name_in(registry, line));
                names.extend(found.filter(|name| !name.is_empty()).map(|name| registry.canonical(name)));
            }
        }
        names
    })
}

fn package(analysis: &mut Analysis<'_>, registry: Registry, wanted: &Value) {
    // `alias@npm:real` installs `real`.
    let text = wanted.text.rsplit("@npm:").next().unwrap_or_default().trim();
    let name = name_in(registry, text);
    let is_archive = [".whl", ".tgz", ".tar.gz", ".zip"].iter().any(|ending| text.ends_with(ending));
    let is_shorthand =
        registry == Registry::Npm && text[name.len()..].starts_with(['/', ':']) && !text.starts_with(['.', '/']);
    if text.starts_with("file:") || text.starts_with(['.', '/']) && wanted.is_known() {
        analysis.mention(wanted);
    } else if text.contains("://") || is_shorthand {
        analysis.note(Capability::PackageSource, text);
    } else if text[name.len()..].starts_with([UNKNOWN, NAME]) || name.len() > MAX_NAME_BYTES {
        analysis.flag(Capability::UnknownCode);
    } else if !is_archive && !name.is_empty() && !text[name.len()..].starts_with('/') {
        let name = registry.canonical(name);
        let size = locked(analysis, registry).len();
        if !analysis.spend(20 + size / 100) {
            return;
        }
        let locked = locked(analysis, registry);
        let known = || rules::well_known(registry).map(|name| registry.canonical(name)).chain(locked.iter().cloned());
        let is_known = locked.contains(&name) || known().any(|known| known == name);
        let resembles = if is_known { None } else { known().find(|known| is_near(&name, known)) };
        let locked = locked.contains(&name);
        analysis.findings.insert(Finding::Package { registry, name, locked, resembles });
    }
}

fn sources(analysis: &mut Analysis<'_>, call: &Call<'_>) {
    analysis.flag(Capability::Install);
    call.options.values(SOURCES).iter().for_each(|source| analysis.note(Capability::PackageSource, &source.text));
}

pub(super) fn install(analysis: &mut Analysis<'_>, registry: Registry, call: &Call<'_>) -> Value {
    sources(analysis, call);
    for wanted in call.operands().iter().chain(&call.options.values("--editable -e")) {
        package(analysis, registry, wanted);
    }
    for list in call.options.values("-r --requirement") {
        let list = files::read_all(analysis, &[list], call.input);
        let list = analysis.load(&list);
        if list.taint.has(Taint::DOWNLOADED) {
            analysis.flag(Capability::PackageSource);
        }
        let lines = list.text.lines().map(str::trim).filter(|line| line.starts_with(char::is_alphanumeric));
        lines.for_each(|line| package(analysis, registry, &line.split(" #").next().unwrap_or_default().into()));
    }
    Value::unknown(Taint::default())
}

/// `npx` and `uvx`, which fetch a package unless the project has it.
pub(super) fn install_and_run(analysis: &mut Analysis<'_>, registry: Registry, call: &Call<'_>) -> Value {
    let [program, arguments @ ..] = call.operands() else { return Value::default() };
    let named = call.options.values(if registry == Registry::Npm { "-p --package" } else { "--from --spec" });
    let launcher = program.with(format!("node_modules/.bin/{}", program.text));
    let is_installed = analysis.places(&launcher, true).iter().any(|place| std::path::Path::new(&place.path).is_file());
    if !named.is_empty() || !is_installed {
        sources(analysis, call);
        let wanted = if named.is_empty() { vec![program.clone()] } else { named };
        wanted.iter().chain(&call.options.values("--with")).for_each(|wanted| package(analysis, registry, wanted));
    }
    analysis.execute(&[&[program.with(name_in(registry, &program.text))], arguments].concat(), call.input)
}
