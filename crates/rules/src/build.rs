//! From one document of a rules file, and its CRD, to a webhook.

use std::sync::Arc;

use crdhook_core::Webhook;
use crdhook_core::admission::Context;
use crdhook_manifest::File;
use crdhook_schema::{Crd, Version};
use serde_json::Value;

use super::admission::{FieldDefault, Validation};
use super::compile;
use super::draft::age;
use super::mistake::Result;
use super::plan::{Plan, Reach};
use super::syntax::{Document, Identity, Name};

pub(super) fn webhook(document: &Document, crd: &Crd, file: &Arc<File>) -> Result<Webhook> {
    let unlinked = check_chain(document, crd)?;
    let mut builder = Webhook::builder(crd.clone());
    for conversion in &document.conversions {
        let (older, newer) = (version(crd, &conversion.versions.older)?, version(crd, &conversion.versions.newer)?);
        let plan = Plan { file: Some(Arc::clone(file)), ..compile::plan(conversion, older, newer)? };
        builder = builder.mapping(&older.name, &newer.name, plan);
    }
    for [older, newer] in unlinked {
        builder = builder.mapping(&older.name, &newer.name, compile::plan_without_rules(&document.at, older, newer)?);
    }
    for (name, identities) in &document.identities {
        let version = &version(crd, name)?.name;
        for Identity { list, by } in identities {
            let keys: Vec<&str> = by.iter().map(String::as_str).collect();
            // A builder of its own tells which entry is at fault.
            let alone = Webhook::builder(crd.clone()).identify_items(version, list.text.as_str(), &keys);
            crdhook_core::build_unassessed(alone).map_err(|error| list.at.mistake(error.to_string()))?;
            builder = builder.identify_items(version, list.text.as_str(), &keys);
        }
    }
    for (name, defaults) in &document.defaults {
        let version = version(crd, name)?;
        let defaults: Vec<_> = defaults.iter().map(|one| FieldDefault::compile(one, version)).collect::<Result<_>>()?;
        let mut reach = Reach::default();
        defaults.iter().for_each(|default| default.reach(&mut reach));
        builder = crdhook_core::default_json(
            builder,
            &version.name,
            reach.fields,
            move |object: &mut Value, _: &Context<Value>| {
                defaults.iter().for_each(|default| default.apply(object));
            },
        );
    }
    for (name, validations) in &document.validations {
        let version = version(crd, name)?;
        let all: Vec<_> = validations.iter().map(|one| Validation::compile(one, version)).collect::<Result<_>>()?;
        let (on_delete, on_write): (Vec<_>, Vec<_>) = all.into_iter().partition(|validation| validation.on_delete);
        if !on_write.is_empty() {
            let reads = on_write.iter().flat_map(|validation| validation.reads.clone()).collect();
            builder = crdhook_core::validate_json(builder, &version.name, reads, move |object, context, report| {
                on_write.iter().for_each(|validation| validation.check(object, context, report));
            });
        }
        if !on_delete.is_empty() {
            builder = builder.validate_delete(&version.name, move |object: &Value, context, report| {
                on_delete.iter().for_each(|validation| validation.check(object, context, report));
            });
        }
    }
    builder.build().map_err(|error| document.at.mistake(error.to_string()))
}

fn version<'a>(crd: &'a Crd, name: &Name) -> Result<&'a Version> {
    crd.version(&name.text).ok_or_else(|| {
        let names: Vec<&str> = crd.versions.iter().map(|version| version.name.as_str()).collect();
        let help = format!("it has {}; once a version is removed, remove its rules too", names.join(", "));
        name.at.mistake(format!("{} has no version `{}`", crd.name, name.text)).help(help)
    })
}

/// There must be exactly one way from each version in use to every other.
///
/// The API server converts to a version that is no longer served all the same, for its watch cache. Returns the pairs
/// that join such versions to the rest.
fn check_chain<'a>(document: &Document, crd: &'a Crd) -> Result<Vec<[&'a Version; 2]>> {
    let mut islands: Vec<Vec<&Version>> = crd.versions.iter().map(|version| vec![version]).collect();
    for conversion in &document.conversions {
        let older = &version(crd, &conversion.versions.older)?.name;
        let newer = &version(crd, &conversion.versions.newer)?.name;
        let is_end = |version: &&Version| version.name == *older || version.name == *newer;
        let joined: Vec<_> = islands.extract_if(.., |island| island.iter().any(is_end)).collect();
        if joined.len() == 1 {
            let mistake = conversion.at.mistake(format!("there is already a way from {older} to {newer}"));
            return Err(mistake.help("list only neighbouring versions; longer conversions follow the chain"));
        }
        islands.push(joined.concat());
    }
    let Some(last) = document.conversions.last() else { return Ok(Vec::new()) };
    let stored = crd.manifest["status"]["storedVersions"].as_array().into_iter().flatten();
    let is_in_use =
        |version: &&Version| version.served || version.storage || stored.clone().any(|name| *name == *version.name);
    let (in_use, unused): (Vec<_>, Vec<_>) = islands.into_iter().partition(|island| island.iter().any(is_in_use));
    if let [apart, .., joined] = &in_use[..] {
        let (apart, joined) = (&apart[0].name, &joined[joined.len() - 1].name);
        let help =
            format!("add one, such as `- {{from: {joined}, to: {apart}}}`; it needs no rules if nothing differs");
        return Err(last.at.mistake(format!("no conversion leads from {joined} to {apart}")).help(help));
    }
    let mut chain = in_use.concat();
    chain.sort_by_key(|version| age(&version.name));
    let link = |island: &Vec<&'a Version>| {
        let apart = *island.iter().max_by_key(|version| age(&version.name))?;
        let successor = chain.iter().find(|version| age(&version.name) > age(&apart.name));
        Some(successor.map_or([*chain.last()?, apart], |successor| [apart, *successor]))
    };
    Ok(unused.iter().filter_map(link).collect())
}
