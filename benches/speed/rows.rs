//! What is measured, beside what, and against which target.

use crate::Result;
use crate::content::{self, TOPIC_COMMITS};
use crate::places::{Places, Program, Repository};
use crate::worker::{Output, shell};

const RULES: usize = 100;
const DECISIONS: usize = 5000;
const SHELL_LINE: &str = "cd src && git add -A && cargo test 2>&1 | tail -n 20; git status --short";
const RESET: &str = "git checkout -qf -B work main";

pub enum Target {
    None,
    /// The most that our time may be, as a multiple of the peer's.
    Ratio(f64),
    /// The peer does all but `count` things, each of which may take `limit` seconds.
    Extra {
        count: usize,
        limit: f64,
    },
    /// The same, with no limit.
    Each(usize),
}

pub struct Side {
    pub label: &'static str,
    pub program: Program,
    pub repository: Repository,
    /// Their times are added up. No shell starts them.
    pub commands: Vec<Vec<String>>,
    pub cleanup: &'static str,
}

/// The shell lines run on both sides, and aren't timed.
pub struct Row {
    pub name: &'static str,
    pub work: String,
    pub peer: Side,
    pub ours: Side,
    pub target: Target,
    /// The most that our peak may be, as a multiple of the peer's.
    pub memory: Option<f64>,
    pub turns: usize,
    pub output: Output,
    /// It runs only when it is named.
    pub slow: bool,
    pub setup: String,
    pub before_each: String,
    /// It must print the same on both sides at the end.
    pub witness: String,
}

pub fn words(line: &str) -> Vec<String> {
    line.split(' ').map(Into::into).collect()
}

pub fn side(label: &'static str, program: Program, repository: Repository, commands: &[Vec<String>]) -> Side {
    Side { label, program, repository, commands: commands.into(), cleanup: "" }
}

pub fn row(name: &'static str, work: &str, [peer, ours]: [Side; 2], target: Target, turns: usize) -> Row {
    let (setup, before_each, witness) = Default::default();
    Row {
        name,
        work: work.into(),
        peer,
        ours,
        target,
        memory: None,
        turns,
        output: Output::Dropped,
        slow: false,
        setup,
        before_each,
        witness,
    }
}

/// The same commands under Git and under `program`.
fn beside_git(program: Program, repository: Repository, commands: &[Vec<String>]) -> [Side; 2] {
    let gits = match repository {
        Repository::Large => Repository::LargeForGit,
        Repository::Ordinary => Repository::OrdinaryForGit,
        shared => shared,
    };
    [side("Git", Program::Git, gits, commands), side("", program, repository, commands)]
}

fn read(name: &'static str, repository: Repository, line: &str, limit: f64, turns: usize) -> Row {
    let sides = beside_git(Program::Gateway, repository, &[words(&format!("git {line}"))]);
    let setup = if repository == Repository::Large { RESET.into() } else { String::new() };
    let work = format!("`{}`", line.replace(&content::path(0), "FILE"));
    Row { setup, witness: format!("git {line} | cksum"), ..row(name, &work, sides, Target::Ratio(limit), turns) }
}

fn in_the_large_worktree() -> Vec<Row> {
    let (file, status) = (content::path(567), [words("git status")]);
    let editing = |row| Row {
        setup: RESET.into(),
        before_each: format!("echo edited >>{file}"),
        witness: "git status; git rev-parse 'HEAD^{tree}'".into(),
        ..row
    };
    let pair = |program, commands: &[Vec<String>]| beside_git(program, Repository::Large, commands);
    let monitored = [words("git -c core.fsmonitor=true status")];
    let monitored = Side {
        cleanup: "git fsmonitor--daemon stop",
        ..side("Git 2.56 with its fsmonitor", Program::NewGit, Repository::LargeForGit, &monitored)
    };
    let [[git_status, _], [_, in_cell]] = [pair(Program::Gateway, &status), pair(Program::Cell, &status)];
    let digest = side("", Program::Gateway, Repository::Large, &[words("ztac state")]);
    let commit = pair(Program::Gateway, &[words(&format!("git add {file}")), words("git commit -m Edit")]);
    let rebase = pair(Program::Gateway, &[words("git rebase main")]);
    let (plain, watched) = ("`status` with no cell, after an edit", "`status` in a running cell, after an edit");
    let unused = pair(Program::Gateway, &[shell("ZTAC_HOME=$PWD/../no-state exec git status")]);
    vec![
        editing(row("status-first", "`status` with no cell, and no state folder yet", unused, Target::Ratio(0.9), 21)),
        Row {
            memory: Some(1.5),
            ..editing(row("status", plain, pair(Program::Gateway, &status), Target::Ratio(0.9), 21))
        },
        editing(row("watched", watched, pair(Program::Cell, &status), Target::Ratio(0.05), 21)),
        editing(row("watched-2.56", watched, [monitored, in_cell], Target::Ratio(0.25), 21)),
        editing(row(
            "digest",
            "`ztac state`, warm",
            [Side { label: "`git status`", ..git_status }, digest],
            Target::Ratio(1.2),
            21,
        )),
        Row {
            memory: Some(1.5),
            ..editing(row("commit", "`add` and `commit` of one file", commit, Target::Ratio(0.6), 15))
        },
        Row {
            before_each: "git checkout -qf -B work topic".into(),
            ..editing(row("rebase", &format!("`rebase` of {TOPIC_COMMITS} commits"), rebase, Target::Ratio(0.06), 3))
        },
        read("rev-parse", Repository::Large, "rev-parse HEAD", 1.2, 301),
        read("log-20", Repository::Large, "log --oneline -20", 1.2, 301),
        read("grep", Repository::Large, "grep -n owner_42.=.next", 1.0, 5),
    ]
}

fn in_an_ordinary_cell() -> Vec<Row> {
    let file = content::path(567);
    let in_cell = |name, work: &str, lines: &[&str], limit, turns| {
        let commands: Vec<_> = lines.iter().map(|line| words(&format!("git {line}"))).collect();
        let sides = beside_git(Program::Cell, Repository::Ordinary, &commands);
        Row {
            setup: RESET.into(),
            before_each: format!("echo edited >>{file}"),
            witness: "git status; git diff; git rev-parse 'HEAD^{tree}'".into(),
            ..row(name, &format!("{work} in a cell, on 3,000 files"), sides, Target::Ratio(limit), turns)
        }
    };
    let switching = in_cell("day-switch", "`switch` over 100 files", &["switch -q topic"], 1.0, 21);
    vec![
        in_cell("day-status", "`status`", &["status"], 0.5, 101),
        in_cell("day-diff", "`diff`", &["diff"], 0.7, 101),
        in_cell("day-rev-parse", "`rev-parse HEAD`", &["rev-parse HEAD"], 1.1, 201),
        in_cell("day-log", "`log -20`", &["log -20"], 1.1, 201),
        in_cell("day-commit", "`add` and `commit`", &[&format!("add {file}"), "commit -m Edit"], 1.0, 41),
        Row { before_each: "git switch -q work".into(), ..switching },
    ]
}

fn of_transfers() -> Vec<Row> {
    let slow = |name, work: &str, sides, limit, before_each: &str| Row {
        slow: true,
        before_each: before_each.into(),
        ..row(name, work, sides, Target::Ratio(limit), 1)
    };
    let push = "git push -q ../far.git main";
    let approve = format!("ZTAC_POLICY=review {push} || ZTAC_POLICY=review ztac approve $(ztac pending | cut -c1-16)");
    let pushing = [("Git", Program::Git, push), ("", Program::Gateway, approve.as_str())]
        .map(|(label, program, line)| side(label, program, Repository::LongHistory, &[shell(line)]));
    let cloning = beside_git(Program::Gateway, Repository::History, &[words("git clone -q --no-local . ../copy")]);
    let first_push = "a first push of four times the history; for ztac, its request and approval";
    vec![
        slow("first-push", first_push, pushing, 1.5, "rm -rf ../far.git && git init -q --bare ../far.git"),
        slow("clone", "`clone` of the history", cloning, 1.0, "rm -rf ../copy"),
    ]
}

fn on_the_long_history() -> Vec<Row> {
    let first = "git log | head -1";
    let piped = beside_git(Program::Gateway, Repository::History, &[shell(first)]);
    vec![
        read("log-p", Repository::History, "log -p", 1.0, 3),
        read("blame", Repository::History, &format!("blame {}", content::path(0)), 1.0, 5),
        read("grep-commit", Repository::History, "grep -n owner_42.=.next HEAD~100", 1.0, 11),
        read("log-grep", Repository::History, "log --grep=change.19.9", 1.0, 11),
        Row { witness: first.into(), ..row("log-head", "`log` piped to `head -1`", piped, Target::None, 51) },
    ]
}

/// Namespaces and mounts like a cell's, around a command that does nothing.
pub fn bubblewrap(worktree: &str) -> Vec<String> {
    let mut command = words("bwrap --unshare-all --die-with-parent --new-session --dev /dev --proc /proc --tmpfs /tmp");
    for system in ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt"] {
        command.extend(["--ro-bind-try", system, system].map(String::from));
    }
    let git = format!("{worktree}/.git");
    command.extend(["--bind", worktree, worktree, "--ro-bind", &git, &git, "/bin/true"].map(String::from));
    command
}

fn of_cells(places: &Places) -> Result<Vec<Row>> {
    let starting = |repository| {
        let peer = bubblewrap(&places.path(repository).to_string_lossy());
        [
            side("bubblewrap", Program::Git, repository, &[peer]),
            side("", Program::Gateway, repository, &[words("ztac run -- /bin/true")]),
        ]
    };
    let inside = |command: Vec<String>| {
        [("the same, outside", Program::Gateway), ("", Program::Cell)]
            .map(|(label, program)| side(label, program, Repository::Small, std::slice::from_ref(&command)))
    };
    let churn = vec![std::env::current_exe()?.to_string_lossy().into(), "--churn".into()];
    Ok(vec![
        row("cell", "a cell around `/bin/true`, in 14 files", starting(Repository::Small), Target::Ratio(2.0), 51),
        row("cell-large", "the same in the large worktree", starting(Repository::Large), Target::Ratio(1.0), 11),
        row("build", "a C build in a cell", inside(shell("cc -O2 -o program *.c")), Target::Ratio(1.02), 11),
        row("syscalls", "a loop of file calls in a cell", inside(churn), Target::Ratio(1.1), 7),
    ])
}

fn of_snapshots(places: &Places) -> Vec<Row> {
    let ztac = places.ztac.to_string_lossy().into_owned();
    let cell = |policy: &str, command: Vec<String>| {
        [vec![ztac.clone()], words(&format!("run --name bench --policy {policy} --")), command].concat()
    };
    let off = "../no-snapshots.toml";
    let setup = format!("printf 'extends = \"autonomous\"\\n[snapshots]\\nbytes = 0\\n' >{off}");
    let starting = [
        side(
            "the same with no snapshot, and `git status`",
            Program::Git,
            Repository::LargeForGit,
            &[cell(off, words("echo")), words("git status")],
        ),
        side("", Program::Git, Repository::Large, &[cell("autonomous", words("echo"))]),
    ];
    // Long enough for several snapshots in between, each of which finds a new file.
    let builds = shell("for n in 1 2 3 4; do cc -O2 -o program$n *.c; done; rm program?");
    let building = [("the same with no snapshot", off), ("", "autonomous")]
        .map(|(label, policy)| side(label, Program::Git, Repository::Small, &[cell(policy, builds.clone())]));
    vec![
        Row {
            output: Output::Awaited,
            setup: format!("{RESET}; {setup}; sleep 2; git status"),
            before_each: format!("echo edited >>{}", content::path(567)),
            ..row("snapshot", "until a cell's command starts, in the large worktree", starting, Target::Ratio(1.0), 11)
        },
        Row { setup, ..row("snapshot-build", "a whole cell of four C builds", building, Target::Ratio(1.02), 5) },
    ]
}

fn of_the_gateway(places: &Places) -> Vec<Row> {
    let gateway = |label, repository, command| side(label, Program::Gateway, repository, &[command]);
    let explain =
        |policy| shell(&format!("ZTAC_POLICY=../{policy} ztac policy explain -- update-ref --stdin <../refs"));
    let policies = format!(
        "echo 'default = \"allow\"' | tee ../none.toml >../many.toml
         printf '[[rule]]\\ndecision = \"deny\"\\nref = \"refs/*/team%s/*\"\\n' $(seq {RULES}) >>../many.toml
         printf 'create refs/tool/name%s HEAD\\n' $(seq {DECISIONS}) >../refs"
    );
    let deciding = [("no rules", "none.toml"), ("", "many.toml")];
    let deciding = deciding.map(|(label, policy)| gateway(label, Repository::Small, explain(policy)));
    let check = [words("ztac check --"), vec![SHELL_LINE.into()]].concat();
    let checking = [("`ztac --version`", words("ztac --version")), ("", check)];
    let checking = checking.map(|(label, command)| gateway(label, Repository::Small, command));
    let recording = [("a short log", Repository::ShortLog), ("", Repository::LongLog)];
    let recording = recording.map(|(label, repository)| gateway(label, repository, words("git branch mark")));
    let (decision, records) = (format!("one policy decision with {RULES} rules"), places.sizes.records);
    let adding = beside_git(Program::Gateway, Repository::Blank, &[words("git add large")]);
    vec![
        Row {
            setup: policies,
            ..row("policy", &decision, deciding, Target::Extra { count: DECISIONS, limit: 50e-6 }, 7)
        },
        row("check", "one shell check", checking, Target::Extra { count: 1, limit: 1e-3 }, 201),
        Row {
            before_each: "git update-ref -d refs/heads/mark".into(),
            ..row("audit", &format!("`branch`, after {records} audit records"), recording, Target::None, 31)
        },
        Row {
            slow: true,
            setup: "[ -f large ] || { head -c 2147483648 /dev/urandom >part && mv part large; }".into(),
            before_each: "rm -rf .git && git init -q".into(),
            ..row("large-file", "`add` of a 2 GiB file", adding, Target::None, 1)
        },
    ]
}

pub fn all(places: &Places) -> Result<Vec<Row>> {
    Ok([
        in_an_ordinary_cell(),
        in_the_large_worktree(),
        of_transfers(),
        on_the_long_history(),
        of_cells(places)?,
        of_snapshots(places),
        of_the_gateway(places),
    ]
    .into_iter()
    .flatten()
    .collect())
}
