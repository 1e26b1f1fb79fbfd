//! Seeded faults in the middle of runs, pins, repairs and undos. `FAULTS` says how many must strike, and `SEED` which.
//!
//! A run that was struck is then undone.

use std::collections::BTreeMap;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::harness::{Finished, Lab, Run, Running};

const FILES: u32 = 6;
const WORDS: u32 = 20_000;
/// The managed files and the agent's state share a small disk. Without udev, fstab would not mount it at boot.
const DISK: &str = "mkfs.ext4 -q -m 0 DISK; mkdir -p /srv/disk /srv/d /var/lib/hostwright; touch /srv/steps
    printf '%s\\n' [Unit] 'Before=ssh.service hostwright-agent.service' [Install] WantedBy=multi-user.target \\
        [Service] Type=oneshot RemainAfterExit=yes 'ExecStart=mount DISK /srv/disk' \\
        'ExecStart=mkdir -p -m 700 /srv/disk/d /srv/disk/state' 'ExecStart=mount --bind /srv/disk/d /srv/d' \\
        'ExecStart=mount --bind /srv/disk/state /var/lib/hostwright' >/etc/systemd/system/disk.service
    systemctl -q enable --now disk";
const MEND: &str = "rm -f /srv/disk/filler
    for folder in /srv/d /var/lib/hostwright; do mount -o remount,bind,rw $folder; done
    systemctl reset-failed; systemctl start ssh hostwright-agent";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    Run,
    Pin,
    Repair,
    Undo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillAgent,
    KillController,
    KillSshd,
    CutLink,
    DelayLink,
    Reboot,
    FillDisk,
    ReadOnly,
    ExpireCertificate,
}

impl Fault {
    /// A script that succeeds if it has struck.
    fn on_the_host(self) -> Option<&'static str> {
        Some(match self {
            // With its handler, which would otherwise finish by itself.
            Self::KillAgent => "pkill -KILL -f '^[^ ]*(hostwright-agen[t]|self/ex[e])|sleep 0.3; ca[t]'",
            Self::KillSshd => "pkill -KILL sshd",
            Self::FillDisk => "! cat /dev/zero 2>/dev/null >/srv/disk/filler",
            // The kernel refuses while a file there is open for writing.
            Self::ReadOnly => {
                "shut() { timeout 2 sh -c \"until mount -o remount,bind,ro $1 2>/dev/null; do :; done\"; }
                 shut /srv/d && { shut /var/lib/hostwright || :; }"
            }
            Self::ExpireCertificate => {
                "cp /root/expired.pem /etc/hostwright/host.pem; systemctl restart hostwright-agent"
            }
            _ => return None,
        })
    }
}

struct Trial {
    lab: Lab,
    /// What the files hold.
    version: u32,
}

fn play() -> String {
    let step = |number| {
        format!(
            "{{shell: 'echo {{{{ run }}}}-{number} >>/srv/steps; sleep 0.03'}},
             {{copy: {{content: \"{{{{ (v ~ ' ') * {WORDS} }}}}\", dest: /srv/d/{number}}}, notify: Note}},"
        )
    };
    let handler = "{name: Note, shell: sleep 0.3; cat /srv/d/* | cksum >/srv/seen, tags: [heal]}";
    format!(
        "[{{hosts: all, gather_facts: false, handlers: [{handler}], tasks: [{}]}}]",
        String::from_iter((1..=FILES).map(step))
    )
}

impl Trial {
    fn new() -> Self {
        let lab = Lab::up(1);
        lab.on("h1", &DISK.replace("DISK", &lab.hosts(&["disk", "h1", "24M"])));
        lab.sshd("h1", "");
        lab.ssh_config("ServerAliveInterval 5");
        lab.inventory([("h1", "")]);
        lab.write("play.yml", &play());
        lab.enroll(&["--heal-every", "1d", "--valid-for", "1d"]);
        // This renews it, with one that may expire before or after the connection is proved.
        lab.enroller(&["--valid-for", "100ms"]).finish();
        lab.on("h1", "sleep 2; cp /etc/hostwright/host.pem /root/expired.pem");
        lab.enroll(&[]);
        let trial = Self { lab, version: 1 };
        trial.run("first", "ssh", true).finish().expect(0, &[]);
        trial
    }

    fn sh(&self, script: &str) -> String {
        self.lab.on("h1", script)
    }

    fn run(&self, name: &str, transport: &str, pins: bool) -> Run<'_> {
        let variables = format!("v={} run={name}", self.version);
        let run = self.lab.controller(&["-i", "hosts.ini", "play.yml", "-c", transport, "-e", &variables]);
        run.args(if pins { &["--pin", "base"] } else { &[] })
    }

    fn undo(&self, id: &str, transport: &str) -> Run<'_> {
        self.lab.command(&["undo", "all", "--run", id, "-i", "hosts.ini", "-c", transport])
    }

    /// The id of the first operation since the history was cleared.
    fn recorded(&self) -> String {
        self.sh("ls /var/lib/hostwright/history/journals 2>/dev/null | head -n1 | cut -d- -f2")
    }

    /// Afterwards the files have this version, the handler has read them, and the healer agrees.
    fn assert_undoes(&self, id: &str, transport: &str, version: u32, has_handler: bool) {
        let said = self.undo(id, transport).finish().expect(0, &[]).output;
        self.sh("hostwright-agent heal now; hostwright-agent status");
        assert_eq!(self.versions(), [version; FILES as usize], "{said}");
        assert!(!has_handler || self.lab.holds("h1", "cat /srv/d/* | cksum | cmp - /srv/seen"), "{said}");
    }

    /// The version in each file, which must be whole.
    fn versions(&self) -> Vec<u32> {
        let runs = self.sh("for file in /srv/d/*; do tr ' ' '\\n' <$file | uniq -c | xargs; done");
        let version = |line: &str| line.strip_prefix(&format!("{WORDS} ")).and_then(|rest| rest.parse().ok());
        let versions = Vec::from_iter(runs.lines().filter_map(version));
        assert_eq!(versions.len(), FILES as usize, "a file is torn or gone:\n{runs:.2000}");
        versions
    }

    /// What tells a file from one that has taken its place.
    fn identities(&self) -> Vec<String> {
        self.sh("stat -c '%i %w' /srv/d/*").lines().map(Into::into).collect()
    }

    /// Says whether it struck.
    fn strike(&self, fault: Fault, running: &Running) -> bool {
        let lab = &self.lab;
        match fault {
            Fault::KillController => running.signal(Signal::SIGKILL),
            Fault::CutLink => drop((lab.hosts(&["cut", "h1"]), lab.here("sleep 1"), lab.hosts(&["mend", "h1"]))),
            Fault::DelayLink => drop(lab.hosts(&["delay", "40+20"])),
            Fault::Reboot => drop(lab.hosts(&["reboot", "h1"])),
            _ => return fault.on_the_host().is_some_and(|script| lab.holds("h1", script)),
        }
        true
    }

    fn mend(&self, fault: Fault) {
        self.sh(MEND);
        match fault {
            Fault::DelayLink => drop(self.lab.hosts(&["delay", "0"])),
            Fault::ExpireCertificate => {
                let status = || self.lab.command(&["status", "-i", "hosts.ini", "-c", "agent"]).finish().output;
                assert!(crate::harness::eventually(|| status().contains("has an expired certificate")));
                self.lab.enroll(&[]);
            }
            _ => {}
        }
        // What was under way may finish, and must.
        self.sh("timeout 120 flock /run/hostwright/lock true");
        self.lab.wait_until("h1", "ss -Hltn sport 7440 | grep . && ss -Hltn sport 22 | grep .");
    }

    /// Says whether the fault came while the work was under way.
    fn round(&mut self, number: u32, work: Work, fault: Fault, rng: &mut fastrand::Rng) -> bool {
        let transport = if fault == Fault::KillSshd || rng.bool() { "ssh" } else { "agent" };
        // The disk is small.
        self.sh("flock /run/hostwright/lock rm -rf /var/lib/hostwright/history");
        let old = match work {
            Work::Repair => 0,
            Work::Run | Work::Pin => self.version,
            Work::Undo => self.version + 1,
        };
        self.version += u32::from(work != Work::Repair);
        if work == Work::Undo {
            self.run(&format!("undone{number}"), transport, true).finish().expect(0, &[]);
            self.version -= 1;
        }
        // Before the drift, which a timed check may repair at once.
        let identities = self.identities();
        if work == Work::Repair {
            self.sh(&format!(
                "for file in /srv/d/*; do yes 0 | head -n {WORDS} | tr '\\n' ' ' >$file; done; rm /srv/seen"
            ));
        }
        let mut running = match work {
            Work::Repair => self.lab.command(&["heal", "now", "all", "-i", "hosts.ini", "-c", transport]).start(),
            Work::Undo => self.undo(&self.recorded(), transport).start(),
            Work::Run | Work::Pin => self.run(&format!("struck{number}"), transport, work == Work::Pin).start(),
        };
        let last = if work == Work::Undo { 1 } else { FILES };
        let is_new = |file| format!("{{ read -n 20 -d ' ' word </srv/d/{file}; [ \\$word = {} ]; }}", self.version);
        // A pin is made after the last file and the handler.
        let is_late = work == Work::Pin && rng.bool();
        let (file, wait) = if is_late { (FILES, rng.u64(250..450)) } else { (rng.u32(1..=FILES), rng.u64(0..40)) };
        let has_struck = match fault.on_the_host().filter(|_| !is_late && rng.bool()) {
            // From the host itself, as soon as a file is being written.
            Some(script) => {
                let draft = "find /proc/[0-9]*/fd -lname '/srv/d/#*' 2>/dev/null | grep -q .";
                let watch = format!("until {draft}; do ! {} || exit 1; done", is_new(last));
                self.lab.holds("h1", &format!("timeout 120 bash -c \"{watch}\" || exit; {script}"))
            }
            None => {
                self.sh(&format!("timeout 120 bash -c \"until {}; do sleep 0.004; done\"", is_new(file)));
                std::thread::sleep(Duration::from_millis(wait));
                !running.has_ended() && self.strike(fault, &running)
            }
        };
        let Finished { status, output } = running.finish();
        assert!(!output.contains("panicked"), "{output}");
        if has_struck {
            self.mend(fault);
        }

        let left = self.versions();
        assert!(left.iter().all(|version| [old, self.version].contains(version)), "{left:?}\n{output}");
        let is_success = status == Some(0) && !output.contains(" open:");
        assert!(!is_success || !left.contains(&old), "a success that is none: {left:?}\n{output}");
        for ((version, before), after) in left.iter().zip(identities).zip(self.identities()) {
            assert!(*version == old || before != after, "a file was written in place");
        }
        assert_eq!(self.sh("sort /srv/steps | uniq -d"), "", "a command ran twice");
        // For all that the healer knows, its handler has killed sshd. So it is right to take that repair back.
        if fault == Fault::KillSshd
            && self.lab.holds("h1", "hostwright-agent heal now 2>&1 | grep 'after its repair ssh.service'")
        {
            println!("the repair was taken back");
            self.sh("hostwright-agent heal resume --suspended");
        }
        let is_healed = || self.lab.holds("h1", "hostwright-agent heal now || [ $? = 10 ]");
        assert!(crate::harness::eventually(is_healed), "{}", self.sh("hostwright-agent status || :"));
        if work == Work::Repair {
            assert_eq!(self.versions(), [self.version; FILES as usize], "the repair is not finished\n{output}");
            self.sh("cat /srv/d/* | cksum | cmp - /srv/seen");
        } else {
            let undone = left.iter().zip(self.versions()).any(|(left, now)| *left == self.version && now == old);
            assert!(!undone, "the healer undid a run: {left:?}\n{output}");
        }
        let id = self.recorded();
        if work == Work::Undo {
            self.assert_undoes(&id, transport, self.version, true);
        } else if work != Work::Repair && !output.contains("this change cannot be undone") {
            assert!(!id.is_empty() || !left.contains(&self.version), "a change is not on record\n{output}");
            if !id.is_empty() {
                self.assert_undoes(&id, transport, old, is_success);
            }
        }
        self.run(&format!("next{number}"), transport, true).finish().expect(0, &["pinned: [h1]"]);
        assert_eq!(self.versions(), [self.version; FILES as usize]);
        self.sh("hostwright-agent heal now; hostwright-agent status");
        assert_eq!(self.sh("find /srv/d -name '.hostwright-*'"), "", "the next run left these");
        has_struck
    }
}

#[test]
fn no_fault_loses_anything() {
    use Fault::*;
    let setting = |name, usual| std::env::var(name).map_or(usual, |given| given.parse().unwrap());
    let faults =
        [KillAgent, KillController, KillSshd, CutLink, DelayLink, Reboot, FillDisk, ReadOnly, ExpireCertificate];
    let (wanted, mut rng) = (setting("FAULTS", faults.len() as u64), fastrand::Rng::with_seed(setting("SEED", 1)));
    let mut trial = Trial::new();

    let (mut struck, mut count) = (BTreeMap::<_, u32>::new(), 0);
    for number in 0.. {
        let work = [Work::Run, Work::Pin, Work::Repair, Work::Undo][rng.usize(..4)];
        let fault = faults[count % faults.len()];
        println!("round {number}: {fault:?} during a {work:?}");
        if trial.round(number, work, fault, &mut rng) {
            *struck.entry((fault, work)).or_default() += 1;
            count += 1;
        }
        assert!(u64::from(number) < 10 * wanted, "the faults keep coming too late");
        if count as u64 == wanted {
            break;
        }
    }
    println!("{count} faults: {struck:?}");
}
