//! A value arrives whole, or the task fails.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::project::Project;

#[test]
fn names_and_contents_that_are_not_utf8_arrive_whole() {
    let project = Project::with_tasks(
        r#"  - copy: {src: tree/, dest: copied/, local_follow: false}
  - {find: {paths: copied, file_type: file}, register: found}
  - {fetch: {src: "{{ item.path }}", dest: fetched/, flat: true}, loop: "{{ found.files }}"}
  - {slurp: {src: "{{ found.files[0].path }}"}, register: slurped}
  - copy: {dest: joined, content: "<{{ slurped.content | b64decode }}>"}
  - {command: ls copied, register: listed}
  - {lineinfile: {path: names, line: "{{ item }}", create: true}, loop: "{{ listed.stdout_lines }}"}
  - {copy: {src: "{{ item }}", dest: globbed/}, with_fileglob: [tree/r*]}
  - {shell: "cat {{ found.files[1].path | quote }} >printed"}
  - {file: {path: "{{ item.path }}", state: absent}, loop: "{{ found.files }}"}
  - {getent: {database: passwd, key: "{{ found.files[0].path }}"}, ignore_errors: true}"#,
    );
    let path = |name: &[u8]| project.path("").join(OsStr::from_bytes(name));
    fs::create_dir(path(b"tree")).unwrap();
    fs::write(path(b"tree/r\xe8"), b"one\xff").unwrap();
    fs::write(path(b"tree/r\xe9"), "two\u{10fee9}").unwrap();
    std::os::unix::fs::symlink(OsStr::from_bytes(b"x\xe9"), path(b"tree/link")).unwrap();

    project.run("run play.yml").expect(0, &[r"copied/r\udce8", "`key` holds bytes that are not UTF-8"]);
    for (name, expected) in [
        (&b"fetched/r\xe8"[..], &b"one\xff"[..]),
        (b"globbed/r\xe9", "two\u{10fee9}".as_bytes()),
        (b"printed", "two\u{10fee9}".as_bytes()),
        (b"joined", b"<one\xff>"),
        (b"names", b"link\nr\xe8\nr\xe9\n"),
    ] {
        assert_eq!(fs::read(path(name)).unwrap(), expected, "{}", name.escape_ascii());
    }
    assert_eq!(fs::read_link(path(b"copied/link")).unwrap().as_os_str().as_bytes(), b"x\xe9");
    assert_eq!(fs::read_dir(path(b"copied")).unwrap().count(), 1);
}

#[test]
fn a_hosts_long_integers_stay_integers() {
    let project = Project::with_tasks(
        "  - setup: {fact_path: facts, gather_subset: ['!all', '!min', local]}
  - copy: {dest: out, content: '{{ ansible_local.ids.a | map(\"string\") | join(\" \") }} {{ ansible_local.ids.a[1] % 10 }}'}",
    );
    project.write(
        "facts/ids.fact",
        r#"{"a": [18446744073709551615, 123456789012345678901234567890123456789012345, 1.5]}"#,
    );
    project.run("run play.yml").expect(0, &[]);
    assert_eq!(project.read("out"), "18446744073709551615 123456789012345678901234567890123456789012345 1.5 5");
}

#[test]
fn a_source_that_keeps_its_size_and_time_is_read_again() {
    let project = Project::with_tasks("  - {include_tasks: round.yml, loop: [1, 2, 3], loop_control: {loop_var: n}}");
    // In place, so that the inode stays too. The second round reads files that are old enough to be remembered.
    project.write(
        "round.yml",
        "- shell: |
    echo {{ n }} >source; echo 'v: {{ n }}' >vars.yml; echo '- set_fact: {t: {{ n }} }' >tasks.yml
    touch -d @1700000000 source vars.yml tasks.yml; sleep {{ 0.1 if n > 1 else 0 }}
- copy: {src: source, dest: 'copy{{ n }}'}
- include_vars: vars.yml
- include_tasks: tasks.yml
- assert: {that: [v == n, t == n]}",
    );
    project.run("run play.yml").expect(0, &[]);
    assert_eq!(["copy1", "copy2", "copy3"].map(|name| project.read(name)), ["1\n", "2\n", "3\n"]);
}

#[test]
fn a_tool_that_prints_past_the_limit_fails_its_task() {
    let project = Project::with_tasks(
        "  - {getent: {database: passwd}, environment: {PATH: '{{ playbook_dir }}/bin:/usr/bin:/bin'}}",
    );
    project.write("bin/getent", "#!/bin/sh\nyes a:x:1:1::/:/bin/sh | head -c 68000000\ntouch finished\n");
    project.run("run play.yml").expect(2, &["printed more than 64 MiB"]);
    assert!(project.path("finished").exists());
}

#[test]
fn custom_statistics_add_up_exactly() {
    let project = Project::with_tasks("  - {set_stats: {data: {n: '{{ 2 ** 126 }}'}}, loop: [1, 2, 3, 4]}");
    project
        .shell("ANSIBLE_SHOW_CUSTOM_STATS=1 $H run play.yml")
        .expect(0, &["340282366920938463463374607431768211456"]);
}

#[test]
fn a_latin_1_byte_in_a_template_or_the_settings_is_carried_along() {
    let project = Project::with_tasks(
        "  - template: {src: old.j2, dest: a}\n  - copy: {content: \"{{ lookup('file', 'a') }}\", dest: b}",
    );
    std::fs::write(project.path("old.j2"), b"{% if 1: %}caf\xe9 {{ 1 }}{% else: %}{% endif %}").unwrap();
    std::fs::write(project.path("old.cfg"), b"[defaults]\n# caf\xe9\ntimeout = 5.0\n").unwrap();
    project.shell("ANSIBLE_CONFIG=old.cfg $H run play.yml -i hosts.ini").expect(0, &[]);
    assert_eq!(["a", "b"].map(|name| std::fs::read(project.path(name)).unwrap()), [b"caf\xe9 1"; 2]);
}

#[test]
fn close_integers_are_told_apart_or_refused() {
    let show = |expression: &str| {
        Project::with_tasks(&format!("  - debug: {{msg: \"<{{{{ {expression} }}}}>\"}}")).run("run play.yml")
    };
    show("[2 ** 53 + 1 > 2.0 ** 53, 2.0 ** 53 < 2 ** 53 + 1, 2 ** 53 > 2.0 ** 53]")
        .expect(0, &["<[True, True, False]>"]);
    show("[2 ** 53, 2 ** 54] | json_query('[?@ == `9007199254740992`]')").expect(0, &["<[9007199254740992]>"]);
    show("[2 ** 53] | json_query('[?@ == `9007199254740993`]')").expect(2, &["cannot be told apart"]);
}
