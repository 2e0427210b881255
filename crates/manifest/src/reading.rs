//! From a file's bytes to its text.

use std::io::Read;
use std::path::Path;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use super::Diagnostic;
use super::source::{Encoding, Source};

/// Holds 10,000 objects as `kubectl get --show-managed-fields` prints them.
const MAX_FILE_BYTES: usize = 64 << 20;

impl Source {
    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.len() > MAX_FILE_BYTES {
            let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Diagnostic::new(name, message).with_help("split it into several files"));
        }
        let (text, read_as, malformed) = UTF_8.decode(bytes);
        let encoding = match read_as {
            _ if read_as == UTF_16LE => Encoding::Utf16Little,
            _ if read_as == UTF_16BE => Encoding::Utf16Big,
            _ if text.len() < bytes.len() => Encoding::Utf8WithMark,
            _ => Encoding::Utf8,
        };
        let source = Self::new(name, text.into_owned(), encoding);
        if malformed {
            let at = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let message = format!("the text is not valid {} from here on", read_as.name());
            return Err(Diagnostic::at(&source, at..at, message).with_help("save the file as UTF-8"));
        }
        Ok(source)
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
