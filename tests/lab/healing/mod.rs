//! Pinning and healing.

mod breakage;
mod conditions;
mod controls;
mod faults;
mod later_runs;
mod owed;
mod pins;
mod repairs;
mod rerun;
mod rolling;
mod sources;

use crate::harness::Lab;

const CHECKS: &str = r#"$(hostwright-agent status --json | sed -n 's/.*"checks": \(.*\),/\1/p')"#;

/// `h1`, enrolled with no open port.
struct Host {
    lab: Lab,
}

impl Host {
    fn enrolled(variables: &str, heal_every: &str) -> Self {
        let host = Self { lab: Lab::up(1) };
        host.lab.inventory([("h1", variables)]);
        host.command(0, &["enroll", "all", "--no-listen", "--heal-every", heal_every]);
        host
    }

    /// `h1` to `hN`.
    fn fleet(count: usize, heal_every: &str) -> Self {
        let hosts = Self { lab: Lab::up(count) };
        let names = Vec::from_iter((1..=count).map(|number| format!("h{number}")));
        hosts.lab.inventory(names.iter().map(|name| (name.as_str(), "")));
        hosts.command(0, &["enroll", "all", "--no-listen", "--heal-every", heal_every]);
        names.iter().for_each(|name| hosts.lab.wait_until(name, &format!("[ {CHECKS} -gt 0 ]")));
        hosts
    }

    /// For a test that starts each check itself.
    fn without_timer(variables: &str) -> Self {
        let host = Self::enrolled(variables, "1d");
        host.lab.wait_until("h1", &format!("[ {CHECKS} -gt 0 ]"));
        host
    }

    /// Runs the controller, and returns its output.
    #[track_caller]
    fn command(&self, status: i32, arguments: &[&str]) -> String {
        let finished = self.lab.command(arguments).args(&["-i", "hosts.ini"]).finish();
        assert_eq!(finished.status, Some(status), "{arguments:?}:\n{}", finished.output);
        finished.output
    }

    /// `body` is the keys of a play, other than its hosts.
    fn write_play(&self, body: &str) {
        self.lab.write("play.yml", &format!("[{{hosts: all, gather_facts: false, {body}}}]"));
    }

    #[track_caller]
    fn run(&self, status: i32, body: &str, flags: &[&str]) -> String {
        self.write_play(body);
        self.command(status, &[&["run", "play.yml"], flags].concat())
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.lab.on("h1", script)
    }

    #[track_caller]
    fn heal_after(&self, script: &str) -> String {
        self.sh(&format!("{script}\nhostwright-agent heal now"))
    }

    fn wait_for_checks(&self, more: u32) {
        let so_far = self.sh(&format!("echo {CHECKS}"));
        self.lab.wait_until("h1", &format!("[ {CHECKS} -ge $(({so_far} + {more})) ]"));
    }
}

/// A task that installs a service with these lines.
fn unit(name: &str, lines: &str) -> String {
    format!(
        "{{name: Unit {name}, copy: {{dest: /etc/systemd/system/{name}.service, content: \"[Service]\\n{lines}\\n\"}}}}"
    )
}

#[track_caller]
fn assert_says(output: &str, expected: &[&str]) {
    for words in expected {
        assert!(output.contains(words), "no {words:?} in:\n{output}");
    }
}
