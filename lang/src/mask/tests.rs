use super::*;

/// With each secret's place in brackets.
fn marked(mask: &Mask, text: &str) -> String {
    let found = mask.find_in_value(text, Secrecy::Decrypted);
    let is_secret = |at: usize| found.iter().any(|found| found.span.contains(&at));
    let characters: Vec<(bool, char)> = text.char_indices().map(|(at, character)| (is_secret(at), character)).collect();
    let run = |run: &[(bool, char)]| {
        let text = String::from_iter(run.iter().map(|(_, character)| character));
        if run[0].0 { format!("«{text}»") } else { text }
    };
    characters.chunk_by(|a, b| a.0 == b.0).map(run).collect()
}

fn mask_of(secrets: &[&str]) -> Mask {
    let mask = Mask::default();
    secrets.iter().for_each(|secret| mask.add(secret, Secrecy::Decrypted));
    mask
}

fn assert_marks(mask: &Mask, expected: &str) {
    assert_eq!(marked(mask, &expected.replace(['«', '»'], "")), expected);
}

#[test]
fn finds_every_spelling_and_overlap() {
    let mask = mask_of(&["hunter\"2", "first line\nsecond line\n", "abcdefg", "efghijk", "geheimé", r#"it's "it""#]);
    for expected in [
        r#"{"a": "«hunter\"2»"}"#,
        "+«second line»\n",
        "<«abcdefghijk»>",
        r#"'«it'\''s "it"»' '«it'"'"'s "it"»' '«it''s "it"»'"#,
        r#""['«it\\'s \"it\"»']""#,
        r#"+"«geheim\u00e9»""#,
        "first é line",
    ] {
        assert_marks(&mask, expected);
    }
}

#[test]
fn a_short_secret_counts_as_a_word_and_a_tiny_one_as_a_value() {
    let mask = mask_of(&["root", "k9", "4821x"]);
    for expected in ["chroot /«root»", r"'a\n«4821x»'", "14821x", " «k9»\n", "a k9"] {
        assert_marks(&mask, expected);
    }
}

#[test]
fn a_secret_is_found_when_it_was_split_or_folded() {
    let mask = mask_of(&["correct hörse battery"]);
    for expected in [r#"["é", "«correct", "hörse", "battery»"]"#, "a: «correct hörse\n  battery»", "hörse bat"]
    {
        assert_marks(&mask, expected);
    }
}

#[test]
fn a_hosts_name_stays_whole() {
    let mask = mask_of(&["postgres"]);
    mask.add_host_names(["postgres1", "postgres", "db.postgres.example.org"]);
    assert_marks(&mask, "postgres1 db.postgres.example.org «postgres» «postgres»12");
}

#[test]
fn a_password_is_found_where_decrypted_values_are_shown() {
    let mask = mask_of(&["hunter22 and more"]);
    mask.add("hunter22", Secrecy::Password);
    mask.derive([&"hunter22".into()], &"aHVudGVyMjI=".into());
    let spans = mask.find("hunter22 and more aHVudGVyMjI=", Secrecy::Password).into_iter().map(|found| found.span.end);
    assert_eq!(spans.max(), Some(30));
    assert!(mask.find("hunter22 and more", Secrecy::Password).iter().all(|found| found.span == (0..8)));
}

#[test]
fn only_what_tells_of_a_secret_is_derived() {
    for (secret, input, expected) in [
        ("hunter22", "a=1\nb=hunter22\n", "  a=1\n  b=«hunter22»\n"),
        ("hunter22", "a=1\nb=hunter22\n", "a=1\n«b=22retnuh»\n"),
        ("hunter22", "a=1\nb=2\n", "A=1\nB=2\n"),
        ("hunter22", "hunter22", "«hun\nte\nr22»"),
        ("!@#$%^&*", "key !@#$%^&*", "«key *&^%$#@!»"),
        ("!@#$%^&*", "!@#$%^&*", "«!»"),
        ("k9", "k9", "«pin=k9»"),
    ] {
        let mask = mask_of(&[secret]);
        mask.derive([&input.into(), &"pin".into()], &expected.replace(['«', '»'], "").into());
        assert_marks(&mask, expected);
    }
}

#[test]
fn a_piece_that_an_error_quotes_is_derived() {
    let mask = mask_of(&["2030-01-hunter22"]);
    mask.derive_from_error([&"2030-01-hunter22".into()], &crate::Error::new("cannot read 'hunter22' as a day"));
    assert_marks(&mask, "cannot read '«hunter22»' as a day");
}

#[test]
fn a_program_may_quote_one_word_of_a_secret_or_escape_a_letter() {
    let mask = mask_of(&["correct horse battery", "grünes-Pferd"]);
    mask.add_words_of("remove --force correct horse battery");
    assert_marks(&mask, r"remove --force: no '«correct»', no '«battery»', no 'gr\303\274«nes-Pferd»'");
}

#[test]
fn a_secret_that_was_folded_into_short_lines_is_found_line_by_line() {
    let mask = mask_of(&["becdf\nc06b8\n96f", "if true; then\nexit\nfi"]);
    assert_marks(&mask, "[a] «c06b8», exit");
}

#[test]
fn a_growing_text_is_clear_only_while_a_search_finds_nothing() {
    let pieces = ["sec", "ret", "é", "word", "\\", "n", " ", "x", "..............................", "ab", "cd"];
    let (mut cleared, mut found) = (0, 0);
    for seed in 0..200 {
        let (mut rng, mask) = (fastrand::Rng::with_seed(seed), Mask::default());
        mask.add("secret word", Secrecy::Decrypted);
        let mut text = crate::Text::from("-".repeat(2100) + "ret word");
        for step in 0..20 {
            if step == 15 {
                mask.add("abé", Secrecy::Decrypted);
            }
            let more = match rng.u8(0..12) {
                0 => "secret".into(),
                1 => "word".into(),
                _ => pieces[rng.usize(..pieces.len())].into(),
            };
            text = if rng.bool() { text.concat(&more) } else { crate::Text::concat(&more, &text) };
            let (is_clear, has_secret) = (mask.is_clear_of(&text), !mask.find(&text, Secrecy::Decrypted).is_empty());
            assert!(!(is_clear && has_secret), "seed {seed}, step {step}");
            (cleared, found) = (cleared + u32::from(is_clear), found + u32::from(has_secret));
        }
    }
    assert!(cleared > 1000 && found > 100, "{cleared} clear, {found} with a secret");
}
