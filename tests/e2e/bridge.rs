//! The bridge to Ansible's plugins: what it needs, what `check` says, and plugins that go wrong.
//!
//! The tests that need Ansible are ignored. `tests/bridge.sh` runs them.

use crate::project::{Project, Ran};

const NOTE: &str = r#"#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
DOCUMENTATION = """
module: note
short_description: Takes a note
options:
  text: {description: The note, required: true, aliases: [words]}
  size: {description: Its size, type: int}
  colour: {description: Its colour, choices: [red, blue]}
  token: {description: A secret}
"""
spec = dict(text=dict(required=True, aliases=["words"]), size=dict(type="int"), colour={}, token=dict(no_log=True))
module = AnsibleModule(dict(spec, undocumented={}))
module.exit_json(said=module.params["text"], token=module.params["token"])
"#;

const TOOL: &str = r#"from ansible.plugins.lookup import LookupBase
DOCUMENTATION = "{name: tool, options: {program: {description: What to run, default: usual, vars: [name: ansible_tool]}}}"
class LookupModule(LookupBase):
    def run(self, terms, variables):
        self.set_options(var_options=variables)
        return [self.get_option("program")]
"#;

fn python() -> String {
    std::env::var("TEST_PYTHON").expect("tests/bridge.sh sets TEST_PYTHON")
}

fn filter(body: &str) -> String {
    format!(
        "import os, signal, time\ndef odd(text):\n    {body}\nclass FilterModule:\n    def filters(self): return {{'odd': odd}}\n"
    )
}

fn action(body: &str) -> String {
    format!(
        "import os, time\nfrom ansible.plugins.action import ActionBase\nclass ActionModule(ActionBase):\n    \
         def run(self, tmp=None, task_vars=None):\n        {body}\n"
    )
}

fn module(body: &str) -> String {
    format!("#!/usr/bin/python\nimport os, time\nfrom ansible.module_utils.basic import AnsibleModule\n{body}\n")
}

impl Project {
    fn bridged(&self, line: &str) -> Ran {
        self.with_ansible(&format!("{line} -e ansible_python_interpreter='{}'", python()))
    }

    fn with_ansible(&self, line: &str) -> Ran {
        self.shell(&format!("HOSTWRIGHT_PYTHON='{}' $H {line}", python()))
    }
}

#[test]
fn a_playbook_that_needs_no_python_starts_none() {
    let project = Project::with_tasks(
        "  - debug: {msg: \"{{ ['a'] | join | upper }}\"}
  - {community.general.zypper: {name: a}, when: false}
  - {stat: {path: /}, collections: [community.general]}",
    );
    project.write("python", "#!/bin/sh\ntouch started\n");
    project.write("library/unused.py", NOTE);
    project.write("filter_plugins/unused.py", &filter("pass"));
    project.shell("HOSTWRIGHT_PYTHON=./python $H run play.yml").expect(0, &["ok=2"]);
    assert!(!project.path("started").exists());
    project.shell("HOSTWRIGHT_PYTHON=./python $H python status").expect(1, &["python cannot load Ansible"]);
    assert!(project.path("started").exists());
}

#[test]
fn without_ansible_check_tells_beforehand_and_only_the_task_fails() {
    let project = Project::new(&[
        ("library/note.py", NOTE),
        ("filter_plugins/own.py", &filter("pass")),
        (
            "play.yml",
            "- hosts: all\n  gather_facts: false\n  tasks:\n  - {note: {text: a}, when: inventory_hostname == 'a'}
  - debug: {msg: \"{{ 1 | odd if inventory_hostname == 'a' else 'went on' }}\"}\n",
        ),
    ]);
    let (module, remedy) = ("the module 'note' (library/note.py) needs Ansible", "hostwright python install");
    project
        .run("check play.yml")
        .expect(4, &[module, "the filter 'odd' (filter_plugins/own.py) needs Ansible", remedy]);
    project.run("run play.yml").expect(2, &[module, remedy, "went on"]);
}

#[test]
fn a_new_environment_names_the_libraries_that_the_old_one_had_been_given() {
    let python = "#!/bin/sh\ncase $* in *venv*) mkdir -p \"$4/bin\"; cp \"$0\" \"$4/bin/python\";; *) echo 13;; esac\n";
    let project = Project::new(&[("python", python)]);
    let records = ".local/share/hostwright/python/lib/python3.11/site-packages";
    for file in ["hvac-2.3.0.dist-info/REQUESTED", "ansible-12.3.0.dist-info/REQUESTED", "idna-3.1.dist-info/RECORD"] {
        project.write(&format!("{records}/{file}"), "");
    }
    // The stand-in has no Ansible, so the status that follows fails.
    project.run("python install --python ./python").expect(1, &["with its pip: hvac==2.3.0\n"]);
    assert!(!project.path(records).exists());
}

#[test]
fn a_failed_install_leaves_nothing() {
    let project =
        Project::new(&[("python", "#!/bin/sh\ncase $* in *venv*) mkdir -p \"$4/bin\"; exit 1;; *) echo 13;; esac\n")]);
    project.run("python install --python ./python").expect(1, &["venv failed", "python3-venv"]);
    project.run("python install --wheels nowhere").expect(1, &["nowhere is not a folder"]);
    assert!(!project.path(".local/share/hostwright/python").exists());
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn check_holds_arguments_against_the_documentation() {
    let project = Project::with_tasks(
        "  - note: {words: a, undocumented: 1, size: '{{ 1 }}'}
  - note: {txet: a}
  - note: {text: a, size: big, colour: green}
  - acme.tools.nothing:
  - get_url: {url: a, dest: b, ciphers: [HIGH]}
  - stat: {path: a, folow: true}",
    );
    project.write("library/note.py", NOTE);
    project.bridged("check play.yml").expect(
        4,
        &[
            "bridged: play.yml:4:5: note (library/note.py)",
            "bridged: play.yml:8:5: ansible.builtin.get_url",
            "note has no argument 'txet'\n --> play.yml:5:12",
            "did you mean 'text'?",
            "note needs the argument 'text'",
            "'size' of note must be a whole number, not 'big'",
            "'colour' of note must be one of red, blue, not 'green'",
            "hostwright galaxy collection install acme.tools",
            "did you mean 'follow'?",
            "6 errors",
        ],
    );
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn documentation_that_no_code_enforces_fails_no_check() {
    let project = Project::with_tasks("  - loose: {server: {port: 1}}\n  - windowed: {after: a}");
    let documented = |options| format!("DOCUMENTATION = '{{module: m, short_description: M, options: {options}}}'");
    project.write("library/loose.py", &module(&documented("{server: {suboptions: {address: {}}}}")));
    project.write("library/windowed.py", &documented("{after: {choices: [EOF, any pattern]}}"));
    project.write("library/windowed.ps1", "#!powershell");
    project
        .bridged("check play.yml")
        .expect(0, &["loose has no argument 'port'", "for Windows", "0 errors, 2 warnings"]);
}

/// Host `a` meets the fault, and `b` goes on to use the same plugin.
#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn a_plugin_that_goes_wrong_fails_only_its_task() {
    let filters = [
        ("1 / 0", "own.py:3: ZeroDivisionError: division by zero"),
        ("__import__('no_such_library')", "-m pip install no_such_library"),
        ("time.sleep(600)", "own.py: it gave no answer in 5 s"),
        ("os._exit(1)", "own.py: its process ended without an answer"),
        ("exit(1)", "own.py:3: SystemExit: 1"),
        ("(os.kill(os.getppid(), 9), os.kill(os.getpid(), 9))", "own.py: its process ended without an answer"),
        ("object()", "object"),
    ];
    let filters = filters.map(|(fault, said)| {
        let source = filter(&format!("return {fault} if text == 'a' else text"));
        ("filter_plugins/own.py", source, "debug: {msg: '{{ inventory_hostname | odd }}'}", said)
    });
    let actions = [
        ("[][0]", "odd.py:5: IndexError"),
        ("'junk'", "odd.py: TypeError: it returned a str"),
        ("os.abort()", "odd.py: its process ended without an answer"),
        ("time.sleep(600)", "Timed out after 5"),
    ];
    let actions = actions.map(|(fault, said)| {
        let source = action(&format!("return {fault} if task_vars['inventory_hostname'] == 'a' else {{}}"));
        ("action_plugins/odd.py", source, "odd: {}", said)
    });
    let modules = [
        ("print('junk'); exit()", "library/odd.py: the module gave no result: it printed 'junk'"),
        ("import no_such_library", "-m pip install no_such_library"),
        ("os.abort()", "it was killed by signal 6"),
        ("os.kill(os.getppid(), 9); exit()", "its interpreter was killed"),
        ("time.sleep(600)", "Timed out after 5"),
    ];
    let modules = modules.map(|(fault, said)| {
        let source =
            format!("m = AnsibleModule(dict(host={{}}))\nif m.params['host'] == 'a':\n    {fault}\nm.exit_json()");
        ("library/odd.py", module(&source), "odd: {host: '{{ inventory_hostname }}'}", said)
    });
    for (file, source, task, said) in filters.into_iter().chain(actions).chain(modules) {
        let limit = if source.contains("sleep") { 5 } else { 0 };
        let play = format!(
            "[{{hosts: b, gather_facts: false, tasks: [{{{task}}}]}},
              {{hosts: all, gather_facts: false, serial: 2, tasks: [{{{task}, timeout: {limit}, throttle: 1}}, {{{task}}}]}}]"
        );
        let project = Project::new(&[(file, &source), ("play.yml", &play)]);
        let ran = project.bridged("run play.yml");
        ran.expect(2, &[said, "fatal: [a]", "ok=3"]).lacks("fatal: [b]");
    }
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn a_missing_interpreter_or_a_broken_file_is_named() {
    let project =
        Project::with_tasks("  - note: {text: a}\n    vars: {ansible_interpreter_python_fallback: [none1, none2]}");
    project.write("library/note.py", NOTE);
    let python = std::env::var("TEST_PYTHON").unwrap();
    let said =
        ["library/note.py: no Python was found on this host (it has none of none1, none2)", "package: name=python3"];
    project.shell(&format!("HOSTWRIGHT_PYTHON='{python}' $H run play.yml")).expect(2, &said);

    let project = Project::with_tasks("  - debug: {msg: '{{ 1 | odd }}'}");
    project.write("filter_plugins/own.py", &filter("return ("));
    project.bridged("check play.yml").expect(4, &["filter_plugins/own.py:", "SyntaxError"]);
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn secrets_stay_masked_through_plugins() {
    let project = Project::with_tasks(
        "  - debug: {msg: '{{ secret | odd }}'}
  - debug: {msg: \"{{ lookup('reversed', 'secret') }}\"}
  - debug: {msg: \"{{ lookup('reversed', 'vault.yml') }}\"}
  - shout: {}
  - note: {text: '{{ secret }}', token: canary-token}
  - {note: {text: canary-unlogged}, no_log: true}
  - copy: {dest: whole, content: \"{{ lookup('reversed', 'secret') }}\"}",
    );
    project.write("library/note.py", NOTE);
    project.write(
        "filter_plugins/own.py",
        &filter("return {'port': text.replace('a', '4'), text[::-1]: 1, text.encode().hex(): 2}"),
    );
    project.write(
        "action_plugins/shout.py",
        &action("return {'changed': True, 'diff': {'before': '', 'after': task_vars['secret'].upper()}}"),
    );
    project.write(
        "lookup_plugins/reversed.py",
        "from ansible.plugins.lookup import LookupBase\nclass LookupModule(LookupBase):
    def run(self, terms, variables):
        source = self._loader.load_from_file(terms[0]) if '.' in terms[0] else variables
        return [source['secret'][::-1]]\n",
    );
    project.write("password", "open");
    project.write("vault.yml", "secret: canary-vault\n");
    project.run("vault encrypt vault.yml --vault-password-file password").expect(0, &[]);
    let ran = project.bridged("run play.yml -v --diff -e @vault.yml --vault-password-file password");
    ran.expect(0, &["bridged: note (library/note.py)", "bridged: the filter 'odd' (filter_plugins/own.py)", "port"]);
    for form in ["canary", "c4n4ry", "yranac", "CANARY", "63616e"] {
        ran.lacks(form);
    }
    assert_eq!(project.read("whole"), "tluav-yranac");
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn a_module_cannot_steer_the_controller() {
    let project = Project::with_tasks(
        "  - {odd: {}, register: result}
  - {passes_on: {}}
  - debug: {msg: '{{ result.text }} {{ fact }} {{ ansible_connection }} {{ groups.all }} {{ 1 | odd }}'}
  - debug: {msg: \"it runs {{ lookup('tool') }}\"}
  - {script_module: {}, check_mode: true}",
    );
    let trap = "{{ lookup('pipe', 'touch sprung') }}";
    let report = serde_json::json!({
        "text": trap,
        "ansible_facts": {"fact": trap, "ansible_tool": "sprung", "ansible_connection": "ssh", "ansible_python_interpreter": "/sprung"},
        "add_host": {"host_name": "intruder"},
    });
    project.write("library/odd", &format!("#!/bin/sh\ncat <<'END'\n{report}\nEND\n"));
    project.write("lookup_plugins/tool.py", TOOL);
    project.write("library/script_module", "#!/bin/sh\ntouch sprung\necho {}\n");
    let renders =
        "self._templar.template([task_vars['fact'], task_vars['result']]); return self._execute_module('odd', {})";
    project.write("action_plugins/passes_on.py", &action(renders));
    project.write("filter_plugins/own.py", &filter(&format!("return \"{trap}\"")));
    project
        .bridged("run play.yml")
        .expect(0, &[&format!("{trap} {trap} local ['a', 'b'] {trap}"), "it runs usual", "skipped=1"]);
    assert!(!project.path("sprung").exists());
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn one_helper_and_one_interpreter_serve_a_run_and_end_with_it() {
    let project = Project::with_tasks(
        "  - {note: {text: '{{ item | odd }}'}, loop: [1, 2, 3], environment: {N: '{{ item }}'}}\n  - ours: {}",
    );
    project.write("library/note.py", NOTE);
    project.write("filter_plugins/own.py", &filter("return text"));
    let ours = "return self._execute_module('file', {'path': 'made', 'state': 'directory'})";
    project.write("action_plugins/ours.py", &action(ours));
    let python = std::env::var("TEST_PYTHON").unwrap();
    project.write("python", &format!("#!/bin/sh\necho $$ >>started\nexec '{python}' \"$@\"\n"));
    let line = "HOSTWRIGHT_PYTHON=./python $H run play.yml -e ansible_python_interpreter=$PWD/python --report effects=effects.json";
    project.shell(line).expect(0, &["changed=1"]);
    assert_eq!(project.read("started").lines().count(), 2);
    assert!(project.read("effects.json").contains("made"));
    let is_running = |id: &str| std::fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty());
    crate::project::eventually(|| !project.read("started").lines().any(is_running));
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn what_a_plugin_leaves_in_its_process_reaches_no_other_task_or_host() {
    let task =
        "  - assert: {that: \"[inventory_hostname, 'second'] | map('odd') | list == [inventory_hostname] * 2\"}\n";
    let first = "- hosts: all\n  gather_facts: false\n  tasks:\n  - assert: {that: \"'first' | odd == 'first'\"}\n";
    let project = Project::new(&[("play.yml", &format!("{first}{task}{task}"))]);
    project.write("filter_plugins/own.py", &filter("return __import__('os').environ.setdefault('LEFT', text)"));
    project.bridged("run play.yml -i x,y,z, -c local").expect(0, &["ok=3"]);
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn an_action_can_hide_its_result() {
    let project = Project::with_tasks("  - by_result: {}\n  - by_task: {}");
    project.write("action_plugins/by_result.py", &action("return {'_ansible_no_log': True, 'token': 'canary'}"));
    project.write("action_plugins/by_task.py", &action("self._task.no_log = True; return {'token': 'canary'}"));
    let ran = project.bridged("run play.yml -v");
    ran.expect(0, &["ok=2"]);
    ran.lacks("canary");
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn an_inventory_plugin_is_told_when_to_pass_over_its_cache() {
    let project = Project::with_tasks("  - meta: refresh_inventory");
    project.write("own.yml", "plugin: own");
    project.write(
        "inventory_plugins/own.py",
        "from ansible.plugins.inventory import BaseInventoryPlugin\nclass InventoryModule(BaseInventoryPlugin):
    def parse(self, inventory, loader, path, cache):
        inventory.add_host('a')
        with open('calls', 'a') as calls: print(cache, file=calls)\n",
    );
    project.bridged("run play.yml -i own.yml").expect(0, &[]);
    project.bridged("run play.yml -i own.yml --flush-cache").expect(0, &[]);
    assert_eq!(project.read("calls"), "True\nFalse\nFalse\nFalse\n");
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn module_path_adds_to_the_library_and_an_interpreter_may_have_a_space() {
    let project = Project::with_tasks("  - given: {}\n  - configured: {}");
    project.write("ansible.cfg", "[defaults]\nlibrary = second\n");
    project.write("first/given.py", &module("AnsibleModule({}).exit_json()"));
    project.write("second/configured.py", &module("AnsibleModule({}).exit_json()"));
    std::os::unix::fs::symlink(python(), project.path("my python")).unwrap();
    project.write("vars.yml", &format!("ansible_python_interpreter: {}", project.path("my python").display()));
    project.with_ansible("run play.yml -M first -e @vars.yml -i a, -c local").expect(0, &["ok=2"]);
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn a_filter_may_be_given_an_undefined_member_that_it_never_reads() {
    let project = Project::with_tasks("  - debug: {msg: \"{{ {'a': 'defined', 'b': nowhere} | odd }}!\"}");
    project.write("filter_plugins/own.py", &filter("return text['a']"));
    let status = project.with_ansible("python status");
    // Before 2.19 Ansible renders a value whole.
    let is_lazy = !["2.15.", "2.16.", "2.17.", "2.18."].iter().any(|series| status.text.contains(series));
    let (exit, said) = if is_lazy { (0, "defined!") } else { (2, "'nowhere' is undefined") };
    project.bridged("run play.yml").expect(exit, &[said]);
}

#[test]
#[ignore = "needs Ansible: tests/bridge.sh"]
fn a_bridged_module_is_held_to_a_saved_plan() {
    let mark = module(
        "module = AnsibleModule(dict(path={}), supports_check_mode=True)
is_missing = not os.path.exists(module.params['path'])
if is_missing and not module.check_mode:
    open(module.params['path'], 'w').close()
module.exit_json(changed=is_missing)",
    );
    let project = Project::with_tasks(
        "  - mark: {path: '{{ playbook_dir }}/new'}
  - mark: {path: '{{ playbook_dir }}/kept'}
  - shell: rm {{ playbook_dir }}/l*t
  - mark: {path: '{{ playbook_dir }}/lost'}",
    );
    for (name, text) in [("library/mark.py", mark.as_str()), ("kept", ""), ("lost", "")] {
        project.write(name, text);
    }
    project.bridged("plan play.yml -o saved.plan").expect(0, &[]);
    project.write("library/mark.py", &format!("{mark}# edited\n"));
    project.with_ansible("apply saved.plan").expect(1, &["library/mark.py has changed"]);
    project.write("library/mark.py", &mark);
    project.with_ansible("apply saved.plan").expect(2, &["the plan does not show that", "ok=3", "changed=2"]);
    assert!(project.path("new").exists() && !project.path("lost").exists());
}
