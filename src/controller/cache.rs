//! The objects that the controller owns, found by their Hello.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::child::{Child, Kind};

/// Unlike kube's store it is indexed by owner, and a new listing updates it in place rather than doubling it.
#[derive(Default)]
pub(super) struct Cache {
    entries: Mutex<Entries>,
    listed: watch::Sender<[bool; Kind::ALL.len()]>,
}

#[derive(Default)]
struct Entries {
    by_uid: HashMap<String, Entry>,
    by_owner: HashMap<String, Vec<Arc<Child>>>,
}

struct Entry {
    child: Arc<Child>,
    namespace: String,
    /// Not seen yet in the listing that is under way.
    unconfirmed: bool,
}

/// The namespace and name of a Hello whose objects have changed.
pub(super) type Affected = (String, String);

impl Cache {
    pub fn children_of(&self, hello_uid: &str) -> Vec<Arc<Child>> {
        self.lock().by_owner.get(hello_uid).cloned().unwrap_or_default()
    }

    /// Returns the owner that it had and the one that it has.
    pub fn insert(&self, namespace: String, child: Child) -> impl Iterator<Item = Affected> + use<> {
        let mut entries = self.lock();
        let before = entries.remove(&child.uid);
        let child = Arc::new(child);
        let after = child.owner.as_ref().map(|owner| {
            entries.by_owner.entry(owner.uid.clone()).or_default().push(child.clone());
            let entry = Entry { child: child.clone(), namespace: namespace.clone(), unconfirmed: false };
            entries.by_uid.insert(child.uid.clone(), entry);
            (namespace, owner.name.clone())
        });
        before.filter(|before| Some(before) != after.as_ref()).into_iter().chain(after)
    }

    pub fn remove(&self, uid: &str) -> Option<Affected> {
        self.lock().remove(uid)
    }

    pub fn begin_listing(&self, kind: Kind) {
        for entry in self.lock().by_uid.values_mut().filter(|entry| entry.child.kind == kind) {
            entry.unconfirmed = true;
        }
    }

    /// Drops what the listing did not have: it was deleted while we were not watching.
    pub fn end_listing(&self, kind: Kind) -> Vec<Affected> {
        let mut entries = self.lock();
        let gone = entries.by_uid.iter().filter(|(_, entry)| entry.unconfirmed && entry.child.kind == kind);
        let gone: Vec<String> = gone.map(|(uid, _)| uid.clone()).collect();
        self.listed.send_modify(|listed| listed[kind as usize] = true);
        gone.iter().filter_map(|uid| entries.remove(uid)).collect()
    }

    pub fn is_listed(&self, kind: Kind) -> bool {
        self.listed.borrow()[kind as usize]
    }

    /// Waits until every kind has been listed once.
    pub async fn listed(&self) {
        self.listed.subscribe().wait_for(|listed| !listed.contains(&false)).await.ok();
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entries {
    fn remove(&mut self, uid: &str) -> Option<Affected> {
        let entry = self.by_uid.remove(uid)?;
        let owner = entry.child.owner.as_ref()?;
        let siblings = self.by_owner.get_mut(&owner.uid)?;
        siblings.retain(|sibling| sibling.uid != uid);
        if siblings.is_empty() {
            self.by_owner.remove(&owner.uid);
        }
        Some((entry.namespace, owner.name.clone()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn insert(cache: &Cache, kind: Kind, uid: &str, owner: &str) -> Vec<String> {
        let owner = json!({"apiVersion": "", "kind": "", "name": owner, "uid": owner, "controller": true});
        let live = serde_json::from_value(json!({"metadata": {"uid": uid, "ownerReferences": [owner]}})).unwrap();
        cache.insert("ns".into(), Child::new(kind, live)).map(|(_, name)| name).collect()
    }

    #[test]
    fn a_new_listing_drops_what_was_deleted_unseen() {
        let cache = Cache::default();
        insert(&cache, Kind::Service, "1", "a");
        insert(&cache, Kind::Service, "2", "b");
        insert(&cache, Kind::ConfigMap, "3", "b");
        cache.begin_listing(Kind::Service);
        cache.begin_listing(Kind::ConfigMap);
        insert(&cache, Kind::Service, "1", "a");
        assert_eq!(cache.end_listing(Kind::Service), [("ns".into(), "b".into())]);
        assert_eq!((cache.children_of("a").len(), cache.children_of("b").len()), (1, 1));
    }

    #[test]
    fn a_change_of_owner_affects_both_and_leaves_nothing_behind() {
        let cache = Cache::default();
        assert_eq!(insert(&cache, Kind::Service, "1", "a"), ["a"]);
        assert_eq!(insert(&cache, Kind::Service, "1", "a"), ["a"]);
        assert_eq!(insert(&cache, Kind::Service, "1", "b"), ["a", "b"]);
        cache.remove("1");
        let entries = cache.lock();
        assert!(entries.by_uid.is_empty() && entries.by_owner.is_empty());
    }
}
