//! A change on trial. Before it is made, systemd is given a script that undoes it, after a time or after a reboot.
//! So the undo needs neither the controller nor the agent. A verdict over a new connection calls it off.
//!
//! The state is the ending of one file, `pending`, `undoing` or `undone`. Whoever moves or removes `pending` decides.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hostwright_proto as proto;

use crate::Context;
use crate::driver::{Query, Report};
use crate::failure::{Attempt, Failure, Result, refuse};
use crate::host::config_file::{ConfigFile, with_mode};
use crate::host::step::Step;
use crate::host::wait;

const WINDOW: RangeInclusive<u32> = 5..=300;
const FOLDER: &str = "/var/lib/hostwright-firewall";
const UNITS: &str = "/etc/systemd/system";
const UNDO_LIMIT: Duration = Duration::from_secs(120);

pub(super) struct Trial<'a>(&'a str);

impl<'a> Trial<'a> {
    pub(super) fn named(name: &'a str) -> Result<Self> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric()) {
            refuse!("'{name}' cannot name a change to the firewall");
        }
        Ok(Self(name))
    }

    fn file(&self, state: &str) -> PathBuf {
        Path::new(FOLDER).join(format!("{}.{state}", self.0))
    }

    /// The script, a unit that runs it, and that unit's link. systemd finds those at the next boot, with no reload.
    fn means(&self) -> [String; 3] {
        let unit = format!("hostwright-firewall-undo-{}-at-boot.service", self.0);
        [
            format!("{FOLDER}/{}.sh", self.0),
            format!("{UNITS}/{unit}"),
            format!("{UNITS}/multi-user.target.wants/{unit}"),
        ]
    }

    /// The seconds count from [`Self::finish_changes`], or from the end of this process.
    pub(super) fn begin(&self, undo: &[Step], seconds: u32, context: &Context) -> Result<()> {
        let (name, agent, [script, unit, link]) = (self.0, std::process::id(), self.means());
        let steps: String = undo.iter().map(|step| format!("{} || touch {name}.faulty\n", step.line())).collect();
        let commands = format!(
            "cd {FOLDER} || exit\n\
             if [ \"$1\" = later ]; then\n\
             \x20   while [ -e {name}.busy ] && [ -e /proc/{agent} ]; do sleep 1; done\n\
             \x20   n=0; while [ -e {name}.pending ] && [ $n -lt {seconds} ]; do sleep 1; n=$((n + 1)); done\n\
             fi\n\
             [ \"$1\" != again ] || mv {name}.undoing {name}.pending 2>/dev/null\n\
             mv {name}.pending {name}.undoing 2>/dev/null || exit 0\n\
             echo 'no new connection confirmed the change to the firewall: undoing it'\n\
             {steps}\
             rm -f {link} {unit} {script} {name}.busy\n\
             mv {name}.undoing {name}.undone\n"
        );
        let settings = format!(
            "[Unit]\nDescription=Undo an unconfirmed change to the firewall\nAfter=firewalld.service nftables.service NetworkManager.service\n\
             [Service]\nExecStart=/bin/sh {script} again\n"
        );
        let armed = || {
            write(script.as_ref(), &commands, context)?;
            write(unit.as_ref(), &settings, context)?;
            Path::new(&link).parent().into_iter().try_for_each(fs::create_dir_all).cannot("make", &link)?;
            std::os::unix::fs::symlink(&unit, &link).cannot("make", &link)?;
            write(&self.file("busy"), "", context)?;
            write(&self.file("pending"), "", context)?;
            let start =
                Step::new("systemd-run --quiet --collect").arg(format!("--unit=hostwright-firewall-undo-{name}"));
            start.args(["/bin/sh", &script, "later"]).check(context).map(drop)
        };
        armed().inspect_err(|_| {
            self.keep();
            self.tidy();
        })
    }

    pub(super) fn finish_changes(&self) {
        let _ = fs::remove_file(self.file("busy"));
    }

    /// Calls the undo off, unless it has begun.
    fn keep(&self) {
        if fs::remove_file(self.file("pending")).is_ok() {
            self.tidy();
        }
    }

    fn tidy(&self) {
        self.finish_changes();
        let _ = self.means().map(fs::remove_file);
    }

    /// Undoes a change that could not be finished, and adds to the failure how that went.
    pub(super) fn abandon(&self, failure: Failure, context: &Context) -> Failure {
        match self.undo(context) {
            Ok(_) => format!("{}. The task's earlier steps are undone", failure.msg).into(),
            Err(second) => format!("{}; and {}", failure.msg, second.msg).into(),
        }
    }

    fn undo(&self, context: &Context) -> Result<bool> {
        if self.file("pending").exists() {
            Step::new("sh").arg(&self.means()[0]).run(context)?;
        }
        self.is_undone(context)
    }

    /// Waits for an undo that has begun, and forgets the trial.
    fn is_undone(&self, context: &Context) -> Result<bool> {
        wait_while(|| self.file("undoing").exists(), UNDO_LIMIT, context)?;
        let [is_undone, is_faulty] = ["undone", "faulty"].map(|state| fs::remove_file(self.file(state)).is_ok());
        let _ = fs::remove_dir(FOLDER);
        if is_faulty {
            refuse!(
                "the host could undo only a part of the change to its firewall: \
                 see `journalctl --unit 'hostwright-firewall-undo*'`"
            );
        }
        Ok(is_undone)
    }
}

pub(super) fn check_window(seconds: u32) -> Result<()> {
    if !WINDOW.contains(&seconds) {
        refuse!("undo_after must be from {} to {} seconds", WINDOW.start(), WINDOW.end());
    }
    Ok(())
}

/// What an earlier run left on trial is about to be undone, and so must not pass for the host's state.
pub(super) fn await_others(context: &Context) -> Result<()> {
    let is_open = |file: fs::DirEntry| file.path().extension().is_some_and(|end| end == "pending" || end == "undoing");
    let any_is_open = || fs::read_dir(FOLDER).into_iter().flatten().flatten().any(is_open);
    if any_is_open() {
        context.link.notice("waiting for an earlier change to the firewall to be confirmed or undone");
    }
    wait_while(any_is_open, Duration::from_secs((*WINDOW.end()).into()) + UNDO_LIMIT, context)
}

fn wait_while(holds: impl Fn() -> bool, limit: Duration, context: &Context) -> Result<()> {
    let start = Instant::now();
    while holds() {
        if start.elapsed() > limit {
            refuse!(
                "a change to the firewall is neither confirmed nor undone: run `sh {FOLDER}/*.sh again` on the host"
            );
        }
        wait::sleep(wait::TICK, context)?;
    }
    Ok(())
}

fn write(path: &Path, text: &str, context: &Context) -> Result<()> {
    let changes = ConfigFile::observe(path, Some(&with_mode(0o644)), context)?.write(text)?;
    changes.iter().try_for_each(|change| change.apply(context).map(drop))
}

/// It is a query so that it takes no lock, which the run's first connection holds.
impl Query for proto::ZoneVerdict {
    type Returns = proto::FirewallZoneResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let trial = Trial::named(&self.trial)?;
        report.returns.undone = Some(if self.undo {
            wait_while(|| trial.file("busy").exists(), UNDO_LIMIT, context)?;
            trial.undo(context)?
        } else {
            trial.keep();
            trial.is_undone(context)?
        });
        Ok(())
    }
}
