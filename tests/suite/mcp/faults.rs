//! A server that hangs, floods, crashes or sends bad frames.

use super::{Stage, expect, server};

#[test]
fn a_server_that_misbehaves_fails_its_own_call_and_starts_again() {
    let stage = Stage::new("review", &(server("toy", "") + &server("other", "")));
    stage.transcript(&[
        ("call other count", "1"),
        ("call toy misbehave how=ask", "-32601"),
        ("call toy misbehave how=crash", "FAILED it ended before it had answered (exit status 1) out of cheese"),
        // It may exit by itself before it is ended, and its status is then told too.
        ("call toy misbehave how=garble", "FAILED no JSON-RPC message … not JSON"),
        ("call toy misbehave how=stray", "FAILED something that it was not asked"),
        ("call toy misbehave how=shapeless", "FAILED is not a tool's result"),
        ("call toy misbehave how=endless", "FAILED a message of more than 16 MiB"),
        ("call toy misbehave how=chatter", "FAILED more than 10000 messages or 32 MiB"),
        ("call toy misbehave how=shout", "FAILED more than 10000 messages or 32 MiB"),
        // What it says may be the content that the handle was to keep back.
        ("call toy --handle misbehave how=crash | grep -c cheese", "0"),
        ("call toy count", "1"),
        ("call other count", "2"),
    ]);
    assert_eq!(stage.verdicts("misbehave").iter().filter(|verdict| *verdict == "unknown default").count(), 8);
}

#[test]
fn a_server_that_hangs_holds_up_nothing_else() {
    let stage = Stage::new("review", &(server("toy", "") + &server("other", "")));
    // The first call hangs until the cell ends, and the rest queue behind it until one is turned away.
    let script = "call toy misbehave how=hang >/dev/null 2>&1 &
        until test -e hanging; do sleep 0.05; done
        for n in $(seq 16); do ztac mcp proxy toy </dev/null 2>>refusals & done
        until test -s refusals; do sleep 0.05; done
        grep -c '16 calls under way' refusals; git branch new && call other echo text=free";
    let cell = stage.rig.start(&stage.options, &format!("{}\n{script}", super::PRELUDE));
    stage.rig.until("ztac audit log --json --outcome allowed | grep -q '\"mcp\",\"toy\",\"misbehave' && touch hanging");
    expect(&cell.finish(), &["1", "free"]);

    stage.rig.policy(&server("toy", "seconds = 4"));
    stage.transcript(&[("call toy misbehave how=hang", "FAILED no answer in 4 seconds")]);
}

#[test]
fn a_server_that_cannot_start_or_list_its_tools_says_why() {
    let tables = [("missing", "['no-such-server']"), ("planted", "['sh', '{worktree}/run.sh']"), ("mute", "['true']")];
    let tables = tables.map(|(name, command)| format!("[[mcp]]\nname = '{name}'\ncommand = {command}\n")).concat();
    let stage = Stage::new("review", &(tables + &server("toy", "")));
    stage.outside("ztac mcp proxy unknown").fails(1, "the policy lists no MCP server 'unknown'");
    stage.outside("ztac mcp proxy missing").fails(1, "add its program's folder to `installed`");
    stage.outside("touch run.sh; ztac mcp proxy planted").fails(1, "its caller could change");
    stage.outside("ztac mcp proxy mute").fails(1, "it ended before it had answered (exit status 0)");
    stage.outside("echo many >../bin/description; ztac mcp proxy toy").fails(1, "more than 1 MiB or 100 pages");
    stage.outside("seq 200000 >../bin/description; ztac mcp proxy toy").fails(1, "more than 1 MiB or 100 pages");
}
