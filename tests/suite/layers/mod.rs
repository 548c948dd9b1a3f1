//! Which way imports point, and how much code is trusted.

mod cycles;

use std::path::Path;

use regex::Regex;

use crate::scratch::project;

/// A module may import only those after it, so there is no cycle between them.
const LAYERS: [&str; 18] = [
    "bin",
    "cli",
    "fuzz",
    "cell",
    "gateway",
    "tools",
    "proof",
    "shell_guard",
    "git",
    "broker",
    "worker",
    "audit",
    "approval",
    "model",
    "policy",
    "key_holder",
    "sys",
    "base",
];
/// What says what a plan means, shows it or writes it.
const JUDGING: [&str; 11] = [
    "git/plan",
    "git/assess",
    "git/apply",
    "git/view",
    "git/fence",
    "git/state",
    "git/operation",
    "git/jobs",
    "git/repo",
    "git/objects",
    "git/index",
];
/// What no trusted process runs any of, in enforced mode. `tests/trusted/count.py` sees that this is true.
const UNTRUSTED: &str = include_str!("../../trusted/untrusted.txt");

struct Source {
    /// Such as `git/plan/mod`.
    module: String,
    /// Without comments, empty lines and tests.
    lines: Vec<String>,
}

impl Source {
    fn is_in(&self, modules: &[&str]) -> bool {
        modules.iter().any(|module| Path::new(&self.module).starts_with(module))
    }
}

fn sources(folder: &Path) -> Vec<Source> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let product = text.lines().take_while(|line| *line != "mod tests {").map(str::trim);
            let lines = product.filter(|line| !line.is_empty() && !line.starts_with("//")).map(Into::into).collect();
            let module = path.strip_prefix(project("src")).unwrap().with_extension("").display().to_string();
            found.push(Source { module, lines });
        }
    }
    found
}

#[test]
fn imports_point_one_way() {
    let (path, word) = (Regex::new(r"\bcrate::(\{[^}]*\}|\w+)").unwrap(), Regex::new(r"\w+").unwrap());
    let place = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let (mut imports, mut upwards) = (0, Vec::new());
    for source in sources(&project("src")).into_iter().filter(|source| source.module != "lib") {
        let own = place(source.module.split('/').next().unwrap()).expect("a new module needs a place among the layers");
        for found in path.captures_iter(&source.lines.join("\n")) {
            for name in word.find_iter(&found[1]).map(|name| name.as_str()) {
                imports += 1;
                if place(name).is_some_and(|other| other < own) {
                    upwards.push(format!("{} imports {name}", source.module));
                }
            }
        }
    }
    assert!(imports > 1000 && upwards.is_empty(), "of {imports}: {upwards:#?}");
}

#[test]
fn nothing_that_assesses_or_applies_imports_a_verb_or_the_planner() {
    let planning = Regex::new(r"\b(Planner|planner::|git::planning|verbs::)|\buse .*\b(planner|verbs)\b").unwrap();
    let all = sources(&project("src"));
    let plans = |source: &&Source| source.lines.iter().any(|line| planning.is_match(line));
    assert!(JUDGING.iter().all(|module| all.iter().any(|source| source.is_in(&[module]))));
    let judging = all
        .iter()
        .filter(|source| source.is_in(&JUDGING) || source.is_in(&["broker", "tools/repository", "tools/files"]));
    let wrong: Vec<&str> = judging.filter(plans).map(|source| source.module.as_str()).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

/// A method can be called with no import, so one that is added from above would hide a cycle.
#[test]
fn nothing_that_builds_on_the_planner_adds_a_method_to_it_or_to_a_repository() {
    let all = sources(&project("src"));
    let adding =
        |block: &str| Vec::from_iter(all.iter().filter(|source| source.lines.iter().any(|line| line == block)));
    let (to_planner, to_repo) = (adding("impl Planner {"), adding("impl Repo {"));
    let untrusted: Vec<&str> = UNTRUSTED.lines().collect();
    let strays = to_planner.iter().filter(|source| !source.is_in(&["git/planner"]));
    let strays = strays.chain(to_repo.iter().filter(|source| !source.is_in(&["git"]) || source.is_in(&untrusted)));
    let strays: Vec<&str> = strays.map(|source| source.module.as_str()).collect();
    assert!(!to_planner.is_empty() && !to_repo.is_empty() && strays.is_empty(), "{strays:?}");
}

#[test]
fn no_type_is_spread_over_a_dozen_files() {
    let all = sources(&project("src"));
    for (folder, block) in [("git", "impl Repo {"), ("git", "impl Planner {"), ("shell_guard", "impl Analysis<'_> {")] {
        let adding =
            all.iter().filter(|source| source.is_in(&[folder]) && source.lines.iter().any(|line| line == block));
        let modules: Vec<&str> = adding.map(|source| source.module.as_str()).collect();
        assert!((1..12).contains(&modules.len()), "{block} in {modules:?}");
    }
}

#[test]
fn only_apply_gets_a_handle_that_writes_in_a_repository() {
    let all = sources(&project("src"));
    let writers = all.iter().filter(|source| source.lines.iter().any(|line| line.contains("WritableFolder")));
    // What is under `cell` fills a cell's own folders, and disarms what no plan can hold.
    let (allowed, others): (Vec<_>, Vec<_>) = writers.partition(|source| source.is_in(&["git/apply", "cell", "sys"]));
    let others: Vec<&str> = others.iter().map(|source| source.module.as_str()).collect();
    assert!(allowed.len() > 5 && others.is_empty(), "{others:?}");
}

#[test]
fn the_manual_says_how_much_code_is_trusted() {
    let all = sources(&project("src"));
    let untrusted: Vec<&str> = UNTRUSTED.lines().collect();
    assert!(untrusted.iter().all(|module| all.iter().any(|source| source.is_in(&[module]))));
    let counted: usize = all.iter().filter(|source| !source.is_in(&untrusted)).map(|source| source.lines.len()).sum();
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    let said = Regex::new(r"By whole folders, the bound is ([\d,]+) lines").unwrap().captures(&page).unwrap()[1]
        .replace(',', "");
    let said: usize = said.parse().unwrap();
    assert!(counted.abs_diff(said) * 20 < said, "{counted} lines are trusted, and the manual says {said}");
}
