//! Keeps `docs/options.md` true. `UPDATE_DOCS=1` rewrites it.

use std::collections::BTreeMap;

const INTRODUCTION: &str = "# Verbs and options

Every verb and option that ztac-git has. Any other is refused by name, and nothing is changed. Long options can be
abbreviated, most of them negated, and short ones bundled. [Compatibility](compatibility.md) lists the differences in behaviour.

| Verb | Takes | Refuses, because |
|---|---|---|
";

fn table() -> String {
    let mut verbs: Vec<_> = super::all().collect();
    verbs.sort_by_key(|verb| verb.name);
    let mut table = INTRODUCTION.to_owned();
    for verb in verbs {
        let mut groups: BTreeMap<Option<&str>, Vec<String>> = BTreeMap::new();
        for (option, refusal) in verb.grammar.describe() {
            if !groups.values().flatten().any(|known| *known == option) {
                groups.entry(refusal).or_default().push(option);
            }
        }
        let code = |options: &[String]| format!("`{}`", options.join(" "));
        let taken = groups.remove(&None).map(|options| code(&options)).unwrap_or_default();
        let refused =
            groups.iter().map(|(reason, options)| format!("{}: {}", code(options), reason.unwrap_or_default()));
        let taken = if verb.grammar.verbatim && taken.is_empty() { "Git's own words".into() } else { taken };
        table += &format!("| `{}` | {taken} | {} |\n", verb.name, refused.collect::<Vec<_>>().join("; "));
    }
    table
}

#[test]
fn options_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/options.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, table()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == table(), "run `UPDATE_DOCS=1 cargo test options_table`");
}
