//! A file that can be read more than once, whatever it came as.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use lake_spec::{Error, ErrorKind, Result, Sha256};
use tempfile::TempPath;

use crate::format::Packing;
use crate::{Request, limits};

/// Enough to tell a format by.
const START_BYTES: u64 = 256;

/// How far one pass over a file has come.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Stage {
    pub task: &'static str,
    pub done: u64,
    pub total: u64,
    pub is_over: bool,
}

/// Is told of each [`Stage`].
pub type Watcher = Arc<dyn Fn(Stage) + Send + Sync>;

/// Reports on one pass, until it is dropped.
pub(crate) struct Meter(Option<Watcher>, Stage);

impl Meter {
    pub(crate) fn advance(&mut self, more: u64) {
        self.1.done += more;
        self.0.iter().for_each(|watcher| watcher(self.1));
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.1.is_over = true;
        self.advance(0);
    }
}

/// A reader whose progress is reported.
pub(crate) struct Metered<R>(pub(crate) R, pub(crate) Meter);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.advance(*count as u64))
    }
}

#[derive(Clone)]
pub(crate) struct Input {
    path: PathBuf,
    /// Keeps a temporary file for as long as it may be read.
    _copy: Option<Arc<TempPath>>,
    /// That of the bytes as they came, if those are not the file's.
    sha256: Option<String>,
    watcher: Option<Watcher>,
}

impl Input {
    /// `name` is that of which `path` is a copy, or `path` itself.
    pub(crate) fn new(name: &Path, copy: Option<TempPath>, request: &Request) -> Result<Self> {
        let path = copy.as_deref().unwrap_or(name).to_owned();
        let this = Self {
            path,
            _copy: copy.map(Arc::new),
            sha256: None,
            watcher: request.watcher.clone(),
        };
        let (mut source, size): (Box<dyn Read>, _) = if name == "-" {
            (Box::new(io::stdin()), None)
        } else {
            let file = File::open(&this.path).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, "there is no such file"),
                _ => error.into(),
            })?;
            let facts = file.metadata()?;
            if facts.is_dir() {
                return Err(Error::invalid("it is a folder")
                    .hint("name the files in it, as in folder/*.csv"));
            }
            (Box::new(file), facts.is_file().then_some(facts.len()))
        };
        let mut start = Vec::new();
        source.by_ref().take(4).read_to_end(&mut start)?;
        let packing = Packing::proved_by(&start, name);
        let this = match size {
            Some(_) if packing.is_none() => this,
            _ => this.unpack(start.chain(source), packing, size, request.options.max_unpacked)?,
        };
        if this.len()? == 0 { Err(Error::invalid("the file is empty")) } else { Ok(this) }
    }

    fn unpack(
        &self,
        source: impl Read,
        packing: Option<Packing>,
        size: Option<u64>,
        most: Option<u64>,
    ) -> Result<Self> {
        let (mut copy, mut digest, packed) =
            (tempfile::NamedTempFile::new()?, Sha256::default(), Cell::new(0));
        let meter = Meter(
            self.watcher.clone().filter(|_| size.is_some()),
            Stage { task: "Unpack", done: 0, total: size.unwrap_or(0), is_over: false },
        );
        let mut source =
            BufReader::with_capacity(1 << 16, Hashed(Metered(source, meter), &mut digest, &packed));
        let mut unpacked: Box<dyn Read> = match packing {
            Some(Packing::Gzip) => Box::new(MultiGzDecoder::new(&mut source)),
            Some(Packing::Zlib) => Box::new(ZlibDecoder::new(&mut source)),
            Some(Packing::Zstd) => Box::new(zstd::Decoder::with_buffer(&mut source)?),
            None => Box::new(&mut source),
        };
        let (mut buffer, mut written) = (vec![0; 1 << 18], 0);
        loop {
            let count = match unpacked.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if packing.is_none() => return Err(error.into()),
                Err(error) => {
                    return Err(Error::invalid(format!(
                        "the packed file is damaged or cut short ({error})"
                    )));
                }
            };
            written += count as u64;
            limits::check_unpacked(packed.get(), written, most.filter(|_| packing.is_some()))?;
            copy.write_all(&buffer[..count])?;
        }
        drop(unpacked);
        if !source.fill_buf()?.is_empty() {
            return Err(Error::invalid("the packed file is damaged: it goes on after its end"));
        }
        drop(source);
        Ok(Self { sha256: Some(digest.finish()), ..self.beside(copy.into_temp_path()) })
    }

    /// A temporary file that was made of this one.
    pub(crate) fn beside(&self, copy: TempPath) -> Self {
        Self {
            path: copy.to_path_buf(),
            _copy: Some(Arc::new(copy)),
            sha256: None,
            watcher: self.watcher.clone(),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn open(&self) -> Result<File> {
        Ok(File::open(&self.path)?)
    }

    pub(crate) fn len(&self) -> Result<u64> {
        Ok(self.path.metadata()?.len())
    }

    pub(crate) fn start(&self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.open()?.take(START_BYTES).read_to_end(&mut start)?;
        Ok(start)
    }

    pub(crate) fn meter(&self, task: &'static str, total: u64) -> Meter {
        Meter(self.watcher.clone(), Stage { task, done: 0, total, is_over: false })
    }

    /// For a pass over all of it.
    pub(crate) fn open_metered(&self, task: &'static str) -> Result<Metered<File>> {
        Ok(Metered(self.open()?, self.meter(task, self.len()?)))
    }

    pub(crate) fn sha256(&self) -> Result<String> {
        self.sha256.clone().map_or_else(|| Ok(Sha256::of(self.open()?)?), Ok)
    }
}

/// A reader whose bytes are hashed and counted on their way.
struct Hashed<'a, R>(R, &'a mut Sha256, &'a Cell<u64>);

impl<R: Read> Read for Hashed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        self.2.set(self.2.get() + count as u64);
        Ok(count)
    }
}

impl<R: Seek> Seek for Metered<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
