//! `hostwright.node.containerd` and `nvidia_runtime`, against containerd 1.7 and 2. The GPU's programs are stand-ins.

use crate::harness::Expect::Failed;
use crate::harness::{Lab, tests_path};

const CONFIG: &str = "/etc/containerd/config.toml";
const DRIVER: &str = "install /share/mirror/nvidia/nvidia-smi /usr/bin/";
const CONTAINERD_2: &str = "dpkg -i /share/mirror/debian/containerd/*.deb";
const MIRRORS: &str = "docker_mirror=http://ctl:8880/mirror/docker nvidia_mirror=http://ctl:8880/mirror/nvidia";

fn lab_of(kinds: &[&str]) -> Lab {
    let lab = Lab::of_kinds(kinds);
    lab.script("mirror.sh", &["docker", "nvidia", "debian"]);
    lab
}

fn play_of(task: &str) -> String {
    format!("[{{hosts: all, gather_facts: false, tasks: [{task}]}}]")
}

#[test]
fn the_node_checks_pass_with_apt_and_dnf_and_with_containerd_2() {
    let lab = lab_of(&["ubuntu", "rocky", "ubuntu"]);
    lab.on("h3", CONTAINERD_2);
    let run = |play: &str, flags: &[&str]| {
        let run = lab.play_file(&tests_path(play), [("h1", ""), ("h2", ""), ("h3", "install=false")]);
        run.args(&["-e", MIRRORS]).args(flags).finish().expect(0, &[]).output
    };
    let output = run("nodes/containerd.yml", &["-v"]);
    assert!(output.contains(r#"password = "********""#) && !output.contains("pull-secret"), "{output}");
    assert_eq!(lab.on("h3", &format!("grep ^version {CONFIG}")), "version = 3");
    run("lab/plays/registries/pull.yml", &["--limit", "h1,h3"]);

    assert_eq!(run("nodes/nvidia.yml", &["-v"]).matches("this host has no NVIDIA driver").count(), 3);
    for host in ["h1", "h2", "h3"] {
        lab.on(host, DRIVER);
    }
    run("nodes/nvidia.yml", &["-e", "nvidia_version=1.18.1"]);
    for host in ["h1", "h2", "h3"] {
        assert_eq!(lab.on(host, "systemctl is-enabled nvidia-cdi-refresh.path; grep -c nvidia-container-runtime /etc/containerd/config.toml"), "enabled\n1");
    }
}

#[test]
fn drop_ins_and_a_stale_daemon_give_no_false_ok() {
    let lab = lab_of(&["debian", "debian"]);
    lab.on("h2", CONTAINERD_2);
    let copied = "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"old:1\"\n";
    lab.write("drop-in", copied);
    let hosts = [("h1", ""), ("h2", "")];
    let on_both = |script: &str| hosts.map(|(host, _)| lab.on(host, script));
    on_both(&format!("mkdir /etc/containerd/conf.d; sed -i '1a imports = [\"conf.d/*.toml\"]' {CONFIG}"));
    hosts.iter().for_each(|(host, _)| lab.put(host, "drop-in", "/etc/containerd/conf.d/50-own.toml"));
    let play = play_of("hostwright.node.containerd: {install: false, sandbox_image: 'new:1'}");
    let overrides = Failed("50-own.toml overrides plugins.io.containerd.grpc.v1.cri.sandbox_image");
    lab.check(&play, &[("h1", "", overrides), ("h2", "", overrides)]);

    on_both("cd /etc/containerd/conf.d; mv 50-own.toml 99-nvidia.toml");
    let run = || lab.play(&play, hosts).finish();
    run().assert_recap(&["h1", "h2"], "ok=1 changed=1");
    assert_eq!(on_both("containerd config dump | grep -Ec 'new:1|SystemdCgroup = true'"), ["2", "2"]);
    run().assert_recap(&["h1", "h2"], "ok=1");

    let edit =
        |from: &str, to: &str| format!("sed -i 's/Cgroup = {from}/Cgroup = {to}/' {CONFIG} /etc/containerd/conf.d/*");
    on_both(&format!("{}; systemctl restart containerd; {}", edit("true", "false"), edit("false", "true")));
    run().assert_recap(&["h1", "h2"], "ok=1 changed=1");
}

#[test]
fn a_deleted_runtime_is_healed_and_each_key_has_one_owner() {
    let lab = lab_of(&["ubuntu"]);
    lab.on("h1", DRIVER);
    lab.enroll(&["--no-listen", "--heal-every", "1s"]);
    let pin = |name: &str, task: &str| lab.play(&play_of(task), [("h1", "")]).args(&["--pin", name]).finish();
    let worker = "hostwright.node.containerd: {install: false, sandbox_image: 'pause:1', registries: {a.example.org: {username: robot, password: pull-secret}}}";
    pin("worker", worker).expect(0, &["repaired"]);
    pin("gpu", "hostwright.node.nvidia_runtime: {mirror: 'http://ctl:8880/mirror/nvidia', default: true}")
        .expect(0, &["repaired"]);
    pin("other", "hostwright.node.containerd: {install: false, sandbox_image: 'pause:2'}")
        .expect(2, &["belongs to the baseline 'worker'"]);
    lab.command(&["status", "-i", "hosts.ini"]).finish().expect(0, &[]);

    // As a role would that writes the config from scratch.
    lab.on("h1", &format!("containerd config default >/tmp/config; mv /tmp/config {CONFIG}"));
    lab.wait_until("h1", "[ $(hostwright-agent heal log | grep -c 'repaired /etc/containerd') = 2 ]");
    let keys = "containerd config dump | grep -Ec 'pause:1|name = .nvidia|/nvidia-container-runtime|Cgroup = true|pull-secret'";
    assert_eq!(lab.on("h1", keys), "6");
    assert!(!lab.on("h1", "hostwright-agent heal log; journalctl -u hostwright-agent").contains("pull-secret"));
    lab.play(&play_of(worker), [("h1", "")]).finish().assert_recap(&["h1"], "ok=1");
}
