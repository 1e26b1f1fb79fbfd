//! What counts as a secret, and what masking leaves alone.

use crate::project::{Project, Ran};

const REPORTS: &str = "--report json=r.json --report markdown=r.md --report junit=r.xml";

/// Encrypts `vault.yml`, and every file whose name begins with `sealed`.
fn project(vault: &str, tasks: &str, files: &[(&str, &str)]) -> Project {
    let play = format!("- hosts: all[0]\n  gather_facts: false\n  vars_files: [vault.yml]\n  tasks:\n{tasks}\n");
    let project =
        Project::new(&[&[("play.yml", &*play), ("vault.yml", vault), ("pass", "vault-password")], files].concat());
    project.shell("$H vault encrypt --vault-password-file pass vault.yml $(ls -d sealed* 2>/dev/null)").expect(0, &[]);
    project
}

/// With the reports after the output.
fn run(project: &Project, options: &str) -> Ran {
    project.shell(&format!(
        "$H run play.yml --diff --vault-password-file pass {REPORTS} {options}; s=$?; cat r.*; exit $s"
    ))
}

#[test]
fn short_values_are_secret_and_ordinary_words_stay() {
    let project = project(
        "pin: 4821x\ncode: 7395\ntiny: Zq\nuser: root",
        "  - copy: {dest: a, content: \"pin={{ pin }}\\nglued=x{{ pin }}y\\ncode={{ code + 1 }}\\nt={{ tiny }}\\njail=chroot\\n\"}
  - copy: {dest: b, content: '{{ tiny }}'}
  - debug: {msg: ['{{ tiny }}', '{{ code }}', '{{ user }}', '{{ tiny | b64encode }}']}",
        &[],
    );
    let ran = run(&project, "-v");
    ran.expect(0, &["+pin=********\n", "+jail=chroot\n"]).lacks("4821x").lacks("Zq").lacks("WnE=").lacks("\"root\"");
    ran.lacks("=7396").lacks(" 7395");
    assert_eq!(project.read("a"), "pin=4821x\nglued=x4821xy\ncode=7396\nt=Zq\njail=chroot\n");
}

#[test]
fn all_that_an_encrypted_template_gives_is_secret() {
    let project = project(
        "url: 'db://app:Canary1@{{ inventory_hostname }}/'",
        "  - template: {src: sealed.j2, dest: a}
  - template: {src: outer.j2, dest: b}
  - copy: {dest: c, content: \"x:\\n{{ lookup('template', 'sealed.j2') | indent(2, true) }}\"}
  - copy: {dest: d, content: \"{{ url }}\\ncolour=turquoise\\n\"}",
        &[("sealed.j2", "{{ inventory_hostname }} Canary2\nk=Zq\n"), ("outer.j2", "{% include 'sealed.j2' %}")],
    );
    run(&project, "-v").expect(0, &["+colour=turquoise"]).lacks("Canary").lacks("Zq");
    assert_eq!([project.read("b"), project.read("c")], ["a Canary2\nk=Zq", "x:\n  a Canary2\n  k=Zq\n"]);
}

#[test]
fn a_generated_password_and_its_hash_are_secret() {
    let project = project(
        "unused: nothing",
        "  - copy: {dest: a, content: \"{{ lookup('password', 'kept chars=ascii_letters') }}\"}
  - copy: {dest: b, content: \"{{ lookup('password', '/dev/null', encrypt='md5_crypt') }}\"}",
        &[],
    );
    run(&project, "-v").expect(0, &["+********"]).lacks(&project.read("a")).lacks(&project.read("b"));
}

#[test]
fn the_value_that_a_secret_replaces_is_hidden() {
    let project = project(
        "pw: Canary-new",
        "  - {lineinfile: {path: a, regexp: ^password, line: 'password={{ pw }}'}, register: edited}
  - debug: {var: edited.diff}
  - copy: {dest: b, content: \"colour: blue\\ntoken: {{ pw | b64encode }}\\n\"}",
        &[("a", "user=app\npassword=Canary-old\n"), ("b", "colour: red\nkey: Canary-older\n")],
    );
    let pieces = [" user=app\n-password=********\n+password=********\n", "-colour: red\n-********\n+colour: blue\n"];
    run(&project, "--check").expect(0, &pieces).lacks("Canary");
    run(&project, "--check --show-secrets").expect(0, &["-password=Canary-old\n+password=Canary-new\n"]);
    assert!(!project.read("r.md").contains("Canary"));
}

#[test]
fn a_registered_diff_hides_what_a_printed_one_would() {
    let key = "a=1\n-----BEGIN PRIVATE KEY-----\nCanaryCanaryCanaryCanaryCanaryCanary\n-----END PRIVATE KEY-----\n";
    let project = project(
        "pw: Canary-new",
        "  - {lineinfile: {path: key, line: a=1}, register: same}
  - {lineinfile: {path: a, regexp: ^password, line: 'password={{ pw }}'}, register: quiet, changed_when: false}
  - {lineinfile: {path: b, line: x}, register: unlogged, no_log: true}
  - {copy: {dest: c, content: '{{ pw }}', validate: 'false %s'}, register: refused, ignore_errors: true}
  - debug: {msg: '{{ [same.diff, quiet.diff, unlogged.diff, refused.diff] }}'}",
        &[("key", key), ("a", "password=Canary-old\n"), ("b", "Canary-unlogged\n"), ("c", "Canary-refused")],
    );
    run(&project, "-v").expect(0, &["a=1", "password=********", "b (content)"]).lacks("Canary");
}

#[test]
fn a_registered_secret_is_masked_from_then_on() {
    let tasks = "  - {command: cat a, register: read, no_log: true}
  - set_fact: {token: '{{ read.stdout | register_secret }}'}
  - debug: {msg: ['is {{ token }}', '{{ (\"was \" ~ token) | mask_secrets }}']}
  - slurp: {src: a, armor: false}";
    let project = project("unused: nothing", tasks, &[("a", "Canary-token")]);
    run(&project, "-v").expect(0, &["is ********", "was $REDACTED$", "utf-8"]).lacks("Canary");
}

#[test]
fn names_and_structure_stay_whole() {
    let project = project(
        "user: postgres\nwords: [changed, status, copy, play.yml, 'true']",
        "  - copy: {dest: a, content: \"user {{ user }}\\n\"}",
        &[("hosts.ini", "postgres\npostgres2\n[all:vars]\nansible_connection=local\n")],
    );
    project.write("play.yml", &project.read("play.yml").replace("all[0]", "all"));
    for host in ["postgres", "postgres2"] {
        std::fs::write(project.path("a"), "").unwrap();
        let ran = run(&project, &format!("-v -l {host}"));
        ran.expect(0, &[&format!("\nchanged: [{host}] => {{\"changed\": true"), "+user ********"]);
        let report: serde_json::Value = serde_json::from_str(&project.read("r.json")).unwrap();
        let result = &report["results"][0];
        let named =
            [&report["hosts"][0]["name"], &result["host"], &result["module"], &result["file"], &result["status"]];
        assert_eq!(named, [host, host, "copy", "play.yml", "changed"]);
    }
    let listed = project.run("inventory --list -e @vault.yml --vault-password-file pass");
    let listed: serde_json::Value = serde_json::from_str(&listed.text).unwrap();
    assert_eq!(listed["ungrouped"]["hosts"], serde_json::json!(["postgres", "postgres2"]));
    assert_eq!(listed["_meta"]["hostvars"]["postgres"]["user"], "********");
}

#[test]
fn a_kubernetes_secret_is_masked_before_any_task_has_handled_it() {
    let project = project(
        "unused: nothing",
        "  - kubernetes.core.k8s: {definition: '{{ item }}'}
    when: false
    loop: [{kind: Secret, stringData: {a: Canary1}}, \"{{ lookup('file', 'secret.yml') }}\"]
  - copy: {src: other.yml, dest: a}",
        &[
            ("secret.yml", "kind: Secret\ndata:\n  a: Q2FuYXJ5Mg==\n"),
            ("other.yml", "kind: ConfigMap\ndata: {a: turquoise}\n---\nkind: Secret\nstringData:\n  a: Canary3\n"),
        ],
    );
    run(&project, "").expect(0, &["turquoise"]).lacks("Canary").lacks("Q2FuYXJ5");
}

#[test]
fn a_diff_shows_no_private_key_from_anywhere() {
    let pem = |label: &str, body: &str| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
    let bundle = pem("CERTIFICATE", "Public1Public1") + &pem("EC PRIVATE KEY", "Canary1Canary1\nCanary2Canary2==");
    let project = project(
        "{}",
        "  - copy: {src: bundle.pem, dest: old.pem, remote_src: true}
  - copy: {dest: config, content: \"name: admin\\nclient-key-data: {{ lookup('file', 'other.pem') | b64encode }}\\n\"}
  - copy: {dest: age, content: '# mine\n\n      AGE-SECRET-KEY-1CANARY4'}",
        &[
            ("bundle.pem", &bundle),
            ("old.pem", &pem("OPENSSH PRIVATE KEY", "Canary0Canary0")),
            ("other.pem", &pem("PRIVATE KEY", "Canary3Canary3")),
        ],
    );
    let ran = run(&project, "");
    ran.expect(0, &["+Public1Public1\n", "+name: admin\n", "+client-key-data: ********\n", "+# mine\n"]);
    ran.lacks("Canary").lacks("CANARY").lacks("LS0tLS1");
    assert_eq!(project.read("old.pem"), bundle);
}

#[test]
fn an_inline_value_is_secret_before_any_task_uses_it() {
    let project = project(
        "{}",
        "  - lineinfile: {path: app.conf, regexp: ^workers, line: workers=8}
  - {slurp: {src: app.conf}, register: read}
  - debug: {var: read}",
        &[("app.conf", "licence=Canary1\nworkers=4\n"), ("group_vars/all.yml", "")],
    );
    let encrypt = "$H vault encrypt_string --vault-password-file pass -n licence Canary1 >group_vars/all.yml";
    project.shell(encrypt).expect(0, &[]);
    run(&project, "-v").expect(0, &[" licence=********\n", "+workers=8\n"]).lacks("Canary").lacks("bGljZW5jZT1D");
}

#[test]
fn an_encrypted_files_tokens_are_secret_and_the_words_of_plain_files_are_not() {
    let unit = |name: &str| format!("[Unit]\nDescription={name}\n[Service]\nRestart=always\n");
    let project = project(
        "word: Canary2",
        "  - template: {src: sealed.j2, dest: a}
  - {shell: cut -d= -f3 a; false, ignore_errors: true}
  - debug: {msg: \"{{ ('db://me:' ~ word ~ '@h/') | urlsplit }} {{ {'k': word} | dict2items }}\"}
  - template: {src: plain.j2, dest: b}
  - copy: {dest: c, content: \"hostname={{ 'db' }}\\nvalue=1\\n\"}",
        &[("sealed.j2", &(unit("App") + "Environment=LICENCE=Canary123\n")), ("plain.j2", &unit("Application two"))],
    );
    let shown = ["+[Unit]\n+Description=Application two\n+[Service]\n+Restart=always\n", "+hostname=db\n+value=1\n"];
    run(&project, "-v").expect(0, &shown).lacks("Canary").lacks("Description=App\n");
}
