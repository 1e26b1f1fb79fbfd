//! Tasks that depend on the host are not replayed blindly.

use super::{Host, assert_says};

#[test]
fn a_first_boot_guard_is_never_replayed_over_data() {
    let host = Host::without_timer("");
    let play = "tasks: [
        {stat: {path: /srv/users.db}, register: db},
        {name: Seed, copy: {dest: /srv/users.db, content: seed}, when: not db.stat.exists, tags: [heal]},
        {file: {path: /srv/journal.db, state: absent}, when: not db.stat.exists},
        {copy: {dest: /srv/app.conf, content: a}}]";
    for is_first in [true, false] {
        let pinned = host.run(0, play, &["--pin", "node"]);
        assert_eq!(pinned.contains("watched    Seed: it depends on the registered result 'db'"), is_first, "{pinned}");
        host.heal_after("printf real >/srv/users.db; printf orders >/srv/journal.db; printf junk >/srv/app.conf");
        assert_eq!(host.sh("cat /srv/users.db /srv/journal.db /srv/app.conf"), "realordersa");
        // Once a pin has seen the seed replaced, that is no drift.
        host.command(if is_first { 10 } else { 0 }, &["status"]);
    }
}

#[test]
fn a_guard_counts_even_if_the_tags_leave_its_test_out() {
    let host = Host::without_timer("");
    let play = "tasks: [{stat: {path: /srv/db}, register: db},
        {name: Seed, copy: {dest: /srv/db, content: seed}, when: not db.stat.exists | default(false), tags: [seed]}]";
    assert_says(
        &host.run(0, play, &["--pin", "node", "--tags", "seed"]),
        &["watched    Seed: it depends on a registered"],
    );
}

#[test]
fn every_way_of_depending_on_the_host_is_seen() {
    let host = Host::without_timer("");
    host.sh("mkdir /srv/in; echo x >/srv/in/a");
    let write = |name: &str| format!("name: {name}, copy: {{dest: /srv/{name}, content: x}}");
    let with =
        |name: &str, content: &str| format!("{{name: {name}, copy: {{dest: /srv/{name}, content: \"{content}\"}}}}");
    host.lab.write("inner.yml", &format!("[{{{}}}]", write("included")));
    host.lab.write("plain.yml", &format!("[{{{}}}]", write("plainly_included")));
    host.lab.write("loaded.yml", "loaded: 1");
    host.lab.write("text.j2", "{% if flag.stat.exists %}a{% endif %}");
    let tasks = [
        "{stat: {path: /srv/flag}, register: flag}, {find: {paths: /srv/in}, register: found}".to_owned(),
        "{set_fact: {is_new: '{{ not flag.stat.exists }}', plain: '{{ inventory_hostname }}', reset: '{{ flag }}'}}"
            .into(),
        "{set_fact: {plain: '{{ inventory_hostname }}', reset: 1}}, {set_fact: {is_old: true}, when: flag.stat.exists}"
            .into(),
        "{include_vars: loaded.yml, when: is_new}, {service_facts: }".into(),
        format!("{{{}, when: is_new}}", write("by_set_fact")),
        format!("{{{}, when: is_old is not defined}}", write("by_skipped_set_fact")),
        format!("{{{}, when: lazy}}", write("by_variable")),
        format!("{{{}, when: \"not hostvars[inventory_hostname]['flag'].stat.exists\"}}", write("by_hostvars")),
        format!("{{block: [{{{}}}], when: not flag.stat.exists}}", write("in_block")),
        "{include_tasks: inner.yml, when: is_new}, {include_tasks: plain.yml, when: plain == 'h1'}".into(),
        format!("{{{}, loop: '{{{{ found.files }}}}'}}", write("in_loop")),
        "{name: templated, template: {src: text.j2, dest: /srv/templated}}".into(),
        with("by_loaded", "{{ loaded }}"),
        with("by_time", "{{ ansible_date_time.year }}"),
        with("by_key", "{{ ansible_facts['uptime_seconds'] > 0 }}"),
        with("by_services", "{{ 'ssh.service' in ansible_facts.services }}"),
        with("by_all_facts", "{{ ansible_facts | length > 0 }}"),
        format!("{{block: [{{fail: }}], rescue: [{{{}}}]}}", write("in_rescue")),
        format!(
            "{{block: [{{command: test -d /srv, changed_when: false}}, {{{}}}], rescue: [debug: ]}}",
            write("after_test")
        ),
        format!("{{{}}}, {{copy: {{dest: /srv/contested, content: y}}, when: flag.stat.exists}}", write("contested")),
        "{name: downstream, copy: {src: /srv/by_set_fact, remote_src: true, dest: /srv/downstream}}".into(),
        format!("{{{}, when: \"ansible_os_family == 'Debian' and 'web' not in group_names\"}}", write("by_family")),
        format!("{{{}, when: \"ansible_facts.get('system') == 'Linux' or flag.stat.exists\"}}", write("short_cut")),
        with("by_plain_fact", "{{ plain }} {{ reset }} {{ ansible_facts.hostname }} {{ ansible_default_ipv4 }}"),
        format!("{{{}, register: own, failed_when: own.failed, changed_when: own.changed}}", write("judged")),
        "{group_by: {key: new}, when: is_new}".into(),
        format!("{{meta: end_host, when: flag.stat.exists}}, {{{}}}", write("after_end")),
    ];
    let plays = format!(
        "[{{hosts: all, vars: {{lazy: '{{{{ not flag.stat.exists }}}}'}}, tasks: [{}]}},
          {{hosts: new, gather_facts: false, tasks: [{{{}}}]}}, {{hosts: all, gather_facts: false, tasks: [{{{}}}]}}]",
        tasks.join(",\n"),
        write("in_group"),
        write("next_play")
    );
    host.lab.write("plays.yml", &plays);
    let pinned = host.command(0, &["run", "plays.yml", "--pin", "node"]);
    let of_class = |class: &str| {
        let names = pinned.lines().filter_map(|line| line.trim().strip_prefix(class)?.trim().split([':', ' ']).next());
        Vec::from_iter(names).join(" ")
    };
    let repaired = "plainly_included by_family short_cut by_plain_fact judged next_play";
    let watched = "by_set_fact by_skipped_set_fact by_variable by_hostvars in_block included in_loop templated by_loaded \
                   by_time by_key by_services by_all_facts in_rescue after_test contested downstream after_end in_group";
    assert_eq!([of_class("repaired "), of_class("watched ")], [repaired, watched], "{pinned}");
    host.heal_after("rm -r /srv/*");
    assert_eq!(host.sh("ls /srv | xargs"), "by_family by_plain_fact judged next_play plainly_included short_cut");
}

#[test]
fn a_lasting_fact_is_gathered_again_before_a_repair() {
    let host = Host::without_timer("");
    let set_role =
        |role: &str| format!("mkdir -p /etc/ansible/facts.d; echo '\"{role}\"' >/etc/ansible/facts.d/role.fact");
    host.sh(&set_role("primary"));
    host.lab.write(
        "plays.yml",
        "[{hosts: all, tasks: [{set_fact: {role: '{{ ansible_local.role }}'}},
            {copy: {dest: /srv/role, content: '{{ role }}'}}, {copy: {dest: /srv/name, content: '{{ ansible_hostname }}'}}]}]",
    );
    assert_says(&host.command(0, &["run", "plays.yml", "--pin", "node"]), &["will keep 2 in place"]);
    host.heal_after("rm /srv/*");
    assert_eq!(host.sh("cat /srv/role /srv/name"), "primaryh1");
    let checked = host.heal_after(&format!("{}; printf replica >/srv/role; rm /srv/name", set_role("replica")));
    assert_says(&checked, &["the fact ansible_local has changed since the pin"]);
    assert_eq!(host.sh("cat /srv/role /srv/name"), "replicah1");
}

#[test]
fn what_a_rerun_might_not_skip_is_heeded() {
    let host = Host::without_timer("");
    host.lab.write("live.yml", "loaded: live");
    host.lab.write("inner.yml", "[{copy: {dest: /srv/included, content: live}}, {set_fact: {inner: 1}}]");
    let seed = |name: &str, when: &str| format!("{{copy: {{dest: /srv/{name}, content: seed}}, when: \"{when}\"}}");
    let tasks = [
        seed("plain", "true"),
        format!(
            "{{block: [{{command: test ! -e /srv/db}}, {}], rescue: [set_fact: {{live: 1}}]}}",
            seed("tested", "true")
        ),
        seed("not_rescued", "live is not defined"),
        "{stat: {path: /srv/db}, register: db}, {group_by: {key: 'new_{{ not db.stat.exists }}'}}".into(),
        seed("grouped", "inventory_hostname in groups.new_True"),
        "{add_host: {name: h1, groups: todo}, when: not db.stat.exists}".into(),
        "{block: [{set_fact: {'key_{{ item }}': 1}, loop: [a]}, include_vars: live.yml, include_tasks: inner.yml],
          when: db.stat.exists}"
            .into(),
        seed("keyed", "key_a is not defined"),
        seed("loaded", "loaded is not defined"),
        seed("inner", "inner is not defined"),
        seed("included", "true"),
        "{fail: , when: db.stat.exists}".into(),
        seed("gated", "true"),
    ];
    let plays = format!(
        "[{{hosts: all, tasks: [{}]}}, {{hosts: todo, tasks: [{}]}}]",
        tasks.join(",\n"),
        seed("added", "true")
    );
    host.lab.write("plays.yml", &plays);
    assert_says(&host.command(0, &["run", "plays.yml", "--pin", "node"]), &["will keep 2 in place, watch 8,"]);
    host.heal_after("rm /srv/gated");
    let checked = host.heal_after("test -e /srv/gated; touch /srv/db; for file in /srv/*; do printf live >$file; done");
    assert_says(&checked, &["the existence of /srv/db has changed since the pin"]);
    assert_eq!(host.sh("grep -l seed /srv/*"), "/srv/plain");
}
