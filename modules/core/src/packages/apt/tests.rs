use super::state::{has_steps, parse_policy};
use super::*;

const DPKG_STATUS: &str = "\
Package: dpkg\nStatus: install ok installed\nArchitecture: amd64\nVersion: 1.22\n
Package: one\nStatus: hold ok installed\nArchitecture: all\nVersion: 1.0-1\nProvides: mta, other (= 1)
Description: x\n Version: 9\n
Package: free\nStatus: install ok installed\nArchitecture: all\nVersion: 1\nProvides: mta\n
Package: one-lib\nStatus: install ok installed\nArchitecture: i386\nVersion: 1\n
Package: one-old\nStatus: deinstall ok config-files\nArchitecture: amd64\nVersion: 1\n
Package: one-half\nStatus: install ok half-configured\nArchitecture: amd64\nVersion: 1\n";

const POLICY: &str = "\
one:
  Installed: 1.0-1
  Candidate: 2.0-1
  Version table:
     2.0-1 500
        500 file:/var/local/repo ./ Packages
     1.1-1 500
       1001 file:/var/local/repo ./ Packages
 *** 1.0-1 100
        100 /var/lib/dpkg/status
one-half:
  Installed: 1
  Candidate: 1
  Version table:
 *** 1 100
        100 /var/lib/dpkg/status
mta:
  Installed: (none)
  Candidate: (none)
  Version table:
editor:
  Installed: (none)
  Candidate: (none)
  Version table:
";

#[test]
fn plans_only_what_is_needed() {
    let database =
        Database::parse(DPKG_STATUS.as_bytes(), b"Package: one\nArchitecture: amd64\nAuto-Installed: 1\n", |_| true);
    assert!(database.installed("one").unwrap().automatic);
    for (name, state, expected) in [
        ("one", State::Present, ""),
        ("one", State::Latest, "one"),
        ("one=1.0-1", State::Latest, ""),
        ("one=1.*", State::Present, "one=1.1-1"),
        ("one>=1.0", State::Present, ""),
        ("one>=1.1", State::Present, "one=2.0-1"),
        ("one=3", State::Present, "no available installation candidate for one=3"),
        ("one-half", State::Present, "one-half"),
        ("one-lib:i386", State::Present, ""),
        ("one-lib", State::Present, "No package matching 'one-lib' is available"),
        ("one-", State::Present, "No package matching 'one-' is available"),
        ("mta", State::Present, ""),
        ("mta", State::Latest, "free"),
        ("editor", State::Present, "editor"),
        ("--purge", State::Present, "invalid package spec: --purge"),
        ("~i", State::Absent, "invalid package spec: ~i"),
        ("one*", State::Absent, "one one-half"),
        ("one=2*", State::Absent, ""),
        ("mta", State::Absent, ""),
    ] {
        let task = proto::Apt { state: Some(state.into()), ..Default::default() };
        let words = Request::parse(name).and_then(|request| match state {
            State::Absent => Ok(plan::removals(&[request], &database, false)),
            _ if request.is_satisfied(&task, &database) => Ok(Vec::new()),
            _ => plan::installs(&task, &[request], &database, &parse_policy(POLICY)),
        });
        assert_eq!(words.map_or_else(|failure| failure.msg, |words| words.join(" ")), expected, "{name}");
    }
    assert_eq!(plan::removals(&[Request::parse("one-old").unwrap()], &database, true), ["one-old"]);
}

#[test]
fn orders_versions_as_dpkg_does() {
    let ascending =
        ["1.0~~", "1.0~rc1", "1.0", "1.0-1", "1.0-1+b1", "1.0a", "1.0+x", "1.2", "1.10", "99999999999999999999", "1:0"];
    for (i, a) in ascending.iter().enumerate() {
        for (j, b) in ascending.iter().enumerate() {
            assert_eq!(version::compare(a, b), i.cmp(&j), "{a} {b}");
        }
    }
    assert!(version::compare("0:1.01-0", "1.1").is_eq());
}

#[test]
fn reads_a_simulation() {
    assert!(has_steps("1 upgraded, 0 newly installed\nInst one [1.0-1] (2.0-1 localhost [all])\n"));
    assert!(!has_steps("Installing nothing\n0 upgraded, 0 newly installed, 0 to remove and 3 not upgraded.\n"));
}

#[test]
fn a_transaction_is_checked_against_dpkgs_records() {
    let now = Database::parse(DPKG_STATUS.as_bytes(), b"", |_| true);
    for (simulation, name, expected) in [
        ("Inst one [0.9] (1.0-1 lab [all])", "one=1.0-1", ""),
        ("Inst one (1.0-1 lab [all])", "mta", ""),
        ("Inst one [1.0-1] (2.0-1 lab [all])", "one", "one is still 1.0-1"),
        ("Remv one [1.0-1]\nPurg one-old", "free", "one is still installed"),
        ("Conf one-half (1 lab [all])", "one-half", "one-half is not installed"),
        ("", "one=2.0-1", "one=2.0-1 is not installed"),
    ] {
        assert_eq!(state::undone(simulation, &[name.into()], &now).join("; "), expected, "{simulation}");
    }
    let is_held = |name: &str| Request::parse(name).unwrap().is_held(&Default::default(), &now);
    assert_eq!(["one", "one=1.*", "one=2.*", "free"].map(is_held), [true, true, false, false]);
}

#[test]
fn a_package_is_found_by_its_name_or_by_what_it_provides() {
    let installed = "Status: install ok installed";
    let status = format!(
        "Package: a\n{installed}\nDescription: b\n Provides: b\n\nPackage: c\n{installed}\nProvides: d (= 1), b\n\n\n\
         {installed}\nPackage: b\n\nPackage: bb\n{installed}"
    );
    let names = |wanted: &str| {
        let database = Database::parse(status.as_bytes(), b"", |name| name == wanted);
        Vec::from_iter(database.records.into_iter().map(|record| record.name)).join(" ")
    };
    assert_eq!(["a", "b", "d", "bb", "e"].map(names), ["a", "c b", "c", "bb", ""]);
}
