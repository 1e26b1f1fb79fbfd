//! `firewalld` and `iptables`, against the real programs. `ufw` is in `vm`.

use crate::harness::{Lab, tests_path};

#[test]
fn rules_converge_and_heal_with_no_reload() {
    let lab = Lab::up(1);
    // A reload would drop this port, which only the running firewall has.
    lab.on("h1", "systemctl start firewalld; firewall-cmd --add-port=7777/tcp");
    lab.assert_converges("firewall", &["/var/log"]);
    let ports =
        "firewall-cmd --list-ports; firewall-cmd --permanent --list-ports; firewall-cmd --permanent --query-forward";
    assert_eq!(lab.on("h1", ports), "7777/tcp 10000-10999/udp\n10000-10999/udp\nyes");
    let inside = "[{hosts: all, gather_facts: false, tasks: [firewalld: {port: 10500/udp, state: enabled}]}]";
    lab.play(inside, [("h1", "")]).finish().assert_recap(&["h1"], "ok=1");

    lab.enroll(&["--no-listen", "--heal-every", "1d"]);
    let play = tests_path("lab/plays/firewall/converge.yml");
    lab.play_file(&play, [("h1", "")]).args(&["--pin", "wall"]).finish().expect(0, &["can lock people out"]);
    lab.on("h1", "firewall-cmd --remove-port=10000-10999/udp; iptables -F OWN; iptables -P FORWARD ACCEPT");
    lab.on("h1", "hostwright-agent heal now || true");
    assert_eq!(lab.on("h1", ports), "7777/tcp 10000-10999/udp\n10000-10999/udp\nyes");
    assert_eq!(lab.on("h1", "iptables -S OWN | grep -c DROP; iptables -S FORWARD"), "1\n-P FORWARD ACCEPT");
}
