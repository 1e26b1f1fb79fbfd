//! Accounts, kernel settings, cron, firewalls and the like, where a file or one rule is not the whole truth.

use super::Ends::{Changed, ChangedOnce, Fails, Unchanged, Warns};
use super::check;
use crate::harness::Lab;

#[test]
fn a_setting_is_judged_by_what_takes_effect() {
    let sysctl = |name: &str, value: &str| {
        format!("sysctl: {{name: net.ipv4.{name}, value: '{value}', sysctl_file: /etc/sysctl.d/50-own.conf}}")
    };
    let choice = "alternatives: {name: hw, link: /usr/local/bin/hw, path: /usr/bin/true}";
    let ruleset = r#"hostwright.node.nftables: {ruleset: "table inet own {\n set banned { type ipv4_addr; elements = { 192.0.2.1 }; }\n}"}"#;
    let cases = [
        ("", "user: {name: plain, append: true, groups: []}", Changed, "id plain"),
        ("usermod -aG sudo plain", "user: {name: plain, append: true, groups: []}", Unchanged, "id plain | grep sudo"),
        (
            "",
            "user: {name: plain, password_lock: false, expires: -1}, become: true, become_user: ops",
            Fails("/etc/shadow"),
            "",
        ),
        (
            r"printf 'net.ipv4.tcp_syn_retries=3\nnet/ipv4/tcp_syn_retries=2\n' >/etc/sysctl.d/50-own.conf",
            &*sysctl("tcp_syn_retries", "3"),
            Changed,
            "sysctl -p /etc/sysctl.d/50-own.conf; grep -x 3 /proc/sys/net/ipv4/tcp_syn_retries",
        ),
        ("", &sysctl("tcp_fin_timeout", "0x20"), Changed, "grep -x 32 /proc/sys/net/ipv4/tcp_fin_timeout"),
        (
            "echo net.ipv4.tcp_retries2=9 >/etc/sysctl.d/90-later.conf",
            &sysctl("tcp_retries2", "8"),
            Warns("90-later.conf sets net.ipv4.tcp_retries2 otherwise at boot"),
            "",
        ),
        // The kernel takes the first number, and no more.
        ("", &sysctl("tcp_retries1", "4 5"), Fails("the kernel has '4'"), ""),
        (
            r"printf '# caf\351\n#Ansible: a\n@daily true\n#Ansible: a\n@daily false\n' | crontab -u ops -",
            "cron: {name: a, user: ops, special_time: daily, job: 'true'}",
            Changed,
            r"crontab -lu ops | cmp - <(printf '# caf\351\n#Ansible: a\n@daily true\n')",
        ),
        (
            r"printf '#Ansible: a\n@daily root true\n' | install -m 666 /dev/stdin /etc/cron.d/open",
            "cron: {name: a, user: root, special_time: daily, job: 'true', cron_file: open}",
            Changed,
            "[ $(stat -c %a /etc/cron.d/open) = 644 ]",
        ),
        (
            "ln -sf /usr/share/zoneinfo/Europe/Oslo /etc/localtime; echo Etc/UTC >/etc/timezone",
            "timezone: {name: Europe/Oslo}",
            Changed,
            "grep -x Europe/Oslo /etc/timezone",
        ),
        ("rm /usr/share/zoneinfo/Europe/Oslo", "timezone: {name: Europe/Oslo}", Fails("no time zone"), ""),
        ("", choice, Changed, ""),
        ("rm /usr/local/bin/hw", choice, Changed, "/usr/local/bin/hw"),
        ("rm /usr/local/bin/hw; cp /usr/bin/false /usr/local/bin/hw", choice, Fails("move what is there away"), ""),
        (
            "for i in 1 2 3; do iptables -A INPUT -s 192.0.2.9 -j DROP; done",
            "iptables: {chain: INPUT, source: 192.0.2.9, jump: DROP, state: absent}",
            Changed,
            "not iptables -C INPUT -s 192.0.2.9 -j DROP",
        ),
        ("", ruleset, ChangedOnce, ""),
        ("nft add element inet own banned '{ 192.0.2.2 }'", ruleset, Unchanged, ""),
        ("nft flush set inet own banned", ruleset, Changed, "nft list set inet own banned | grep 192.0.2.1"),
    ];
    check(&Lab::of_kinds(&["ubuntu"]), "", &cases);
}

#[test]
fn tasks_that_meet_in_one_store_lose_nothing() {
    let play = "
- hosts: all
  gather_facts: false
  strategy: free
  tasks:
    - mount: {path: '/srv/{{ inventory_hostname }}', src: tmpfs, fstype: tmpfs, state: mounted}
    - sysctl: {name: 'net.ipv4.{{ setting }}', value: 5}
    - apt_repository: {repo: 'deb http://ctl/{{ inventory_hostname }} a b', filename: all, update_cache: false}
    - lineinfile: {path: /etc/apt/sources.list.d/all.list, line: '# {{ inventory_hostname }}'}
    - yum_repository: {name: '{{ inventory_hostname }}', description: a, baseurl: 'http://ctl/', file: all, reposdir: /srv}
    - iptables: {chain: INPUT, source: 192.0.2.9, jump: DROP}
    - authorized_key: {user: ops, key: 'ssh-ed25519 AAAA{{ inventory_hostname }}AA'}
    - alternatives: {name: hw, link: /usr/local/bin/hw, path: '/usr/bin/{{ program }}', state: present}
    - debconf: {name: hw, question: 'hw/{{ inventory_hostname }}', vtype: string, value: a}
    - apt: {deb: '/share/samples/deb/hw-lib_1.deb', policy_rc_d: 101}
";
    let lab = Lab::up(1);
    lab.sshd("h1", "");
    let each = [
        ("tcp_retries1", "true"),
        ("tcp_retries2", "false"),
        ("tcp_syn_retries", "cat"),
        ("tcp_synack_retries", "ls"),
        ("tcp_orphan_retries", "id"),
        ("tcp_keepalive_probes", "wc"),
    ];
    // Each has a connection of its own.
    let hosts = Vec::from_iter(each.iter().enumerate().map(|(number, (setting, program))| {
        (format!("n{number}"), format!("setting={setting} program={program} ansible_timeout={}", 60 + number))
    }));
    lab.play(play, hosts.iter().map(|(name, variables)| (&**name, &**variables))).finish().expect(0, &[]);
    let counts = "grep -c ' /srv/n' /etc/fstab; grep -c ^net.ipv4.tcp /etc/sysctl.conf
        wc -l </etc/apt/sources.list.d/all.list; grep -c ^baseurl /srv/all.repo; iptables -S | grep -c 192.0.2.9
        wc -l <~ops/.ssh/authorized_keys; update-alternatives --list hw | wc -l; debconf-show hw | wc -l
        grep -c ' install hw-lib' /var/log/dpkg.log";
    assert_eq!(lab.on("h1", counts).replace('\n', " "), "6 6 12 6 1 6 6 6 1");
}
