//! Finds the code that an interpreter would run: in an option, on its input, or in a file.

use super::Call;
use crate::policy::guard::{Capability, Language};
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::effects::{Change, read_start};
use crate::shell_guard::places::{Place, Zone};
use crate::shell_guard::rules::{self, Class, Role};
use crate::shell_guard::value::{Taint, UNKNOWN, Value};

/// As much of a file as the kernel reads for its `#!` line.
const HEAD_BYTES: usize = 256;

fn is_input(path: &Value) -> bool {
    matches!(path.text.as_str(), "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0")
}

/// Code that the line wrote, or that lies where it could have.
fn is_local(place: &Place) -> bool {
    place.zone != Zone::Outside && place.class != Some(Class::Settings)
}

pub(super) fn interpreter(analysis: &mut Analysis<'_>, role: Role, call: &Call<'_>) -> Value {
    let (options, mut operands) = (&call.options, call.operands());
    if let Some(module) = options.value("-m").filter(|_| role == Role::Python) {
        return run_module(analysis, module, call);
    }
    let inline = match role {
        Role::Shell if options.has("-n") => return Value::default(),
        Role::Shell if options.has("-c") => operands.split_off_first().cloned(),
        Role::Shell => None,
        Role::Python => options.value("-c").cloned(),
        Role::Javascript if options.has("-c --check") => return Value::default(),
        Role::Javascript if operands.first().is_some_and(|first| first.text == "eval") => operands.get(1).cloned(),
        Role::Javascript if options.has("-p --print") && !options.has("-e --eval") => {
            operands.split_off_first().cloned()
        }
        _ => Some(options.values("-e -E -r --eval -Command"))
            .filter(|code| !code.is_empty())
            .map(|code| Value::join(&code, "\n")),
    };
    if role == Role::Foreign && inline.is_some() {
        for path in operands {
            analysis.read(path);
            if options.has("-i") {
                analysis.change(path, Change::Append);
            }
        }
    }
    let follow = |this: &mut Analysis, code: &Value, arguments: &[Value], input: &Value| match role {
        Role::Shell => this.child_shell(code, arguments, input),
        Role::Python => this.code(Language::Python, code, arguments, input),
        Role::Javascript => this.code(Language::Javascript, code, arguments, input),
        _ => {
            foreign(this, "other", code);
            Value::unknown(input.taint.without(Taint::LEGIBLE))
        }
    };
    let named = [&[Value::from(call.name)], operands].concat();
    match (inline, operands.first()) {
        (Some(code), _) => follow(analysis, &code, if role == Role::Shell { operands } else { &named }, call.input),
        (None, Some(script)) if !(is_input(script) || (role == Role::Shell && options.has("-s"))) => {
            follow_script(analysis, script, |this, code| follow(this, code, operands, call.input))
        }
        (None, first) => {
            let arguments = if first.is_some_and(is_input) { operands } else { &named };
            stored_or_given(analysis, call.input, |this, code| follow(this, code, arguments, &Value::default()))
        }
    }
}

/// `python -m NAME`, which is a file of the project's, or for pip and its like the program of that name.
fn run_module(analysis: &mut Analysis<'_>, module: &Value, call: &Call<'_>) -> Value {
    analysis.import(Language::Python, &module.text);
    let at = call.arguments.iter().position(|word| word.text.ends_with(&module.text)).map_or(0, |at| at + 1);
    let arguments = &call.arguments[at..];
    let own = module.with(format!("{}.py", module.text.replace('.', "/")));
    let exists = |this: &Analysis, path: &String| this.files.contains_key(path) || std::path::Path::new(path).is_file();
    let is_own = analysis.places(&own, true).iter().any(|place| exists(analysis, &place.path));
    let start = if is_own { vec![call.name.into(), own] } else { vec![module.clone()] };
    analysis.execute(&[&start, arguments].concat(), call.input)
}

fn stored_or_given(
    analysis: &mut Analysis<'_>,
    code: &Value,
    follow: impl Fn(&mut Analysis, &Value) -> Value,
) -> Value {
    let Some(path) = code.file.clone() else { return follow(analysis, code) };
    if !std::path::Path::new(&path).is_file() {
        // It may be a pipe, or come out of an archive that this line has fetched.
        let is_pipe =
            analysis.mentioned.contains(code.with(&path).base_name()) && !analysis.taken_in.has(Taint::DOWNLOADED);
        if analysis.taken_in.has(Taint::DOWNLOADED) || is_pipe || path.contains(UNKNOWN) {
            analysis.may_follow(&Value::unknown(analysis.taken_in));
        }
        return Value::unknown(Taint::default());
    }
    analysis.in_script(&analysis.map.show(&path), |this| {
        let code = this.load(code);
        follow(this, &code)
    })
}

fn follow_script(analysis: &mut Analysis<'_>, path: &Value, follow: impl Fn(&mut Analysis, &Value) -> Value) -> Value {
    if path.text.contains("://") {
        analysis.flag(Capability::RunDownload);
    } else if path.taint.has(Taint::DOWNLOADED | Taint::DECODED) {
        analysis.may_follow(path);
    }
    let mut output = Value::default();
    for place in analysis.places(path, true) {
        let code = analysis.files.get(&place.path).cloned().unwrap_or_else(|| analysis.read(&place.path.into()));
        output.push(&stored_or_given(analysis, &code, &follow));
    }
    output
}

/// The user's own start-up files and a project's `.env` are not followed.
pub fn source(analysis: &mut Analysis<'_>, path: &Value, input: &Value) -> Value {
    if is_input(path) {
        return analysis.shell(input, &Value::default());
    }
    let places = analysis.places(path, true);
    if let Some(place) = places.iter().find(|place| place.class == Some(Class::Credential)) {
        analysis.note_place(Capability::ReadCredential, place);
    }
    if !places.iter().any(|place| is_local(place) || analysis.files.contains_key(&place.path)) {
        return Value::default();
    }
    let outer = analysis.state.program.replace(path.clone());
    let output = follow_script(analysis, path, |this, code| this.shell(code, input));
    (analysis.state.program, analysis.state.ended) = (outer, false);
    output
}

/// Follows a program that is a script, by its `#!` line. `None` if it is none, or is installed.
pub(super) fn run_files(
    analysis: &mut Analysis<'_>,
    places: &[Place],
    command: &[Value],
    input: &Value,
) -> Option<Value> {
    let place = places.iter().find(|place| analysis.files.contains_key(&place.path) || is_local(place))?;
    let content = analysis.files.get(&place.path).cloned();
    let content = content.unwrap_or_else(|| Value { file: Some(place.path.clone()), ..UNKNOWN.into() });
    let head = match content.file.as_ref().map(|path| read_start(path, HEAD_BYTES)) {
        Some(None) if analysis.taken_in.has(Taint::DOWNLOADED) => "".into(),
        Some(head) => String::from_utf8_lossy(&head.filter(|head| !head.contains(&0))?).into_owned(),
        None => content.text.clone(),
    };
    let first = head.lines().next().and_then(|line| line.strip_prefix("#!"));
    let interpreter = Value::from(first.unwrap_or("sh").replace("env -S", "env")).fields();
    // Launchers of installed tools say nothing about what the tool is asked to do.
    let is_launcher = ["/node_modules/", "venv/bin/"].iter().any(|part| place.path.contains(part));
    if is_launcher && !analysis.files.contains_key(&place.path) {
        return None;
    }
    Some(analysis.execute(&[&interpreter, command].concat(), input))
}

/// A program that runs what it is given, in a form that isn't read here. A makefile on its input is.
pub(super) fn runner(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let mut output = analysis.opaque(call.arguments, call.input);
    let is_fed = call.arguments.iter().any(is_input);
    let files = call.arguments.iter().fold(Taint::default(), |taint, word| taint | analysis.mention(word));
    let code = Value::unknown(if is_fed { files | call.input.taint } else { files });
    if code.taint.has(Taint::DOWNLOADED | Taint::DECODED) {
        analysis.may_follow(&code);
    } else if is_fed && call.name.ends_with("make") {
        for recipe in call.input.text.lines().filter_map(|line| Some(line.split_once(['\t', ';'])?.1)) {
            let recipe = call.input.with(recipe.trim_start_matches(['@', '-']).replace("$$", "$"));
            output.push(&analysis.child_shell(&recipe, &[], &Value::default()));
        }
    }
    output
}

/// Code in a language with no parser here. It asks if it names anything that could reach outside itself.
pub(super) fn foreign(analysis: &mut Analysis<'_>, topic: &str, code: &Value) {
    let (names, marks): (Vec<&str>, Vec<&str>) =
        rules::words(topic).partition(|word| word.starts_with(char::is_alphabetic));
    // Perl's `s/…/…/` holds only text, unless its flags say that it holds code.
    let is_text = |statement: &str| {
        let flagless = statement.trim().trim_end_matches(['g', 'i', 'm', 's', 'x']);
        let delimited = |(open, close)| {
            flagless.strip_prefix('s').is_some_and(|rest| rest.starts_with(open) && rest.ends_with(close))
        };
        [('/', '/'), ('|', '|'), ('#', '#'), ('{', '}')].into_iter().any(delimited) && !flagless.contains("@{")
    };
    let reaches = |statement: &str| {
        let packed = statement.replace(' ', "");
        statement.split(|c: char| !c.is_alphanumeric() && c != '_').any(|name| names.contains(&name))
            || marks.iter().any(|mark| packed.contains(mark))
    };
    if analysis.may_follow(code) && code.text.split(';').any(|statement| !is_text(statement) && reaches(statement)) {
        analysis.flag(Capability::UnknownCode);
    }
}
