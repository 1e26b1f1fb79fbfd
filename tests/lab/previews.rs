//! Previews on fresh hosts, where a task needs an earlier one's unit, account, repository or package.

use crate::harness::{Cluster, Finished, Lab, OPS, assert_changes};

const PLAY: &str = r#"
- hosts: all
  gather_facts: false
  handlers:
    - {name: Restart, systemd: {name: app, state: restarted}}
  tasks:
    - {name: Account, user: {name: runner}}
    - name: Unit
      copy: {dest: /etc/systemd/system/app.service, content: "[Service]\nExecStart=/bin/sleep inf\n"}
      notify: Restart
    - {name: Start, systemd: {name: app, state: started, daemon_reload: true}}
    - {name: Start again, service: {name: app, state: started}}
    - {name: No unit, service: {name: nothing, state: started}, tags: [never, unit]}
    - {name: No package, apt: {name: hw-app}, tags: [never, package]}
    - {name: No user, ping: , become: true, become_user: nobody-at-all, tags: [never, user]}
    - name: Repository
      apt_repository: {repo: 'deb [signed-by=/share/keys/lab.gpg] http://ctl:8880/samples/deb noble main'}
    - {name: Package, apt: {name: hw-app}}
    - {name: Its file, file: {path: /opt/hw-lib, state: absent}}
    - {name: As the account, file: {path: ~/work, state: directory}, become: true, become_user: runner}
"#;

/// The tasks that are shown as unknown on a host.
fn unknown_tasks<'a>(run: &'a Finished, host: &str) -> Vec<&'a str> {
    let (mut task, mut unknown) = ("", Vec::new());
    for line in run.output.lines() {
        if let Some(heading) = line.strip_prefix("TASK [").or_else(|| line.strip_prefix("RUNNING HANDLER [")) {
            task = heading.trim_end_matches(['*', ' ', ']']);
        } else if line.starts_with(&format!("unknown: [{host}]")) {
            unknown.push(task);
        }
    }
    unknown
}

#[test]
fn a_fresh_host_is_foreseen_as_far_as_it_can_be_and_its_plan_holds() {
    let lab = Lab::up(1);
    let preview = |flags: &[&str]| lab.play(PLAY, [("h1", "")]).args(&["--check"]).args(flags).finish();
    for (tag, complaint) in [
        ("all,unit", "Could not find the requested service nothing"),
        ("all,package", "No package matching 'hw-app'"),
        ("all,user", "cannot become nobody-at-all"),
    ] {
        preview(&["--tags", tag]).expect(2, &[complaint]);
    }

    let fresh = preview(&["--report", "effects=foreseen"]).expect(0, &["/opt/hw-lib may come with a package"]);
    assert_eq!(unknown_tasks(&fresh, "h1"), ["Package", "Its file", "As the account"], "{}", fresh.output);
    assert_eq!(fresh.recap("h1"), "ok=7 changed=5 skipped=2", "{}", fresh.output);
    assert!(lab.read("foreseen").lines().last().unwrap().contains(r#""kind":"restart""#));

    lab.command(&["plan", "-i", "hosts.ini", "play.yml", "-o", "saved.plan"]).finish().expect(0, &[]);
    lab.command(&["apply", "saved.plan"]).finish().assert_recap(&["h1"], "ok=9 changed=8");
    let converged = preview(&[]).expect(0, &[]);
    assert_eq!((converged.recap("h1").as_str(), unknown_tasks(&converged, "h1").len()), ("ok=8", 0));
}

const LATER_LOGIN: &str = r#"
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - ping:
    - {name: Account, user: {name: deploy, password: '*'}, tags: setup}
    - {copy: {dest: /etc/sudoers.d/deploy, content: "deploy ALL=(ALL) NOPASSWD: ALL\n", mode: '0440'}, tags: setup}
- hosts: all
  gather_facts: false
  vars: {ansible_user: deploy, ansible_become_password: none}
  tasks:
    - {name: As root, copy: {dest: /etc/later, content: x}, become: true}
    - {name: As the account, shell: id -un >~/own}
"#;

#[test]
fn a_play_may_log_in_as_an_account_that_an_earlier_one_would_make() {
    let (lab, hosts) = (Lab::up(2), [("h1", ""), ("h2", OPS)]);
    let preview = |flags: &[&str]| lab.play(LATER_LOGIN, hosts).args(&["--check"]).args(flags).finish();
    preview(&["--skip-tags", "setup"]).expect(4, &["[h1]: UNREACHABLE", "[h2]: UNREACHABLE"]);
    let fresh = preview(&[]).expect(0, &["h2: deploy cannot log in yet, which 'Account' may change"]);
    for (host, _) in hosts {
        assert_eq!(unknown_tasks(&fresh, host), ["As the account"], "{}", fresh.output);
    }

    let rehearse = || lab.command(&["plan", "--rehearse", "-i", "hosts.ini", "play.yml", "-o", "saved.plan"]).finish();
    rehearse().expect(0, &["create file /etc/later", "create file /home/deploy/own", "on 2 of 2 hosts"]);
    assert!(lab.holds("h1", "! id deploy && test ! -e /etc/later"));
    lab.command(&["apply", "saved.plan"]).finish().assert_recap(&["h1", "h2"], "ok=5 changed=4");
    assert_eq!(lab.on("h2", "cat /home/deploy/own").trim(), "deploy");

    // Now both logins work, and they share one copy.
    let first = "{hosts: all, gather_facts: false, tasks: [shell: echo x >/tmp/first]}";
    let second = "{hosts: all, gather_facts: false, vars: {ansible_user: deploy}, tasks: [shell: cp /tmp/first ~]}";
    lab.write("play.yml", &format!("[{first}, {second}]"));
    rehearse().expect(0, &["create file /home/deploy/first"]);
}

const LATER_PORT: &str = r#"
- hosts: all
  tasks:
    - {name: Port, copy: {dest: /etc/ssh/sshd_config.d/port.conf, content: "Port 22\nPort 2222\n"}, tags: setup}
    - {service: {name: ssh, state: restarted}, tags: setup}
- hosts: all
  vars: {ansible_port: 2222}
  tasks:
    - copy: {dest: /etc/later, content: "{{ ansible_facts.hostname }}"}
"#;

#[test]
fn a_play_may_gather_facts_on_a_port_that_an_earlier_one_would_open() {
    let lab = Lab::up(1);
    let preview = |flags: &[&str]| lab.play(LATER_PORT, [("h1", "")]).args(&["--check", "--diff"]).args(flags).finish();
    preview(&["--skip-tags", "setup"]).expect(4, &["[h1]: UNREACHABLE"]);
    preview(&[]).expect(0, &["cannot log in yet, which 'Port' may change", "+h1"]);

    let plan = lab.command(&["plan", "--rehearse", "-i", "hosts.ini", "play.yml", "-o", "saved.plan"]).finish();
    plan.expect(0, &["create file /etc/later"]);
    lab.command(&["apply", "saved.plan"]).finish().assert_recap(&["h1"], "ok=5 changed=3");
    assert_eq!(lab.on("h1", "cat /etc/later"), "h1");
}

#[test]
#[ignore = "needs the mirrors of a cluster"]
fn the_example_cluster_previews_to_its_end_on_bare_hosts() {
    let hosts = ["h1", "h2", "h3", "h4"];
    let cluster = Cluster::bare(&["ubuntu", "rocky", "ubuntu", "rocky"]);
    cluster.group("h1\nh2\nh3", "h4");
    let preview = cluster.site(&["--check", "--diff"]);
    assert_changes(&preview, &hosts, true);
    for (host, last) in hosts.into_iter().zip(["Control planes", "Control planes", "Control planes", "Workers"]) {
        assert!(unknown_tasks(&preview, host).contains(&last), "{host}:\n{}", preview.output);
        assert!(!cluster.lab.holds(host, "test -e /etc/kubernetes || test -e /usr/bin/kubeadm"));
    }
}
