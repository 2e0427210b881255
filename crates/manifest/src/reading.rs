//! From a file's bytes to its text, and back.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Diagnostic;
use super::source::Source;

/// Holds 10,000 objects as `kubectl get --show-managed-fields` prints them.
const MAX_FILE_BYTES: usize = 64 << 20;

const BYTE_ORDER_MARK: &str = "\u{FEFF}";

impl Source {
    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.len() > MAX_FILE_BYTES {
            let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Diagnostic::new(name, message).with_help("split it into several files"));
        }
        let (text, read_as, malformed) = UTF_8.decode(bytes);
        let source = Self::new(name, text.into_owned(), bytes.iter().copied().take(BYTE_ORDER_MARK.len()).collect());
        if malformed {
            let at = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let message = format!("the text is not valid {} from here on", read_as.name());
            return Err(Diagnostic::at(&source, at..at, message).with_help("save the file as UTF-8"));
        }
        Ok(source)
    }

    /// A text in this file's encoding. encoding_rs writes no UTF-16.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let units = BYTE_ORDER_MARK.encode_utf16().chain(text.encode_utf16());
        match Encoding::for_bom(&self.opening) {
            Some((encoding, _)) if encoding == UTF_16LE => units.flat_map(u16::to_le_bytes).collect(),
            Some((encoding, _)) if encoding == UTF_16BE => units.flat_map(u16::to_be_bytes).collect(),
            Some(_) => [BYTE_ORDER_MARK, text].concat().into(),
            None => text.into(),
        }
    }

    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let limit = MAX_FILE_BYTES as u64 + 1;
        let mut bytes = Vec::new();
        let (name, outcome) = if path == Path::new("-") {
            ("<stdin>".to_owned(), std::io::stdin().lock().take(limit).read_to_end(&mut bytes))
        } else {
            let outcome = std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
            (path.display().to_string(), outcome)
        };
        outcome.map_err(|error| Diagnostic::new(&name, format!("cannot be read: {error}")))?;
        Self::decode(name, &bytes)
    }
}
