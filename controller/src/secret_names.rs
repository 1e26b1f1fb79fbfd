//! Guesses by names where a secret stands. It is for text that is kept in a file, and that no task has marked as secret.

const SECRET_WORDS: [&str; 12] = [
    "apikey",
    "credential",
    "credentials",
    "key",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "pw",
    "pwd",
    "secret",
    "token",
];
/// They only end as those do.
const PLAIN_WORDS: [&str; 6] = ["bypass", "compass", "donkey", "hotkey", "monkey", "turkey"];
/// A name that ends in one of these says something about a secret.
const HARMLESS_ENDS: [&str; 9] = ["dir", "file", "id", "length", "name", "path", "size", "type", "url"];

pub(crate) fn is_named_as_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let words = Vec::from_iter(name.split(['_', '-', '.']));
    // As in `dbPassword` and `dbpass`.
    let is_secret_word =
        |word: &&str| !PLAIN_WORDS.contains(word) && SECRET_WORDS.iter().any(|secret| word.ends_with(secret));
    words.iter().any(is_secret_word) && !words.last().is_some_and(|last| HARMLESS_ENDS.contains(last))
}

/// Where the login begins, in text such as `postgres://app:password@db/`.
pub(crate) fn find_login(text: &str) -> Option<usize> {
    text.match_indices("://").map(|(at, mark)| at + mark.len()).find(|start| {
        let authority = text[*start..].split(['/', ' ']).next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
    })
}

/// A line of a playbook, up to the first value that may be a secret.
pub(crate) fn before_secrets(line: &str) -> String {
    let is_in_name = |character: char| character.is_alphanumeric() || "_-.".contains(character);
    let names_secret = |at: &usize| {
        let before = line[..*at].trim_end_matches([' ', '"', '\'']);
        let name = before.rsplit(|character| !is_in_name(character)).next().unwrap_or_default();
        let is_option = name.starts_with("--");
        is_named_as_secret(name) && (is_option || !line[*at..].starts_with(' '))
    };
    let value = line.match_indices([':', '=', ' ']).map(|(at, _)| at).find(names_secret).map(|at| at + 1);
    match value.into_iter().chain(find_login(line)).min() {
        Some(end) => format!("{}********", &line[..end]),
        None => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_ends_where_a_secret_may_begin() {
        for (line, expected) in [
            ("- user: {name: a, password: x, bad: 1}", "- user: {name: a, password:********"),
            ("- mysql_user: name=a login_password=x", "- mysql_user: name=a login_password=********"),
            ("  \"apiToken\" : x", "  \"apiToken\" :********"),
            ("- command: login --password x", "- command: login --password ********"),
            ("  url: https://a:x@host/", "  url: https://********"),
            ("- name: Set the password of the user", "- name: Set the password of the user"),
            ("  key_file: /etc/é", "  key_file: /etc/é"),
        ] {
            assert_eq!(before_secrets(line), expected);
        }
    }
}
