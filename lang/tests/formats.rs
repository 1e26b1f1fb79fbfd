//! YAML, JSON and Python's literals.

use hostwright_lang::{ErrorKind, Result, Source, Value, json, yaml};

fn parse(text: &str) -> Result<yaml::Document> {
    yaml::parse(&Source::new("play.yml", text))
}

#[test]
fn reads_files_as_people_save_them() {
    for (text, expected) in [
        ("", "None"),
        ("# only a comment", "None"),
        ("a: |\n  x", "{'a': 'x'}"),
        ("a: |\n  x\n", r"{'a': 'x\n'}"),
        ("a: |\r\n  x\r\nb: 1\r\n", r"{'a': 'x\n', 'b': 1}"),
        ("{\n\t\"a\": [1e3, \"\\ud83d\\ude00\", \"yes\"]\n}", "{'a': [1000.0, '😀', 'yes']}"),
        ("{a: 1e3}", "{'a': '1e3'}"),
    ] {
        assert_eq!(parse(text).unwrap().root.to_value().repr(), expected, "{text}");
    }
}

#[test]
fn json_is_read_as_python_reads_it() {
    for (text, expected) in [
        (
            r#"[NaN, Infinity, -Infinity, 1.5, "NaN", "a\"Infinity", "\\", NaN]"#,
            r#"[nan, inf, -inf, 1.5, 'NaN', 'a"Infinity', '\\', nan]"#,
        ),
        (r#"{"NaN": "\ud83d\udc80\\udc80"}"#, r"{'NaN': '💀\\udc80'}"),
    ] {
        assert_eq!(json::parse(text).unwrap().repr(), expected, "{text}");
    }
    let name = json::parse(r#""caf\udce9""#).unwrap().to_string();
    assert_eq!(*hostwright_ostext::to_bytes(&name), *b"caf\xe9");
    for broken in ["NaNa", "[-NaN]", "1NaN", "Infinity1", r#""\udc"#, r#""\udc00""#] {
        assert!(json::parse(broken).is_err(), "{broken}");
    }
}

#[test]
fn broken_yaml_is_located_and_explained() {
    for (text, line, hint) in [
        ("a: 1\nb: {{ x }}\n", 2, "must be quoted"),
        ("a: 1\nb: {{ x }}/y\n", 2, "must be quoted"),
        ("a:\n\tb: 1\n", 2, "has a tab"),
        ("a: 1\nmsg: note: this\n", 2, "': '"),
        ("a: 1\nb: 'it's'\n", 2, "unbalanced"),
        ("a: \"open\nb: 1\n", 1, "unbalanced"),
        ("a: *.txt\n", 1, "starts with *"),
        ("a: 1\n---\nb: 2\n", 3, "---"),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!((error.kind(), error.pos().unwrap().line()), (ErrorKind::Syntax, line), "{text}");
        assert!(error.help().is_some_and(|help| help.contains(hint)), "{}", error.report());
    }
}

#[test]
fn a_duplicate_key_warns_and_the_last_wins() {
    let document = parse("a: 1\nb: 2\na: 3\n").unwrap();
    assert_eq!(document.root.to_value().repr(), "{'a': 3, 'b': 2}");
    assert_eq!(
        document.warnings[0].report(),
        "duplicate key 'a': the last value is used\n --> play.yml:3:1\n3 | a: 3\n  | ^"
    );
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let bomb: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(parse(&format!("a0: &a0 x\n{bomb}")).unwrap_err().message().contains("aliases expand"));
    let chain: String = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for deep in [format!("a0: &a0 x\n{chain}"), "[".repeat(500) + &"]".repeat(500)] {
        assert!(parse(&deep).unwrap_err().message().contains("nested more than"));
    }
}

#[test]
fn no_truncation_of_a_file_panics() {
    let text = "a: &x |+\n  é\n\n  b\nc: >-\n   d\ne: [*x, {f: \"g\\n\", ? h}]\ni: !!int '3'\n";
    for end in (0..text.len()).filter(|end| text.is_char_boundary(*end)) {
        let outcome = parse(&text[..end]);
        assert!(outcome.is_ok() || outcome.is_err_and(|error| error.pos().is_some()));
    }
}

#[test]
fn only_the_projects_own_text_is_a_template() {
    let root = parse("own: &own '{{ a }}'\nmarked: !unsafe ['{{ a }}', *own]\n").unwrap().root.to_value();
    assert!(root.get("own").unwrap().has_template());
    for inert in [root.get("marked").unwrap().clone(), root.to_inert(), json::parse("\"{{ a }}\"").unwrap()] {
        assert!(!inert.has_template(), "{inert}");
    }
}

#[test]
fn reads_python_literals() {
    for (text, expected) in [
        ("[1, -2.5, 'a' \"b\", (None,), {'k': True},]", Some("[1, -2.5, 'ab', [None], {'k': True}]")),
        ("0x1F", Some("31")),
        ("1,2", Some("[1, 2]")),
        ("0644", None),
        ("true", None),
        ("10.0.0.1", None),
        ("[1", None),
        ("", None),
    ] {
        assert_eq!(Value::from_literal(text).map(|value| value.repr()).as_deref(), expected, "{text}");
    }
}
