//! Secrets go through random chains of filters into files, commands and failures, and none of it is shown.

use std::collections::HashSet;
use std::fs;

use crate::project::Project;

const SEEDS: u64 = 3;
const CHAINS: usize = 20;
/// In characters. No piece of this length may show.
const PIECE: usize = 8;
const ALPHABET: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 !\"#$&'()*+,-./:;<=>?@[\\]^_|~é";

/// Each makes text of the text `X`.
const STEPS: &[&str] = &[
    "X | b64encode",
    "X | b64encode | b64decode",
    "X | urlencode",
    "X | e",
    "X | quote",
    "X | upper",
    "X | title",
    "X.swapcase()",
    "X | reverse",
    "X | to_json",
    "X | tojson",
    "X | regex_escape",
    "X | hash('sha256')",
    "X | md5",
    "X | to_uuid",
    "X | password_hash('md5', 'salt')",
    "X | hash('sha1') | int(base=16) | string",
    "X | replace('a', '4') | replace('e', '3')",
    "X | regex_replace('(.)(.)', '\\2\\1')",
    "X | regex_findall('[A-Za-z0-9]') | join",
    "X | list | join('.')",
    "X | list | sort | join",
    "X | list | map('upper') | reverse | join('x')",
    "X | batch(3) | map('join') | join('-')",
    "X | list | string",
    "X | wordwrap(5)",
    "X | truncate(12, true, '', 0)",
    "X | indent(2, true)",
    "X | center(40)",
    "X | comment",
    "X[1:]",
    "X[::-1]",
    "X[:2] ~ '-' ~ X[2:]",
    "X[0] | md5",
    "X.encode().hex()",
    "X ~ X",
    "'a' ~ X ~ 'z'",
    "'<' + X",
    "'%s!' % X",
    "'[{}]'.format(X)",
    "{'k': X} | to_nice_yaml",
    "{X: 1} | to_json",
    "[X, 1] | string",
    "lookup('pipe', 'printf %s ' ~ (X | quote) ~ ' | tr a-zA-Z n-za-mN-ZA-M')",
];

/// Tasks that show `X`, or would.
const SINKS: &[&str] = &[
    "debug: {msg: '{{ X }}'}",
    "debug: {var: X}",
    "debug: {msg: '{{ X | list }}'}",
    "debug: {msg: '{% for c in X %}{{ c }}x{% endfor %}'}",
    "debug: {msg: ok}\n    loop: ['{{ X }}', {k: '{{ X }}'}]",
    "name: 'with {{ X }}'\n    ping:",
    "fail: {msg: 'no {{ X }}'}",
    "assert: {that: false, fail_msg: '{{ [X] }}'}",
    "shell: 'printf %s {{ X | quote }} | tee /dev/stderr; false'",
    "command: 'ls -- {{ X }}'",
    "command: {argv: '{{ [\"false\"] + X.split() }}'}",
    "shell: {cmd: 'printenv V; false'}\n    environment: {V: '{{ X }}'}",
    "file: {path: /nonexistent, mode: '{{ X }}', state: '{{ X }}'}",
    "debug: {msg: '{{ X | to_datetime }}'}",
    "debug: {msg: '{{ (\"[\" ~ X) | from_yaml }}'}",
    "debug: {msg: '{{ {}[X] }}'}",
    "lineinfile: {path: lines, line: 'X=k{{ X }}', create: true}",
];

fn secret(rng: &mut fastrand::Rng) -> String {
    let alphabet: Vec<char> = ALPHABET.chars().collect();
    let length = rng.choice([3, 10, 18, 30]).unwrap();
    let middle = String::from_iter((0..length).map(|_| alphabet[rng.usize(..alphabet.len())]));
    format!("Q{middle}z")
}

/// Another secret of the same shape is padded and quoted alike.
fn next_letter(character: char) -> char {
    match character {
        'a'..='y' | 'A'..='Y' | '0'..='8' => char::from(character as u8 + 1),
        'z' => 'a',
        other => other,
    }
}

fn as_variables(secrets: impl Iterator<Item = String>) -> String {
    secrets.enumerate().map(|(number, secret)| format!("s{number}: {}\n", serde_json::Value::from(secret))).collect()
}

/// The secrets and the playbook. Each chain has two stages, which become files `out/cN` and `out/dN`.
fn generate(rng: &mut fastrand::Rng) -> (Vec<String>, String) {
    let (mut secrets, mut play) = (Vec::new(), String::new());
    let mut task = |text: String| play += &format!("  - {text}\n    ignore_errors: true\n");
    for number in 0..CHAINS {
        secrets.push(secret(rng));
        for (from, to) in [("s", "c"), ("c", "d")] {
            let (mut expression, name) = (format!("{from}{number}"), format!("{to}{number}"));
            for _ in 0..rng.usize(1..=3) {
                expression = rng.choice(STEPS).unwrap().replace('X', &format!("({expression})"));
            }
            task(format!("set_fact: {{{name}: {}}}", serde_json::Value::from(format!("{{{{ {expression} }}}}"))));
            task(format!("copy: {{dest: out/{name}, content: '{{{{ {name} }}}}'}}"));
            task(rng.choice(SINKS).unwrap().replace('X', &name));
        }
    }
    (secrets, format!("- hosts: a\n  gather_facts: false\n  vars_files: [vars.yml]\n  tasks:\n{play}"))
}

/// All that a run showed, and the files that it wrote.
fn run(variables: &str, play: &str, is_encrypted: bool) -> (String, Vec<String>) {
    let files = [("vars.yml", variables), ("play.yml", play), ("pass", "vault-password"), ("out/.keep", "")];
    let project = Project::new(&files);
    if is_encrypted {
        project.run("vault encrypt vars.yml --vault-password-file pass").expect(0, &[]);
    }
    let reports = ["json", "junit", "markdown", "trace"];
    let options = reports.map(|kind| format!("--report {kind}=report.{kind}")).join(" ");
    let ran = project.shell(&format!(
        "ANSIBLE_LOG_PATH=log $H run play.yml -vvv --diff --live --vault-password-file pass {options}"
    ));
    let kept = reports.map(|kind| project.read(&format!("report.{kind}"))).concat() + &project.read("log");
    let names = (0..CHAINS).flat_map(|number| [format!("out/c{number}"), format!("out/d{number}")]);
    let written = names.map(|name| fs::read_to_string(project.path(&name)).unwrap_or_else(|_| panic!("{}", ran.text)));
    (ran.expect(0, &[]).text.clone() + &kept, written.collect())
}

/// The letters and digits alone, so that no quoting or spacing hides a leak.
fn pieces(text: &str) -> HashSet<String> {
    let letters: Vec<char> = text.chars().filter(|character| character.is_alphanumeric()).collect();
    // Times and process numbers would meet runs of digits by chance.
    letters.windows(PIECE).filter(|piece| !piece.iter().all(char::is_ascii_digit)).map(String::from_iter).collect()
}

fn leaked<'a>(values: &'a [String], shown: &str) -> Vec<&'a String> {
    let (shown_pieces, words) =
        (pieces(shown), HashSet::<&str>::from_iter(shown.split(|c: char| !c.is_alphanumeric())));
    let is_word = |value: &str| value.len() > 3 && value.contains(char::is_alphabetic) && words.contains(value);
    let shows = |value: &&String| is_word(value.trim()) || !pieces(value).is_disjoint(&shown_pieces);
    values.iter().filter(shows).collect()
}

#[test]
fn nothing_made_of_a_secret_is_shown_and_hosts_get_the_right_bytes() {
    let number = |name, usual| std::env::var(name).map_or(usual, |given| given.parse().unwrap());
    let (first, seeds) = (number("SEED", 0), number("SEEDS", SEEDS));
    for seed in first..first + seeds {
        let (secrets, play) = generate(&mut fastrand::Rng::with_seed(seed));
        let variables = as_variables(secrets.iter().cloned());
        let (in_the_clear, expected) = run(&variables, &play, false);
        let others = as_variables(secrets.iter().map(|secret| secret.chars().map(next_letter).collect()));
        let (_, with_other_secrets) = run(&others, &play, false);
        assert!(leaked(&expected, &in_the_clear).len() > CHAINS, "seed {seed}: the search finds too little");

        let (shown, written) = run(&variables, &play, true);
        assert_eq!(written, expected, "seed {seed}");
        // A chain may drop all of its secret, and go on with its own padding.
        let dependent = written.into_iter().zip(with_other_secrets).filter(|(own, other)| own != other);
        let all: Vec<String> = dependent.map(|(own, _)| own).chain(secrets).collect();
        let leaks = leaked(&all, &shown);
        let telling: Vec<&str> =
            shown.lines().filter(|line| !leaks.is_empty() && !leaked(&all, line).is_empty()).take(5).collect();
        assert!(leaks.is_empty(), "seed {seed}: {leaks:?} show in {telling:#?}");
    }
}
