//! The playbooks of `examples/closed-network`, by password. `kubespray.sh` runs kubespray with its inventory.

use serde_json::json;

use crate::harness::{Lab, tests_path};

#[test]
#[ignore = "builds a cluster"]
fn packages_and_flux_come_from_the_mirrors() {
    let lab = Lab::up(1);
    lab.script("mirror.sh", &["kubespray"]);
    lab.script("k8s.sh", &["single"]);
    lab.script("estate.sh", &["flux"]);
    lab.script("estate.sh", &["gitlab", "h1"]);
    lab.script("estate.sh", &["controllers", "h1"]);
    lab.hosts(&["exec", "h1", "bash", "-c", include_str!("plays/flux/setup.sh")]);
    let repository = r#"{"name": "fleet", "auto_init": true, "private": true}"#;
    lab.on("h1", &format!("rm /usr/local/bin/flux; /srv/gitea/api orgs/platform/repos '{repository}'"));

    lab.here(&format!("cp -R {}/* .", tests_path("../examples/closed-network")));
    lab.write("inventory/hosts.ini", include_str!("plays/closed-network/hosts.ini"));
    let token = lab.on("h1", "cat /srv/gitea/token");
    let own = json!({
        "ansible_ssh_common_args": "-F ssh_config",
        "flux_secrets": {"gitea_token": token, "registry_user": "reader", "registry_password": "chart-word"},
        "flux_source": {
            "url": "https://10.77.0.11:3000/platform/fleet", "path": ".", "username": "ops", "ca_file": "/srv/gitea/tls.crt"
        },
    });
    lab.write("own.json", &own.to_string());
    let run = || {
        let vars = format!("@{}", tests_path("lab/plays/closed-network/vars.yml"));
        let run = lab.controller(&["mirrors.yml", "flux.yml", "--diff", "-l", "h1", "-e", &vars, "-e", "@own.json"]);
        let run = run.env("SSH_USER", "ops").env("SSH_PASSWORD", "labpass").env("SUDO_PASSWORD", "labpass");
        let finished = run.start().finish_slowly().expect(0, &[]);
        assert!(![&token, "chart-word", "labpass"].iter().any(|secret| finished.output.contains(secret)));
        finished
    };
    run().expect(0, &["+applied: yes"]);
    let second = run();
    assert!(!second.recap("h1").contains("changed="), "{}", second.output);
    assert!(lab.on("h1", "apt-cache policy ebtables").contains("http://ctl:8880/mirror/kubespray/apt"));
    let login = "kubectl -n flux-system get secret chart-registry -o jsonpath={.data.*} | base64 -d";
    assert!(lab.on("h1", login).contains("\"password\": \"chart-word\""));
}
