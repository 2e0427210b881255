//! A file's text: decoding it, and finding lines and columns in it.

use std::ops::Range;
use std::sync::OnceLock;

use super::Diagnostic;

/// Holds 10,000 objects as `kubectl get --show-managed-fields` prints them.
pub(super) const MAX_FILE_BYTES: usize = 64 << 20;

/// Characters are counted ahead at this interval, so that a column is cheap even in a file of one line.
const STRIDE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16Little,
    Utf16Big,
}

#[derive(Debug)]
pub(super) struct Source {
    pub name: String,
    /// Without the byte order mark.
    pub text: String,
    pub encoding: Encoding,
    index: OnceLock<Index>,
}

#[derive(Debug)]
struct Index {
    line_starts: Vec<usize>,
    characters_before_stride: Vec<usize>,
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let units = || "\u{FEFF}".encode_utf16().chain(text.encode_utf16());
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8WithMark => format!("\u{FEFF}{text}").into(),
            Self::Utf16Little => units().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Big => units().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

impl Source {
    pub fn new(name: String, text: String, encoding: Encoding) -> Self {
        Self { name, text, encoding, index: OnceLock::new() }
    }

    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, Diagnostic> {
        const SAVE: &str = "save the file as UTF-8";
        if bytes.len() > MAX_FILE_BYTES {
            let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Diagnostic::new(name, message).with_help("split it into several files"));
        }
        let (encoding, decoded) = match bytes {
            [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
                return Err(Diagnostic::new(name, "the file is UTF-32, which kubectl cannot read").with_help(SAVE));
            }
            [0, 1..=127, 0, 1..=127, ..] | [1..=127, 0, 1..=127, 0, ..] => {
                let message = "the file looks like UTF-16 without a byte order mark, which kubectl cannot read";
                return Err(Diagnostic::new(name, message).with_help(SAVE));
            }
            [0xFF, 0xFE, rest @ ..] => (Encoding::Utf16Little, utf16(rest, u16::from_le_bytes)),
            [0xFE, 0xFF, rest @ ..] => (Encoding::Utf16Big, utf16(rest, u16::from_be_bytes)),
            [0xEF, 0xBB, 0xBF, rest @ ..] => (Encoding::Utf8WithMark, utf8(rest)),
            _ => (Encoding::Utf8, utf8(bytes)),
        };
        match decoded {
            Ok(text) => Ok(Self::new(name, text, encoding)),
            Err(readable) => {
                let message = match encoding {
                    Encoding::Utf8 | Encoding::Utf8WithMark => "the text is not valid UTF-8 from here on",
                    Encoding::Utf16Little | Encoding::Utf16Big => "the text is not valid UTF-16 from here on",
                };
                let end = readable.len();
                Err(Diagnostic::at(&Self::new(name, readable, encoding), end..end, message).with_help(SAVE))
            }
        }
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

/// The text, or as much of it as is readable.
fn utf8(bytes: &[u8]) -> Result<String, String> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text.to_owned()),
        Err(error) => Err(String::from_utf8_lossy(&bytes[..error.valid_up_to()]).into_owned()),
    }
}

/// The text, or as much of it as is readable.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        match character {
            Ok(character) => text.push(character),
            Err(_) => return Err(text),
        }
    }
    if rest.is_empty() { Ok(text) } else { Err(text) }
}
