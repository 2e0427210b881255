//! Reading and rewriting the object that a write to a subresource belongs to.

use std::error::Error;

use crdhook_core::review::admission::ObjectReader;
use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::Api;
use crate::server::Handler;

impl Handler {
    /// Lets it judge writes to `/scale` and `/status`, by reading their objects with this client and patching them.
    #[must_use]
    pub fn with_client(self, client: kube::Client) -> Self {
        self.with_reader(Api::new(client))
    }
}

impl ObjectReader for Api {
    fn get<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Value>, Box<dyn Error + Send + Sync>>> {
        Box::pin(async { Ok(self.get_opt(path).await?) })
    }

    fn rewrite<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Value, Box<dyn Error + Send + Sync>>> {
        Box::pin(async { Ok(self.merge(path, &json!({}), false).await?["metadata"]["resourceVersion"].take()) })
    }
}
