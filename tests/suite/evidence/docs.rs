//! What the manual says of the tests and the log.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::scratch::{Scratch, project};

fn files(folder: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push((path.clone(), std::fs::read_to_string(path).unwrap()));
        }
    }
    found
}

/// Each test's path, and the product's code without the tests' names.
fn tests_and_product() -> (Vec<String>, String) {
    let (mut tests, mut product) = (Vec::new(), String::new());
    let definition = Regex::new(r"#\[test\](?:\s*#\[cfg.*)*\s*fn (\w+)").unwrap();
    for root in ["tests/suite", "src"].map(project) {
        for (path, code) in files(&root, "rs") {
            let module = path.strip_prefix(&root).unwrap().with_extension("").to_str().unwrap().replace("/mod", "");
            let module = module.replace('/', "::") + if root.ends_with("src") { "::tests" } else { "" };
            tests.extend(definition.captures_iter(&code).map(|found| format!("::{module}::{}", &found[1])));
            product.extend(root.ends_with("src").then(|| definition.replace_all(&code, "").into_owned()));
        }
    }
    (tests, product)
}

/// A page names a test in backquotes, as `cargo test` would take it: in lower case, of four words or more, or after
/// the name of a module of this suite. In the table of limits, every row names one or says why it can't.
#[test]
fn every_test_that_the_docs_name_exists() {
    let (tests, product) = tests_and_product();
    let exists = |name: &str| tests.iter().any(|test| test.ends_with(&format!("::{name}")));
    let mention = Regex::new(r"`((?:[a-z_]+::)*[a-z0-9]+(?:_[a-z0-9]+)+)`").unwrap();
    let (mut named, mut missing) = (0, Vec::new());
    for (page, text) in files(&project("docs"), "md") {
        for name in mention.captures_iter(&text).map(|found| found[1].to_owned()) {
            let is_test = match name.split_once("::") {
                Some((module, _)) => {
                    project(&format!("tests/suite/{module}.rs")).exists() || name.matches('_').count() > 2
                }
                None => name.matches('_').count() > 2 && !product.contains(&name),
            };
            named += usize::from(is_test);
            if is_test && !exists(&name) {
                missing.push(format!("{}: {name}", page.display()));
            }
        }
    }
    let limits = std::fs::read_to_string(project("docs/limits.md")).unwrap();
    let rows = limits.lines().filter(|line| line.starts_with('|') && !line.starts_with("| **")).skip(2);
    for row in rows {
        let cell = row.rsplit('|').nth(1).unwrap();
        let mut names = cell.split('`').skip(1).step_by(2);
        if !(cell.starts_with(" None: ") || (cell.starts_with(" `") && names.all(exists))) {
            missing.push(format!("a limit with no test: {row}"));
        }
    }
    assert!(named >= 25 && missing.is_empty(), "of {named}: {missing:#?}");
}

#[test]
fn every_outcome_is_explained() {
    let complaint = Scratch::empty("review").run("ztac audit log --outcome none").stderr;
    let page = std::fs::read_to_string(project("docs/audit.md")).unwrap();
    let outcomes: Vec<&str> = complaint.split_once("one of").unwrap().1.split('`').skip(1).step_by(2).collect();
    let missing: Vec<_> = outcomes.iter().filter(|outcome| !page.contains(&format!("`{outcome}`"))).collect();
    assert!(outcomes.len() > 13 && missing.is_empty(), "{missing:?} of {outcomes:?}");
}
