//! The writes that would lose a field while a CRD's conversion does not call us.

use std::collections::BTreeMap;

use crdhook_core::Webhook;
use serde_json::Value;

/// How a CRD with several versions is converted, if not by this webhook.
pub(crate) enum OtherConversion {
    /// The strategy `None`: the API server copies each object, and prunes it.
    StrategyNone {
        /// By version, a field that a stored object may have and that this version cannot show.
        hidden: BTreeMap<String, String>,
    },
    /// By another webhook, at this address.
    OtherWebhook(String),
}

impl OtherConversion {
    /// Why this write must be refused. The object is in the version that the client used.
    pub(super) fn objection(
        &self,
        webhook: &Webhook,
        storage: &str,
        object: &Value,
        is_update: bool,
    ) -> Option<String> {
        // Refusing the removal of a finalizer would keep the object for ever.
        if !object["metadata"]["deletionTimestamp"].is_null() {
            return None;
        }
        let crd = webhook.crd();
        let (sent, stored) = (crd.version(object["apiVersion"].as_str()?)?, crd.version(storage)?);
        let mut converted = webhook.convert(object.clone(), storage).ok()?;
        let saved = webhook.saved_fields(&converted).into_iter().find(|_| sent.name != storage);
        let saved = saved.map(|field| field.path);
        let (field, cause) = match self {
            Self::OtherWebhook(address) => (saved?, format!("calls {address}")),
            Self::StrategyNone { hidden } => {
                let mut copied = object.clone();
                stored.prune(&mut copied);
                for object in [&mut copied, &mut converted] {
                    stored.schema.apply_defaults(object);
                    object.as_object_mut()?.retain(|name, _| !matches!(&**name, "apiVersion" | "metadata"));
                }
                let differences = json_patch::diff(&copied, &converted);
                let misplaced = differences.first().map(|change| change.path().as_str()[1..].replace('/', "."));
                let unseen = hidden.get(&sent.name).filter(|_| is_update).cloned();
                (saved.or(misplaced).or(unseen)?, "has the strategy None".to_owned())
            }
        };
        Some(format!(
            "this write in {} could lose {field}, because the conversion of {} {cause}: point it at this webhook, \
             as its `crd --service` prints, and until then use {storage}",
            sent.name, crd.name
        ))
    }
}
