//! What a script for `nft --file` does as a whole. Its rules are for nft to judge.

use hostwright_host::failure::{Result, refuse};

const FAMILIES: [&str; 6] = ["ip", "ip6", "inet", "arp", "bridge", "netdev"];

/// Each statement's words, with the depth of braces that it is at.
fn statements(script: &str) -> Vec<(usize, Vec<String>)> {
    let (mut all, mut text, mut depth) = (Vec::new(), String::new(), 0_usize);
    let (mut in_quotes, mut in_comment) = (false, false);
    for character in script.replace("\\\n", " ").chars().chain(['\n']) {
        in_comment = character != '\n' && (in_comment || (character == '#' && !in_quotes));
        in_quotes ^= character == '"' && !in_comment;
        match character {
            _ if in_comment || in_quotes => {}
            '\n' | ';' | '{' | '}' => {
                all.push((depth, std::mem::take(&mut text).split_whitespace().map(Into::into).collect()));
                depth = (depth + usize::from(character == '{')).saturating_sub(usize::from(character == '}'));
            }
            other => text.push(other),
        }
    }
    all
}

/// The tables that it makes, as in `inet filter`. It also reads what `nft list tables` prints.
pub(super) fn tables(script: &str) -> Vec<String> {
    let mut tables = Vec::new();
    for (_, words) in statements(script).into_iter().filter(|(depth, _)| *depth == 0) {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let table = match words.strip_prefix(&["add"]).or(words.strip_prefix(&["create"])).unwrap_or(&words) {
            ["table", family, name, ..] if FAMILIES.contains(family) => format!("{family} {name}"),
            ["table", name, ..] => format!("ip {name}"),
            _ => continue,
        };
        if !tables.contains(&table) {
            tables.push(table);
        }
    }
    tables
}

pub(super) fn flushes_all(script: &str) -> bool {
    statements(script).iter().any(|(_, words)| words.len() >= 2 && words[..2] == ["flush", "ruleset"])
}

/// What removes these tables whether or not they exist. `destroy` would need a later nft than Rocky's.
pub(super) fn removal(tables: &[String]) -> String {
    tables.iter().map(|table| format!("table {table}; delete table {table}; ")).collect()
}

/// Refuses what could not be compared with the host, or undone.
pub(super) fn check(ruleset: &str) -> Result<()> {
    let tables = tables(ruleset);
    for (depth, words) in statements(ruleset) {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let verbs = ["add", "create", "insert", "replace", "delete", "destroy", "flush"];
        let words = &words[usize::from(words.first().is_some_and(|verb| verbs.contains(verb)))..];
        let table = match words {
            ["include", ..] => refuse!("ruleset has an include: put that file's text in, as with the template lookup"),
            [] | ["define" | "redefine" | "undefine" | "ruleset", ..] => continue,
            _ if depth > 0 => continue,
            [_, family, name, ..] if FAMILIES.contains(family) => format!("{family} {name}"),
            [_, name, ..] => format!("ip {name}"),
            [_] => continue,
        };
        if !tables.contains(&table) {
            refuse!("ruleset has `{}`, which is about no table that it makes itself", words.join(" "));
        }
    }
    if tables.is_empty() {
        refuse!("ruleset has no table: is it a file's name? Give its text, as with lookup('file', ...)");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_tables_and_refuses_what_reaches_beyond_them() {
        for (ruleset, expected) in [
            ("flush ruleset\ntable inet a {\n chain b { drop; }\n}\ntable nat{}", Ok("inet a, ip nat")),
            ("# table ip no\ndefine x = { 1, 2 }\nadd table ip6 a; add rule ip6 a b drop", Ok("ip6 a")),
            ("table inet a { chain b { log prefix \"} # {\"\n} }\ntable \\\n arp c", Ok("inet a, arp c")),
            ("table inet a {\n include \"more.nft\"\n}", Err("has an include")),
            ("table inet a {}\nadd rule ip filter INPUT drop", Err("about no table that it makes")),
            ("table inet a {}\ndelete table ip kube-proxy", Err("about no table that it makes")),
            ("gateway.nft", Err("has no table")),
        ] {
            match (check(ruleset), expected) {
                (Ok(()), Ok(names)) => assert_eq!(tables(ruleset).join(", "), names),
                (Err(failure), Err(words)) => assert!(failure.msg.contains(words), "{failure:?}"),
                (found, _) => panic!("{ruleset}: {found:?}"),
            }
        }
        assert!(flushes_all("flush ruleset inet") && !flushes_all("# flush ruleset\n"));
    }
}
