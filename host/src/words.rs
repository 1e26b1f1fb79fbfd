//! Command lines as Python's `shlex` reads and writes them. Unlike in a shell, `#` starts no comment.

use crate::failure::{Result, refuse};

pub fn split(line: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        if quote.is_none() && " \t\r\n".contains(c) {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None | Some('"'), '\\') => {
                let Some(escaped) = chars.next() else { refuse!("the command ends in a backslash") };
                if quote.is_some() && !matches!(escaped, '"' | '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            _ => word.push(c),
        }
    }
    if let Some(open) = quote {
        refuse!("the command has a {open} that is never closed");
    }
    words.extend(word);
    Ok(words)
}

pub fn join(words: &[String]) -> String {
    let quote = |word: &String| {
        let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
        if plain { word.clone() } else { format!("'{}'", word.replace('\'', r#"'"'"'"#)) }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_and_joins_as_shlex_does() {
        let cases: [(&str, &[&str]); 4] = [
            (" a  b\n#c", &["a", "b", "#c"]),
            (r#"'' "a\"\$" b\ c"#, &["", r#"a"\$"#, "b c"]),
            (r#"a'b "c'"d'""#, &["ab \"cd'"]),
            ("", &[]),
        ];
        for (line, expected) in cases {
            let words = split(line).unwrap();
            assert_eq!(words, expected);
            assert_eq!(split(&join(&words)).unwrap(), expected);
        }
        assert!(split("a 'b").is_err() && split("a\\").is_err());
    }
}
