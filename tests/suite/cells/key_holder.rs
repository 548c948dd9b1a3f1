//! Keys and tokens stay out of the process that a cell talks to. Every server here is the test's own, on loopback.

use std::fs::File;
use std::os::unix::fs::FileExt;

use bstr::ByteSlice;

use super::rig::{Background, Rig};
use crate::servers::{Https, Sshd, TOKEN};
use crate::tools::web::Web;

const API_KEY: &str = "sk-made-up-0123456789abcdefghijklmnopqrstuvwxyz-end";
const CALL: &str = "curl -sS -H \"x-api-key: $ANTHROPIC_API_KEY\" $ANTHROPIC_BASE_URL/a";
const PAUSE: &str = "touch ready; until [ -e go ]; do sleep 0.05; done";

/// All that a process of the test's own can write to, freed or not.
fn memory_of(process: u32) -> Vec<u8> {
    let maps = std::fs::read_to_string(format!("/proc/{process}/maps")).unwrap();
    let (file, mut memory) = (File::open(format!("/proc/{process}/mem")).unwrap(), Vec::new());
    for region in maps.lines().filter(|region| region.contains(" rw")) {
        let (start, end) = region.split(' ').next().unwrap().split_once('-').unwrap();
        let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
        let mut content = vec![0; (end - start) as usize];
        // A thread's stack may have gone meanwhile.
        if file.read_exact_at(&mut content, start).is_ok() {
            memory.extend(content);
        }
    }
    memory
}

/// A key file's secret, as it is used and as it is stored.
fn forms_of(rig: &Rig, path: &str) -> [Vec<u8>; 2] {
    let text = rig.outside(&format!("cat {path}")).success();
    let key = ssh_key::PrivateKey::from_openssh(&text).unwrap();
    [key.key_data().ed25519().unwrap().private.to_bytes().into(), text.lines().nth(4).unwrap().into()]
}

fn start_claude(rig: &Rig, provider: &Web, options: &str, script: &str) -> Background {
    let variables = format!("ANTHROPIC_API_KEY={API_KEY} ANTHROPIC_BASE_URL={}", provider.url("v1"));
    let options = format!("--profile claude --no-profile-hosts {} {options}", provider.allowed());
    let cell = rig.spawn(&format!("{variables} exec ztac run {options} -- bash -ec \"$SCRIPT\""), script);
    rig.until("test -e ready");
    cell
}

fn holder_of(rig: &Rig, cell: &Background) -> String {
    rig.outside(&format!("pgrep -P {} -f __keys", cell.id())).success()
}

#[test]
fn a_broker_that_has_signed_and_logged_in_has_no_key_in_its_memory() {
    let (rig, provider) = (Rig::new("allow-all", false), Web::start());
    let (server, _sshd) = (Https::start(&rig.scratch), Sshd::start(&rig.scratch));
    rig.git("clone -q --bare . ../server.git");
    rig.git(&format!("remote add web {}", server.url("server.git")));
    rig.git("remote add ssh forge:$ROOT/server.git");
    rig.outside("ssh-keygen -q -t ed25519 -N '' -f ~/key; ztac keys").success();
    let policy = format!("[signing]\nkey = '~/key'\n{}", server.policy(&rig.scratch, ""));
    let work =
        format!("git commit -q --allow-empty -m Signed; git push -q web HEAD:one; git push -q ssh HEAD:two; {CALL}");
    let cell =
        start_claude(&rig, &provider, &format!("--hold-keys {}", rig.policy(&policy)), &format!("{work}; {PAUSE}"));
    let memory = memory_of(cell.id());
    rig.outside("touch go").success();
    assert_eq!(cell.finish().success(), "hello");
    assert!(provider.seen()[0].contains(API_KEY) && rig.git("-C ../server.git cat-file -p one").contains("gpgsig"));
    assert_eq!(rig.git("-C ../server.git rev-parse two"), rig.git("rev-parse HEAD"));

    for path in ["$ZTAC_HOME/keys/audit", "$ZTAC_HOME/keys/approver", "~/key", "~/.ssh/id_ed25519"] {
        assert!(forms_of(&rig, path).iter().all(|secret| !memory.contains_str(secret)), "{path}");
    }
    assert!(!memory.contains_str(TOKEN) && !memory.contains_str(&API_KEY[16..]));

    // The search works: a key that isn't held passes through the broker, on its way into the cell.
    rig.outside("rm ready go").success();
    let cell = start_claude(&rig, &provider, "", PAUSE);
    assert!(memory_of(cell.id()).contains_str(&API_KEY[16..]));
    rig.outside("touch go").success();
    cell.finish().success();
}

#[test]
fn a_key_holder_that_is_killed_is_replaced_and_its_held_keys_are_gone() {
    let (rig, provider) = (Rig::new("allow-all", false), Web::start());
    let script = format!("{PAUSE}; git commit -q --allow-empty -m Later; {CALL}");
    let cell = start_claude(&rig, &provider, "--hold-keys", &script);
    let holder = holder_of(&rig, &cell);
    rig.outside(&format!("kill -9 {holder}")).success();
    rig.until(&format!("grep -q '^State:.Z' /proc/{holder}/status"));
    rig.outside("touch go").success();
    let run = cell.finish();
    assert!(run.success().contains("start the cell again") && provider.seen().is_empty(), "{run}");
    assert_eq!(rig.git("log -1 --format=%s"), "Later");
    rig.outside("ztac audit verify").success();
}

#[test]
fn the_key_holder_ends_with_its_broker() {
    let (rig, provider) = (Rig::new("review", false), Web::start());
    let cell = start_claude(&rig, &provider, "--hold-keys", PAUSE);
    let holder = holder_of(&rig, &cell);
    rig.outside(&format!("kill -9 {}", cell.id())).success();
    rig.until(&format!("! grep -q '^State:.[^Z]' /proc/{holder}/status"));
}

#[test]
fn a_token_that_the_policy_passes_on_still_reaches_the_cell() {
    let rig = Rig::new("review", false);
    let seen = |more: &str| {
        let options = rig.policy(&format!("[[credential]]\nhost = 'a.test'\ntoken_env = 'MY_TOKEN'\n{more}"));
        rig.outside(&format!("MY_TOKEN=mine ztac run {options} -- sh -c 'echo ${{MY_TOKEN-unset}}'")).success()
    };
    assert_eq!([seen(""), seen("[cell]\nenv = ['MY_*']")], ["unset", "mine"]);
}

#[test]
fn the_broker_of_a_cell_for_one_with_held_keys_has_no_key_in_its_memory() {
    let (rig, provider) = (Rig::new("allow-all", false), Web::start());
    let parent = start_claude(&rig, &provider, "--hold-keys --name parent", PAUSE);
    rig.outside("rm ready").success();
    let child = start_claude(&rig, &provider, "--for parent", PAUSE);
    let memory = memory_of(child.id());
    rig.outside("touch go").success();
    child.finish();
    parent.finish().success();
    assert!(!memory.contains_str(&API_KEY[16..]));
}
