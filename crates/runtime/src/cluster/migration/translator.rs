//! Converting objects and manifests for a migration: by the rules if there are any, and else as the cluster does.

use std::sync::Arc;

use crdhook_core::Webhook;
use crdhook_core::conversion::Converter;
use crdhook_schema::compare::{leaves, lost_fields};
use crdhook_schema::json::is_blank;
use crdhook_schema::path::{self, root};
use crdhook_schema::typed::is_entry;
use crdhook_schema::{Crd, FieldPath, Schema, Segment, Version};
use serde_json::Value;

use super::patiently;
use crate::cluster::api::text;
use crate::cluster::conversion_webhook::ConversionWebhook;
use crate::cluster::definition::CONVERSION_CONFIG;
use crate::cluster::{Api, ClusterError};
use crate::panics::try_convert;

pub(super) struct Translator<'a> {
    crd: &'a Crd,
    /// The version that everything is moved to.
    pub target: &'a Version,
    conversion: Arc<Conversion>,
}

enum Conversion {
    Rules(Webhook),
    /// The strategy `None`.
    Copy,
    Webhook(ConversionWebhook),
    /// The CRD's webhook cannot be asked from here, for this reason.
    Unknown(String),
}

impl<'a> Translator<'a> {
    pub async fn new(api: &Api, webhook: &Webhook, crd: &'a Crd, target: &'a Version) -> Self {
        let conversion = match crd.manifest.pointer(CONVERSION_CONFIG) {
            _ if webhook.converts() => Conversion::Rules(webhook.for_live_crd(crd)),
            None => Conversion::Copy,
            Some(_) => ConversionWebhook::reach(api, crd)
                .await
                .map_or_else(|error| Conversion::Unknown(error.to_string()), Conversion::Webhook),
        };
        Self { crd, target, conversion: Arc::new(conversion) }
    }

    /// The same, towards another version.
    pub fn towards(&self, target: &'a Version) -> Self {
        Self { crd: self.crd, target, conversion: Arc::clone(&self.conversion) }
    }

    /// The version of this name or apiVersion, if objects can be converted to it. A field of any other is taken to have
    /// stayed where it was if the target has a place there, and is named otherwise.
    pub fn source(&self, version: &str) -> Option<&Version> {
        match &*self.conversion {
            Conversion::Rules(webhook) => webhook.crd().version(version),
            Conversion::Copy | Conversion::Webhook(_) => self.crd.version(version),
            Conversion::Unknown(_) => None,
        }
    }

    /// Why a field of this version has no counterpart, for a message.
    pub fn why_not(&self, version: &str) -> String {
        match (&*self.conversion, self.source(version)) {
            (Conversion::Unknown(error), _) => {
                format!("the conversion webhook cannot be asked where it went ({error})")
            }
            (_, None) => format!("{version} is gone, so nothing tells where it went"),
            (_, Some(_)) => format!("{} has no place for it", self.target.name),
        }
    }

    /// Whether a field that the target lacks is certainly not somewhere else in it.
    pub fn moves_nothing(&self) -> bool {
        matches!(*self.conversion, Conversion::Copy)
    }

    /// Whether the rules say that they may do more to a field than copy it.
    pub fn may_rewrite(&self, version: &Version, field: &FieldPath) -> bool {
        matches!(&*self.conversion, Conversion::Rules(webhook) if Converter::of(webhook).may_rewrite(&version.name, field))
    }

    /// `None` if the mapping fails on this object.
    pub async fn convert(&self, object: &Value, to: &Version) -> Result<Option<Value>, ClusterError> {
        let mut converted = match &*self.conversion {
            Conversion::Rules(webhook) => try_convert(webhook, object, &to.name),
            Conversion::Copy => Some(relabelled(object, to)),
            Conversion::Webhook(webhook) => patiently(|| webhook.convert(object, to)).await?,
            Conversion::Unknown(_) => None,
        };
        converted.iter_mut().for_each(|converted| drop(to.prune(converted)));
        Ok(converted)
    }

    /// A manifest as its author would have written it in the target version, and its fields that have no place there.
    pub async fn manifest(&self, manifest: &Value) -> Result<(Value, Vec<FieldPath>), ClusterError> {
        let source = self.source(text(&manifest["apiVersion"]));
        let converted = match source {
            Some(_) => self.convert(manifest, self.target).await?,
            None => None,
        };
        let (Some(source), Some(mut converted)) = (source, converted) else {
            let mut relabelled = relabelled(manifest, self.target);
            let lost = [self.target.prune(&mut relabelled), self.target.mistyped_fields(&relabelled)].concat();
            return Ok((relabelled, lost.iter().map(|path| without_keys(&self.target.schema, path)).collect()));
        };
        match &*self.conversion {
            Conversion::Rules(webhook) => Converter::of(webhook).replace_saved(&mut converted, Default::default()),
            _ => converted["metadata"] = manifest["metadata"].clone(),
        }
        let back = self.convert(&converted, source).await?.unwrap_or_default();
        let mut meant = manifest.clone();
        source.prune(&mut meant);
        let is_lost = |path: &FieldPath| path.find(&back).is_none() && !path.find(&meant).is_none_or(is_blank);
        let lost = lost_fields(&meant, &back)
            .into_iter()
            .filter(is_lost)
            .map(|path| without_keys(&source.schema, &path))
            .collect();
        if matches!(*self.conversion, Conversion::Webhook(_)) {
            let lean = self.without_go_zeros(&converted, manifest);
            if lean != converted && self.convert(&lean, source).await?.as_ref() == Some(&back) {
                converted = lean;
            }
        }
        Ok((converted, lost))
    }

    /// A webhook with Go's types writes out empty values that the manifest never had.
    fn without_go_zeros(&self, converted: &Value, manifest: &Value) -> Value {
        let (mut lean, schema) = (converted.clone(), &self.target.schema);
        let is_needed = |path: &[Segment]| {
            let (parents, last) = path.split_at(path.len() - 1);
            schema.at(path).is_some_and(|it| it.default.is_some())
                || schema.at(parents).is_some_and(|it| it.requires(root(last)))
        };
        let tops = converted.as_object().into_iter().flatten().map(|(name, _)| FieldPath::root().field(name));
        for leaf in leaves(converted).into_iter().chain(tops) {
            let is_spare = |end: &usize| {
                let path = &leaf[..*end];
                path::find(manifest, path).is_none()
                    && path::find(converted, path).is_some_and(is_blank)
                    && !is_needed(path)
            };
            (1..=leaf.len()).find(is_spare).into_iter().for_each(|end| drop(path::remove(&mut lean, &leaf[..end])));
        }
        lean
    }
}

fn relabelled(object: &Value, to: &Version) -> Value {
    let mut object = object.clone();
    object["apiVersion"] = to.api_version.as_str().into();
    object
}

/// A path with `[*]` for each item and map key, which are the user's data, and nothing of what is in free-form data.
pub(super) fn without_keys(root: &Schema, path: &[Segment]) -> FieldPath {
    let (mut schema, mut general) = (root, FieldPath::root());
    for step in path {
        let is_data = step
            .name()
            .is_none_or(|name| is_entry(Some(schema), name) || (schema.preserve_unknown && !schema.has_property(step)));
        general.push(if is_data { Segment::Each } else { step.to_static() });
        let Some(inner) = schema.step(step) else { break };
        schema = inner;
    }
    general
}
