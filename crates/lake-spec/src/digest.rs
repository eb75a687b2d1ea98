//! SHA-256, of bytes as they pass.

use std::io::{self, Read, Write};

use ring::digest::{Context, SHA256, digest};

/// The SHA-256 of all that is written to it.
#[derive(Clone)]
pub struct Sha256(Context);

impl Default for Sha256 {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Sha256 {
    /// Adds bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// In lower-case hexadecimal, as `sha256sum` prints it.
    pub fn finish(self) -> String {
        let digest = self.0.finish();
        let halves = digest.as_ref().iter().flat_map(|byte| [byte >> 4, byte & 15]);
        halves.filter_map(|half| char::from_digit(half.into(), 16)).collect()
    }

    /// The 32 bytes of the digest of `bytes`.
    pub fn raw(bytes: &[u8]) -> [u8; 32] {
        digest(&SHA256, bytes).as_ref().first_chunk().copied().unwrap_or_default()
    }

    /// That of `bytes`, in hexadecimal.
    pub fn hex(bytes: impl AsRef<[u8]>) -> String {
        let mut digest = Self::default();
        digest.update(bytes.as_ref());
        digest.finish()
    }

    /// That of all that `reader` has.
    pub fn of(mut reader: impl Read) -> io::Result<String> {
        let mut digest = Self::default();
        io::copy(&mut io::BufReader::with_capacity(1 << 18, &mut reader), &mut digest)?;
        Ok(digest.finish())
    }
}

impl Write for Sha256 {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
