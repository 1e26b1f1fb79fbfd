//! Each limit of `docs/limits.md` that a playbook can reach, under a cap on memory and time.

use std::io::Write;

use serde_json::json;

use crate::project::Project;
use crate::web::Web;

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
        ("{{ [0] * 10 ** 9 }}", "over 2000000 items"),
        ("{{ (['a' * 10 ** 6] * 10 ** 6) | join }}", "over 128 MiB"),
        ("{{ (['a' * 10 ** 6] * 10 ** 6) | to_json }}", "over 128 MiB"),
        ("{{ ['a' * 10 ** 6] * 10 ** 6 }} and more", "over 128 MiB"),
        ("{{ ['a' * 10 ** 6] * 10 ** 6 }}", "over 128 MiB"),
        ("{{ ([[0] * 10 ** 6] * 10 ** 6) | flatten }}", "over 2000000 items"),
        ("{% set l = range(10000) | list %}{% for a in l %}{% for b in l %}{% endfor %}{% endfor %}", "50000000 steps"),
        ("{% set l = range(1500000) | list %}{{ [l, l] }}", "2000000"),
        ("{{ 1 | community.general.json_query('a' * 5000) }}", "4000 characters"),
        ("{{ ('x' * 10 ** 8).split('x') }}", "over 2000000 items"),
        ("{{ ('x ' * 10 ** 7) | split }}", "over 2000000 items"),
        ("{{ ('x' * 10 ** 8) | list }}", "over 2000000 items"),
        ("{{ ('[' ~ '1,' * 10 ** 7 ~ '1]') | from_json }}", "over 8000000 values"),
        ("{{ (['a' * 10 ** 6] * 10 ** 4) | map('upper') }}", "over 128 MiB"),
        ("{{ (['a' * 10 ** 6] * 10 ** 4) | sort }}", "over 128 MiB"),
        ("{{ ''.join(['a' * 10 ** 6] * 10 ** 4) }}", "over 128 MiB"),
        ("{{ lookup('pipe', 'cat /dev/zero') }}", "over 128 MiB"),
        ("{{ query('lines', 'seq 3000000') }}", "over 2000000 items"),
        ("{{ lookup('file', '/dev/zero') }}", "over 512 MiB"),
        ("{{ 9 ** (9 ** 9) }}", "65536 bits"),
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
fn a_fact_that_doubles_in_a_loop_is_refused() {
    for (start, step, message) in [
        ("[0]", "{{ a + a }}", "over 2000000 items"),
        ("[0]", "{{ a + [a] }}", "over 2000000 items"),
        ("{}", "{{ a | combine({item: a}) }}", "over 2000000 items"),
        ("x", "{{ a ~ a }}", "over 128 MiB"),
        ("x", "{{ a }}{{ a }}", "over 128 MiB"),
        ("[0]", "{{ [a] }}", "more than 128 deep"),
        ("[0]", "{{ a | zip(a) }}", "more than 128 deep"),
    ] {
        let grow = format!("{{set_fact: {{a: '{step}'}}, loop: '{{{{ range(140) | list }}}}'}}");
        let project = Project::with_tasks(&format!("  - set_fact: {{a: {start}}}\n  - {grow}"));
        assert_refused(&project, "run play.yml", 2, message);
    }
}

#[test]
fn too_many_lines_fail_only_a_task_whose_result_is_read() {
    let task = "shell: 'yes \"\" | head -n 4000001; echo end'";
    Project::with_tasks(&format!("  - {task}")).run("run play.yml").expect(0, &["changed=1"]);
    let project = Project::with_tasks(&format!("  - {{{task}, register: printed}}"));
    assert_refused(&project, "run play.yml", 2, "over 4000000 lines");
}

#[test]
fn a_find_with_too_many_matches_is_refused() {
    let project = Project::with_tasks("  - {find: {paths: tree, recurse: true}, register: found}");
    let deep = format!("tree/{}", format!("{}/", "d".repeat(250)).repeat(15));
    project.shell(&format!("mkdir -p {deep} && cd {deep} && seq 37000 | xargs touch")).expect(0, &[]);
    assert_refused(&project, "run play.yml", 2, "their paths are over 128 MiB");
}

#[test]
fn a_time_beyond_reckoning_is_no_limit() {
    let long = "99999999999999999";
    for keywords in [format!("timeout: {long}"), format!("async: {long}, poll: 1")] {
        Project::with_tasks(&format!("  - {{command: 'true', {keywords}}}")).run("run play.yml").expect(0, &[]);
    }
}

#[test]
fn variables_that_multiply_are_refused() {
    for (count, value, message) in
        [(250, "'{{ NEXT }}'", "more than 200 deep"), (30, "['{{ NEXT }}', '{{ NEXT }}']", "2000000")]
    {
        let project = Project::with_tasks("  - debug: {msg: '{{ v0 }}'}");
        let line = |level: u32| format!("v{level}: {}\n", value.replace("NEXT", &format!("v{}", level + 1)));
        project.write("host_vars/a.yml", &format!("{}v{count}: end", (0..count).map(line).collect::<String>()));
        assert_refused(&project, "run play.yml", 2, message);
    }
}

#[test]
fn an_inventory_without_end_is_refused() {
    let project = Project::new(&[]);
    let level = |n: u32| format!("[a{n}:children]\na{0}\nb{0}\n[b{n}:children]\na{0}\nb{0}\n", n + 1);
    project.write("hosts.ini", &format!("{}[a40]\nh\n[b40]\n", (0..40).map(level).collect::<String>()));
    assert_refused(&project, "inventory --graph", 4, "over 500000 lines");
    project.write(&format!("host_vars/h/{}main.yml", "deeper/".repeat(40)), "");
    assert_refused(&project, "inventory --list", 4, "over 32 folders deep");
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
    let web = Web::serve(|request| match request.path.as_str() {
        "/round" | "/v1/round" => (307, format!("http://{}/round", request.header("host")).into()),
        _ => (200, vec![b'a'; 65 << 20]),
    });
    for (task, status, message) in [
        ("command: head -c 70000000 /dev/zero", 2, "64 MiB"),
        ("slurp: {src: large.fact}", 2, "64 MiB"),
        ("lineinfile: {path: large.fact, line: a}", 2, "256 MiB"),
        ("openssl_privatekey: {path: large.fact}", 2, "larger than 1 MiB"),
        ("setup: {fact_path: ., gather_subset: local}", 0, "larger than 16 MiB"),
        ("uri: {url: 'WEB/large', return_content: true}", 2, "over 64 MiB"),
        ("uri: {url: 'WEB/round'}", 2, "more than 10 times"),
        (
            "debug: {msg: \"{{ lookup('community.hashi_vault.vault_read', 'round', url='WEB', token='t') }}\"}",
            2,
            "redirects",
        ),
        ("get_url: {url: 'WEB/file', dest: file, checksum: 'sha256:WEB/large'}", 2, "over 16 MiB"),
    ] {
        let project = Project::with_tasks(&format!("  - {}", task.replace("WEB", &web.url)));
        std::fs::File::create(project.path("large.fact")).unwrap().set_len(300 << 20).unwrap();
        assert_refused(&project, "run play.yml", status, message);
    }
}

#[test]
fn find_stops_before_its_reply_is_too_large() {
    let folder = format!("{}/", "d".repeat(250)).repeat(14);
    let project = Project::with_tasks(&format!("  - find: {{paths: \"{{{{ ['{folder}'] * 400 }}}}\"}}"));
    (0..100).for_each(|number| project.write(&format!("{folder}{number}"), ""));
    assert_refused(&project, "run play.yml", 2, "their paths are over 128 MiB");
}

#[test]
fn galaxy_takes_no_more_than_its_limits() {
    // Each collection needs one more.
    let web = Web::serve(|request| {
        let parts: Vec<&str> = request.path.split('/').collect();
        let page = match parts[..] {
            [.., "endless", "versions", _] => json!({"data": [], "links": {"next": request.path}}),
            [.., "versions", _] => json!({"data": [{"version": "1.0.0"}], "links": {"next": null}}),
            [.., name, "versions", _, _] => {
                let next = format!("acme.c{}", name[1..].parse::<u32>().unwrap() + 1);
                json!({"download_url": "/none", "artifact": {"sha256": ""}, "metadata": {"dependencies": {next: "*"}}})
            }
            _ => json!({"available_versions": {"v3": "v3/"}}),
        };
        (200, page.to_string().into())
    });
    let project = Project::new(&[("ansible.cfg", &format!("[galaxy]\nserver = {}", web.url))]);
    // Members of gzip can be joined, so a long archive is a short one repeated.
    let repeated = |bytes: &[u8], times: usize| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap().repeat(times)
    };
    let header = |kind, size| {
        let mut header = tar::Header::new_gnu();
        header.set_path("role").unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(0o755);
        header.set_cksum();
        header.as_bytes().to_vec()
    };
    std::fs::write(project.path("many.tar.gz"), repeated(&header(tar::EntryType::Directory, 0).repeat(1000), 201))
        .unwrap();
    std::fs::write(project.path("large.tar.gz"), repeated(&header(tar::EntryType::Regular, 3 << 30), 1)).unwrap();
    for (requirements, message) in [
        ("- include: requirements.yml", "over 16 deep"),
        ("collections: [acme.c0]", "over 1000 collections"),
        ("collections: [acme.endless]", "over 1000 pages"),
        ("- many.tar.gz", "over 200000 members"),
        ("- large.tar.gz", "over 2 GiB"),
    ] {
        project.write("requirements.yml", requirements);
        assert_refused(&project, "galaxy install -r requirements.yml", 1, message);
    }
}
