//! A file that can be read more than once, whatever it came as.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use lake_spec::{Error, ErrorKind, Result, Sha256};
use tempfile::TempPath;

#[derive(Debug)]
pub(crate) enum Input {
    Plain(PathBuf),
    /// What was at a URL.
    Fetched(TempPath),
    /// What was in a pipe or a gzip file, and the SHA-256 of the bytes as they came.
    Unpacked(TempPath, String),
}

impl Input {
    pub(crate) fn new(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, "there is no such file"),
            _ => error.into(),
        })?;
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            return Err(
                Error::invalid("it is a folder").hint("name the files in it, as in folder/*.csv")
            );
        }
        let mut reader = BufReader::new(file);
        let start = reader.fill_buf()?;
        if start.is_empty() {
            return Err(Error::invalid("the file is empty"));
        }
        let is_gzip = start.starts_with(&[0x1f, 0x8b]);
        if kind.is_file() && !is_gzip {
            return Ok(Self::Plain(path.to_owned()));
        }
        let (mut copy, mut digest) = (tempfile::NamedTempFile::new()?, Sha256::default());
        let mut reader = BufReader::new(Hashed(reader, &mut digest));
        if is_gzip {
            io::copy(&mut MultiGzDecoder::new(reader), &mut copy).map_err(|error| {
                match error.kind() {
                    io::ErrorKind::StorageFull => error.into(),
                    _ => Error::invalid(format!("the gzip file is damaged or cut short ({error})")),
                }
            })?;
        } else {
            io::copy(&mut reader, &mut copy)?;
        }
        Ok(Self::Unpacked(copy.into_temp_path(), digest.finish()))
    }

    pub(crate) fn open(&self) -> Result<File> {
        Ok(match self {
            Self::Plain(path) => File::open(path)?,
            Self::Fetched(path) | Self::Unpacked(path, _) => File::open(path)?,
        })
    }

    pub(crate) fn sha256(&self) -> Result<String> {
        match self {
            Self::Unpacked(_, digest) => Ok(digest.clone()),
            _ => Ok(Sha256::of(self.open()?)?),
        }
    }
}

/// A reader whose bytes are hashed on their way.
struct Hashed<'a, R>(R, &'a mut Sha256);

impl<R: Read> Read for Hashed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}
