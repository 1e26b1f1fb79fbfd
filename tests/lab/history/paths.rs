//! What an undo puts back of files and baselines, and all that stops it.

use crate::harness::{Host, KEPT, assert_says};

/// All that counts of every path below `/srv`.
const LISTING: &str = "cd /srv; find . -mindepth 1 -printf '%p %y %m %U:%G %l\\n' | sort
    find . -type f -size -9M -exec cksum {} + | sort -k3; getfacl -RsP . 2>/dev/null | sort || :";

fn tasks(tasks: &str) -> String {
    format!("tasks: [{tasks}]")
}

/// The id of the newest operation.
fn newest(host: &Host) -> String {
    host.sh("ls /var/lib/hostwright/history/journals | tail -n1 | cut -d- -f2 | cut -c-8")
}

#[test]
fn an_undo_puts_paths_and_baselines_back_or_says_why_not() {
    let host = Host::without_timer("");
    every_kind_of_path_comes_back(&host);
    later_edits_and_new_data_are_never_lost(&host);
    what_others_write_during_a_run_is_not_the_runs(&host);
    handlers_that_a_later_run_made_up_for_are_repeated(&host);
    the_baseline_goes_back(&host);
    secrets_are_never_shown(&host);
    what_is_too_large_is_reported_first(&host);
    damage_stops_it(&host);
    copies_of_an_earlier_release_move_in(&host);
}

fn every_kind_of_path_comes_back(host: &Host) {
    host.sh("cd /srv; mkdir -p tree/in swap; echo 1 >tree/in/f; ln -s in tree/l; mkfifo tree/p; chmod 4750 tree/in/f
        echo odd >\"$(printf 'tree/a\\nb \\377')\"; chown -hR ops tree; chmod 500 tree/in; echo 2 >swap/f; echo 3 >plain
        install -d -o ops own; install -o ops -g ops -m 600 plain own/f");
    let before = host.sh(LISTING);
    let play = tasks(
        "file: {path: /srv/tree, state: absent},
         file: {path: /srv/swap, state: absent}, file: {path: /srv/swap, src: /etc, state: link},
         file: {path: /srv/plain, mode: '0600'}, lineinfile: {path: /srv/plain, line: more},
         file: {path: /srv/plain, state: absent}, file: {path: /srv/plain/a/b, state: directory},
         {copy: {content: new, dest: /srv/own/f}, become: true, become_user: ops},
         copy: {content: mine, dest: /srv/made}, shell: echo by the run >>/srv/made",
    );
    host.run(0, &play, &[]);
    let after = host.sh(LISTING);
    assert_says(&host.command(0, &["undo", "all", "--check"]), &["create file /srv/tree/in/f", "cannot be reversed"]);
    assert_eq!(host.sh(LISTING), after);
    for expected in [&before, &after, &before] {
        host.command(0, &["undo", "all"]);
        assert_eq!(host.sh(LISTING), *expected);
    }
    host.sh("rm -r /srv/*");
}

fn later_edits_and_new_data_are_never_lost(host: &Host) {
    let play = tasks("file: {path: /srv/app/data, state: directory}, copy: {content: '{{ v }}', dest: /srv/app/conf}");
    host.run(0, &play, &["-e", "v=1"]);
    let first = newest(host);
    host.run(0, &play, &["-e", "v=2"]);
    let second = newest(host);
    let refused = host.command(2, &["undo", "all", "--run", &first]);
    assert_says(&refused, &[&format!("/srv/app/conf has been edited since, by {second}")]);
    for (edit, words, mend) in [
        ("printf 3 >conf", "has been edited", "printf 2 >conf"),
        ("chmod 600 conf", "has got another owner, mode", "chmod 644 conf"),
        ("mv conf /tmp", "has been deleted", "mv /tmp/conf ."),
    ] {
        let edited = host.sh(&format!("cd /srv/app; {edit}; {LISTING}"));
        assert_says(&host.command(2, &["undo", "all"]), &[&format!("/srv/app/conf {words}")]);
        assert_eq!(host.sh(LISTING), edited);
        host.sh(&format!("cd /srv/app; {mend}"));
    }
    host.sh("echo precious >/srv/app/data/db");
    host.command(0, &["undo", "all"]);
    assert_says(&host.command(0, &["undo", "all", "--run", &first]), &["/srv/app/data, which holds"]);
    assert_eq!(host.sh("find /srv -type f | xargs cat; rm -r /srv/*"), "precious");
    assert_says(&host.command(0, &["undo", "all", "--run", &first]), &["already"]);
}

fn what_others_write_during_a_run_is_not_the_runs(host: &Host) {
    host.sh("cd /srv; echo 'cd /srv; echo order | tee -a $1' >service");
    let play = |file: &str| {
        tasks(&format!(
            "copy: {{content: '', dest: /srv/log}}, copy: {{content: ours, dest: /srv/conf}},
             command: sh /srv/service {file}, fail: "
        ))
    };
    assert_says(&host.run(2, &play("log"), &["--undo-on-failure"]), &["/srv/log, which has gained data"]);
    assert_eq!(host.sh("cd /srv; cat log; test ! -e conf"), "order");
    assert_says(&host.run(2, &play("conf"), &["--undo-on-failure"]), &["/srv/conf has been edited"]);
    assert_eq!(host.sh("cat /srv/conf; rm /srv/*"), "oursorder");
}

fn handlers_that_a_later_run_made_up_for_are_repeated(host: &Host) {
    let play = "handlers: [{name: Read, shell: cat /srv/conf >/run/seen, tags: [heal]}],
        tasks: [{copy: {content: bad, dest: /srv/conf}, notify: Read}, {fail: , when: fails | bool}]";
    host.sh("printf good >/srv/conf");
    host.run(2, play, &["-e", "fails=yes"]);
    let first = newest(host);
    host.run(0, play, &["-e", "fails=no"]);
    assert_eq!(host.sh("cat /run/seen"), "bad");
    host.command(0, &["undo", "all", "--run", &first]);
    assert_eq!(host.sh("cat /run/seen; rm /srv/*"), "good");
}

fn the_baseline_goes_back(host: &Host) {
    let copy = |name: &str, text: &str| format!("{{name: {name}, copy: {{content: {text}, dest: /srv/{name}}}}},");
    let healed = || {
        host.sh("rm -f /srv/*; hostwright-agent now >/dev/null; hostwright-agent status >/dev/null; cd /srv; grep . *")
    };
    host.run(0, &tasks(&(copy("a", "one") + &copy("b", "one"))), &["--pin", "base"]);
    host.run(0, &tasks(&(copy("a", "two") + &copy("c", "two"))), &["--pin", "base"]);
    let bad = newest(host);
    host.run(0, &tasks(&(copy("a", "two") + &copy("c", "two"))), &["--pin", "base"]);
    assert_eq!(newest(host), bad, "a converged run has written history");
    host.run(0, &tasks(&(copy("a", "two") + &copy("c", "two") + &copy("d", "three"))), &["--pin", "base"]);
    host.command(0, &["undo", "all", "--run", &bad]);
    assert_eq!(healed(), "a:one\nb:one\nd:three");

    // The healer must not make again a repair that was undone.
    host.heal_after("printf mine >/srv/a");
    assert_says(&host.command(0, &["history", "--path", "/srv/a", "-n", "1", "--diff"]), &["repair", "-mine"]);
    host.command(0, &["undo", "all", "--run", &newest(host)]);
    assert_eq!(host.sh("hostwright-agent now >/dev/null || :; cat /srv/a"), "mine");
    assert_says(&host.command(10, &["status"]), &["suspended"]);
    host.sh("hostwright-agent unpin; rm /srv/*");

    let handled = "handlers: [{name: Read, shell: cat /srv/a >/run/seen, tags: [heal]},
            {name: Restart, listen: Read, systemd: {name: systemd-journald, state: restarted}}],
        tasks: [{copy: {content: ours, dest: /srv/a}, notify: Read}]";
    host.run(0, handled, &["--pin", "base"]);
    host.heal_after("printf theirs >/srv/a");
    assert_says(
        &host.command(0, &["history", "-n", "1"]),
        &["repair", "run a command", "restart unit systemd-journald"],
    );
    let undone = host.command(0, &["undo", "all", "--run", &newest(host)]);
    assert_eq!(undone.matches("restart unit").count(), 1, "{undone}");
    assert_eq!(host.sh("cat /run/seen; hostwright-agent unpin >/dev/null; rm /srv/*"), "theirs");
}

fn secrets_are_never_shown(host: &Host) {
    host.lab.write("pass", "word");
    for (name, secret) in [("old.yml", "first-secret-word"), ("new.yml", "second-secret-word")] {
        host.lab.write(name, &format!("token: {secret}"));
        host.lab.command(&["vault", "encrypt", name, "--vault-password-file", "pass"]).finish().expect(0, &[]);
        let play = tasks(&format!(
            "copy: {{content: \"token {{{{ token }}}}\\nof {name}\\n\", dest: /srv/conf}},
             {{copy: {{content: unlogged-{name}, dest: /srv/quiet}}, no_log: true}}"
        ));
        host.run(0, &play, &["-e", &format!("@{name}"), "--vault-password-file", "pass"]);
    }
    host.sh("echo 'guest:unlogged-hash:1::::::' >>/etc/shadow");
    let later =
        "copy: {src: /srv/quiet, dest: /srv/copied, remote_src: true}, lineinfile: {path: /srv/conf, line: more},
        lineinfile: {path: /srv/quiet, line: more}, lineinfile: {path: /etc/shadow, line: 'other:*:1::::::'}";
    host.run(0, &tasks(later), &[]);
    host.command(0, &["undo", "all"]);
    for flags in [&["history", "--diff"][..], &["history", "--diff", "--json"], &["undo", "all", "--check", "--diff"]] {
        let shown = host.command(0, flags);
        assert_says(&shown, &["token ********", "of new.yml"]);
        assert!(!shown.contains("secret-word") && !shown.contains("unlogged"), "{shown}");
    }
}

fn what_is_too_large_is_reported_first(host: &Host) {
    host.sh("mkdir /srv/big; truncate -s 300M /srv/big/file");
    let play = tasks("copy: {content: small, dest: /srv/small}, file: {path: /srv/big, state: absent}");
    assert_says(&host.run(2, &play, &["--undo-on-failure"]), &["could not be undone: /srv/big is over 256 MiB"]);
    host.sh("test -e /srv/big/file; test ! -e /srv/small");
    assert_says(&host.run(0, &play, &[]), &["this change cannot be undone: /srv/big is over 256 MiB"]);
    assert_says(&host.command(0, &["undo", "all"]), &["/srv/big was not kept"]);
    host.sh("test ! -e /srv/big; test ! -e /srv/small");
}

fn damage_stops_it(host: &Host) {
    host.sh("echo the old words >/srv/one");
    host.run(0, &tasks("copy: {content: new, dest: /srv/one}, copy: {content: new, dest: /srv/two}"), &[]);
    let journal = "journals/$(ls journals | tail -n1)";
    let content = "content/$(echo the old words | sha256sum | cut -c-64)";
    for (file, damage) in [
        (journal, "truncate -s -20 $file"),
        (journal, "printf XXXX | dd of=$file bs=1 seek=300 conv=notrunc status=none"),
        (content, "echo other >$file"),
    ] {
        let enter = format!("cd /var/lib/hostwright/history; file={file}");
        host.sh(&format!("{enter}; cp $file /tmp/whole; {damage}"));
        assert_says(&host.command(2, &["undo", "all", "--run", &newest(host)]), &["damaged"]);
        assert_eq!(host.sh(&format!("{enter}; cp /tmp/whole $file; cat /srv/one /srv/two")), "newnew");
    }
    host.command(0, &["undo", "all"]);
    assert_eq!(host.sh("cat /srv/one; test ! -e /srv/two"), "the old words");

    // Past its age, nothing of an operation is left.
    let last = newest(host);
    host.heal_after(
        "cd /var/lib/hostwright/history; touch -d '91 days ago' content/*; cd journals
        for file in *; do mv $file $((${file%-*} - 91 * 86400000))-${file#*-}; done",
    );
    assert_eq!(host.sh("cd /var/lib/hostwright/history; find journals content -type f"), "");
    assert_says(&host.command(1, &["undo", "all", "--run", &last]), &[&last, "expired"]);
}

/// The names and the log's line are as commit 4367614 wrote them.
fn copies_of_an_earlier_release_move_in(host: &Host) {
    host.sh("cd /var/lib/hostwright; mkdir kept; copy=$PWD/kept/20240304T021407.512204Z_etc_my_app.conf; echo edit >$copy
        echo \"2024-03-04T02:14:07Z repaired /etc/my_app.conf (web: Config): it differs; the old file is kept as $copy\" >heal.log");
    assert_says(
        &host.command(0, &["history", "--path", "/etc/my_app.conf"]),
        &["2024-03-04T02:14:07Z", "/history/content/"],
    );
    assert_eq!(
        host.sh(&format!(
            "{KEPT}; hostwright-agent now >/dev/null; cat $(kept my_app); test ! -e /var/lib/hostwright/kept"
        )),
        "edit"
    );
}
