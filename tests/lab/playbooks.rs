//! Whole playbooks.

use crate::harness::Expect::Works;
use crate::harness::{Lab, OPS, tests_path};

pub(crate) const FIRST: &str = "ok=27 changed=17 skipped=1";
pub(crate) const CONVERGED: &str = "ok=26 skipped=1";
const NO_KEY: &str = "ansible_user=ops ansible_private_key_file=''";

pub(crate) fn baseline() -> String {
    tests_path("bench/node-baseline/play.yml")
}

#[test]
fn the_baseline_converges_by_key_by_password_and_without_python() {
    let lab = Lab::up(4);
    lab.on("h4", "rm -rf /usr/bin/python* /usr/lib/python*; ! command -v python3");
    let by_password = format!("{NO_KEY} ansible_password=labpass ansible_become_password=labpass");
    let hosts = [("h1", ""), ("h2", OPS), ("h3", &by_password), ("h4", "")];
    for recap in [FIRST, CONVERGED] {
        lab.play_file(&baseline(), hosts).finish().assert_recap(&hosts.map(|(name, _)| name), recap);
    }
    for (number, (host, _)) in (1..).zip(hosts) {
        let state =
            lab.on(host, "echo $(cat /etc/node/number); systemctl is-active node-idle; sysctl -n net.core.somaxconn");
        assert_eq!(state, format!("{number}\nactive\n8192"));
    }
}

#[test]
fn the_baseline_converges_with_passwords_from_standard_input() {
    let lab = Lab::up(1);
    // An empty second answer means the SSH password again.
    for (answers, recap) in [("labpass\nlabpass\n", FIRST), ("labpass\n\n", CONVERGED)] {
        let run = lab.play_file(&baseline(), [("h1", NO_KEY)]).args(&["-k", "-K"]).stdin(answers);
        run.finish().assert_recap(&["h1"], recap);
    }
}

#[test]
fn the_baseline_previews_to_its_end_on_a_fresh_host_and_changes_nothing() {
    let sysctls =
        "sysctl net.ipv4.ip_forward net.ipv4.tcp_keepalive_time net.ipv4.conf.all.rp_filter net.core.somaxconn";
    let lab = Lab::up(1);
    let state = || lab.files("h1", &[]) + &lab.on("h1", sysctls);
    lab.write("before", &state());
    let finished = lab.play_file(&baseline(), [("h1", "")]).args(&["--check", "--diff"]).finish();
    assert_eq!(finished.recap("h1"), "ok=24 changed=17 skipped=4", "{}", finished.output);
    assert_eq!(finished.status, Some(0));
    assert!(!finished.output.contains("WARNING"), "{}", finished.output);
    assert!(finished.output.contains("+br_netfilter"), "{}", finished.output);
    lab.write("after", &state());
    lab.here("diff before after");
}

/// Each of these plays asserts its own results.
#[test]
fn each_module_play_passes_on_a_fresh_host() {
    let mut folders: Vec<_> = std::fs::read_dir(tests_path("lab/plays")).unwrap().map(|e| e.unwrap().path()).collect();
    folders.retain(|folder| folder.join("play.yml").exists());
    folders.sort();
    assert!(!folders.is_empty());
    for folder in folders {
        let play = folder.join("play.yml");
        let lab = Lab::for_play(folder.file_name().unwrap().to_str().unwrap());
        lab.play_file(play.to_str().unwrap(), [("h1", "")]).finish().assert_ends([("h1", Works)]);
    }
}

#[test]
fn a_play_goes_on_after_it_restarts_sshd() {
    let play = "
- hosts: all
  gather_facts: false
  become: true
  handlers:
    - {name: Restart sshd, service: {name: ssh, state: restarted}}
  tasks:
    - {command: systemctl show -P MainPID ssh, register: before}
    - copy: {dest: /etc/ssh/sshd_config.d/port.conf, content: 'Port 2222'}
      notify: Restart sshd
    - meta: flush_handlers
    # Port 22 is closed now, so only the old connection can carry this.
    - {command: systemctl show -P MainPID ssh, register: after}
    - assert: {that: after.stdout != before.stdout}
    - set_fact: {ansible_port: 2222}
    - {shell: echo $SSH_CONNECTION, become: false, register: connection}
    - assert: {that: connection.stdout.endswith(' 2222')}
";
    Lab::up(2).check(play, &[("h1", "", Works), ("h2", OPS, Works)]);
}

#[test]
fn the_everyday_modules_converge() {
    let lab = Lab::for_play("everyday");
    lab.assert_converges("everyday", &[]);
    let state = lab.on(
        "h1",
        "getcap /opt/tool /opt/capable; getfacl -c /opt/plain /opt/shared/inner/file /opt/tree | grep 'ops\\|daemon'",
    );
    assert_eq!(state, "/opt/tool cap_net_raw=ep\n/opt/capable cap_chown=ep\ngroup:ops:r--\ndefault:user:ops:rw-");
}

#[test]
fn the_system_modules_converge() {
    let lab = Lab::for_play("system");
    lab.assert_converges("system", &[]);
    // Each is checked by the program that reads it.
    let state =
        "hostname; date -d 2024-01-01 +%Z; locale -a | grep -x de_DE; ssh-keygen -lf ~ops/.ssh/authorized_keys | wc -l
        ssh-keygen -F peer -f /etc/ssh/ssh_known_hosts | grep -c '^|1|'; crontab -lu ops | tail -n 2
        su - ops -c 'ulimit -n; sudo -n id -u'";
    assert_eq!(lab.on("h1", state), "node.lab.example\nCET\nde_DE\n1\n1\n#Ansible: one\n* 3 * * * echo 1\n777\n0");

    lab.on("h1", "ln -sf /etc/shadow ~ops/.ssh/authorized_keys; chown -h ops ~ops/.ssh/authorized_keys");
    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - {authorized_key: {user: ops, key: ssh-rsa AAAA}, register: linked, failed_when: linked.msg is not search('link')}
    - hostname: {name: '{{ item }}', use: '{{ item }}'}
      loop: [redhat, alpine]
    - {sudoers: {name: bad, user: ops, commands: id}, register: bad, failed_when: bad.msg is not search('validate')}
";
    lab.check(play, &[("h1", "", Works)]);
    lab.on("h1", "test -L ~ops/.ssh/authorized_keys -a ! -e /etc/sudoers.d/bad");
    assert_eq!(lab.on("h1", "hostname; cat /etc/hostname /etc/sysconfig/network"), "alpine\nalpine\nHOSTNAME=redhat");
}

#[test]
fn a_play_goes_on_after_a_reboot() {
    let lab = Lab::up(3);
    lab.inventory([("h3", OPS)]);
    lab.command(&["pki", "init"]).finish().expect(0, &[]);
    lab.enroll(&[]).expect(0, &[]);
    lab.on("h1", "rm -rf /usr/bin/python* /usr/lib/python*");
    lab.write("note.sh", "#!/bin/sh\necho \"$1\" >/opt/note\n");
    let play = "
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - {raw: cat /proc/sys/kernel/random/boot_id, register: before}
    - {reboot: {reboot_command: /bin/false}, register: refused, failed_when: refused.rebooted}
    - {reboot: {reboot_command: /bin/true, reboot_timeout: 1}, register: idle, failed_when: idle.msg is not search('Timed')}
    - check_mode: true
      block: [reboot: {}, raw: touch /opt/note, script: note.sh wrong, wait_for: {path: /nowhere}]
    - {raw: cat /proc/sys/kernel/random/boot_id, register: still}
    - {reboot: {}, register: rebooted}
    - wait_for_connection:
    - wait_for: {port: 22, search_regex: OpenSSH, timeout: 60}
    - {raw: cat /proc/sys/kernel/random/boot_id, register: after}
    - {script: note.sh 'a b' creates=/opt/note, register: ran}
    - {script: note.sh again creates=/opt/note, register: again}
    - {wait_for: {path: /opt/note, search_regex: '^a (.)$', timeout: 0}, register: note}
    - assert:
        that:
          - before.stdout == still.stdout != after.stdout
          - rebooted is changed and ran is changed and again is skipped and note.match_groups == ['b']
";
    let by_agent = format!("{OPS} ansible_connection=agent");
    lab.check(play, &[("h1", "", Works), ("h2", OPS, Works), ("h3", &by_agent, Works)]);
}
