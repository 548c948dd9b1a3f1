//! `find`, `fd` and `ls`, as patterns for the paths that they would print.

use super::{Call, Options, wrappers};
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::effects::Change;
use crate::shell_guard::value::{NAME, Value};

/// Tests that pass only some files, other than by name.
const NARROWING: [&str; 14] = [
    "-path",
    "-ipath",
    "-wholename",
    "-regex",
    "-iregex",
    "-mtime",
    "-mmin",
    "-atime",
    "-ctime",
    "-newer",
    "-size",
    "-empty",
    "-perm",
    "-xtype",
];

fn pattern(value: Value) -> Value {
    Value { glob: true, ..value }
}

fn lines(paths: &[Value]) -> Value {
    Value::join(&[Value::join(paths, "\n"), "\n".into()], "")
}

/// Some of what is in these folders, or matches these patterns.
pub fn entries(folders: &[Value]) -> Value {
    let below = |folder: &Value| if folder.glob { folder.clone() } else { folder.child(&NAME.to_string()) };
    if folders.is_empty() { pattern("./*\n".into()) } else { lines(&folders.iter().map(below).collect::<Vec<_>>()) }
}

/// What the tests before an action let through.
fn selected(roots: &[Value], tests: &[Value]) -> Vec<Value> {
    let (mut names, mut narrows) = (Vec::new(), false);
    for (at, test) in tests.iter().enumerate() {
        let is_negated = at > 0 && matches!(tests[at - 1].text.as_str(), "!" | "-not");
        match (test.text.as_str(), tests.get(at + 1)) {
            _ if is_negated => {}
            ("-name" | "-iname", Some(name)) if name.text != "*" => names.push(name.text.clone()),
            ("-path" | "-ipath", Some(path)) => {
                names.push(path.text.trim_start_matches(['*', '/']).trim_start_matches("./").into())
            }
            ("-type", Some(kind)) => narrows |= kind.text == "l",
            ("-prune", _) if tests.get(at + 1).is_some_and(|next| next.text == "-o") => names.clear(),
            (test, _) => narrows |= NARROWING.contains(&test),
        }
    }
    let below = |root: &Value| match &names[..] {
        [] if narrows => vec![root.child(&NAME.to_string())],
        [] => vec![pattern(root.child("*"))],
        names => names.iter().map(|name| root.child(&format!("{NAME}/{name}"))).collect(),
    };
    roots.iter().flat_map(below).collect()
}

pub(super) fn find(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    if call.name != "find" {
        return fd(analysis, call);
    }
    let is_link_option = |word: &&Value| matches!(word.text.as_str(), "-H" | "-L" | "-P");
    let words = &call.arguments[call.arguments.iter().take_while(is_link_option).count()..];
    let (roots, expression) =
        words.split_at(words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
    let roots = if roots.is_empty() { vec![".".into()] } else { roots.to_vec() };
    let (mut tests, mut words, mut output) = (Vec::new(), expression.iter(), None::<Value>);
    while let Some(word) = words.next().filter(|_| analysis.spend(roots.len() * tests.len() / 8)) {
        match word.text.as_str() {
            "-delete" => selected(&roots, &tests).iter().for_each(|path| analysis.change(path, Change::Remove)),
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                words.next().iter().for_each(|path| analysis.change(path, Change::Replace))
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let command: Vec<Value> =
                    words.by_ref().take_while(|word| !matches!(word.text.as_str(), ";" | "+")).cloned().collect();
                let printed = wrappers::for_each(analysis, &command, "{}", &selected(&roots, &tests));
                output.get_or_insert_default().push(&printed);
            }
            _ => tests.push(word.clone()),
        }
    }
    output.unwrap_or_else(|| lines(&selected(&roots, &tests)))
}

fn fd(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let is_action = |word: &Value| matches!(word.text.as_str(), "-x" | "-X" | "--exec" | "--exec-batch");
    let (search, action) =
        call.arguments.split_at(call.arguments.iter().position(is_action).unwrap_or(call.arguments.len()));
    let operands = Options::parse(search, "-e -t -d -E --extension --type --max-depth --exclude", None).operands;
    let found = entries(operands.get(1..).filter(|roots| !roots.is_empty()).unwrap_or(&[".".into()]));
    let [_, command @ ..] = action else { return found };
    let placeholder = (!command.iter().any(|word| word.text.contains("{}"))).then(|| "{}".into());
    wrappers::for_each(analysis, &command.iter().cloned().chain(placeholder).collect::<Vec<_>>(), "{}", &found.fields())
}
