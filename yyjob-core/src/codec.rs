//! Encodes job data at rest. The feature `encryption` adds `Keyring`, a codec that encrypts.

#[cfg(feature = "encryption")]
pub use yyjob_common::codec::Keyring;
pub use yyjob_common::{
    codec::{Codec, CodecError},
    model::KeyId,
};
