//! Random playbooks of the reversible modules are run, undone, and brought back by undoing the undo.
//!
//! Each seed has two: the first gives the second something to change and to remove. Undoing both leaves the host fresh
//! for the next seed. `SEED` is the first seed, and `SEEDS` their number.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::snapshot::{Snapshot, run, undo};
use crate::harness::Lab;

const SET_UP: &str = r#"
mkdir -p /srv/t/a /srv/t/tree/in /srv/bound /srv/parts/pack/sub /usr/local/lib/systemd/system; cd /srv
for file in t/f0 t/f1 t/a/f t/tree/in/f t/tree/g bound/f parts/pack/one parts/pack/sub/two; do echo "a=$file" >$file; done
ln -s f0 t/l0; ln -s ../g t/tree/in/link; chmod 640 t/tree/g; setfacl -m u:ops:r t/tree/in/f; cp /bin/true t/program
tar -C parts -czf pack0.tgz pack; echo more >parts/pack/one; echo new >parts/pack/three; tar -C parts -czf pack1.tgz pack
echo v=0 >/etc/app.conf; touch /opt/kept
printf '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\nAlias=lazy.service\n' \
    >/usr/local/lib/systemd/system/idle.service
systemctl daemon-reload
groupadd -g 3000 old; useradd -m -u 3000 -G old -p '$6$old' u0; echo notes >/home/u0/notes
iptables -A INPUT -p tcp --dport 1 -j ACCEPT
if [ -e /etc/debian_version ]; then
    /share/samples/use apt
    systemctl start firewalld; firewall-cmd -q --add-port=8005/tcp
else
    /share/samples/use dnf; rpm --import /share/keys/lab.asc
fi"#;
const HANDLERS: &str = "{name: Restart, systemd: {name: app, state: restarted, daemon_reload: true}}, \
    {name: Reload, service: {name: app, state: reloaded}}";
const FILES: [&str; 8] = ["f0", "f1", "f2", "a/f", "a/new", "tree/g", "tree/in/f", "pack/one"];
const FOLDERS: [&str; 5] = ["a", "tree", "tree/in", "b/c", "pack"];
const USERS: [&str; 3] = ["u0", "u1", "u2"];

struct Author {
    random: Rng,
    has_apt: bool,
}

impl Author {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    /// A task may fail, as for a user who does not exist. What it did until then has to go back too.
    fn playbook(&mut self) -> String {
        let tasks = Vec::from_iter((0..self.random.u8(4..10)).map(|_| self.tasks()));
        format!("ignore_errors: true, handlers: [{HANDLERS}], tasks: [\n{}]", tasks.join(",\n"))
    }

    fn tasks(&mut self) -> String {
        match self.random.u8(..20) {
            0..=6 => self.file(),
            7..=9 => self.unit(),
            10..=12 => self.account(),
            13 | 14 => self.package(),
            15 => self.sysctl(),
            16 | 17 => self.mount(),
            _ => self.firewall(),
        }
    }

    fn file(&mut self) -> String {
        let [file, folder] = [self.pick(&FILES), self.pick(&FOLDERS)].map(|path| format!("/srv/t/{path}"));
        let attributes = self.pick(&["", ", mode: '0600'", ", mode: '2750', group: ops", ", owner: ops"]);
        let (n, key, state) =
            (self.random.u8(..4), self.pick(&["a", "b"]), self.pick(&["present", "present", "absent"]));
        let module = match self.random.u8(..16) {
            0 | 1 => format!("copy: {{dest: {file}, content: \"a={n}\\n\"{attributes}}}"),
            2 => format!(
                "lineinfile: {{path: {file}, regexp: '^{key}=', line: {key}={n}, create: true, state: {state}}}"
            ),
            3 => format!("blockinfile: {{path: {file}, block: 'n={n}', create: true{attributes}}}"),
            4 => format!("ini_file: {{path: {file}, section: s, option: {key}, value: '{n}', state: {state}}}"),
            5 => format!("replace: {{path: {file}, regexp: '=', replace: '={n}'}}"),
            6 => format!("file: {{path: {folder}, state: directory, recurse: {}{attributes}}}", n < 2),
            7 => format!("file: {{path: {}, state: absent}}", if n < 2 { file } else { folder }),
            8 => format!("file: {{path: /srv/t/{}, state: link, src: {file}, force: true}}", self.pick(&["l0", "l1"])),
            9 => format!("copy: {{remote_src: true, src: /srv/parts/pack/, dest: {folder}/}}"),
            10 | 11 => {
                format!("unarchive: {{remote_src: true, src: /srv/pack{}.tgz, dest: /srv/t{attributes}}}", n % 2)
            }
            12 => format!("archive: {{path: {folder}, dest: /srv/t/packed.tgz, remove: {}}}", n < 2),
            13 => format!(
                "acl: {{path: {folder}, entry: 'user:ops:rwx', state: present, recursive: true, default: {}}}",
                n < 2
            ),
            14 => format!("capabilities: {{path: /srv/t/program, capability: cap_kill+ep, state: {state}}}"),
            _ => format!("assemble: {{src: /srv/parts/pack, dest: {file}{attributes}}}"),
        };
        format!("{{{module}}}")
    }

    /// `app` says what it has read, and whatever changes its files notifies a handler.
    fn unit(&mut self) -> String {
        let (n, state, enabled) =
            (self.random.u8(..4), self.pick(&["started", "stopped", "restarted"]), self.random.bool());
        let read = format!("sh -c 'echo {n} | cat - /etc/app.conf >/run/seen/app'");
        let unit = format!(
            "[Service]\\nRuntimeDirectory=seen\\nExecStartPre={read}\\nExecReload={read}\\nExecStart=sleep infinity\\n\
             [Unit]\\nStartLimitIntervalSec=0\\n[Install]\\nWantedBy=multi-user.target\\n"
        );
        let install = format!(
            "{{copy: {{dest: /etc/systemd/system/app.service, content: \"{unit}\"}}, notify: Restart}}, \
             {{systemd: {{daemon_reload: true}}}}"
        );
        match self.random.u8(..6) {
            0 | 1 => format!("{install}, {{systemd: {{name: app, state: {state}, enabled: {enabled}}}}}"),
            2 | 3 => {
                let handler = self.pick(&["Restart", "Reload"]);
                format!("{{copy: {{dest: /etc/app.conf, content: v={n}}}, notify: {handler}}}")
            }
            4 => format!("{{systemd: {{name: idle, masked: false, state: {state}, enabled: {enabled}}}}}"),
            _ => "{systemd: {name: idle, state: stopped, masked: true}}".into(),
        }
    }

    fn account(&mut self) -> String {
        let (user, n, state) = (self.pick(&USERS), self.random.u8(..4), self.pick(&["present", "present", "absent"]));
        let settings = self.pick(&[
            "shell: /bin/bash, comment: 'A B'",
            "groups: [old, ops]",
            "groups: [], password: '$6$new'",
            "groups: [g1], append: true",
            "password: '$6$other', password_lock: true, password_expire_max: 90",
            "expires: 2000000000, create_home: false",
            "system: true, group: old",
            "generate_ssh_key: true, ssh_key_type: ed25519",
        ]);
        let module = match self.random.u8(..10) {
            0..=3 => format!("user: {{name: {user}, {settings}}}"),
            4 => format!("user: {{name: {user}, state: absent, remove: {}}}", n < 2),
            5 => format!("user: {{name: {user}, uid: 31{n}{}}}", &user[1..]),
            6 => format!("user: {{name: {user}, home: /home/{user}-{n}, move_home: true}}"),
            7 => format!("group: {{name: {}, gid: 320{n}, state: {state}}}", self.pick(&["old", "g1", "u1"])),
            8 => format!("authorized_key: {{user: {user}, key: 'ssh-ed25519 AAAA{n}', state: {state}}}"),
            _ if self.has_apt => {
                let user = self.pick(&["root", "ops"]);
                format!("cron: {{user: {user}, name: job{}, job: 'true {n}', state: {state}}}", n % 2)
            }
            _ => format!("cron: {{cron_file: lab, user: ops, name: job, job: 'true {n}', state: {state}}}"),
        };
        format!("{{{module}}}")
    }

    fn package(&mut self) -> String {
        let (module, older) = if self.has_apt { ("apt", "hw-one=1.0-1") } else { ("dnf", "hw-one-1.0") };
        let (name, purge) = (self.pick(&["hw-one", "hw-app", "hw-lib", "needy"]), self.has_apt && self.random.bool());
        let arguments = match self.random.u8(..7) {
            0 | 1 => format!("name: {name}"),
            2 => format!("name: {older}, allow_downgrade: true"),
            3 => "name: [hw-one, hw-app], state: latest".into(),
            4 if self.has_apt => return format!("{{dpkg_selections: {{name: {name}, selection: hold}}}}"),
            _ => format!("name: {name}, state: absent, autoremove: true{}", if purge { ", purge: true" } else { "" }),
        };
        format!("{{{module}: {{{arguments}}}}}")
    }

    fn sysctl(&mut self) -> String {
        let (name, value) = match self.random.u8(..4) {
            0 => ("net.ipv4.ip_forward", self.pick(&["0", "1"])),
            1 => ("net.ipv4.conf.all.accept_redirects", self.pick(&["0", "1"])),
            2 => ("net.ipv4.ip_local_port_range", self.pick(&["20000 60000", "30000 50000"])),
            _ => ("net.core.somaxconn", self.pick(&["1000", "2000"])),
        };
        let how = self.pick(&["", ", reload: false", ", sysctl_set: true", ", state: absent"]);
        format!("{{sysctl: {{name: {name}, value: '{value}', sysctl_file: /etc/sysctl.d/lab.conf{how}}}}}")
    }

    /// Only the mount that gets no files is ever unmounted, since they would be lost by the run itself.
    fn mount(&mut self) -> String {
        let (n, state) = (self.random.u8(1..4), self.pick(&["mounted", "mounted", "present", "unmounted", "absent"]));
        let flags = self.pick(&["", ",nosuid", ",noexec,noatime"]);
        let tmpfs = format!("src: tmpfs, fstype: tmpfs, opts: 'size={n}m{flags}'");
        match self.random.u8(..4) {
            0 => format!("{{mount: {{path: /srv/m/empty, {tmpfs}, state: {state}}}}}"),
            1 => format!(
                "{{mount: {{path: /srv/m/bind, src: /srv/bound, fstype: none, opts: 'bind{flags}', state: {state}}}}}"
            ),
            2 => format!("{{mount: {{path: /srv/full, {tmpfs}, state: mounted}}}}"),
            _ => format!("{{copy: {{dest: /srv/full/in/, src: /srv/t/f{}, remote_src: true}}}}", n % 2),
        }
    }

    fn firewall(&mut self) -> String {
        let (n, state) = (self.random.u8(1..4), self.pick(&["present", "present", "absent"]));
        let chain = self.pick(&["INPUT", "INPUT", "OWN"]);
        match self.random.u8(if self.has_apt { 0..8 } else { 0..5 }) {
            0..=2 => format!(
                "{{iptables: {{chain: {chain}, chain_management: true, protocol: tcp, destination_port: '{n}', jump: ACCEPT, \
                 action: {}, state: {state}{}}}}}",
                self.pick(&["append", "insert"]),
                self.pick(&["", ", comment: 'a \"b\"'", ", ip_version: both"])
            ),
            3 => format!("{{iptables: {{chain: FORWARD, policy: {}}}}}", self.pick(&["DROP", "ACCEPT"])),
            4 => format!("{{iptables: {{flush: true{}}}}}", self.pick(&["", ", chain: INPUT"])),
            _ => format!(
                "{{firewalld: {{{}, state: {}{}}}}}",
                self.pick(&[
                    "port: 8005/tcp",
                    "port: 8000-8010/tcp",
                    "service: http",
                    "service: dhcpv6-client",
                    "source: 192.0.2.0/24, zone: dmz",
                    "rich_rule: 'rule family=ipv4 source address=192.0.2.1 drop'",
                ]),
                self.pick(&["enabled", "enabled", "disabled"]),
                self.pick(&["", ", permanent: true", ", permanent: true, immediate: true"])
            ),
        }
    }
}

/// The id in the name of the newest journal. Asking `history` would add a fifth to the test's time.
fn newest(lab: &Lab) -> String {
    lab.on("h1", "ls /var/lib/hostwright/history/journals 2>/dev/null | tail -n1 | cut -d- -f2")
}

/// Returns how many tasks changed something.
fn go_both_ways(lab: &Lab, fresh: &Snapshot, author: &mut Author) -> usize {
    let mut changed = 0;
    // The run's id, unless it has left the host as it found it.
    let mut play = |before: &str| {
        let playbook = author.playbook();
        println!("{playbook}");
        let ran = run(lab, &playbook).expect(0, &[]);
        changed += ran.output.matches("\nchanged: ").count();
        (Some(newest(lab)).filter(|id| id != before), Snapshot::of(lab))
    };
    let take_back = |flags: &[&str], state: &Snapshot| {
        let undone = undo(lab, flags).expect(0, &[]);
        assert!(!undone.output.contains("cannot be reversed"), "{}", undone.output);
        state.assert_is_back(lab, &undone);
    };
    let start = newest(lab);
    let (first, earlier) = play(&start);
    let (second, later) = play(first.as_ref().unwrap_or(&start));
    if earlier.differences(&later).is_empty() {
        second.iter().for_each(|id| take_back(&["--run", id], &earlier));
    } else {
        assert!(second.is_some(), "the history lacks the second run");
        [&earlier, &later, &earlier].into_iter().for_each(|state| take_back(&[], state));
    }
    match first {
        Some(id) => take_back(&["--run", &id], fresh),
        None => assert_eq!(fresh.differences(&earlier), [""; 0], "the history lacks the first run"),
    }
    changed
}

/// Every fifth seed has a host with dnf.
fn try_seeds(usual_count: u64) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count) = (setting("SEED", 1), setting("SEEDS", usual_count));
    let (mut hosts, mut changed, mut wrong) = ([None, None], 0, Vec::new());
    for seed in first..first + count {
        println!("seed {seed}");
        let mut author = Author { random: Rng::with_seed(seed), has_apt: seed % 5 != 0 };
        let host = &mut hosts[usize::from(author.has_apt)];
        let (lab, fresh) = host.get_or_insert_with(|| {
            let lab = Lab::of_kinds(&[if author.has_apt { "ubuntu" } else { "rocky" }]);
            lab.inventory([("h1", "")]);
            lab.on("h1", "systemctl is-system-running --wait || true");
            lab.on("h1", SET_UP);
            let fresh = Snapshot::of(&lab);
            (lab, fresh)
        });
        match catch_unwind(AssertUnwindSafe(|| go_both_ways(lab, fresh, &mut author))) {
            Ok(count) => changed += count,
            Err(_) => {
                assert!(std::env::var_os("KEEP").is_none(), "seed {seed} fails");
                wrong.push(seed);
                *host = None;
            }
        }
    }
    assert!(wrong.is_empty(), "these seeds fail: {wrong:?}");
    println!("{count} seeds: {changed} tasks that changed something went back");
    assert!(changed as u64 >= count);
}

#[test]
fn a_few_random_playbooks_go_both_ways() {
    try_seeds(2);
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn many_random_playbooks_go_both_ways() {
    try_seeds(200);
}
