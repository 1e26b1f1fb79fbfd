//! Pinning and healing.

mod faults;
mod pins;
mod repairs;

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

#[track_caller]
fn assert_says(output: &str, expected: &[&str]) {
    for words in expected {
        assert!(output.contains(words), "no {words:?} in:\n{output}");
    }
}
