//! `hostwright vault`, and decrypted values in a run. The conformance cases cover files that `ansible-vault` wrote.

use crate::project::Project;

fn project() -> Project {
    let project = Project::with_tasks(
        "  - debug: {msg: '<{{ token }}> <{{ inline }}>'}
  - copy: {content: \"{{ token }}\\n\", dest: written}
  - {shell: 'echo {{ inline }}; exit 1', ignore_errors: true}",
    );
    project.write("first", "first password\n");
    project.write("second", "#!/bin/sh\necho second password\n");
    project.write("host_vars/a.yml", "token: canary-in-a-file\n");
    project
}

#[test]
fn a_run_uses_decrypted_values_and_never_shows_them() {
    let project = project();
    project.run("vault encrypt host_vars/a.yml --vault-password-file first").expect(0, &[]);
    assert!(project.read("host_vars/a.yml").starts_with("$ANSIBLE_VAULT;1.1;AES256\n"));
    project.write(
        "group_vars/web.yml",
        &project.run("vault encrypt_string canary-inline -n inline --vault-id prod@second").text,
    );

    let run = |options: &str| project.run(&format!("run play.yml {options}"));
    let both = "--vault-id first --vault-id prod@second";
    run(&format!("{both} -vvvv --diff --live")).expect(0, &["<********> <********>", "+********"]).lacks("canary");
    assert_eq!(project.read("written"), "canary-in-a-file\n");
    run(&format!("{both} --show-secrets")).expect(0, &["<canary-in-a-file> <canary-inline>"]);
    project.run(&format!("inventory --host a {both}")).expect(0, &["__ansible_vault"]).lacks("canary");
    run("--vault-id second").expect(4, &["host_vars/a.yml", "password is wrong"]);
    run("").expect(4, &["no vault password was given"]);
    project.run(&format!("inventory --list --yaml --output copy.yml {both}")).expect(0, &[]);
    assert!(project.read("copy.yml").contains("inline: !vault |"));
    project.run("check play.yml").expect(0, &["no vault password was given"]);
}

#[test]
fn a_line_above_the_header_is_named_as_the_cause() {
    let project = project();
    project.run("vault encrypt host_vars/a.yml --vault-password-file first").expect(0, &[]);
    let sealed = project.read("host_vars/a.yml");
    for above in ["---\n", "\r\n", "# a note\n"] {
        project.write("host_vars/a.yml", &format!("{above}{sealed}"));
        let ran = project.run("run play.yml --vault-password-file first");
        ran.expect(4, &["a vault's header must be the first line", "a.yml:2:1"]);
    }
}

#[test]
fn mistakes_neither_quote_a_secret_nor_damage_a_vault() {
    for value in ["*canary-word", "!canary-word"] {
        let project = project();
        project.write("host_vars/a.yml", &format!("token: {value}"));
        project.run("vault encrypt host_vars/a.yml --vault-password-file first").expect(0, &[]);
        project.run("run play.yml --vault-password-file first").expect(4, &["a.yml:1:"]).lacks("canary");
    }
    let project =
        Project::with_tasks(r#"  - debug: {msg: "{{ lookup('password', 'kept', encrypt='sha256_crypt') }}"}"#);
    project.shell("echo word | tee kept >first; $H vault encrypt kept --vault-password-file first").expect(0, &[]);
    let sealed = project.read("kept");
    project.run("run play.yml").expect(2, &["kept is vault encrypted"]);
    assert_eq!(project.read("kept"), sealed);

    project.run("run play.yml -e 'word=a canary'").expect(5, &["is not name=value"]).lacks("canary");
    let web = crate::web::Web::serve(|_| (404, Vec::new()));
    let address = web.url.replace("://", "://me:canary@");
    let fetch = r#"$H exec a -m debug -a "msg={{ lookup('url', lookup('env', 'URL')) }}""#;
    project.shell(&format!("URL='{address}?canary' {fetch}")).expect(2, &["cannot fetch"]).lacks("canary");
}

#[test]
fn files_are_edited_rekeyed_and_decrypted_without_loss() {
    let project = project();
    project.write("append", "#!/bin/sh\necho more >> \"$1\"\n");
    project.shell("EDITOR=./append $H vault create new --vault-id first").expect(0, &[]);
    project.shell("EDITOR=./append $H vault edit new --vault-id first").expect(0, &[]);
    let sealed = project.read("new");

    project.shell("EDITOR=false $H vault edit new --vault-id first").expect(1, &["new is unchanged"]);
    project.run("vault create new --vault-id first").expect(1, &["new exists"]);
    project.run("vault encrypt new --vault-id first").expect(1, &["already encrypted"]);
    project.run("vault decrypt new --vault-id second").expect(1, &["password is wrong"]);
    project
        .run("vault rekey new play.yml --vault-id first --new-vault-id second")
        .expect(1, &["play.yml: it is not encrypted"]);
    assert_eq!(project.read("new"), sealed);

    project.run("vault rekey new --vault-id first --new-vault-id prod@second").expect(0, &[]);
    assert!(project.read("new").starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n"));
    assert_eq!(project.run("vault view -v new --vault-id second").text, "more\nmore\n");
    project.shell("echo second password | $H vault decrypt new -J").expect(0, &[]);
    assert_eq!(project.read("new"), "more\nmore\n");
}

#[test]
fn the_values_of_an_encrypted_ini_inventory_are_masked() {
    let project = project();
    project.write("sealed.ini", "a own=canary-one pin=987654\n[all:vars]\nshared = canary-two\n");
    project.run("vault encrypt sealed.ini --vault-id first").expect(0, &[]);
    project
        .run("exec a -i sealed.ini --vault-id first -m debug -a 'msg=\"{{ own }} {{ pin }} {{ shared }}\"'")
        .expect(0, &["\"******** ******** ********\""]);
    project.run("inventory -i sealed.ini --vault-id first --host a").expect(0, &[r#""pin": "********""#]);

    project.write("broken.ini", "a password=with canary");
    project.run("vault encrypt broken.ini --vault-id first").expect(0, &[]);
    project.run("inventory -i broken.ini --vault-id first --list").expect(4, &["broken.ini:1"]).lacks("canary");
}
