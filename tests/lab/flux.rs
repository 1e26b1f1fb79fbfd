//! `flux_bootstrap`, with the real `flux` and a real API server. It is slow, and runs only with `--ignored`.

use crate::harness::{Finished, Lab};

const GITEA: &str = "https://10.77.0.11:3000";
const GITLAB_TOKEN: &str = "glpat-of-the-lab";
const TAKE_OVER: [&str; 2] = ["--take-over", "flux:flux-system/flux-system"];
const OBJECTS: &str = "kubectl -n flux-system get gitrepository,kustomization,secret";

struct Fleet {
    lab: Lab,
    /// Gitea's.
    token: String,
}

impl Fleet {
    #[track_caller]
    fn run(&self, arguments: &str, flags: &[&str]) -> Finished {
        let task = format!("hostwright.node.flux_bootstrap: {{{arguments}}}");
        let play = format!("[{{hosts: all, gather_facts: false, tasks: [{task}]}}]");
        let finished = self.lab.play(&play, [("h1", "")]).args(&["--diff", "-vvv"]).args(flags).start().finish_slowly();
        assert!(
            ![&*self.token, GITLAB_TOKEN].iter().any(|token| finished.output.contains(token)),
            "{}",
            finished.output
        );
        finished
    }

    /// A preview changes nothing and shows the run's own diff, and a second run is idle.
    #[track_caller]
    fn converge(&self, arguments: &str, flags: &[&str], shown: &[&str]) {
        let state = format!("{OBJECTS},deployment -o jsonpath='{{..uid}} {{..generation}} {{..data}}' 2>&1 || true");
        let diff = |finished: &Finished| {
            Vec::from_iter(finished.output.lines().filter(|line| line.starts_with(['+', '-'])).map(String::from))
        };
        let before = self.lab.on("h1", &state);
        let preview =
            self.run(arguments, &[flags, &["--check", "--report", "effects=foreseen"]].concat()).expect(0, shown);
        assert_eq!(self.lab.on("h1", &state), before);
        let run = self
            .run(arguments, &[flags, &["--report", "effects=made"]].concat())
            .expect(0, &["changed=1", "\"revision\": \"main@sha1:"]);
        assert_eq!(diff(&run), diff(&preview));
        assert_eq!(self.lab.read("foreseen"), self.lab.read("made"));
        let calls = self.calls();
        self.run(arguments, &[]).assert_recap(&["h1"], "ok=1");
        assert_eq!(self.calls(), calls);
    }

    /// The command lines of `flux` so far, but for `--version`.
    fn calls(&self) -> String {
        self.lab.on("h1", "grep -vx -e --version /run/flux-calls || true")
    }

    fn gitea(&self, path: &str, body: &str) -> String {
        self.lab.on("h1", &format!("/srv/gitea/api '{path}' '{body}'"))
    }

    fn login(&self) -> String {
        format!("token: '{}', ca_file: /srv/gitea/tls.crt", self.token)
    }
}

#[test]
#[ignore = "builds a cluster"]
fn flux_is_started_once_and_moves_only_when_told() {
    let lab = Lab::up(1);
    lab.script("k8s.sh", &["single"]);
    lab.script("estate.sh", &["flux"]);
    lab.script("estate.sh", &["gitlab", "h1"]);
    lab.script("estate.sh", &["controllers", "h1"]);
    lab.hosts(&["exec", "h1", "bash", "-c", include_str!("plays/flux/setup.sh")]);
    let fleet = Fleet { token: lab.on("h1", "cat /srv/gitea/token"), lab };

    what_is_missing_stops_it(&fleet);
    a_mirror_is_followed_without_a_push(&fleet);
    gitea_gets_a_repository_and_a_deploy_key(&fleet);
    a_failed_move_leaves_flux_as_it_was(&fleet);
    gitlab_and_plain_git_are_pushed_to(&fleet);
    let calls = fleet.calls();
    assert!(
        calls.contains("bootstrap gitea") && !calls.contains(&fleet.token) && !calls.contains(GITLAB_TOKEN),
        "{calls}"
    );
}

fn what_is_missing_stops_it(fleet: &Fleet) {
    let task = format!("provider: gitea, url: '{GITEA}/platform/fleet', path: clusters/a");
    let whole = format!("{task}, {}", fleet.login());
    fleet.lab.on("h1", "kubectl create secret generic there");
    let secrets = "required_secrets: [sops-age, default/there, charts/login], image_pull_secret: pull";
    let missing = "missing: flux-system/sops-age, charts/login, flux-system/pull";
    fleet.run(&format!("{whole}, {secrets}"), &[]).expect(2, &[missing]);
    fleet.run(&format!("{whole}, {secrets}"), &["--check"]).expect(2, &[missing]);
    fleet.run(&task, &[]).expect(2, &["`token` is empty"]);
    fleet.run(&whole.replace("https:", "http:"), &[]).expect(2, &["use `provider: git`"]);
    assert_eq!(fleet.calls(), "");

    fleet.lab.on("h1", "mv /usr/local/bin/flux /root");
    fleet.run(&whole, &[]).expect(2, &["the program flux is not installed"]);
    fleet.lab.on("h1", "mv /root/flux /usr/local/bin");
    fleet.run(&format!("{whole}, extra_args: [--no-such]"), &[]).expect(2, &["flux bootstrap failed: unknown flag"]);
    assert!(fleet.calls().starts_with("check --pre"));
    fleet.lab.on("h1", "! kubectl get namespace flux-system");
}

fn a_mirror_is_followed_without_a_push(fleet: &Fleet) {
    fleet.gitea("orgs/platform/repos", r#"{"name": "outside", "auto_init": true}"#);
    let mirror = r#""repo_owner": "platform", "repo_name": "mirror", "mirror": true, "private": true"#;
    fleet.gitea("repos/migrate", &format!(r#"{{"clone_addr": "{GITEA}/platform/outside", {mirror}}}"#));
    let head = || fleet.gitea("repos/platform/mirror/git/refs", "");
    let (before, task) = (head(), format!("url: '{GITEA}/platform/mirror', path: clusters/a"));
    let whole = format!("{task}, read_only: true, username: ops, {}", fleet.login());

    // A start that timed out is taken up again.
    let wrong = format!("{task}, read_only: true, token: mistaken, ca_file: /srv/gitea/tls.crt");
    fleet.lab.on("h1", "/share/gitops/flux install --components=source-controller");
    let one = "components: [source-controller], wait_timeout: 15";
    fleet
        .run(&format!("{wrong}, {one}"), &[])
        .expect(2, &["timed out waiting for Flux's GitRepository", "Authentication failed"]);
    fleet.converge(&whole, &[], &["-token: (another)", "+components: helm-controller,", "+applied: yes"]);
    let by_key = "url: 'ssh://git@10.77.0.11:2222/platform/mirror', path: clusters/a, private_key_file: /srv/gitea/key";
    fleet.converge(&format!("{by_key}, read_only: true"), &[], &["+url: ssh://"]);
    fleet.run(by_key, &["--check"]).expect(0, &["-read_only: yes"]);
    assert_eq!(head(), before);

    let label = "kubectl -n flux-system label --overwrite deployment source-controller app.kubernetes.io/version";
    fleet.lab.on("h1", &format!("{label}=v2.10.0"));
    fleet.run(&whole, &[]).expect(2, &["the cluster has Flux 2.10.0, and this host's flux is 2.8.8"]);
    fleet.lab.on("h1", &format!("{label}=v2.7.0"));
    fleet.converge(&whole, &[], &["-version: 2.7.0", "+version: 2.8.8"]);

    let domain = "kustomize.toolkit.fluxcd.io";
    fleet.lab.on("h1", &format!("{label}=v2.10.0 {domain}/name=flux-system {domain}/namespace=flux-system"));
    fleet.run(&whole, &[]).expect(0, &["the repository holds Flux's controllers", "changed=0"]);
    fleet.lab.on("h1", &format!("{label}=v2.8.8 {domain}/name- {domain}/namespace- app.kubernetes.io/managed-by=Helm"));
    let release = "meta.helm.sh/release-name=flux2 meta.helm.sh/release-namespace=flux-system";
    fleet.lab.on("h1", &format!("kubectl -n flux-system annotate deployment source-controller {release}"));
    fleet.run(&whole, &[]).expect(2, &["--take-over helm:flux-system/flux2"]);
    fleet.converge(&whole, &["--take-over", "helm"], &["Flux is taken over from the Helm release"]);
}

fn gitea_gets_a_repository_and_a_deploy_key(fleet: &Fleet) {
    let task = format!("provider: gitea, url: '{GITEA}/platform/fleet', path: clusters/a/, {}", fleet.login());
    fleet.run(&task, &["--take-over", "flux:other"]).expect(2, &["Flux follows ./clusters/a of", TAKE_OVER[1]]);
    let uid = || fleet.lab.on("h1", "kubectl -n flux-system get kustomization flux-system -o jsonpath={.metadata.uid}");
    let old = uid();
    fleet.converge(&task, &TAKE_OVER, &["Flux stops following", "+url: https://10.77.0.11:3000/platform/fleet"]);
    assert_ne!(uid(), old, "it still has the list of what to prune");
    assert!(
        fleet
            .gitea("repos/platform/fleet/raw/clusters/a/flux-system/gotk-sync.yaml", "")
            .contains("path: ./clusters/a")
    );
    fleet.run(&task.replace("clusters/a", "clusters/b"), &[]).expect(2, &[TAKE_OVER[1]]);

    let by_key = task.replace(GITEA, "ssh://git@10.77.0.11:2222") + &format!(", api_url: '{GITEA}'");
    fleet.converge(&by_key, &[], &["+credential: stored"]);
    assert!(fleet.gitea("repos/platform/fleet/keys", "").contains("\"read_only\":true"));
}

fn a_failed_move_leaves_flux_as_it_was(fleet: &Fleet) {
    let state = format!("{OBJECTS} -o jsonpath='{{..spec}} {{..data}}'");
    let before = fleet.lab.on("h1", &state);
    let task = "provider: gitlab, url: 'https://10.77.0.1:8929/platform/fleet', path: clusters/a, token: mistaken";
    fleet.run(task, &TAKE_OVER).expect(2, &["401 Unauthorized"]);
    assert_eq!(fleet.lab.on("h1", &state), before);
    // The Kustomization was made anew, and has no status until its controller has seen it.
    let applied = "kubectl -n flux-system get kustomization flux-system -o jsonpath={.status.lastAppliedRevision}";
    fleet.lab.wait_until("h1", &format!("{applied} | grep sha1"));
}

fn gitlab_and_plain_git_are_pushed_to(fleet: &Fleet) {
    let rest = format!("path: clusters/a, token: {GITLAB_TOKEN}");
    let gitlab = format!("provider: gitlab, url: 'https://10.77.0.1:8929/platform/fleet', {rest}");
    fleet.converge(&gitlab, &["--take-over", &format!("{GITEA}/platform/fleet")], &["+url: https://10.77.0.1:8929"]);
    let plain = format!("url: 'http://10.77.0.1:8930/platform/fleet.git', {rest}");
    fleet.converge(&plain, &[], &["the token is not encrypted"]);

    let components = "[source-controller, kustomize-controller, helm-controller, notification-controller, image-reflector-controller]";
    let by_key = "url: 'ssh://git@10.77.0.11:2222/platform/outside', path: ., private_key_file: /srv/gitea/key";
    fleet.converge(&format!("{by_key}, components: {components}"), &TAKE_OVER, &[",image-reflector-controller,"]);
}
