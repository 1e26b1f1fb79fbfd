//! `hostwright.node.containerd`, judged by what CRI reports, where its pulls go and which pods are left.

use super::Ends::{Changed, ChangedOnce, Fails, Unchanged, Warns};
use super::check;
use crate::harness::{Lab, tests_path};

const FUNCTIONS: &str = r#"
cd /etc/containerd
G='plugins."io.containerd.grpc.v1.cri"' R='plugins."io.containerd.cri.v1.runtime"'
cri() { curl -s -m 60 --http2-prior-knowledge --unix-socket /run/containerd/containerd.sock --data-binary @- \
    -H 'Content-Type: application/grpc' http://localhost/runtime.v1.$1; }
status() { printf '\0\0\0\0\2\10\1' | cri RuntimeService/Status; }
restart() { systemctl reset-failed; systemctl restart containerd; until status | grep -aq RuntimeReady; do sleep 0.1; done; }
lines() { printf '%s\n' "${@:2}" >$1; }
# A pull of images.example.org/app:1 reaches the registry on this port.
pulls_from() {
    : >/srv/requests
    printf '\0\0\0\0\34\12\32\12\30images.example.org/app:1' | cri ImageService/PullImage
    grep "^$1 /v2/app" /srv/requests
}
cgroups() {
    status | python3 -c 'import json, sys
said = sys.stdin.buffer.read().decode("latin-1")
found = json.JSONDecoder().raw_decode(said[said.index("{\"containerd\":"):])[0]["containerd"]
assert found["runtimes"][found["defaultRuntimeName"]]["options"]["SystemdCgroup"]'
}
started() { systemctl show -P InvocationID containerd; }
"#;

fn task(arguments: &str) -> String {
    format!("hostwright.node.containerd: {{install: false, {arguments}}}")
}

fn with_registries() -> Lab {
    let lab = Lab::up(1);
    lab.put_text("h1", include_str!("../plays/registries/registry.py"), "/srv/registry.py");
    lab.on(
        "h1",
        "for port in 5001 5002; do
            systemd-run -q -p StandardOutput=append:/srv/requests -p StandardError=null python3 /srv/registry.py $port
            until ss -Hltn | grep -q :$port; do sleep 0.1; done
         done",
    );
    lab
}

const MIRROR: &str = "registries: {images.example.org: {mirrors: ['http://127.0.0.1:5001']}}";

#[test]
fn containerd_1_is_judged_by_its_older_tables_and_by_what_it_has_read() {
    let lab = with_registries();
    let unit = "mkdir -p /etc/systemd/system/containerd.service.d; cd /etc/systemd/system/containerd.service.d";
    let cases = [
        (
            r#"lines config.toml 'version = 2' "[$G]" 'systemd_cgroup = true' "[$G.containerd.default_runtime]" \
                   'runtime_type = "io.containerd.runc.v2"' "[$G.registry.mirrors.'*']" 'endpoint = ["localhost:5002"]'
               systemctl restart containerd"#,
            &*task("registries: {other.example.org: {mirrors: ['http://127.0.0.1:9']}}"),
            Changed,
            "cgroups; pulls_from 5002",
        ),
        (
            "",
            &task("settings: {cri: {containerd: {default_runtime_name: runc}}}"),
            Fails("outranks default_runtime_name"),
            "",
        ),
        // CRI does not report this key.
        (
            r#"printf '[metrics]\naddress = "127.0.0.1:1338"\n' >>config.toml"#,
            &task("settings: {metrics: {address: '127.0.0.1:1338'}}"),
            Changed,
            "ss -Hltn | grep :1338; started >/srv/start",
        ),
        ("echo '# A remark.' >>config.toml", &task("settings: {metrics: {address: '127.0.0.1:1338'}}"), Unchanged, ""),
        ("", &task(MIRROR), Changed, "pulls_from 5001; started | cmp - /srv/start"),
        ("mkdir certs.d/a_5000_", &task("registries: {'a:5000': {server: 'http://a:5000'}}"), Fails("remove that folder"), ""),
        (
            &format!(
                "cp config.toml /srv/other.toml; {unit}
                 lines own.conf [Service] ExecStart= 'ExecStart=containerd --config /srv/other.toml'; systemctl daemon-reload; restart"
            ),
            &task(""),
            Fails("runs with the config /srv/other.toml"),
            "",
        ),
    ];
    check(&lab, FUNCTIONS, &cases);
}

#[test]
fn containerd_2_is_judged_with_its_imports() {
    let lab = with_registries();
    lab.script("mirror.sh", &["debian"]);
    let cases = [
        (
            // As a package does that leaves the daemon alone.
            r#"lines config.toml 'version = 2' "[$G.containerd.runtimes.runc.options]" 'SystemdCgroup = true'; restart
               dpkg-deb -x /share/mirror/debian/containerd/containerd_*.deb /srv/new; mv /srv/new/usr/bin/* /usr/bin/"#,
            &*task(""),
            Changed,
            "ctr version | grep -A1 Server | grep ' 2\\.'",
        ),
        (
            r#"mkdir conf.d; lines config.toml 'version = 2' 'imports = ["conf.d/*.toml"]' "[$G]" 'sandbox_image = "a:1"'
               lines conf.d/own.toml 'version = 3' "[$R.containerd]" 'default_runtime_name = "own"' \
                   "[$R.containerd.runtimes.own]" 'runtime_type = "io.containerd.runc.v2"'; restart"#,
            &task(MIRROR),
            Warns("containerd ignores keys of"),
            "cgroups; pulls_from 5001",
        ),
        ("", &task(MIRROR), Unchanged, ""),
        (
            r#"rm -r certs.d; lines config.toml 'version = 3' 'imports = ["conf.d/*.toml"]'
               lines conf.d/own.toml 'version = 2' "[$G.containerd.runtimes.own]" 'runtime_type = "io.containerd.runc.v2"' \
                   "[$G.registry.headers]" 'X-Own = ["a"]'; restart"#,
            &task(MIRROR),
            Changed,
            "cgroups; pulls_from 5001",
        ),
        // The daemon has read an import that is gone.
        (
            r#"lines conf.d/zz.toml 'version = 2' "[$G.registry]" 'config_path = "/nowhere"'; restart; rm conf.d/zz.toml"#,
            &task(MIRROR),
            Changed,
            "pulls_from 5001",
        ),
    ];
    check(&lab, FUNCTIONS, &cases);
}

/// A length-delimited field of a short protobuf message.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, content.len().try_into().unwrap()], content].concat()
}

/// `RunPodSandbox` for the pod `lab/web` on the host's network, as `printf` takes it.
fn pod_request() -> String {
    let metadata = [field(1, b"web"), field(2, b"1"), field(3, b"lab")].concat();
    let host_network = field(2, &field(1, &[1 << 3, 2]));
    let linux = [field(1, b"/system.slice"), host_network].concat();
    let message = field(1, &[field(1, &metadata), field(8, &linux)].concat());
    let framed = [&[0, 0, 0, 0, message.len().try_into().unwrap()], &message[..]].concat();
    framed.iter().map(|byte| format!("\\{byte:03o}")).collect()
}

#[test]
fn a_restart_of_containerd_costs_no_pod() {
    let lab = Lab::up(1);
    lab.put_text("h1", &std::fs::read_to_string(tests_path("lab/mkimage.py")).unwrap(), "/srv/mkimage.py");
    let settings = |more: &str| {
        task(&format!(
            "sandbox_image: 'lab.invalid/pause:1', settings: {{cri: {{restrict_oom_score_adj: true}}, {more}}}"
        ))
    };
    let start_pod = format!(
        "install -D /usr/bin/busybox /srv/image/sleep; python3 /srv/mkimage.py /srv/pause.tar lab.invalid/pause:1 /srv/image /sleep 9999
         ctr -n k8s.io images import /srv/pause.tar; until printf '{}' | cri RuntimeService/RunPodSandbox | grep -a .; do sleep 0.2; done",
        pod_request()
    );
    let runs = "ctr -n k8s.io tasks ls | grep RUNNING";
    let untouched = format!("{runs}; started | cmp - /srv/start; cmp config.toml /srv/config");
    let drop_in = "/etc/systemd/system/containerd.service.d";
    let cases = [
        ("", &*settings(""), ChangedOnce, &*start_pod),
        // As systemd does at times, with cgroup v1.
        (
            "cat /run/containerd/io.containerd.runtime.v2.task/*/*/init.pid >/sys/fs/cgroup/devices/system.slice/cgroup.procs",
            &settings("debug: {level: warn}"),
            Changed,
            &format!("{runs}; started >/srv/start; cp config.toml /srv/config"),
        ),
        ("", &settings("root: /srv/elsewhere"), Fails("another `root`"), &untouched),
        (
            "echo 'cgroupDriver: systemd' >/var/lib/kubelet/config.yaml",
            &task("systemd_cgroup: false"),
            Fails("the kubelet has the other cgroupDriver"),
            &untouched,
        ),
        (
            &format!("mkdir {drop_in}; lines {drop_in}/own.conf [Service] KillMode=mixed; systemctl daemon-reload"),
            &settings("debug: {level: info}"),
            Fails("KillMode=mixed"),
            &untouched,
        ),
        (
            &format!(
                "lines {drop_in}/own.conf [Service] 'ExecStopPost=pkill -KILL -fx \"/sleep 9999\"'; systemctl daemon-reload"
            ),
            &settings("debug: {level: info}"),
            Fails("1 of 1 pods did not survive its restart: lab/web"),
            "",
        ),
    ];
    check(&lab, FUNCTIONS, &cases);
}
