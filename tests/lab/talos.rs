//! `talos_config` and `talos_bootstrap`. The real `talosctl` makes and validates the configs, and parses every call's
//! flags. The nodes are a stand-in. It needs `micromamba`, and runs only with `--ignored`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::{Finished, Lab, lab_folder, tests_path};

const KUBECONFIG: &str = "users:\n- user:\n    client-key-data: c2VjcmV0LW9mLXRoZS1sYWI=\n";

/// Three fresh nodes as `examples/homelab` has them, with their configs in `clusterconfig`.
pub(crate) fn prepare(lab: &Lab) {
    lab.script("homelab.sh", &["talosctl"]);
    let real = lab_folder().join("talos/bin/talosctl").display().to_string();
    lab.here(&format!("mkdir bin clusterconfig; {real} gen secrets"));
    symlink(tests_path("lab/stand-ins/talosctl.py"), lab.path("bin/talosctl")).unwrap();
    for number in 1..=3 {
        let interface = json!({"interface": "eth0", "addresses": [format!("198.51.100.1{number}/24")], "vip": {"ip": "198.51.100.10"}});
        let manifest =
            json!({"name": "cilium", "contents": "apiVersion: v1\nkind: Namespace\nmetadata: {name: cilium}\n"});
        let patch =
            json!({"machine": {"network": {"interfaces": [interface]}}, "cluster": {"inlineManifests": [manifest]}});
        lab.here(&format!(
            "{real} gen config home https://198.51.100.10:6443 --with-secrets secrets.yaml --with-docs=false --with-examples=false \
                 --install-disk /dev/sdb --config-patch '{patch}' --output-types controlplane -o clusterconfig/home-node{number}.yaml
             mkdir -p nodes/node{number}; cd nodes/node{number}; echo 198.51.100.11{number} >at; echo 198.51.100.1{number} >then"
        ));
        let disks = [("/dev/sda", "usb"), ("/dev/sdb", "sata")];
        let disks =
            disks.map(|(path, transport)| json!({"spec": {"dev_path": path, "transport": transport}}).to_string());
        lab.write(&format!("nodes/node{number}/disks"), &disks.join("\n"));
    }
    lab.here(&format!(
        "{real} gen config home https://198.51.100.10:6443 --with-secrets secrets.yaml --output-types talosconfig -o clusterconfig/talosconfig
         {real} --talosconfig clusterconfig/talosconfig config endpoint 198.51.100.11 198.51.100.12 198.51.100.13; touch nodes/calls"
    ));
    lab.write("nodes/kubeconfig", KUBECONFIG);
}

/// `hostwright run`, with the stand-in on its path.
pub(crate) fn run(lab: &Lab, arguments: &[&str]) -> Finished {
    let path = format!("{}:{}/share/bin:/usr/bin:/bin", lab.path("bin").display(), lab_folder().display());
    let run = lab.controller(arguments).env("PATH", path).env("TALOS_NODES", lab.path("nodes"));
    run.env("REAL_TALOSCTL", lab_folder().join("talos/bin/talosctl")).finish()
}

#[test]
#[ignore = "needs talosctl"]
fn fresh_nodes_are_configured_and_bootstrapped_once_and_mistakes_are_refused() {
    let lab = Lab::up(1);
    prepare(&lab);
    let (file, calls) = ("clusterconfig/home-node1.yaml", || lab.read("nodes/calls"));
    let original = lab.read(file);
    let secrets = Vec::from_iter(original.lines().filter_map(|line| {
        ["key: ", "token: ", "secret: ", "secretboxEncryptionSecret: "]
            .iter()
            .find_map(|name| line.trim().strip_prefix(name))
    }));
    assert!(secrets.len() >= 8, "{original}");
    let task = |task: &str, flags: &[&str]| {
        lab.write("play.yml", &format!("[{{hosts: localhost, gather_facts: false, tasks: [{task}]}}]"));
        let finished = run(&lab, &[&["play.yml", "-vv", "--diff"], flags].concat());
        for secret in secrets.iter().chain(&["c2VjcmV0LW9mLXRoZS1sYWI"]) {
            assert!(!finished.output.contains(secret), "{}", finished.output);
        }
        finished
    };
    let config = |number: u8, more: &str, flags: &[&str]| {
        let arguments =
            format!("file: clusterconfig/home-node{number}.yaml, current_address: 198.51.100.11{number}, {more}");
        task(&format!("hostwright.node.talos_config: {{{arguments}}}"), flags)
    };
    let bootstrap = |flags: &[&str]| {
        task("hostwright.node.talos_bootstrap: {talosconfig: clusterconfig/talosconfig, timeout: 5}", flags)
    };

    for (from, to, said) in [
        ("/dev/sdb", "/dev/sda", "/dev/sda usb, which is removable"),
        ("/dev/sdb", "/dev/sdc", "no such install disk"),
        ("ip: 198.51.100.10", "ip: 198.51.100.12", "also the own address of"),
        ("type: controlplane", "type: boss", "unknown machine type"),
        ("version: v1alpha1", "[", "it is not YAML"),
    ] {
        assert!(original.contains(from), "{original}");
        lab.write(file, &original.replace(from, to));
        config(1, "", &[]).expect(2, &[said]);
    }
    lab.write(file, &original);
    config(1, "", &["--check"]).expect(0, &["changed=1", "+  type: controlplane", "\"fresh\": true"]);
    assert_eq!(calls(), "");

    for number in [1, 2] {
        config(number, "", &[]).expect(0, &["changed=1", &format!("\"address\": \"198.51.100.1{number}\"")]);
    }
    bootstrap(&[]).expect(2, &["may have etcd's data", "198.51.100.13"]);
    config(3, "", &[]).expect(0, &["changed=1"]);
    bootstrap(&["--check"]).expect(0, &["changed=1"]);
    lab.write("nodes/node1/clock-unset", "");
    bootstrap(&[]).expect(0, &["changed=1", "client-key-data: ********"]);
    // The first is reinstalled, and another has the data.
    fs::rename(lab.path("nodes/node1/etcd"), lab.path("nodes/node3/etcd")).unwrap();
    let client = lab.read("clusterconfig/talosconfig");
    lab.here("sed -i '/198.51.100.1[23]$/d' clusterconfig/talosconfig");
    assert_ne!(lab.read("clusterconfig/talosconfig"), client);
    bootstrap(&[]).expect(0, &["changed=0"]);
    config(1, "", &[]).expect(0, &["changed=0"]);
    assert_eq!(calls(), "apply node1\napply node2\napply node3\nbootstrap node1\n");

    lab.write(file, &original.replace("name: cilium\n", "name: other\n"));
    config(1, "", &[]).expect(2, &["no longer has the manifest cilium", "--manifests-no-prune"]);
    config(1, "drop_manifests: [cilium], reboot: false", &[]).expect(2, &["can't be applied in immediate mode"]);
    lab.here("touch nodes/node1/etcd; echo off >nodes/node3/at");
    config(1, "drop_manifests: [cilium]", &[]).expect(2, &["etcd's member at 198.51.100.13 does not answer"]);
    let astray = "hostwright.node.talos_config: {file: clusterconfig/home-node3.yaml, current_address: 198.51.100.12}";
    task(astray, &[]).expect(2, &["has an address of", "home-node2.yaml"]);
    lab.write("nodes/node3/at", "198.51.100.13");
    config(1, "drop_manifests: [cilium]", &[]).expect(0, &["changed=1", "name: other", "\"rebooted\": true"]);
}
