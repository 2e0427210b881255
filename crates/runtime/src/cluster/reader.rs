//! Reading the object that a write to `/scale` belongs to.

use std::error::Error;

use crdhook_core::review::admission::ObjectReader;
use futures::future::BoxFuture;
use serde_json::Value;

use super::Api;
use crate::server::Handler;

impl Handler {
    /// Lets it validate writes to `/scale`, by reading their objects with this client.
    #[must_use]
    pub fn with_client(self, client: kube::Client) -> Self {
        self.with_reader(Reader(Api::new(client)))
    }
}

struct Reader(Api);

impl ObjectReader for Reader {
    fn get<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Value>, Box<dyn Error + Send + Sync>>> {
        Box::pin(async { Ok(self.0.get(path).await?) })
    }
}
