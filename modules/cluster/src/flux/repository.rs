//! A Git repository's URL, and the ways in which two can be the same.

use hostwright_host::failure::{Result, refuse};

pub(super) struct Repository<'a> {
    pub(super) scheme: &'a str,
    /// With its port, if it has one.
    pub(super) server: &'a str,
    /// Without `.git`.
    pub(super) path: &'a str,
    pub(super) has_password: bool,
}

impl<'a> Repository<'a> {
    pub(super) fn of(url: &'a str) -> Self {
        let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        let path = path.trim_matches('/');
        Self { scheme, server, path: path.strip_suffix(".git").unwrap_or(path), has_password: login.contains(':') }
    }

    pub(super) fn given(url: &'a str) -> Result<Self> {
        let repository = Self::of(url);
        if !["https", "http", "ssh"].contains(&repository.scheme)
            || repository.server.is_empty()
            || repository.path.is_empty()
        {
            refuse!("`url` must be like https://HOST/OWNER/NAME or ssh://git@HOST/OWNER/NAME");
        }
        if repository.has_password {
            refuse!("`url` holds a password, which Flux would commit: give it as `token`");
        }
        Ok(repository)
    }

    pub(super) fn is_ssh(&self) -> bool {
        self.scheme == "ssh"
    }

    pub(super) fn host(&self) -> &str {
        self.server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(self.server, |(host, _)| host)
    }

    /// Whichever way it is reached.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.host().eq_ignore_ascii_case(other.host()) && self.path == other.path
    }

    pub(super) fn shown(&self) -> String {
        format!("{}://{}/{}", self.scheme, self.server.to_lowercase(), self.path)
    }
}

/// A folder of the repository, as Flux writes it.
pub(super) fn folder(path: &str) -> String {
    format!("./{}", path.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_the_same_by_any_way_to_it() {
        let ours = Repository::of("https://git.example.org/ops/fleet");
        for (url, is_same) in [
            ("https://Git.Example.org/ops/fleet.git/", true),
            ("ssh://git@git.example.org:2222/ops/fleet", true),
            ("https://git.example.org/ops/fleet2", false),
            ("https://mirror.example.org/ops/fleet", false),
            ("", false),
        ] {
            assert_eq!(Repository::of(url).is(&ours), is_same, "{url}");
        }
        assert_eq!(Repository::of("ssh://git@[2001:db8::1]/a.git").host(), "[2001:db8::1]");
        assert_eq!(["a/b", "./a//b/", "/", "."].map(folder), ["./a/b", "./a/b", "./", "./"]);
    }

    #[test]
    fn a_url_that_flux_cannot_use_is_refused() {
        for url in [
            "git@example.org:ops/fleet.git",
            "https://example.org/",
            "https:///a",
            "file:///a",
            "https://me:word@example.org/a",
        ] {
            assert!(Repository::given(url).is_err_and(|failure| !failure.msg.contains(":word")), "{url}");
        }
    }
}
