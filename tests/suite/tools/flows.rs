//! Authority only shrinks: labels, and cells that are started for others.

use super::files::granted;
use super::verdicts;
use super::web::Web;
use crate::cells::rig::Rig;

const READ: &str = "ztac file read $ROOT/docs/a >/dev/null";

fn labelled(rig: &Rig, servers: &[&Web], reach: &str) -> String {
    let allow: Vec<&String> = servers.iter().map(|web| &web.host).collect();
    granted(
        rig,
        &format!("[network]\nallow = {allow:?}\n[[label]]\nname = 'manuals'\npath = '$ROOT/docs'\nreach = [{reach}]\n"),
    )
}

#[test]
fn reading_a_labelled_file_closes_the_servers_that_its_data_may_not_reach() {
    let (rig, inner, outer) = (Rig::new("review", false), Web::start(), Web::start());
    let options = labelled(&rig, &[&inner, &outer], &format!("'{}'", inner.host));
    let send = |web: &Web| format!("ztac fetch -d x {0}; curl -fs -d x {0}; curl -fsp -d x {0};", web.url("x"));
    let run = rig
        .cell(&options, &format!("{} {READ}; echo read; {} echo inner; {}", send(&outer), send(&outer), send(&inner)));
    assert_eq!(run.success(), "hello\nhello\nhello\nread\ninner\nhello\nhello\nhello");
    assert!(run.stderr.contains(&format!("labelled 'manuals', which may not reach {}", outer.host)), "{run}");
    assert_eq!(outer.seen().len(), 3);
    assert_eq!(verdicts(&rig, &outer.host)[2..], ["denied label"; 3]);
    assert_eq!(
        rig.cell(&options, &format!("ztac file read $ROOT/out/a; {}", send(&outer))).success(),
        "old\nhello\nhello\nhello"
    );
    assert_eq!(rig.outside("ls -A ../state/authority").success(), "");
}

#[test]
fn writing_a_file_where_a_label_does_not_reach_asks_under_any_policy() {
    let rig = Rig::new("allow-all", false);
    let write = |path: &str| format!("echo new | ZTAC_WAIT=0 ztac file write {path} 2>/dev/null; echo $?;");
    let script = [write("$ROOT/out/before"), format!("{READ};"), write("$ROOT/out/a"), write("own")].concat();
    let options = labelled(&rig, &[], "");
    assert_eq!(rig.cell(&options, &script).success(), "0\n75\n0");
    let shown = rig.outside(&format!("ztac show {}; cat ../out/a", rig.pending("one"))).success();
    assert!(shown.contains("DECLASSIFIES: data labelled 'manuals'") && shown.ends_with("old"), "{shown}");

    let script = format!("{READ}; {}", write("$ROOT/out/b"));
    let denying =
        "[[label]]\nname = 'm'\npath = '$ROOT/docs'\nreach = []\n[[rule]]\ndecision = 'deny'\ndeclassifies = true\n";
    assert_eq!(rig.cell(&granted(&rig, denying), &(write("$ROOT/out/c") + &script)).success(), "0\n77");
    assert_eq!(rig.cell(&labelled(&rig, &[], "'$ROOT/out'"), &script).success(), "0");
}

#[test]
fn a_connection_that_is_open_already_carries_nothing_after_the_read() {
    let (rig, web) = (Rig::new("review", false), Web::start());
    let script = format!(
        r"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf 'CONNECT {} HTTP/1.1\r\n\r\n' >&3; read -r _ <&3; read -r _ <&3
        printf 'GET /listen HTTP/1.1\r\n\r\n' >&3; read -r _ <&3; echo before >&3; read -r _ <&3
        {READ}; echo after >&3; cat <&3",
        web.host
    );
    assert_eq!(rig.cell(&labelled(&rig, &[&web], ""), &script).text(), "");
    assert!(web.seen()[0].ends_with("before\n"), "{:?}", web.seen());
    assert_eq!(verdicts(&rig, &web.host), ["allowed default", "denied network"]);
}

#[test]
fn pushes_and_fetches_of_git_are_confined_too() {
    let rig = Rig::new("review", false);
    rig.outside("/usr/bin/git init -q --bare ../hub.git && /usr/bin/git remote add origin $ROOT/hub.git").success();
    let options = labelled(&rig, &[], "");
    for verb in ["push origin main", "fetch origin", "clone $ROOT/hub.git /tmp/copy"] {
        let run = rig.cell(&options, &format!("{READ}; git {verb}"));
        assert!(run.status == 77 && run.stderr.contains("labelled 'manuals'"), "{run}");
    }
    let cell = rig.start(
        &options,
        &format!("git push origin main; {READ}; touch read.log; until test -e done.log; do sleep 0.05; done"),
    );
    rig.until("test -e read.log");
    rig.outside(&format!("ztac approve {}", rig.pending("one"))).fails(77, "what the cell has read");
    rig.outside("touch done.log").success();
    cell.finish().success();
    assert_eq!(rig.git("-C ../hub.git for-each-ref"), "");

    rig.cell(&labelled(&rig, &[], "'$ROOT/hub.git'"), &format!("{READ}; git push origin main")).fails(75, "approval");
    rig.approve("one");
    assert_eq!(rig.git("-C ../hub.git rev-parse main"), rig.git("rev-parse main"));
}

#[test]
fn labels_intersect_and_a_repository_can_add_one() {
    let (rig, source, both, one) = (Rig::new("review", false), Web::start(), Web::start(), Web::start());
    let options =
        labelled(&rig, &[&source, &both, &one], &format!("'{}', '{}', '{}'", source.host, both.host, one.host));
    let label = format!("[[label]]\nname = 'inside'\nhost = '{}'\nreach = '{}'", source.host, both.host);
    std::fs::write(rig.scratch.path("repo/.ztac-policy.toml"), label).unwrap();
    let gets = [&one, &source, &source, &both, &one].map(|web| format!("curl -fs {} || echo no;", web.url("x")));
    assert_eq!(rig.cell(&options, &format!("{READ}; {}", gets.concat())).success(), "hello\nhello\nhello\nhello\nno");
    std::fs::write(rig.scratch.path("repo/.ztac-policy.toml"), "[network]\nallow = '*'").unwrap();
    rig.cell(&options, "true").fails(128, "can only tighten");
}

#[test]
fn a_cell_for_another_gets_no_more_than_its_parent() {
    let (rig, web, other) = (Rig::new("review", false), Web::start(), Web::start());
    labelled(&rig, &[], "");
    let rules = "[files]\nread = '$ROOT/docs'\n[[label]]\nname = 'manuals'\npath = '$ROOT/docs'\nreach = []\n\
        [[rule]]\ndecision = 'deny'\ncell = 'parent'\nkind = 'create-branch'";
    let get = format!("ztac fetch {}", web.url("x"));
    let script = format!("touch up.log; until test -e done.log; do sleep 0.05; done; {get}");
    let parent = rig.start(&format!("--name parent {} {}", rig.policy(rules), web.allowed()), &script);
    rig.until("test -e up.log");
    let child = format!("--for parent {}", web.allowed());
    rig.cell(&format!("--for parent {}", other.allowed()), "true").fails(77, "can't have the host");
    rig.cell("--for parent --policy allow-all", "true").fails(77, "can't have another policy");
    rig.cell("--for nobody", "true").fails(1, "no cell 'nobody' is running");
    rig.outside("/usr/bin/git init -q --bare ../hub.git && /usr/bin/git remote add late $ROOT/hub.git").success();
    rig.inside("git fetch late").success();
    rig.cell(&child, "git fetch late").fails(77, "may not use");
    rig.cell(&child, "git branch side").fails(77, "denied by the policy's rule");
    assert_eq!(rig.cell(&child, &format!("{get} && {READ}")).success(), "hello");
    rig.cell(&child, &get).fails(77, "labelled 'manuals'");
    rig.outside("touch done.log").success();
    parent.finish().fails(77, "labelled 'manuals'");
}
