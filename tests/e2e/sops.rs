//! Files that the real `sops` encrypted, and what it printed for them.

use crate::project::{Project, Ran, sample};

const KEY: &str = "SOPS_AGE_KEY_FILE=first.txt";

fn project(tasks: &str) -> Project {
    let project = Project::with_tasks(tasks);
    for key in ["first.txt", "second.txt", "third.txt", "ed25519", "rsa"] {
        project.write_sample(key, &format!("sops/keys/{key}"));
    }
    project
}

fn encrypted(name: &str) -> String {
    sample(&format!("sops/encrypted/{name}"))
}

fn run(project: &Project, environment: &str, options: &str) -> Ran {
    project.shell(&format!("{environment} $H run play.yml {options}"))
}

#[test]
fn the_lookup_prints_what_sops_prints() {
    let same = "app.yml app.json app.env app.ini app.txt documents.yml unencrypted-suffix.yml encrypted-suffix.yml \
                unencrypted-regex.yml encrypted-regex.yml unencrypted-comment.yml encrypted-comment.yml";
    let mut cases: Vec<_> = same.split(' ').map(|name| (name, name, "none")).collect();
    cases.extend([("app.yml", "app.yml.as-json", "'json'"), ("app.json", "app.json.as-yaml", "'yaml'")]);
    let task = |(name, printed, output): &(&str, &str, &str)| {
        let text = format!("{{{{ lookup('community.sops.sops', '{name}', rstrip=false, output_type={output}) }}}}");
        format!("  - copy: {{content: \"{text}\", dest: {printed}.out}}\n")
    };
    let project = project(&cases.iter().map(task).collect::<String>());
    for ending in ["\r", "\r\n"] {
        cases
            .iter()
            .for_each(|(name, ..)| project.write(&format!("files/{name}"), &encrypted(name).replace('\n', ending)));
        run(&project, KEY, "").expect(0, &[]);
        for (_, printed, _) in &cases {
            assert_eq!(
                project.read(&format!("{printed}.out")),
                sample(&format!("sops/printed/{printed}")),
                "{printed}"
            );
        }
    }
}

#[test]
fn variables_are_decrypted_wherever_they_are_and_never_shown() {
    let project = project(
        "  - debug: {msg: '<{{ db.password }}> <{{ templated }}> <{{ region_unencrypted }}>'}
  - assert: {that: [db.port == 5432, derived.size == 3, \"words[0] == 'yes'\", 'flags == [true, false]', sops is undefined]}
  - debug: {msg: \"{{ lookup('community.sops.sops', 'app.yml') }}\"}
  - copy: {content: '{{ certificate }}', dest: certificate}",
    );
    project.write("app.yml", &encrypted("app.yml"));
    let shown = "<canary: it's #1> <a-canary> <eu-north>";
    for place in
        ["group_vars/all.sops.yml", "group_vars/web/secrets.sops.yaml", "host_vars/a.sops.yml", "host_vars/a.yml"]
    {
        project.write(place, &format!("\u{feff}{}", encrypted("app.yml").trim_end()));
        run(&project, KEY, "--show-secrets").expect(0, &[shown]);
        std::fs::remove_file(project.path(place)).unwrap();
    }
    std::fs::remove_file(project.path("certificate")).unwrap();
    let masked = run(&project, KEY, "-e @app.yml -e templated=x -vvvv --diff");
    masked.expect(0, &["<********> <x> <eu-north>", "+********"]).lacks("canary");
    assert_eq!(project.read("certificate"), "canary-line-one\ncanary-line-two\n");

    project.write("play.yml", &project.read("play.yml").replace("  tasks:", "  vars_files: [app.yml]\n  tasks:"));
    run(&project, KEY, "--show-secrets").expect(0, &[shown]);
    run(&project, "", "").expect(1, &["app.yml: no age key opens it"]).lacks("ENC[");
}

#[test]
fn sops_files_outrank_the_plain_files_of_their_folder() {
    let project = project("  - debug: {msg: 'port {{ \"from SOPS\" if db.port == 5432 else db.port }}'}");
    project.write("group_vars/all.sops.json", &encrypted("app.json"));
    project.write("group_vars/all.yml", "db: {port: 1}");
    run(&project, KEY, "").expect(0, &["port from SOPS"]);
    run(&project, &format!("{KEY} ANSIBLE_VARS_ENABLED=community.sops.sops,host_group_vars"), "")
        .expect(0, &["port 1"]);
    project.shell(&format!("{KEY} $H inventory --host b")).expect(0, &["\"password\": \"********\""]).lacks("canary");

    project.write("host_vars/a.sops.yml", "db: {port: 2}");
    run(&project, KEY, "").expect(4, &["host_vars/a.sops.yml is not encrypted"]);
    project.run("check play.yml").expect(4, &["host_vars/a.sops.yml is not encrypted"]);
    run(&project, &format!("{KEY} ANSIBLE_VARS_SOPS_PLUGIN_HANDLE_UNENCRYPTED_FILES=warn"), "")
        .expect(0, &["is not encrypted", "port from SOPS"]);
}

#[test]
fn load_vars_extract_and_the_filter() {
    let project = project(
        r#"  - community.sops.load_vars: {file: app.yml, name: text, age_keyfile: first.txt}
  - community.sops.load_vars: {file: app.yml, expressions: evaluate-on-load, age_keyfile: first.txt}
  - assert:
      that:
      - templated == 'a-canary' and text.templated.startswith('{')
      - lookup('community.sops.sops', 'vars/app.yml', extract='["db"]["replicas"][1]["name"]') == 'standby'
      - lookup('community.sops.sops', 'vars/app.yml', extract='["base"]', base64=true) == 'c2l6ZTogMw=='
      - lookup('community.sops.sops', 'absent.yml', empty_on_not_exist=true) == ''
      - (lookup('file', 'vars/app.yml') | community.sops.decrypt(age_keyfile='first.txt') | from_yaml).db.port == 5432
    vars: {sops_age_keyfile: first.txt}"#,
    );
    project.write("vars/app.yml", &encrypted("app.yml"));
    run(&project, "", "-v").expect(0, &["ok=3"]).lacks("canary");
    project.run("check play.yml").expect(0, &["0 errors, 0 warnings"]);
}

#[test]
fn what_is_not_encrypted_is_masked_on_request() {
    for task in [
        "community.sops.load_vars: {file: app.yml, aws_profile: unused, register_values_as_secrets: FLAG}",
        "set_fact: {text: \"{{ lookup('community.sops.sops', 'vars/app.yml', register_result_as_secret=FLAG) }}\"}",
    ] {
        for (flag, shown) in [("false", "region_unencrypted: eu-north"), ("true", "********")] {
            let task = task.replace("FLAG", flag);
            let project = project(&format!("  - {task}\n  - command: grep ^region_ vars/app.yml"));
            project.write("vars/app.yml", &encrypted("app.yml"));
            let ran = run(&project, KEY, "-v");
            ran.expect(0, &[shown]);
            assert_eq!(ran.text.contains("eu-north"), flag == "false", "{task}");
        }
    }
}

#[test]
fn keys_are_found_where_sops_finds_them() {
    let project = project("  - debug: {msg: 'port {{ \"from SOPS\" if db.port == 5432 else db.port }}'}");
    project.write("group_vars/all.sops.json", &encrypted("recipients.json"));
    project.write("print-key", "#!/bin/sh\necho >> calls\ncat second.txt\n");
    for environment in [
        "SOPS_AGE_KEY=\"$(grep -h ^AGE third.txt first.txt | xargs)\"",
        "ANSIBLE_SOPS_AGE_KEYFILE=second.txt SOPS_AGE_KEY_FILE=third.txt",
        "SOPS_AGE_SSH_PRIVATE_KEY_FILE=ed25519",
        "SOPS_AGE_SSH_PRIVATE_KEY_CMD='cat rsa'",
        "SOPS_AGE_KEY_CMD=./print-key",
        "mkdir -p x/sops/age; sed 's/$/\\r/' first.txt > x/sops/age/keys.txt; XDG_CONFIG_HOME=$PWD/x",
        "mkdir -p h/.ssh; cp ed25519 h/.ssh/id_ed25519; HOME=$PWD/h",
        "printf '[community.sops]\\nage_keyfile = first.txt\\n' >> ansible.cfg;",
    ] {
        run(&project, environment, "").expect(0, &["port from SOPS"]);
    }
    assert_eq!(project.read("calls"), "\n");

    project.write("group_vars/all.sops.json", &encrypted("groups.json"));
    run(&project, "", "").expect(4, &["it needs age keys of 2 groups, and those of 1 were found"]);
    for other in ["second.txt", "third.txt"] {
        run(&project, &format!("SOPS_AGE_KEY=\"$(cat {other})\""), "").expect(0, &["port from SOPS"]);
    }
}

#[test]
fn a_missing_key_is_named_and_check_does_without() {
    let project = project("  - debug: {msg: '{{ db.port }}'}");
    project.write("group_vars/all.sops.yml", &encrypted("app.yml"));
    let recipient =
        sample("sops/keys/first.txt").split_whitespace().find(|word| word.starts_with("age1")).unwrap().to_owned();
    for (environment, cause) in [
        ("", "no key is set"),
        ("SOPS_AGE_KEY_FILE=second.txt", "SOPS_AGE_KEY_FILE: no key there fits"),
        ("SOPS_AGE_KEY_FILE=absent", "cannot read absent"),
        ("SOPS_AGE_KEY_FILE=$(grep ^AGE first.txt)", "cannot read ********"),
        ("SOPS_AGE_KEY=$(grep ^AGE first.txt)Q", "SOPS_AGE_KEY: it holds no valid"),
        ("SOPS_AGE_KEY_CMD=false", "false failed"),
    ] {
        let secret = sample("sops/keys/first.txt").lines().last().unwrap().to_owned();
        run(&project, environment, "")
            .expect(4, &["all.sops.yml: no age key opens it", cause, &recipient])
            .lacks(&secret);
    }
    project.run("check play.yml -e @group_vars/all.sops.yml").expect(0, &["no age key opens it", "0 errors"]);
}

#[test]
fn tampering_is_named_and_no_value_is_shown() {
    let project = project("  - debug: {msg: '{{ db }}'}");
    let text = encrypted("app.yml");
    let line = |start: &str| format!("{}\n", text.lines().find(|line| line.trim_start().starts_with(start)).unwrap());
    let (user, mac) = (line("user:"), line("mac:"));
    for (old, new, cause) in [
        ("eu-north", "eu-south", "its MAC does not match"),
        (&*user, "", "its MAC does not match"),
        ("    user:", "    moved:", "'db.moved' is damaged or has been moved"),
        (&user, &user.replace("data:", "data:AAAA"), "'db.user' is damaged"),
        (&user, &user.replace("type:str", "type:int"), "'db.user' is not of the type"),
        (&user, "    user: root\n", "'db.user' is not encrypted"),
        (&mac, "", "its MAC is missing"),
        ("lastmodified: \"2", "lastmodified: \"1", "`lastmodified` differs"),
        ("BEGIN AGE", "BEGIN", "an age entry under `sops` is damaged"),
        ("    age:", "    pgp:", "it is not encrypted with age"),
        (&text[text.find("\nsops:").unwrap()..], "", "it has no SOPS metadata"),
        ("db:\n", "<<<<<<< HEAD\ndb:\n", "invalid YAML at line"),
    ] {
        project.write("group_vars/all.sops.yml", &text.replacen(old, new, 1));
        run(&project, KEY, "--show-secrets").expect(4, &["all.sops.yml", cause]).lacks("canary");
    }
    project.shell(&format!("{KEY} $H check play.yml")).expect(4, &["1 error"]);

    // Under any name, a file that is too damaged to decrypt is not taken as it is.
    project.write("bare.yml", &text[..text.find("\nsops:").unwrap()]);
    run(&project, KEY, "-e @bare.yml").expect(4, &["bare.yml: it has no SOPS metadata"]);
    project.write("comma.json", &encrypted("app.json").replace("\n}", ",\n}"));
    run(&project, KEY, "-e @comma.json").expect(4, &["comma.json: invalid JSON"]);
}
