//! Each limit of `docs/limits.md` that a playbook can reach, under a cap on memory and time.

use crate::project::Project;

/// Runs the program with 2 GB for its data and two minutes of CPU.
#[track_caller]
fn assert_refused(project: &Project, line: &str, status: i32, message: &str) {
    project.shell(&format!("ulimit -d 2000000; ulimit -t 120; $H {line}")).expect(status, &[message]);
}

#[test]
fn runaways_hit_a_limit() {
    let levels =
        (1..12).map(|level| format!("      l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(9)));
    let alias_bomb = format!("  - ping:\n    vars:\n      l0: &l0 [a]\n{}", levels.collect::<String>());
    for (tasks, status, message) in [
        ("  - {debug: {msg: '{{ a }}'}, vars: {a: '{{ b }}', b: '{{ a }}'}}", 2, "recursive"),
        ("  - include_tasks: includes.yml", 1, "includes are nested more than 250 deep"),
        ("  - import_tasks: imports.yml", 1, "imports.yml imports itself"),
        ("  - import_role: {name: needs}", 1, "roles/needs imports itself"),
        ("  - include_role: {name: includes}", 1, "includes are nested more than 250 deep"),
        ("  - import_role: {name: twice0}", 4, "are used over 10000 times"),
        (&alias_bomb, 4, "alias"),
        ("  - debug: {msg: '{{ range(10 ** 12) | list }}'}", 2, "over 2000000 items"),
        (r#"  - debug: {msg: "{{ ('a' * 60) is match('(a|aa|a(?=a))*(?=b)') }}"}"#, 2, "backtracks too much"),
    ] {
        let project = Project::with_tasks(tasks);
        project.write("includes.yml", "- include_tasks: includes.yml\n- include_tasks: includes.yml");
        project.write("imports.yml", "- import_tasks: imports.yml");
        project.write("roles/needs/meta/main.yml", "dependencies: [needs]");
        project.write("roles/includes/tasks/main.yml", "- include_role: {name: includes}");
        for level in 0..30 {
            let dependencies = format!("dependencies: [twice{0}, twice{0}]", level + 1);
            project.write(&format!("roles/twice{level}/meta/main.yml"), &dependencies);
        }
        project.write("roles/twice30/meta/main.yml", "");
        assert_refused(&project, "run play.yml", status, message);
    }
}

#[test]
fn a_template_is_stopped_at_each_limit() {
    for (template, message) in [
        ("{{ 'a' * 10 ** 12 }}", "over 128 MiB"),
        ("{{ 9 ** 9 ** 9 ** 9 }}", "128 bits"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion limit"),
        ("{{ ('[' * 200) | from_json }}", "recursion limit"),
        ("{% set l = [] %}{{ l.append(l) }}{{ l }}", "more than 128 deep"),
        (&format!("{{{{ {}1 }}}}", "not ".repeat(30_000)), "tokens"),
    ] {
        assert_refused(
            &Project::with_tasks(&format!("  - debug: {{msg: \"{template}\"}}")),
            "run play.yml",
            2,
            message,
        );
    }
}

#[test]
fn files_that_multiply_are_refused() {
    let project = Project::with_tasks("  - import_tasks: tasks0.yml");
    for level in 0..120 {
        let next = level + 1;
        project.write(&format!("tasks{level}.yml"), &format!("- import_tasks: tasks{next}.yml"));
        project.write(&format!("plays{level}.yml"), &format!("- import_playbook: plays{next}.yml\n").repeat(9));
    }
    assert_refused(&project, "run play.yml", 4, "100 levels");
    project.write("plays5.yml", "- {hosts: a, tasks: []}");
    assert_refused(&project, "run plays0.yml", 1, "10000 plays");
    project.write("tasks0.yml", &"- import_tasks: tasks1.yml\n".repeat(500));
    project.write("tasks1.yml", &"- ping:\n".repeat(500));
    assert_refused(&project, "run play.yml", 4, "200000 tasks");
    project.write("hosts.ini", "h[0:999][0:999]");
    assert_refused(&project, "inventory --list", 4, "100000");
}

#[test]
fn a_module_takes_no_more_than_its_limit() {
    for (task, message) in [
        ("command: head -c 70000000 /dev/zero", "64 MiB"),
        ("slurp: {src: large}", "64 MiB"),
        ("lineinfile: {path: large, line: a}", "256 MiB"),
    ] {
        let project = Project::with_tasks(&format!("  - {task}"));
        std::fs::File::create(project.path("large")).unwrap().set_len(300 << 20).unwrap();
        assert_refused(&project, "run play.yml", 2, message);
    }
}
