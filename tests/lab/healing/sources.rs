//! Copies and downloads follow today's source, and nothing that they overwrite is lost.

use super::{Host, KEPT, assert_says};

#[test]
fn sources_on_the_host_are_followed() {
    let host = Host::without_timer("");
    host.sh("mkdir /srv/parts /srv/tree; echo old | tee /srv/live.pem /srv/parts/a /srv/db.src /srv/tree/a");
    let play = "handlers: [{name: Note, shell: echo >>/srv/noted, tags: [heal]}], tasks: [
        {copy: {remote_src: true, src: /srv/live.pem, dest: /srv/site.pem}, notify: Note},
        {assemble: {src: /srv/parts, dest: /srv/all.conf}}, {file: {path: /srv/all.conf, mode: '0600'}},
        {get_url: {url: 'file:///srv/db.src', dest: /srv/db}},
        {copy: {remote_src: true, src: /srv/tree/, dest: /srv/mirror}}]";
    assert_says(&host.run(0, play, &["--pin", "node"]), &["will keep 5 in place"]);
    let copies = "cd /srv; cat site.pem all.conf db mirror/a | xargs; wc -l <noted";
    let sources = "/srv/live.pem /srv/parts/a /srv/db.src /srv/tree/a";
    host.heal_after(&format!("echo new | tee {sources} /srv/site.pem /srv/all.conf /srv/db /srv/mirror/a"));
    assert_eq!(host.sh(copies), "new new new new\n1");
    host.heal_after(&format!("echo newer | tee {sources}; echo by hand >/srv/mirror/a"));
    assert_eq!(host.sh(copies), "newer newer newer newer\n2");
    assert_eq!(
        host.sh(&format!("{KEPT}; cat $(kept /srv/mirror/a | tail -n1); stat -c %a /srv/all.conf")),
        "by hand\n600"
    );
    // A source that keeps moving is no second owner.
    host.sh("for word in one two three four newer; do echo $word >/srv/live.pem; hostwright-agent now; cmp /srv/live.pem /srv/site.pem; done");
    assert_says(&host.heal_after("rm /srv/live.pem"), &["Source /srv/live.pem not found"]);
    assert_eq!(host.sh("cat /srv/site.pem"), "newer");
}

#[test]
fn a_source_that_cannot_be_trusted_is_not_copied() {
    let host = Host::without_timer("");
    let play = "tasks: [
        {copy: {content: fixed, dest: /tmp/fixed}}, {name: Fixed, copy: {remote_src: true, src: /tmp/fixed, dest: /srv/a}},
        {shell: date +%N >/tmp/made}, {name: Made, copy: {remote_src: true, src: /tmp/made, dest: /srv/b}},
        {copy: {content: pinned, dest: /srv/first}}, {copy: {remote_src: true, src: /srv/first, dest: /srv/second}}]";
    let pinned = host.run(0, play, &["--pin", "node"]);
    assert_says(&pinned, &["repaired   Fixed\n", "watched    Made: its source on the host is gone or temporary"]);
    let checked = host
        .heal_after("hostwright-agent pause --only /srv/first; printf other | tee /tmp/fixed /srv/a /srv/b /srv/first");
    assert_says(&checked, &["its source /srv/first is not as pinned"]);
    assert_eq!(host.sh("cat /srv/a /srv/b /srv/second"), "fixedotherpinned");
}

#[test]
fn a_download_is_asked_for_again() {
    let host = Host::without_timer("");
    host.lab.write("server.py", include_str!("../stand-ins/plain-web.py"));
    host.sh("mkdir /srv/www; printf one >/srv/www/list");
    host.lab.put("h1", "server.py", "/srv/server.py");
    host.sh("systemd-run -q -u web -p Type=notify -p NotifyAccess=all python3 /srv/server.py");
    let play = "tasks: [get_url: {url: 'http://127.0.0.1:8000/list', dest: /srv/list, force: true}]";
    host.run(0, play, &["--pin", "node"]);
    let timed = |script: &str| {
        host.sh(&format!("{script}; : >/srv/asked; hostwright-agent timed-check; cat /srv/list /srv/asked"))
    };
    assert_eq!(timed("printf two >/srv/www/list"), "one", "the timer asks nothing while the file is as pinned");
    assert_eq!(timed("printf two >/srv/list"), "twoGET");
    assert_eq!(timed(":"), "two");
    assert!(timed("printf three >/srv/www/list; rm /srv/list").starts_with("threeHEAD"));
    host.heal_after("printf four >/srv/www/list");
    assert_eq!(host.sh("cat /srv/list"), "four");

    host.sh("printf five >/srv/www/list");
    assert!(!host.run(0, play, &[]).contains("WARNING"));
    host.run(0, play, &["--pin", "node"]);
    assert_eq!(host.heal_after("systemctl stop web"), "everything is as pinned");
    assert_says(&host.heal_after("rm /srv/list"), &["failed: /srv/list"]);
}

#[test]
fn every_overwritten_file_is_kept() {
    let host = Host::without_timer("");
    host.lab.here("mkdir tree; for n in $(seq 520); do echo $n >tree/f$n; done");
    let play = "tasks: [{copy: {src: tree/, dest: /srv/site/}}, {copy: {content: a, dest: /srv/a}}]";
    host.run(0, play, &["--pin", "node"]);
    host.heal_after("for file in /srv/site/*; do echo edit of $file >>$file; done");
    assert_says(&host.heal_after("ln -sf /etc/hostname /srv/a"), &["/srv/a was a link to /etc/hostname"]);
    let count = "cd /var/lib/hostwright/history; grep -l 'edit of' content/* | wc -l";
    assert_eq!(host.sh(count), "520");

    let fill = "cd /var/lib/hostwright/history; truncate -s 1G content/0; rm size";
    let checked = host.heal_after(&format!("{fill}; printf precious >/srv/a"));
    assert_says(&checked, &["cannot keep /srv/a: the last week's changes fill the history"]);
    assert_eq!(host.sh("cat /srv/a"), "precious");
    host.heal_after(
        "cd /var/lib/hostwright/history; touch -d '8 days ago' content/*; cd journals
        for file in *; do mv $file $((${file%-*} - 8 * 86400000))-${file#*-}; done",
    );
    assert_eq!(host.sh(&format!("{KEPT}; {count}; cat /srv/a $(kept '/srv/a ')")), "0\naprecious");
}
