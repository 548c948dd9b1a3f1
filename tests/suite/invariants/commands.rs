//! Makes random command lines from `fixtures/invariants/commands.txt`.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::scratch::project;

const TEMPLATES: &str = include_str!("../../../fixtures/invariants/commands.txt");
/// A test of the library keeps this page equal to the table of verbs.
const VERBS: &str = include_str!("../../../docs/options.md");

pub struct Commands {
    words: BTreeMap<&'static str, Vec<&'static str>>,
    /// Each with its verb.
    lines: Vec<(&'static str, &'static str)>,
    options: BTreeMap<&'static str, Vec<&'static str>>,
}

impl Commands {
    pub fn load() -> Self {
        let (mut words, mut lines) = (BTreeMap::new(), Vec::new());
        for line in TEMPLATES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(template) = line.split_once('\t') {
                lines.push(template);
            } else {
                let (name, list) = line.split_once(" = ").unwrap();
                words.insert(name, list.split(' ').collect());
            }
        }
        let mut options = BTreeMap::new();
        for row in VERBS.lines().filter(|row| row.starts_with("| `")) {
            let cells: Vec<&str> = row.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
            let taken = cells[2].split(' ').filter(|option| option.starts_with('-') && !option.contains('<'));
            options.insert(cells[1], taken.collect());
        }
        Self { words, lines, options }
    }

    /// A shell line that runs some verb.
    pub fn random(&self, random: &mut Rng) -> String {
        let (verb, template) = self.lines[random.usize(..self.lines.len())];
        self.fill(verb, template, random)
    }

    /// Braces around anything but a list's name stay, as in `HEAD^{tree}` and `stash@{0}`.
    pub fn fill(&self, verb: &str, template: &str, random: &mut Rng) -> String {
        let mut pieces = template.split('{');
        let mut line = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap();
            match self.words.get(name) {
                Some(list) if !line.ends_with('^') => {
                    let word = self.fill(verb, random.choice(list).unwrap(), random);
                    line += &word.strip_prefix("-c").map_or(word.replace("''", ""), |setting| format!("-c {setting}"));
                }
                None if name == "options" => {
                    let chosen = (0..random.usize(..3)).filter_map(|_| random.choice(&self.options[verb]).copied());
                    line += &chosen.collect::<Vec<_>>().join(" ");
                }
                _ => line += &format!("{{{name}}}"),
            }
            line += rest;
        }
        line
    }
}

#[test]
fn every_verb_has_random_commands() {
    let commands = Commands::load();
    let mut verbs: BTreeSet<String> = commands.options.keys().map(ToString::to_string).collect();
    // The verbs that Git doesn't have are on no page.
    let own = regex::Regex::new(r#"(?:name:|&str =) "(ztac-[a-z-]+)""#).unwrap();
    let files = glob::glob(&format!("{}/**/*.rs", project("src/git/verbs/cells").display())).unwrap();
    for file in files.map(Result::unwrap).chain([project("src/git/operation.rs")]) {
        let source = std::fs::read_to_string(file).unwrap();
        verbs.extend(own.captures_iter(&source).map(|found| found[1].to_owned()));
    }
    let played: BTreeSet<String> = commands.lines.iter().map(|(verb, _)| verb.to_string()).collect();
    let odd: Vec<_> = verbs.symmetric_difference(&played).collect();
    assert!(odd.is_empty(), "fixtures/invariants/commands.txt and the table of verbs differ in {odd:?}");
    for (verb, line) in &commands.lines {
        assert!(line.contains(&format!(" {verb}")), "'{line}' doesn't run {verb}");
    }
}
