use std::sync::Arc;

use hostwright_lang::{Options, Result, Templar};

use crate::{Inventory, LoadOptions, load, split_pattern, split_port};

fn read(name: &str, text: &str) -> Result<Inventory> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    let options = LoadOptions {
        templar: Templar::new(Options::default(), hostwright_lang::builtin_plugins()),
        extra_vars: Arc::default(),
        ignore_extensions: Vec::new(),
        ignore_patterns: Vec::new(),
        every_source_must_load: true,
        clean_group_names: false,
        skip_scripts: false,
        trusts_caches: true,
        foreign: None,
    };
    Ok(load(&[path.display().to_string()], &options)?.inventory)
}

#[test]
fn patterns_select_in_order() {
    let inventory = read("h.ini", "\u{feff}[web]\r\nw3\r\nw[1:2]\r\n[db]\r\nd1.x\r\n[prod]\r\nw1\r\nd1.x").unwrap();
    for (pattern, expected) in [
        ("all", "w3 w1 w2 d1.x"),
        ("!w1:db:web:&prod", "d1.x"),
        ("!prod", "w3 w2"),
        ("web[1:]", "w1 w2"),
        ("web[0:1],db[-1]", "w3 w1 d1.x"),
        ("web[1:0]", ""),
        ("~[wd]1", "w1 d1.x"),
        ("*.x w2", "d1.x w2"),
        ("localhost", "localhost"),
        ("nothing", ""),
    ] {
        assert_eq!(inventory.select(&split_pattern(pattern)).unwrap().hosts.join(" "), expected, "{pattern}");
    }
}

#[test]
fn the_format_is_found_whatever_the_name_and_line_ends() {
    for (name, text) in
        [("h.YML", "web:\n  hosts: {a: }"), ("h.yml", "[web]\na"), ("h", "[web]\ra\r"), ("h", "web: {hosts: a}")]
    {
        assert_eq!(read(name, text).unwrap().members("web").join(" "), "a", "{name}");
    }
}

#[test]
fn ports_are_told_from_ranges_and_ipv6() {
    for (address, expected) in [
        ("web:22", ("web", Some(22))),
        ("web[1:3]", ("web[1:3]", None)),
        ("web[1:3]:22", ("web[1:3]", Some(22))),
        ("2001:db8::1", ("2001:db8::1", None)),
        ("[2001:db8::1]:22", ("2001:db8::1", Some(22))),
    ] {
        assert_eq!(split_port(address), expected);
    }
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (name, text, line, expected) in [
        ("h.ini", "a\nb x", 2, "expected name=value after the host, not 'x'"),
        ("h.ini", "a x='1", 1, "the quote ' is never closed"),
        ("h.ini", "[a:kids]", 1, "'kids' is not a kind of section"),
        ("h.ini", "[web]\n[a:children]\nwbe", 3, "the group 'wbe' is used but never defined"),
        ("h.ini", "[a:children]\nb\n[b:children]\na", 4, "making 'a' a child of 'b' would put a group inside itself"),
        ("h.ini", "h[0:999][0:999]", 1, "the host range [0:999] makes more than 100000 hosts"),
        ("h.ini", "h[a:z][a:z][a:z][a:z]", 1, "the host range [a:z] makes more than 100000 hosts"),
        ("h.ini", "h[01:3]", 1, "the host range [01:3] needs the same number of digits at both ends"),
        ("h.yml", "all:\n  hosts:\n    - a", 3, "hosts and children are mappings, not lists"),
        ("h.yml", "plugin: aws_ec2", 1, "the inventory plugin 'aws_ec2' is not supported"),
    ] {
        let error = read(name, text).err().unwrap();
        assert_eq!((error.pos().unwrap().line(), error.message()), (line, expected));
    }
}

#[test]
fn groups_that_are_linked_one_at_a_time_rank_by_their_depth() {
    let mut inventory = read("h.ini", "one\ntwo\nthree").unwrap();
    for (parent, child, expected) in
        [("b", "a", "b a"), ("all", "z", "b z a"), ("z", "b", "z b a"), ("y", "c", "y z b c a")]
    {
        inventory.add_child(parent, child).unwrap();
        inventory.join(&"two".into(), child);
        inventory.reconcile();
        assert_eq!(inventory.groups_of("two").join(" "), expected);
        assert_eq!(inventory.members("ungrouped").join(" "), "one three");
    }
}
