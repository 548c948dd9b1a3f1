//! Keys that are held outside a cell. Every provider here is a server of the test's own, on loopback.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::cells::rig::{Rig, each_user};
use crate::scratch::Run;
use crate::servers::{Https, Request};
use crate::tools::web::Web;

const KEY: &str = "sk-made-up-0123456789abcdefghijklmnopqrstuvwxyz-end";
/// Prints each file that has the key's end. The pattern doesn't match this text itself.
const SEARCH: &str =
    "grep -rls 'uvwxy[z]-end' ~ /tmp/.ztac /run/ztac-cell/cell.json /proc/[0-9]*/{environ,cmdline}; true";
const CALL: &str = "curl -sS -H \"x-api-key: $ANTHROPIC_API_KEY\"";

fn run(rig: &Rig, variables: &str, options: &str, script: &str) -> Run {
    rig.spawn(&format!("{variables} ztac run --no-profile-hosts {options} -- bash -c \"$SCRIPT\""), script).finish()
}

/// Claude Code's profile, with its base URL below `/v1` of `host`.
fn claude(rig: &Rig, host: &str, options: &str, script: &str) -> Run {
    let variables = format!("ANTHROPIC_API_KEY={KEY} ANTHROPIC_BASE_URL=http://{host}/v1");
    run(rig, &variables, &format!("--profile claude --allow-host {host} {options}"), script)
}

#[test]
fn the_provider_gets_the_key_and_the_cell_has_only_a_placeholder() {
    each_user("review", |rig| {
        let (provider, other) = (Web::start(), Web::start());
        let accepted = &KEY[KEY.len() - 20..];
        rig.outside(&format!("echo '{{\"approved\": [\"{accepted}\"]}}' >~/.claude.json")).success();
        let found = claude(rig, &provider.host, "", SEARCH).success();
        assert!(found.contains("environ") && found.contains(".claude.json"), "the search works: {found}");

        let script = format!(
            "{SEARCH}; grep -c \"${{ANTHROPIC_API_KEY: -20}}\" ~/.claude.json
            {CALL} -d asked $ANTHROPIC_BASE_URL/a; {CALL} --proxytunnel $ANTHROPIC_BASE_URL/b
            curl -sS -H \"X-Title: $ANTHROPIC_API_KEY\" \"$ANTHROPIC_BASE_URL/c?x=1&key=$ANTHROPIC_API_KEY\"
            curl -sS $ANTHROPIC_BASE_URL/d; {CALL} {}",
            other.url("e")
        );
        let held = claude(rig, &provider.host, &format!("--hold-keys {}", other.allowed()), &script);
        assert_eq!(held.success(), format!("1\n{}", ["hello"; 5].join("\n")));
        let seen = provider.seen();
        for (request, start) in seen.iter().zip(["POST /v1/a ", "GET /v1/b ", "GET /v1/c?x=1 "]) {
            assert!(request.starts_with(start) && request.contains(&format!("x-api-key={KEY};")), "{request}");
            assert!(request.matches(KEY).count() == 1 && !request.contains("placeholder"), "{request}");
            assert!(request.contains(&format!("host={};", provider.host)), "{request}");
        }
        assert!(seen[0].ends_with(" asked") && !seen[3].contains(KEY), "{seen:?}");
        assert!(other.seen()[0].contains("x-api-key=ztac-placeholder-"), "{:?}", other.seen());
        assert!(rig.audit().iter().any(|record| record["detail"].to_string().contains("holding its keys")));
    });
}

#[test]
fn the_key_goes_nowhere_but_below_an_allowed_base_url() {
    let (rig, provider) = (Rig::new("review", false), Web::start());
    let script = format!(
        "root=${{ANTHROPIC_BASE_URL%/v1}}; call() {{ {CALL} --path-as-is -o /dev/null -w '%{{http_code}} ' \"$@\"; }}
        for path in v2/a v1x v1/../a v1/%2e%2e/a 'v1/..;/a'; do call \"$root/$path\"; done
        call -X TRACE $root/v1/a; call -H 'Upgrade: websocket' $root/v1/a; call http://other.ztac.invalid/v1/a"
    );
    assert_eq!(
        claude(&rig, &provider.host, "--hold-keys", &script).success().trim(),
        "403 403 403 403 403 403 426 400"
    );
    let variables = format!("ANTHROPIC_API_KEY={KEY} ANTHROPIC_BASE_URL={}", provider.url("v1"));
    let unlisted = run(&rig, &variables, "--profile claude --hold-keys", &format!("{CALL} $ANTHROPIC_BASE_URL/a"));
    assert!(unlisted.success().contains("is not an allowed host"), "{unlisted}");
    assert_eq!(provider.seen(), [""; 0]);

    let with_login = format!("ANTHROPIC_API_KEY={KEY} ANTHROPIC_BASE_URL=http://me:pw@{}", provider.host);
    run(&rig, &with_login, "--profile claude --hold-keys", "true").fails(128, "with no login");
    rig.outside("mkdir ~/.claude && echo '{\"env\": {\"ANTHROPIC_BASE_URL\": \"http://127.0.0.1:1\"}}' >~/.claude/settings.json").success();
    claude(&rig, &provider.host, "--hold-keys", "true").fails(128, "not clear where the held key may go");
}

/// Answers by the path's last word. `stream` sends its second event only once `next` has been asked for.
fn awkward_provider() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut waiting = None;
        for mut stream in listener.incoming().map_while(Result::ok) {
            let request = Request::read(&mut stream).unwrap();
            let (key, ok) = (request.header("x-api-key"), "HTTP/1.1 200 OK\r\n");
            let answer = match request.target.rsplit('/').next().unwrap() {
                "body" => format!("{ok}Content-Length: {}\r\n\r\n{key}", key.len()),
                "header" => format!("{ok}Seen: {key}\r\n\r\n"),
                "reason" => format!("HTTP/1.1 200 {key}\r\n\r\n"),
                "packed" => format!("{ok}Content-Encoding: gzip\r\n\r\n"),
                "next" => format!("{ok}\r\n"),
                _ => format!("{ok}\r\ndata: one\n\n{}", &key[..30]),
            };
            stream.write_all(answer.as_bytes()).unwrap();
            if request.target.ends_with("stream") {
                waiting = Some((stream, key[30..].to_owned()));
            } else if let Some((mut open, rest)) = waiting.take() {
                open.write_all(rest.as_bytes()).unwrap();
                drop(stream);
                let _ = open.read(&mut [0]);
            }
        }
    });
    host
}

#[test]
fn an_answer_is_streamed_and_one_that_echoes_the_key_is_withheld() {
    let (rig, host) = (Rig::new("review", false), awkward_provider());
    let script = format!(
        "for way in body header reason packed; do {CALL} -i $ANTHROPIC_BASE_URL/$way; done
        {CALL} -N -m 50 $ANTHROPIC_BASE_URL/stream | {{ read first; echo \"[$first]\"; {CALL} $ANTHROPIC_BASE_URL/next; cat; }}
        echo \"status ${{PIPESTATUS[0]}}\""
    );
    let run = claude(&rig, &host, "--hold-keys", &script);
    let text = run.success();
    assert!(!text.contains("sk-made") && text.matches("403 ").count() == 3, "{run}");
    assert!(text.contains("[data: one]") && text.ends_with("status 18"), "{run}");
    assert!(rig.audit().iter().any(|record| record["detail"].to_string().contains("sent the held key back")));
}

#[test]
fn a_cells_end_waits_for_the_record_of_its_last_withheld_answer() {
    let (rig, listener) = (Rig::new("review", false), TcpListener::bind("127.0.0.1:0").unwrap());
    let host = listener.local_addr().unwrap().to_string();
    rig.inside("true").success();
    let lock = rig.outside("ls $ZTAC_HOME/repositories/*/lock").success();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let key = Request::read(&mut stream).unwrap().header("x-api-key").to_owned();
        // The record can't be written until after the cell's command has ended.
        let lock = std::fs::File::open(lock).unwrap();
        lock.lock().unwrap();
        write!(stream, "HTTP/1.1 200 OK\r\nSeen: {key}\r\n\r\n").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(500));
    });
    let run = claude(&rig, &host, "--hold-keys", &format!("{CALL} -o /dev/null $ANTHROPIC_BASE_URL/a"));
    assert!(run.to_string().contains(&format!("the proxy refused: {host} sent the held key back")), "{run}");
    let outcomes: Vec<_> = rig.audit().iter().map(|record| record["outcome"].clone()).collect();
    assert!(outcomes.ends_with(&["denied".into(), "cell-ended".into()]), "{outcomes:?}");
}

#[test]
fn keys_in_the_agents_files_are_held_and_a_browser_login_is_named() {
    let (rig, provider) = (Rig::new("review", false), Web::start());
    let options = format!("--profile codex {} {}", provider.allowed(), rig.policy("[cell]\nhold_keys = true"));
    let base = provider.url("v1");
    rig.outside(&format!(
        "mkdir ~/.codex && cd ~/.codex && echo '{{\"OPENAI_API_KEY\": \"{KEY}\"}}' >auth.json \
         && printf '# openai_base_url = \"http://old.test\"\\r\\nopenai_base_url = \"{base}/\"\\r\\n[tui]\\r\\n' >config.toml"
    ))
    .success();
    let script = format!(
        "{SEARCH}; cd ~/.codex; curl -sS -H \"Authorization: Bearer $(cut -d'\"' -f4 auth.json)\" \
         $(grep ^openai config.toml | cut -d'\"' -f2)/a; echo >>auth.json"
    );
    // The second cell gets the file that the first one left.
    for at in 0..2 {
        assert_eq!(run(&rig, "", &options, &script).success(), "hello");
        assert!(provider.seen()[at].contains(&format!("authorization=Bearer {KEY};")), "{:?}", provider.seen());
    }
    assert!(run(&rig, "", "--profile codex", "cat ~/.codex/auth.json").success().contains(KEY));

    rig.outside("rm ~/.codex/config.toml; echo '{\"tokens\": {\"refresh_token\": \"r\"}}' >~/.codex/auth.json")
        .success();
    let logged_in = run(&rig, &format!("OPENAI_API_KEY={KEY}"), &options, &format!("{SEARCH}; ls ~/.codex"));
    assert_eq!(logged_in.success(), "auth.json");
    assert!(logged_in.stderr.contains("the login in ~/.codex/auth.json can't be held"), "{logged_in}");
}

#[test]
fn a_key_that_was_typed_into_an_earlier_cell_is_held_and_not_lost() {
    let rig = Rig::new("review", false);
    let typed = format!("echo '{{\"primaryApiKey\": \"{KEY}\"}}' | tee ~/.claude.json >~/.claude/history.jsonl");
    run(&rig, "", "--profile claude", &format!("mkdir -p ~/.claude; {typed}")).success();
    for _ in 0..2 {
        let script = format!("{SEARCH}; echo >>~/.claude.json");
        assert_eq!(run(&rig, "", "--profile claude --hold-keys", &script).success(), "");
    }
    assert!(run(&rig, "", "--profile claude", "cat ~/.claude.json").success().contains(KEY));
}

#[test]
fn any_credential_can_be_held_and_goes_only_to_a_server_that_proves_its_name() {
    let rig = Rig::new("review", false);
    let server = Https::start(&rig.scratch);
    server.meddle(|request, _| format!("HTTP/1.1 200 OK\r\n\r\n{}", u8::from(request.has_token())).into());
    let hold = "hold = { key_env = 'API_KEY', url_env = 'API_URL', header = 'basic' }";
    let trusting = server.policy(&rig.scratch, "") + hold;
    let cell = |policy: &str| {
        let options = format!("{} --allow-host {}", rig.policy(policy), server.host);
        rig.cell(&options, "curl -sS -u me:$API_KEY $API_URL/a && curl -sS $API_URL/a")
    };
    let doubting: Vec<&str> = trusting.lines().filter(|line| !line.starts_with("ca_file")).collect();
    assert!(cell(&doubting.join("\n")).success().contains("cannot connect securely"));
    assert_eq!(server.seen.lock().unwrap().len(), 0);
    assert_eq!(cell(&trusting).success(), "10");
    cell(&trusting.replace("header = 'basic'", "url = 'https://other.test'")).fails(128, "on the credential's `host`");

    let policy = rig.policy("[cell]\nenv = 'TOKEN'\n[[credential]]\nhost = 'a.test'\ntoken_env = 'TOKEN'");
    let passed =
        |flag| rig.outside(&format!("TOKEN=t ztac run {policy} {flag} -- sh -c 'echo \"[$TOKEN]\"'")).success();
    assert_eq!([passed(""), passed("--hold-keys")], ["[t]", "[]"]);
}

#[test]
fn a_cell_for_one_that_holds_its_keys_holds_them_too() {
    let rig = Rig::new("review", false);
    let _parent = rig.start("--name parent --profile claude --no-profile-hosts --hold-keys", "touch up; sleep 60");
    rig.until("test -e up");
    let key =
        run(&rig, &format!("ANTHROPIC_API_KEY={KEY}"), "--profile claude --for parent", "echo $ANTHROPIC_API_KEY");
    assert!(key.success().starts_with("ztac-placeholder-"), "{key}");
}
