//! What an ordinary user of a host can and cannot do to root's tasks.

use crate::harness::Expect::Works;
use crate::harness::Lab;

const SECRET: &str = "only-root-knows";

fn with_guest() -> Lab {
    let lab = Lab::up(1);
    lab.on("h1", "useradd guest; install -d -o guest /srv/guest; mkdir /etc/precious; echo kept >/etc/precious/conf");
    lab.enroll(&["--heal-every", "1d"]);
    lab
}

fn as_guest(lab: &Lab, script: &str) -> String {
    lab.hosts(&["exec", "h1", "runuser", "-u", "guest", "--", "sh", "-ec", script])
}

fn play(tasks: &str) -> String {
    format!("[{{hosts: all, gather_facts: false, tasks: [{tasks}]}}]")
}

#[test]
fn a_user_reads_no_secret_and_swaps_no_agent() {
    let lab = with_guest();
    let agent = lab.on("h1", "ls /root/.hostwright");
    let plant =
        format!("printf '#!/bin/sh\\ntouch /srv/swapped' | install -D /dev/stdin /var/tmp/.hostwright-0/{agent}");
    as_guest(&lab, &plant);
    let search = format!(
        "grep -rls -D skip -e {SECRET} -e 'PRIVATE KEY' /etc /var/lib/hostwright /var/lib/node_exporter /var/log /var/tmp \
         /tmp /run /srv /root /dev/shm || :; grep -ls 'only-root-know[s]' /proc/[0-9]*/environ || :"
    );
    let before = as_guest(&lab, &search);

    let hold = "sh -c 'touch /srv/held; until [ -e /srv/go ]; do sleep 0.1; done' %s";
    let tasks = format!(
        "copy: {{content: {SECRET}, dest: /srv/secret, mode: '0600', validate: \"{hold}\"}},
         {{command: echo {SECRET}, async: 100, poll: 1}}"
    );
    let running = lab.play(&play(&tasks), [("h1", "ansible_remote_tmp=/var/tmp")]).args(&["--pin", "base"]).start();
    lab.wait_until("h1", "test -e /srv/held");
    assert_eq!(as_guest(&lab, &search), before);
    lab.on("h1", &format!("grep -q {SECRET} /var/tmp/.hostwright-work-*/*; touch /srv/go"));
    running.finish().expect(0, &["pinned: [h1]"]);

    lab.on(
        "h1",
        "echo -n ' edited' >>/srv/secret; hostwright-agent heal now; grep -rq edited /var/lib/hostwright/history",
    );
    assert_eq!(as_guest(&lab, &search), before);
    lab.on("h1", "test ! -e /srv/swapped");
    as_guest(&lab, "! test -w /usr/local/bin/hostwright-agent; ! hostwright-agent heal pause 2>/dev/null");
}

#[test]
fn roots_script_does_not_wait_in_a_folder_that_a_user_controls() {
    let lab = Lab::up(1);
    lab.on(
        "h1",
        "useradd guest; install -d -o guest /srv/guest; mkdir /srv/guest/inner /srv/own; mkdir -m 777 /srv/open",
    );
    lab.write("where.sh", "#!/bin/sh\necho ${0%/*/*}\n");
    let tasks = "{script: where.sh, register: ran}, assert: {that: 'ran.stdout_lines == [wanted]'}";
    lab.check(
        &play(tasks),
        &[
            ("own", "ansible_remote_tmp=/srv/own wanted=/srv/own", Works),
            ("inner", "ansible_remote_tmp=/srv/guest/inner wanted=/tmp", Works),
            ("open", "ansible_remote_tmp=/srv/open wanted=/tmp", Works),
        ],
    );
}

#[test]
fn a_users_link_turns_no_task_and_no_repair_elsewhere() {
    let lab = with_guest();
    let precious = || lab.on("h1", "find /etc/precious -printf '%p %u %m %s %C@\\n'");
    let before = precious();
    as_guest(
        &lab,
        "cd /srv/guest; ln -s /etc/precious folder; ln -s /etc/precious/conf file; ln -s /etc/precious/new loose
         ln -s missing/../../../etc/precious/conf back; ln -s /etc/precious .ssh",
    );
    lab.on("h1", "usermod -d /srv/guest guest; systemd-run -q -u holder --uid guest -p Type=exec -p WorkingDirectory=/etc/precious sleep 1000");
    as_guest(&lab, "ln -s /proc/$(pgrep -xu guest sleep) /srv/guest/process");
    lab.on("h1", "tar -cf /srv/archive.tar -C /etc hostname");
    for task in [
        "copy: {content: new, dest: /srv/guest/folder/conf}",
        "copy: {src: hosts.ini, dest: /srv/guest/folder/}",
        "copy: {content: new, dest: /srv/guest/loose, follow: true}",
        "copy: {content: new, dest: /srv/guest/process/cwd/conf}",
        "lineinfile: {line: new, path: /srv/guest/file}",
        "lineinfile: {line: new, path: /srv/guest/back}",
        "archive: {path: /srv/guest/folder/, dest: /srv/guest/packed.tgz, remove: true}",
        "blockinfile: {block: new, path: /srv/guest/folder/conf}",
        "file: {path: /srv/guest/file, owner: guest}",
        "file: {path: /srv/guest/folder, owner: guest, recurse: true}",
        "file: {path: /srv/guest/folder/a/b, state: directory}",
        "file: {path: /srv/guest/folder/conf, state: absent}",
        "file: {path: /srv/link, src: /srv/guest/file, state: link, owner: guest}",
        "unarchive: {src: /srv/archive.tar, remote_src: true, dest: /srv/guest/folder}",
        "get_url: {url: 'file:///etc/hostname', dest: /srv/guest/folder/conf, force: true}",
    ] {
        for flags in [&["--check"][..], &[]] {
            lab.play(&play(task), [("h1", "")]).args(flags).finish().expect(2, &["which is not that user's"]);
        }
    }

    // A link leads root to read only what its owner could.
    lab.on("h1", &format!("umask 077; echo {SECRET} >/etc/closed; install -D -m 644 /etc/closed /root/inner/open"));
    as_guest(
        &lab,
        "cd /srv/guest; mkdir parts; ln -s /etc/closed parts/1; ln -s /root/inner inner; ln -s /etc/hostname open",
    );
    for task in [
        "copy: {src: /srv/guest/parts/1, dest: /srv/out, remote_src: true}",
        "copy: {src: /srv/guest/parts, dest: /srv/out, remote_src: true, local_follow: true}",
        "copy: {src: /srv/guest/inner/, dest: /srv/out, remote_src: true}",
        "assemble: {src: /srv/guest/parts, dest: /srv/out}",
        "unarchive: {src: /srv/guest/parts/1, dest: /srv, remote_src: true}",
        "archive: {path: /srv/guest/inner, dest: /srv/out.tgz}",
        "slurp: {src: /srv/guest/inner/open}",
        "fetch: {src: /srv/guest/parts/1, dest: fetched}",
    ] {
        lab.play(&play(task), [("h1", "")]).finish().expect(2, &["which is not that user's"]);
    }
    let open = "copy: {src: /srv/guest/open, dest: /srv/out, remote_src: true}, slurp: {src: /srv/guest/folder/conf}";
    lab.play(&play(open), [("h1", "")]).finish().expect(0, &["ok=2"]);

    let key = play("user: {name: guest, generate_ssh_key: true, ssh_key_file: .ssh/keys/id}");
    lab.play(&key, [("h1", "")]).finish().expect(2, &["which is not that user's"]);

    // Where only root can have put a link, its owner does not matter.
    lab.on("h1", "mkdir /srv/release; ln -s release /srv/current; chown -h guest /srv/current");
    lab.play(&play("copy: {content: new, dest: /srv/current/conf}"), [("h1", "")]).finish().expect(0, &["changed=1"]);

    // A link within what the user owns is followed, and so is one of root's.
    as_guest(&lab, "cd /srv/guest; mkdir real; ln -s real current");
    lab.on("h1", "ln -s /srv/guest/current /srv/app");
    let copy = play("copy: {content: new, dest: /srv/app/conf, owner: guest}");
    lab.play(&copy, [("h1", "")]).args(&["--pin", "base"]).finish().expect(0, &["repaired"]);
    as_guest(&lab, "cd /srv/guest; grep -q new real/conf; mv real old; ln -s /etc/precious real");
    assert!(lab.on("h1", "hostwright-agent heal now || :").contains("which is not that user's"));

    // Nor does it help to put the link there only now and then.
    let flip = "cd /srv/guest; while :; do mv -T real link; mv -T old real; mv -T real old; mv -T link real; done";
    lab.on("h1", &format!("systemd-run -q -u flip --uid guest sh -c '{flip}'"));
    let many =
        "{copy: {content: '{{ item }}', dest: /srv/guest/real/conf}, loop: '{{ range(300) }}', ignore_errors: true}";
    lab.play(&play(many), [("h1", "")]).finish().expect(0, &["changed: [h1]", "which is not that user's"]);
    assert_eq!(precious(), before);
}
