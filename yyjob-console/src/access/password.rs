//! Hashes passwords with Argon2id, and API tokens with SHA-256.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use yyjob_core::{Error, Result};

const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 10..=256;

/// Each hash takes 19 MiB and a thread, so the number that run at once is bounded.
static HASH_PERMITS: Semaphore = Semaphore::const_new(2);

/// Validates `password`, and returns its salted hash in the PHC format.
pub async fn hash_password(password: &str) -> Result<String> {
    let char_count = password.chars().count();
    if !PASSWORD_CHARS.contains(&char_count) {
        let (min, max) = PASSWORD_CHARS.into_inner();
        return Err(Error::Invalid(format!(
            "`password` has {char_count} characters; use {min} to {max}"
        )));
    }
    let password = password.to_owned();
    let hash = run_hasher(move |argon2| {
        argon2.hash_password(password.as_bytes()).ok().map(|hash| hash.to_string())
    });
    hash.await.ok_or_else(|| Error::Config("the operating system supplied no random salt".into()))
}

/// Whether `password` matches `hash`. Takes as long without a `hash`, so that the response time
/// does not show which users exist.
pub async fn verify_password(password: &str, hash: Option<&str>) -> bool {
    let password = password.to_owned();
    let hash = hash.and_then(|hash| PasswordHash::new(hash).ok());
    let verification = run_hasher(move |argon2| match hash {
        Some(hash) => argon2.verify_password(password.as_bytes(), &hash).ok(),
        None => {
            let _ = std::hint::black_box(argon2.hash_password(password.as_bytes()));
            None
        }
    });
    verification.await.is_some()
}

async fn run_hasher<T: Send + 'static>(
    operation: impl FnOnce(Argon2<'static>) -> Option<T> + Send + 'static,
) -> Option<T> {
    let permit = HASH_PERMITS.acquire().await.ok()?;
    let task = tokio::task::spawn_blocking(move || {
        // Held by the task, which continues if the request is cancelled.
        let _permit = permit;
        operation(Argon2::default())
    });
    task.await.ok()?
}

/// Hashes a random `token`, which cannot be guessed and so needs no slow hash.
pub fn hash_token(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}
