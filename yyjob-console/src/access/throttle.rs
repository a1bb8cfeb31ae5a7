//! Throttles the attempts of a client that has sent many wrong credentials.
//!
//! A throttled attempt is delayed instead of rejected. That bounds the rate of guesses, and still
//! admits a correct credential from clients that cannot be told apart from the one that guesses.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    extract::ConnectInfo,
    http::{StatusCode, request::Parts},
};
use tokio::time::{Instant, sleep_until, timeout};

use crate::error::{ApiError, Result};

/// The number of failures after which a client is throttled.
const MAX_FREE_FAILURES: u32 = 10;
/// The minimum time between a throttled client's failure and its next attempt.
const FAILURE_DELAY: Duration = Duration::from_secs(1);
/// A client's failures are forgotten after this time without one.
const FAILURE_TTL: Duration = Duration::from_mins(15);
/// The maximum wait behind the other attempts of one client.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(15);
/// Further clients of one peer share a counter, because a peer can forge `X-Forwarded-For`.
const MAX_CLIENTS_PER_PEER: usize = 16;
/// Further clients share a counter, which bounds memory.
const MAX_CLIENTS: usize = 4096;

/// Identifies a client, as far as its request allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClientKey {
    /// The address of the connection, if the server supplies `ConnectInfo`.
    peer: Option<IpAddr>,
    /// The address that the nearest proxy appended to `X-Forwarded-For`.
    forwarded: Option<IpAddr>,
}

impl ClientKey {
    pub fn of(request: &Parts) -> Self {
        let peer = request.extensions.get::<ConnectInfo<SocketAddr>>().map(|info| info.0.ip());
        let header = request.headers.get_all("x-forwarded-for").into_iter().next_back();
        let forwarded = header.and_then(|value| {
            let text = value.to_str().ok()?.rsplit(',').next()?.trim();
            text.parse().ok().or_else(|| Some(text.parse::<SocketAddr>().ok()?.ip()))
        });
        Self { peer: peer.map(to_network), forwarded: forwarded.map(to_network) }
    }
}

/// Reduces an IPv6 address to its /64 prefix, all of which one host usually controls.
fn to_network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[derive(Default)]
struct Failures {
    count: u32,
    last_at: Option<Instant>,
}

impl Failures {
    fn is_expired(&self) -> bool {
        self.last_at.is_none_or(|last_at| last_at.elapsed() >= FAILURE_TTL)
    }
}

/// The lock is held during an attempt, so that concurrent guesses are counted one by one.
type FailureCounter = Arc<tokio::sync::Mutex<Failures>>;

/// The recent failures of each client, in this process.
#[derive(Default)]
pub struct Throttle(parking_lot::Mutex<HashMap<ClientKey, FailureCounter>>);

impl Throttle {
    /// Runs `verification` once `client` may make an attempt, and counts `None` as a failure. A
    /// throttled client's failure is returned as status 429.
    pub async fn run_attempt<T>(
        &self,
        client: ClientKey,
        verification: impl Future<Output = Result<Option<T>>>,
    ) -> Result<Option<T>> {
        let counter = self.get_counter(client);
        let mut failures =
            timeout(QUEUE_TIMEOUT, counter.lock()).await.map_err(|_| build_throttled_error())?;
        if failures.is_expired() {
            *failures = Failures::default();
        }
        let is_throttled = failures.count >= MAX_FREE_FAILURES;
        if is_throttled && let Some(last_at) = failures.last_at {
            sleep_until(last_at + FAILURE_DELAY).await;
        }
        if let Some(verified) = verification.await? {
            return Ok(Some(verified));
        }
        failures.count = failures.count.saturating_add(1);
        failures.last_at = Some(Instant::now());
        if failures.count == MAX_FREE_FAILURES {
            tracing::warn!(?client, "throttling a console client that sent wrong credentials");
        }
        if is_throttled { Err(build_throttled_error()) } else { Ok(None) }
    }

    fn get_counter(&self, mut client: ClientKey) -> FailureCounter {
        let mut counters = self.0.lock();
        if !counters.contains_key(&client) {
            counters.retain(|_, counter| {
                Arc::strong_count(counter) > 1
                    || counter.try_lock().is_ok_and(|failures| !failures.is_expired())
            });
            let peer_client_count = counters.keys().filter(|key| key.peer == client.peer).count();
            if counters.len() >= MAX_CLIENTS {
                client = ClientKey::default();
            } else if peer_client_count >= MAX_CLIENTS_PER_PEER {
                client.forwarded = None;
            }
        }
        counters.entry(client).or_default().clone()
    }
}

fn build_throttled_error() -> ApiError {
    ApiError::new(
        StatusCode::TOO_MANY_REQUESTS,
        "too many wrong credentials from this address; check the password or token, and retry",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_key(peer: u16, forwarded: u16) -> ClientKey {
        let to_address = |index: u16| Some(Ipv6Addr::from_bits(index.into()).into());
        ClientKey { peer: to_address(peer), forwarded: to_address(forwarded) }
    }

    #[test]
    fn forged_addresses_share_a_counter_and_memory_is_bounded() {
        let throttle = Throttle::default();
        let mut counters: Vec<_> =
            (0..100).map(|index| throttle.get_counter(build_key(0, index))).collect();
        assert_eq!(throttle.0.lock().len(), MAX_CLIENTS_PER_PEER + 1);
        counters.extend((1..4200).map(|index| throttle.get_counter(build_key(index, 0))));
        assert_eq!(throttle.0.lock().len(), MAX_CLIENTS + 1);
        drop(counters);
        throttle.get_counter(build_key(5000, 0));
        assert_eq!(throttle.0.lock().len(), 1);
    }

    #[test]
    fn key_has_the_last_forwarded_address_and_its_ipv6_prefix() {
        let read_key = |value: &'static str| {
            let (mut head, ()) = axum::http::Request::new(()).into_parts();
            head.headers.insert("x-forwarded-for", axum::http::HeaderValue::from_static(value));
            ClientKey::of(&head)
        };
        assert_eq!(read_key("192.0.2.9, 192.0.2.1"), read_key("192.0.2.1:4711"));
        assert_eq!(read_key("2001:db8::1"), read_key("2001:db8::2"));
        assert_ne!(read_key("::ffff:192.0.2.1"), read_key("::ffff:192.0.2.2"));
    }
}
