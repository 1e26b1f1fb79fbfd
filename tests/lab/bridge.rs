//! Bridged modules on real hosts: users, interpreters, facts and pins.

use crate::harness::Expect::{Failed, Works};
use crate::harness::{Lab, OPS};

const WHO: &str = r#"#!/usr/bin/python
import getpass, importlib, os
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule(dict(library={}, changes=dict(type="bool")), supports_check_mode=True)
if module.params["library"]:
    importlib.import_module(module.params["library"])
facts = dict(own_fact="the host's", mirror="the host's", optional_user="nobody")
module.exit_json(changed=module.params["changes"], uid=os.getuid(), server=os.getppid(), ansible_facts=facts)
"#;

/// Sends a file as the login user, and has the task's user read it. Then it gives up `become`, and connects anew.
const SEND: &str = r#"
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    TRANSFERS_FILES = True
    def run(self, tmp=None, task_vars=None):
        super().run(tmp, task_vars)
        folder = self._connection._shell.tmpdir
        self._fixup_perms2([folder, self._transfer_data(folder + "/sent", "content")])
        login = self._low_level_execute_command("id -un", sudoable=False)["stdout"].strip()
        read = self._execute_module("command", {"_raw_params": f"id -un; cat {folder}/sent", "_uses_shell": True})
        self._connection.become = None
        dropped = self._execute_module("command", {"_raw_params": "id -un"})["stdout"]
        links = []
        for _ in range(2):
            links.append(self._low_level_execute_command("echo $SSH_CONNECTION")["stdout"])
            self._connection.reset()
        return dict(seen=[login, *read["stdout_lines"], dropped], links=links, folder=folder)
"#;

fn prepared(count: usize) -> Lab {
    let lab = Lab::up(count);
    lab.here("mkdir library action_plugins");
    lab.write("library/who.py", WHO);
    lab.write("action_plugins/send.py", SEND);
    lab
}

fn python() -> String {
    std::env::var("TEST_PYTHON").expect("run.sh sets TEST_PYTHON")
}

#[test]
fn each_user_has_a_warm_interpreter_that_sees_new_libraries() {
    let lab = prepared(2);
    lab.on("h1", "useradd -r -M -d /nonexistent -s /usr/sbin/nologin bare");
    lab.on("h2", "rm /usr/bin/python3*");
    let play = r#"
- hosts: all
  gather_facts: false
  vars:
    ansible_ssh_user: "{{ optional_user | default('ops') }}"
  tasks:
    - {who: , register: login}
    - {who: , register: root, become: true}
    - {who: , register: bare, become: true, become_user: bare}
    - {who: , register: again}
    - {who: , register: job, async: 100, poll: 1, become: true}
    - {send: , register: sent, become: true}
    - {stat: {path: "{{ sent.folder }}"}, register: left}
    - assert:
        that:
          - root.uid == 0 and job.uid == 0 and [login.uid, root.uid, bare.uid] | unique | length == 3
          - again.server == login.server and job.server == root.server and root.server != login.server
          - sent.seen == ['ops', 'root', 'content', 'ops'] and not left.stat.exists
          - sent.links | unique | length == 2
          - discovered_interpreter_python is match '/usr/bin/python3'
          - own_fact == "the host's" and ansible_facts.mirror == "the host's" and mirror == 'inventory'
    - {who: {library: late}, register: early, ignore_errors: true}
    - shell: |
        folder=$(python3 -m site --user-site); mkdir -p "$folder" ~/more
        echo ~/more >"$folder/more.pth"; touch ~/more/late.py
    - {who: {library: late}, failed_when: early is not failed or late is failed, register: late}
"#;
    let variables = format!("{OPS} mirror=inventory");
    let cases = [("h1", &*variables, Works), ("h2", OPS, Failed("no Python was found on this host"))];
    let finished = lab.check_with(play, &cases, |run| run.env("HOSTWRIGHT_PYTHON", python()));
    finished.expect(2, &["a host's fact does not replace the variable 'mirror'"]);
    lab.wait_until("h1", "! pgrep -f 'FORK_SERVE[R]'");
}

#[test]
fn a_pin_lists_a_bridged_task_as_uncovered() {
    let lab = prepared(1);
    lab.enroll(&["--no-listen"]).expect(0, &[]);
    let play = r#"
- hosts: all
  gather_facts: false
  tasks:
    - {name: Bridged, who: {changes: true}}
    - {name: Follows its fact, copy: {dest: /srv/fact, content: "{{ own_fact }}"}}
    - {name: Plain, copy: {dest: /srv/plain, content: a}, notify: Bridged handler}
  handlers:
    - {name: Bridged handler, who: }
"#;
    let run = lab.play(play, [("h1", "")]).env("HOSTWRIGHT_PYTHON", python());
    let pinned = run.args(&["--pin", "node", "--report", "effects=effects.json"]).finish();
    pinned.expect(0, &["it runs through Ansible", "what a bridged plugin returned"]);
    assert!(lab.read("effects.json").contains("opaque"));
}

#[test]
fn the_facts_have_pythons_version_without_running_it() {
    let lab = Lab::up(1);
    let version = lab.on("h1", "python3 --version; chmod a-x /usr/bin/python3");
    let play = format!(
        "- hosts: all\n  tasks:\n    - assert: {{that: \"'Python ' ~ ansible_facts.python_version == '{}'\"}}",
        version.trim()
    );
    lab.check(&play, &[("h1", "", Works)]);
}
