//! Where a fleet's server is, and how to log in. Nothing here ever shows the password.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};

const FORM: &str = "--fleet takes redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS";

/// An error that waiting will not mend, such as a wrong password.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub(crate) String);

#[derive(Clone, PartialEq, Eq)]
pub struct Server {
    pub(crate) has_tls: bool,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) database: u32,
    pub(crate) user: Option<Vec<u8>>,
    pub(crate) password: Option<Vec<u8>>,
}

impl Server {
    /// `password` counts if the URL has none.
    pub fn parse(url: &str, password: Option<Vec<u8>>) -> Result<Self> {
        let (has_tls, rest) = match url.split_once("://") {
            Some(("redis" | "valkey", rest)) => (false, rest),
            Some(("rediss" | "valkeys", rest)) => (true, rest),
            _ => bail!("{FORM}"),
        };
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, own_password) = login.split_once(':').unwrap_or((login, ""));
        ensure!(
            !user.contains(['?', '#']) && !rest.contains(['?', '#']),
            "the URL has a query or a fragment, and no option can be set that way; {FORM}"
        );
        let (place, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = match place.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
            None => place.split_once(':').unwrap_or((place, "")),
        };
        let is_host = |letter: char| letter.is_ascii_alphanumeric() || ".-_:".contains(letter);
        ensure!(!host.is_empty() && host.chars().all(is_host), "the host is missing or malformed; {FORM}");
        let bad = |part: &str| format!("the {part} is not a number in range; {FORM}");
        let server = Self {
            has_tls,
            host: host.into(),
            port: if port.is_empty() { 6379 } else { port.parse().ok().with_context(|| bad("port"))? },
            database: if database.is_empty() {
                0
            } else {
                database.parse().ok().with_context(|| bad("database"))?
            },
            user: unescape(user)?,
            password: unescape(own_password)?.or(password.filter(|password| !password.is_empty())),
        };
        ensure!(
            server.user.is_none() || server.password.is_some(),
            "--fleet names a user but no password; write USER:PASSWORD@ or :PASSWORD@, or set ASIAGO_FLEET_PASSWORD"
        );
        Ok(server)
    }
}

/// `None` for an empty text.
fn unescape(text: &str) -> Result<Option<Vec<u8>>> {
    let bytes = Vec::from_iter(percent_encoding::percent_decode_str(text));
    // Each sound escape is two bytes shorter now.
    let is_sound = bytes.len() + 2 * text.matches('%').count() == text.len();
    ensure!(is_sound, "in --fleet, write a % of the user or the password as %25");
    Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port, database, .. } = self;
        let scheme = if self.has_tls { "rediss" } else { "redis" };
        let host = if host.contains(':') { &format!("[{host}]") } else { host };
        write!(out, "{scheme}://{host}:{port}")?;
        if *database == 0 { Ok(()) } else { write!(out, "/{database}") }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_and_shown_without_its_login() {
        for (url, shown, user, password) in [
            ("redis://host", "redis://host:6379", None, "spare"),
            ("rediss://me:p%40ss/:@x@[::1]:7/2", "rediss://[::1]:7/2", Some("me"), "p@ss/:@x"),
            ("valkey://:own@a.b:1/", "redis://a.b:1", None, "own"),
            ("redis://me@host", "redis://host:6379", Some("me"), "spare"),
        ] {
            let server = Server::parse(url, Some(b"spare".to_vec())).unwrap();
            assert_eq!(format!("{server:?}"), shown);
            assert_eq!((server.user, server.password), (user.map(Into::into), Some(password.into())));
        }
    }

    #[test]
    fn an_error_quotes_nothing() {
        for url in [
            "secret",
            "http://:secret@h",
            "redis://:secret",
            "redis://u:secret",
            "redis://secret@h",
            "redis://:secret%@h",
        ] {
            assert!(!format!("{:#}", Server::parse(url, None).unwrap_err()).contains("secret"), "{url}");
        }
    }
}
