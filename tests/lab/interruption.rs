//! Ctrl-C, and links that break during a task.

use nix::sys::signal::Signal;

use crate::harness::Expect::{Unreachable, Works};
use crate::harness::{Lab, OPS, PING};

/// Its first task lasts until the test lets it go. Each step leaves a line in `/srv/steps`.
const HELD: &str = "
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - shell: |
        echo started >>/srv/steps
        until [ -e /srv/go ]; do sleep 0.1; done
        seq 100000 && echo finished >>/srv/steps
    - shell: echo next >>/srv/steps
";
const NO_PROCESS: &str = "! pgrep -f 'hostwright-agen[t]|sud[o] '";
/// Without and with a worker.
const HOSTS: [(&str, &str); 2] = [("h1", ""), ("h2", OPS)];

#[test]
fn ctrl_c_lets_a_command_finish() {
    let lab = Lab::up(2);
    let running = lab.play(HELD, HOSTS).start();
    HOSTS.iter().for_each(|(host, _)| lab.wait_until(host, "test -e /srv/steps"));
    running.signal(Signal::SIGINT);
    let finished = running.finish();
    assert_eq!(finished.status, Some(99), "{}", finished.output);
    for (host, _) in HOSTS {
        lab.wait_until(host, "! pgrep -x sshd-session");
        lab.on(host, "touch /srv/go");
        lab.wait_until(host, NO_PROCESS);
        assert_eq!(lab.on(host, "cat /srv/steps"), "started\nfinished", "{host}");
    }
}

#[test]
fn ctrl_c_during_a_copy_leaves_the_old_file() {
    let play = "[{hosts: all, gather_facts: false, become: true, tasks: [copy: {src: large, dest: /srv/file}]}]";
    let lab = Lab::up(2);
    lab.check(PING, &HOSTS.map(|(host, variables)| (host, variables, Works)));
    lab.here("head -c 8000000 /dev/urandom >large");
    // The link stalls after 2 MB, so the copy is under way however fast the machine is.
    lab.write(
        "stall",
        "exec 3<>/dev/tcp/$1/22; { stdbuf -o0 head -c 2000000; cat >/dev/null; } <&0 >&3 & exec cat <&3",
    );
    lab.ssh_config("ProxyCommand bash stall %h");
    HOSTS.iter().for_each(|(host, _)| drop(lab.on(host, "echo old >/srv/file")));

    let running = lab.play(play, HOSTS).start();
    HOSTS.iter().for_each(|(host, _)| {
        lab.wait_until(host, "test -s \"$(find /proc/[0-9]*/fd -lname '/srv/#*' -print -quit 2>/dev/null)\"")
    });
    running.signal(Signal::SIGINT);
    let finished = running.finish();
    assert_eq!(finished.status, Some(99), "{}", finished.output);
    for (host, _) in HOSTS {
        lab.wait_until(host, NO_PROCESS);
        assert_eq!(lab.on(host, "ls -A /srv; cat /srv/file"), "file\nold", "{host}");
    }
}

#[test]
fn a_task_is_not_sent_again_after_its_link_breaks() {
    let lab = Lab::up(4);
    let impatient = "ansible_ssh_common_args='-o ServerAliveInterval=5'";
    let hosts = [("h1", ""), ("h2", "ansible_ssh_retries=3"), ("h3", impatient), ("h4", OPS)];
    let running = lab.play(HELD, hosts).start();
    hosts.iter().for_each(|(host, _)| lab.wait_until(host, "test -e /srv/steps"));
    lab.hosts(&["cut", "h2"]);
    lab.hosts(&["cut", "h3"]);
    // The agent's parent is the sshd process of this connection.
    lab.on("h4", "kill -KILL $(ps -o ppid= -p $(pgrep -f 'serve-stdi[o]'))");
    hosts.iter().for_each(|(host, _)| drop(lab.on(host, "touch /srv/go")));

    let lost = Unreachable("the connection was lost during the task, which is not sent again");
    let silent = Unreachable("is not sent again (the host stopped answering");
    running.finish().assert_ends([("h1", Works), ("h2", silent), ("h3", lost), ("h4", lost)]);
    assert_eq!(lab.on("h1", "cat /srv/steps"), "started\nfinished\nnext");
    for host in ["h2", "h3", "h4"] {
        assert_eq!(lab.on(host, "cat /srv/steps"), "started\nfinished", "{host}");
    }
    lab.wait_until("h4", NO_PROCESS);
}

#[test]
fn a_host_that_was_reset_between_two_tasks_is_connected_to_again() {
    let play = "
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - shell: echo before >>/srv/steps
    - {shell: 'touch waiting; until [ -e back ]; do sleep 0.1; done', delegate_to: localhost, become: false, run_once: true}
    - shell: echo after >>/srv/steps
";
    let lab = Lab::up(3);
    lab.ssh_config("Host *\n  IdentityFile key");
    // h2 is reset itself, and is also the way to h3.
    let hosts = [("h2", OPS), ("h3", "ansible_ssh_common_args='-J root@10.77.0.12'")];
    let running = lab.play(play, hosts).start().until(|| lab.path("waiting").exists());
    lab.hosts(&["cut", "h2"]);
    lab.hosts(&["reboot", "h2"]);
    lab.wait_until("h2", "ss -Hltn | grep -q :22");
    lab.write("back", "");
    running.finish().expect(0, &[]);
    for (host, _) in hosts {
        assert_eq!(lab.on(host, "cat /srv/steps"), "before\nafter", "{host}");
    }
}
