//! Choices among words, for an argument that travels as text.

use hostwright_host::failure::{Result, refuse};

/// `choices` has spaces between its words.
pub(crate) fn check_choice(argument: &str, given: &Option<String>, choices: &str) -> Result<()> {
    match given {
        Some(given) if !choices.split(' ').any(|choice| choice == given) => {
            refuse!("{argument} must be one of {}, not '{given}'", choices.replace(' ', ", "))
        }
        _ => Ok(()),
    }
}
