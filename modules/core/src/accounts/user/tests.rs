use super::*;

fn task_and_host(exists: bool, fill: impl FnOnce(&mut proto::User)) -> (proto::User, Observed) {
    let mut task = proto::User { name: Some("al".into()), ..Default::default() };
    fill(&mut task);
    let account = Account {
        uid: 7,
        gid: 1,
        member_of: [(2, "two".into())].into(),
        shadow: "al:$6$old:1:0:90:7:::".split(':').map(Into::into).collect(),
        ..Default::default()
    };
    let known_groups = [("one", 1), ("two", 2), ("2", 2), ("three", 3)].map(|(name, gid)| (name.into(), gid)).into();
    (task, Observed { account: exists.then_some(account), known_groups, has_home: true, ..Default::default() })
}

fn decided(exists: bool, fill: impl FnOnce(&mut proto::User)) -> String {
    let (task, seen) = task_and_host(exists, fill);
    let show = |change| match change {
        Change::Call(call) => format!("{} {}", call.program, call.options.join(" ")),
        other => format!("{other:?}"),
    };
    match task.decide(&seen, &mut Report::default()) {
        Ok(changes) => changes.into_iter().map(show).collect::<Vec<_>>().join("; "),
        Err(failure) => failure.msg,
    }
}

fn groups(text: &str) -> Option<proto::TextList> {
    Some(proto::TextList { items: vec![text.into()] })
}

#[test]
fn an_effect_has_only_what_changes_with_its_true_values() {
    type Fill = fn(&mut proto::User);
    let cases: [(Fill, &str); 6] = [
        (|t| (t.groups, t.append) = (groups("three"), Some(true)), "groups: two to three,two"),
        (|t| (t.groups, t.uid) = (groups("three"), Some(7)), "groups: two to three"),
        (|t| (t.groups, t.local) = (groups("one,three"), Some(true)), "groups: two to one,three"),
        (|t| (t.uid, t.password_lock) = (Some(8), Some(true)), "password_lock: false to true; uid: 7 to 8"),
        (|t| t.expires = Some(90_000.0), "expiry_day: -1 to 1"),
        (|t| (t.password_expire_min, t.password_expire_max) = (Some(0), Some(30)), "password_expire_max: 90 to 30"),
    ];
    for (fill, expected) in cases {
        let (task, seen) = task_and_host(true, fill);
        let mut properties = Vec::new();
        for change in task.decide(&seen, &mut Report::default()).unwrap() {
            for effect in task.effects(&change, &seen, &Context::unlinked(hostwright_host::Intent::Preview)) {
                let proto::Effect { before, after, .. } = effect.into_parts().0;
                assert!(before.keys().eq(after.keys()));
                properties.extend(before.iter().map(|(name, old)| format!("{name}: {old} to {}", after[name])));
            }
        }
        assert_eq!(properties.join("; "), expected);
    }
}

#[test]
fn a_home_is_named_if_it_goes_with_its_user() {
    let home = tempfile::tempdir().unwrap();
    let owner = home.path().metadata().unwrap().uid();
    for (remove, uid, goes) in [(true, owner, true), (false, owner, false), (true, owner + 1, false)] {
        let (task, mut seen) = task_and_host(true, |task| task.remove = Some(remove));
        let task = proto::User { state: Some(Presence::Absent.into()), ..task };
        seen.account = Some(Account { uid, home: home.path().into(), ..Default::default() });
        let changes = task.decide(&seen, &mut Report::default()).unwrap();
        let effects = task.effects(&changes[0], &seen, &Context::unlinked(hostwright_host::Intent::Preview));
        assert_eq!(effects.contains(&Effect::delete(claim::file(home.path()))), goes, "{remove} {uid}");
    }
}

#[test]
fn changes_only_what_differs() {
    type Fill = fn(&mut proto::User);
    let cases: [(bool, Fill, &str); 15] = [
        (false, |t| t.append = Some(true), "useradd -m"),
        (true, |t| t.append = Some(true), ""),
        (false, |t| (t.password, t.groups) = (Some("$6$new".into()), groups("two")), "useradd -G two -m; SetPassword"),
        (
            false,
            |t| (t.local, t.groups, t.expires) = (Some(true), groups("two"), Some(86_400.0)),
            "luseradd ; lgroupmod -M al; chage -E 1",
        ),
        (true, |t| (t.uid, t.group, t.groups) = (Some(7), Some("one".into()), groups("2")), ""),
        (true, |t| t.groups = groups(""), "usermod -G "),
        (true, |t| (t.groups, t.append) = (groups("three"), Some(true)), "usermod -a -G three"),
        (true, |t| t.groups = groups("three, one"), "usermod -G three,one"),
        (true, |t| t.groups = groups("four"), "Group four does not exist"),
        (true, |t| (t.password, t.password_lock) = (Some("$6$old".into()), Some(true)), "usermod -L"),
        (true, |t| (t.password, t.password_lock) = (Some("$6$new".into()), Some(true)), "SetPassword"),
        (true, |t| t.password = Some("x\nroot:y".into()), "password must be a hash, which has no colon or line ending"),
        (true, |t| (t.expires, t.password_expire_max) = (Some(-1.0), Some(90)), ""),
        (true, |t| (t.expires, t.password_expire_min) = (Some(90_000.0), Some(2)), "usermod -e 1970-01-02; chage -m 2"),
        (true, |t| t.expires = Some(1e300), "expires is too far away"),
    ];
    for (exists, fill, expected) in cases {
        assert_eq!(decided(exists, fill), expected);
    }
}
