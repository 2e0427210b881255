//! Which rules have met an object, so that `verify` can name those that its cases never tried.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crdhook_schema::FieldPath;

use crate::mistake::At;

/// One rule as it is written. Both directions share it, and so do all uses of a group.
pub(crate) struct Usage {
    pub(crate) at: At,
    pub(crate) description: String,
    used: AtomicBool,
}

/// The rules of one conversion, by where their fields stand in the file.
#[derive(Default)]
pub(crate) struct Usages(RefCell<BTreeMap<[FieldPath; 2], Arc<Usage>>>);

impl Usage {
    pub(super) fn record(usage: &Option<Arc<Self>>) {
        // Reading first keeps a server's threads from writing to one cache line for every object.
        if let Some(usage) = usage.as_ref().filter(|usage| !usage.is_used()) {
            usage.used.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn is_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }
}

impl Usages {
    pub(crate) fn of(&self, [first, last]: [&At; 2], description: String) -> Arc<Usage> {
        let new = || Arc::new(Usage { at: first.clone(), description, used: AtomicBool::new(false) });
        Arc::clone(self.0.borrow_mut().entry([first.path.clone(), last.path.clone()]).or_insert_with(new))
    }

    pub(crate) fn into_list(self) -> Vec<Arc<Usage>> {
        self.0.into_inner().into_values().collect()
    }
}
