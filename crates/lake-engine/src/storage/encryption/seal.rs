//! Encrypts a Parquet file while it is being written.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lake_formats::parquet::explain;
use lake_spec::EncryptionKey;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder, WriterVersion};
use uuid::Uuid;

use super::{Cipher, MAGIC, OVERHEAD, random, thrift};
use crate::{Error, ErrorKind, Result};

/// The field of a page header that has the page's size.
const PAGE_SIZE: i64 = 3;

pub(crate) struct Sealer {
    pub(crate) key: EncryptionKey,
    cipher: Cipher,
    lake_id: Uuid,
    /// Plain bytes that are not a whole page yet, and their place in the plain file.
    waiting: Vec<u8>,
    position: usize,
    /// Where in the plain file each page so far began.
    pages: Vec<usize>,
}

impl Sealer {
    /// With a new key.
    pub(crate) fn new(lake_id: Uuid) -> Result<Self> {
        let key = EncryptionKey(BASE64_STANDARD.encode(random::<16>()?));
        Ok(Self {
            cipher: Cipher::new(&key)?,
            key,
            lake_id,
            waiting: Vec::new(),
            position: 0,
            pages: Vec::new(),
        })
    }

    /// The layout has no place for page indexes, and DuckDB fails on pages of version 2 in it.
    pub(crate) fn restrict(properties: WriterPropertiesBuilder) -> WriterPropertiesBuilder {
        properties
            .set_writer_version(WriterVersion::PARQUET_1_0)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
    }

    /// Takes the next plain bytes, of which none belongs to the footer, and returns the next encrypted ones.
    pub(crate) fn pages(&mut self, plain: Vec<u8>) -> Result<Vec<u8>> {
        self.waiting.extend(plain);
        let (mut rest, mut out) = (&self.waiting[..], Vec::new());
        if self.position == 0 && rest.split_off(..MAGIC.len()).is_some() {
            out.extend(MAGIC);
            self.position = MAGIC.len();
        }
        while let Some((header, page)) = first_page(rest).filter(|_| self.position > 0) {
            self.cipher.seal(header, &mut out)?;
            self.cipher.seal(page, &mut out)?;
            self.pages.push(self.position);
            self.position += header.len() + page.len();
            rest = &rest[header.len() + page.len()..];
        }
        self.waiting = rest.to_vec();
        Ok(out)
    }

    /// The same for the last bytes.
    pub(crate) fn finish(
        &mut self,
        mut plain: Vec<u8>,
        footer: &ParquetMetaData,
    ) -> Result<Vec<u8>> {
        let chunks = footer.row_groups().iter().flat_map(RowGroupMetaData::columns);
        let end = chunks
            .map(|chunk| chunk.byte_range())
            .map(|(start, length)| (start + length) as usize)
            .max();
        let end = end.unwrap_or(MAGIC.len());
        plain.truncate(end.saturating_sub(self.position + self.waiting.len()));
        let mut out = self.pages(plain)?;
        if self.position != end {
            return Err(Error::new(
                ErrorKind::Internal,
                "internal error: a file's pages do not end where its footer says",
            ));
        }
        let footer =
            self.moved_footer(footer).map_err(|error| explain(error, ErrorKind::Internal))?;
        // A struct that names AES-GCM, and has the lake's id.
        let (start, id) = (out.len(), self.lake_id.to_string());
        out.extend(
            [0x1C, 0x1C, 0, 0, 0x10 | thrift::BINARY, id.len() as u8]
                .into_iter()
                .chain(id.bytes())
                .chain([0]),
        );
        self.cipher.seal(&footer, &mut out)?;
        out.extend(((out.len() - start) as u32).to_le_bytes().iter().chain(MAGIC));
        Ok(out)
    }

    /// The bytes of the footer, with the places that the pages have when they are encrypted.
    fn moved_footer(&self, footer: &ParquetMetaData) -> Result<Vec<u8>, ParquetError> {
        let moved = |place: i64| {
            place
                + (2 * OVERHEAD * self.pages.partition_point(|page| (*page as i64) < place)) as i64
        };
        let chunk = |chunk: &ColumnChunkMetaData| {
            let start = chunk.byte_range().0.cast_signed();
            (chunk.clone().into_builder())
                .set_total_compressed_size(moved(start + chunk.compressed_size()) - moved(start))
                .set_data_page_offset(moved(chunk.data_page_offset()))
                .set_dictionary_page_offset(chunk.dictionary_page_offset().map(moved))
                .build()
        };
        let group = |group: &RowGroupMetaData| {
            let chunks = group.columns().iter().map(chunk).collect::<Result<_, _>>()?;
            let builder = group.clone().into_builder().set_column_metadata(chunks);
            group
                .file_offset()
                .map(moved)
                .into_iter()
                .fold(builder, |builder, place| builder.set_file_offset(place))
                .build()
        };
        let groups = footer.row_groups().iter().map(group).collect::<Result<_, _>>()?;
        let mut bytes = Vec::new();
        ParquetMetaDataWriter::new(
            &mut bytes,
            &ParquetMetaData::new(footer.file_metadata().clone(), groups),
        )
        .finish()?;
        // Less its length and the magic word.
        bytes.truncate(bytes.len().saturating_sub(8));
        Ok(bytes)
    }
}

/// The header and the body of the page at the start, if all of it is there.
fn first_page(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut rest = bytes;
    let (_, mut size) =
        thrift::take_struct(&mut rest)?.into_iter().find(|field| field.0 == PAGE_SIZE)?;
    Some((
        &bytes[..bytes.len() - rest.len()],
        rest.get(..usize::try_from(thrift::take_integer(&mut size)?).ok()?)?,
    ))
}
