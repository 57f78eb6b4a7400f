//! A logged-in connection, plain or over TLS.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use redis::{Arg, Cmd, FromRedisValue, ToRedisArgs, Value};

use crate::{Refusal, Server, reply, tls};

const PATIENCE: Duration = Duration::from_secs(5);

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Connection {
    stream: BufReader<Box<dyn Stream>>,
    server: Server,
}

impl Connection {
    pub fn open(server: &Server) -> Result<Self> {
        let socket = connect(server).with_context(|| format!("cannot reach {server}"))?;
        let stream: Box<dyn Stream> =
            if server.has_tls { Box::new(tls::secure(socket, server)?) } else { Box::new(socket) };
        let mut connection = Self { stream: BufReader::new(stream), server: server.clone() };
        if let Some(password) = &server.password {
            connection.tell(("AUTH", &server.user, password))?;
        }
        match server.database {
            0 => connection.tell("PING")?,
            number => connection.tell(("SELECT", number))?,
        }
        Ok(connection)
    }

    pub fn tell(&mut self, words: impl ToRedisArgs) -> Result<()> {
        self.ask(words)
    }

    pub fn ask<T: FromRedisValue>(&mut self, words: impl ToRedisArgs) -> Result<T> {
        let reply = self.exchange(&[command(words)])?.pop().unwrap_or_default();
        self.convert(reply)
    }

    /// In one round trip.
    pub fn ask_all<T: FromRedisValue>(&mut self, commands: &[Cmd]) -> Result<T> {
        let replies = self.exchange(commands)?;
        self.convert(Value::Array(replies))
    }

    /// After an error the connection is of no more use.
    fn exchange(&mut self, commands: &[Cmd]) -> Result<Vec<Value>> {
        let mut wire = Vec::new();
        commands.iter().for_each(|command| command.write_packed_command(&mut wire));
        let stream = self.stream.get_mut();
        stream.write_all(&wire).and_then(|()| stream.flush()).map_err(|error| self.broken(error))?;
        let reply = |command| match reply::read(&mut self.stream) {
            Ok(Value::ServerError(error)) => Err(self.refused(command, &error)),
            reply => reply.map_err(|error| self.broken(error)),
        };
        commands.iter().map(reply).collect()
    }

    fn convert<T: FromRedisValue>(&self, reply: Value) -> Result<T> {
        T::from_redis_value(reply).map_err(|_| self.broken(reply::nonsense()))
    }

    fn broken(&self, error: io::Error) -> anyhow::Error {
        let server = &self.server;
        let hint =
            if server.has_tls { "without TLS, write redis://" } else { "if it has TLS, write rediss://" };
        if let Some(error) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
            return Refusal(format!(
                "TLS with {server} failed: {error}; {}",
                tls::advice(error).unwrap_or(hint)
            ))
            .into();
        }
        match error.kind() {
            ErrorKind::InvalidData => Refusal(format!("{server} is of no use: {error}; {hint}")).into(),
            ErrorKind::WouldBlock | ErrorKind::TimedOut => anyhow!("{server} does not answer ({hint})"),
            _ => anyhow!("lost {server}: {error} ({hint})"),
        }
    }

    /// A server may quote the command, so its answer to a login is never passed on.
    fn refused(&self, command: &Cmd, error: &redis::ServerError) -> anyhow::Error {
        let (server, code, text) = (&self.server, error.code(), error.details().unwrap_or_default());
        let command = match command.args_iter().next() {
            Some(Arg::Simple(name)) => String::from_utf8_lossy(name),
            _ => "a command".into(),
        };
        let why = match code {
            "LOADING" | "BUSY" | "MASTERDOWN" => {
                return anyhow!("{server} takes no commands at present ({code})");
            }
            _ if text.starts_with("max number of clients") => {
                return anyhow!("{server} has too many clients");
            }
            _ if ["CLUSTERDOWN", "CROSSSLOT", "MOVED", "ASK"].contains(&code)
                || text.ends_with("cluster mode") =>
            {
                "is part of a cluster; use a single server, with cluster-enabled no".into()
            }
            "OOM" => "is out of memory; raise its maxmemory, or delete the keys of old campaigns".into(),
            "READONLY" => "is a read-only replica; name its primary".into(),
            "MISCONF" => "cannot save to its disk, and so takes no writes; start it with --save ''".into(),
            "NOAUTH" => "wants a password; set ASIAGO_FLEET_PASSWORD".into(),
            "WRONGPASS" => "refused the login: wrong password or user".into(),
            _ if command == "AUTH" => "refused the login; it may have no password set".into(),
            "NOPERM" => format!("does not let this user run {command} on the keys asiago:*"),
            _ => {
                let password = server.password.as_deref().map(String::from_utf8_lossy);
                let text = password.map_or(text.into(), |password| text.replace(&*password, "…"));
                format!("refused {command}: {code:.20} {text:.200}")
            }
        };
        Refusal(format!("the fleet's server {server} {why}")).into()
    }
}

pub fn command(words: impl ToRedisArgs) -> Cmd {
    let mut command = Cmd::new();
    command.arg(words);
    command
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
