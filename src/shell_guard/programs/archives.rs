//! Programs that pack and unpack.

use super::{Call, files};
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::effects::Change;
use crate::shell_guard::value::{NAME, Taint, Value};

pub(super) fn compress(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let options = &call.options;
    let mut taint = files::read_all(analysis, call.operands(), call.input).taint;
    if options.has("-d --decompress") || call.name.contains("un") || call.name.ends_with("cat") {
        taint |= Taint::DECODED;
    }
    if options.has("-c --stdout -l -t") || call.name.ends_with("cat") || call.operands().is_empty() {
        return Value::unknown(taint);
    }
    call.operands().iter().for_each(|path| analysis.change(path, Change::Append));
    analysis.taken_in |= taint.without(Taint::DECODED);
    Value::default()
}

pub(super) fn tar(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let (options, mut members) = (&call.options, call.operands());
    // The first word may be options without their dash.
    let is_old = call.arguments.first().is_some_and(|first| !first.text.starts_with('-'));
    let letters = is_old.then(|| members.split_off_first()).flatten().map_or("", |first| &first.text);
    let archive = if letters.contains('f') { members.split_off_first() } else { options.value("-f --file") };
    let archive = archive.filter(|archive| archive.text != "-").cloned();
    let folder = options.value("-C --directory").cloned().unwrap_or_else(|| ".".into());
    if !letters.contains(['c', 'r', 'u']) && !options.has("-c -r -u --create --append") {
        let taint = files::read_all(analysis, archive.as_slice(), call.input).taint;
        if letters.contains('x') || options.has("-x --extract") {
            unpack(analysis, taint, &folder);
        }
        return Value::unknown(taint);
    }
    let placed = |member: &Value| {
        if member.text.starts_with('/') { member.clone() } else { member.with(folder.child(&member.text).text) }
    };
    let members: Vec<Value> = members.iter().map(placed).collect();
    let content = Value::unknown(files::read_all(analysis, &members, call.input).taint);
    members.iter().filter(|_| options.has("--remove-files")).for_each(|member| analysis.change(member, Change::Remove));
    let Some(archive) = archive else { return content };
    analysis.write(&archive, Change::Replace, &content);
    Value::default()
}

fn unpack(analysis: &mut Analysis<'_>, taint: Taint, folder: &Value) {
    analysis.taken_in |= taint;
    analysis.change(&folder.child(&NAME.to_string()), Change::Append);
}

pub(super) fn zip(analysis: &mut Analysis<'_>, call: &Call<'_>) -> Value {
    let [archive, members @ ..] = call.operands() else { return Value::default() };
    if call.name == "unzip" {
        let taint = analysis.read(archive).taint;
        if !call.options.has("-l -p -t") {
            unpack(analysis, taint, call.options.value("-d").unwrap_or(&".".into()));
        }
        return Value::unknown(taint);
    }
    let content = Value::unknown(files::read_all(analysis, members, call.input).taint);
    members.iter().filter(|_| call.options.has("-m")).for_each(|member| analysis.change(member, Change::Remove));
    analysis.write(archive, Change::Append, &content);
    content
}
