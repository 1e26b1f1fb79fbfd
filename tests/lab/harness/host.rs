//! An enrolled host, and short ways to run plays and scripts on it.

use super::Lab;

const CHECKS: &str = r#"$(hostwright-agent status --json | sed -n 's/.*"checks": \(.*\),/\1/p')"#;

/// Prints the copies that the healer's log names, for the repairs that match its argument.
pub(crate) const KEPT: &str =
    r#"kept() { sed -n "\\|$1|s/.*is kept as \([^;]*\).*/\1/p" /var/lib/hostwright/heal.log; }"#;

/// `h1`, enrolled with no open port.
pub(crate) struct Host {
    pub(crate) lab: Lab,
}

impl Host {
    pub(crate) fn enrolled(variables: &str, heal_every: &str) -> Self {
        let host = Self { lab: Lab::up(1) };
        host.lab.inventory([("h1", variables)]);
        host.command(0, &["enroll", "all", "--no-listen", "--heal-every", heal_every]);
        host
    }

    /// `h1` to `hN`.
    pub(crate) fn fleet(count: usize, heal_every: &str) -> Self {
        let hosts = Self { lab: Lab::up(count) };
        let names = Vec::from_iter((1..=count).map(|number| format!("h{number}")));
        hosts.lab.inventory(names.iter().map(|name| (name.as_str(), "")));
        hosts.command(0, &["enroll", "all", "--no-listen", "--heal-every", heal_every]);
        names.iter().for_each(|name| hosts.lab.wait_until(name, &format!("[ {CHECKS} -gt 0 ]")));
        hosts
    }

    /// For a test that starts each check itself.
    pub(crate) fn without_timer(variables: &str) -> Self {
        let host = Self::enrolled(variables, "1d");
        host.lab.wait_until("h1", &format!("[ {CHECKS} -gt 0 ]"));
        host
    }

    /// Runs the controller, and returns its output.
    #[track_caller]
    pub(crate) fn command(&self, status: i32, arguments: &[&str]) -> String {
        let finished = self.lab.command(arguments).args(&["-i", "hosts.ini"]).finish();
        assert_eq!(finished.status, Some(status), "{arguments:?}:\n{}", finished.output);
        finished.output
    }

    /// `body` is the keys of a play, other than its hosts.
    pub(crate) fn write_play(&self, body: &str) {
        self.lab.write("play.yml", &format!("[{{hosts: all, gather_facts: false, {body}}}]"));
    }

    #[track_caller]
    pub(crate) fn run(&self, status: i32, body: &str, flags: &[&str]) -> String {
        self.write_play(body);
        self.command(status, &[&["run", "play.yml"], flags].concat())
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        self.lab.on("h1", script)
    }

    #[track_caller]
    pub(crate) fn heal_after(&self, script: &str) -> String {
        self.sh(&format!("{script}\nhostwright-agent heal now"))
    }

    pub(crate) fn wait_for_checks(&self, more: u32) {
        let so_far = self.sh(&format!("echo {CHECKS}"));
        self.lab.wait_until("h1", &format!("[ {CHECKS} -ge $(({so_far} + {more})) ]"));
    }
}

/// A task that installs a service with these lines.
pub(crate) fn unit(name: &str, lines: &str) -> String {
    format!(
        "{{name: Unit {name}, copy: {{dest: /etc/systemd/system/{name}.service, content: \"[Service]\\n{lines}\\n\"}}}}"
    )
}

#[track_caller]
pub(crate) fn assert_says(output: &str, expected: &[&str]) {
    for words in expected {
        assert!(output.contains(words), "no {words:?} in:\n{output}");
    }
}
