//! The Vault lookups against a stand-in. `tests/sources/vault.py` runs them against the real server.

use serde_json::json;

use crate::project::{Project, Ran};
use crate::web::{Request, Web};

/// Each login's token is good for `uses` requests. The answers are worded as Vault 2.0 words them.
fn vault(uses: usize) -> Web {
    let (mut logins, mut left, mut is_busy) = (0, 0, true);
    Web::serve(move |request: &Request| {
        let token = request.header("x-vault-token");
        let is_valid = token == "canary-root" || (token == format!("canary-login-{logins}") && left > 0);
        left -= usize::from(is_valid && token != "canary-root");
        let versioned = |password| json!({"data": {"data": {"password": password}, "metadata": {"version": 2}}});
        let (status, body) = match request.path.trim_start_matches("/v1/") {
            "sealed" => (503, json!({"errors": ["Vault is sealed"]})),
            "busy" if std::mem::take(&mut is_busy) => (429, json!({"errors": ["rate limit quota exceeded"]})),
            "standby" => return (307, format!("http://{}/v1/kv/app", request.header("host")).into()),
            path if path.ends_with("/login") && request.body.contains("canary-good") => {
                (logins, left) = (logins + 1, uses);
                (200, json!({"auth": {"client_token": format!("canary-login-{logins}"), "num_uses": 0}}))
            }
            path if path.ends_with("/login") => (400, json!({"errors": ["invalid role or secret ID"]})),
            path if path == "secret/data/closed" || !is_valid => {
                (403, json!({"errors": ["1 error occurred:\n\t* permission denied\n\n"]}))
            }
            "auth/token/lookup-self" => (200, json!({"data": {}})),
            "secret/data/app" => (200, versioned("canary-{{ new }}")),
            "secret/data/app?version=1" => (200, versioned("canary-old")),
            "kv/app" | "busy" => (200, json!({"lease_duration": 60, "data": {"user": "canary-user", "port": 22}})),
            _ => (404, json!({"errors": []})),
        };
        (status, body.to_string().into())
    })
}

fn run(project: &Project, vault: &Web, environment: &str) -> Ran {
    project.shell(&format!("VAULT_ADDR={} {environment} $H run play.yml -vvvv", vault.url))
}

fn showing(term: &str) -> Project {
    Project::with_tasks(&format!("  - debug: {{msg: \"<{{{{ lookup('hashi_vault', '{term}') }}}}>\"}}"))
}

#[test]
fn every_lookup_gives_its_shape_and_shows_no_secret() {
    let project = Project::with_tasks(
        "  - set_fact:
      all:
      - \"{{ lookup('community.hashi_vault.hashi_vault', 'secret=secret/data/app:password') }}\"
      - \"{{ query('community.hashi_vault.hashi_vault', 'standby as=values') }}\"
      - \"{{ lookup('community.hashi_vault.vault_kv1_get', 'app').metadata }}\"
      - \"{{ lookup('community.hashi_vault.vault_kv2_get', 'app', version=1).secret }}\"
      - \"{{ lookup('community.hashi_vault.vault_read', 'kv/app', namespace='team').data.user }}\"
  - copy: {content: '{{ all | to_json }}', dest: all.json}",
    );
    let vault = vault(0);
    project.write(".vault-token", "canary-root\n");
    run(&project, &vault, "").expect(0, &["********"]).lacks("canary");
    let all = r#"["canary-{{ new }}", ["canary-user", 22], {"lease_duration": 60}, {"password": "canary-old"}, "canary-user"]"#;
    assert_eq!(project.read("all.json"), all);
    assert_eq!(vault.seen("").last().unwrap().header("x-vault-namespace"), "team");

    let asked = vault.seen("").len();
    project.shell(&format!("VAULT_ADDR={} $H check play.yml", vault.url)).expect(0, &["0 errors, 0 warnings"]);
    assert_eq!(vault.seen("").len(), asked);
}

#[test]
fn a_path_may_name_a_version_and_a_busy_server_is_asked_again() {
    let project = Project::with_tasks(
        "  - assert:
      that:
      - lookup('hashi_vault', 'secret=secret/data/app?version=1:password') == 'canary-old'
      - lookup('hashi_vault', 'secret/data/app?version=1').password == 'canary-old'
      - lookup('community.hashi_vault.vault_read', 'secret/data/app?version=1').data.data.password == 'canary-old'
      - lookup('hashi_vault', 'busy:port retries=1') == 22",
    );
    let vault = vault(0);
    run(&project, &vault, "VAULT_TOKEN=canary-root").expect(0, &["asking Vault again"]);
    assert_eq!(vault.seen("busy").len(), 2);
}

fn fleet() -> Project {
    let task = "  - file: {path: \"{{ lookup('hashi_vault', 'kv/app:port') }}\", state: absent}\n";
    let first = "- hosts: all\n  gather_facts: false\n  tasks:\n  - ping:\n";
    Project::new(&[("hosts.ini", "h[1:6] ansible_connection=local"), ("play.yml", &[first, task, task].concat())])
}

#[test]
fn a_fleet_logs_in_once_and_nothing_is_read_ahead() {
    let (project, vault) = (fleet(), vault(usize::MAX));
    project.write("ansible.cfg", "[defaults]\ninventory = hosts.ini\n[hashi_vault_collection]\nauth_method = jwt\n");
    project.write("group_vars/all.yml", "ansible_hashi_vault_role_id: '{{ \"de\" ~ \"ploy\" }}'");
    run(&project, &vault, "ANSIBLE_HASHI_VAULT_JWT=canary-good").expect(0, &[]).lacks("canary");
    let logins: Vec<_> = vault.seen("login").into_iter().map(|login| (login.path, login.body)).collect();
    assert_eq!(logins, [("/v1/auth/jwt/login".into(), r#"{"role": "deploy", "jwt": "canary-good"}"#.into())]);
    assert_eq!(vault.seen("kv/app").len(), 12);
}

#[test]
fn a_spent_token_is_replaced_and_a_refused_login_is_not_repeated() {
    let (project, vault) = (fleet(), vault(5));
    let approle = "ANSIBLE_HASHI_VAULT_AUTH_METHOD=approle ANSIBLE_HASHI_VAULT_ROLE_ID=r ANSIBLE_HASHI_VAULT_SECRET_ID";
    run(&project, &vault, &format!("{approle}=canary-good")).expect(0, &[]);
    assert_eq!(vault.seen("login").len(), 3);
    run(&project, &vault, &format!("{approle}=canary-bad"))
        .expect(2, &["Vault refuses the approle login at auth/approle/login (400 invalid role or secret ID)"])
        .lacks("canary");
    assert_eq!(vault.seen("login").len(), 4);
}

#[test]
fn each_fault_is_named_and_no_credential_is_shown() {
    let vault = vault(0);
    for (term, cause) in [
        ("sealed token=canary-root retries=1", "is sealed"),
        (
            "secret/data/closed token=canary-root",
            "Vault denies reading 'secret/data/closed' (403 1 error occurred: permission denied)",
        ),
        ("secret/app token=canary-root", "Vault has no secret at 'secret/app'"),
        ("kv/app:usr token=canary-root", "did you mean 'user'?"),
        ("kv/app token=canary-stale token_validate=true", "the token is not valid"),
        ("kv/app", "no Vault token is set"),
        ("kv/app token=canary-root auth_metod=x", "did you mean 'auth_method'?"),
        ("kv/app auth_method=aws_iam", "auth_method aws_iam is not supported"),
        ("kv/app auth_method=jwt role_id=r", "auth_method jwt needs jwt"),
    ] {
        run(&showing(term), &vault, "").expect(2, &[cause]).lacks("canary");
    }
    assert_eq!(vault.seen("sealed").len(), 2);
    showing("kv/app").run("run play.yml").expect(2, &["Vault's address is not set"]);
}
