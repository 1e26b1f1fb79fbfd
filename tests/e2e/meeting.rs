//! Tasks that meet on one machine, and what a daemon there sees while a file is being replaced.

use std::fs;

use crate::project::Project;

#[test]
fn runs_that_edit_one_file_lose_nothing_and_share_one_password() {
    let project = Project::new(&[
        ("hosts.ini", "n[01:12]\n[all:vars]\nansible_connection=local\n"),
        (
            "play.yml",
            "- hosts: all
  gather_facts: false
  tasks:
  - lineinfile: {path: passwords, line: \"{{ lookup('password', 'kept') }}\", create: true}
  - replace: {path: list, regexp: END, replace: '{{ run }}{{ inventory_hostname }} END'}
  - script: {cmd: once.sh, creates: done}",
        ),
        ("list", "END"),
        ("once.sh", "#!/bin/sh\necho ran >>runs; sleep 0.1; touch done\n"),
    ]);
    project.shell("$H run play.yml -e run=a & $H run play.yml -e run=b && wait $!").expect(0, &[]);
    assert_eq!(project.read("list").split(' ').count(), 25);
    assert_eq!([project.read("runs"), project.read("passwords")], ["ran\n".to_owned(), project.read("kept")]);
}

#[test]
fn a_run_inside_a_command_may_write_what_that_command_creates() {
    let project =
        Project::with_tasks("  - {command: '{{ program }} run inner.yml', args: {creates: done}, timeout: 60}");
    project.write("inner.yml", "[{hosts: a, gather_facts: false, tasks: [copy: {dest: done, content: x}]}]");
    project.shell("$H run play.yml -e program=$H").expect(0, &[]);
    assert_eq!(project.read("done"), "x");
}

#[test]
fn no_task_queues_behind_a_server_that_runs_as_a_job() {
    let project = Project::with_tasks(
        "  - {shell: 'touch pid; until [ -e stop ]; do sleep 0.02; done', args: {creates: pid}, async: 60, poll: 0}
  - wait_for: {path: pid, sleep: 0}
  - {shell: touch twice, args: {creates: pid}, async: 30, poll: 1}
  - {shell: touch twice, args: {creates: pid}, timeout: 30}
  - {file: {path: pid, mode: '0600'}, timeout: 30}
  - file: {path: stop, state: touch}",
    );
    project.run("run play.yml").expect(0, &[]);
    assert!(!project.path("twice").exists());
}

#[test]
fn content_under_validation_is_not_in_its_folder_and_a_killed_task_leaves_nothing() {
    let project = Project::with_tasks("  - lineinfile: {path: conf.d/app.toml, line: new, validate: '{{ check }} %s'}");
    project.write("conf.d/app.toml", "old\n");
    project.write("kills", "#!/bin/sh\nls -A conf.d >seen; kill -KILL $PPID\n");
    project.write("accepts", "#!/bin/sh\ncase $1 in *.toml) grep -x new \"$1\" ;; *) false ;; esac\n");
    let ours = || {
        fs::read_dir(project.path(""))
            .unwrap()
            .filter(|e| e.as_ref().unwrap().file_name().to_str().unwrap().contains("work"))
            .count()
    };

    project.run("run play.yml -e check=./kills").expect(4, &["UNREACHABLE"]);
    assert_eq!(
        (project.read("seen"), project.read("conf.d/app.toml"), ours()),
        ("app.toml\n".into(), "old\n".into(), 1)
    );
    project.run("run play.yml -e check=./accepts").expect(0, &[]);
    assert_eq!((project.read("conf.d/app.toml"), ours()), ("old\nnew\n".into(), 0));
    assert_eq!(fs::read_dir(project.path("conf.d")).unwrap().count(), 1);
}

#[test]
fn an_archive_that_was_half_unpacked_is_finished_despite_creates() {
    let project = Project::with_tasks(
        "  - unarchive: {src: app.tar, dest: out, creates: out/app}
    environment: {PATH: '{{ tools }}/usr/bin:/bin'}",
    );
    project.write("app/file", "whole");
    project.write(
        "bin/tar",
        "#!/bin/sh\ncase \"$*\" in *--extract*) mkdir out/app; kill -KILL $PPID ;; *) PATH=${PATH#*:} exec tar \"$@\" ;; esac\n",
    );
    project.shell("mkdir out; tar -cf app.tar app; $H run play.yml -e tools=$PWD/bin:").expect(4, &["UNREACHABLE"]);
    assert!(project.path("out/app").exists());
    project.run("run play.yml -e tools=").expect(0, &["changed=1"]);
    assert_eq!((project.read("out/app/file"), fs::read_dir(project.path("out")).unwrap().count()), ("whole".into(), 1));
    project.run("run play.yml -e tools=").expect(0, &["skipped=1"]);
}

#[test]
fn hosts_that_fetch_one_file_to_one_place_change_it_once() {
    let project = Project::new(&[
        ("play.yml", "[{hosts: all, gather_facts: false, tasks: [fetch: {src: play.yml, dest: copy, flat: true}]}]"),
        ("hosts.ini", "h[1:6] ansible_connection=local"),
    ]);
    assert_eq!(project.run("run play.yml").expect(0, &[]).text.matches("changed=1").count(), 1);
}
