//! `gc` under the gateway's own rules: it drops nothing that undo or a request needs, in any form of repository.

use crate::parity::Scene;
use crate::scratch::Scratch;

const OBJECTS: &str = "git cat-file --batch-all-objects --batch-check; git show-ref --dereference";

#[test]
fn gc_keeps_every_object_and_ref_in_one_pack_that_real_git_accepts() {
    for start in ["base", "sha256", "reftable", "partial"] {
        let Scene(scratch) = Scene::named(start);
        let versions = "for n in 1 2 3 4; do seq $((2000 + n)) >long; git hash-object -w long; done; rm long";
        scratch.real(&format!("{versions}; git multi-pack-index write")).success();
        let before = scratch.real(OBJECTS).success();
        scratch.run("git gc").success();
        assert_eq!(scratch.real(OBJECTS).success(), before, "{start}");
        scratch.real("git fsck --full").success();
        let counts = scratch.real("git count-objects -v").success();
        let packs = if start == "partial" { "packs: 2" } else { "packs: 1" };
        assert!(counts.starts_with("count: 0") && counts.contains(packs) && counts.contains("garbage: 0"), "{counts}");
        let bases = "for n in 1 2 3; do seq $((2000 + n)) | git hash-object --stdin; done | git cat-file --batch-check='%(deltabase)'";
        assert!(!scratch.real(bases).success().contains("00000000"), "{start}: a version was stored whole");
    }
}

#[test]
fn real_git_finishes_its_upkeep_before_a_test_goes_on() {
    let scratch = Scratch::new("");
    let trace = scratch.real("GIT_TRACE=1 git commit -q --allow-empty -m More 2>&1").success();
    assert!(trace.contains("git maintenance run --auto --quiet --no-detach"), "{trace}");
}

#[test]
fn a_request_and_undo_outlast_gc_and_a_cell_may_run_it() {
    let scratch = Scratch::new("review");
    // Dropping a reflog's old lines would need an approval.
    scratch.real("git config gc.reflogExpire never; git config gc.reflogExpireUnreachable never").success();
    // An approval is bound to how the refs are stored, too.
    scratch.real("git config gc.packRefs false").success();
    scratch
        .run("export ZTAC_POLICY=allow-all; git branch old $(git commit-tree -m Old HEAD^{tree}); git branch -D old")
        .success();
    let id = scratch.request("echo more >>a.txt; git commit -qam More");
    scratch.run("ztac run -- git gc && git gc").success();
    assert!(scratch.real("git count-objects").success().starts_with("0 objects"));
    scratch.run(&format!("ztac approve {id} && ztac undo && ztac undo")).success();
    assert_eq!(scratch.real("git log --format=%s old; git log --format=%s").success(), "Old\nStart");
    scratch.run("ZTAC_POLICY=read-only git gc").fails(77, "");
    scratch.run("git gc --prune=now").fails(129, "no object is deleted");
}

#[test]
fn gc_deletes_nothing_when_an_object_is_damaged_and_leaves_kept_packs() {
    let scratch = Scratch::new("allow-all");
    scratch.real("git repack -qd; for pack in .git/objects/pack/*.pack; do touch ${pack%pack}keep; done").success();
    let swap = "for word in x y; do echo $word | git hash-object -w --stdin; done; set .git/objects/??/*; cp -f $1 $2";
    scratch.real(swap).success();
    let files = || scratch.real("find .git/objects -type f | sort").success();
    let before = files();
    scratch.run("git gc").fails(128, "corrupt");
    assert_eq!(files(), before);
    scratch.run("set .git/objects/??/*; rm -f $2; git gc").success();
    assert_eq!(scratch.real("ls .git/objects/pack/*.pack | wc -l").success(), "2");
}

#[test]
fn a_cell_cannot_open_the_git_folder_to_other_users() {
    let scratch = Scratch::new("allow-all");
    scratch.run("ztac run -- git config core.sharedRepository 0666").fails(77, "core.sharedrepository");
    scratch.run("ztac run -- git -c core.sharedRepository=0666 tag new").fails(77, "core.sharedRepository");
    scratch.real("git config core.sharedRepository group").success();
    assert_eq!(scratch.run("ztac run -- git tag new; stat -c %a .git/refs/tags/new").success(), "664");
}
