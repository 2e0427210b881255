//! A file's text, and finding lines and columns in it.

use std::ops::Range;
use std::sync::OnceLock;

/// Characters are counted ahead at this interval, so that a column is cheap even in a file of one line.
const STRIDE: usize = 1024;

#[derive(Debug)]
pub(super) struct Source {
    pub name: String,
    /// Without the byte order mark.
    pub text: String,
    /// The first bytes as they were read, and so the byte order mark to write back, if there was one.
    pub opening: Vec<u8>,
    index: OnceLock<Index>,
}

#[derive(Debug)]
struct Index {
    line_starts: Vec<usize>,
    characters_before_stride: Vec<usize>,
}

impl Source {
    pub fn new(name: String, text: String, opening: Vec<u8>) -> Self {
        Self { name, text, opening, index: OnceLock::new() }
    }

    /// The line and the column of an offset, both from 1, and the extent of that line without its line end.
    pub fn locate(&self, offset: usize) -> (usize, usize, Range<usize>) {
        let index = self.index.get_or_init(|| Index::new(self.text.as_bytes()));
        let line = index.line_starts.partition_point(|&start| start <= offset);
        let start = index.line_starts[line - 1];
        let next = index.line_starts.get(line).copied().unwrap_or(self.text.len());
        let end = start + self.text[start..next].trim_end_matches(['\r', '\n']).len();
        let characters_before = |offset: usize| {
            let stride = offset / STRIDE;
            index.characters_before_stride[stride] + characters(&self.text.as_bytes()[stride * STRIDE..offset])
        };
        (line, characters_before(offset) - characters_before(start) + 1, start..end)
    }
}

impl Index {
    fn new(bytes: &[u8]) -> Self {
        let ends_line = |at: usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
        let mut line_starts = vec![0];
        line_starts.extend((0..bytes.len()).filter(|&at| ends_line(at)).map(|at| at + 1));
        let mut characters_before_stride = vec![0];
        let mut total = 0;
        for stride in bytes.chunks(STRIDE) {
            total += characters(stride);
            characters_before_stride.push(total);
        }
        Self { line_starts, characters_before_stride }
    }
}

fn characters(utf8: &[u8]) -> usize {
    utf8.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}
