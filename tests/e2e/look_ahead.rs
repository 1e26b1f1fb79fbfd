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
    let body = match rng.u8(0..44) {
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
        28 => format!("shell: 'echo late >>{own}', when: seen.stat.size | default(0) == 4"),
        29 => format!("include_role: {{name: checker}}, loop: ['{own}', '{others}'], loop_control: {{loop_var: path}}"),
        30 => format!("copy: {{content: 'word: {word}', dest: out/vars.yml}}, run_once: true, check_mode: false"),
        31 => "include_vars: out/vars.yml".to_owned(),
        32 => format!(
            "copy: {{content: '[stat: {{path: out/a-{name}}}]', dest: out/tasks.yml}}, run_once: true, check_mode: false"
        ),
        33 => "include_tasks: out/tasks.yml".to_owned(),
        34 => format!("stat: {{path: '{own}'}}, register: seen, run_once: true"),
        35 => format!(
            "stat: {{path: '{own}'}}, register: seen, until: seen.stat.exists, retries: 1, delay: 0, ignore_errors: true"
        ),
        36 => format!("file: {{path: '{own}', state: absent}}, when: seen.stat.size | default(0) > 4"),
        37 => "include_tasks: more.yml, vars: {path: out}, when: not seen.stat.exists | default(true)".to_owned(),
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
    let project = Project::new(&[
        ("play.yml", &play),
        ("more.yml", more),
        ("roles/checker/tasks/main.yml", "[{include_tasks: ../../../more.yml}, {debug: {var: seen.stat.exists}}]"),
        ("out/a-0", ""),
        ("out/vars.yml", "word: first"),
        ("out/tasks.yml", "[ping: ]"),
    ]);
    let runs = "for flags in '' '--check' ''; do $H run play.yml $flags; echo exit $?; done; grep -r '' out";
    let text = project.shell(&format!("export HOSTWRIGHT_LOOK_AHEAD={looks_ahead}; {runs}")).text;
    let text = text.replace(project.path("").to_str().unwrap(), "");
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
    // Two items, the copy and the stat; the ping after the slurp, which has to wait for that stat; the last ping.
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

#[test]
fn it_goes_through_includes_and_past_what_waits_for_a_result() {
    let project = Project::with_tasks(
        "    - {stat: {path: play.yml}, register: seen}
    - {command: touch made, when: not seen.stat.exists}
    - {set_fact: {size: '{{ seen.stat.size }}'}}
    - include_vars: vars.yml
    - {include_tasks: '{{ file }}', loop: [1, 2]}
    - include_role: {name: checker}
    - {ping: , run_once: true}
    - {stat: {path: .}, register: seen, until: seen.stat.exists}
    - ping:",
    );
    project.write("vars.yml", "file: more.yml");
    project.write("more.yml", "[ping: {data: '{{ item }}'}]");
    project.write("roles/checker/defaults/main.yml", "word: own");
    project.write("roles/checker/tasks/main.yml", "[ping: {data: '{{ word }}'}]");
    // All but the first, and the one after the task that might have been tried again.
    assert_eq!(project.run("run play.yml -vvvv").expect(0, &[]).text.matches(HIT).count(), 5);
}

#[test]
fn a_host_gets_no_secret_before_it_has_reached_the_task() {
    let project = Project::with_tasks(
        "    - ping:
    - ping: {data: 'with {{ token }}'}
    - {ping: {data: hidden}, no_log: true}
    - {copy: {content: 'with {{ token }}', dest: kept}}
    - ping: {data: open}",
    );
    project.write("kept", "with correct-horse");
    project.shell(
        "echo pw >pw; echo 'token: correct-horse' >secret.yml; $H vault encrypt --vault-password-file pw secret.yml",
    );
    let hits = |vars: &str| {
        let ran = project.run(&format!("run play.yml -vvvv --vault-password-file pw -e {vars}"));
        ran.expect(0, &["changed=0"]).text.matches(HIT).count()
    };
    assert_eq!((hits("token=correct-horse"), hits("@secret.yml")), (3, 1));
}

#[test]
fn what_is_loaded_early_leaves_no_trace() {
    let project = Project::with_tasks(
        "    - ping:
    - include_tasks: twice.yml
    - slurp: {src: missing}
      ignore_errors: true
    - {ping: {data: built-in}, register: answer}
    - assert: {that: answer.ping == 'built-in'}",
    );
    project.write("twice.yml", "[{ping: , name: a, name: b}]");
    project.run("run play.yml").expect(0, &["WARNING", "twice.yml"]);

    // Neither the role's module nor the password is needed by a run that never gets there.
    for include in ["include_role: {name: own}", "include_vars: secret.yml"] {
        let project = Project::with_tasks(&format!(
            "    - block: [{{slurp: {{src: missing}}}}, {{{include}}}]\n      rescue: [ping: ]"
        ));
        project.write("roles/own/library/ping.py", "raise SystemExit('not this one')");
        project.write("roles/own/tasks/main.yml", "[]");
        project
            .shell("echo pw >pw; echo 'word: pong' >secret.yml; $H vault encrypt --vault-password-file pw secret.yml");
        let ran = project.run("run play.yml -v --vault-password-file pw");
        ran.expect(0, &["\"ping\": \"pong\"", "rescued=1"]);
    }
}
