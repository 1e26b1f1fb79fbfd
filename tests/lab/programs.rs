//! The programs that facts and `stat` start, and the values that they get without one.

use crate::harness::{Lab, OPS};
use crate::playbooks::{CONVERGED, FIRST, baseline};

/// What a unit starts, as one of a login's does, is left out.
const WATCH: &str = r#"
for name in capsh dpkg-query file getent ip systemctl; do
    printf '#!/bin/sh\n[ -n "$INVOCATION_ID" ] || echo %s >>/root/started\nexec %s "$@"\n' $name "$(command -v $name)" |
        install /dev/stdin /usr/local/sbin/$name
done"#;

/// Those since the last call, in alphabetical order.
fn started(lab: &Lab) -> String {
    lab.on("h1", "touch /root/started; echo $(sort /root/started); rm /root/started")
}

#[test]
fn the_converged_baseline_starts_only_its_own_commands() {
    let lab = Lab::up(1);
    lab.play_file(&baseline(), [("h1", "")]).finish().assert_recap(&["h1"], FIRST);
    lab.on("h1", WATCH);
    lab.play_file(&baseline(), [("h1", "")]).finish().assert_recap(&["h1"], CONVERGED);
    assert_eq!(started(&lab), "ip");
}

#[test]
fn a_costly_value_is_there_for_whatever_may_read_it() {
    let lab = Lab::up(1);
    lab.on("h1", WATCH);
    lab.here("mkdir group_vars templates");
    lab.write("templates/plain.j2", "{{ found.stat.size }}\n");
    lab.write("templates/type.j2", "{{ found.stat.mimetype }}\n");
    lab.write("templates/outer.j2", "{% include 'type.j2' %}\n");
    lab.write("later.yml", "- debug: {var: found.stat.mimetype}\n");
    lab.write("values.yml", "kind: '{{ found.stat.mimetype }}'\n");
    let run = |tasks: &str, arguments: &[&str]| {
        let play =
            format!("- hosts: all\n  tasks:\n    - {{stat: {{path: /etc/passwd}}, register: found}}\n    - {tasks}\n");
        let finished = lab.play(&play, [("h1", "")]).args(arguments).finish();
        assert_eq!(finished.status, Some(0), "{tasks}: {}", finished.output);
        (finished.output.contains("text/plain"), started(&lab))
    };
    let render = |name| format!("{{template: {{src: '{name}', dest: /root/out}}, check_mode: true, diff: true}}");
    for (tasks, arguments, is_shown, programs) in [
        ("debug: {var: found.stat.exists}", &[][..], false, ""),
        (&render("plain.j2"), &[], false, ""),
        ("assert: {that: ansible_facts.system_capabilities_enforced == 'True'}", &[], false, "capsh"),
        ("debug: {msg: '{{ ansible_facts | length }}'}", &[], false, "capsh"),
        ("debug: {var: found}", &[], true, "file"),
        ("{debug: {msg: text/plain}, when: found.stat.charset == 'us-ascii'}", &[], true, "file"),
        ("{debug: {var: kind}, vars: {kind: '{{ hostvars.h1.found.stat.mimetype }}'}}", &[], true, "file"),
        ("debug: {var: kind}", &["-e", "@values.yml"], true, "file"),
        (&render("type.j2"), &[], true, "file"),
        ("{stat: {path: /etc/passwd}, failed_when: true, ignore_errors: true}", &[], false, "file"),
        ("debug: {var: found.stat.exists}", &["-v"], true, "capsh file"),
        ("debug: {var: '{{ name }}'}", &["-e", "name=found"], true, "capsh file"),
        ("debug: {msg: \"{{ lookup('vars', 'fo' ~ 'und') }}\"}", &[], true, "capsh file"),
        ("debug: {var: hostvars.h1}", &[], true, "capsh file"),
        ("include_tasks: later.yml", &[], true, "capsh file"),
        ("include_vars: values.yml\n    - debug: {var: kind}", &[], true, "capsh file"),
        (&render("outer.j2"), &[], true, "capsh file"),
        (&render("{{ name }}.j2"), &["-e", "name=type"], true, "capsh file"),
    ] {
        assert_eq!(run(tasks, arguments), (is_shown, programs.into()), "{tasks} {arguments:?}");
    }
    lab.here("cp values.yml group_vars/all.yml");
    assert_eq!(run("debug: {var: kind}", &[]), (true, "file".into()));
}

#[test]
fn facts_from_the_kernel_and_systemd_are_what_the_programs_say() {
    let lab = Lab::up(1);
    lab.on(
        "h1",
        "set -e
        ip address add fd00::5/64 dev eth0 nodad
        ip route add local 10.9.0.0/16 dev lo
        ip route add local fd09::/48 dev lo
        ip route add local 10.8.0.0/16 dev lo table 7
        for n in $(seq 999); do echo route add local 10.7.$((n / 250)).$((n % 250)) dev lo; done | ip -batch -
        echo \"$(sed 's/ h1$/ h1 short h1.lab.example/' /etc/hosts)\" >/etc/hosts",
    );
    let play = r#"
- hosts: all
  tasks:
    - shell: ip {{ item }} route show table local | awk '$1 == "local" {print $2}' | uniq
      loop: ["-4", "-6"]
      register: routes
    - command: systemctl --version
      register: systemd
    - assert:
        that:
          - ansible_locally_reachable_ips.ipv4 == routes.results[0].stdout_lines
          - ansible_locally_reachable_ips.ipv4 | length > 1000
          - ansible_locally_reachable_ips.ipv6 == routes.results[1].stdout_lines
          - "'fd09::/48' in ansible_locally_reachable_ips.ipv6"
          - ansible_systemd.version == systemd.stdout.split()[1] | int
          - ansible_systemd.features == systemd.stdout_lines[1]
          - ansible_fqdn == 'h1.lab.example'
"#;
    let as_user = format!("{OPS} ansible_become=false");
    lab.play(play, [("h1", ""), ("user", &as_user)]).finish().assert_recap(&["h1", "user"], "ok=4 changed=2");
    lab.on("h1", WATCH);
    lab.play("- hosts: all\n", [("h1", "")]).args(&["-v"]).finish().assert_recap(&["h1"], "ok=1");
    assert_eq!(started(&lab), "capsh");
}

#[test]
fn the_lsb_facts_are_what_debians_program_says() {
    let lab = Lab::up(1);
    lab.on("h1", "dpkg -i /share/lsb/lsb-release_*.deb");
    let play = "
- hosts: all
  tasks:
    - {command: lsb_release -sidrc, register: said}
    - assert: {that: 'said.stdout_lines == [ansible_lsb.id, ansible_lsb.description, ansible_lsb.release, ansible_lsb.codename]'}
";
    for edit in ["", "s/^NAME=.*/NAME=DEBIAN/", "s/^PRETTY_NAME=.*/PRETTY_NAME=a$((1+1))/", "/^VERSION_ID/d"] {
        lab.on("h1", &format!("sed -i --follow-symlinks '{edit}' /etc/os-release"));
        lab.play(play, [("h1", "")]).finish().assert_recap(&["h1"], "ok=3 changed=1");
    }
}
