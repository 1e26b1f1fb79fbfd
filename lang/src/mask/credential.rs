//! What in a line of settings looks like a credential, where nothing else says which part is the secret.

use std::ops::Range;

const NAME_ENDINGS: [&str; 10] =
    ["password", "passwd", "pass", "passphrase", "pw", "secret", "token", "apikey", "accesskey", "secretkey"];
const SWITCHES: [&str; 6] = ["yes", "no", "true", "false", "on", "off"];
/// In bytes.
const SHORTEST_TOKEN: usize = 8;

/// The value of a setting that is named like a credential, or the password in a URL.
pub fn credential_in(line: &str) -> Option<Range<usize>> {
    named_value(line).or_else(|| password_in_url(line))
}

fn named_value(line: &str) -> Option<Range<usize>> {
    let first_blank = line.trim_start().find([' ', '\t']).map(|at| at + line.len() - line.trim_start().len());
    let separators = line.match_indices(['=', ':']).map(|(at, _)| at).chain(first_blank);
    let end_of_name = separators.into_iter().find(|at| is_credentials_name(&line[..*at]))?;
    let rest = line[end_of_name..].trim_start_matches(['=', ':', '>', ' ', '\t', '"', '\'']);
    let value = rest.trim_end_matches([' ', '\t', '\r', '"', '\'', ',', ';']);
    let start = line.len() - rest.len();
    let is_switch = SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word));
    (!value.is_empty() && !is_switch && !value.contains("://")).then_some(start..start + value.len())
}

fn is_credentials_name(before: &str) -> bool {
    let near = before[before.floor_char_boundary(before.len().saturating_sub(32))..].to_ascii_lowercase();
    let letters = near.replace(['_', '-', '"', '\''], "");
    NAME_ENDINGS.iter().any(|ending| letters.trim_end().ends_with(ending))
}

fn password_in_url(line: &str) -> Option<Range<usize>> {
    let start = line.find("://")? + 3;
    let (login, _) = line[start..].split(['/', ' ']).next()?.rsplit_once('@')?;
    Some(start + login.find(':')? + 1..start + login.len())
}

/// The parts of a line that may be a secret by themselves.
pub(super) fn telling_parts(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|character: char| character.is_whitespace() || "=:@\"',;()<>".contains(character));
    let is_token = |word: &&str| {
        word.len() >= SHORTEST_TOKEN && word.contains(char::is_alphabetic) && word.contains(char::is_numeric)
    };
    words.filter(is_token).chain(credential_in(line).map(|span| &line[span]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_value_of_a_credential_and_no_other() {
        for (line, expected) in [
            ("password=open sesame", Some("open sesame")),
            (r#"  "api_key": "abc","#, Some("abc")),
            ("Environment=DB_TOKEN=abc", Some("abc")),
            ("requirepass abc", Some("abc")),
            ("url: db://me:abc@host/", Some("abc")),
            ("proxy_pass http://backend;", None),
            ("PasswordAuthentication no", None),
            ("password_min_length = 8", None),
            ("use_token: True", None),
            ("password:", None),
        ] {
            assert_eq!(credential_in(line).map(|span| &line[span]), expected, "{line}");
        }
    }
}
