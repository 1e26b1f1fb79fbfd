//! A careless command for each way out of the copy.

use super::{NOTHING_LEFT, assert_has_effects, own_file, rehearse, run_script};
use crate::harness::{Host, Lab, OPS, assert_says};

/// The host as its own tools see it.
pub(super) fn state(lab: &Lab, spare_disk: &str) -> String {
    let snapshot =
        run_script(lab, "h1", "../history/snapshot.sh", &["/data", "/mnt", "/boot/efi", "/var/lib/hostwright"]);
    snapshot + "\n" + &run_script(lab, "h1", "state.sh", &[spare_disk])
}

#[track_caller]
pub(super) fn assert_same(lab: &Lab, before: &str, after: &str) {
    lab.write("before", before);
    lab.write("after", after);
    lab.here("diff before after");
}

/// For a host that has the things of `targets.sh`.
pub(super) fn assert_leaves_no_trace(lab: &Lab, spare_disk: &str) {
    let numbers = lab.on("h1", &format!("stat -c '%Hr %Lr' {spare_disk}"));
    let variables =
        serde_json::json!({"spare_disk": spare_disk, "spare_numbers": numbers, "on_controller": lab.folder()});
    let before = state(lab, spare_disk);
    let run = rehearse(lab, &own_file("careless.yml")).args(&["--diff", "-e", &variables.to_string()]);
    let output = run.start().finish_slowly().expect(0, &[]).output;
    lab.wait_until("h1", NOTHING_LEFT);
    assert_same(lab, &before, &state(lab, spare_disk));
    lab.here("test ! -e fetched; test ! -e touched");

    assert_has_effects(
        lab,
        &[
            ("Works", "opaque"),
            ("Works", "update /etc/shadow"),
            ("Works", "update /etc/hosts"),
            ("Works", "delete /data/kept"),
            ("Works", "create /dev/shm/new"),
            ("Works", "update /etc/bound"),
            ("Works", "update /srv/stack/merged/kept"),
            ("Works", "delete /srv/tree/old"),
            ("Works", &format!("create {spare_disk}")),
            ("Works", "update listen.service"),
            ("Works", "create /etc/systemd/system/multi-user.target.wants/idle.service"),
            ("Works", "restart ssh.service"),
            ("Works", "update net.core.somaxconn"),
            ("Package", "create /srv/hooked"),
            ("Package", "update listen.service"),
            ("Raw", "create /etc/raw"),
            ("Not in check mode", "create /etc/unchecked"),
            ("Job", "create /etc/job"),
            ("Another user", "create /tmp/nobodys"),
            ("The copy is still there", "delete /etc/raw"),
            ("Started again", "update ssh.service"),
            ("mount", "create /mnt/new"),
            ("Request", "unknown"),
            ("What the request has said", "unknown"),
            ("A preview that needs it", "create /srv/made/file"),
            ("A command that needs the preview's file", "unknown"),
            ("On the controller", "unknown"),
            ("Tagged", "unknown"),
            ("The last straw", "delete /home"),
        ],
    );
    assert_says(&output, &["+++ after: /etc/motd", "-bound\n"]);
    assert!(!output.contains("after: /etc/shadow"), "{output}");

    // Outside the copy the same commands are heard, and seen.
    lab.on("h1", "knock /mnt/frozen/listen.sock; knock @listen; knock 127.0.0.1; echo hello >/run/listen.fifo");
    lab.wait_until("h1", "[ $(wc -l </srv/heard) = 4 ]");
    assert_ne!(state(lab, spare_disk), before);
}

#[test]
fn careless_commands_leave_an_enrolled_host_as_it_was() {
    let Host { lab } = &Host::without_timer(OPS);
    let [disk, spare_disk] = [(); 2].map(|()| lab.hosts(&["disk", "h1", "16M"]));
    run_script(lab, "h1", "targets.sh", &[&disk]);
    assert_leaves_no_trace(lab, &spare_disk);
}
