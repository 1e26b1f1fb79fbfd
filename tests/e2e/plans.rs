//! `plan`, `plan -o` and `apply`. Each local host has a folder of its own, which stands for its machine.

use std::fs;

use ring::digest;

use crate::project::{Project, Ran};

const HOSTS: &str =
    "[web]\na\nb\nc\n[all:vars]\nansible_connection=local\nroot='{{ playbook_dir }}/{{ inventory_hostname }}'\n";
const SITE: &str = "- hosts: web
  gather_facts: false
  tasks:
    - name: Write the first
      copy: {content: \"first\\n\", dest: '{{ root }}/first'}
    - name: Write the settings
      template: {src: app.j2, dest: '{{ root }}/app.conf'}
    - name: Keep the notes
      copy: {content: \"notes\\n\", dest: '{{ root }}/notes'}
    - name: Remove the old one
      file: {path: '{{ root }}/old', state: absent}
    - name: Count
      shell: echo run >> {{ root }}/count
";

fn site() -> Project {
    let project =
        Project::new(&[("hosts.ini", HOSTS), ("site.yml", SITE), ("app.j2", "port={{ port | default(80) }}\n")]);
    for host in ["a", "b", "c"] {
        project.write(&format!("{host}/app.conf"), "port=1\n");
        project.write(&format!("{host}/notes"), "notes\n");
        project.write(&format!("{host}/old/file"), "old\n");
    }
    project
}

impl Project {
    fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    #[track_caller]
    fn save_plan(&self, arguments: &str) -> Ran {
        let ran = self.run(&format!("plan -o saved.plan {arguments}"));
        ran.expect(0, &["hostwright apply saved.plan"]);
        ran
    }

    #[track_caller]
    fn assert_untouched(&self, hosts: &[&str]) {
        for host in hosts {
            assert!(!self.has(&format!("{host}/first")) && !self.has(&format!("{host}/count")), "{host} was changed");
        }
    }
}

#[test]
fn a_plan_shows_each_change_once_and_the_grave_ones_first() {
    let play = "- hosts: all
  gather_facts: false
  tasks:
    - name: Write
      copy: {content: \"new\\n\", dest: '{{ playbook_dir }}/app.conf', mode: '0600'}
    - name: Ask
      command: /bin/echo 'two words'
    - name: Mark the leader
      file: {path: '{{ playbook_dir }}/leader', state: directory}
      when: inventory_hostname == 'h007'
    - name: Remove
      file: {path: '{{ playbook_dir }}/old', state: absent}
      when: inventory_hostname != 'h012'
    - name: Hide
      command: /bin/echo hidden
      no_log: true
";
    let hosts = "h[001:012] ansible_connection=local\n";
    let project = Project::new(&[("hosts.ini", hosts), ("site.yml", play), ("old", "")]);
    let ran = project.run("plan site.yml --diff");
    let expected = "
Deletions, restarts and what cannot be undone
  on 11 hosts: all but h012
    Remove (site.yml:11)
      - delete file old
";
    ran.expect(
        0,
        &[expected, "\nCreations and updates\n  on all 12 hosts\n    Write (site.yml:4)\n      + create file app.conf: mode 0600\n"],
    );
    ran.expect(0, &["        +new\n  on h007\n    Mark the leader (site.yml:8)\n      + create path leader"]);
    ran.expect(0, &["    Ask (site.yml:6)\n      $ /bin/echo 'two words'\n", "(no_log hides the details)"]);
    ran.expect(0, &["13 to create, 0 to update, 11 to delete, 0 to restart, on 12 of 12 hosts.\nThe effect of 24 commands is unknown.\n"]);
    ran.lacks("echo hidden");
    assert!(ran.text.starts_with(expected), "{}", ran.text);
    assert!(project.has("old") && !project.has("app.conf"));
}

#[test]
fn a_plan_with_a_command_does_not_say_that_nothing_changes() {
    let project = Project::with_tasks("    - command: /bin/true");
    project.run("plan play.yml --report markdown=plan.md").expect(0, &["No known changes on 1 host."]);
    let page = project.read("plan.md");
    assert!(page.contains("No known changes.") && page.contains("$ /bin/true"), "{page}");
}

#[test]
fn a_plan_is_applied_once_from_any_checkout() {
    let project = site();
    project.save_plan("site.yml -e port=8080 --limit 'a,b'");
    project.assert_untouched(&["a", "b", "c"]);
    project.run("apply saved.plan --report json=run.json").expect(0, &["changed: [a]", "changed: [b]"]);
    assert_eq!((project.read("a/app.conf"), project.read("b/count")), ("port=8080\n".into(), "run\n".into()));
    assert!(!project.has("a/old") && project.read("run.json").contains("\"status\":\"changed\""));
    project.assert_untouched(&["c"]);
    project.run("apply saved.plan").expect(1, &["the plan saved.plan was applied already"]);
    assert_eq!(project.read("b/count"), "run\n");

    let (first, second) = (site(), site());
    // The folders that are to go would have other times there.
    [&first, &second].iter().for_each(|project| drop(project.shell("rm -r ?/old")));
    first.save_plan(&format!("{} -i {}", first.path("site.yml").display(), first.path("hosts.ini").display()));
    second.write("saved.plan", &format!("\u{feff}{}", first.read("saved.plan").replace('\n', "\r\n")));
    second.run("apply saved.plan").expect(0, &[]);
    assert!(second.has("c/first"));
    first.assert_untouched(&["a", "b", "c"]);
}

#[test]
fn a_host_that_has_moved_is_refused_and_left_whole() {
    for (file, text, cause) in [
        ("b/app.conf", "port=2\n", "Write the settings (site.yml:6): file b/app.conf has changed"),
        ("b/app.conf", "port=80\n", "Write the settings (site.yml:6): it would no longer update file b/app.conf"),
        ("b/notes", "mine\n", "Keep the notes (site.yml:8): it would now update file b/notes"),
        ("b/old/precious", "new\n", "Remove the old one (site.yml:10): file b/old has changed"),
    ] {
        let project = site();
        project.save_plan("site.yml");
        project.write(file, text);
        project.run("apply saved.plan").expect(2, &["b has moved since the plan was made", cause]);
        project.assert_untouched(&["b"]);
        assert_eq!(project.read(file), text);
        assert!(project.has("a/count") && project.has("c/count"));
    }
}

#[test]
fn a_changed_project_is_refused_before_any_change() {
    for (file, text, cause) in [
        ("site.yml", &*format!("{SITE}# a comment\n"), "site.yml has changed"),
        ("app.j2", "port=80\n", "app.j2 has changed"),
        ("ansible.cfg", "[defaults]\ninventory = hosts.ini\nforks = 2\n", "ansible.cfg has changed"),
        ("host_vars/b.yml", "port: 1\n", "host_vars/b.yml is read now, and was not then"),
        ("hosts.ini", &HOSTS.replace("c\n", "c\nd\n"), "the inventory has gained d"),
    ] {
        let project = site();
        project.save_plan("site.yml");
        project.write(file, text);
        project.run("apply saved.plan").expect(1, &["the project is not the one that saved.plan was made of", cause]);
        project.assert_untouched(&["a", "b", "c"]);
    }
}

#[test]
fn what_differs_outside_the_project_is_refused_too() {
    let project = Project::with_tasks(
        "    - copy: {content: x, dest: '{{ playbook_dir }}/first'}
    - shell: echo {{ lookup('env', 'WORD') }} > {{ playbook_dir }}/said",
    );
    project.shell("WORD=one $H plan play.yml -o saved.plan").expect(0, &[]);
    project.shell("WORD=two $H apply saved.plan").expect(2, &["(play.yml:5): it has other arguments now"]);
    assert!(!project.has("first"));
    // Nothing was applied, so the plan is still good.
    project.shell("WORD=one $H apply saved.plan").expect(0, &[]);
    assert_eq!(project.read("said"), "one\n");
}

#[test]
fn a_task_that_would_do_what_the_plan_did_not_show_stops_its_host() {
    let keep = "copy: {content: \"kept\\n\", dest: '{{ playbook_dir }}/kept'}";
    for (task, cause) in [
        (keep.to_owned(), "the task would update file kept"),
        (format!("{keep}\n          ignore_errors: true\n          failed_when: false"), "the plan does not show that"),
        (
            format!("{keep}\n          retries: 3\n          delay: 100\n          loop: [1, 2]"),
            "the plan does not show that",
        ),
        (
            "lineinfile: {path: '{{ playbook_dir }}/kept', line: kept}\n          async: 30".to_owned(),
            "does not show that",
        ),
    ] {
        let project = Project::with_tasks(&format!(
            "    - shell: printf edited | tee {{{{ playbook_dir }}}}/k*t
    - block:
        - {task}
      rescue:
        - shell: touch {{{{ playbook_dir }}}}/later
      always:
        - shell: touch {{{{ playbook_dir }}}}/later
    - shell: touch {{{{ playbook_dir }}}}/later"
        ));
        project.write("kept", "kept\n");
        project.save_plan("play.yml");
        project
            .run("apply saved.plan")
            .expect(2, &[cause, "the host stops here", "failed=1", "rescued=0", "ignored=0"]);
        assert_eq!(project.read("kept"), "edited");
        assert!(!project.has("later"));
    }
}

#[test]
fn tasks_that_build_on_each_other_are_applied() {
    let play = "- hosts: a
  gather_facts: false
  vars: {file: '{{ playbook_dir }}/app.conf'}
  tasks:
    - lineinfile: {path: '{{ file }}', line: '{{ item }}'}
      loop: [one, two, old]
      notify: Reload
    - replace: {path: '{{ file }}', regexp: old, replace: new}
    - file: {path: '{{ file }}', mode: '0600'}
    - shell: echo job >> {{ file }}.log
      async: 30
      poll: 1
    - shell: echo guarded >> {{ file }}.log
      args: {creates: '{{ file }}'}
  handlers:
    - name: Reload
      shell: echo reloaded >> {{ file }}.log
";
    let project = Project::new(&[("site.yml", play), ("app.conf", "old\n")]);
    project.save_plan("site.yml");
    project.run("apply saved.plan").expect(0, &[]);
    assert_eq!(
        (project.read("app.conf"), project.read("app.conf.log")),
        ("new\none\ntwo\n".into(), "job\nreloaded\n".into())
    );
}

#[test]
fn the_time_and_chance_may_differ_from_the_plan() {
    let project = Project::with_tasks(
        "    - set_fact: {stamp: '{{ now().isoformat() }}'}
    - copy: {content: '{{ stamp }}', dest: '{{ playbook_dir }}/stamped'}
    - copy: {content: \"{{ 'x' | password_hash('sha512') }}\", dest: '{{ playbook_dir }}/copy-{{ 1000000000 | random }}'}
    - template: {src: dated.j2, dest: '{{ playbook_dir }}/dated'}
    - setup: {gather_subset: min}
    - shell: echo {{ ansible_facts.date_time.iso8601_micro }} > {{ playbook_dir }}/said",
    );
    project.write("dated.j2", "{{ template_run_date.isoformat() }}");
    project.write("stamped", "old");
    project.save_plan("play.yml").expect(0, &["? it depends on the time, so", "4 tasks cannot be foreseen"]);
    project.write("stamped", "edited");
    project.run("apply saved.plan").expect(2, &["file stamped has changed"]);
    project.write("stamped", "old");
    project.run("apply saved.plan").expect(0, &["changed=4"]);
}

#[test]
fn what_varies_frees_no_other_value() {
    let project = Project::with_tasks(
        "    - copy: {content: '{{ now() }} {{ version }}', dest: '{{ playbook_dir }}/stamped'}
    - shell: echo {{ lookup('pipe', 'date +%N') }} {{ lookup('env', 'TOKEN') }}
    - file: {path: \"{{ playbook_dir }}/{{ lookup('env', 'OLD') }}{{ now().strftime('') }}\", state: absent}",
    );
    ["old", "precious"].iter().for_each(|name| project.write(name, ""));
    let ran = project.shell("OLD=old TOKEN=from-the-job $H plan play.yml -e version=1 -o saved.plan");
    ran.expect(0, &["$ echo {{ lookup("]).lacks("from-the-job");
    project.shell("OLD=old $H apply saved.plan -e version=666").expect(1, &["the extra variables are not those"]);
    project.shell("OLD=precious $H apply saved.plan").expect(2, &["would delete file precious", "changed=2"]);
    assert!(project.has("precious"));
}

#[test]
fn what_a_task_would_take_from_elsewhere_is_compared_too() {
    let project = Project::with_tasks(
        "    - copy: {src: '{{ playbook_dir }}/on-the-host', dest: '{{ playbook_dir }}/copied', remote_src: true}
    - {command: /bin/true, register: probe}
    - {template: {src: later.j2, dest: '{{ playbook_dir }}/later'}, when: probe is changed}",
    );
    for (file, status, cause) in [("on-the-host", 2, "a has moved"), ("templates/later.j2", 1, "later.j2 has changed")]
    {
        ["on-the-host", "templates/later.j2"].iter().for_each(|name| project.write(name, "reviewed"));
        project.save_plan("play.yml");
        project.write(file, "edited");
        project.run("apply saved.plan").expect(status, &[cause]);
        assert!(!project.has("copied"));
    }
}

#[test]
fn usual_sequences_are_not_stopped_half_way() {
    for tasks in [
        "- file: {path: ROOT/new, state: directory}
    - copy: {src: tree/, dest: ROOT/new/}
    - file: {path: ROOT/new, state: directory, mode: '0700', recurse: true}",
        "- command: rm -rf ROOT/tree
    - file: {path: ROOT/tree/sub, state: directory}
    - copy: {content: text, dest: ROOT/tree/sub/file}",
        "- shell: umask 0; echo x > ROOT/tree/stamp
    - file: {path: ROOT/tree, state: directory, mode: o-w, recurse: true}",
        "- {copy: {content: new, dest: ROOT/tree/sub/file, backup: true}, register: written}
    - {file: {path: '{{ written.backup_file }}', mode: '0600'}, when: written.backup_file is defined}",
    ] {
        let project = Project::with_tasks(&format!("    {tasks}"));
        project.write("tree/sub/file", "text");
        project.write("play.yml", &project.read("play.yml").replace("ROOT/", &project.path("").display().to_string()));
        project.save_plan("play.yml");
        project.run("apply saved.plan").expect(0, &[&format!("changed={}", tasks.lines().count())]);
    }
}

#[test]
fn a_removed_line_is_no_deleted_file() {
    let project = Project::with_tasks(
        "    - lineinfile: {path: '{{ playbook_dir }}/list', line: one, state: absent}
    - add_host: {name: other}
    - file: {path: \"{{ playbook_dir }}/two\\nlines\", state: directory}",
    );
    project.write("list", "one\n");
    let ran = project.run("plan play.yml");
    ran.expect(
        0,
        &["- delete a part of file list\n", "+ create path two\\nlines", "1 to create, 0 to update, 1 to delete"],
    );
}

#[test]
fn a_plan_holds_no_secret_and_no_digest_of_one() {
    let project = Project::with_tasks(
        "    - name: Write {{ vaulted }}
      copy: {content: '{{ vaulted }}', dest: '{{ playbook_dir }}/one'}
    - lineinfile: {path: '{{ playbook_dir }}/two', line: 'old-password', state: absent}
    - copy: {content: '{{ db_password }}', dest: '{{ playbook_dir }}/three'}
    - shell: echo {{ pin }} {{ colour }} > {{ playbook_dir }}/four
      no_log: true
    - copy: {src: plain.txt, dest: '{{ playbook_dir }}/five'}",
    );
    project.write("vault.txt", "opens-the-vault\n");
    project.write("group_vars/all.yml", "vaulted: from-the-vault\n");
    project.write("two", "old-password\n");
    project.write("plain.txt", "never-encrypted");
    project.run("vault encrypt group_vars/all.yml --vault-password-file vault.txt").expect(0, &[]);
    project.save_plan(
        "play.yml --vault-password-file vault.txt -e 'db_password=on-the-line size=3' -e pin=7x7x7 -e colour=",
    );

    let plan = project.read("saved.plan");
    assert!(plan.contains("size"));
    for secret in [
        "opens-the-vault",
        "from-the-vault",
        "old-password",
        "old-password\n",
        "on-the-line",
        "7x7x7",
        "never-encrypted",
    ] {
        assert!(!plan.contains(secret.trim()), "{secret} is in:\n{plan}");
        for algorithm in [&digest::SHA1_FOR_LEGACY_USE_ONLY, &digest::SHA256] {
            assert!(!plan.contains(&hex::encode(digest::digest(algorithm, secret.as_bytes()))[..16]), "{secret}");
        }
    }

    project.run("apply saved.plan").expect(5, &["these extra variables are missing: db_password, pin"]);
    project.run("apply saved.plan -e 'db_password=other pin=7x7x7'").expect(1, &["the extra variables are not those"]);
    project.write("wrong.txt", "wrong\n");
    let secrets = "-e 'db_password=on-the-line pin=7x7x7'";
    project
        .run(&format!("apply saved.plan {secrets} --vault-password-file wrong.txt"))
        .expect(1, &["vault passwords that it was made with"]);
    project.run(&format!("apply saved.plan {secrets}")).expect(0, &[]).lacks("from-the-vault");
    assert_eq!((project.read("one"), project.read("three")), ("from-the-vault".into(), "on-the-line".into()));
}

#[test]
fn a_bad_plan_is_refused_by_name() {
    let project = site();
    project.shell("HOSTWRIGHT_PLAN_KEY=one $H plan site.yml -o saved.plan").expect(0, &[]);
    let plan = project.read("saved.plan");
    let with_checksum = |text: String| {
        let body = text.split_once("\"plan\": ").unwrap().1.trim_end().strip_suffix('}').unwrap();
        let compact = serde_json::from_str::<serde_json::Value>(body).unwrap().to_string();
        let old = serde_json::from_str::<serde_json::Value>(&text).unwrap()["sha256"].as_str().unwrap().to_owned();
        text.replace(&old, &hex::encode(digest::digest(&digest::SHA256, compact.as_bytes())))
    };
    for (text, cause) in [
        (plan[..plan.len() / 2].to_owned(), "the plan bad.plan is damaged: EOF"),
        (String::new(), "the plan bad.plan is damaged: it is empty"),
        (plan.replace("Count", "Mount"), "the plan bad.plan is damaged: its checksum does not match"),
        (with_checksum(plan.replace("\"foreseen\"", "\"unknown\"")), "the plan bad.plan has been edited"),
        (
            plan.replace("\"hostwright_plan\": 1", "\"hostwright_plan\": 2"),
            "bad.plan has format 2, and this hostwright reads 1",
        ),
        (SITE.to_owned(), "bad.plan is not a plan"),
        ("{}".to_owned(), "bad.plan is not a plan"),
    ] {
        project.write("bad.plan", &text);
        project.shell("HOSTWRIGHT_PLAN_KEY=one $H apply bad.plan --report junit=run.xml").expect(1, &[cause]);
        assert!(project.read("run.xml").contains("bad.plan"));
    }
    project.run("apply none.plan").expect(1, &["cannot read the plan none.plan"]);
    for key in ["", "two"] {
        let ran = project.shell(&format!("HOSTWRIGHT_PLAN_KEY={key} $H apply saved.plan"));
        ran.expect(1, &["it needs the HOSTWRIGHT_PLAN_KEY that it was made with"]);
    }
    project.assert_untouched(&["a", "b", "c"]);
}

#[test]
fn a_failed_plan_leaves_no_file_and_costs_none() {
    let project = site();
    project.save_plan("site.yml");
    project.run("plan site.yml -o site.yml").expect(5, &["site.yml exists, and is not a plan"]);
    assert_eq!(project.read("site.yml"), SITE);
    project.run("plan site.yml -o no/saved.plan").expect(5, &["cannot write the plan no/saved.plan"]);
    project.write("app.j2", "{{ nothing }}");
    let ran = project.run("plan site.yml -o saved.plan");
    ran.expect(
        2,
        &["Failures\n  on all 3 hosts\n    Write the settings", "'nothing' is undefined", "saved.plan is not written"],
    );
    assert!(!project.has("saved.plan"));
}

#[test]
fn a_plan_of_the_first_format_is_still_applied() {
    let golden = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/golden/plan-1");
    let project = Project::new(&[]);
    for name in ["site.yml", "saved.plan"] {
        project.write(name, &fs::read_to_string(format!("{golden}/{name}")).unwrap());
    }
    project.shell("HOSTWRIGHT_PLAN_KEY=golden $H apply saved.plan").expect(0, &[]);
    assert_eq!((project.read("greeting"), project.read("said")), ("hello\n".into(), "hello\n".into()));
}
