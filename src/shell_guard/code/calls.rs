//! Judges a call by what `calls.tsv` says of its name.

use tree_sitter::Node;

use super::{Term, Walk};
use crate::policy::guard::{Capability, Language};
use crate::shell_guard::effects::Change;
use crate::shell_guard::programs::{Options, files};
use crate::shell_guard::rules::{self, Act};
use crate::shell_guard::syntax::named_children;
use crate::shell_guard::value::{NAME, Taint, UNKNOWN, Value};

/// As `os.path.join` does it.
pub fn join_paths(parts: &[Value]) -> Value {
    let start = parts.iter().rposition(|part| part.text.starts_with('/')).unwrap_or(0);
    if parts.is_empty() { ".".into() } else { Value::join(&parts[start..], "/") }
}

pub fn fill(template: &Value, gap: &str, values: &[Value]) -> Value {
    let (mut filled, unknown) = (Value::default(), Value::unknown(Taint::of(values)));
    for (at, piece) in template.text.split(gap).enumerate() {
        at.checked_sub(1).inspect(|at| filled.push(values.get(*at).unwrap_or(&unknown)));
        filled.push(&template.with(piece));
    }
    filled.taint |= unknown.taint;
    filled
}

impl<'w> Walk<'w, '_> {
    pub(super) fn call(&mut self, node: Node<'w>) -> Term {
        let Some(function) = ["function", "constructor"].iter().find_map(|name| node.child_by_field_name(name)) else {
            return self.all(node);
        };
        let method = ["attribute", "property"].iter().find_map(|name| function.child_by_field_name(name));
        let method = method.map(|name| self.text(name));
        let receiver = method.map(|_| self.field(function, &["object"]));
        let callee = match (&receiver, method) {
            (Some(receiver), Some(method)) => self.member(receiver.clone(), method),
            _ if function.kind() == "import" => Term { name: "require".into(), ..Term::default() },
            _ => self.term(function),
        };
        let outer = std::mem::replace(&mut self.subject, receiver.clone().unwrap_or_default());
        let outer_folder = self.folder.take();
        let nodes = node.child_by_field_name("arguments").map_or(Vec::new(), |list| match list.kind() {
            "argument_list" | "arguments" => named_children(list),
            _ => vec![list],
        });
        let mut given: Vec<Term> = nodes.into_iter().map(|argument| self.term(argument)).collect();
        self.subject = outer;
        let folder = std::mem::replace(&mut self.folder, outer_folder);

        self.analysis.command = self.text(node).chars().take(400).collect::<String>().replace('\n', " ");
        if let Some(result) = self.call_own(&callee.name, &given) {
            return result;
        }
        let carried = callee.value.taint | Taint::of(given.iter().map(|term| &term.value));
        let by_method = method.and_then(|method| rules::call(self.language, &format!(".{method}")));
        let act = match (rules::call(self.language, &callee.name).filter(|_| !callee.name.starts_with('.')), receiver) {
            (_, Some(receiver)) if self.is_environment(&receiver) && method == Some("get") => Some(Act::Environment),
            (Some(act), _) => Some(act),
            (None, Some(receiver)) => {
                if let Some(term) = self.method(method.unwrap_or_default(), &receiver, &given) {
                    return term;
                }
                given.insert(0, receiver);
                by_method
            }
            (None, None) => None,
        };
        self.analysis.spend(2);
        let value = match act {
            Some(Act::Import) => return self.module(&given.first().cloned().unwrap_or_default().value),
            Some(Act::Attribute) if let [object, name, ..] = &given[..] => {
                return self.member(object.clone(), &name.value.text);
            }
            Some(act @ (Act::Shell | Act::Spawn)) => self.start(act, &given, folder.as_ref()),
            Some(act) => self.act(act, &callee.name, &given, carried),
            None => Value::unknown(if callee.name.is_empty() || method.is_some() {
                carried
            } else {
                carried.without(Taint::LEGIBLE)
            }),
        };
        // What a constructor makes is known by the constructor's name.
        let keeps_name = matches!(act, None | Some(Act::Network | Act::Open));
        Term { name: if keeps_name { callee.name } else { String::new() }, value, items: None }
    }

    /// Methods that only build text, and those of open files.
    fn method(&mut self, name: &str, receiver: &Term, given: &[Term]) -> Option<Term> {
        let (text, values) = (&receiver.value, given.iter().map(|term| term.value.clone()).collect::<Vec<_>>());
        Some(match (name, given.first().and_then(|first| first.items.as_ref()), &receiver.items) {
            ("join", Some(items), _) if text.is_known() => Value::join(items, &text.text).into(),
            ("join", _, Some(items)) => {
                Value::join(items, values.first().map_or(",", |separator| &separator.text)).into()
            }
            ("format", ..) if text.is_known() => fill(text, "{}", &values).into(),
            ("split", ..) if text.is_known() && values.iter().all(|separator| separator.text == " ") => {
                Term { items: Some(text.fields()), ..Value::unknown(text.taint).into() }
            }
            // `promise.then(eval)`.
            ("then", ..)
                if given.first().is_some_and(|first| rules::call(self.language, &first.name) == Some(Act::Eval)) =>
            {
                self.act(Act::Eval, "", std::slice::from_ref(receiver), text.taint).into()
            }
            _ => return None,
        })
    }

    fn act(&mut self, act: Act, name: &str, given: &[Term], carried: Taint) -> Value {
        let values: Vec<Value> = given.iter().map(|term| term.value.clone()).collect();
        let at = |at: usize| values.get(at).cloned().unwrap_or_else(|| UNKNOWN.into());
        let (first, analysis) = (at(0), &mut *self.analysis);
        let entries = |pattern: &str| Value { glob: true, ..first.child(pattern) };
        match act {
            Act::Attach if self.has_socket => analysis.flag(Capability::RemoteShell),
            Act::Eval => {
                // `Function` takes its parameters' names first, and its code last.
                let code = analysis.load(values.last().filter(|_| name == "Function").unwrap_or(&first));
                return analysis.code(self.language, &code, self.arguments, self.input);
            }
            Act::Unpickle if carried.has(Taint::DOWNLOADED | Taint::DECODED) => {
                analysis.may_follow(&Value::unknown(carried));
            }
            Act::Open => {
                let mode = values.iter().skip(1).find(|mode| mode.text.len() <= 3 && mode.is_known());
                match mode.map_or("r", |mode| &mode.text) {
                    mode if mode.contains(['w', 'x']) => analysis.change(&first, Change::Replace),
                    mode if mode.contains(['a', '+']) => analysis.change(&first, Change::Append),
                    _ => return analysis.read(&first),
                }
            }
            Act::Read if matches!(first.text.as_str(), "0" | "/dev/stdin") => return self.input.clone(),
            Act::Read => return analysis.read(&first),
            Act::Write => analysis.write(&first, Change::Replace, &at(1)),
            Act::Change => analysis.change(&first, Change::Append),
            Act::Remove => analysis.change(&first, Change::Remove),
            Act::Copy | Act::Move => files::copy(analysis, &first, &at(1), act == Act::Move),
            Act::Network | Act::Download => {
                self.has_socket |= name.starts_with("socket") || name.starts_with("net.");
                analysis.send(carried, &analysis.command.clone());
                if act == Act::Download {
                    analysis.write(&at(1), Change::Replace, &Value::unknown(Taint::DOWNLOADED));
                }
                return Value::unknown(Taint::DOWNLOADED);
            }
            Act::Decode if name == "Buffer.from" && values.len() < 2 => return first,
            Act::Decode => return Value::unknown(carried | Taint::DECODED),
            Act::Print => self.printed |= carried,
            Act::Same if first.text == "~" || first.text.starts_with("~/") => {
                return first.with(first.text.replacen('~', &analysis.scalar("HOME").text, 1));
            }
            Act::Same => return Value { taint: carried | first.taint, ..first },
            Act::Join if self.language == Language::Javascript && name.ends_with("join") => {
                return Value::join(&values, "/");
            }
            Act::Join => return join_paths(&values),
            Act::Parent => return first.parent(),
            Act::Glob => return Value { glob: true, ..first },
            Act::Entries => return entries(values.get(1).map_or("*", |pattern| &pattern.text)),
            Act::Names if name.ends_with("walk") => return first.child(&NAME.to_string()),
            Act::Names => return NAME.into(),
            Act::Home => return analysis.scalar("HOME"),
            Act::Cwd => return analysis.scalar("PWD"),
            Act::Chdir => analysis.change_folder(&first),
            Act::Temporary => return files::temporary(analysis, &Options::default()),
            Act::Environment => {
                let value = analysis.scalar(&first.text);
                let is_unset = value.text.contains(UNKNOWN) && value.taint == Taint::default() && first.is_known();
                return values.get(1).filter(|_| is_unset).cloned().unwrap_or(value);
            }
            Act::Input => return self.input.clone(),
            Act::Unpickle
            | Act::Shell
            | Act::Spawn
            | Act::Attach
            | Act::Import
            | Act::Attribute
            | Act::Arguments
            | Act::Interpreter => {}
        }
        Value::unknown(Taint::default())
    }

    /// A list is a command's words. Text is a shell line, or for [`Act::Spawn`] a program that a list follows.
    fn start(&mut self, act: Act, given: &[Term], folder: Option<&Value>) -> Value {
        let [first, rest @ ..] = given else { return UNKNOWN.into() };
        let (analysis, nothing) = (&mut *self.analysis, Value::default());
        analysis.flag(Capability::Subprocess);
        let is_shell = |word: &Value| matches!(word.base_name(), "sh" | "bash" | "zsh" | "dash");
        let words = first.items.clone().unwrap_or(vec![first.value.clone()]);
        if self.has_socket && words.first().is_some_and(is_shell) && !words.iter().any(|word| word.text == "-c") {
            analysis.flag(Capability::RemoteShell);
        }
        let output = analysis.apart(|analysis| {
            folder.inspect(|folder| analysis.change_folder(folder));
            match (&first.items, rest.iter().find_map(|term| term.items.as_ref())) {
                (Some(_), _) => analysis.execute(&words, &nothing),
                (None, Some(more)) if act == Act::Spawn => analysis.execute(&[&words[..], more].concat(), &nothing),
                _ => analysis.child_shell(&first.value, &[], &nothing),
            }
        });
        self.printed |= output.taint.without(Taint::CREDENTIAL);
        output
    }
}
