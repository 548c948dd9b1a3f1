//! Other MCP servers behind `ztac mcp proxy`. `tests/chains/run` does the same with the official ones.
// The test's own web servers are reached through a cell's loopback.
#![cfg(target_os = "linux")]

mod budgets;
mod faults;
mod policy;

use crate::cells::rig::Rig;
use crate::scratch::Run;

/// `peek`, `poke` and `ping` do more than their entries say.
const MANIFEST: &str = "[mcp.tools]
    echo = {}\ncount = {}\nenv = {}\nmisbehave = {}\npeek = {}\npoke = {}\nping = {}
    read = { reads = 'path' }\nwrite = { writes = 'path' }\nget = { urls = 'url' }\n";
const PRELUDE: &str = r#"call() { mcp_call.py "$@"; }"#;

/// The table of a server that is `fixtures/cells/mcp_server.py`.
fn server(name: &str, keys: &str) -> String {
    format!("[[mcp]]\nname = '{name}'\ncommand = ['mcp_server.py', '$ROOT/bin/description']\n{keys}\n{MANIFEST}")
}

struct Stage {
    rig: Rig,
    options: String,
}

impl Stage {
    /// Beside the repository, `open`, `private` and `reports` each have a file `a` with the folder's name in it.
    fn new(preset: &str, policy: &str) -> Self {
        Self::on(Rig::new(preset, false), policy)
    }

    fn on(rig: Rig, policy: &str) -> Self {
        let files =
            "echo first >bin/description; for name in open private reports; do mkdir $name; echo $name >$name/a; done";
        rig.outside(&format!("cd .. && {files}")).success();
        Self { options: rig.policy(policy), rig }
    }

    fn cell(&self, options: &str, script: &str) -> Run {
        self.rig.cell(&format!("{} {options}", self.options), &format!("{PRELUDE}\n{script}"))
    }

    fn outside(&self, line: &str) -> Run {
        self.rig.outside(&format!("export ZTAC_POLICY=$ROOT/policy.toml; {PRELUDE}\n{line}"))
    }

    /// Runs each line in one cell, and checks that what it prints has the text beside it.
    #[track_caller]
    fn transcript(&self, steps: &[(&str, &str)]) {
        let script: String = steps.iter().map(|(line, _)| format!("{line}\n")).collect();
        expect(&self.cell("--name one", &script), &Vec::from_iter(steps.iter().map(|(_, wanted)| *wanted)));
    }

    /// The outcome and rule of each record of a call to `tool`.
    fn verdicts(&self, tool: &str) -> Vec<String> {
        let records = self.rig.audit().into_iter().filter(|record| record["command"][3] == tool);
        records.map(|record| format!("{} {}", record["outcome"], record["rule"]).replace('"', "")).collect()
    }
}

/// A line that reports a failure must be expected to.
#[track_caller]
fn expect(run: &Run, wanted: &[&str]) {
    let said = run.success();
    assert_eq!(said.lines().count(), wanted.len(), "{run}");
    for (line, wanted) in said.lines().zip(wanted) {
        let fits = match wanted.strip_prefix("FAILED ") {
            Some(reason) => line.starts_with("FAILED ") && reason.split(" … ").all(|part| line.contains(part)),
            None => line == *wanted,
        };
        assert!(fits, "wanted {wanted:?}, got {line:?}\n{run}");
    }
}

#[test]
fn a_server_has_a_cell_of_its_own_and_each_call_is_recorded() {
    // As an ordinary user, if the tests run as root.
    let rig = Rig::new("review", rustix::process::geteuid().is_root());
    let servers = server("toy", "read = '$ROOT/open'\nenv = 'TOY_*'") + &server("inner", "worktree = 'write'");
    let stage = Stage::on(rig, &format!("cell.read = '$ROOT/private'\n{servers}"));
    stage.outside("echo key >.env").success();
    let script = "call toy count; call toy count; call toy read path=a; cat $ROOT/open/a || echo unseen
            call toy env name=TOY_KEY; echo ${TOY_KEY-unset}
            call toy read path=$ROOT/private/a; call toy peek path=$ROOT/private/a; call toy peek path=$PWD/a.txt
            call toy poke path=$ROOT/open/a content=x; call inner write path=new content=made; cat new; echo
            call inner read path=.env; call inner write path=.git/x content=x; call inner poke path=$PWD/.git/x content=x";
    let line = format!("TOY_KEY=k ztac run {} -- bash -c \"$SCRIPT\"", stage.options);
    let wanted = [
        "1",
        "2",
        "open",
        "unseen",
        "k",
        "unset",
        "FAILED is not in a folder of the server 'toy'",
        "FAILED No such file",
        "FAILED No such file",
        "FAILED Read-only",
        "written",
        "made",
        "FAILED Permission denied",
        "FAILED is in a Git folder",
        "FAILED Read-only",
    ];
    expect(&stage.rig.spawn(&line, &format!("{PRELUDE}\n{script}")).finish(), &wanted);
    assert_eq!(stage.verdicts("read")[..3], ["allowed default", "applied default", "denied not-granted"]);
    let log = stage.outside("ztac audit verify && ztac audit log --json").success();
    assert!(log.contains("its answer has 43 bytes, with SHA-256") && log.contains("the MCP server 'toy'"), "{log}");
    assert_eq!(stage.outside("find ../state/cells ../state/authority -mindepth 1").success(), "");
}

#[test]
fn a_tasks_server_works_in_the_tasks_worktree() {
    let git = "unlisted = { writes = 'path', git = ['branch', '--', '{text}', '{base}'] }";
    let stage = Stage::new("review", &(server("toy", "worktree = 'write'") + git));
    let script = "call toy write path=$PWD/a.txt content=changed; git status -s
        call toy unlisted path=$PWD text=topic; git branch --list topic";
    expect(&stage.cell("--task --name job", script), &["written", " M a.txt", "Done.", "  topic"]);
    assert_eq!(stage.outside("cat a.txt; git branch --list topic").success(), "one");
}

#[test]
fn a_changed_definition_is_withheld_until_a_person_approves_it() {
    let stage = Stage::new("allow-all", &server("toy", ""));
    let first = stage.outside("call toy").success();
    assert!(first.contains(",first,") && first.ends_with(",Calls anothe"), "{first}");
    let run = stage.outside("echo second >../bin/description; call toy; call toy echo text=hi; call toy count");
    expect(&run, &[&first, "FAILED is still waiting", "1"]);
    let id = stage.rig.pending("default");
    let shown = stage.outside(&format!("ztac show {id}")).success();
    assert!(shown.contains("- description: first") && shown.contains("+ description: second"), "{shown}");
    let run = stage.outside(&format!("ztac approve {id} >&2; call toy echo text=hi; call toy"));
    expect(&run, &["hi", &first.replace("first", "second")]);

    // Damage is not taken for a server that has never been seen.
    stage.outside("echo '{' >../state/mcp-pins/toy.json; ztac mcp proxy toy").fails(128, "doctor --repair");
    expect(&stage.outside("ztac doctor --repair >&2; call toy count"), &["FAILED is still waiting"]);
}

#[test]
fn pins_of_the_first_format_still_hold() {
    let stage = Stage::new("allow-all", &server("toy", ""));
    let pins = crate::scratch::project("fixtures/stored/mcp/pins.json");
    let install =
        format!("mkdir -pm 700 ../state ../state/mcp-pins && cp '{}' ../state/mcp-pins/toy.json", pins.display());
    let run = stage.outside(&format!("{install} && call toy echo text=hi && call toy count"));
    expect(&run, &["hi", "FAILED is still waiting"]);
}
