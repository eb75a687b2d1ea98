//! Arrow's readers allocate whatever length a file states, and a damaged one would end the process.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use arrow_ipc::{Message, root_as_footer, root_as_message};

use crate::limits;

const CONTINUATION: [u8; 4] = [0xff; 4];
/// The footer's length, and the word `ARROW1`.
const TRAILER: u64 = 10;

/// Each method gives `None` for a length that the file cannot hold.
pub(super) struct Lengths {
    file: File,
    size: u64,
    /// What the compressed buffers so far say that they unpack to.
    unpacked: u64,
}

impl Lengths {
    pub(super) fn check(file: File, is_stream: bool, most: Option<u64>) -> lake_spec::Result<()> {
        let mut this = Self { size: file.metadata()?.len(), file, unpacked: 0 };
        let checked = if is_stream { this.stream() } else { this.blocks() };
        checked.ok_or_else(|| super::damaged("a length in it is wrong"))?;
        limits::check_unpacked(this.size, this.unpacked, most)
    }

    fn bytes(&mut self, start: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes =
            (start.checked_add(length)? <= self.size).then(|| vec![0; length as usize])?;
        self.file
            .seek(SeekFrom::Start(start))
            .and_then(|_| self.file.read_exact(&mut bytes))
            .ok()?;
        Some(bytes)
    }

    fn word<const N: usize>(&mut self, start: u64) -> Option<[u8; N]> {
        self.bytes(start, N as u64)?.try_into().ok()
    }

    /// Where the header of the message at `start` lies, and its length.
    fn header(&mut self, start: u64) -> Option<(u64, u64)> {
        let start = if self.word(start)? == CONTINUATION { start + 4 } else { start };
        Some((start + 4, u32::from_le_bytes(self.word(start)?).into()))
    }

    fn stream(&mut self) -> Option<()> {
        let mut next = 0;
        while let (start, length @ 1..) = self.header(next)? {
            let header = self.bytes(start, length)?;
            let message = root_as_message(&header).ok()?;
            self.buffers(message, start + length)?;
            next = (start + length).checked_add(message.bodyLength().try_into().ok()?)?;
        }
        Some(())
    }

    fn blocks(&mut self) -> Option<()> {
        let end = self.size.checked_sub(TRAILER)?;
        let length = u32::from_le_bytes(self.word(end)?).into();
        let bytes = self.bytes(end.checked_sub(length)?, length)?;
        let footer = root_as_footer(&bytes).ok()?;
        for block in [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten()
        {
            let offset = u64::try_from(block.offset()).ok()?;
            let body = offset + u64::try_from(block.metaDataLength()).ok()?;
            (body.checked_add(block.bodyLength().try_into().ok()?)? <= self.size).then_some(())?;
            let (start, _) = self.header(offset)?;
            let header = self.bytes(start, body.checked_sub(start)?)?;
            self.buffers(root_as_message(&header).ok()?, body)?;
        }
        Some(())
    }

    fn buffers(&mut self, message: Message, body: u64) -> Option<()> {
        let batch = message
            .header_as_record_batch()
            .or_else(|| message.header_as_dictionary_batch()?.data());
        let buffers =
            batch.filter(|batch| batch.compression().is_some()).and_then(|batch| batch.buffers());
        for buffer in buffers.into_iter().flatten().filter(|buffer| buffer.length() > 0) {
            let stated =
                i64::from_le_bytes(self.word(body.checked_add(buffer.offset().try_into().ok()?)?)?);
            self.unpacked = self.unpacked.saturating_add(stated.try_into().unwrap_or(0));
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int64Array, RecordBatch};
    use arrow_ipc::CompressionType;
    use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};

    use crate::ReadOptions;
    use crate::testing::read;

    #[test]
    fn no_stated_length_ends_the_process() {
        let batch =
            RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(vec![7; 99])) as _)])
                .unwrap();
        let options =
            IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD)).unwrap();
        let mut file =
            FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options.clone()).unwrap();
        let mut stream =
            StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
        file.write(&batch).and_then(|()| stream.write(&batch)).unwrap();
        for bytes in [file.into_inner().unwrap(), stream.into_inner().unwrap()] {
            assert_eq!(read("t.arrow", &bytes, &ReadOptions::default()).unwrap().1[99], "7");
            // The sixth byte of each number makes it terabytes.
            let refusals = (5..bytes.len()).step_by(8).filter(|place| {
                let mut damaged = bytes.clone();
                damaged[*place] = 0x7f;
                read("t.arrow", &damaged, &ReadOptions::default()).is_err()
            });
            assert!(refusals.count() > 3);
        }
    }
}
