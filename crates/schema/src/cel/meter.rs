//! The two counts that bound an evaluation: the API server's cost, and our own work.

use std::rc::Rc;

use super::{Error, Result};
use crate::Kubernetes;
use crate::pattern::Pattern;

/// The API server's limit on the cost of one expression.
const COST_LIMIT: u64 = 1_000_000;
const WORK_LIMIT: usize = 1_000_000;

pub(super) struct Meter {
    /// `None` for an expression that no API server runs.
    cost: Option<u64>,
    pub(super) kubernetes: Kubernetes,
    /// The API server prices some calls far below the time and memory that they take, so those are bounded apart.
    work_left: Option<usize>,
    last_pattern: Option<(String, Rc<Pattern>)>,
}

impl Default for Meter {
    fn default() -> Self {
        Self { cost: None, kubernetes: Kubernetes::NEWEST, work_left: Some(WORK_LIMIT), last_pattern: None }
    }
}

impl Meter {
    /// For one of a CRD's rules, which must reach the API server's limit before ours.
    pub(super) fn with_cost(kubernetes: Kubernetes) -> Self {
        Self { cost: Some(0), kubernetes, work_left: Some(20 * WORK_LIMIT), last_pattern: None }
    }

    pub(super) fn cost(&self) -> u64 {
        self.cost.unwrap_or_default()
    }

    pub(super) fn work_left(&self) -> usize {
        self.work_left.unwrap_or_default()
    }

    /// Adds to the API server's count. As with work, once this has failed it always fails.
    pub(super) fn spend(&mut self, price: impl FnOnce() -> u64) -> Result<()> {
        self.cost = self.cost.map(|cost| cost.saturating_add(price()));
        if self.cost() > COST_LIMIT { Err(Error::OverCostLimit) } else { Ok(()) }
    }

    /// Takes the API server's count out, or puts it back.
    pub(super) fn swap_cost(&mut self, cost: Option<u64>) -> Option<u64> {
        std::mem::replace(&mut self.cost, cost)
    }

    /// Whatever takes time or memory is paid for first. Once this has failed it always fails, so no `||` can swallow that.
    pub(super) fn charge(&mut self, work: usize) -> Result<()> {
        self.work_left = self.work_left.and_then(|left| left.checked_sub(work));
        self.work_left.map(drop).ok_or(Error::TooCostly("it takes too many steps"))
    }

    pub(super) fn charge_text(&mut self, bytes: usize) -> Result<()> {
        self.charge(bytes.div_ceil(10))
    }

    /// Compiles a pattern that was not a literal. A loop mostly asks for the same one each time.
    pub(super) fn regex(&mut self, source: &str) -> Result<Rc<Pattern>> {
        if let Some((_, regex)) = self.last_pattern.as_ref().filter(|(last, _)| last == source) {
            return Ok(Rc::clone(regex));
        }
        self.charge(2_000 + source.len())?;
        let regex = Pattern::compile(source).map_err(|problem| Error::Failed(format!("Illegal regex: {problem}")))?;
        Ok(Rc::clone(&self.last_pattern.insert((source.into(), regex.into())).1))
    }
}
