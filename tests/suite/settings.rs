//! Keeps `src/git/support/support.tsv` whole and true.

use crate::scratch::{Scratch, project};

const TABLE: &str = include_str!("../../src/git/support/support.tsv");

fn rows() -> impl Iterator<Item = Vec<&'static str>> {
    TABLE.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t').collect())
}

fn is_listed(name: &str) -> bool {
    let fits = |pattern: &str| gix_glob::wildmatch(pattern.into(), name.into(), gix_glob::wildmatch::Mode::IGNORE_CASE);
    rows().any(|row| row[0].split(' ').any(fits))
}

#[test]
fn every_setting_and_variable_of_git_has_a_row() {
    let scratch = Scratch::empty("allow-all");
    let settings = scratch.real("git help --config | grep '^[a-z]'").success();
    let page = "for page in /usr/share/man/man1/git.1* $(man -w git); do gzip -cdf $page; done";
    let variables = scratch.real(&format!("{page} | grep -oE 'GIT(_[A-Z0-9]+)+' | sort -u")).success();
    assert!(settings.lines().count() > 700 && variables.lines().count() > 60, "Git's manual is not installed");
    let missing: Vec<&str> = settings.lines().chain(variables.lines()).filter(|name| !is_listed(name)).collect();
    assert!(missing.is_empty(), "no row for {missing:?}");
    assert!(!is_listed("core.nonesuch") && !is_listed("GIT_NONESUCH"));
}

#[test]
fn the_source_reads_what_is_said_to_be_obeyed() {
    let all = format!("find '{}' -name '*.rs' -exec cat {{}} +", project("src/git").display());
    let source = Scratch::empty("allow-all").real(&all).success().to_lowercase();
    for row in rows() {
        assert!(["obeyed", "refused", "noticed", "replaced", "inert"].contains(&row[1]), "{row:?}");
        assert!(row[1] == "obeyed" || row.len() == 5, "{row:?} gives no reason");
        for name in row[0].split(' ').filter(|_| row[1] == "obeyed") {
            let last = name.rsplit('.').find(|part| *part != "*").unwrap().trim_end_matches('*').to_lowercase();
            // The variables of an identity are put together from the role and the field.
            let last = last.replace("git_committer_", "git_author_");
            assert!(source.contains(&last), "nothing reads {name}");
        }
    }
}

/// A command that meets an occasion, where `{}` takes the global options. Nothing listens on port 1.
fn command(occasion: &str) -> Option<String> {
    Some(match occasion.trim_end_matches("+submodules") {
        "any" => "git {} version".into(),
        "change" => "git {} tag new".into(),
        "remote" => "git {} ls-remote x".into(),
        "http" => "git {} -c remote.x.url=http://127.0.0.1:1/ ls-remote web".into(),
        "ssh" => "git {} ls-remote ssh://127.0.0.1:1/x".into(),
        "clone" => "git {} clone . ../new".into(),
        "receive" | "decomposed-name" => return None,
        verb => format!("git {{}} {verb}"),
    })
}

#[test]
fn what_is_refused_or_noticed_is_named_on_its_occasion_only() {
    let scratch = Scratch::new("allow-all");
    scratch.real("git remote add x .; git remote add web http://127.0.0.1:1/; touch .gitmodules").success();
    for row in rows().filter(|row| matches!(row[1], "refused" | "noticed") && row[2] != "-") {
        let occasion = row[2].split(' ').next().unwrap();
        let Some(line) = command(occasion) else { continue };
        let value = if row[3].starts_with("true") { "false" } else { "true" };
        for name in row[0].split(' ').map(|name| name.replace('*', if occasion == "http" { "web" } else { "x" })) {
            let with = |line: &str| match name.starts_with("GIT_") {
                true => scratch.run(&format!("{name}={value} {}", line.replace("{}", ""))),
                false => scratch.run(&line.replace("{}", &format!("-c {name}={value}"))),
            };
            let run = with(&line);
            let saying = if row[1] == "refused" { "does not support {}" } else { "{} is not followed" };
            assert!(run.stderr.to_lowercase().contains(&saying.replace("{}", &name).to_lowercase()), "{name}: {run}");
            assert!(row[1] == "noticed" || run.status == 128, "{name}: {run}");
            if occasion != "any" {
                assert_eq!(with("git {} rev-parse HEAD").stderr, "", "{name}");
            }
        }
    }
}

#[test]
fn a_harmless_value_an_option_or_another_remote_lifts_a_refusal() {
    let scratch = Scratch::new("allow-all");
    scratch
        .real("git init -q --bare ../up.git; git remote add origin ../up.git; git config remote.other.vcs hg")
        .success();
    scratch.real("git config core.ignoreStat false").success();
    scratch.run("git push -q origin main && touch .gitmodules").success();
    scratch.run("git add a.txt").success();
    let fetch = "git -c submodule.x.fetchRecurseSubmodules=true fetch";
    assert!(scratch.run(fetch).stderr.contains("is not followed"));
    assert_eq!(scratch.run(&format!("{fetch} --no-recurse-submodules")).stderr, "");
    scratch.real("git -C ../up.git config receive.updateServerInfo true; rm .gitmodules").success();
    scratch.run("git push -q origin main:other").fails(128, "receive.updateserverinfo");
    scratch
        .run("git -c http.http://elsewhere.invalid.proxy=x ls-remote http://127.0.0.1:1/")
        .fails(128, "cannot read from");
    scratch
        .run("git -c transfer.credentialsInUrl=die ls-remote http://a:b@127.0.0.1:1/")
        .fails(128, "plaintext credentials");
}
