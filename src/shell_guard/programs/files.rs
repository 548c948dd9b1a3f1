//! Programs that read, filter, change, copy and name files.

use std::path::Path;

use super::{Call, Options, git, interpreters};
use crate::policy::guard::Capability;
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::effects::Change;
use crate::shell_guard::rules::{self, Role};
use crate::shell_guard::value::{NAME, Taint, UNKNOWN, Value};

/// The files' content, or the input if there are none.
pub(super) fn read_all(analysis: &mut Analysis<'_>, paths: &[Value], input: &Value) -> Value {
    let mut content = if paths.is_empty() { input.clone() } else { Value { taint: input.taint, ..Value::default() } };
    for path in paths {
        content.push(&if matches!(path.text.as_str(), "-" | "/dev/stdin") {
            input.clone()
        } else {
            analysis.read(path)
        });
    }
    content
}

pub(super) fn filter(analysis: &mut Analysis<'_>, role: Role, call: &Call<'_>, input: &Value) -> Value {
    let options = &call.options;
    let mut paths: Vec<Value> = call.operands().iter().filter(|word| !word.text.is_empty()).cloned().collect();
    let mut scripts = options.values("-e --regexp --expression");
    let has_script = matches!(role, Role::Search | Role::Sed | Role::Awk) && !options.has("-f --file --files");
    if has_script && scripts.is_empty() && !paths.is_empty() {
        scripts.push(paths.remove(0));
    }
    match role {
        Role::Translate => paths.clear(),
        Role::Decode if call.name == "openssl" => paths.clear(),
        Role::Search
            if paths.is_empty() && (options.has("-r -R --recursive") || call.name == "rg") && input.text.is_empty() =>
        {
            paths.push(".".into());
        }
        Role::Awk => scripts.iter().for_each(|script| interpreters::foreign(analysis, "awk", script)),
        Role::Sed => scripts.iter().for_each(|script| sed_script(analysis, script)),
        _ => {}
    }
    let mut content = read_all(analysis, &paths, input);
    let decodes = options.has("-d -D -r --decode") || matches!(call.name, "rev" | "uudecode");
    let is_cipher = call.name == "tr" && call.operands().iter().any(|set| set.text.to_lowercase().contains("n-za-m"));
    match role {
        Role::Read => return content,
        Role::Search if options.has("-l --files-with-matches --files") => return super::find::entries(&paths),
        Role::Search if options.has("-q -c --quiet --count") => return NAME.into(),
        Role::Search => return narrowed(content, &scripts, options),
        Role::Sed if options.has("-i --in-place") => {
            paths.iter().for_each(|path| analysis.change(path, Change::Append));
            return Value::default();
        }
        Role::Decode if decodes => content.taint |= Taint::DECODED,
        Role::Translate if is_cipher => content.taint |= Taint::DECODED,
        _ => {}
    }
    Value::unknown(content.taint | Taint::of(&scripts))
}

/// GNU sed's `e` runs text, and its `w` writes a file.
fn sed_script(analysis: &mut Analysis<'_>, script: &Value) {
    let command = script.text.trim_start_matches(|c: char| c.is_ascii_digit() || "$, ".contains(c));
    let flags = command.strip_prefix('s').and_then(|rest| rest.rsplit(rest.chars().next()?).next());
    if command == "e" || flags.is_some_and(|flags| flags.contains('e') && flags.chars().all(|c| "egipIM".contains(c))) {
        analysis.flag(Capability::UnknownCode);
    } else if let Some(code) = command.strip_prefix("e ") {
        analysis.child_shell(&script.with(code), &[], &Value::default());
    } else if let Some(path) = command.strip_prefix("w ") {
        analysis.change(&script.with(path), Change::Replace);
    }
}

pub(super) fn alter(analysis: &mut Analysis<'_>, role: Role, call: &Call<'_>) -> Value {
    let options = &call.options;
    // `chmod -x FILE` has its mode among the options.
    let skips = role == Role::Mode && !options.has("--reference -x -w -r") && call.operands().len() > 1;
    // An editor's `!` starts a shell.
    let scripts = options
        .values("-c --cmd")
        .into_iter()
        .chain(call.operands().iter().filter(|word| word.text.starts_with('+')).cloned());
    for script in scripts {
        script
            .text
            .split_once('!')
            .inspect(|(_, line)| drop(analysis.child_shell(&script.with(*line), &[], &Value::default())));
    }
    for path in &call.operands()[usize::from(skips)..] {
        match role {
            Role::Remove => analysis.change(path, Change::Remove),
            Role::Overwrite => analysis.change(path, Change::Replace),
            Role::Create => analysis.change(path, Change::Create),
            Role::Tee if options.has("-a --append") => analysis.write(path, Change::Append, call.input),
            Role::Tee => analysis.write(path, Change::Replace, call.input),
            _ => analysis.change(path, Change::Append),
        }
    }
    if role == Role::Tee { call.input.clone() } else { Value::default() }
}

pub(super) fn copy_all(analysis: &mut Analysis<'_>, role: Role, call: &Call<'_>) -> Value {
    let here = Value::from(".");
    let (sources, target) = match (call.options.value("-t --target-directory"), call.operands()) {
        (_, folders) if call.name == "install" && call.options.has("-d") => {
            folders.iter().for_each(|folder| analysis.change(folder, Change::Create));
            return Value::default();
        }
        (Some(folder), sources) => (sources, folder),
        (None, only @ [_]) => (only, &here),
        (None, [sources @ .., target]) => (sources, target),
        (None, []) => return Value::default(),
    };
    let is_folder = !call.options.has("-T -n --no-target-directory") && is_folder(analysis, target);
    for source in sources {
        let target = if is_folder || sources.len() > 1 { inside(target, source) } else { target.clone() };
        if role == Role::Link && call.options.has("-s --symbolic") {
            link(analysis, source, &target);
        } else {
            copy(analysis, source, &target, role == Role::Move);
        }
    }
    Value::default()
}

pub(super) fn is_folder(analysis: &mut Analysis<'_>, path: &Value) -> bool {
    path.text.ends_with('/') || analysis.places(path, true).iter().any(|place| Path::new(&place.path).is_dir())
}

pub fn copy(analysis: &mut Analysis<'_>, source: &Value, target: &Value, moves: bool) {
    git::check_git_copy(analysis, source);
    if moves {
        analysis.change(source, Change::Remove);
    }
    let content = analysis.read(source);
    analysis.write(
        target,
        if moves && target.text == "/dev/null" { Change::Remove } else { Change::Replace },
        &content,
    );
}

fn link(analysis: &mut Analysis<'_>, destination: &Value, link: &Value) {
    for place in analysis.places(link, false) {
        analysis.judge_change(&place, Change::Replace);
        analysis.map.links.insert(place.path, destination.text.clone());
    }
}

pub(super) fn dd(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let named = |key| call.operands().iter().filter_map(move |word| Some(word.with(word.text.strip_prefix(key)?)));
    let mut content = read_all(analysis, &named("if=").collect::<Vec<_>>(), call.input);
    named("of=").for_each(|path| analysis.write(&path, Change::Replace, &std::mem::take(&mut content)));
    content
}

pub(super) fn path_of(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let Some(path) = call.operands().first() else { return UNKNOWN.into() };
    match call.name {
        "dirname" => path.parent(),
        "basename" if path.is_known() && call.operands().len() == 1 => path.with(path.base_name()),
        "basename" => path.with(NAME),
        _ => match &analysis.places(path, true)[..] {
            [place] => path.with(&place.path),
            _ => Value::unknown(path.taint),
        },
    }
}

pub fn temporary(analysis: &mut Analysis<'_>, options: &Options) -> Value {
    let usual = || analysis.variable("TMPDIR").map_or("/tmp".into(), |_| analysis.scalar("TMPDIR"));
    match (options.value("-p --tmpdir"), options.operands.first()) {
        (Some(folder), _) => folder.child(&NAME.to_string()),
        (None, Some(template)) if !options.has("-t --tmpdir") => template.with(format!("{}{NAME}", template.text)),
        _ => usual().child(&NAME.to_string()),
    }
}

/// Where `source` lands in `folder`. What a pattern matches there is not what it matches here.
pub fn inside(folder: &Value, source: &Value) -> Value {
    let is_plain = !source.glob && !source.text.contains(UNKNOWN) && !matches!(source.base_name(), "." | ".." | "");
    folder.child(&if is_plain { source.base_name().to_owned() } else { NAME.to_string() })
}

/// What a search leaves of its input.
fn narrowed(mut content: Value, patterns: &[Value], options: &Options) -> Value {
    let seeks = patterns.iter().any(|pattern| rules::seeks_secrets(&pattern.text));
    if content.taint.has(Taint::ENVIRONMENT) && seeks && !options.has("-v") {
        content.taint |= Taint::CREDENTIAL;
    }
    // Some of a folder's entries are not all of them.
    if content.glob {
        content.text = content.text.replace("/*\n", &format!("/{NAME}\n"));
    }
    if options.has("-o") { Value::unknown(content.taint) } else { content }
}
