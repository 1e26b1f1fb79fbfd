//! A folder of `plays/`, and the test that every module which changes a host has to pass.

use std::fs;

use super::run::Finished;
use super::{Lab, effects, tests_path};

/// A file's change time moves with its content, owner and mode. Left out: the agent's own copy, and what any login
/// writes.
const FILES: &str = r"find /etc /opt /srv /home /root /usr /var /tmp -xdev \( -name .hostwright \
    -o -name 'systemd-private-*' -o -path /var/log/journal -o -path /var/lib/systemd -o -name 'wtmp*' \
    -o -name 'lastlog*' \) -prune -o -type d -printf '%p\t%m %u %g\n' -o -printf '%p\t%s %C@\n' | sort";

impl Lab {
    /// One host for `plays/NAME`: of the folder's `kind`, and after its `setup.sh`, if it has them.
    pub(crate) fn for_play(name: &str) -> Self {
        let read = |file: &str| fs::read_to_string(tests_path(&format!("lab/plays/{name}/{file}"))).ok();
        let lab = Self::of_kinds(&[read("kind").as_deref().map_or("debian", str::trim)]);
        if let Some(setup) = read("setup.sh") {
            lab.on("h1", &setup);
        }
        lab
    }

    /// A line for each file on a host, but for those under the `spared` paths.
    pub(crate) fn files(&self, host: &str, spared: &[&str]) -> String {
        self.on(host, "systemctl is-system-running --wait || true");
        let files = self.on(host, FILES);
        let kept = files.lines().filter(|line| !spared.iter().any(|path| line.starts_with(path)));
        kept.flat_map(|line| [line, "\n"]).collect()
    }

    /// Gives `run` the flags for a preview, and then those for a run. Both must have the same effects.
    #[track_caller]
    pub(crate) fn run_as_foreseen(&self, run: impl Fn(&[&str]) -> Finished) -> Finished {
        run(&["--check", "--report", "effects=foreseen"]).expect(0, &[]);
        let finished = run(&["--report", "effects=made"]).expect(0, &[]);
        effects::assert_foreseen(&self.read("foreseen"), &self.read("made"));
        finished
    }

    /// Runs `plays/NAME/converge.yml` on `h1` three times. Check mode must foretell each task of the first run with
    /// its effects, and touch nothing outside `spared`. Those must cover every file that changes, but for the paths in
    /// the folder's `by-programs`. In the first run every task must change something, unless its name begins
    /// with `Read`. In the second none may. With `APPLY_PLANS` set, the first run applies a saved plan.
    #[track_caller]
    pub(crate) fn assert_converges(&self, name: &str, spared: &[&str]) {
        let play = tests_path(&format!("lab/plays/{name}/converge.yml"));
        let run = |flags: &[&str]| {
            let finished = self.play_file(&play, [("h1", "")]).args(flags).finish();
            assert_eq!(finished.status, Some(0), "{flags:?}:\n{}", finished.output);
            finished
        };
        let applies_plan = std::env::var_os("APPLY_PLANS").is_some();
        let spared = &[spared, if applies_plan { &["/root/.local"] } else { &[] }].concat();
        self.write("before", &self.files("h1", spared));
        let preview = run(&["--check", "--diff", "--report", "effects=foreseen"]);
        self.write("after", &self.files("h1", spared));
        self.here("diff before after");

        let first = if applies_plan {
            self.command(&["plan", "-i", "hosts.ini", &play, "-o", "saved.plan"]).finish().expect(0, &[]);
            self.command(&["apply", "saved.plan", "--diff", "--report", "effects=made"]).finish().expect(0, &[])
        } else {
            run(&["--diff", "--report", "effects=made"])
        };
        // A task that is unknown still counts as what it would most likely be, so the recaps must agree.
        let foreseen = endings(&preview).into_iter().map(|(task, ending)| match ending {
            "unknown" if task.starts_with("Read") => (task, "ok"),
            "unknown" => (task, "changed"),
            _ => (task, ending),
        });
        let outputs = format!("{}\n{}", preview.output, first.output);
        assert_eq!((Vec::from_iter(foreseen), preview.recap("h1")), (endings(&first), first.recap("h1")), "{outputs}");
        assert!(first.recap("h1").contains("changed="), "{}", first.output);
        for (task, ending) in endings(&first) {
            let reads = task.starts_with("Read") || task.starts_with("Gathering Facts");
            assert!(reads || ending == "changed", "{task} did nothing:\n{}", first.output);
        }
        effects::assert_foreseen(&self.read("foreseen"), &self.read("made"));
        let by_programs = fs::read_to_string(tests_path(&format!("lab/plays/{name}/by-programs"))).unwrap_or_default();
        effects::assert_cover(&self.read("made"), [&self.read("before"), &self.files("h1", spared)], &by_programs);
        let second = run(&[]);
        assert!(!second.recap("h1").contains("changed="), "{}", second.output);
    }
}

/// Each task's name with how it ended, once for each item of a loop.
fn endings(run: &Finished) -> Vec<(&str, &str)> {
    let (mut task, mut endings) = ("", Vec::new());
    for line in run.output.lines() {
        if let Some(heading) = line.strip_prefix("TASK [").or_else(|| line.strip_prefix("RUNNING HANDLER [")) {
            task = heading.trim_end_matches(['*', ' ', ']']);
        }
        let ending = line.split_once(": [h1]").map(|(ending, _)| ending);
        endings.extend(ending.filter(|ending| !ending.contains(' ')).map(|ending| (task, ending)));
    }
    endings
}
