//! The login in an address, as Git is given it. Left in the address, it would be in the arguments of `git` and of its
//! helpers, and in the checkout's `.git/config`.

use std::io;

use crate::address::without_login;
use crate::{Address, Environment, variable};

const PASSWORD: &str = "HOSTWRIGHT_GIT_PASSWORD";

pub struct GitLogin {
    /// Without the login, if it is an `http` or `https` address.
    pub address: String,
    /// For Git, or for a program that starts it.
    pub variables: Vec<(String, String)>,
}

impl GitLogin {
    pub fn of(url: &str, environment: &Environment) -> io::Result<Self> {
        let parsed = Address::parse(url).ok();
        let Some((origin, (user, password))) = parsed.and_then(|parsed| Some((parsed.origin(), parsed.credentials?)))
        else {
            return Ok(Self { address: url.to_owned(), variables: Vec::new() });
        };
        if user.contains(char::is_control) || password.contains(char::is_control) {
            return Err(io::Error::other("the login in the address has a control character"));
        }
        let helper = format!(r#"!f() {{ [ "$1" != get ] || printf 'password=%s\n' "${PASSWORD}"; }}; f"#);
        let mut settings = vec![("username", user)];
        // An empty value drops the user's own helpers. A bare name may be a token, or one whose password they have.
        if !password.is_empty() {
            settings.push(("helper", String::new()));
        }
        settings.push(("helper", helper));

        let mut count = variable("GIT_CONFIG_COUNT", environment).and_then(|count| count.parse().ok()).unwrap_or(0_u32);
        let mut variables = vec![(PASSWORD.to_owned(), password)];
        for (key, value) in settings {
            variables.push((format!("GIT_CONFIG_KEY_{count}"), format!("credential.{origin}.{key}")));
            variables.push((format!("GIT_CONFIG_VALUE_{count}"), value));
            count = count.saturating_add(1);
        }
        variables.push(("GIT_CONFIG_COUNT".into(), count.to_string()));
        Ok(Self { address: without_login(url.trim()), variables })
    }
}
