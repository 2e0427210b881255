//! Regular expressions as Go reads them, which is how the API server reads `pattern` and CEL's `matches`.

mod alphabet;
mod refusals;
mod syntax;

use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::hir::Hir;

use self::alphabet::Alphabet;
pub(crate) use self::alphabet::Classes;
pub use self::syntax::translate;

/// Go's own limit on a compiled pattern.
const SIZE_LIMIT: usize = 128 << 20;

/// A compiled pattern.
#[derive(Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    alphabet: Alphabet,
    source: String,
    /// The length of its source, by which the API server prices a match.
    #[cfg(feature = "cel")]
    pub length: usize,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// Why a pattern cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("{}", .0.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))]
    Syntax(#[source] Box<regex_syntax::Error>),
    #[error("{0}")]
    NotInGo(&'static str),
    #[error("it is too large")]
    TooLarge(#[source] Box<regex_automata::meta::BuildError>),
}

impl Pattern {
    /// Compiles a pattern written in Go's syntax.
    pub fn compile(source: &str) -> Result<Self, PatternError> {
        let tree = parse(source)?;
        let alphabet = Alphabet::of(&tree);
        let config = Regex::config().nfa_size_limit(Some(SIZE_LIMIT)).which_captures(WhichCaptures::Implicit);
        let regex = Regex::builder().configure(config).build_from_hir(&alphabet.narrow(&tree));
        Ok(Self {
            regex: regex.map_err(|error| PatternError::TooLarge(error.into()))?,
            alphabet,
            source: source.into(),
            #[cfg(feature = "cel")]
            length: source.chars().count(),
        })
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(&*self.alphabet.spell(text))
    }

    /// Gives `read` the parts of `text` that match, in order.
    #[cfg(any(test, feature = "cel"))]
    pub fn with_matches<'t, R>(&self, text: &'t str, read: impl FnOnce(&mut dyn Iterator<Item = &'t str>) -> R) -> R {
        let spelt = self.alphabet.spell(text);
        // The two texts have the same number of characters, but not of bytes.
        let mut offsets = spelt.char_indices().zip(text.char_indices()).peekable();
        let mut in_text = |offset: usize| {
            while offsets.next_if(|((passed, _), _)| *passed < offset).is_some() {}
            offsets.peek().map_or(text.len(), |(_, (offset, _))| *offset)
        };
        read(&mut self.regex.find_iter(&*spelt).map(|found| &text[in_text(found.start())..in_text(found.end())]))
    }
}

pub(crate) fn parse(source: &str) -> Result<Hir, PatternError> {
    let translated = translate(source);
    refusals::of(&translated).map_or(Ok(()), |why| Err(PatternError::NotInGo(why)))?;
    regex_syntax::parse(&translated).map_err(|error| PatternError::Syntax(error.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        for (pattern, matching, other) in [
            (r"^\d+$", "12", "١٢"),
            (r"^[\w-.]+$", "a-b.c", "é"),
            (r"^\s$", " ", "\u{a0}"),
            (r"^a\b", "aé", "ab"),
            (r"^{{.*}}$", "{{x}}", "{x}"),
            (r"^a{,2}b{2}$", "a{,2}bb", "aabb"),
            (r"^[[a]+$", "[a", "]"),
            (r"^[]a]+$", "]a", "["),
            (r"^[a&&b~~]+$", "a&~", "c"),
            (r"^[+--]+$", "+,-", "a"),
            (r"^[[:alpha:]]\p{^L}\x41\101$", "a1AA", "aaAA"),
            (r"^\<\Qa.b\E\>\/\_$", "<a.b>/_", "<axb>/_"),
            (r"^(?P<1>a)(?P<n>b)(?<n>c)$", "abc", "ab"),
            (r"^(?)(?ii)a(?i-i:b)$", "Ab", "AB"),
            (r"^a{01}$", "a{01}", "a"),
            (r"^[^\x{D800}-\x{DFFF}\p{Cs}][a-\x{D800}]\x{DC00}?\P{Cs}$", "😀한a", "a😀a"),
            (r"^[\p{L}\p{Z}\p{N}_.:/=+\-@]{0,1000}$", "팀\u{3000}١", "팀!"),
            (r"^(?i)é[^한]\p{Hangul}.$", "É글한😀", "É한글😀"),
        ] {
            let regex = Pattern::compile(pattern).unwrap();
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }

    #[test]
    fn matches_are_parts_of_the_text_itself_and_unicode_classes_stay_small() {
        let pattern = Pattern::compile(r"\p{L}{1,256}").unwrap();
        assert_eq!(pattern.with_matches("😀팀 é1a𐐀", |found| found.collect::<Vec<_>>()), ["팀", "é", "a𐐀"]);
        assert!(pattern.regex.memory_usage() < 1 << 20);
    }

    #[test]
    fn broken_patterns_are_errors() {
        for pattern in ["(", "[a", "\\", r"\p{", r"\xé", "(?=a)", r"(a)\1", "[a-"] {
            assert!(Pattern::compile(pattern).is_err(), "{pattern}");
        }
        for only_rust_takes in
            r"a++ a{2}{3} a{1001} (a{40}){40} \u00e9 (?x)a \p{Alphabetic} [\b] [[:foo:]] [0-\d]".split(' ')
        {
            assert!(Pattern::compile(only_rust_takes).is_err(), "{only_rust_takes}");
        }
    }
}
