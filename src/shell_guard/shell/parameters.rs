//! Reads and sets variables, and works out `${…}`.

use crate::policy::guard::Capability;
use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::programs::interpreters;
use crate::shell_guard::rules::{self, Variable};
use crate::shell_guard::syntax::{Parameter, UNKNOWN_FORM, bare_start};
use crate::shell_guard::value::{NAME, Taint, UNKNOWN, Value};

/// Trimming by a pattern tries each length, so longer text counts as unknown.
const MAX_TRIMMED_BYTES: usize = 512;

fn one_of(folders: &[String]) -> Value {
    if let [only] = folders { only.into() } else { UNKNOWN.into() }
}

fn trim<'a>(text: &'a str, operator: &str, pattern: &str) -> &'a str {
    let mut cuts: Vec<usize> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    if matches!(operator, "##" | "%") {
        cuts.reverse();
    }
    let halves = cuts.into_iter().map(|at| text.split_at(at));
    let mut halves = halves.map(|(start, end)| if operator.starts_with('#') { (start, end) } else { (end, start) });
    halves.find(|(cut, _)| rules::matches(pattern, cut)).map_or(text, |(_, kept)| kept)
}

fn substring(text: &str, range: &str) -> Option<String> {
    let (start, length) = range.split_once(':').map_or((range, None), |(start, length)| (start, Some(length)));
    let length = length.map_or(Some(usize::MAX), |length| length.trim().parse().ok())?;
    Some(text.chars().skip(start.trim().parse().ok()?).take(length).collect())
}

fn transform(value: &Value, operator: &str, operand: &Value) -> Value {
    let (text, operand) = (value.text.as_str(), operand.text.as_str());
    let (old, new) = operand.split_once('/').unwrap_or((operand, ""));
    let is_literal = !old.is_empty() && !old.contains(['*', '?', '[', '#', '%']);
    let changed = match operator {
        _ if text.contains(UNKNOWN) || operand.contains(UNKNOWN) => None,
        _ if text.len().max(operand.len()) > MAX_TRIMMED_BYTES => None,
        "#" | "##" | "%" | "%%" => Some(trim(text, operator, operand).to_owned()),
        "/" if is_literal => Some(text.replacen(old, new, 1)),
        "//" if is_literal => Some(text.replace(old, new)),
        "^^" => Some(text.to_uppercase()),
        ",," | "," => Some(text.to_lowercase()),
        ":" if !value.is_known() => Some(NAME.into()),
        ":" => substring(text, operand),
        _ => None,
    };
    value.with(changed.unwrap_or_else(|| UNKNOWN.into()))
}

impl Analysis<'_> {
    /// `None` if neither the line nor the environment sets it. A secret's value is never looked at.
    pub fn variable(&self, name: &str) -> Option<Vec<Value>> {
        let state = &self.state;
        if let Some(values) = state.get(name) {
            return Some(values.to_vec());
        }
        let value = match name {
            "@" | "*" => return Some(state.arguments.to_vec()),
            "0" | "BASH_SOURCE" => state.program.clone()?,
            "PWD" => one_of(&state.folders),
            "OLDPWD" => one_of(&state.previous_folders),
            "IFS" => " \t\n".into(),
            "_" => return None,
            "$" | "!" | "?" | "#" | "-" | "RANDOM" | "PPID" | "BASHPID" | "SECONDS" | "UID" | "EUID" => NAME.into(),
            _ if let Ok(number) = name.parse::<usize>() => state.arguments.get(number.checked_sub(1)?)?.clone(),
            _ if rules::variable(name) == Some(Variable::Secret) => Value::unknown(Taint::CREDENTIAL),
            _ => self.around.environment.get(name)?.into(),
        };
        Some(vec![value])
    }

    pub fn scalar(&self, name: &str) -> Value {
        self.variable(name).and_then(|values| values.into_iter().next()).unwrap_or_else(|| UNKNOWN.into())
    }

    pub fn assign(&mut self, name: &str, values: Vec<Value>) {
        match (rules::variable(name), values.first()) {
            (Some(Variable::Gateway), _) => self.note(Capability::Tamper, &format!("it sets {name}")),
            (Some(Variable::Command), Some(code)) => drop(self.child_shell(code, &[], &Value::default())),
            (Some(Variable::Script), Some(path)) => {
                drop(self.apart(|this| interpreters::source(this, path, &Value::default())))
            }
            _ => {}
        }
        if self.spend(self.state.size() / 16) {
            self.state.set(name, Some(values.into()));
        }
    }

    pub(super) fn parameter(&mut self, parameter: &Parameter, input: &Value) -> Vec<Value> {
        let Parameter { prefix, name, subscript, operator, operand, .. } = parameter;
        let (operand, index) = (self.expand(operand, input), subscript.as_ref().map(bare_start));
        subscript.iter().for_each(|word| drop(self.expand(word, input)));
        if parameter.is_foreign {
            // A script that serves several shells keeps such forms in branches that Bash doesn't take.
            let capability = if self.is_in_script() { Capability::UnknownCode } else { Capability::Unparsed };
            self.note(capability, UNKNOWN_FORM);
            return vec![UNKNOWN.into()];
        }
        let mut values = match prefix {
            Some('#') => return vec![NAME.into()],
            Some(_) => self.variable(&self.scalar(name).text).or_else(|| Some(vec![UNKNOWN.into()])),
            None => self.variable(name),
        };
        let is_list = matches!(name.as_str(), "@" | "*");
        let wanted = index.map_or((!is_list).then_some(0), |index| index.parse::<usize>().ok());
        if let (Some(values), Some(at)) = (&mut values, wanted) {
            *values = vec![values.get(at).cloned().unwrap_or_default()];
        }
        let is_empty = |values: &[Value]| values.iter().all(|value| value.text.is_empty());
        let is_missing = values.as_deref().is_none_or(|values| operator.starts_with(':') && is_empty(values));
        let values = values.unwrap_or_else(|| vec![UNKNOWN.into()]);
        match *operator {
            ":=" | "=" if is_missing => {
                self.assign(name, vec![operand.clone()]);
                vec![operand]
            }
            ":-" | "-" if is_missing => vec![operand],
            ":+" | "+" if is_missing => vec![Value::default()],
            ":+" | "+" => vec![operand],
            "" | ":-" | "-" | ":=" | "=" | ":?" | "?" => values,
            ":" if is_list => values,
            _ if !self.spend(values.iter().map(|value| value.text.len().min(MAX_TRIMMED_BYTES).pow(2) / 512).sum()) => {
                values
            }
            operator => values.iter().map(|value| transform(value, operator, &operand)).collect(),
        }
    }
}
