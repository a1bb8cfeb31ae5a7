//! A loopback TCP proxy between a node and its database server, which injects network faults.

use std::{io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::oneshot,
};
use tokio_util::sync::{CancellationToken, DropGuard};

/// A fault that is injected into a commit. The proxy then closes that connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkFault {
    /// The server never receives the COMMIT.
    RequestLost,
    /// `RequestLost`, followed by an outage that lasts until [`Proxy::end_outage`].
    RequestLostInOutage,
    /// The server commits, but the client never receives the reply.
    ReplyLost,
    /// `ReplyLost`, followed by an outage that lasts until [`Proxy::end_outage`].
    ReplyLostInOutage,
}

/// Closes its connections on drop.
pub struct Proxy {
    /// The database URL through the proxy, with TLS disabled.
    pub url: String,
    state: Arc<Mutex<ProxyState>>,
    _shutdown_guard: DropGuard,
}

/// Each token applies to the connections that are open, and is replaced when it is cancelled.
#[derive(Default)]
struct ProxyState {
    close_token: CancellationToken,
    blackhole_token: CancellationToken,
    is_in_outage: bool,
    trigger: Option<FaultTrigger>,
    bytes_per_second: Option<u32>,
    request_count: usize,
}

struct FaultTrigger {
    /// `None` blocks the request that contains `marker`.
    fault: Option<NetworkFault>,
    marker: String,
    fired: oneshot::Sender<()>,
}

impl Proxy {
    pub async fn start(url: &str) -> Self {
        let mut url = url::Url::parse(url).unwrap();
        let server = format!("{}:{}", url.host_str().unwrap(), url.port().expect("the URL's port"));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        url.set_query(Some(match url.scheme() {
            "postgres" | "postgresql" => "sslmode=disable",
            "mssql" => "encrypt=DANGER_PLAINTEXT",
            _ => "ssl-mode=disabled",
        }));

        let (state, shutdown) = (Arc::<Mutex<ProxyState>>::default(), CancellationToken::new());
        let serving = accept_connections(listener, server, state.clone(), shutdown.clone());
        tokio::spawn(shutdown.clone().run_until_cancelled_owned(serving));
        Self { url: url.into(), state, _shutdown_guard: shutdown.drop_guard() }
    }

    /// Closes the open connections. New connections are unaffected.
    pub fn close_connections(&self) {
        std::mem::take(&mut self.state.lock().close_token).cancel();
    }

    /// Stops forwarding on the open connections without closing them. New ones are unaffected.
    pub fn blackhole_connections(&self) {
        std::mem::take(&mut self.state.lock().blackhole_token).cancel();
    }

    /// Closes the open connections, and every new one until [`Proxy::end_outage`].
    pub fn start_outage(&self) {
        self.state.lock().start_outage();
    }

    pub fn end_outage(&self) {
        self.state.lock().is_in_outage = false;
    }

    /// Limits the bandwidth of each connection. `None` removes the limit.
    pub fn limit_bandwidth(&self, bytes_per_second: impl Into<Option<u32>>) {
        self.state.lock().bytes_per_second = bytes_per_second.into();
    }

    /// Returns the number of round trips so far. A request counts once, however many packets it has.
    pub fn count_requests(&self) -> usize {
        self.state.lock().request_count
    }

    /// Injects `fault` into the next commit of a transaction that has sent `marker`, which may be
    /// empty. A prepared statement's text is sent only once, so prefer a parameter value as
    /// `marker`.
    ///
    /// The trigger is armed by this call. The future resolves when it fires.
    pub fn fail_next_commit(
        &self,
        fault: NetworkFault,
        marker: &str,
    ) -> impl Future<Output = ()> + use<> {
        self.set_trigger(Some(fault), marker)
    }

    /// Blocks the next request that contains `marker`, until its client disconnects.
    pub fn block_request(&self, marker: &str) -> impl Future<Output = ()> + use<> {
        self.set_trigger(None, marker)
    }

    fn set_trigger(
        &self,
        fault: Option<NetworkFault>,
        marker: &str,
    ) -> impl Future<Output = ()> + use<> {
        let (fired, has_fired) = oneshot::channel();
        self.state.lock().trigger = Some(FaultTrigger { fault, marker: marker.into(), fired });
        async { has_fired.await.unwrap() }
    }
}

impl ProxyState {
    fn start_outage(&mut self) {
        self.is_in_outage = true;
        std::mem::take(&mut self.close_token).cancel();
    }
}

async fn accept_connections(
    listener: TcpListener,
    server: String,
    state: Arc<Mutex<ProxyState>>,
    shutdown: CancellationToken,
) {
    while let Ok((client, _)) = listener.accept().await {
        let current = state.lock();
        if !current.is_in_outage {
            let relay_connection = relay_connection(
                client,
                server.clone(),
                state.clone(),
                current.blackhole_token.clone(),
            );
            let relay_connection =
                current.close_token.clone().run_until_cancelled_owned(relay_connection);
            tokio::spawn(shutdown.clone().run_until_cancelled_owned(relay_connection));
        }
    }
}

async fn relay_connection(
    mut client: TcpStream,
    server: String,
    state: Arc<Mutex<ProxyState>>,
    blackhole_token: CancellationToken,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut is_marked = false;
    let mut is_awaiting_reply = false;
    loop {
        tokio::select! {
            biased;
            () = blackhole_token.cancelled() => std::future::pending().await,
            read = server.read(&mut reply) => {
                let reply = get_filled(&reply, read?)?;
                is_awaiting_reply = false;
                delay_transfer(&state, reply).await;
                client.write_all(reply).await?;
            }
            read = client.read(&mut request) => {
                let request = get_filled(&request, read?)?;
                state.lock().request_count += usize::from(!is_awaiting_reply);
                is_awaiting_reply = true;
                delay_transfer(&state, request).await;
                let trigger = state.lock().trigger.take_if(|trigger| trigger.should_fire(request, &mut is_marked));
                match trigger {
                    Some(FaultTrigger { fault: None, fired, .. }) => {
                        let _ = fired.send(());
                        return tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop);
                    }
                    Some(trigger) => return trigger.fire(request, server, &state).await,
                    None => server.write_all(request).await?,
                }
            }
        }
    }
}

async fn delay_transfer(state: &Mutex<ProxyState>, bytes: &[u8]) {
    let Some(bytes_per_second) = state.lock().bytes_per_second else { return };
    tokio::time::sleep(Duration::from_secs(bytes.len() as u64) / bytes_per_second).await;
}

fn get_filled(buffer: &[u8], length: usize) -> io::Result<&[u8]> {
    if length == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(&buffer[..length]) }
}

impl FaultTrigger {
    fn should_fire(&self, request: &[u8], is_marked: &mut bool) -> bool {
        // Removing NUL bytes turns ASCII in the UTF-16 of TDS into plain ASCII.
        let text = String::from_utf8_lossy(request).replace('\0', "");
        *is_marked |= text.contains(&self.marker);
        let is_commit = text.replace("COMMITTED", "").contains("COMMIT") || is_tds_commit(request);
        (is_commit || self.fault.is_none()) && std::mem::take(is_marked)
    }

    async fn fire(
        self,
        commit: &[u8],
        mut server: TcpStream,
        state: &Mutex<ProxyState>,
    ) -> io::Result<()> {
        if matches!(self.fault, Some(NetworkFault::ReplyLost | NetworkFault::ReplyLostInOutage)) {
            server.write_all(commit).await?;
            server.read_u8().await?;
            // Other statements may precede the COMMIT, and a reset connection would abort them.
            server.shutdown().await?;
            let mut sink = tokio::io::sink();
            let drain = tokio::io::copy(&mut server, &mut sink);
            let _ = tokio::time::timeout(Duration::from_secs(1), drain).await;
        }
        if matches!(
            self.fault,
            Some(NetworkFault::RequestLostInOutage | NetworkFault::ReplyLostInOutage)
        ) {
            state.lock().start_outage();
        }
        let _ = self.fired.send(());
        Ok(())
    }
}

/// TDS can also commit by a transaction manager request, whose kind follows its headers.
fn is_tds_commit(request: &[u8]) -> bool {
    const TRANSACTION_MANAGER: u8 = 0x0E;
    const TM_COMMIT_XACT: u8 = 7;
    const PACKET_HEADER: usize = 8;
    let kind = || request.get(PACKET_HEADER + usize::from(*request.get(PACKET_HEADER)?));
    request.starts_with(&[TRANSACTION_MANAGER, 1]) && kind() == Some(&TM_COMMIT_XACT)
}
