//! systemctl's command line.

/// The options that take a value, each with its letter.
const WITH_VALUE: [(&str, Option<char>); 13] = [
    ("--property", Some('p')),
    ("--type", Some('t')),
    ("--signal", Some('s')),
    ("--lines", Some('n')),
    ("--output", Some('o')),
    ("--host", Some('H')),
    ("--machine", Some('M')),
    ("--state", None),
    ("--root", None),
    ("--job-mode", None),
    ("--preset-mode", None),
    ("--kill-whom", None),
    ("--kill-who", None),
];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Arguments {
    /// One with a value is written as `--name=value`.
    pub(super) options: Vec<String>,
    pub(super) verb: Option<String>,
    pub(super) names: Vec<String>,
}

impl Arguments {
    pub(super) fn parse(words: Vec<String>) -> Self {
        let (mut options, mut positional, mut words) = (Vec::new(), Vec::new(), words.into_iter());
        while let Some(word) = words.next() {
            if word == "--" {
                positional.extend(words.by_ref());
            } else if WITH_VALUE.iter().any(|(name, _)| *name == word) {
                options.push(format!("{word}={}", words.next().unwrap_or_default()));
            } else if word.starts_with("--") {
                options.push(word);
            } else if let Some(letters) = word.strip_prefix('-') {
                options.extend(short_options(letters, &mut words));
            } else {
                positional.push(word);
            }
        }
        let mut positional = positional.into_iter();
        Self { options, verb: positional.next(), names: positional.collect() }
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.options.iter().any(|given| given.split('=').next() == Some(option))
    }

    /// Of an option that takes lists, and may be repeated.
    pub(super) fn values(&self, option: &str) -> Vec<&str> {
        let lists = self.options.iter().filter_map(|given| given.strip_prefix(option)?.strip_prefix('='));
        lists.flat_map(|list| list.split(',')).collect()
    }
}

fn short_options(letters: &str, words: &mut impl Iterator<Item = String>) -> Vec<String> {
    let (mut options, mut letters) = (Vec::new(), letters.chars());
    while let Some(mut letter) = letters.next() {
        if letter == 'P' {
            options.push("--value".into());
            letter = 'p';
        }
        if let Some((name, _)) = WITH_VALUE.iter().find(|(_, short)| *short == Some(letter)) {
            let value = if letters.as_str().is_empty() { words.next() } else { Some(letters.as_str().into()) };
            options.push(format!("{name}={}", value.unwrap_or_default()));
            break;
        }
        options.push(if letter == 'q' { "--quiet".into() } else { format!("-{letter}") });
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_options_and_their_values_from_names() {
        for (line, options, verb, names) in [
            ("--no-block restart a b", "--no-block", "restart", "a b"),
            ("show -p MainPID --value a", "--property=MainPID --value", "show", "a"),
            ("-qPId show -- -.mount", "--quiet --value --property=Id", "show", "-.mount"),
            ("list-units --type service -a", "--type=service -a", "list-units", ""),
        ] {
            let parsed = Arguments::parse(line.split(' ').map(Into::into).collect());
            let found = [parsed.options.join(" "), parsed.verb.unwrap(), parsed.names.join(" ")];
            assert_eq!(found, [options, verb, names]);
        }
    }
}
