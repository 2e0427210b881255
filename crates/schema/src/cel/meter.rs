use super::{Error, Result};
use crate::pattern::Pattern;

/// The API server's limit for one expression. Our prices are modelled on its own and mostly a little higher.
const LIMIT: usize = 1_000_000;

/// Counts the work of one evaluation. Whatever takes time or memory is paid for first.
#[derive(Default)]
pub(super) struct Meter {
    spent: usize,
    last_pattern: Option<(String, Pattern)>,
}

impl Meter {
    pub(super) fn spent(&self) -> usize {
        self.spent
    }

    /// Once this has failed it always fails, so no `||` can swallow the error.
    pub(super) fn charge(&mut self, cost: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(cost);
        if self.spent > LIMIT { Err(Error::TooCostly("it takes over a million steps")) } else { Ok(()) }
    }

    pub(super) fn charge_text(&mut self, bytes: usize) -> Result<()> {
        self.charge(bytes.div_ceil(10))
    }

    /// Compiles a pattern that was not a literal. A loop mostly asks for the same one each time.
    pub(super) fn regex(&mut self, source: &str) -> Result<Pattern> {
        if let Some((_, regex)) = self.last_pattern.as_ref().filter(|(last, _)| last == source) {
            return Ok(regex.clone());
        }
        self.charge(2_000 + source.len())?;
        let regex = Pattern::compile(source).map_err(|problem| Error::Failed(format!("Illegal regex: {problem}")))?;
        self.last_pattern = Some((source.into(), regex.clone()));
        Ok(regex)
    }
}
