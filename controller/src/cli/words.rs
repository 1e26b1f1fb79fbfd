//! A command's options as words again, so that a plan can keep them.

use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches};

/// Parsed options, with the way they were given.
pub(super) struct Worded<T> {
    pub(super) parsed: T,
    pub(super) words: Vec<Word>,
}

/// One use of one option.
pub(super) struct Word {
    /// Its long name.
    pub(super) name: String,
    pub(super) value: Option<String>,
}

impl Word {
    pub(super) fn parse(text: &str) -> Self {
        let text = text.trim_start_matches('-');
        let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value.into())));
        Self { name: name.into(), value }
    }

    pub(super) fn text(&self) -> String {
        match &self.value {
            Some(value) => format!("--{}={value}", self.name),
            None => format!("--{}", self.name),
        }
    }
}

/// Those of `command`'s options that the command line has.
pub(super) fn words_in(command: &Command, matches: &ArgMatches) -> Vec<Word> {
    let mut words = Vec::new();
    for argument in command.get_arguments() {
        let (id, Some(name)) = (argument.get_id().as_str(), argument.get_long()) else { continue };
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let values = match argument.get_action() {
            ArgAction::Count => vec![None; matches.get_count(id).into()],
            ArgAction::SetTrue => vec![None],
            _ => {
                matches.get_raw(id).into_iter().flatten().map(|value| Some(hostwright_ostext::from_os(value))).collect()
            }
        };
        words.extend(values.into_iter().map(|value| Word { name: name.into(), value }));
    }
    words
}

pub(super) fn command_of<T: Args>() -> Command {
    T::augment_args(Command::new("hostwright")).args_override_self(true)
}

impl<T: Args> FromArgMatches for Worded<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { parsed: T::from_arg_matches(matches)?, words: words_in(&command_of::<T>(), matches) })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|fresh| *self = fresh)
    }
}

impl<T: Args> Args for Worded<T> {
    fn augment_args(command: Command) -> Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}
