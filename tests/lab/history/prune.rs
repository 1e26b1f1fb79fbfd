//! `--prune`: what the tasks that have left a playbook had done.

use crate::harness::{Host, assert_says};

const STAYING: &str = "{name: Kept, lineinfile: {path: /srv/shared, line: kept}, notify: Read},
    {name: Items, copy: {content: x, dest: '/srv/item-{{ item }}'}, loop: '{{ things }}'},
    {name: Guarded, copy: {content: x, dest: /srv/guarded}, when: is_first | bool},
    {name: 'Quiet {{ 1 }}', copy: {content: x, dest: /srv/quiet}, no_log: true},";
const LEAVING: &str = "{name: Folder, file: {path: /srv/site/in, state: directory}},
    {name: Made, copy: {content: '{{ v }}', dest: /srv/site/in/made}},
    {name: Replaced, copy: {content: '{{ v }}', dest: /srv/replaced, mode: '0600'}},
    {name: Edited, copy: {content: ours, dest: /srv/edited}},
    {name: Port, lineinfile: {path: /srv/shared, regexp: port, line: 'port {{ v }}'}, notify: Read},
    {name: Junk, file: {path: /srv/junk, state: absent}},
    {name: Setting, sysctl: {name: net.core.somaxconn, value: '77', sysctl_file: /srv/sysctl.conf}},
    {name: Group, group: {name: leaving}}";
const STATE: &str = "cd /srv; find . -mindepth 1 -type d; grep -r . | sort; stat -c %a replaced
    sysctl -n net.core.somaxconn; grep -c ^leaving: /etc/group || :";

#[test]
fn prune_takes_back_only_what_no_task_wants() {
    let host = Host::without_timer("");
    let run = |tasks: &str, variables: &str, flags: &[&str]| {
        let handlers = "handlers: [{name: Read, shell: xargs </srv/shared >/run/seen, tags: [heal]}]";
        host.run(0, &format!("{handlers}, tasks: [{tasks}]"), &[&["--pin", "base", "-e", variables], flags].concat())
    };
    host.sh("cd /srv; echo theirs >replaced; echo '#port 0' >shared; echo x >junk; sysctl -q net.core.somaxconn=1000");
    for version in [1, 2] {
        run(&[STAYING, LEAVING].concat(), &format!("{{v: {version}, things: [a, b], is_first: true}}"), &[]);
    }
    // The footprints outlast the journals.
    host.heal_after(
        "echo by hand >>/srv/shared; cd /var/lib/hostwright/history; touch -d '91 days ago' content/*; cd journals
        for file in *; do mv $file $((${file%-*} - 91 * 86400000))-${file#*-}; done",
    );
    let full = host.sh(&format!("echo by hand >/srv/edited; {STATE}"));

    let (renamed, later) = (STAYING.replace("Quiet", "Renamed"), "{things: [a], is_first: false}");
    let listed = run(&renamed, later, &[]);
    assert_says(
        &listed,
        &["leftover   /srv/site/in/made, made by 'Made'", "lines of /srv/shared, set by 'Port'", "`--prune`"],
    );
    assert_says(&run(&renamed, later, &["--prune", "--check"]), &["to prune   /srv/replaced, changed by 'Replaced'"]);
    assert_eq!(host.sh(STATE), full);

    let pruned = "edited:by hand\nguarded:x\nitem-a:x\nquiet:x\nreplaced:theirs\nshared:#port 0\nshared:by hand\n\
                  shared:kept\n644\n1000\n0";
    for _ in 0..2 {
        let said = run(&renamed, later, &["--prune"]);
        assert_says(&said, &["changed=1"]);
        assert_says(&said, &["pruned     /srv/item-b", "leftover   /srv/edited, made by 'Edited': it has been edited"]);
        assert_eq!(host.sh(&format!("hostwright-agent now >/dev/null; {STATE}")), pruned);
        assert_eq!(host.sh("hostwright-agent status >/dev/null; cat /run/seen"), "#port 0 kept by hand");
        assert!(!run(&renamed, later, &["--prune", "--exit-on-change"]).contains("pruned  "));
        host.command(0, &["undo", "all"]);
        assert_eq!(host.sh(STATE), full);
    }
    what_a_remaining_task_may_need_stays(&host);
    a_mount_that_stays_keeps_its_line(&host);
}

fn what_a_remaining_task_may_need_stays(host: &Host) {
    let before = "{name: Guarded, copy: {content: x, dest: /opt/guarded}, when: is_first | bool},
        {name: Account, user: {name: owner, create_home: false}}, {name: Target, copy: {content: x, dest: /opt/target}},
        {name: Made, copy: {content: x, dest: /opt/made}},";
    let staying = "{copy: {content: x, dest: /opt/owned, owner: owner}}, {file: {path: /opt/link, src: /opt/target, state: link}},
        {command: {cmd: touch /opt/made, creates: /opt/made}},";
    let run = |tasks: &str, is_first: &str| {
        host.run(0, &format!("tasks: [{tasks}]"), &["--pin", "other", "--prune", "-e", &format!("is_first={is_first}")])
    };
    run(&[before, staying].concat(), "yes");
    let renamed =
        format!("{staying}{{name: Renamed, copy: {{content: x, dest: /opt/guarded}}, when: is_first | bool}}");
    for _ in 0..2 {
        assert_says(&run(&renamed, "no"), &["/opt/guarded, made by 'Guarded': a new task that has not run here"]);
        host.sh("id owner; cd /opt; cat guarded link made");
    }
    assert_says(&run(staying, "no"), &["pruned     /opt/guarded"]);
}

fn a_mount_that_stays_keeps_its_line(host: &Host) {
    let run = |status, task: &str| {
        host.run(status, &format!("tasks: [{{ping: }}, {task}]"), &["--pin", "mounts", "--prune", "--exit-on-change"])
    };
    run(10, "{name: Memory, mount: {path: /mnt/memory, src: tmpfs, fstype: tmpfs, state: mounted}}");
    host.sh("echo precious >/mnt/memory/data");
    assert_says(&run(0, ""), &["would lose /mnt/memory/data", "it stays with mount /mnt/memory"]);
    host.sh("grep /mnt/memory /etc/fstab; rm /mnt/memory/data");
    run(10, "");
    assert_eq!(host.sh("cat /etc/fstab /proc/mounts 2>/dev/null | grep -c /mnt/memory || :"), "0");
}
