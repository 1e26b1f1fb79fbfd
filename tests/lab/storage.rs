//! `filesystem` and `mount` on a loop disk. Partitions and LVM are in `vm`.

use crate::harness::Expect::Works;
use crate::harness::Lab;

const PLAY: &str = "
- hosts: all
  gather_facts: false
  tasks:
    - filesystem: {dev: '{{ disk }}', fstype: xfs}
    - mount: {path: /data, src: '{{ disk }}', fstype: xfs, state: mounted}
    - mount: {name: none, fstype: swap, state: absent}
";

/// The probes of `/opt/silent` find nothing on any device.
const REFUSALS: &str = "
- hosts: all
  gather_facts: false
  environment: {PATH: /opt/silent}
  tasks:
    - filesystem: {dev: '{{ disk }}', fstype: xfs}
      register: same
    - filesystem: '{{ item }}'
      loop: [{dev: '{{ disk }}', fstype: ext4, force: true}, {dev: '{{ disk }}', state: absent}]
      register: wipes
      ignore_errors: true
    - mount: '{{ item | combine({\"fstype\": \"xfs\", \"state\": \"mounted\", \"src\": \"/dev/nothing\"}) }}'
      loop: [{path: /data}, {path: /other, opts: nofail}]
      register: mounts
      ignore_errors: true
    - assert:
        that:
          - same is not changed
          - wipes.results | map(attribute='msg') | select('search', 'is mounted at /data') | length == 2
          - mounts.results | select('failed') | length == 2
";

#[test]
fn a_disk_is_formatted_once_and_its_mount_heals_only_onto_an_empty_folder() {
    let lab = Lab::up(1);
    let disk = lab.hosts(&["disk", "h1", "320M"]);
    let variables = format!("disk={disk}");
    let run = |flags: &[&str]| lab.play(PLAY, [("h1", &*variables)]).args(flags).finish();
    lab.on("h1", r"printf '# caf\351\r\n/swapfile none swap sw 0 0\r\n' >/etc/fstab");
    run(&["--check", "--diff"]).assert_recap(&["h1"], "ok=3 changed=3");
    assert_eq!(lab.on("h1", &format!("wipefs {disk}; [ ! -e /data ]; grep -c swap /etc/fstab")), "1");
    run(&[]).assert_recap(&["h1"], "ok=3 changed=3");

    lab.on("h1", "echo kept >/data/file; mkdir /opt/silent; ln -s /bin/true /opt/silent/wipefs; ln -s /bin/true /opt/silent/blkid");
    lab.check(REFUSALS, &[("h1", &variables, Works)]);
    lab.on(
        "h1",
        &format!(r"printf '# caf\351\r\n{disk} /data xfs defaults 0 0\r\n' | cmp - /etc/fstab; [ ! -e /other ]"),
    );

    lab.enroll(&["--no-listen", "--heal-every", "1d"]);
    run(&["--pin", "disk"]).assert_recap(&["h1"], "ok=3");
    let drift = "umount /data; echo '/swapfile none swap sw 0 0' >>/etc/fstab; hostwright-agent heal now >&2";
    assert_eq!(lab.on("h1", &format!("{drift}; cat /data/file; ! grep swap /etc/fstab")), "kept");
    let said = lab.on("h1", "umount /data; touch /data/stray; hostwright-agent heal now || true; ls /data");
    assert!(said.contains("would hide the files") && said.ends_with("stray"), "{said}");
}
