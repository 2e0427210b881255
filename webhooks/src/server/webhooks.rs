use std::sync::Arc;

use tokio::sync::watch;

use crate::Webhook;

/// The webhooks that a program serves, which can be replaced while it runs. Clones share one set.
#[derive(Clone, Debug)]
pub struct Webhooks(watch::Sender<Arc<[Webhook]>>);

impl Webhooks {
    /// A set with one webhook for each CRD.
    pub fn new(webhooks: Vec<Webhook>) -> Self {
        Self(watch::Sender::new(webhooks.into()))
    }

    /// The webhooks of this moment.
    pub fn current(&self) -> Arc<[Webhook]> {
        self.0.borrow().clone()
    }

    /// Serves these from now on. Requests under way finish with the old ones.
    pub fn replace(&self, webhooks: Vec<Webhook>) {
        self.0.send_replace(webhooks.into());
    }

    /// Tells of each later [`replace`](Self::replace).
    pub fn changed(&self) -> watch::Receiver<Arc<[Webhook]>> {
        self.0.subscribe()
    }
}

impl From<Webhook> for Webhooks {
    fn from(webhook: Webhook) -> Self {
        Self::new(vec![webhook])
    }
}
