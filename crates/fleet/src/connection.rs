//! A logged-in connection, plain or over TLS.

use std::fmt;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::Server;
use crate::resp::{self, Value};

const PATIENCE: Duration = Duration::from_secs(5);

/// An error that waiting will not mend, such as a wrong password.
#[derive(Debug)]
pub struct Refusal(String);

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Connection {
    stream: BufReader<Box<dyn Stream>>,
    server: Server,
}

impl Connection {
    pub fn open(server: &Server) -> Result<Self> {
        let socket = connect(server).with_context(|| format!("cannot reach {server}"))?;
        let stream = if server.has_tls { secure(socket, server)? } else { Box::new(socket) };
        let mut connection = Self { stream: BufReader::new(stream), server: server.clone() };
        if let Some(password) = &server.password {
            let login = [Some(&b"AUTH"[..]), server.user.as_deref(), Some(password)];
            connection.ask(&login.into_iter().flatten().collect::<Vec<_>>())?;
        }
        match server.database {
            0 => connection.ask(&[b"PING"])?,
            number => connection.ask(&[b"SELECT", number.to_string().as_bytes()])?,
        };
        Ok(connection)
    }

    pub fn ask(&mut self, command: &[&[u8]]) -> Result<Value> {
        let [reply] = self.ask_all([command])?;
        Ok(reply)
    }

    /// In one round trip.
    pub fn ask_all<const N: usize>(&mut self, commands: [&[&[u8]]; N]) -> Result<[Value; N]> {
        self.ask_many(&commands)?.try_into().map_err(|_| anyhow!("a reply is missing"))
    }

    /// After an error the connection is of no more use.
    pub fn ask_many<'a>(&mut self, commands: &[impl AsRef<[&'a [u8]]>]) -> Result<Vec<Value>> {
        let mut wire = Vec::new();
        commands.iter().for_each(|command| resp::write(command.as_ref(), &mut wire));
        let stream = self.stream.get_mut();
        stream.write_all(&wire).and_then(|()| stream.flush()).map_err(|error| self.broken(error))?;
        let reply = |command: &[&[u8]]| match resp::read(&mut self.stream) {
            Ok(Value::Error(text)) => Err(self.refused(command[0], &text)),
            reply => reply.map_err(|error| self.broken(error)),
        };
        commands.iter().map(AsRef::as_ref).map(reply).collect()
    }

    fn broken(&self, error: io::Error) -> anyhow::Error {
        let server = &self.server;
        let hint =
            if server.has_tls { "without TLS, write redis://" } else { "if it has TLS, write rediss://" };
        match error.kind() {
            ErrorKind::InvalidData if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => {
                let advice = "for a certificate authority of your own, set SSL_CERT_FILE";
                Refusal(format!("TLS with {server} failed: {error}; {advice}")).into()
            }
            ErrorKind::InvalidData => Refusal(format!("{server} is of no use: {error}; {hint}")).into(),
            ErrorKind::WouldBlock | ErrorKind::TimedOut => anyhow!("{server} does not answer ({hint})"),
            _ => anyhow!("lost {server}: {error} ({hint})"),
        }
    }

    /// A server may quote the command, so its answer to a login is never passed on.
    fn refused(&self, command: &[u8], text: &str) -> anyhow::Error {
        let (server, command) = (&self.server, String::from_utf8_lossy(command));
        let why = match text.split(' ').next().unwrap_or_default() {
            code @ ("LOADING" | "BUSY" | "OOM" | "MISCONF" | "READONLY" | "MASTERDOWN") => {
                return anyhow!("{server} takes no commands at present ({code})");
            }
            _ if text.starts_with("ERR max number of clients") => {
                return anyhow!("{server} has too many clients");
            }
            "NOAUTH" => "wants a password; set ASIAGO_FLEET_PASSWORD".into(),
            "WRONGPASS" => "refused the login: wrong password or user".into(),
            _ if command == "AUTH" => "refused the login; it may have no password set".into(),
            "NOPERM" => format!("does not let this user run {command} on the keys asiago:*"),
            _ => {
                let password = server.password.as_deref().map(String::from_utf8_lossy);
                let text = password.map_or(text.into(), |password| text.replace(&*password, "…"));
                format!("refused {command}: {text:.200}")
            }
        };
        Refusal(format!("the fleet's server {server} {why}")).into()
    }
}

fn connect(server: &Server) -> io::Result<TcpStream> {
    let mut socket = Err(io::Error::other("the host has no address"));
    for address in (server.host.as_str(), server.port).to_socket_addrs()? {
        socket = socket.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
    }
    let socket = socket?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    Ok(socket)
}

/// Trusts the system's certificates, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
fn secure(socket: TcpStream, server: &Server) -> Result<Box<dyn Stream>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        let why =
            "there is no certificate to trust; install ca-certificates, or set SSL_CERT_FILE to a PEM file";
        return Err(Refusal(why.into()).into());
    }
    // It has no post-quantum key exchange, but the provider that has takes minutes to compile.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let name =
        ServerName::try_from(server.host.clone()).map_err(|error| Refusal(format!("{server}: {error}")))?;
    Ok(Box::new(StreamOwned::new(ClientConnection::new(Arc::new(config), name)?, socket)))
}
