//! SHA-256, of bytes as they pass.

use std::io::{self, Read, Write};

use ring::digest::{Context, SHA256};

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
        self.0.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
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

/// A reader whose bytes are hashed on their way.
pub(crate) struct Hashed<'a, R>(pub(crate) R, pub(crate) &'a mut Sha256);

impl<R: Read> Read for Hashed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}
