use super::*;

/// Each expected text is what Python 3.11 gives.
#[test]
fn substitutes_as_python_does() {
    for (pattern, replacement, text, expected) in [
        ("a$", "X", "a\na\n", "a\nX\n"),
        ("$", "X", "a\n", "aX\nX"),
        ("a\\Z", "X", "a\n", "a\n"),
        ("(?m)^", "#", "a\nb\n", "#a\n#b\n#"),
        ("x*", "-", "abxd", "-a-b--d-"),
        (".*?", "-", "ab", "-----"),
        ("^|$", "'", "ab", "'ab'"),
        ("|a", "-", "ab", "---b-"),
        ("(.*)", "<\\1>", "ab", "<ab><>"),
        ("^(.*)$", "\\1!", "ab", "ab!"),
        ("(?P<n>\\w)(?P=n)", "\\g<n>\\g<0>", "aab éé", "aaab ééé"),
        ("{{ a }}", "x", "{{ a }}", "x"),
        ("a{,2}", "x", "aaa", "xxx"),
        ("a{}", "x", "a{}", "x"),
        ("[[:a]]", "x", "[] :]", "x x"),
        ("[]a-]", "x", "]-b", "xxb"),
        ("[\\w.-]+", "x", "a.b-c d", "x x"),
        ("[^\\W\\d]", "x", "a1 ", "x1 "),
        ("[a&&~~]", "x", "a&~", "xxx"),
        ("\\<\\/\\-\\ \\>", "x", "</- >", "x"),
        ("(?i)AB", "x", "ab", "x"),
        ("(?i:a)b", "x", "Ab AB", "x AB"),
        ("(?x) a  b # c", "x", "ab", "x"),
        ("(?s)a.b", "x", "a\nb", "x"),
        ("(?<=a)b(?!c)", "x", "ab abc", "ax abc"),
        ("(a)|b", "[\\1]", "ab", "[a][]"),
        ("a", "$1\\n\\.\\\\\\101", "a", "$1\n\\.\\A"),
        ("\\101\\x42\\u00e9", "x", "ABé", "x"),
        ("\\bé\\b", "x", "é éa", "x éa"),
        ("(<)?a(?(1)>|!)", "x", "<a> a! <a", "x x <a"),
        ("a++a", "x", "aaa", "aaa"),
        ("", "-", "é", "-é-"),
    ] {
        let regex = Regex::new(pattern, Flags::default()).unwrap();
        assert_eq!(regex.sub(replacement, text, 0).unwrap().0, expected, "{pattern}");
    }
}

#[test]
fn anchors_and_counts() {
    let regex = Regex::new("b|bc", Flags { ignore_case: true, ..Flags::default() }).unwrap();
    assert_eq!(regex.search("aB").unwrap().unwrap().start(), 1);
    assert!(regex.match_start("ab").unwrap().is_none());
    assert_eq!(regex.full_match("BC").unwrap().unwrap().as_str(), "BC");
    assert_eq!(regex.sub("x", "bbb", 2).unwrap(), ("xxb".to_owned(), 2));
}

#[test]
fn refuses_what_python_refuses() {
    for pattern in ["(", ")", "[a", "*a", "a**", r"\q", r"\1", "\\", "[z-a]", "(?<n>a)", r"\xé"] {
        assert!(Regex::new(pattern, Flags::default()).is_err(), "{pattern}");
    }
    for replacement in [r"\2", r"\g<x>", r"\d", "\\"] {
        assert!(Regex::new("(a)", Flags::default()).unwrap().sub(replacement, "", 0).is_err(), "{replacement}");
    }
}

#[test]
fn gives_up_on_runaway_backtracking() {
    let regex = Regex::new(r"(a|aa|a(?=a))*\1(?=b)", Flags::default()).unwrap();
    assert!(regex.is_match(&"a".repeat(60)).unwrap_err().to_string().contains("backtracks too much"));
}

#[test]
fn wildcards() {
    for (pattern, text, expected) in [
        ("*.c", "a/b.c", true),
        ("a?c", "ac", false),
        ("[!a-c]x", "dx", true),
        ("[]]", "]", true),
        ("[a", "[a", true),
        ("*a*b", "aab", true),
        ("[a-]", "-", true),
        ("A", "a", false),
        ("*", "", true),
    ] {
        assert_eq!(fnmatch(pattern, text), expected, "{pattern}");
    }
}
