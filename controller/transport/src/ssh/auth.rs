//! Logs in: keys that need no question first, then the password, then keys that need a passphrase, then nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Interactive};
use russh::keys::agent::client::AgentClient;
use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use russh::keys::{
    Algorithm, Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, load_openssh_certificate,
};
use russh::{AgentAuthError, MethodKind, MethodSet, Signer};
use tokio::net::UnixStream;

use super::config::Config;
use super::host_key::Trust;
use super::keys::{self, Key, Keyring};
use super::{Credentials, Peer, blocking};
use crate::{Result, Unreachable};

/// Bounds a keyboard-interactive exchange that never ends.
const MOST_QUESTIONS: usize = 8;
/// As long as sshd itself usually allows. It ends the wait for a host that went silent in the middle.
const LOGIN_LIMIT: Duration = Duration::from_secs(120);

pub(super) async fn log_in(
    handle: &mut Handle<Peer>,
    config: &Config,
    credentials: &Credentials,
    trust: Trust,
    keyring: &Arc<Keyring>,
) -> Result<()> {
    let mut login =
        Attempts { handle, config, trust, keyring, allowed: None, has_tried_nothing: false, notes: Vec::new() };
    let ending = match tokio::time::timeout(LOGIN_LIMIT, login.try_all(credentials)).await {
        Ok(Ok(true)) => return Ok(()),
        Ok(Ok(false)) if login.handle.is_closed() => Some("the server closed the connection".to_owned()),
        Ok(Ok(false)) => None,
        Ok(Err(error)) => Some(format!("the server ended the login ({error})")),
        Err(_) => Some(format!("the login did not finish within {} s", LOGIN_LIMIT.as_secs())),
    };
    let Attempts { allowed, mut notes, .. } = login;
    notes.extend(ending);
    if notes.is_empty() {
        notes.push("there is no key or password to try: pass --private-key or -k".to_owned());
    }
    let methods: Vec<&str> = allowed.iter().flat_map(|methods| methods.iter()).map(<&str>::from).collect();
    let (user, host) = (config.user(), config.hostname());
    Err(Unreachable::new(format!("Permission denied for {user}@{host} ({}): {}", methods.join(","), notes.join("; "))))
}

type Tried = std::result::Result<bool, russh::Error>;

struct Attempts<'a> {
    handle: &'a mut Handle<Peer>,
    config: &'a Config,
    trust: Trust,
    keyring: &'a Arc<Keyring>,
    /// What the server last said it takes.
    allowed: Option<MethodSet>,
    has_tried_nothing: bool,
    notes: Vec<String>,
}

impl Attempts<'_> {
    async fn try_all(&mut self, credentials: &Credentials) -> Tried {
        let files: Vec<PathBuf> = self.config.all("identityfile").map(|file| self.config.path(file)).collect();
        let passphrases: Vec<String> = credentials.passphrase.iter().chain(&credentials.password).cloned().collect();
        let mut locked = Vec::new();
        if self.config.is_on("pubkeyauthentication") && self.is_preferred("publickey") {
            let mut agent = Agent::connect(self.config, self.handle.agent_session_binding()).await;
            if let Some(text) = credentials.private_key.clone() {
                let passphrases = passphrases.clone();
                let key = blocking(move || keys::decode(&text, &passphrases)).await;
                if self.try_loaded(Path::new("ansible_private_key"), key).await? {
                    return Ok(true);
                }
            }
            for file in files {
                let held = keys::public_half(&file).map(|public| agent.take(&public)).unwrap_or_default();
                if let Some(first) = held.first() {
                    let comment = first.comment().to_owned();
                    let certificates = self.certificates(&file, &first.public_key()).into_iter();
                    let certified = certificates
                        .map(|certificate| AgentIdentity::Certificate { certificate, comment: comment.clone() });
                    if self.try_agent(&mut agent, certified.chain(held).collect()).await? {
                        return Ok(true);
                    }
                    continue;
                }
                let (keyring, path, passphrases) = (self.keyring.clone(), file.clone(), passphrases.clone());
                match blocking(move || keyring.load(&path, &passphrases)).await {
                    Key::Locked => locked.push(file),
                    Key::Absent if Some(&file) != credentials.key_file.as_ref() => {}
                    key => {
                        if self.try_loaded(&file, key).await? {
                            return Ok(true);
                        }
                    }
                }
            }
            let others = std::mem::take(&mut agent.identities);
            if !self.config.is_on("identitiesonly") && self.try_agent(&mut agent, others).await? {
                return Ok(true);
            }
        }
        if let Some(password) = &credentials.password
            && self.try_password(password).await?
        {
            return Ok(true);
        }
        // Nobody should type a passphrase that is not needed. As the first attempt, this counts as no failure.
        if self.allowed.is_none() && self.try_nothing().await? {
            return Ok(true);
        }
        for file in locked {
            let (keyring, path) = (self.keyring.clone(), file.clone());
            let may_ask = !self.config.is_on("batchmode") && self.allows(MethodKind::PublicKey);
            let key = if may_ask { blocking(move || keyring.unlock(&path)).await } else { Key::Locked };
            if self.try_loaded(&file, key).await? {
                return Ok(true);
            }
        }
        self.try_nothing().await
    }

    /// The method `none`, for a server that knows its callers already, as Tailscale's does. OpenSSH begins with it,
    /// which costs every login a round trip.
    async fn try_nothing(&mut self) -> Tried {
        if std::mem::replace(&mut self.has_tried_nothing, true) || self.handle.is_closed() {
            return Ok(false);
        }
        let result = self.handle.authenticate_none(self.config.user()).await?;
        Ok(self.accepted(result))
    }

    async fn try_loaded(&mut self, file: &Path, key: Key) -> Tried {
        let problem = match key {
            Key::Usable(key) if self.try_key(file, &key).await? => return Ok(true),
            Key::Usable(_) => "it was not accepted".to_owned(),
            Key::Locked => "it needs a passphrase: use ssh-agent or ansible_private_key_passphrase".to_owned(),
            Key::Absent => "there is no such file".to_owned(),
            Key::Unusable(cause) => cause,
        };
        self.notes.push(format!("key {}: {problem}", file.display()));
        Ok(false)
    }

    async fn try_key(&mut self, file: &Path, key: &Arc<PrivateKey>) -> Tried {
        let key = PrivateKeyWithHashAlg::new(key.clone(), self.hash_for(key.algorithm()).await?);
        let config = self.config;
        for certificate in self.certificates(file, key.public_key()) {
            if self.allows(MethodKind::PublicKey) {
                let result = self.handle.authenticate_openssh_cert(config.user(), key.clone(), certificate).await?;
                if self.accepted(result) {
                    return Ok(true);
                }
            }
        }
        if !self.allows(MethodKind::PublicKey) {
            return Ok(false);
        }
        // Asking first whether the key would do costs a round trip, and sshd holds that answer back for 5 ms or more.
        let result = self.handle.authenticate_publickey_direct(config.user(), key).await?;
        Ok(self.accepted(result))
    }

    /// The certificates for a key: those that the settings name, and the one beside its file.
    fn certificates(&self, file: &Path, key: &PublicKey) -> Vec<Certificate> {
        let named = self.config.all("certificatefile").map(|file| self.config.path(file));
        let files = named.chain([keys::with_suffix(file, "-cert.pub")]);
        let certificates = files.filter_map(|file| load_openssh_certificate(file).ok());
        certificates.filter(|certificate| certificate.public_key() == key.key_data()).collect()
    }

    async fn try_agent(&mut self, agent: &mut Agent, identities: Vec<AgentIdentity>) -> Tried {
        let Some(client) = &mut agent.client else { return Ok(false) };
        for identity in identities {
            if !self.allows(MethodKind::PublicKey) {
                break;
            }
            let (user, hash) = (self.config.user(), self.hash_for(identity.public_key().algorithm()).await?);
            let name = format!("ssh-agent's key {}", identity.comment());
            let result = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    self.handle.authenticate_publickey_with(user, key, hash, client).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    self.handle
                        .authenticate_certificate_with(user, certificate, hash, &mut CertificateSigner(client))
                        .await
                }
            };
            match result.map(|result| self.accepted(result)) {
                Ok(true) => return Ok(true),
                Ok(false) => self.notes.push(format!("{name} was not accepted")),
                // Such as a token that is not plugged in. Another key may still do.
                Err(error) => self.notes.push(format!("{name} could not sign: {error}")),
            }
        }
        Ok(false)
    }

    /// Gives the password once, so that a wrong one counts once towards a lock-out.
    async fn try_password(&mut self, password: &str) -> Tried {
        if self.trust == Trust::Doubtful {
            self.notes.push("the server gets no password, because its host key has changed".to_owned());
            return Ok(false);
        }
        let user = self.config.user();
        if self.allowed.is_none() && self.try_nothing().await? {
            return Ok(true);
        }
        let usable = |kind: MethodKind, setting| {
            self.allows(kind) && self.config.is_on(setting) && self.is_preferred(<&str>::from(&kind))
        };
        let accepted = if usable(MethodKind::Password, "passwordauthentication") {
            let result = self.handle.authenticate_password(user, password).await?;
            self.accepted(result)
        } else if usable(MethodKind::KeyboardInteractive, "kbdinteractiveauthentication") {
            self.answer_questions(password).await?
        } else {
            self.notes.push("password logins are turned off".to_owned());
            return Ok(false);
        };
        self.notes.push("the password was not accepted".to_owned());
        Ok(accepted)
    }

    async fn answer_questions(&mut self, password: &str) -> Tried {
        let mut unused = Some(password.to_owned());
        let mut step = self.handle.authenticate_keyboard_interactive_start(self.config.user(), None).await?;
        for _ in 0..MOST_QUESTIONS {
            let Interactive::InfoRequest { prompts, .. } = &step else { break };
            let answer = |prompt: &russh::client::Prompt| unused.take_if(|_| !prompt.echo).unwrap_or_default();
            let answers = prompts.iter().map(answer).collect();
            step = self.handle.authenticate_keyboard_interactive_respond(answers).await?;
        }
        Ok(matches!(step, Interactive::Success))
    }

    async fn hash_for(&mut self, algorithm: Algorithm) -> std::result::Result<Option<HashAlg>, russh::Error> {
        Ok(if algorithm.is_rsa() { self.handle.best_supported_rsa_hash().await?.flatten() } else { None })
    }

    fn accepted(&mut self, result: AuthResult) -> bool {
        match result {
            AuthResult::Success => true,
            AuthResult::Failure { remaining_methods, .. } => {
                self.allowed = Some(remaining_methods);
                false
            }
        }
    }

    fn allows(&self, method: MethodKind) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.contains(&method))
    }

    fn is_preferred(&self, method: &str) -> bool {
        self.config.get("preferredauthentications").is_none_or(|list| list.split(',').any(|name| name == method))
    }
}

/// Signs for a certificate. ssh-agent may hold the certificate itself, or only its key.
struct CertificateSigner<'a>(&'a mut AgentClient<UnixStream>);

impl Signer for CertificateSigner<'_> {
    type Error = AgentAuthError;

    async fn auth_sign(
        &mut self,
        certificate: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> std::result::Result<Vec<u8>, AgentAuthError> {
        if let Ok(signed) = self.0.sign_request(certificate, hash, data.clone()).await {
            return Ok(signed);
        }
        let key = AgentIdentity::PublicKey { key: certificate.public_key().into_owned(), comment: String::new() };
        Ok(self.0.sign_request(&key, hash, data).await?)
    }
}

/// ssh-agent, and those of its keys that have not been tried.
#[derive(Default)]
struct Agent {
    client: Option<AgentClient<UnixStream>>,
    identities: Vec<AgentIdentity>,
}

impl Agent {
    /// An agent that is gone holds no keys, as with OpenSSH.
    async fn connect(config: &Config, session: Option<&AgentSessionBinding>) -> Self {
        let Some(socket) = config.agent_socket() else { return Self::default() };
        let Ok(mut client) = AgentClient::connect_uds(socket).await else { return Self::default() };
        // A key that `ssh-add -h` has limited needs to know the host. An agent that has no such keys may refuse.
        if let Some(session) = session {
            let _ = client.bind_session(session, false).await;
        }
        Self { identities: client.request_identities().await.unwrap_or_default(), client: Some(client) }
    }

    fn take(&mut self, public: &PublicKey) -> Vec<AgentIdentity> {
        self.identities.extract_if(.., |identity| identity.public_key().key_data() == public.key_data()).collect()
    }
}
