//! Sorts the digests of rows, in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

pub(super) type Digest = [u8; 32];
const SIZE: usize = size_of::<Digest>();

pub(super) struct Sorter {
    /// How many digests stay in memory.
    capacity: usize,
    held: Vec<Digest>,
    /// Holds sorted runs, one after the other.
    spilled: Option<File>,
    /// Counted in digests.
    runs: Vec<Range<u64>>,
}

/// What is left of a run: in the file, and the next few from there, last first.
struct Run(Range<u64>, Vec<Digest>);

impl Run {
    fn next(&mut self, mut file: &File, at_once: usize) -> io::Result<Option<Digest>> {
        let Self(rest, ready) = self;
        if ready.is_empty() {
            ready.resize((rest.end - rest.start).min(at_once as u64) as usize, [0; SIZE]);
            file.seek(SeekFrom::Start(rest.start * SIZE as u64))?;
            file.read_exact(ready.as_flattened_mut())?;
            rest.start += ready.len() as u64;
            ready.reverse();
        }
        Ok(ready.pop())
    }
}

impl Sorter {
    pub(super) fn new(bytes: usize) -> Self {
        Self { capacity: (bytes / SIZE).max(1), held: Vec::new(), spilled: None, runs: Vec::new() }
    }

    pub(super) fn count(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.end) + self.held.len() as u64
    }

    pub(super) fn add(&mut self, digests: Vec<Digest>) -> io::Result<()> {
        self.held.extend(digests);
        if self.held.len() >= self.capacity { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.spilled {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.held.sort_unstable();
        file.write_all(self.held.as_flattened())?;
        let end = self.count();
        self.runs.push(end - self.held.len() as u64..end);
        self.held.clear();
        Ok(())
    }

    /// Gives `take` the bytes of all, in order.
    pub(super) fn finish(mut self, mut take: impl FnMut(&[u8])) -> io::Result<()> {
        if self.spilled.is_some() {
            self.spill()?;
        }
        let Some(file) = self.spilled else {
            self.held.sort_unstable();
            take(self.held.as_flattened());
            return Ok(());
        };
        drop(self.held);
        let at_once = (self.capacity / self.runs.len()).max(16);
        let mut runs: Vec<_> = self.runs.into_iter().map(|run| Run(run, Vec::new())).collect();
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next(&file, at_once)?.map(|digest| Reverse((digest, index))));
        }
        while let Some(Reverse((digest, index))) = heads.pop() {
            take(&digest);
            heads.extend(runs[index].next(&file, at_once)?.map(|digest| Reverse((digest, index))));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_capacity_gives_the_order_of_a_plain_sort() {
        let digests: Vec<_> =
            (0..1000_u32).map(|n| lake_spec::Sha256::raw(&(n % 700).to_be_bytes())).collect();
        let mut expected = digests.clone();
        expected.sort_unstable();
        for capacity in [1, 7, 100, 1000, 5000] {
            let (mut sorter, mut bytes) = (Sorter::new(capacity * SIZE), Vec::<u8>::new());
            digests.chunks(10).for_each(|chunk| sorter.add(chunk.into()).unwrap());
            assert_eq!(sorter.count(), 1000);
            sorter.finish(|more| bytes.extend(more)).unwrap();
            assert_eq!(bytes, expected.as_flattened(), "{capacity}");
        }
    }
}
