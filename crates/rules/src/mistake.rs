//! What is wrong with a rules file, and where.

use crdhook_manifest::{Diagnostic, File};
use crdhook_schema::{FieldPath, nearest};

pub(super) type Result<T, E = Mistake> = std::result::Result<T, E>;

/// A place in a rules file.
#[derive(Clone, Debug)]
pub(super) struct At {
    pub(super) document: usize,
    pub(super) path: FieldPath,
}

#[derive(Debug)]
pub(super) struct Mistake {
    at: At,
    message: String,
    help: Option<String>,
}

impl At {
    pub(super) fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake { at: self.clone(), message: message.into(), help: None }
    }
}

impl Mistake {
    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Names the candidate that `written` most likely stands for, or else lists the candidates.
    pub(super) fn suggest<'a>(self, written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 16;
        let candidates: Vec<&str> = candidates.into_iter().collect();
        match nearest(written, candidates.iter().copied()) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if candidates.is_empty() => self,
            None if candidates.len() > LISTED => {
                self.help(format!("there are: {}, …", candidates[..LISTED].join(", ")))
            }
            None => self.help(format!("there are: {}", candidates.join(", "))),
        }
    }

    pub(super) fn in_file(self, file: &File) -> Diagnostic {
        let diagnostic = file.documents()[self.at.document].diagnostic(&self.at.path, self.message);
        match self.help {
            Some(help) => diagnostic.with_help(help),
            None => diagnostic,
        }
    }
}
