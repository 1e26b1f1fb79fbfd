//! Permissions, in octal or as chmod spells them.

use std::fs;

use hostwright_proto as proto;

use crate::failure::{Result, refuse};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    Bits(u32),
    Symbolic(Vec<Step>),
}

/// One operator of a symbolic mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The bits that belong to the users named.
    users: u32,
    /// Those of them that may be granted: the umask has a say when no user is named.
    granted: u32,
    operator: char,
    permissions: String,
}

/// The process's umask, read without setting it.
pub fn umask() -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let value = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    value.and_then(|value| u32::from_str_radix(value.trim(), 8).ok()).unwrap_or(0o077)
}

impl Mode {
    pub fn given(mode: Option<&proto::Mode>) -> Result<Option<Self>> {
        use proto::mode::Kind;
        Ok(match mode.and_then(|mode| mode.kind.as_ref()) {
            None => None,
            Some(Kind::Bits(bits @ ..=0o7777)) => Some(Self::Bits(*bits)),
            Some(Kind::Bits(bits)) => refuse!("the mode 0{bits:o} is more than permissions"),
            Some(Kind::Symbolic(text)) if text.is_empty() => None,
            Some(Kind::Symbolic(text)) => Some(Self::parse(text, umask())?),
            Some(Kind::Preserve(_)) => refuse!("mode: preserve needs a source file to take the mode from"),
        })
    }

    fn parse(text: &str, umask: u32) -> Result<Self> {
        const OPERATORS: [char; 3] = ['+', '-', '='];
        let bad = || format!("mode must be in octal or symbolic form, such as \"0644\" or u=rw,g=r: '{text}' is not");
        let mut steps = Vec::new();
        for clause in text.split(',') {
            let (named, actions) = clause.split_at(clause.find(OPERATORS).ok_or_else(bad)?);
            let mut users = if named.is_empty() { 0o7777 } else { 0 };
            for user in named.chars() {
                users |= match user {
                    'u' => 0o4700,
                    'g' => 0o2070,
                    'o' => 0o1007,
                    'a' => 0o7777,
                    _ => return Err(bad().into()),
                };
            }
            let granted = if named.is_empty() { users & !umask } else { users };
            let operators = actions.chars().filter(|c| OPERATORS.contains(c));
            for (operator, permissions) in operators.zip(actions.split(OPERATORS).skip(1)) {
                if !permissions.chars().all(|permission| "rwxXstugo".contains(permission)) {
                    return Err(bad().into());
                }
                steps.push(Step { users, granted, operator, permissions: permissions.into() });
            }
        }
        Ok(Self::Symbolic(steps))
    }

    /// The permissions that something with the `current` ones ends up with.
    pub fn on(&self, current: u32, is_folder: bool) -> u32 {
        match self {
            Self::Bits(bits) => *bits,
            Self::Symbolic(steps) => steps.iter().fold(current, |mode, step| step.on(mode, is_folder)),
        }
    }
}

impl Step {
    fn on(&self, mode: u32, is_folder: bool) -> u32 {
        let bits = self.permissions.chars().map(|permission| match permission {
            'r' => 0o444,
            'w' => 0o222,
            'x' => 0o111,
            'X' if is_folder || mode & 0o111 != 0 => 0o111,
            's' => 0o6000,
            't' => 0o1000,
            'u' => (mode >> 6 & 7) * 0o111,
            'g' => (mode >> 3 & 7) * 0o111,
            'o' => (mode & 7) * 0o111,
            _ => 0,
        });
        let bits = bits.fold(0, |all, bits| all | bits) & self.granted;
        match self.operator {
            '+' => mode | bits,
            '-' => mode & !bits,
            _ => mode & !self.users | bits,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbolic_modes() {
        for (text, before, is_folder, after) in [
            ("u=rw,g=r,o=", 0o4777, false, 0o640),
            ("a+X", 0o600, false, 0o600),
            ("a+X", 0o700, false, 0o711),
            ("a+X", 0o600, true, 0o711),
            ("u+x,g=u,o-r", 0o644, false, 0o770),
            ("+w", 0o444, false, 0o644),
            ("u+s-w,g+s,o+t", 0o755, true, 0o7555),
            ("go=", 0o3777, true, 0o700),
        ] {
            assert_eq!(Mode::parse(text, 0o022).unwrap().on(before, is_folder), after, "{text}");
        }
        for text in ["rw", "z+r", "u+q", "u+r,", "0999"] {
            assert!(Mode::parse(text, 0).is_err(), "{text}");
        }
    }
}
