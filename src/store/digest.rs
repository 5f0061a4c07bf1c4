//! Hashes that are fit for file names.

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn digest(value: &(impl Serialize + ?Sized)) -> String {
    // Our keys hold only strings, numbers and lists, which always serialise.
    digest_bytes(&serde_json::to_vec(value).expect("a key serialises"))
}

pub fn digest_bytes(bytes: &[u8]) -> String {
    faster_hex::hex_string(&Sha256::digest(bytes)[..20])
}
