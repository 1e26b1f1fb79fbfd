use hostwright_host::Intent;

use super::*;
use crate::testing::Bench;

#[test]
fn names_the_distributions() {
    for (os_release, debian, redhat, expected) in [
        (
            "NAME=\"Rocky Linux\"\nVERSION=\"9.4 (Blue Onyx)\"\nID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=\"9.4\"",
            None,
            Some("Rocky Linux release 9.4 (Blue Onyx)"),
            "Rocky|9.4|9|Blue Onyx|RedHat|RedHat",
        ),
        (
            "NAME=\"AlmaLinux\"\nVERSION=\"9.5 (Teal Serval)\"\nID=\"almalinux\"\nVERSION_ID=\"9.5\"",
            None,
            Some("AlmaLinux release 9.5 (Teal Serval)"),
            "AlmaLinux|9.5|9|Teal Serval|RedHat|RedHat",
        ),
        (
            "NAME=\"Red Hat Enterprise Linux\"\nVERSION=\"9.4 (Plow)\"\nID=\"rhel\"\nVERSION_ID=\"9.4\"",
            None,
            Some("Red Hat Enterprise Linux release 9.4 (Plow)"),
            "RedHat|9.4|9|Plow|RedHat|RedHat",
        ),
        (
            "NAME=\"Ubuntu\"\nVERSION_ID=\"24.04\"\nVERSION=\"24.04.1 LTS (Noble Numbat)\"\nVERSION_CODENAME=noble\nID=ubuntu",
            Some("trixie/sid"),
            None,
            "Ubuntu|24.04|24|noble|Debian|Debian",
        ),
        (
            "VERSION_ID=\"13\"\nVERSION_CODENAME=trixie\nID=debian",
            Some("13.8"),
            None,
            "Debian|13.8|13|trixie|Debian|Debian",
        ),
        ("NAME=\"Pop!_OS\"\nID=pop\nID_LIKE=\"ubuntu debian\"", Some("12.1"), None, "Pop!_OS|NA|NA|NA|Debian|Debian"),
    ] {
        let facts = distribution::describe(os_release, debian, redhat);
        let names = "distribution distribution_version distribution_major_version distribution_release os_family distribution_file_variety";
        assert_eq!(names.split(' ').map(|name| facts[name].as_str().unwrap()).collect::<Vec<_>>().join("|"), expected);
    }
}

#[test]
fn counts_processors() {
    let x86 = |(cpu, socket)| format!("processor\t: {cpu}\nphysical id\t: {socket}\nsiblings\t: 4\ncpu cores\t: 2\n\n");
    let two_sockets: String = (0..8).map(|cpu| (cpu, cpu / 4)).map(x86).collect();
    for (cpuinfo, expected) in
        [(&*two_sockets, [2, 2, 2, 8]), ("processor\t: 0\nBogoMIPS\t: 50\n\nprocessor\t: 1\n", [2, 1, 1, 2])]
    {
        let facts = hardware::processors(cpuinfo);
        let found =
            ["count", "cores", "threads_per_core", "vcpus"].map(|name| facts[format!("processor_{name}")].clone());
        assert_eq!(found, expected);
    }
}

#[test]
fn parses_the_resolver_and_local_facts() {
    assert_eq!(
        network::resolver("# x\nnameserver 10.0.0.1\nnameserver ::1\nsearch a b\noptions ndots:5 edns0\n"),
        json!({ "nameservers": ["10.0.0.1", "::1"], "search": ["a", "b"], "options": { "ndots": "5", "edns0": true } })
    );
    for (text, expected) in [
        ("{\"a\": [1]}", Some(json!({ "a": [1] }))),
        (
            "[DEFAULT]\nd=0\n[s]\r\nKey = a\n  b\n; no\nx: y=z\n",
            Some(json!({ "s": { "d": "0", "key": "a\nb", "x": "y=z" } })),
        ),
        ("a=b", None),
    ] {
        assert_eq!(local::parse(text), expected.map(crate::value::to_value));
    }
}

#[test]
fn subsets_and_filters_choose_the_facts() {
    let bench = Bench::new();
    for (subsets, filter, expected) in [
        ("!all,!min,fips", "", "ansible_fips gather_subset module_setup"),
        ("!all,!min,hardware,user", "memtotal_*,ansible_real_user_id", "ansible_memtotal_mb ansible_real_user_id"),
        ("all,!network,!platform,!min", "fips,is_chroot,interfaces", "ansible_is_chroot"),
    ] {
        let list = |text: &str| text.split(',').map(Into::into).collect();
        let task = proto::Setup { gather_subset: list(subsets), filter: list(filter), ..Default::default() };
        let mut report = Report::default();
        task.read(&bench.context(Intent::Preview), &mut report).unwrap();
        let names: Vec<_> = report.returns.ansible_facts.unwrap().entries.into_iter().map(|entry| entry.key).collect();
        assert_eq!(names.join(" "), expected);
    }
    assert!(subset::select(&["hardwear".into()], &Context::unlinked(Intent::Preview), &mut Vec::new()).is_err());
}

#[test]
fn only_the_facts_that_nothing_reads_are_left_out() {
    let names = |unread: &[&str]| {
        let mut bench = Bench::new();
        bench.unread_values = unread.iter().map(|name| format!("ansible_{name}")).collect();
        let mut report = Report::default();
        proto::Setup::default().read(&bench.context(Intent::Apply), &mut report).unwrap();
        Vec::from_iter(report.returns.ansible_facts.unwrap().entries.into_iter().map(|fact| fact.key))
    };
    let all = names(&[]);
    let capabilities = ["system_capabilities", "system_capabilities_enforced"];
    let others = ["date_time", "device_links", "devices", "lsb", "lvm", "python", "python_version", "systemd"];
    let costly = [&capabilities[..], &others].concat();
    let is_cheap = |name: &&String| !costly.contains(&name.trim_start_matches("ansible_"));
    assert_eq!(Vec::from_iter(&names(&costly)), Vec::from_iter(all.iter().filter(is_cheap)));
    // Its collector also gives a fact that is read.
    assert_eq!(names(&["devices"]), all);
}
