//! The tools, the proxy and remotes, against servers of the test's own on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use super::ends_at;
use crate::cells::rig::Rig;
use crate::remotes::over_https;
use crate::scratch::{Git, Scratch};
use crate::tools::web::Web;

#[test]
fn a_fetch_has_bounded_heads_and_shows_the_start_of_its_body() {
    let web = Web::start();
    let scratch = Scratch::with_policy(&format!("network.allow = '{}'", web.host));
    // A header counts with its colon, blank and line end.
    let url = web.url("x");
    let line = format!("ztac fetch -H \"A: $(times $((n - {})) a)\" {url}", url.len() + 5);
    ends_at(&scratch, 64 << 10, &line, 1, "64 KiB of the rest");
    scratch.run(&format!("ztac fetch {}", web.url("header?65000"))).success();
    scratch.run(&format!("ztac fetch {}", web.url("header?65536"))).fails(1, "header is too big");

    scratch.real("printf '\\n[[rule]]\\ndecision = \"ask\"\\nkind = \"network\"' >>../policy.toml").success();
    let id = scratch.request(&format!("ztac fetch -d {} {url}", "a".repeat((64 << 10) + 1)));
    assert!(scratch.run(&format!("ztac show {id}")).success().contains("(NOT SHOWN: 1 byte more)"));
}

#[test]
fn the_proxy_serves_only_so_many_connections_at_once() {
    // A slow machine can only make the silence longer.
    let code = r#"
import os, select, socket
def ask():
    stream = connect()
    stream.sendall(b"nonsense\r\n\r\n")
    return stream
connect = lambda: socket.create_connection(("127.0.0.1", os.environ["http_proxy"].split(":")[-1]), 60)
idle = [connect() for _ in range(191)]
with ask() as last:
    assert b" 400 " in last.recv(100)
idle.append(connect())
beyond = ask()
assert not select.select([beyond], [], [], 0.2)[0]
idle.pop().close()
assert b" 400 " in beyond.recv(100)
"#;
    let line = format!("ztac run {} -- python3 -c \"$SCRIPT\"", Web::start().allowed());
    Rig::new("review", false).spawn(&line, code).finish().success();
}

#[test]
fn the_proxy_does_not_repeat_itself_without_end() {
    let (rig, web) = (Rig::new("review", false), Web::start());
    let shut: Vec<_> = (0..21).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    let urls: String = shut.iter().map(|server| format!(" http://{}/", server.local_addr().unwrap())).collect();
    let run = rig.cell(&web.allowed(), &format!("curl -s {0} {0} {urls}", web.url("x")));
    assert_eq!((run.stderr.matches("the proxy refused").count(), web.seen().len()), (20, 2), "{run}");
    let records = rig.audit();
    let count = |outcome: &str| records.iter().filter(|record| record["outcome"] == outcome).count();
    assert_eq!((count("allowed"), count("denied")), (1, 21));
}

#[test]
fn an_mcp_call_has_a_size_and_a_time() {
    let scratch = Scratch::new("review");
    scratch.real("head -c 1048577 /dev/zero | tr '\\0' a >large && git add large").success();
    let mut command = scratch.command(Git::Gateway, "ztac mcp");
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut answers) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut send = |method: &str, params: Value| {
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })).unwrap();
        answers.next().unwrap().unwrap()
    };
    let client = json!({ "name": "test", "version": "1" });
    send("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }));
    let cut = format!("\"{}\\n(cut off at 1 MiB", "a".repeat(1 << 20));
    for (name, arguments, saying) in [
        ("file_read", json!({ "path": "large" }), "larger than the 1 MiB"),
        ("git", json!({ "args": ["show", ":large"] }), cut.as_str()),
        ("await_request", json!({ "id": "none", "seconds": 3600 }), "no request 'none'"),
        ("await_request", json!({ "id": "none", "seconds": 3601 }), "at most 3600"),
    ] {
        let answer = send("tools/call", json!({ "name": name, "arguments": arguments }));
        assert!(answer.contains(saying), "{answer:.300}");
    }
    drop(input);
    server.wait().unwrap();
}

/// A blob, and a delta on it whose result claims to have 2 GiB and a byte.
fn boastful_pack() -> Vec<u8> {
    let packed = |head: &[u8], content: &[u8]| {
        let mut encoder = flate2::write::ZlibEncoder::new(head.to_vec(), flate2::Compression::fast());
        encoder.write_all(content).and_then(|()| encoder.finish()).unwrap()
    };
    let blob = packed(&[0x31], b"x");
    let delta = packed(&[0x68, blob.len() as u8], b"\x01\x81\x80\x80\x80\x08\x01y");
    let pack = [&b"PACK\0\0\0\x02\0\0\0\x02"[..], &blob, &delta].concat();
    let mut checksum = gix_hash::hasher(gix_hash::Kind::Sha1);
    checksum.update(&pack);
    [&pack, checksum.try_finalize().unwrap().as_slice()].concat()
}

#[test]
fn a_server_is_believed_only_so_far() {
    let (scratch, server) = over_https("extends = 'allow-all'", "");
    let hook = "../server.git/hooks/pre-receive";
    scratch.real(&format!("printf '#!/bin/sh\\n%s' 'seq -f %0999g 200' >{hook} && chmod +x {hook}")).success();
    let pushed = scratch.run("git push origin main:other");
    let lines = pushed.stderr.matches("remote: 0").count();
    assert!(pushed.status == 0 && (66..=132).contains(&lines), "{lines} lines and exit {}", pushed.status);

    // `hop-N.git` is N redirects away from the repository.
    server.meddle(|request, sent| {
        let Some((hops, rest)) = request.target.strip_prefix("/hop-").and_then(|rest| rest.split_once(".git")) else {
            return sent;
        };
        let next = hops.parse::<u8>().unwrap() - 1;
        let name = if next == 0 { "server".into() } else { format!("hop-{next}") };
        let moved = format!("HTTP/1.1 301 Moved\r\nLocation: /{name}.git{rest}\r\nConnection: close\r\n\r\n");
        if request.has_token() { moved.into() } else { sent }
    });
    // The demand for a login counts as one.
    ends_at(&scratch, 4, &format!("git ls-remote {}", server.url("hop-$n.git")), 128, "redirects more than 5 times");

    scratch.real(&format!("rm {hook} && cd ../other && git commit -q --allow-empty -m New && git push -q")).success();
    server.meddle(|request, sent| {
        let pack = boastful_pack();
        let head = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: application/x-git-upload-pack-result\r\n\r\n0008NAK\n{:04x}\x01",
            pack.len() + 5
        );
        if request.method == "POST" { [head.as_bytes(), &pack, b"0000"].concat() } else { sent }
    });
    scratch.run("git fetch").fails(128, "too large to fit in memory");
}
