//! What a program would do, by the role that `programs.tsv` gives it.

mod archives;
pub(super) mod files;
mod find;
mod git;
pub(super) mod interpreters;
mod network;
mod options;
mod packages;
mod wrappers;

pub use options::Options;

use super::analysis::Analysis;
use super::effects::Change;
use super::rules::{self, Role};
use super::value::{NAME, Taint, UNKNOWN, Value};
use crate::policy::guard::{Capability, Registry};

pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: &'a [Value],
    /// Its operands start after any subcommand.
    pub options: Options,
    pub input: &'a Value,
}

impl Call<'_> {
    fn operands(&self) -> &[Value] {
        &self.options.operands
    }
}

/// How many operands come before the command or script that takes the remaining arguments.
fn operands_before_command(role: Role) -> Option<usize> {
    use Role::*;
    match role {
        Wrap | WrapLine | Sudo | Env | Xargs | Shell | Python | Javascript | NpmRun | PipRun | Git => Some(0),
        WrapSecond | Ssh => Some(1),
        _ => None,
    }
}

fn identify(name: &str, arguments: &[Value]) -> Option<(Role, Options)> {
    // `python3.12` and `pip3` are `python` and `pip`.
    let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let arguments =
        &arguments[usize::from(name == "cargo" && arguments.first().is_some_and(|word| word.text.starts_with('+')))..];
    let names = [Some(name), Some(unnumbered).filter(|short| *short != name && !short.is_empty())];
    names.into_iter().flatten().flat_map(rules::programs).find_map(|program| {
        let words = program.subcommand.len();
        let before_command = operands_before_command(program.role).map(|count| count + words);
        let mut options = Options::parse(arguments, program.options, before_command);
        let given = options.operands.get(..words)?.iter().map(|operand| operand.text.as_str());
        given.eq(program.subcommand).then_some(())?;
        options.operands.drain(..words);
        Some((program.role, options))
    })
}

impl Analysis<'_> {
    /// Judges a command as a program that is found by its name or path.
    pub fn program(&mut self, command: &[Value], input: &Value) -> Value {
        let [program, arguments @ ..] = command else { return Value::default() };
        self.command = Value::join(command, " ").text;
        let is_pattern = program.glob && !matches!(program.text.as_str(), "[" | "[[");
        if !self.spend(4 + self.command.len() / 16) || !self.may_follow(program) {
            return Value::unknown(Taint::of(command).without(Taint::LEGIBLE) | input.taint);
        }
        let places = if program.text.contains('/') || is_pattern { self.places(program, true) } else { Vec::new() };
        git::check_git(self, program, &places);
        if let Some(output) = interpreters::run_files(self, &places, command, input) {
            return output;
        }
        // A link or a pattern may give a known program another name.
        let real = places.last().and_then(|place| place.path.rsplit('/').next()).unwrap_or_default();
        let own = program.base_name();
        if own.contains([UNKNOWN, NAME]) || is_pattern {
            self.flag(Capability::UnknownCode);
        }
        let known = [own, real]
            .into_iter()
            .filter(|name| !name.is_empty())
            .find_map(|name| Some((name, identify(name, arguments)?)));
        for capability in rules::command(own, arguments) {
            self.flag(capability);
        }
        let output = match known {
            Some((name, (role, options))) => self.known(role, &Call { name, arguments, options, input }),
            None => self.opaque(arguments, input),
        };
        if !matches!(own, "[" | "[[" | "test" | "ls" | "rm") {
            self.mentioned.extend(arguments.iter().map(|word| word.base_name().trim_end_matches(".git").to_owned()));
        }
        output
    }

    /// Of a program that no table describes, only that its output may come from anything that it is given.
    fn opaque(&mut self, arguments: &[Value], input: &Value) -> Value {
        let taint = arguments.iter().fold(input.taint, |taint, word| taint | word.taint | self.mention(word));
        Value::unknown(taint.without(Taint::LEGIBLE))
    }

    /// Does what the table says of each option's value, around the role's own work.
    fn known(&mut self, role: Role, call: &Call<'_>) -> Value {
        let (options, outer) = (&call.options, self.state.clone());
        options.used_as('@').for_each(|folder| self.change_folder(folder));
        let (mut input, mut extra) = (call.input.clone(), Value::default());
        options.used_as('<').for_each(|path| input.taint |= self.read(path).taint);
        let command = self.command.clone();
        options.used_as('!').for_each(|code| extra.push(&self.child_shell(code, &[], call.input)));
        self.command = command;
        let mut output = self.play(role, call, &input);
        options.used_as('+').for_each(|path| self.change(path, Change::Append));
        for path in options.used_as('>').filter(|path| path.text != "-") {
            self.write(path, Change::Replace, &std::mem::take(&mut output));
        }
        self.state = outer;
        output.push(&extra);
        output
    }

    /// `input` is the call's, with the taint of the files that its options name.
    fn play(&mut self, role: Role, call: &Call<'_>, input: &Value) -> Value {
        let operands = call.operands();
        match role {
            Role::Inert => Value::unknown(Taint::default()),
            Role::Quiet | Role::Setup => Value::default(),
            Role::Name => Value::from(NAME),
            Role::Locate if call.options.has("-a") => UNKNOWN.into(),
            Role::Locate => Value::join(operands, "\n"),
            Role::Path => files::path_of(self, call),
            Role::Temporary => files::temporary(self, &call.options),
            Role::List => find::entries(operands),
            Role::Read | Role::Filter | Role::Translate | Role::Decode | Role::Search | Role::Sed | Role::Awk => {
                files::filter(self, role, call, input)
            }
            Role::Compress => archives::compress(self, call),
            Role::Archive => archives::tar(self, call),
            Role::Zip => archives::zip(self, call),
            Role::Dd => files::dd(self, call),
            Role::Remove | Role::Overwrite | Role::Create | Role::Tee | Role::Edit | Role::Mode => {
                files::alter(self, role, call)
            }
            Role::Copy | Role::Move | Role::Link => files::copy_all(self, role, call),
            Role::Find => find::find(self, call),
            Role::Xargs => wrappers::xargs(self, call),
            Role::Env => wrappers::env(self, call),
            Role::Printenv if operands.is_empty() => Value::unknown(Taint::ENVIRONMENT),
            Role::Printenv => {
                Value::join(&operands.iter().map(|name| self.scalar(&name.text)).collect::<Vec<_>>(), "\n")
            }
            Role::Wrap => self.execute(operands, input),
            Role::WrapSecond => wrappers::wrap_second(self, call),
            Role::WrapLine => self.child_shell(&Value::join(operands, " "), &[], input),
            Role::Sudo => wrappers::sudo(self, call),
            Role::Shell | Role::Python | Role::Javascript | Role::Foreign => {
                interpreters::interpreter(self, role, call)
            }
            Role::Runner => interpreters::runner(self, call),
            Role::Container => wrappers::container(self, call),
            Role::Curl | Role::Wget | Role::Network | Role::Upload | Role::Socket => {
                network::client(self, role, call, input)
            }
            Role::Ssh => network::ssh(self, call),
            Role::Transfer => network::transfer(self, call),
            Role::Git => git::git(self, call),
            Role::Npm => packages::install(self, Registry::Npm, call),
            Role::Pip => packages::install(self, Registry::Pip, call),
            Role::Cargo => packages::install(self, Registry::Cargo, call),
            Role::NpmRun => packages::install_and_run(self, Registry::Npm, call),
            Role::PipRun => packages::install_and_run(self, Registry::Pip, call),
        }
    }
}
