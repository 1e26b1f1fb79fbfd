//! The commit that a baseline was pinned from.

use super::commands::{AGENT, hostwright};
use crate::harness::Lab;

#[test]
fn a_pin_from_an_earlier_commit_is_refused_before_any_change() {
    let lab = Lab::up(1);
    lab.inventory([("h1", AGENT)]);
    lab.enroll(&["--heal-every", "1d"]);
    // The second and third commits have the same playbook. Each clone is shallow, as GitLab's are.
    let commits = lab.here(
        r#"git init -qb main full; cd full
        for step in 1:one:1 2:two:1 3:two:2 4:four:1; do
            IFS=:; set -- $step; unset IFS
            echo "[{hosts: all, gather_facts: false, tasks: [copy: {dest: /srv/conf, content: $2}]}]" >site.yml
            git add .; git -c user.name=lab -c user.email=lab@example.com commit -qm $1 --allow-empty
            git clone -q --depth $3 file://$PWD ../clone$1; git rev-parse --short=8 HEAD
        done
        git checkout -q main~3"#,
    );
    let [first, second, third, _] = commits.lines().collect::<Vec<_>>()[..] else { panic!("{commits}") };
    let pin = |clone: &str, status, pieces: &[&str]| {
        hostwright(&lab, &format!("run {clone}/site.yml --pin site"), status, pieces);
        lab.on("h1", "cat /srv/conf")
    };

    pin("clone3", 0, &["pinned: [h1]"]);
    hostwright(&lab, &format!("status --commit {third}"), 0, &[&format!("from {third} by")]);
    hostwright(&lab, &format!("status --commit {first}"), 10, &[&format!("h1: site is from {third}")]);
    hostwright(&lab, "status --commit nonsense", 5, &["Git knows no commit 'nonsense'"]);

    // Only the host knows that the second is older, and only the full clone knows it of the first.
    let refusal = |commit| {
        format!("this run is from the commit {commit}, and the baseline 'site' was pinned from the later {third}")
    };
    pin("clone2", 2, &["not pinned", &refusal(second)]);
    assert_eq!(pin("full", 2, &["changed=0", &refusal(first)]), "two");

    assert_eq!(pin("clone4", 0, &[]), "four");
    hostwright(&lab, "undo all", 0, &[]);
    hostwright(&lab, &format!("status --commit {third} --json"), 0, &[r#""at_commit": true"#]);

    lab.here("echo >>full/site.yml");
    hostwright(&lab, "run full/site.yml --pin site --allow-older", 0, &["changed=1"]);
    hostwright(&lab, &format!("status --commit {first}"), 10, &[&format!("h1: site is from {first} (dirty)")]);
}
