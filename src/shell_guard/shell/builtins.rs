//! The builtins that change a shell's state, run code, or print known text.

use std::path::Path;

use crate::shell_guard::analysis::Analysis;
use crate::shell_guard::programs::{Options, interpreters};
use crate::shell_guard::syntax::unescape;
use crate::shell_guard::value::{NAME, Taint, UNKNOWN, Value};

/// What `command -p` and `env -i` search.
const STANDARD_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

fn echo(arguments: &[Value]) -> Value {
    let is_flag =
        |word: &&Value| word.text.strip_prefix('-').is_some_and(|flags| flags.chars().all(|c| "neE".contains(c)));
    let (flags, words) = arguments.split_at(arguments.iter().take_while(is_flag).count());
    let (line, has) = (Value::join(words, " "), |letter| flags.iter().any(|flag| flag.text.contains(letter)));
    let text = if has('e') { unescape(&line.text) } else { line.text.clone() };
    line.with(if has('n') { text } else { text + "\n" })
}

fn printf(format: &Value, mut arguments: &[Value]) -> Value {
    let (mut output, template) = (Value::default(), unescape(&format.text));
    loop {
        let (mut rest, count) = (template.as_str(), arguments.len());
        while let Some((before, after)) = rest.split_once('%') {
            output.push(&format.with(before));
            let mut chars = after.trim_start_matches(|c: char| c.is_ascii_digit() || "-+. #".contains(c)).chars();
            match chars.next() {
                Some('%') => output.push(&"%".into()),
                conversion => {
                    let value = arguments.split_off_first().cloned().unwrap_or_default();
                    output.push(&if conversion == Some('b') { value.with(unescape(&value.text)) } else { value });
                }
            }
            rest = chars.as_str();
        }
        output.push(&format.with(rest));
        if arguments.is_empty() || arguments.len() == count {
            return output;
        }
    }
}

impl Analysis<'_> {
    /// `None` if it is not one of these builtins.
    pub(super) fn builtin(&mut self, command: &[Value], input: &Value) -> Option<Value> {
        let (name, arguments) = command.split_first()?;
        let options = |valued| Options::parse(arguments, valued, Some(0));
        let name = name.text.as_str();
        match name.strip_prefix("/bin/").or(name.strip_prefix("/usr/bin/")).unwrap_or(name) {
            "echo" => return Some(echo(arguments)),
            "pwd" => return Some(self.scalar("PWD")),
            "printf" if self.spend(arguments.len() * arguments.first().map_or(0, |format| format.text.len()) / 64) => {
                let options = options("-v");
                let output = options.operands.split_first().map(|(format, rest)| printf(format, rest))?;
                let Some(variable) = options.value("-v") else { return Some(output) };
                self.assign(&variable.text, vec![output]);
            }
            "cd" | "pushd" => self.change_folder(&options("").operands.first().cloned().unwrap_or(self.scalar("HOME"))),
            "popd" => self.change_folder(&"-".into()),
            "eval" => return Some(self.shell(&Value::join(arguments, " "), input)),
            "source" | "." => return Some(interpreters::source(self, arguments.first()?, input)),
            "builtin" | "exec" => return Some(self.execute(&options("-a").operands, input)),
            "command" => {
                let options = options("");
                if options.has("-v -V") {
                    return Some(Value::join(&options.operands, "\n"));
                } else if options.has("-p") {
                    return Some(self.on_standard_path(|this| this.execute(&options.operands, input)));
                }
                return Some(self.execute(&options.operands, input));
            }
            "trap" => self.traps.extend(options("").operands.into_iter().next().filter(|code| code.text != "-")),
            "alias" => arguments.iter().for_each(|definition| self.alias(definition)),
            "hash" => {
                let options = options("-p");
                self.aliases.insert(options.operands.first()?.text.clone(), options.value("-p")?.clone());
            }
            "read" | "mapfile" | "readarray" => self.read_into(&options("-d -n -N -p -t -u -i"), input),
            "unset" => options("").operands.iter().for_each(|name| self.assign(&name.text, vec![Value::default()])),
            "set" | "export" | "declare" if arguments.is_empty() => return Some(Value::unknown(Taint::ENVIRONMENT)),
            "set" => self.set(arguments),
            "shift" => {
                let count = arguments.first().and_then(|count| count.text.parse().ok()).unwrap_or(1);
                self.state.arguments = self.state.arguments.get(count..).unwrap_or_default().into();
            }
            "exit" => self.state.ended = true,
            _ => return None,
        }
        Some(Value::default())
    }

    pub fn on_standard_path(&mut self, work: impl FnOnce(&mut Self) -> Value) -> Value {
        self.apart(|this| {
            this.assign("PATH", vec![STANDARD_PATH.into()]);
            work(this)
        })
    }

    fn alias(&mut self, definition: &Value) {
        let Some((name, code)) = definition.text.split_once('=') else { return };
        self.child_shell(&definition.with(code), &[], &Value::default());
        self.aliases.insert(name.to_owned(), definition.with(code));
    }

    fn set(&mut self, arguments: &[Value]) {
        let options = Options::parse(arguments, "-o", Some(0));
        self.state.stops_on_failure |= options.has("-e");
        if arguments.iter().any(|word| word.text.starts_with('+')) {
            self.state.stops_on_failure &= !arguments.iter().any(|word| word.text == "+e");
        } else if !options.operands.is_empty() {
            self.state.arguments = options.operands.into();
        }
    }

    /// One line stands for all. Of several, that is the one that reaches furthest.
    fn read_into(&mut self, options: &Options, input: &Value) {
        let input = self.load(input);
        let lines: Vec<&str> = input.text.lines().filter(|line| !line.is_empty()).collect();
        let stays_below = |line: &&str| !line.starts_with('/') && !line.contains("..") && !line.contains(UNKNOWN);
        let line = match lines[..] {
            [only] if options.operands.len() <= 1 => input.with(only),
            [_, ..] if lines.iter().all(|line| stays_below(line) && !line.starts_with(".git")) => input.with(NAME),
            _ => Value::unknown(input.taint),
        };
        if options.operands.is_empty() {
            self.assign("REPLY", vec![line.clone()]);
        }
        options.operands.iter().for_each(|name| self.assign(&name.text, vec![line.clone()]));
    }

    pub fn change_folder(&mut self, target: &Value) {
        let folders = match target.text.as_str() {
            "-" => self.state.previous_folders.clone(),
            _ => self.state.folders.iter().map(|from| self.map.resolve(from, &target.text, true)).collect(),
        };
        let is_sure = |folder: &String| {
            folder.contains([NAME, UNKNOWN, '*'])
                || Path::new(folder).is_dir()
                || self.mentioned.contains(target.base_name())
        };
        let (sure, state) = (folders.iter().all(is_sure), &mut self.state);
        state.previous_folders = std::mem::replace(&mut state.folders, folders);
        state.stranded = if sure { Vec::new() } else { state.previous_folders.clone() };
        self.spend(self.state.folders.iter().map(|folder| folder.len() / 8).sum());
    }
}
