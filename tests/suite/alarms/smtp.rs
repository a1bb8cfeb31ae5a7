//! A mock SMTP server on loopback, built on the crate `mailin`.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::{IpAddr, TcpStream},
    sync::Arc,
};

use mailin::{Action, AuthMechanism, Handler, Response, SessionBuilder, response};
use parking_lot::Mutex;
use yyjob_core::config::{AlarmConfig, Channel};

use super::vendors::TOKEN;

#[derive(Default)]
pub struct SmtpState {
    /// Whether the server accepts connections but never responds.
    pub is_unresponsive: bool,
    pub connections: usize,
    /// The name in each `EHLO` command.
    pub greetings: Vec<String>,
    /// The response to `RCPT` for each address that the server does not accept.
    pub rejections: HashMap<String, Response>,
    /// Each mail's recipients and data.
    pub mails: Vec<(Vec<String>, Vec<u8>)>,
}

pub struct MockSmtpServer {
    pub state: Arc<Mutex<SmtpState>>,
    port: u16,
}

impl MockSmtpServer {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let smtp = Self { state: Arc::default(), port: listener.local_addr().unwrap().port() };
        let state = smtp.state.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (socket, state) = (socket.into_std().unwrap(), state.clone());
                // `mailin::Session` is not `Send`.
                std::thread::spawn(move || serve_connection(socket, state));
            }
        });
        smtp
    }

    pub fn build_channel_config(&self) -> AlarmConfig {
        AlarmConfig::new(Channel::Email {
            url: format!("smtp://jobs:{TOKEN}@127.0.0.1:{}", self.port).into(),
            from: "Jobs <jobs@shop.example>".into(),
            to: "ops@shop.example, 值班 <duty@shop.example>".into(),
        })
    }

    pub fn reject_recipient(&self, address: &str, response: Response) {
        self.state.lock().rejections.insert(address.into(), response);
    }

    /// Returns the recipients of all accepted mails, in order.
    pub fn list_recipients(&self) -> Vec<String> {
        self.state.lock().mails.iter().flat_map(|(to, _)| to.clone()).collect()
    }

    pub fn list_bodies(&self) -> Vec<String> {
        let parse_body = |data| mailparse::parse_mail(data).unwrap().get_body().unwrap();
        let mails = self.state.lock().mails.clone();
        mails.iter().map(|(_, data)| parse_body(data)).collect()
    }
}

fn serve_connection(mut socket: TcpStream, state: Arc<Mutex<SmtpState>>) -> std::io::Result<()> {
    socket.set_nonblocking(false)?;
    let is_unresponsive = state.lock().is_unresponsive;
    state.lock().connections += 1;
    if is_unresponsive {
        return std::io::copy(&mut socket, &mut std::io::sink()).map(drop);
    }
    let mut session = SessionBuilder::new("localhost")
        .enable_auth(AuthMechanism::Plain)
        .insecure_enable_plaintext_auth()
        .build(socket.peer_addr()?.ip(), MailHandler { state, to: Vec::new(), data: Vec::new() });
    let (mut socket, mut reply) = (BufReader::new(socket), session.greeting());
    loop {
        if reply.action != Action::NoReply {
            socket.get_mut().write_all(&reply.buffer()?)?;
        }
        let mut line = Vec::new();
        if reply.action == Action::Close || socket.read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        reply = session.process(&line);
    }
}

struct MailHandler {
    state: Arc<Mutex<SmtpState>>,
    to: Vec<String>,
    data: Vec<u8>,
}

impl Handler for MailHandler {
    fn auth_plain(&mut self, _: &str, user: &str, password: &str) -> Response {
        match (user, password) {
            ("jobs", TOKEN) => response::AUTH_OK,
            _ => response::INVALID_CREDENTIALS,
        }
    }

    fn helo(&mut self, _: IpAddr, domain: &str) -> Response {
        self.state.lock().greetings.push(domain.into());
        response::OK
    }

    fn rcpt(&mut self, to: &str) -> Response {
        if let Some(rejection) = self.state.lock().rejections.get(to) {
            return rejection.clone();
        }
        self.to.push(to.into());
        response::OK
    }

    fn data(&mut self, data: &[u8]) -> std::io::Result<()> {
        self.data.extend(data);
        Ok(())
    }

    fn data_end(&mut self) -> Response {
        self.state.lock().mails.push((self.to.clone(), std::mem::take(&mut self.data)));
        response::OK
    }
}
