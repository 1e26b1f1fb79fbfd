//! Which keywords exist, and where each may stand.

use hostwright_lang::{Error, Result, Value};

/// Where a keyword may stand: `P`lay, `R`ole, `B`lock, `T`ask, dynamic `I`nclude.
type Places = &'static str;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Play,
    Role,
    Block,
    Task,
    Include,
}

/// What a keyword's value must be, where no template hides it.
#[derive(Clone, Copy, PartialEq)]
enum Expects {
    Flag,
    Number,
    Scalar,
    /// A single value, or a list of them.
    Scalars,
    /// A number or a percentage, or a list of them.
    Shares,
    Choice(&'static [&'static str]),
    Anything,
}

macro_rules! keywords {
    ($($variant:ident $name:literal $places:literal $expects:expr;)*) => {
        /// The keywords whose value is worked out for each host, when the task or play runs.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Keyword { $($variant),* }

        const VALUED: &[(Keyword, &str, Places, Expects)] = {
            use Expects::*;
            &[$((Keyword::$variant, $name, $places, $expects)),*]
        };
    };
}

keywords! {
    AnyErrorsFatal "any_errors_fatal" "PRBT" Flag;
    Become "become" "PRBT" Flag;
    BecomeExe "become_exe" "PRBT" Scalar;
    BecomeFlags "become_flags" "PRBT" Scalar;
    BecomeMethod "become_method" "PRBT" Scalar;
    BecomeUser "become_user" "PRBT" Scalar;
    CheckMode "check_mode" "PRBT" Flag;
    Collections "collections" "PRBTI" Scalars;
    Connection "connection" "PRBT" Scalar;
    Debugger "debugger" "PRBTI" Scalar;
    Diff "diff" "PRBT" Flag;
    Environment "environment" "PRBT" Anything;
    IgnoreErrors "ignore_errors" "PRBTI" Flag;
    IgnoreUnreachable "ignore_unreachable" "PRBT" Flag;
    ModuleDefaults "module_defaults" "PRBT" Anything;
    NoLog "no_log" "PRBTI" Flag;
    Port "port" "PRBT" Number;
    RemoteUser "remote_user" "PRBT" Scalar;
    RunOnce "run_once" "PRBTI" Flag;
    Throttle "throttle" "PRBT" Number;
    Timeout "timeout" "PRBTI" Number;
    DelegateFacts "delegate_facts" "RBT" Flag;
    DelegateTo "delegate_to" "RBT" Scalar;
    When "when" "RBTI" Anything;
    Notify "notify" "BT" Scalars;
    Async "async" "T" Number;
    ChangedWhen "changed_when" "T" Anything;
    Delay "delay" "T" Number;
    FailedWhen "failed_when" "T" Anything;
    Poll "poll" "T" Number;
    Retries "retries" "T" Number;
    Until "until" "T" Anything;
    FactPath "fact_path" "P" Scalar;
    ForceHandlers "force_handlers" "P" Flag;
    GatherFacts "gather_facts" "P" Flag;
    GatherSubset "gather_subset" "P" Anything;
    GatherTimeout "gather_timeout" "P" Number;
    MaxFailPercentage "max_fail_percentage" "P" Shares;
    Order "order" "P" Choice(&["inventory", "reverse_inventory", "sorted", "reverse_sorted", "shuffle"]);
    Serial "serial" "P" Shares;
    Strategy "strategy" "P" Scalar;
}

/// The keywords that the loader acts on itself.
const STRUCTURAL: &[(&str, Places)] = &[
    ("name", "PRBTI"),
    ("tags", "PRBTI"),
    ("vars", "PRBTI"),
    ("action", "TI"),
    ("args", "TI"),
    ("listen", "TI"),
    ("local_action", "T"),
    ("loop", "TI"),
    ("loop_control", "TI"),
    ("register", "TI"),
    ("always", "B"),
    ("block", "B"),
    ("rescue", "B"),
    ("role", "R"),
    ("handlers", "P"),
    ("hosts", "P"),
    ("post_tasks", "P"),
    ("pre_tasks", "P"),
    ("roles", "P"),
    ("tasks", "P"),
    ("user", "P"),
    ("validate_argspec", "P"),
    ("vars_files", "P"),
    ("vars_prompt", "P"),
];

impl Keyword {
    pub fn name(self) -> &'static str {
        VALUED[self as usize].1
    }

    pub fn of_tasks() -> impl Iterator<Item = Self> {
        VALUED.iter().filter(|(_, _, places, _)| places.contains('T')).map(|(keyword, ..)| *keyword)
    }

    /// Whether its value is a condition or a list of them, written without braces.
    pub fn is_condition(self) -> bool {
        matches!(self, Self::When | Self::ChangedWhen | Self::FailedWhen | Self::Until)
    }

    pub fn to_flag(self, value: &Value) -> Result<bool> {
        value.to_bool().ok_or_else(|| self.must_be("true or false", value))
    }

    /// A fraction is dropped, and a negative number counts as zero.
    pub fn to_number(self, value: &Value) -> Result<u64> {
        let number = value.to_string().trim().parse::<f64>().ok().filter(|number| number.is_finite());
        number.map(|number| number.min(f64::from(u32::MAX)) as u64).ok_or_else(|| self.must_be("a number", value))
    }

    /// Checks a value that holds no template.
    pub fn check(self, value: &Value) -> Result<()> {
        let mut items = value.one_or_many().iter();
        match VALUED[self as usize].3 {
            Expects::Flag => self.to_flag(value).map(drop),
            Expects::Number => self.to_number(value).map(drop),
            Expects::Scalar if value.as_list().is_some() || value.as_map().is_some() => {
                Err(self.must_be("a single value", value))
            }
            Expects::Scalars if items.any(|item| item.as_map().is_some()) => {
                let error = Error::new(format!("`{}` must be text or a list of it, not a mapping", self.name()));
                Err(error.hint("quote text that holds `: `"))
            }
            Expects::Shares => items
                .filter(|item| !item.has_template())
                .try_for_each(|item| self.to_number(&item.to_string().trim().trim_end_matches('%').into()).map(drop)),
            Expects::Choice(choices) if !value.as_str().is_some_and(|text| choices.contains(&text)) => {
                Err(self.must_be(&format!("one of {}", choices.join(", ")), value))
            }
            Expects::Scalar | Expects::Scalars | Expects::Choice(_) | Expects::Anything => Ok(()),
        }
    }

    fn must_be(self, what: &str, value: &Value) -> Error {
        Error::new(format!("`{}` must be {what}, not {}", self.name(), value.repr()))
    }
}

impl Place {
    fn letter(self) -> char {
        match self {
            Self::Play => 'P',
            Self::Role => 'R',
            Self::Block => 'B',
            Self::Task => 'T',
            Self::Include => 'I',
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Play => "a play",
            Self::Role => "a role",
            Self::Block => "a block",
            Self::Task => "a task",
            Self::Include => "an include",
        }
    }

    pub fn valued(self, name: &str) -> Option<Keyword> {
        VALUED.iter().find(|(_, known, places, _)| *known == name && places.contains(self.letter())).map(|row| row.0)
    }

    pub fn keywords(self) -> impl Iterator<Item = &'static str> {
        all_keywords().filter(move |(_, places)| places.contains(self.letter())).map(|(name, _)| name)
    }

    pub fn allows(self, name: &str) -> bool {
        self.keywords().any(|known| known == name)
            || (matches!(self, Self::Task | Self::Include) && name.starts_with("with_"))
    }
}

/// Each keyword with the letters of its places.
pub fn all_keywords() -> impl Iterator<Item = (&'static str, Places)> {
    STRUCTURAL.iter().copied().chain(VALUED.iter().map(|(_, name, places, _)| (*name, *places)))
}

pub(crate) fn is_task_keyword(name: &str) -> bool {
    Place::Task.allows(name)
}
