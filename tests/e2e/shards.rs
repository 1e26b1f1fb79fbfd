//! `--shard`.

use crate::project::Project;

fn project(keywords: &str, tasks: &str) -> Project {
    let play = format!("- {{hosts: all, gather_facts: false, {keywords} tasks: [{tasks}]}}");
    let hosts = "n[01:40] colour=red\n[all:vars]\nansible_connection=local\nshade=\"dark {{ colour }} {{ lookup('env', 'NONE') }}\"\n";
    Project::new(&[("play.yml", &play), ("hosts.ini", hosts), ("once.yml", "[{debug: , run_once: true}]")])
}

fn hosts_of(project: &Project, shard: &str) -> Vec<String> {
    let ran = project.run(&format!("run play.yml --shard {shard}"));
    let recap = ran.expect(0, &[]).text.lines().filter(|line| line.contains(" ok="));
    recap.map(|line| line[..3].to_owned()).collect()
}

#[test]
fn shards_cover_each_host_once_and_keep_it() {
    let project = project("", "debug: ");
    let shards = ["1/3", "2/3", "3/3"].map(|shard| hosts_of(&project, shard));
    let mut all = shards.concat();
    all.sort();
    assert_eq!(all, hosts_of(&project, "1/1"));
    assert!(all.len() == 40 && shards.iter().all(|shard| shard.len() > 5), "{shards:?}");

    project.write("hosts.ini", "n[11:40] ansible_connection=local");
    assert_eq!(
        hosts_of(&project, "2/3"),
        Vec::from_iter(shards[1].iter().filter(|host| host.as_str() > "n10").cloned())
    );
    for wrong in ["0/3", "4/3", "1", "1/0", "a/b"] {
        project.run(&format!("run play.yml --shard {wrong}")).expect(2, &["write I/N"]);
    }
}

#[test]
fn what_spans_the_hosts_is_refused() {
    for (keywords, task, named) in [
        ("serial: 2,", "debug: ", "`serial`"),
        ("any_errors_fatal: true,", "debug: ", "`any_errors_fatal`"),
        ("max_fail_percentage: 0,", "debug: ", "`max_fail_percentage`"),
        ("", "{debug: , run_once: '{{ true }}'}", "`run_once`"),
        ("", "{debug: , throttle: 1}", "`throttle`"),
        ("", "group_by: {key: a}", "group_by"),
        ("", "meta: end_play", "meta"),
        ("", "hostwright.node.kubeadm_upgrade: {version: '1.34', control_plane: n01}", "kubeadm_upgrade"),
    ] {
        let ran = project(keywords, &format!("ping: , {task}")).run("run play.yml --shard 1/2");
        ran.expect(4, &[&format!("{named} involves hosts of other shards")]).lacks("TASK");
    }
    project("", "include_tasks: once.yml").run("run play.yml --shard 1/2").expect(4, &["`run_once` involves"]);
    let by_setting = "ANSIBLE_ANY_ERRORS_FATAL=true $H run play.yml --shard 1/2";
    project("", "ping: ").shell(by_setting).expect(4, &["`any_errors_fatal` involves"]);
    project("serial: 0,", "{debug: , run_once: false}").run("run play.yml --shard 1/2").expect(0, &[]);
}

#[test]
fn another_shards_inventory_is_known_and_its_results_are_not() {
    let read = |earlier: &str, expression: &str| {
        let task =
            format!("{earlier} debug: {{msg: \"{{% for h in groups.all %}}{{{{ {expression} }}}}{{% endfor %}}\"}}");
        let project = project("", &task);
        project.write("shade.yml", "shade: pale");
        project.write("sets.yml", "[{set_fact: {colour: blue}, when: false}]");
        project.write("host_vars/n40.yml", "ansible_hostname: listed");
        project.run("run play.yml --shard 1/2 --limit n0* -e given=outright")
    };
    read("", "hostvars[h].shade ~ hostvars[h].ansible_host | default('') ~ hostvars[h].other | default('')")
        .expect(0, &[&"dark red ".repeat(40)]);
    let harmless = "include_tasks: sets.yml, include_vars: {file: shade.yml, name: more},";
    read(harmless, "hostvars[h].ansible_connection ~ ('other' in hostvars[h])").expect(0, &[&"localFalse".repeat(40)]);
    read("include_vars: shade.yml,", "hostvars[h].given ~ hostvars[h].inventory_hostname").expect(0, &["outrightn40"]);
    for (earlier, expression) in [
        ("{include_vars: shade.yml, when: false},", "hostvars[h].shade"),
        ("{include_tasks: sets.yml, when: false},", "hostvars[h].shade"),
        ("{include_tasks: '{{ colour }}.yml', when: false},", "hostvars[h].ansible_connection"),
        ("{debug: , register: said, when: false},", "'said' in hostvars[h]"),
        ("", "hostvars[h].keys() | select('match', 'ansible_eth') | list"),
        ("", "hostvars[h] | length"),
        ("", "hostvars.n40.ansible_hostname"),
        ("", "hostvars[h].ansible_hostname | default('')"),
        ("", "hostvars[h].ansible_facts.hostname is defined"),
        ("{debug: , register: said},", "hostvars[h].said | default('')"),
        ("set_fact: {colour: blue},", "hostvars[h].colour"),
        ("include_vars: {file: shade.yml},", "hostvars[h].shade"),
        ("", "hostvars[h] | dict2items"),
        ("", "ansible_play_hosts | default([]) | length"),
    ] {
        read(earlier, expression).expect(2, &["involves hosts of other shards"]);
    }
}
