//! DuckDB's encrypted Parquet, which is not the standard kind.
//!
//! Each page header, each page and the footer is a module: a length, a nonce, and the AES-GCM
//! ciphertext with its tag. A page header gives the size of the plain page, and the footer gives
//! places in the encrypted file.

mod seal;
mod thrift;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lake_spec::EncryptionKey;
use ring::aead::{AES_128_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use uuid::Uuid;

pub(crate) use self::seal::Sealer;
use crate::{Error, ErrorKind, Result};

pub(super) const MAGIC: &[u8; 4] = b"PARE";
const TAG_LEN: usize = 16;
/// How much longer than its plain text a module is.
const OVERHEAD: usize = 4 + NONCE_LEN + TAG_LEN;
/// The field before the footer in which Parquet has room for notes on the key. We keep the lake's id there.
const KEY_METADATA: i64 = 2;

pub(super) struct Cipher(LessSafeKey);

pub(crate) fn key_bytes(key: &EncryptionKey) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(&key.0).ok()
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled
        .map(|()| bytes)
        .map_err(|_| Error::new(ErrorKind::Io, "the system gives no random numbers"))
}

fn damaged() -> Error {
    Error::corrupt(
        "it cannot be decrypted: the file is damaged, or the catalog has another file's key",
    )
}

impl Cipher {
    pub(super) fn new(key: &EncryptionKey) -> Result<Self> {
        let bytes = key_bytes(key).unwrap_or_default();
        let key =
            UnboundKey::new(if bytes.len() == 32 { &AES_256_GCM } else { &AES_128_GCM }, &bytes);
        key.map(|key| Self(LessSafeKey::new(key)))
            .map_err(|_| Error::corrupt("its key in the catalog is damaged"))
    }

    fn seal(&self, plain: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let too_large = || Error::unsupported("a page is too large to encrypt");
        let (length, nonce) =
            (u32::try_from(plain.len() + OVERHEAD - 4).map_err(|_| too_large())?, random()?);
        out.extend(length.to_le_bytes().into_iter().chain(nonce));
        let start = out.len();
        out.extend_from_slice(plain);
        let tag = self.0.seal_in_place_separate_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut out[start..],
        );
        out.extend_from_slice(tag.map_err(|_| too_large())?.as_ref());
        Ok(())
    }

    /// Takes a module from the start of `bytes`, and adds its plain text to `out`.
    fn open(&self, bytes: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
        let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
        let (nonce, sealed) = bytes.split_off(..length as usize)?.split_first_chunk()?;
        let start = out.len();
        out.extend_from_slice(sealed);
        let plain = self
            .0
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), &mut out[start..])
            .ok()?
            .len();
        out.truncate(start + plain);
        Some(())
    }

    /// A column chunk as plain Parquet of the same length, so that the footer's places hold.
    pub(super) fn open_chunk(&self, mut bytes: &[u8]) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(bytes.len());
        while !bytes.is_empty() {
            self.open(&mut bytes, &mut out).ok_or_else(damaged)?;
            // Before the byte that ends the header, a field that no reader knows takes up the slack.
            let end = out.pop();
            out.extend([thrift::BINARY, 120, 2 * OVERHEAD as u8 - 3]);
            out.extend([0; 2 * OVERHEAD - 3].into_iter().chain(end));
            self.open(&mut bytes, &mut out).ok_or_else(damaged)?;
        }
        Ok(out)
    }

    /// From what the file's last eight bytes give the length of.
    pub(super) fn open_footer(&self, mut tail: &[u8]) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        thrift::take_struct(&mut tail)
            .and_then(|_| self.open(&mut tail, &mut out))
            .ok_or_else(damaged)?;
        Ok(out)
    }
}

/// The lake that wrote a file, which must be known without the key: that of an orphan is lost.
pub(super) fn lake_id(mut tail: &[u8]) -> Option<Uuid> {
    let (_, mut note) =
        thrift::take_struct(&mut tail)?.into_iter().find(|field| field.0 == KEY_METADATA)?;
    Uuid::try_parse_ascii(thrift::take_binary(&mut note)?).ok()
}
