//! Logs in once for a whole run, and again only when the token has stopped working.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hostwright_lang::sync::lock;
use hostwright_lang::{Error, Map, Result, Value, json};

use super::options::Options;
use super::server::{Answer, Route, Server};

/// How long a login that brought nothing stands for all hosts. Vault locks out a user who fails five times.
const REFUSAL_LASTS: Duration = Duration::from_secs(30);
const LOOKUP_SELF: &str = "auth/token/lookup-self";

#[derive(PartialEq)]
enum Credential {
    /// With none, a proxy in between may add one.
    Token(Option<String>),
    Login {
        method: String,
        path: String,
        body: String,
    },
}

impl Credential {
    fn of(options: &Options<'_>) -> Result<Credential> {
        let method = options.text("auth_method")?.unwrap_or_else(|| "token".into());
        let need = |name| options.text(name)?.ok_or_else(|| Error::new(format!("auth_method {method} needs {name}")));
        let mut path = format!("auth/{}/login", options.text("mount_point")?.as_ref().unwrap_or(&method));
        let fields = match method.as_str() {
            "token" => return Ok(Credential::Token(Some(token(options)?))),
            "none" => return Ok(Credential::Token(None)),
            "approle" => vec![("role_id", Some(need("role_id")?)), ("secret_id", options.text("secret_id")?)],
            "jwt" => vec![("role", Some(need("role_id")?)), ("jwt", Some(need("jwt")?))],
            "cert" => {
                need("cert_auth_public_key").and(need("cert_auth_private_key"))?;
                vec![("name", options.text("role_id")?)]
            }
            "userpass" | "ldap" => {
                need("password")?;
                path = format!("{path}/{}", need("username")?);
                vec![("password", options.get("password")?.as_ref().map(Value::to_string))]
            }
            _ => {
                return Err(Error::new(format!("auth_method {method} is not supported"))
                    .hint("use token, approle, jwt, userpass, ldap, cert or none"));
            }
        };
        let fields: Map = fields.into_iter().filter(|(_, value)| value.is_some()).collect();
        Ok(Credential::Login { method, path, body: json::dump(&fields.into(), None, false)? })
    }
}

fn token(options: &Options<'_>) -> Result<String> {
    if let Some(token) = options.text("token")? {
        return Ok(token);
    }
    let name = options.text("token_file")?.unwrap_or_else(|| ".vault-token".into());
    let file = std::path::Path::new(&options.text("token_path")?.unwrap_or_default()).join(name);
    let token = std::fs::read_to_string(&file).map_err(|error| {
        Error::new(format!("no Vault token is set, and {} cannot be read: {error}", file.display()))
            .hint("set VAULT_TOKEN, run `vault login`, or choose another auth_method")
    })?;
    options.context.options().secrets.remember(&token.as_str().into());
    Ok(token.trim().to_owned())
}

struct Login {
    token: Result<String>,
    at: Instant,
    has_served: bool,
    /// The token is good for only so many requests.
    is_counted: bool,
}

struct Session {
    server: Server,
    credential: Credential,
    login: Mutex<Option<Login>>,
}

#[derive(Default)]
pub(super) struct Sessions(Mutex<Vec<Arc<Session>>>);

impl Sessions {
    fn find(&self, options: &Options<'_>) -> Result<Arc<Session>> {
        let (route, credential) = (Route::of(options)?, Credential::of(options)?);
        let mut all = lock(&self.0);
        if let Some(known) = all.iter().find(|known| known.server.route == route && known.credential == credential) {
            return Ok(known.clone());
        }
        let session = Arc::new(Session { server: Server::new(route), credential, login: Mutex::default() });
        all.push(session.clone());
        Ok(session)
    }

    pub(super) fn read(&self, options: &Options<'_>, path: &str, version: Option<u64>) -> Result<Value> {
        let session = self.find(options)?;
        let (path, written) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query.to_owned())));
        let parts: Vec<String> =
            version.map(|version| format!("version={version}")).into_iter().chain(written).collect();
        let query = if parts.is_empty() { String::new() } else { format!("?{}", parts.join("&")) };
        let answer = session.get(options, &(session.server.address(path) + &query))?;
        let said = answer.summary();
        match answer.status {
            200 if answer.body.as_map().is_some() => Ok(answer.body),
            200 => Err(Error::new(format!("the answer for '{path}' is not Vault's JSON"))),
            403 => Err(Error::new(format!("Vault denies reading '{path}' ({said})"))
                .hint("the token must be valid, and a policy must allow this very path")),
            204 | 404 => Err(Error::new(format!("Vault has no secret at '{path}{query}' ({said})"))
                .hint("a store of version 2 is read at MOUNT/data/NAME, or with vault_kv2_get")),
            _ => Err(Error::new(format!("Vault cannot give '{path}' ({said})"))),
        }
    }
}

impl Session {
    fn is_valid(&self, options: &Options<'_>, token: &str) -> Result<bool> {
        Ok(self.server.ask(options, &self.server.address(LOOKUP_SELF), Some(token), "")?.status == 200)
    }

    fn get(&self, options: &Options<'_>, url: &str) -> Result<Answer> {
        if let Credential::Token(token) = &self.credential {
            if let Some(token) = token
                && options.flag("token_validate")? == Some(true)
                && !self.is_valid(options, token)?
            {
                return Err(Error::new("Vault says that the token is not valid"));
            }
            return self.server.ask(options, url, token.as_deref(), "");
        }
        let ask = |login: &Login| self.server.ask(options, url, Some(&login.token.clone()?), "");

        let mut held = lock(&self.login);
        held.take_if(|login| login.token.is_err() && login.at.elapsed() > REFUSAL_LASTS);
        // A token that is known to work is shared. Anything else is tried by one host while the others wait.
        if let Some(Login { token: Ok(token), has_served: true, is_counted: false, .. }) = &*held {
            let token = token.clone();
            drop(held);
            match self.server.ask(options, url, Some(&token), "")? {
                Answer { status: 403, .. } => held = lock(&self.login),
                answer => return Ok(answer),
            }
        }
        let login = match held.take() {
            Some(login) => held.insert(login),
            None => held.insert(self.log_in(options)?),
        };
        let mut answer = ask(login)?;
        let may_have_ended = login.has_served || login.at.elapsed() > REFUSAL_LASTS;
        if answer.status == 403 && may_have_ended && !self.is_valid(options, &login.token.clone()?)? {
            *login = self.log_in(options)?;
            answer = ask(login)?;
        }
        login.has_served |= answer.status != 403;
        Ok(answer)
    }

    /// A refusal is a login with no token. A server that is down or sealed is an error, and is asked again next time.
    fn log_in(&self, options: &Options<'_>) -> Result<Login> {
        let Credential::Login { method, path, body } = &self.credential else {
            return Err(Error::new("a token needs no login"));
        };
        let answer = self.server.ask(options, &self.server.address(path), None, body)?;
        if answer.status == 429 {
            return Err(Error::new(format!("Vault is too busy for a login ({})", answer.summary())).hint("set retries"));
        }
        let granted = |name| answer.body.get("auth")?.get(name);
        let token = granted("client_token").inspect(|token| options.context.options().secrets.remember(token));
        let refusal = || Error::new(format!("Vault refuses the {method} login at {path} ({})", answer.summary()));
        Ok(Login {
            token: token.map(Value::to_string).ok_or_else(refusal),
            at: Instant::now(),
            has_served: false,
            is_counted: granted("num_uses").is_some_and(Value::is_truthy),
        })
    }
}
