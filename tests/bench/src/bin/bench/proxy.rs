//! A loopback TCP proxy that delays each request, and counts round trips.
//!
//! It uses threads, because tokio's timers would round a delay of 1 ms up to 2 ms.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

const BUFFER_BYTES: usize = 256 << 10;

/// Serves until the process exits.
#[derive(Clone)]
pub struct Proxy {
    /// The database URL through the proxy.
    pub url: String,
    round_trip_count: Arc<AtomicU64>,
}

impl Proxy {
    pub fn start(url: &str, delay: Duration) -> Result<Self> {
        let mut url = url::Url::parse(url)?;
        let server = *url.socket_addrs(|| None)?.first().context("the URL has no address")?;
        let listener = TcpListener::bind((server.ip(), 0))?;
        url.set_port(Some(listener.local_addr()?.port())).ok().context("the URL has no host")?;
        let proxy = Self { url: url.into(), round_trip_count: Arc::default() };
        let round_trip_count = proxy.round_trip_count.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Err(error) =
                    forward_connection(client, server, delay, round_trip_count.clone())
                {
                    eprintln!("the proxy cannot connect to {server}: {error}");
                }
            }
        });
        Ok(proxy)
    }

    /// Returns the number of requests so far that followed a reply on their connection.
    pub fn count_round_trips(&self) -> u64 {
        self.round_trip_count.load(SeqCst)
    }
}

fn forward_connection(
    mut client: TcpStream,
    server: SocketAddr,
    delay: Duration,
    round_trip_count: Arc<AtomicU64>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut client_writer, mut server_writer) = (client.try_clone()?, server.try_clone()?);
    let has_replied = Arc::new(AtomicBool::new(true));
    let (request_sender, requests) = mpsc::channel::<(Instant, Vec<u8>)>();

    let is_new_request = has_replied.clone();
    thread::spawn(move || {
        read_chunks(&mut client, |bytes| {
            round_trip_count.fetch_add(is_new_request.swap(false, SeqCst).into(), SeqCst);
            request_sender.send((Instant::now() + delay, bytes.into())).map_err(io::Error::other)
        })
    });
    thread::spawn(move || {
        for (due_at, bytes) in requests {
            thread::sleep(due_at.saturating_duration_since(Instant::now()));
            server_writer.write_all(&bytes)?;
        }
        server_writer.shutdown(Shutdown::Write)
    });
    thread::spawn(move || {
        let result = read_chunks(&mut server, |bytes| {
            has_replied.store(true, SeqCst);
            client_writer.write_all(bytes)
        });
        result.and(client_writer.shutdown(Shutdown::Both))
    });
    Ok(())
}

fn read_chunks(
    stream: &mut TcpStream,
    mut on_chunk: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    while let length @ 1.. = stream.read(&mut buffer)? {
        on_chunk(&buffer[..length])?;
    }
    Ok(())
}
