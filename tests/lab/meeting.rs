//! Tasks that reach one machine by several names, logins and users.

use crate::harness::{Lab, OPS};

#[test]
fn tasks_of_several_users_and_connections_lose_nothing() {
    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - lineinfile: {path: /srv/shared/lines, line: '{{ inventory_hostname }}', create: true, mode: '0666'}
    - {shell: 'echo ran >>runs; sleep 0.2; touch done', args: {chdir: /srv/shared, creates: done}}
    - {cron: {name: '{{ inventory_hostname }}', user: ops, job: 'true'}, become: true}
    - {user: {name: 'u-{{ inventory_hostname }}', create_home: false}, become: true}
";
    let lab = Lab::of_kinds(&["ubuntu"]);
    lab.on("h1", "install -d -m 777 /srv/shared");
    lab.sshd("h1", "");
    // Each has a connection of its own.
    let hosts = Vec::from_iter((0..8).map(|number| {
        let login = if number % 2 == 0 { OPS } else { "" };
        (format!("n{number}"), format!("{login} ansible_timeout={}", 60 + number))
    }));
    lab.play(play, hosts.iter().map(|(name, variables)| (&**name, &**variables))).finish().expect(0, &[]);
    let counts =
        "wc -l </srv/shared/lines; wc -l </srv/shared/runs; crontab -lu ops | grep -c true; grep -c ^u-n /etc/passwd";
    assert_eq!(lab.on("h1", counts), "8\n1\n8\n8");
}

#[test]
fn a_user_who_sits_on_a_lock_does_not_hold_up_root() {
    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - {shell: 'touch ~/held; sleep 600', args: {creates: /etc/wanted}, become: true, become_user: ops, async: 600, poll: 0}
    - wait_for: {path: /home/ops/held, sleep: 0}
    - {copy: {dest: /etc/wanted, content: written}, timeout: 30}
";
    let lab = Lab::up(1);
    lab.play(play, [("h1", "")]).finish().expect(0, &[]);
    assert_eq!(lab.on("h1", "cat /etc/wanted"), "written");
}
