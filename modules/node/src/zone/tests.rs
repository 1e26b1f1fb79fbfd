use hostwright_core_modules::driver::kinds::StateModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::firewall::rule;
use hostwright_core_modules::firewall::zones::Zones;
use hostwright_proto as proto;
use proto::firewall_zone::Preset;

use super::profiles::Profile;
use super::rules::{Action, Observed};
use super::spared::Spared;

const LISTING: &str = "internal (active)\n  target: default\n  interfaces: eth0\n  sources: \n  services: mdns ssh\n  \
    ports: 20-30/tcp 53/udp\n  masquerade: no\n  forward-ports: \n\tport=1:proto=tcp:toport=2:toaddr=\n  rich rules: \n\
    \trule family=\"ipv6\" source address=\"fd00::/8\" service name=\"ssh\" accept\n\n\
    trusted\n  target: ACCEPT\n  interfaces: \n  masquerade: no\n";

fn task(adjust: fn(&mut proto::FirewallZone)) -> proto::FirewallZone {
    let (name, trial) = (Some("internal".into()), Some("t".into()));
    let mut task = proto::FirewallZone { name, trial, undo_after: Some(40), ..Default::default() };
    adjust(&mut task);
    task
}

fn host(runs: bool) -> Observed {
    let spared =
        Spared { ports: vec![22], services: vec!["ssh".into()], pinned: vec![rule::new("internal", "port", "53/udp")] };
    Observed {
        stored: Zones::parse(LISTING),
        running: runs.then(|| Zones::parse(LISTING)),
        spared,
        ..Default::default()
    }
}

/// The steps there and back, but for those of `firewall-cmd --permanent` where the running firewall has the same.
fn plan(task: &proto::FirewallZone, seen: &Observed) -> [String; 2] {
    let (mut there, mut back) = (Vec::new(), Vec::new());
    for action in super::rules_of(task).unwrap().decide(seen, &mut Report::default()).unwrap() {
        match action {
            Action::BeginTrial(undo) => back = undo,
            Action::Run(step) => there.push(step),
            Action::AwaitVerdict => {}
        }
    }
    [there, back].map(|steps| {
        let lines = Vec::from_iter(steps.iter().map(|step| step.line()));
        let is_twin =
            |line: &&String| line.contains(" --permanent") && lines.contains(&line.replace(" --permanent", ""));
        let short = |line: &String| line.replace(" --zone=internal", "").replace("firewall-", "").replace("cmd ", "");
        Vec::from_iter(lines.iter().filter(|line| !is_twin(line)).map(short)).join("; ")
    })
}

#[test]
fn plans_the_way_there_and_back() {
    for (task, runs, there, back) in [
        (task(|task| task.ports = vec!["21-22/tcp".into()]), true, "", ""),
        (task(|task| task.ports = vec!["25-40/tcp".into()]), true, "--add-port=20-40/tcp", "--remove-port=31-40/tcp"),
        (
            task(|task| {
                task.rich_rules = vec!["rule service name=ssh\n family=ipv6 source address='fd00::/8' accept".into()]
            }),
            true,
            "",
            "",
        ),
        (
            task(|task| task.push_presets(Preset::Flannel)),
            true,
            "--add-port=8472/udp; --zone=trusted --change-interface=flannel.1 --change-interface=cni0",
            "--remove-port=8472/udp; --zone=trusted --remove-interface=flannel.1 --remove-interface=cni0",
        ),
        (
            task(|task| task.exclusive = Some(true)),
            true,
            "--remove-service=mdns; --remove-port=20-21/tcp --remove-port=23-30/tcp; \
             --remove-forward-port=port=1:proto=tcp:toport=2:toaddr=",
            "--add-service=mdns; --add-port=20-30/tcp; --add-forward-port=port=1:proto=tcp:toport=2:toaddr=",
        ),
        (
            task(|task| task.ports = vec!["25-40/tcp".into()]),
            false,
            "offline---add-port=20-40/tcp; systemctl start firewalld.service",
            "systemctl disable --no-reload --now firewalld.service; offline---remove-port=20-40/tcp; \
             offline---add-port=20-30/tcp",
        ),
        (
            task(|task| (task.name, task.interfaces) = (Some("new".into()), vec!["eth0".into()])),
            true,
            "--permanent --new-zone=new; --permanent --zone=new --change-interface=eth0; --reload",
            "--permanent --delete-zone=new; --permanent --change-interface=eth0; --reload",
        ),
    ] {
        assert_eq!(plan(&task, &host(runs)), [there, back]);
    }
}

#[test]
fn the_undo_of_a_reload_brings_back_what_was_only_running() {
    let mut seen = host(true);
    seen.running.iter_mut().for_each(|running| running.put(&rule::new("internal", "port", "2200/tcp")));
    let task = task(|task| task.set_target(proto::firewalld::Target::Reject));
    let expected = [
        "--permanent --set-target=%%REJECT%%; --reload",
        "--permanent --set-target=default; --reload; --add-port=2200/tcp",
    ];
    assert_eq!(plan(&task, &seen), expected);
    let mut report = Report::default();
    super::rules_of(&task).unwrap().decide(&seen, &mut report).unwrap();
    assert!(report.warnings[0].ends_with("drops what is not stored: port 2200/tcp in internal"));
}

#[test]
fn a_profile_takes_the_place_of_the_files() {
    let mut seen = host(true);
    seen.profiles = vec![Profile { interface: "eth0".into(), uuid: "u".into(), zone: String::new() }];
    seen.profiles[0].overrule(&mut seen.stored);
    let expected = ["internal", "''"].map(|zone| format!("nmcli connection modify uuid u connection.zone {zone}"));
    assert_eq!(plan(&task(|task| task.interfaces = vec!["eth0".into()]), &seen), expected);
}

#[test]
fn rich_rules_are_compared_by_meaning() {
    for (one, other, expected) in [
        ("rule source not mac=aa:bb:cc:dd:ee:ff drop", r#"rule source NOT mac="AA:BB:CC:DD:EE:FF" drop"#, true),
        (
            "rule priority=0 service name=a log limit value=1/minute",
            r#"rule service name="a" log limit value="1/m""#,
            true,
        ),
        ("rule source address=a destination address=b drop", "rule source address=b destination address=a drop", false),
        ("rule service name=a log limit value=1/m accept", "rule service name=a log accept limit value=1/m", false),
    ] {
        assert_eq!(rule::meaning(one) == rule::meaning(other), expected, "{one}");
    }
}

#[test]
fn bad_arguments_are_refused() {
    for (task, words) in [
        (task(|task| task.name = Some("../a".into())), "a zone's name"),
        (task(|task| task.ports = vec!["80".into()]), "443/tcp"),
        (task(|task| task.ports = vec!["0-5/tcp".into()]), "from 1 to 65535"),
        (task(|task| task.ports = vec!["90-80/tcp".into()]), "'90-80/tcp' is not"),
        (task(|task| task.sources = vec!["10.0.0.0/33".into()]), "a source is"),
        (task(|task| task.interfaces = vec!["cali*".into()]), "a final + is the wildcard"),
        (task(|task| task.services = vec!["--panic-on".into()]), "one word"),
        (task(|task| task.undo_after = Some(0)), "undo_after must be"),
        (task(|task| (task.presets, task.interfaces) = (vec![Preset::Flannel.into()], vec!["cni0".into()])), "in both"),
    ] {
        let refusal = super::rules_of(&task).unwrap_err().msg;
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn an_open_port_is_not_taken_for_reachable_beside_ufw() {
    for has_ufw_on in [false, true] {
        let (rules, mut report) = (super::rules_of(&task(|_| {})).unwrap(), Report::default());
        rules.decide(&Observed { has_ufw_on, ..host(true) }, &mut report).unwrap();
        assert_eq!(report.warnings.iter().any(|warning| warning.contains("ufw disable")), has_ufw_on);
    }
}
