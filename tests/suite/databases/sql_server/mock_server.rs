//! A mock TDS server on loopback. It executes no SQL, records each request, and returns queued
//! responses.

use std::{io, sync::Arc};

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::sync::CancellationToken;

use super::tds::{self, Cell};

pub const PASSWORD: &str = "hunter2";

#[derive(Clone, Debug)]
pub enum Response {
    Row(Vec<Cell>),
    Error(u32, &'static str),
    /// Responds with success after the token is cancelled.
    After(CancellationToken),
    Redirect(u16),
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The zero-based index of the connection.
    pub connection: usize,
    /// The SQL, or `login user password database`, or `login token TOKEN`, or `close`.
    pub text: String,
    pub values: Vec<Cell>,
}

#[derive(Clone)]
pub struct MockServer {
    pub port: u16,
    responses: Arc<parking_lot::Mutex<Vec<(&'static str, Response)>>>,
    requests: watch::Sender<Vec<Request>>,
    has_tls: bool,
}

impl MockServer {
    /// Starts a server without TLS, which behaves as if yyjob's tables exist and are empty.
    pub async fn start() -> Self {
        Self::listen(false).await
    }

    pub async fn with_untrusted_certificate() -> Self {
        Self::listen(true).await
    }

    async fn listen(has_tls: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let server =
            Self { port, responses: Arc::default(), requests: Default::default(), has_tls };
        let serving = server.clone();
        tokio::spawn(async move {
            let mut connection = 0;
            loop {
                let (socket, _) = listener.accept().await.unwrap();
                let server = serving.clone();
                tokio::spawn(async move {
                    let _ = server.serve_connection(socket, connection).await;
                    server.record_request(connection, "close".into(), Vec::new());
                });
                connection += 1;
            }
        });
        server
    }

    /// Builds the server's URL with default options, which require TLS.
    pub fn build_strict_url(&self) -> String {
        format!("mssql://app:{PASSWORD}@127.0.0.1:{}/shop", self.port)
    }

    pub fn build_url(&self) -> String {
        format!("{}?encrypt=DANGER_PLAINTEXT", self.build_strict_url())
    }

    /// Queues `response` for the next request that contains `text`.
    pub fn respond_once(&self, text: &'static str, response: Response) {
        self.responses.lock().push((text, response));
    }

    /// Returns the recorded requests that contain `text`.
    pub fn find_requests(&self, text: &str) -> Vec<Request> {
        self.requests.borrow().iter().filter(|sent| sent.text.contains(text)).cloned().collect()
    }

    /// Waits for a request that contains `text`.
    pub async fn wait_for_request(&self, text: &str) -> Request {
        self.wait_for_match(|request| request.text.contains(text)).await
    }

    /// Waits until the connection of `request` closes, and returns the later requests on that
    /// connection.
    pub async fn wait_for_later_requests(&self, request: &Request) -> Vec<String> {
        self.wait_for_match(|sent| sent.connection == request.connection && sent.text == "close")
            .await;
        let texts =
            self.find_requests("").into_iter().filter(|sent| sent.connection == request.connection);
        let later = texts.map(|sent| sent.text).skip_while(|text| *text != request.text).skip(1);
        later.filter(|text| text != "close").collect()
    }

    async fn wait_for_match(&self, predicate: impl Fn(&&Request) -> bool) -> Request {
        let find = |requests: &Vec<Request>| requests.iter().find(&predicate).cloned();
        find(&self.requests.subscribe().wait_for(|all| find(all).is_some()).await.unwrap()).unwrap()
    }

    fn record_request(&self, connection: usize, text: String, values: Vec<Cell>) {
        self.requests.send_modify(|all| all.push(Request { connection, text, values }));
    }

    async fn serve_connection(&self, mut socket: TcpStream, connection: usize) -> io::Result<()> {
        socket.set_nodelay(true)?;
        tds::receive_message(&mut socket).await?;
        tds::send_message(&mut socket, tds::REPLY, &tds::encode_prelogin(self.has_tls)).await?;
        loop {
            let (text, values) = match tds::receive_message(&mut socket).await? {
                (tds::PRELOGIN, _tls_hello) => {
                    tds::send_message(
                        &mut socket,
                        tds::PRELOGIN,
                        &tds::encode_untrusted_certificate(),
                    )
                    .await?;
                    continue;
                }
                (tds::LOGIN, login) => {
                    let fields = match tds::decode_access_token(&login) {
                        Some(token) => format!("token {token}"),
                        None => tds::decode_login(&login).join(" "),
                    };
                    (format!("login {fields}"), vec![])
                }
                (kind @ (tds::BATCH | tds::CALL), request) => tds::decode_request(kind, &request),
                (kind, _) => (format!("message {kind}"), vec![]),
            };
            let response = self.take_response(&text);
            self.record_request(connection, text, values);
            let tokens = match response {
                None => Vec::new(),
                Some(Response::Row(cells)) => tds::encode_row(&cells),
                Some(Response::Error(code, message)) => tds::encode_error(code, 14, message),
                Some(Response::Redirect(port)) => tds::encode_routing(port),
                Some(Response::After(token)) => {
                    // `peek` returns when the client disconnects, or sends data before the
                    // response.
                    token.run_until_cancelled(socket.peek(&mut [0])).await;
                    Vec::new()
                }
            };
            tds::send_message(&mut socket, tds::REPLY, &[tokens, tds::encode_done()].concat())
                .await?;
        }
    }

    fn take_response(&self, text: &str) -> Option<Response> {
        let mut responses = self.responses.lock();
        if let Some(index) = responses.iter().position(|(pattern, _)| text.contains(pattern)) {
            return Some(responses.remove(index).1);
        }
        let numbers = match text {
            // An INSERT affects all of its rows, and an UPDATE affects one.
            _ if text.contains("@@ROWCOUNT") => vec![text.matches("),(").count() as i64 + 1],
            _ if text.contains("SYSUTCDATETIME") => vec![chrono::Utc::now().timestamp_millis()],
            _ if text.contains("oldest_user") => vec![yyjob_core::SchemaVersion::CURRENT.0, 1],
            _ if text.contains("SELECT revision FROM") => vec![0],
            _ => return None,
        };
        Some(Response::Row(numbers.into_iter().map(|number| Cell::Big(Some(number))).collect()))
    }
}
