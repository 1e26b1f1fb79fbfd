//! Look-ahead saves round trips, and never changes a result.

use fastrand::Rng;

use crate::project::Project;

const HIT: &str = "answered by a look ahead";
const PLAYBOOKS: u64 = 12;
const TASKS: usize = 60;

/// A task on one of a few files. Most are idle most of the time, so that there are looks to spoil.
fn task(rng: &mut Rng) -> String {
    let (name, word) = (rng.u8(0..3), rng.choice(["one", "one", "one", "two"]).unwrap());
    let own = format!("out/{{{{ inventory_hostname }}}}-{name}");
    let others = format!("out/b-{name}");
    let body = match rng.u8(0..34) {
        0 => format!("shell: 'echo {word} >{own}', changed_when: false"),
        1 => format!("copy: {{content: {word}, dest: {others}}}, when: inventory_hostname == 'a'"),
        2 => format!("file: {{path: {others}, state: absent}}, run_once: true, delegate_to: localhost"),
        3 => format!(
            "debug: {{msg: \"{{{{ lookup('pipe', 'echo piped | tee -a out/' ~ inventory_hostname ~ '-{name}') }}}}\"}}"
        ),
        4 => format!("copy: {{content: {word}, dest: '{own}'}}, check_mode: false, notify: append"),
        5 => "meta: flush_handlers".to_owned(),
        6 => format!(
            "block: [{{slurp: {{src: '{own}'}}}}, {{ping: }}], rescue: [{{copy: {{content: saved, dest: '{own}'}}}}]"
        ),
        7 => {
            format!("lineinfile: {{path: '{own}', line: '{{{{ item }}}}', create: true}}, loop: [{word}, {word}, one]")
        }
        8 => format!("command: 'touch {own}', args: {{creates: '{own}'}}"),
        9 => format!("set_fact: {{word: '{{{{ seen.stat.size | default(0) }}}}{word}'}}"),
        10 => format!("copy: {{content: '{{{{ word }}}}', dest: '{own}'}}, when: seen.stat.exists | default(false)"),
        11 => format!("include_tasks: more.yml, vars: {{path: '{own}'}}"),
        12..24 => format!(
            "stat: {{path: '{own}'}}, register: seen_{name}, changed_when: seen_{name}.stat.size | default(0) > 3"
        ),
        24..28 => format!("stat: {{path: '{own}'}}, register: seen, changed_when: seen.stat.exists"),
        _ => "file: {path: out, state: directory}".to_owned(),
    };
    format!("    - {{name: task {}, {body}}}\n", rng.u32(..))
}

/// What three runs print, a preview among them, and the files that they leave.
fn outcome(tasks: &str, looks_ahead: bool) -> String {
    let handler = "[{name: append, shell: 'echo handled >>out/{{ inventory_hostname }}-0'}]";
    let play = format!(
        "- hosts: all\n  gather_facts: false\n  vars: {{word: none}}\n  handlers: {handler}\n  tasks:\n{tasks}"
    );
    let more = "[{stat: {path: '{{ path }}'}, register: seen}, {ping: }]";
    let project = Project::new(&[("play.yml", &play), ("more.yml", more), ("out/a-0", "")]);
    let runs = "for flags in '' '--check' ''; do $H run play.yml $flags; echo exit $?; done; grep -r '' out";
    let text = project.shell(&format!("export HOSTWRIGHT_LOOK_AHEAD={looks_ahead}; {runs}")).text;
    // Within one task, the hosts answer in any order.
    let sorted = |task: &str| {
        let mut lines: Vec<&str> = task.lines().collect();
        lines.sort_unstable();
        lines.join("\n")
    };
    Vec::from_iter(text.split("TASK [").map(sorted)).join("\n")
}

#[test]
fn generated_playbooks_end_the_same_with_and_without_it() {
    for seed in 0..PLAYBOOKS {
        let mut rng = Rng::with_seed(seed);
        let tasks: String = (0..TASKS).map(|_| task(&mut rng)).collect();
        let (with, without) = (outcome(&tasks, true), outcome(&tasks, false));
        assert_eq!(without.matches("exit 0").count(), 3, "seed {seed}:\n{without}");
        let difference = similar::TextDiff::from_lines(&without, &with).unified_diff().to_string();
        assert!(difference.is_empty(), "seed {seed}:\n{tasks}\n{difference}");
    }
}

#[test]
fn a_converged_play_is_asked_up_to_each_stop() {
    let project = Project::with_tasks(
        "    - {file: {path: '{{ item }}', state: directory}, loop: [x, y, z]}
    - set_fact: {word: hello}
    - copy: {content: '{{ word }}', dest: x/word}
    - {stat: {path: x/word}, register: seen}
    - {slurp: {src: x/word}, when: seen.stat.exists}
    - ping:
    - command: 'true'
    - ping:
    - ping:",
    );
    let hits =
        |setting| project.shell(&format!("{setting} $H run play.yml -vvvv")).expect(0, &[]).text.matches(HIT).count();
    hits("");
    // Two items, the copy and the stat; the ping after the slurp; the last ping.
    assert_eq!((hits(""), hits("HOSTWRIGHT_LOOK_AHEAD=false")), (6, 0));
}

#[test]
fn a_task_that_never_runs_has_no_effect() {
    for first in ["slurp: {src: missing}", "assert: {that: false}"] {
        let project = Project::with_tasks(&format!(
            "    - ping:
    - {first}
    - {{file: {{path: made, state: directory}}, when: \"'text'\"}}
    - {{command: touch made, args: {{creates: made}}}}
    - copy: {{content: \"{{{{ lookup('pipe', 'touch made', errors='ignore') }}}}\", dest: made}}"
        ));
        project.run("run play.yml").expect(2, &[]).lacks("WARNING");
        assert!(!project.path("made").exists());
    }
}
