//! The GitLab component's real scripts, with GitLab's variables.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::Trigger::{MergeRequest, Push, Schedule};
use crate::harness::{Lab, Pipeline, tests_path};
use crate::history::snapshot::Snapshot;

/// The playbook and inventory are in `plays/pipeline`. `ops` logs in with a key that was pasted with CRLF.
fn project(lab: &Lab) -> Pipeline<'_> {
    let mut pipeline = lab.pipeline();
    pipeline.commit_folder(&tests_path("lab/plays/pipeline"));
    pipeline.file_variable("SSH_PRIVATE_KEY", &lab.read("key").replace('\n', "\r\n"));
    pipeline.file_variable("HOSTWRIGHT_KNOWN_HOSTS", &lab.read("known_hosts").replace('\n', "\r\n"));
    pipeline.variable("SUDO_PASSWORD", "labpass");
    pipeline
}

fn report(pipeline: &Pipeline, file: &str) -> Value {
    serde_json::from_str(&pipeline.artifact(&format!("hostwright-reports/{file}"))).unwrap()
}

#[test]
fn a_pipeline_previews_applies_and_finds_drift() {
    let lab = Lab::up(1);
    let mut pipeline = project(&lab);
    assert_eq!(
        pipeline.jobs(Push),
        [
            "site:validate",
            "site:apply (manual)",
            "site:undo (manual)",
            "sync:validate",
            "sync:apply (manual)",
            "sync:undo (manual)",
            "own-tests"
        ]
    );
    assert_eq!(
        pipeline.jobs(MergeRequest),
        ["site:validate", "site:preview", "sync:validate", "sync:preview", "own-tests"]
    );
    assert_eq!(pipeline.jobs(Schedule), ["site:drift", "sync:drift", "own-tests"]);
    assert_eq!(pipeline.job("site:apply")["resource_group"], "production");
    lab.enroll(&["--heal-mode", "report"]);

    pipeline.run("site:validate", Push).expect(0, &["0 errors, 0 warnings"]);
    assert_eq!(report(&pipeline, "codequality.json"), json!([]));
    pipeline.run("site:preview", MergeRequest).expect(0, &["+it's $HOME; `id` *", "would pin: [h1]"]);
    assert_eq!(report(&pipeline, "plan.json"), json!({"create": 2, "update": 0, "delete": 0}));
    assert_eq!(lab.on("h1", "ls /srv"), "");

    pipeline.variable("CI_PIPELINE_ID", "7");
    pipeline.variable("GITLAB_USER_LOGIN", "alice");
    pipeline.variable("CI_JOB_URL", "https://gitlab.example.com/jobs/70");
    pipeline.run("site:apply", Push).expect(0, &["PIN [site]", "pinned: [h1]"]);
    assert_eq!(lab.on("h1", "cat /srv/site/greeting"), "it's $HOME; `id` * labpass");
    for file in ["run.json", "junit.xml", "summary.md", "report.html"] {
        let text = pipeline.artifact(&format!("hostwright-reports/{file}"));
        assert!(text.contains("********") && !text.contains("labpass"), "{text}");
    }
    pipeline.run("site:preview", MergeRequest).expect(0, &["No changes on 1 host."]);
    pipeline.run("site:drift", Schedule).assert_recap(&["h1"], "ok=2");

    // From here on the jobs have a credential and no key.
    lab.command(&["pki", "issue", "gitlab", "-o", "gitlab.pem"]).finish().expect(0, &[]);
    pipeline.file_variable("HOSTWRIGHT_IDENTITY", &lab.read("gitlab.pem").replace('\n', "\r\n"));
    pipeline.variable("ANSIBLE_TRANSPORT", "agent");
    pipeline.variable("SSH_PRIVATE_KEY", "");
    lab.on("h1", "echo edited >/srv/site/greeting");
    pipeline.run("site:drift", Schedule).expect(10, &["-********\n", "+it's $HOME"]);
    assert_eq!(pipeline.job("site:drift")["allow_failure"], json!({"exit_codes": 10}));
    assert_eq!(report(&pipeline, "plan.json"), json!({"create": 0, "update": 1, "delete": 0}));
    assert_eq!(lab.on("h1", "cat /srv/site/greeting"), "edited");

    pipeline.variable("CI_NODE_TOTAL", "2");
    let mut statuses = ["1", "2"].map(|index| {
        pipeline.variable("CI_NODE_INDEX", index);
        pipeline.run("site:drift", Schedule).status
    });
    statuses.sort();
    assert_eq!(statuses, [Some(0), Some(10)], "only one shard has the host");

    // The undo job takes back its own pipeline's apply, and not the newest.
    pipeline.variable("CI_NODE_INDEX", "");
    pipeline.variable("CI_PIPELINE_ID", "8");
    pipeline.run("site:undo", Push).expect(1, &["no host knows the run 8/site:apply"]);
    lab.command(&["exec", "all", "-i", "hosts.ini", "-m", "file", "-a", "path=/srv/later state=touch"])
        .finish()
        .expect(0, &[]);
    pipeline.variable("CI_PIPELINE_ID", "7");
    pipeline.run("site:undo", Push).expect(2, &["undo refused: [h1]", "/srv/site/greeting"]);
    lab.put_text("h1", "it's $HOME; `id` * labpass\n", "/srv/site/greeting");
    let undone = pipeline
        .run("site:undo", Push)
        .expect(0, &["in GitLab: alice https://gitlab.example.com/jobs/70", "undone: [h1]"]);
    assert!(!undone.output.contains("labpass"), "{}", undone.output);
    assert_eq!(lab.on("h1", "ls /srv"), "later");
    assert_eq!(pipeline.job("site:undo")["resource_group"], "production");

    pipeline.commit("infra/site.yml", "- hosts: all\n  tasks:\n    - {ping: , wen: true}\n");
    pipeline.run("site:validate", MergeRequest).expect(4, &["wen"]);
    let place = json!({"path": "infra/site.yml", "lines": {"begin": 3}});
    assert_eq!(report(&pipeline, "codequality.json")[0]["location"], place);
}

#[test]
fn a_pipeline_applies_its_saved_plan_and_refuses_a_host_that_has_moved() {
    let lab = Lab::up(2);
    let pipeline = project(&lab);
    let configure = |inputs: &str| {
        let config = std::fs::read_to_string(tests_path("lab/plays/pipeline/.gitlab-ci.yml")).unwrap();
        pipeline.commit(".gitlab-ci.yml", &config.replace("      pin: site", inputs));
    };
    configure("      saved_plan: true");
    let inventory = std::fs::read_to_string(tests_path("lab/plays/pipeline/infra/hosts.yml")).unwrap();
    pipeline.commit("infra/hosts.yml", &inventory.replace("  vars:", "    h2: {ansible_host: 10.77.0.12}\n  vars:"));
    assert_eq!(pipeline.jobs(Push)[..3], ["site:validate", "site:plan", "site:apply (manual)"]);
    assert!(!pipeline.jobs(MergeRequest).contains(&"site:plan".to_owned()));
    pipeline.run("site:apply", Push).expect(1, &["cannot read the plan"]);

    for host in ["h1", "h2"] {
        lab.on(host, "mkdir /srv/site; echo old >/srv/site/greeting");
    }
    pipeline.run("site:plan", Push).expect(0, &["on h1, h2", "~ update file /srv/site/greeting"]);
    assert!(!pipeline.artifact("hostwright-reports/site.plan").contains("labpass"));
    lab.on("h2", "echo by hand >/srv/site/greeting");
    let before = Snapshot::with(&lab, "h2", &[]);
    let applied = pipeline.run("site:apply", Push);
    applied.expect(2, &["h2 has moved since the plan was made", "file /srv/site/greeting has changed"]);
    assert_eq!(lab.on("h1", "cat /srv/site/greeting"), "it's $HOME; `id` * labpass");
    assert_eq!(before.differences(&Snapshot::with(&lab, "h2", &[])), [""; 0]);
    assert!(pipeline.artifact("hostwright-reports/junit.xml").contains("h2 has moved"));
    pipeline.run("site:apply", Push).expect(1, &["site.plan was applied already: h1 has it"]);

    pipeline.run("site:plan", Push).expect(0, &["on h2\n", "on 1 of 2 hosts"]);
    pipeline.run("site:apply", Push).expect(0, &["changed: [h2]"]);
    assert_eq!(lab.on("h2", "cat /srv/site/greeting"), "it's $HOME; `id` * labpass");
}

#[test]
fn a_pipeline_hands_its_file_variables_to_rsync() {
    let lab = Lab::up(1);
    lab.on("h1", "dpkg -i /share/tools/*.deb");
    let mut pipeline = project(&lab);
    pipeline.run("sync:apply", Push).assert_recap(&["h1"], "ok=1 changed=1");
    assert_eq!(lab.on("h1", "cat /home/ops/copy.yml"), pipeline.artifact("infra/sync.yml").trim_end());
    assert_eq!(lab.on("h1", "stat -c %a /home/ops/copy.yml; rm /home/ops/copy.yml"), "644");

    pipeline.variable("CI_COMMIT_SHA", &"1".repeat(40));
    pipeline.start("sync:apply", Push).finish().expect(1, &["main has a newer commit"]);
    assert!(lab.holds("h1", "test ! -e /home/ops/copy.yml"));
    pipeline.variable("PLAYBOOK_COMMIT", "any");

    pipeline.file_variable("HOSTWRIGHT_KNOWN_HOSTS", "# nobody");
    pipeline.run("sync:apply", Push).expect(2, &["Host key verification failed"]);
    pipeline.variable("HOSTWRIGHT_KNOWN_HOSTS", &lab.read("known_hosts"));
    pipeline.run("sync:apply", Push).expect(2, &["set the variable's type to File"]);
    let key = lab.read("key");
    pipeline.variable("SSH_PRIVATE_KEY", &key);
    let refused = pipeline.run("sync:apply", Push).expect(2, &["the private key's text is given"]);
    assert!(!refused.output.contains(key.lines().nth(2).unwrap()), "{}", refused.output);
}

#[test]
fn a_cancelled_pipeline_job_leaves_its_reports_and_a_finished_task() {
    let lab = Lab::up(1);
    let pipeline = project(&lab);
    pipeline.commit(
        "infra/site.yml",
        "- hosts: all\n  gather_facts: false\n  become: true\n  tasks:
    - {name: Held, shell: 'touch /srv/started; until [ -e /srv/go ]; do sleep 0.1; done; touch /srv/finished'}
    - shell: touch /srv/next",
    );
    let job = pipeline.start("site:apply", Push);
    lab.wait_until("h1", "test -e /srv/started");
    job.signal(Signal::SIGTERM);
    job.finish();
    // The job's shell is gone at once. The controller's last words come after its reports.
    assert!(crate::harness::eventually(|| lab.read("output").contains("Interrupted")));
    let run = report(&pipeline, "run.json");
    assert_eq!([&run["exit_code"], &run["results"][0]["task"]], [&json!(143), &json!("Held")]);

    lab.on("h1", "touch /srv/go");
    lab.wait_until("h1", "! pgrep -f 'hostwright-agen[t]'");
    assert_eq!(lab.on("h1", "ls /srv"), "finished\ngo\nstarted");
}
