//! What the recorded probes cannot show: errors, limits, trust, inspection and side effects.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use hostwright_lang::{
    AnsibleVersion, FileOptions, Map, Options, Result, Scope, Source, Templar, Value, builtin_plugins, yaml,
};

use crate::recorded::{authored, on_big_stack};

fn scope(variables: &str) -> Arc<dyn Scope> {
    let root = yaml::parse(&Source::new("vars.yml", variables)).unwrap().root.to_value();
    Arc::new(root.as_map().cloned().unwrap_or_default())
}

fn templar_with(options: Options) -> Templar {
    Templar::new(options, builtin_plugins())
}

fn render(template: &str, variables: &str) -> Result<Value> {
    templar_with(Options::default()).render(&authored(template), &scope(variables))
}

#[test]
fn a_misspelling_gets_a_place_and_a_suggestion() {
    let variables = "server: {port: 1}\nurl: 'x{{ servre }}'";
    for (template, place, suggestion) in [
        ("{{ url }}", "vars.yml:2:6", "'server'"),
        ("{{ server.prot }}", "probe.yml:1:1", "'port'"),
        ("{{ [server.prot] }}", "probe.yml:1:1", "'port'"),
        ("{{ 1 | tojosn }}", "probe.yml:1:1", "'tojson'"),
        ("{{ 1 is defiend }}", "probe.yml:1:1", "'defined'"),
        ("{{ lookup('flie', 'a') }}", "probe.yml:1:1", "'file'"),
        ("{{ 'a'.splt() }}", "probe.yml:1:1", "'split'"),
        ("{{ [] | sort(revrse=true) }}", "probe.yml:1:1", "'reverse'"),
    ] {
        let error = render(template, variables).unwrap_err();
        assert_eq!(error.pos().unwrap().to_string(), place, "{template}");
        assert_eq!(error.help(), Some(format!("did you mean {suggestion}?").as_str()), "{template}");
    }
}

#[test]
fn what_is_added_to_a_list_or_dictionary_keeps_its_place_and_identity() {
    let variables = "l: ['{{ 1 }}']\nd: {a: '{{ 1 }}', b: 2}";
    for (steps, result, expected) in [
        ("l.append(2); l.append([3]); l.extend([4])", "[l, l | length, 4 in l]", "[[1, 2, [3], 4], 4, True]"),
        ("l.append(x); l.append(2); x.append(3)", "l", "[1, [3], 2]"),
        ("l.append([]); l[1].append(2); l.append(3)", "l", "[1, [2], 3]"),
        ("l.append([2]); l.extend(l)", "l", "[1, [2], 1, [2]]"),
        ("d.update({'c': 3, 'a': 0})", "d", "{'a': 0, 'b': 2, 'c': 3}"),
        ("d.update({'a': x}); d.update({'c': 3}); x.append(4)", "d", "{'a': [4], 'b': 2, 'c': 3}"),
        ("d.update({'b': x, 'c': x})", "['a' in d, 'c' in d, 'e' not in d, d | length]", "[True, True, True, 3]"),
        ("x.extend([2, 1]); x.sort(); x.append(x[0]); x.insert(0, 5)", "x", "[5, 1, 2, 1]"),
        (
            "x.append({'k': 1}); x[0].update(x[0]); x[0].setdefault('m', 2)",
            "['m' in x[0].keys(), x]",
            "[True, [{'k': 1, 'm': 2}]]",
        ),
        ("d.update({'c': x}); d.pop('a')", "d.items() | list", "[['b', 2], ['c', []]]"),
    ] {
        let steps = String::from_iter(steps.split("; ").map(|step| format!("{{% set _ = {step} %}}")));
        let template = format!("{{% set x = [] %}}{steps}{{{{ {result} }}}}");
        assert_eq!(render(&template, variables).unwrap().repr(), expected, "{template}");
    }
}

#[test]
fn a_long_text_is_the_same_when_it_is_shared() {
    let long = "é".repeat(3000);
    for (template, expected) in [
        ("<{{ long }}>{{ 1 }}{{ long }}\n", format!("<{long}>1{long}\n")),
        ("{{ 'a' ~ long ~ nl }}\n\n", format!("a{long}\n\n")),
        ("{{ ('a' + long + 'b')[-2:] }} {{ (long ~ 1) | length }}", "éb 3001".to_owned()),
        ("{{ [long ~ 1, 2, long] | join(', ') }}{{ '-'.join(['a', long]) }}", format!("{long}1, 2, {long}a-{long}")),
        ("{{ '%s|%.1s' | format(long ~ 1, long ~ 1) }}{{ '{1}{0:>2}'.format(1, long) }}", format!("{long}1|é{long} 1")),
        (
            "{{ (long ~ 1) | trim | string }}{{ (' ' ~ long) | trim }}{{ (long ~ nl) | trim }}",
            format!("{long}1{long}{long}"),
        ),
        (
            "{{ (' ' ~ long).rstrip() }}{{ (long ~ 1).lstrip('é') }}{{ (long ~ 1).rstrip('1') }}",
            format!(" {long}1{long}"),
        ),
    ] {
        assert_eq!(render(template, &format!("long: {long}\nnl: \"\\n\"")).unwrap().as_str(), Some(&*expected));
    }
}

#[test]
fn a_long_list_or_dictionary_is_the_same_when_it_is_not_copied() {
    let variables = format!("l: {:?}\nd: {}", Vec::from_iter(0..300), Value::map((0..300).map(|key| (key, "x"))));
    for (expression, expected) in [
        ("([[-1], l, 'null', [[300]]] | flatten) == range(-1, 301) | list", "True"),
        (
            "[([l, l] | flatten(0)) | length, ([l + [none]] | flatten) | length, ([l + [[1]]] | flatten(1))[-1]]",
            "[2, 300, [1]]",
        ),
        ("[(l + l)[299:301], 299 in l + l, l[-2:], l[:-298]]", "[[299, 0], True, [298, 299], [0, 1]]"),
        (
            "[299 in d.keys() | list, 300 in d | list, d.keys() | length, (d | list)[-1], d | list == l]",
            "[True, False, 300, 299, True]",
        ),
    ] {
        assert_eq!(render(&format!("{{{{ {expression} }}}}"), &variables).unwrap().repr(), expected, "{expression}");
    }
    let added =
        render("{% set keys = d | list %}{% set _ = keys.append(1) %}{{ [keys | length, d | length] }}", &variables);
    assert_eq!(added.unwrap().repr(), "[301, 300]");
}

#[test]
fn tuples_and_omit_are_finished_in_a_long_list_or_dictionary() {
    let (long, table) = (Vec::from_iter(0..40), Value::map((0..40).map(|key| (key, key))));
    let (items, entries) = (format!("{long:?}").replace(['[', ']'], ""), table.repr().replace(['{', '}'], ""));
    for (expression, expected) in [
        ("[(0,), omit] + l + [{'a': omit}] + [1] + [omit, (2, omit)]", format!("[[0], {items}, {{}}, 1, [2]]")),
        ("d | combine({'a': omit, 'b': (1,)}, {'c': 2, 'a': 3})", format!("{{{entries}, 'a': 3, 'b': [1], 'c': 2}}")),
        ("d | combine({'a': (1,), 0: omit})", format!("{{{}, 'a': [1]}}", entries.replacen("0: 0, ", "", 1))),
        ("d | combine({0: (1,), 'a': omit})", format!("{{{}}}", entries.replacen("0: 0", "0: [1]", 1))),
    ] {
        let rendered = render(&format!("{{{{ {expression} }}}}"), &format!("l: {long:?}\nd: {table}"));
        assert_eq!(rendered.unwrap().repr(), expected, "{expression}");
    }
}

#[test]
fn a_filter_that_is_asked_again_gives_what_it_would_give_anew() {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter((0..100).map(|number| folder.path().join(number.to_string())));
    let (templar, scope) = (templar_with(Options::default()), scope(&format!("paths: {paths:?}")));
    let rendered = |template: &str| templar.render(&authored(template), &scope).unwrap();
    let mut orders = std::collections::HashSet::new();
    for (round, path) in paths.iter().take(4).enumerate() {
        assert_eq!(rendered("{{ paths | select('exists') | length }}"), round.into());
        assert_eq!(rendered("{{ paths | map('fileglob') | flatten | length }}"), round.into());
        std::fs::write(path, "").unwrap();
        assert!(orders.insert(rendered("{{ paths | shuffle }}").repr()));
        assert!(orders.insert(rendered("{{ paths | map('random') | join }}").repr()));
    }
    for given in ["1", "1.0", "True", "[1]", "[1.0]", "{'a': 1, 'b': 2}", "{'b': 2, 'a': 1}"] {
        for _ in 0..3 {
            assert_eq!(rendered(&format!("{{{{ paths | map('ternary', {given}, 0) | first }}}}")).repr(), given);
        }
    }
}

#[test]
fn a_filter_that_is_asked_again_tells_of_a_secret_that_is_new() {
    let names = Vec::from_iter((0..100).map(|number| format!("correct-horse-{number:03}")));
    let (templar, scope) = (templar_with(Options::default()), scope(&format!("names: {names:?}")));
    let first_encoded = || templar.render(&authored("{{ (names | map('hash'))[0] }}"), &scope).unwrap().to_string();
    let mask = &templar.options().secrets.mask;
    assert!((0..3).all(|_| mask.secrecy_of(&first_encoded()).is_none()));
    mask.add(&names[0], hostwright_lang::mask::Secrecy::Decrypted);
    assert!(mask.secrecy_of(&first_encoded()).is_some());
}

#[test]
fn errors_in_files_point_at_their_own_line() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("inner.j2"), "\n\n  {{ 1 / 0 }}").unwrap();
    for (text, place) in [
        ("#jinja2: trim_blocks: False\r\na\r\n{% if true %}é {{ nope }}{% endif %}", "main.j2:3:19"),
        ("a\n{% include 'inner.j2' %}", "inner.j2:3:6"),
        ("{% macro m() %}\n{{ nope }}{% endmacro %}\n{{ m() }}", "main.j2:2:4"),
        ("a\n\n{{ 1 + }}", "main.j2:3:8"),
    ] {
        let file = folder.path().join("main.j2");
        std::fs::write(&file, text).unwrap();
        let error =
            templar_with(Options::default()).render_file(&file, &FileOptions::default(), &scope("")).unwrap_err();
        assert!(error.pos().unwrap().to_string().ends_with(place), "{}", error.report());
    }
}

#[test]
fn runaway_templates_hit_a_limit() {
    on_big_stack(|| {
        let chain: String = (0..300).map(|n| format!("v{n}: 'x{{{{ v{} }}}}'\n", n + 1)).collect();
        let variables = format!("{chain}v300: end\nring: {{a: '{{{{ ring }}}}', b: '{{{{ ring }}}}'}}");
        assert_eq!(render("{{ v150 | length }}", &variables).unwrap(), 153.into());
        for (template, cause) in [
            ("{{ v0 }}", "more than 200 deep"),
            ("{{ ring }}", "more than 128 deep"),
            ("{{ range(10 ** 12) }}", "over 2000000 items"),
            ("{{ [1] * 10 ** 12 }}", "over 2000000 items"),
            ("{{ 'a' * 10 ** 12 }}", "over 128 MiB"),
            ("{{ 'a' | center(10 ** 12) }}", "over 128 MiB"),
            ("{{ 9 ** (9 ** 9) }}", "65536 bits"),
            ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion limit"),
            ("{% set l = [] %}{{ l.append(l) }}{{ l }}", "more than 128 deep"),
            (
                "{% set n = namespace(l=1) %}{% for i in range(999) %}{% set n.l = [n.l] %}{% endfor %}",
                "more than 128 deep",
            ),
            (
                "{% set n = namespace(l=1) %}{% for i in range(99) %}{% set n.l = {1: n.l, 2: n.l} %}{% endfor %}{{ n.l }}",
                "over 2000000 items",
            ),
            (
                "{% set l = [1] %}{% for i in range(99) %}{{ l.append([l[-1], l[-1]]) }}{% endfor %}{{ l }}",
                "over 2000000 items",
            ),
            (&format!("{{{{ {}1 }}}}", "not ".repeat(30_000)), "tokens"),
            (&format!("{{{{ {}1 }}}}", "(".repeat(1000)), "recursion limit"),
        ] {
            let error = render(template, &variables).unwrap_err();
            assert!(error.message().contains(cause), "{template:.60}: {error}");
        }
    });
}

#[test]
fn data_is_never_evaluated() {
    let folder = tempfile::tempdir().unwrap();
    let proof = folder.path().join("evaluated");
    let code = format!("lookup('pipe', 'touch {}')", proof.display());
    let braces = format!("{{{{ {code} }}}}");
    let data = [("code", code.clone()), ("braces", braces.clone()), ("quoted", format!("' ~ {code} ~ '"))];
    let scope: Arc<dyn Scope> = Arc::new(Map::from_iter(data));
    for version in [AnsibleVersion::V2_18, AnsibleVersion::V2_19] {
        let templar = templar_with(Options { version, ..Options::default() });
        for template in [
            "{{ braces }}",
            "{{ [braces] | first }}",
            "{{ lookup('items', braces) }}",
            "{{ braces | to_json | from_json }}",
        ] {
            let once = templar.render(&authored(template), &scope).unwrap();
            assert_eq!(templar.render(&once, &scope).unwrap(), braces.as_str().into());
        }
        for condition in ["{{ code }}", "{{ braces }}", "{{ code }} == 1"] {
            assert!(templar.condition(&authored(condition), &scope).is_err(), "{condition}");
        }
        for condition in ["'{{ quoted }}' == quoted", "'{{ braces }}' == braces"] {
            assert!(templar.condition(&authored(condition), &scope).unwrap(), "{condition}");
        }
        assert!(templar.evaluate(&code.as_str().into(), &scope).is_err());
    }
    assert!(!proof.exists());
}

#[test]
fn a_list_of_conditions_stays_authored_through_a_variable() {
    let scope = scope("n: 5\nchecks: [n == 5, n > 5]");
    for version in [AnsibleVersion::V2_18, AnsibleVersion::V2_19] {
        let templar = templar_with(Options { version, ..Options::default() });
        let checks = templar.render(&authored("{{ checks }}"), &scope).unwrap();
        let results = checks.as_list().unwrap().iter().map(|check| templar.condition(check, &scope).unwrap());
        assert_eq!(results.collect::<Vec<_>>(), [true, false]);
    }
}

#[test]
fn a_condition_that_is_not_a_boolean_warns_or_fails() {
    let (sender, warnings) = std::sync::mpsc::channel();
    let options = Options { warn: Arc::new(move |warning| sender.send(warning).unwrap()), ..Options::default() };
    assert!(templar_with(options).condition(&authored("[1]"), &scope("")).unwrap());
    assert!(warnings.try_recv().unwrap().message().contains("not a boolean"));
    let strict = templar_with(Options { allow_broken_conditionals: false, ..Options::default() });
    assert!(strict.condition(&authored("[1]"), &scope("")).is_err());
}

#[test]
fn inspection_finds_unknown_plugins_and_unguarded_variables() {
    let template = "{% for x in a %}{{ x | nof }}{{ loop.index }}{% endfor %}{{ b.c | default(d) | select('not') }}{{ q('nol', omit) }}";
    let templar = templar_with(Options::default());
    let inspection = templar.inspect(authored(template).as_text().unwrap(), false);
    let unknown: Vec<_> = inspection.unknown.iter().map(|(kind, name, _)| format!("{kind} {name}")).collect();
    assert_eq!(unknown, ["filter nof", "test not", "lookup nol"]);
    assert_eq!(inspection.variables.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["a", "d"]);
    assert_eq!(templar.inspect(authored("a ==").as_text().unwrap(), true).errors.len(), 1);
}

#[test]
fn a_password_is_made_once_and_kept_private() {
    let folder = tempfile::tempdir().unwrap();
    let ask = || {
        render("{{ lookup('password', 'keys/db length=12') }}", &format!("playbook_dir: {}", folder.path().display()))
    };
    let (first, file) = (ask().unwrap(), folder.path().join("keys/db"));
    assert_eq!((first.to_string().len(), ask().unwrap()), (12, first.clone()));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), format!("{first}\n"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

/// The bcrypt hash is what Python's `bcrypt` package gives.
#[test]
fn plugins_that_the_recorder_lacks() {
    for (template, expected) in [
        ("{{ {'t': {'k': [1]}, 'a': 'x'} | to_toml }}", "a = \"x\"\n\n[t]\nk = [1]\n"),
        (
            "{{ 'U*U' | password_hash('bcrypt', 'CCCCCCCCCCCCCCCCCCCCC.', rounds=5, ident='2a') }}",
            "$2a$05$CCCCCCCCCCCCCCCCCCCCC.E5YPO9kmyuRGyh0XouQYb4YMJKvyOeW",
        ),
    ] {
        assert_eq!(render(template, "").unwrap(), expected.into());
    }
}
