//! Random playbooks, drift and later runs on twin hosts. One twin gets a check, and the other a rerun.
//!
//! `SEED` is the first seed, and `SEEDS` their number.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;

use fastrand::Rng;

use super::{Host, unit};

const TWINS: [&str; 2] = ["h1", "h2"];
const SET_UP: &str = "systemctl stop app 2>/dev/null || :; rm -rf /srv/* /etc/systemd/system/app.service
    systemctl daemon-reload; mkdir -p /srv/parts /etc/ansible/facts.d; echo 1 >/etc/ansible/facts.d/n.fact
    for name in source0 source1 parts/a; do echo \"a=$name\" >/srv/$name; done";
/// A line for each thing: its name, a tab, and its state.
const STATE: &str = r#"cd /srv; for path in *; do
    printf '/srv/%s\t%s %s\n' $path "$(stat -c '%F %a %N' $path)" "$(cat $path 2>/dev/null | xargs)"; done
    printf 'unit app.service\t%s\n' $(systemctl is-active app)"#;
const HANDLERS: &str = "{name: H0, shell: echo x >>/srv/handled0, tags: [heal]},
    {name: H1, shell: echo x >>/srv/handled1, tags: [heal]}, {name: Restart, service: {name: app, state: restarted}}";

#[derive(Default)]
struct Playbook {
    tasks: Vec<String>,
    includes: Vec<(String, String)>,
    /// The name of each task that sets something, and what it sets.
    subjects: Vec<(String, String)>,
    /// The files that other tasks may edit or copy.
    files: Vec<String>,
    from_fact: Vec<String>,
    has_unit: bool,
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

impl Playbook {
    fn random(random: &mut Rng) -> Self {
        let mut playbook = Self { has_unit: random.u8(..6) == 0, ..Self::default() };
        if playbook.has_unit {
            playbook
                .tasks
                .push(unit("app", "ExecStartPre=sh -c 'echo x >>/srv/handled_starts'\\nExecStart=sleep infinity"));
            playbook.tasks.push("{name: start, systemd: {name: app, state: started, daemon_reload: true}}".into());
            playbook.subjects.push(("start".into(), "unit app.service".into()));
        }
        for number in 0..random.usize(6..14) {
            playbook.add(random, number);
        }
        playbook
    }

    fn add(&mut self, random: &mut Rng, number: usize) {
        let guard = random.u8(..20);
        // What a run never loads or reaches cannot be known to meet another task.
        let may_share = guard > 2 && !self.files.is_empty();
        let path = if may_share && random.u8(..3) == 0 { pick(random, &self.files) } else { format!("/srv/f{number}") };
        let (module, is_file) = self.module(random, number, &path);
        if is_file && guard > 2 {
            self.files.push(path.clone());
        }
        let handlers: &[&str] = if self.has_unit { &["", "H0", "Restart"] } else { &["", "", "H0", "H1"] };
        let task = format!("name: t{number}, {module}, notify: [{}]", pick(random, handlers));
        self.subjects.push((format!("t{number}"), path.clone()));

        let flag = format!("/srv/flag{}", random.u8(..2));
        let look = |path: &str| format!("{{stat: {{path: {path}}}, register: seen{number}}}");
        let condition = format!("{}seen{number}.stat.exists", pick(random, &["", "not ", "not "]));
        self.tasks.push(match guard {
            0 => {
                self.includes.push((format!("inner{number}.yml"), format!("[{{{task}}}]")));
                format!("{}, {{include_tasks: inner{number}.yml, when: {condition}}}", look(&flag))
            }
            1 => format!("{{block: [{{command: test -e {flag}, ignore_errors: false}}], rescue: [{{{task}}}]}}"),
            2 | 3 => format!("{}, {{{task}, when: not seen{number}.stat.exists}}", look(&path)),
            4 => format!("{}, {{{task}, when: {condition}}}", look(&flag)),
            5 => format!("{}, {{block: [{{{task}}}], when: {condition}}}", look(&flag)),
            6 => format!(
                "{}, {{set_fact: {{go{number}: 1}}, when: {condition}}}, {{{task}, when: go{number} is defined}}",
                look(&flag)
            ),
            7 | 8 => format!("{{{task}, when: ansible_os_family == 'Debian'}}"),
            _ => format!("{{{task}}}"),
        });
    }

    /// With whether it leaves a file.
    fn module(&mut self, random: &mut Rng, number: usize, path: &str) -> (String, bool) {
        let is_shared = self.files.iter().any(|file| file == path);
        let mode = pick(random, &["", ", mode: '0600'", ", mode: '0640'"]);
        let (key, source) = (pick(random, &["a", "b", "c"]), format!("/srv/source{}", random.u8(..2)));
        let copy = |content: &str| format!("copy: {{dest: {path}, content: \"{content}\\n\"{mode}}}");
        let module = match random.u8(if is_shared { 0..6 } else { 1..15 }) {
            0 => format!("file: {{path: {path}, mode: '0660'}}"),
            1..=3 => format!("lineinfile: {{path: {path}, regexp: '^{key}=', line: {key}={number}, create: true}}"),
            4 | 5 => copy(&format!("a={number}")),
            6 => format!("copy: {{remote_src: true, src: {source}, dest: {path}{mode}}}"),
            7 => format!("assemble: {{src: /srv/parts, dest: {path}{mode}}}"),
            8 => format!("get_url: {{url: 'file://{source}', dest: {path}{mode}}}"),
            9 => {
                self.tasks.push(format!("{{command: cat {source}, register: read{number}, changed_when: false}}"));
                copy(&format!("{{{{ read{number}.stdout }}}}"))
            }
            10 => {
                self.from_fact.push(path.into());
                copy("n={{ ansible_local.n }}")
            }
            11 => return (format!("file: {{path: {path}, state: absent}}"), false),
            12 => return (format!("file: {{path: {path}, state: link, src: {source}, force: true}}"), false),
            13 => {
                let tags = pick(random, &["", "heal", "heal"]);
                return (format!("shell: {{cmd: echo made >{path}, creates: {path}}}, tags: [{tags}]"), false);
            }
            _ => {
                // Only of a file that no later task changes, or the playbook would never converge.
                let source = self.files.pop().unwrap_or(source);
                self.files.retain(|file| *file != source);
                return (format!("copy: {{remote_src: true, src: {source}, dest: {path}}}"), false);
            }
        };
        (module, true)
    }

    fn any_path(&self, random: &mut Rng) -> String {
        let paths = self.subjects.iter().map(|(_, subject)| subject.clone()).filter(|subject| subject.starts_with('/'));
        pick(random, &Vec::from_iter(paths))
    }

    fn drift(&self, random: &mut Rng) -> String {
        let (path, n) = (self.any_path(random), random.u8(..));
        match random.u8(..10) {
            0 | 1 => format!("rm -f {path}"),
            2 | 3 => format!("rm -f {path}; echo a=junk{n} >{path}"),
            4 => format!("test -L {path} || echo b=more{n} >>{path}"),
            5 => format!("test -L {path} || chmod -f 604 {path} || :"),
            6 => format!("rm /srv/flag{0} 2>/dev/null || touch /srv/flag{0}", n % 2),
            7 => format!("echo a=renewed{n} >/srv/{}", pick(random, &["source0", "source1", "parts/a"])),
            8 if self.has_unit => "systemctl stop app".into(),
            // A fact is compared only when there is something to repair.
            _ => format!("echo {n} >/etc/ansible/facts.d/n.fact; rm -f {}", self.from_fact.join(" ")),
        }
    }

    /// A task of another playbook, what it sets, and a fix by hand that comes before it.
    fn later_task(&self, random: &mut Rng) -> (String, String, String) {
        let (path, n) = (self.any_path(random), random.u8(..));
        let by_hand = format!("rm -f {path}; printf later{n} >{path}");
        let copy = format!("copy: {{dest: {path}, content: later{n}}}");
        match random.u8(..5) {
            0 => (copy, path, ":".into()),
            1 => (copy, path, by_hand),
            2 => (format!("shell: '{by_hand}'"), path, ":".into()),
            3 if self.has_unit => {
                let task = pick(random, &["service: {name: app, state: stopped}", "command: systemctl stop app"]);
                (task.into(), "unit app.service".into(), pick(random, &[":", "systemctl stop app"]).into())
            }
            _ => (format!("file: {{path: {path}, state: absent}}"), path, ":".into()),
        }
    }
}

/// Returns how many things the healer repaired, and how many it left and reported.
fn compare(twins: &Host, seed: u64) -> [usize; 2] {
    let random = &mut Rng::with_seed(seed);
    let playbook = Playbook::random(random);
    let on_both = |script: &str| TWINS.iter().for_each(|twin| drop(twins.lab.on(twin, script)));
    let state = |twin: &str| -> BTreeMap<String, String> {
        twins
            .lab
            .on(twin, STATE)
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(a, b)| (a.into(), b.into()))
            .collect()
    };
    let text = format!(
        "[{{hosts: all, gather_subset: [min], ignore_errors: true, handlers: [{HANDLERS}], tasks: [\n{}]}}]",
        playbook.tasks.join(",\n")
    );
    twins.lab.write("site.yml", &text);
    playbook.includes.iter().for_each(|(file, text)| twins.lab.write(file, text));
    on_both(&format!("hostwright-agent unpin; {SET_UP}; {}", pick(random, &[":", "touch /srv/flag0"])));
    let mut pinned = String::new();
    for _ in 0..random.u8(1..=2) {
        pinned = twins.command(0, &["run", "site.yml", "--pin", "node"]);
    }

    let as_pinned = state("h1");
    let mut story = Vec::from_iter((0..random.u8(1..6)).map(|_| playbook.drift(random)));
    on_both(&story.join("\n"));
    let later = Vec::from_iter((0..random.u8(..3)).map(|_| playbook.later_task(random)));
    for (task, _, by_hand) in &later {
        on_both(by_hand);
        twins.run(0, &format!("tasks: [{task}]"), &[]);
        story.push(format!("{by_hand}; then a run of {task}"));
    }
    let before = state("h1");
    assert_eq!(before, state("h2"), "seed {seed}: the twins differ");
    let checked = twins.sh("hostwright-agent heal now");
    twins.command(0, &["run", "site.yml", "--limit", "h2"]);
    let (healed, rerun) = (state("h1"), state("h2"));

    let is_covered = |name: &str| {
        let lines = pinned.lines().map(|line| Vec::from_iter(line.split([' ', ':']).filter(|word| !word.is_empty())));
        let own = Vec::from_iter(lines.filter(|words| words.get(1) == Some(&name)));
        own.iter().any(|words| words[0] != "uncovered" || words.contains(&"replaces"))
    };
    let open = checked.split_once(" open:").unwrap_or_default().1;
    let mut counts = [0, 0];
    for thing in BTreeSet::from_iter([&before, &healed, &rerun].into_iter().flat_map(BTreeMap::keys)) {
        let [was, by_healer, by_rerun] = [&before, &healed, &rerun].map(|state| state.get(thing));
        let about = || {
            let (pinned, story) = (pinned.split_once("PIN [").unwrap_or_default().1, story.join("\n"));
            format!(
                "seed {seed}: {thing} was {was:?}, is {by_healer:?}, and {by_rerun:?} after a rerun\n{text}\n{pinned}\n{story}\n{checked}"
            )
        };
        let mut tasks = playbook.subjects.iter().filter(|(_, subject)| subject == thing).peekable();
        if thing.starts_with("/srv/handled") {
            assert!(by_healer == was || by_rerun != was, "a handler ran that the rerun does not run\n{}", about());
        } else if by_healer != was {
            assert!(by_healer == by_rerun, "the healer did what the rerun does not\n{}", about());
            assert!(later.iter().all(|(_, subject, _)| subject != thing), "the healer undid a run\n{}", about());
            counts[0] += 1;
        } else if by_rerun != was && tasks.peek().is_some() && tasks.all(|(name, _)| is_covered(name)) {
            let is_reported = [" (", ","].iter().any(|after| open.contains(&format!("{thing}{after}")));
            let is_made =
                |(name, subject): &(String, String)| subject == thing && open.contains(&format!("task '{name}'"));
            // It has not drifted, and the pin has said that only a rerun can tell what it should be.
            let is_watched = |(name, subject): &(String, String)| {
                subject == thing && pinned.contains(&format!("watched    {name}: "))
            };
            if was == as_pinned.get(thing) && playbook.subjects.iter().any(is_watched) {
                continue;
            }
            assert!(
                is_reported || playbook.subjects.iter().any(is_made),
                "the healer left it, and did not say so\n{}",
                about()
            );
            counts[1] += 1;
        }
    }
    counts
}

#[test]
fn the_healer_does_only_what_a_rerun_would() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count) = (setting("SEED", 1), setting("SEEDS", 6));
    let twins = Host::fleet(2, "1d");
    let (mut totals, mut wrong) = ([0, 0], Vec::new());
    for seed in first..first + count {
        match std::panic::catch_unwind(AssertUnwindSafe(|| compare(&twins, seed))) {
            Ok([repaired, reported]) => totals = [totals[0] + repaired, totals[1] + reported],
            Err(_) => wrong.push(seed),
        }
    }
    assert!(wrong.is_empty(), "these seeds fail: {wrong:?}");
    println!("{count} seeds: {} things repaired as by the rerun, {} left and reported", totals[0], totals[1]);
    assert!(count < 6 || totals.iter().all(|total| *total > 0));
}
