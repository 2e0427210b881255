use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::source::Source;

/// How many bytes of a long line are shown before the place, and from it on.
const CONTEXT: (usize, usize) = (40, 80);

/// Something wrong in a file. It displays as the message, the place and the line of text there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    file: String,
    message: String,
    help: Option<String>,
    warning: bool,
    place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    line: usize,
    column: usize,
    snippet: String,
    marked: Range<usize>,
}

impl Diagnostic {
    /// An error about a file as a whole.
    pub fn new(file: impl Into<String>, message: impl Into<String>) -> Self {
        Self(Box::new(Details { file: file.into(), message: message.into(), help: None, warning: false, place: None }))
    }

    pub(super) fn at(source: &Source, range: Range<usize>, message: impl Into<String>) -> Self {
        let text = &source.text;
        let offset = text.floor_char_boundary(range.start);
        let (line, column, extent) = source.locate(offset);
        let offset = offset.min(extent.end);
        let from = text.floor_char_boundary(offset.saturating_sub(CONTEXT.0)).max(extent.start);
        let to = text.floor_char_boundary(offset + CONTEXT.1).min(extent.end);
        let until = text.floor_char_boundary(range.end).clamp(offset, to);

        let mut snippet = String::from(if from > extent.start { "..." } else { "" });
        snippet += &printable(&text[from..offset]);
        let start = snippet.len();
        snippet += &printable(&text[offset..until]);
        let marked = start..snippet.len();
        snippet += &printable(&text[until..to]);
        snippet += if to < extent.end { "..." } else { "" };

        let mut diagnostic = Self::new(&source.name, message);
        diagnostic.0.place = Some(Place { line, column, snippet, marked });
        diagnostic
    }

    /// Adds a line that says what to do.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Makes it a warning instead of an error.
    #[must_use]
    pub fn warning(mut self) -> Self {
        self.0.warning = true;
        self
    }

    /// Whether it is only a warning.
    pub fn is_warning(&self) -> bool {
        self.0.warning
    }

    /// The file's name, as the user gave it.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line, from 1, unless it is about the whole file.
    pub fn line(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.line)
    }

    /// The column in characters, from 1, unless it is about the whole file.
    pub fn column(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.column)
    }

    /// The text of the line, shortened if it is long.
    pub fn snippet(&self) -> Option<&str> {
        self.0.place.as_ref().map(|place| place.snippet.as_str())
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The report for a terminal, starting with `error: ` or `warning: ` and with no final line end.
    pub fn render(&self, colour: bool) -> String {
        self.report(self.level(), if colour { Renderer::styled() } else { Renderer::plain() })
    }

    fn level(&self) -> Level<'static> {
        if self.0.warning { Level::WARNING } else { Level::ERROR }
    }

    fn report(&self, level: Level<'static>, renderer: Renderer) -> String {
        let Details { file, message, help, place, .. } = &*self.0;
        let (file, message) = (printable(file), printable(message));
        let help = help.iter().map(|help| Level::HELP.message(printable(help)));
        let Some(Place { line, column, snippet, marked }) = place else {
            return renderer.render(&[level.primary_title(format!("{file}: {message}")).elements(help)]);
        };
        let source = Snippet::source(snippet).path(&file).line_start(*line).fold(false);
        let source = source.annotation(AnnotationKind::Primary.span(marked.clone()));
        let report = renderer.render(&[level.primary_title(message).element(source).elements(help)]);
        // The renderer counts the column in the snippet, which may be cut from a long line or have escapes in it.
        let in_snippet = snippet[..marked.start].chars().count() + 1;
        report.replacen(&format!("{file}:{line}:{in_snippet}\n"), &format!("{file}:{line}:{column}\n"), 1)
    }
}

/// As [`Diagnostic::render`] without colour and without the leading `error: `, which callers add themselves.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report(self.level().no_name(), Renderer::plain()))
    }
}

impl std::error::Error for Diagnostic {}

/// Escapes what would steer a terminal or forge a line of output.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if character == '\t' {
            shown += "    ";
        } else if reorders || character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
