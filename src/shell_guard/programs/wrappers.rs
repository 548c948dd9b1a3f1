//! Programs that run another.

use super::{Call, files};
use crate::policy::guard::Capability;
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::syntax::is_name;
use crate::shell_guard::value::{Taint, Value};

/// Carries out the leading `NAME=VALUE` words, and gives the rest.
fn after_settings<'v>(analysis: &mut Analysis<'_>, words: &'v [Value]) -> &'v [Value] {
    let is_setting = |word: &&Value| word.text.split_once('=').is_some_and(|(name, _)| is_name(name));
    let (settings, command) = words.split_at(words.iter().take_while(is_setting).count());
    for setting in settings {
        let name = analysis.setting(setting);
        analysis.state.export(&name);
    }
    command
}

pub(super) fn env(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let (options, mut operands) = (&call.options, call.operands());
    let dash = operands.first().is_some_and(|first| first.text == "-").then(|| operands.split_off_first());
    let removed = options.values("-u --unset");
    removed.iter().for_each(|name| analysis.assign(&name.text, vec![Value::default()]));
    let run = |this: &mut Analysis| match after_settings(this, operands) {
        [] if options.given.is_empty() || options.has("-0") => Value::unknown(Taint::ENVIRONMENT),
        command => this.execute(command, call.input),
    };
    let clears =
        dash.is_some() || options.has("-i --ignore-environment") || removed.iter().any(|name| name.text == "PATH");
    if clears { analysis.on_standard_path(run) } else { run(analysis) }
}

pub(super) fn sudo(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    analysis.flag(Capability::Privilege);
    let is_su = matches!(call.name, "su" | "runuser");
    // `su USER -c LINE` has options after its operand.
    let line = call.operands().iter().skip_while(|word| word.text != "-c").nth(1).filter(|_| is_su);
    analysis.on_standard_path(|this| match (line, after_settings(this, call.operands())) {
        (Some(line), _) => this.child_shell(line, &[], call.input),
        _ if call.options.has("-c --command") => Value::default(),
        (_, command) if command.is_empty() || call.name == "su" => this.execute(&["sh".into()], call.input),
        (_, command) => this.execute(command, call.input),
    })
}

/// `timeout DURATION COMMAND`, `flock FILE COMMAND` and their like.
pub(super) fn wrap_second(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    analysis.execute(call.operands().get(1..).unwrap_or_default(), call.input)
}

/// A container's command is its own affair, but it can read whatever is mounted in it.
pub(super) fn container(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    for mount in call.options.values("-v --volume --mount") {
        let named = mount.text.split(',').find_map(|part| part.strip_prefix("source=").or(part.strip_prefix("src=")));
        analysis.read(&mount.with(named.or(mount.text.split(':').next()).unwrap_or_default()));
    }
    Value::unknown(Taint::default())
}

pub(super) fn xargs(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let options = &call.options;
    let (command, given) = call
        .operands()
        .split_at(call.operands().iter().position(|word| word.text == ":::").unwrap_or(call.operands().len()));
    let list = files::read_all(analysis, &options.values("-a --arg-file"), call.input);
    let items = given.get(1..).map_or_else(|| analysis.load(&list).fields(), <[Value]>::to_vec);
    let placeholder = options.value("-I -J --replace").map(|text| text.text.as_str());
    let has_braces = command.iter().any(|word| word.text.contains("{}"));
    match placeholder.or(has_braces.then_some("{}")).filter(|text| !text.is_empty()) {
        _ if command.is_empty() => list,
        Some(placeholder) => for_each(analysis, command, placeholder, &items),
        None if call.name == "parallel" => {
            analysis.child_shell(&Value::join(&[command, &items].concat(), " "), &[], &Value::default())
        }
        None => analysis.execute(&[command, &items].concat(), &Value::default()),
    }
}

/// Runs `command` once for each item, which takes the placeholder's place.
pub(super) fn for_each(analysis: &mut Analysis<'_>, command: &[Value], placeholder: &str, items: &[Value]) -> Value {
    let mut output = Value::default();
    for item in items {
        let fill = |word: &Value| {
            let pieces: Vec<Value> = word.text.split(placeholder).map(|piece| word.with(piece)).collect();
            pieces[1..].iter().fold(pieces[0].clone(), |mut filled, piece| {
                filled.push(item);
                filled.push(piece);
                filled
            })
        };
        if !analysis.spend(command.iter().map(|word| 1 + word.text.len() * (1 + item.text.len()) / 512).sum()) {
            break;
        }
        output.push(&analysis.execute(&command.iter().map(fill).collect::<Vec<_>>(), &Value::default()));
    }
    output
}
