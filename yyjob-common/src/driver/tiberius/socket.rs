//! Opens the TCP connection to a host that may have several addresses. An availability group's
//! listener has one in each subnet, and all but the primary's drop packets.

use std::{io, net::SocketAddr, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tiberius::Config;
use tokio::net::{TcpStream, lookup_host};

/// How long an attempt runs before the next address is tried too, as in RFC 8305.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

pub(super) async fn connect_socket(config: &Config) -> io::Result<TcpStream> {
    let addresses = lookup_host(config.get_addr()).await?.collect();
    let delay = if config.get_multi_subnet_failover() { Duration::ZERO } else { ATTEMPT_DELAY };
    let socket = race_addresses(addresses, delay).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// Starts an attempt after each `delay` or failure, and returns the first connection.
async fn race_addresses(addresses: Vec<SocketAddr>, delay: Duration) -> io::Result<TcpStream> {
    let mut addresses = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut last_error = io::Error::new(io::ErrorKind::NotFound, "the host has no address");
    loop {
        attempts.extend(addresses.next().map(TcpStream::connect));
        tokio::select! {
            result = attempts.next() => match result {
                Some(Ok(socket)) => return Ok(socket),
                Some(Err(error)) => last_error = error,
                None => return Err(last_error),
            },
            () = tokio::time::sleep(delay), if addresses.len() > 0 => {}
        }
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use tokio::net::TcpSocket;

    use super::*;

    fn bind_loopback() -> (TcpSocket, SocketAddr) {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        (socket, address)
    }

    #[tokio::test]
    async fn unresponsive_and_closed_addresses_are_passed_over() {
        // Linux drops the handshakes that a listener's backlog has no room for.
        let (socket, unresponsive) = bind_loopback();
        let _full_listener = socket.listen(0).unwrap();
        let _backlog_entry = TcpStream::connect(unresponsive).await.unwrap();
        let (_closed_socket, closed) = bind_loopback();
        let (socket, open) = bind_loopback();
        let _listener = socket.listen(8).unwrap();

        for delay in [Duration::ZERO, ATTEMPT_DELAY] {
            let socket = race_addresses(vec![unresponsive, closed, open], delay).await.unwrap();
            assert_eq!(socket.peer_addr().unwrap(), open);
        }
        let error = race_addresses(vec![closed, closed], ATTEMPT_DELAY).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    }
}
