//! Programs that use the network: what they send, and where what they fetch goes.

use super::Call;
use super::files::{self, inside};
use crate::policy::guard::Capability;
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::effects::Change;
use crate::shell_guard::rules::{self, Role};
use crate::shell_guard::value::{NAME, Taint, Value};

fn is_remote(path: &Value) -> bool {
    path.text.split('/').next().is_some_and(|start| start.contains(':'))
}

fn file_name(url: &Value) -> Value {
    url.with(url.with(url.text.split(['?', '#']).next().unwrap_or_default()).base_name())
}

/// The taint of data that may name a file, as in `@file`, `name=@file` and `name=<file`.
fn payload(analysis: &mut Analysis<'_>, data: &Value, input: &Value) -> Taint {
    let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "_-=[]".contains(c));
    let named =
        data.text.split_once(['@', '<']).filter(|(key, _)| is_key(key) && (!key.contains('=') || key.ends_with('=')));
    let path = named.and_then(|(_, path)| path.split(';').next()).map(|path| data.with(path));
    path.map_or(data.taint, |path| data.taint | files::read_all(analysis, &[path], input).taint)
}

pub(super) fn client(analysis: &mut Analysis<'_>, role: Role, call: &Call<'_>, input: &Value) -> Value {
    let (options, command) = (&call.options, analysis.command.clone());
    if role == Role::Socket {
        let runs = |word: &Value| ["exec:", "system:"].iter().any(|kind| word.text.to_lowercase().starts_with(kind));
        if options.has("-e -c --exec --sh-exec") || call.operands().iter().any(runs) {
            analysis.flag(Capability::RemoteShell);
        }
    }
    let mut sent = input.taint | Taint::of(call.operands());
    for given in &options.given {
        let Some(value) = &given.value else { continue };
        match given.usage {
            Some('~')
                if value.taint.has(Taint::LEGIBLE) && rules::seeks_secrets(&value.text) | given.name.contains('u') =>
            {
                analysis.flag(Capability::UseCredential);
            }
            Some('^' | '~') => sent |= payload(analysis, value, input),
            _ => sent |= value.taint,
        }
    }
    for operand in call.operands() {
        let path = operand.text.strip_prefix("file://").or_else(|| operand.text.strip_prefix("FILE:"));
        sent |= path.map_or_else(Taint::default, |path| analysis.read(&operand.with(path)).taint);
        match role {
            Role::Network => sent |= analysis.mention(operand),
            Role::Upload => sent |= analysis.read(operand).taint,
            _ => {}
        }
    }
    if role == Role::Upload || options.used_as('^').chain(options.used_as('<')).next().is_some() {
        analysis.flag(Capability::Upload);
    }
    analysis.send(sent, &command);
    let fetched = Value::unknown(Taint::DOWNLOADED);
    let saves = match role {
        Role::Curl => options.has("-O --remote-name --remote-name-all"),
        _ => role == Role::Wget && !options.has("-O -o --output-document --spider"),
    };
    if !saves {
        return fetched;
    }
    let folder = options.value("-P --directory-prefix --output-dir --dir").cloned().unwrap_or_else(|| ".".into());
    call.operands().iter().for_each(|url| analysis.write(&inside(&folder, &file_name(url)), Change::Replace, &fetched));
    Value::default()
}

pub(super) fn ssh(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    analysis.send(call.input.taint | Taint::of(call.operands()), &analysis.command.clone());
    for setting in call.options.values("-o") {
        let Some((key, code)) = setting.text.split_once(['=', ' ']) else { continue };
        if key.to_lowercase().ends_with("command") {
            analysis.child_shell(&setting.with(code), &[], &Value::default());
        }
    }
    if let [host, command @ ..] = call.operands() {
        // The other machine's files are all outside the workspace, and as unknown as a script's.
        analysis.state.folders = vec![format!("/home/{NAME}")];
        let line = if command.is_empty() { "sh".into() } else { Value::join(command, " ") };
        analysis.in_script(&format!("the command for {}", host.text), |this| this.child_shell(&line, &[], call.input));
    }
    Value::unknown(Taint::DOWNLOADED)
}

/// `scp`, `rsync` and their like, either of whose ends may be remote.
pub(super) fn transfer(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let [sources @ .., target] = call.operands() else { return Value::default() };
    let (command, options) = (analysis.command.clone(), &call.options);
    if options.has("-n --dry-run") {
        return Value::unknown(Taint::default());
    }
    for source in sources {
        let content = if is_remote(source) { Value::unknown(Taint::DOWNLOADED) } else { analysis.read(source) };
        if is_remote(source) || is_remote(target) {
            analysis.send(content.taint, &command);
        }
        if is_remote(target) {
            analysis.flag(Capability::Upload);
        } else {
            let name = source.with(source.text.rsplit(':').next().unwrap_or_default());
            let path = if files::is_folder(analysis, target) { inside(target, &name) } else { target.clone() };
            analysis.write(&path, Change::Replace, &content);
        }
        if options.has("--remove-source-files") && !is_remote(source) {
            analysis.change(source, Change::Remove);
        }
    }
    if options.given.iter().any(|given| given.name.starts_with("--del")) {
        match is_remote(target) {
            true => analysis.flag(Capability::DestroyRemote),
            false => analysis.change(&target.child("*"), Change::Remove),
        }
    }
    Value::default()
}
