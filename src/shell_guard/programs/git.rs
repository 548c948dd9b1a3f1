//! `git`. The gateway judges what it does to a repository; this sees that it is the gateway, and what else it runs.

use std::path::Path;

use super::Call;
use crate::policy::guard::Capability;
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::effects::Change;
use crate::shell_guard::places::Place;
use crate::shell_guard::rules;
use crate::shell_guard::value::{NAME, Taint, UNKNOWN, Value};

const GATEWAY: &str = "/ztac-git";

fn is_real_git(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    name == "git" || (name.starts_with("git-") && folder.ends_with("/git-core"))
}

/// The real path of the first `git` on a search path.
fn git_on(analysis: &Analysis<'_>, search: &str) -> Option<String> {
    let folder = analysis.state.folders.first()?;
    let mut paths = search.split(':').map(|entry| analysis.map.resolve(folder, &format!("{entry}/git"), true));
    paths.find(|path| Path::new(path).is_file())
}

pub(super) fn check_git(analysis: &mut Analysis<'_>, program: &Value, places: &[Place]) {
    if places.iter().any(|place| is_real_git(&place.path)) {
        analysis.flag(Capability::RealGit);
    } else if program.text == "git" && analysis.state.get("PATH").is_some() {
        let search = analysis.scalar("PATH").text;
        if !analysis.spend(search.split(':').count().max(64)) {
            return;
        }
        let usual = analysis.around.environment.get("PATH").and_then(|search| git_on(analysis, search));
        let found = git_on(analysis, &search);
        if found != usual && found.is_some_and(|path| !path.ends_with(GATEWAY)) {
            analysis.note(Capability::RealGit, &format!("{}, under another PATH", analysis.command));
        }
    }
}

/// A copy of real Git is real Git under a name that nothing would recognise.
pub(super) fn check_git_copy(analysis: &mut Analysis<'_>, source: &Value) {
    if source.text.ends_with("bin/git") && analysis.places(source, true).iter().any(|place| is_real_git(&place.path)) {
        analysis.flag(Capability::RealGit);
    }
}

pub(super) fn git(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let [verb, words @ ..] = call.operands() else { return Value::default() };
    let has = |wanted: &str| words.iter().any(|word| word.text == wanted);
    let after = |wanted: &str| words.iter().position(|word| word.text == wanted).map_or(&[][..], |at| &words[at + 1..]);
    let command = analysis.command.clone();
    for setting in call.options.values("-c") {
        let Some((key, value)) = setting.text.split_once('=') else { continue };
        if let Some(line) = value
            .strip_prefix('!')
            .or(rules::words("git").any(|last| key.to_lowercase().ends_with(last)).then_some(value))
        {
            analysis.child_shell(&setting.with(line), &[], &Value::default());
        }
    }
    match verb.text.as_str() {
        "rev-parse" if has("--show-toplevel") => {
            return analysis.map.workspace.clone().unwrap_or(UNKNOWN.into()).into();
        }
        "rev-parse" if words.iter().any(|word| word.text.ends_with("-dir")) => return ".git".into(),
        "rev-parse" if has("--git-path") => {
            return format!(".git/{}", Value::join(after("--git-path"), "").text).into();
        }
        "rev-parse" | "describe" | "branch" | "merge-base" | "rev-list" | "ls-files" => return NAME.into(),
        "diff" | "grep" | "show" | "log" if has("--name-only") || has("-l") => return NAME.into(),
        "rebase" => {
            let lines = super::Options::parse(words, "-x --exec", None).values("-x --exec");
            lines.iter().for_each(|line| drop(analysis.child_shell(line, &[], call.input)));
        }
        "bisect" => return analysis.execute(after("run"), call.input),
        "submodule" => {
            let line: Vec<Value> =
                after("foreach").iter().skip_while(|word| word.text.starts_with('-')).cloned().collect();
            return analysis.child_shell(&Value::join(&line, " "), &[], call.input);
        }
        "clone" | "fetch" | "pull" | "push" | "ls-remote" => {
            // Before the host, as in `https://user:TOKEN@host/`, a credential signs in.
            let signs_in = |word: &&Value| word.text.rsplit_once('@').is_some_and(|(_, rest)| !rest.contains(UNKNOWN));
            let (logins, rest): (Vec<&Value>, Vec<&Value>) = words.iter().partition(signs_in);
            if Taint::of(logins).has(Taint::SECRET) {
                analysis.flag(Capability::UseCredential);
            }
            analysis.send(Taint::of(rest), &command);
        }
        "diff" | "hash-object" | "add" => {
            let paths = words.iter().filter(|word| word.text.starts_with('/'));
            return Value::unknown(paths.fold(Taint::default(), |taint, path| taint | analysis.mention(path)));
        }
        _ => {}
    }
    for path in words.iter().filter_map(|word| Some(word.with(word.text.strip_prefix("--output=")?))) {
        analysis.change(&path, Change::Replace);
    }
    UNKNOWN.into()
}
