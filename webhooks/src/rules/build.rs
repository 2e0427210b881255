//! From one document of a rules file, and its CRD, to a webhook.

use serde_json::Value;

use super::admission::{FieldDefault, Validation};
use super::compile;
use super::mistake::Result;
use super::syntax::{Document, Name};
use crate::Webhook;
use crate::admission::{Context, Report};
use crate::schema::{Crd, Version};

pub(super) fn webhook(document: &Document, crd: &Crd) -> Result<Webhook> {
    check_chain(document, crd)?;
    let mut builder = Webhook::builder(crd.clone());
    for conversion in &document.conversions {
        let (older, newer) = (version(crd, &conversion.versions.older)?, version(crd, &conversion.versions.newer)?);
        builder = builder.mapping(&older.name, &newer.name, compile::plan(conversion, older, newer)?);
    }
    for (name, defaults) in &document.defaults {
        let version = version(crd, name)?;
        let defaults: Vec<_> = defaults.iter().map(|one| FieldDefault::compile(one, version)).collect::<Result<_>>()?;
        builder = builder.defaults(&version.name, move |object: &mut Value, _: &Context<Value>| {
            defaults.iter().for_each(|default| default.apply(object));
        });
    }
    for (name, validations) in &document.validations {
        let version = version(crd, name)?;
        let all: Vec<_> = validations.iter().map(|one| Validation::compile(one, version)).collect::<Result<_>>()?;
        let (on_delete, on_write): (Vec<_>, Vec<_>) = all.into_iter().partition(|validation| validation.on_delete);
        if !on_write.is_empty() {
            builder = builder.validate(&version.name, check_all(on_write));
        }
        if !on_delete.is_empty() {
            builder = builder.validate_delete(&version.name, check_all(on_delete));
        }
    }
    builder.build().map_err(|error| document.at.mistake(error.to_string()))
}

fn check_all(validations: Vec<Validation>) -> impl Fn(&Value, &Context<Value>, &mut Report) + Send + Sync {
    move |object, context, report| validations.iter().for_each(|validation| validation.check(object, context, report))
}

fn version<'a>(crd: &'a Crd, name: &Name) -> Result<&'a Version> {
    crd.version(&name.text).ok_or_else(|| {
        let names: Vec<&str> = crd.versions.iter().map(|version| version.name.as_str()).collect();
        let help = format!("it has {}; once a version is removed, remove its rules too", names.join(", "));
        name.at.mistake(format!("{} has no version `{}`", crd.name, name.text)).help(help)
    })
}

/// There must be exactly one way from each version to every other.
fn check_chain(document: &Document, crd: &Crd) -> Result<()> {
    let mut islands: Vec<Vec<&str>> = crd.versions.iter().map(|version| vec![version.name.as_str()]).collect();
    for conversion in &document.conversions {
        let older = version(crd, &conversion.versions.older)?.name.as_str();
        let newer = version(crd, &conversion.versions.newer)?.name.as_str();
        let joined: Vec<_> =
            islands.extract_if(.., |island| island.contains(&older) || island.contains(&newer)).collect();
        if joined.len() == 1 {
            let mistake = conversion.at.mistake(format!("there is already a way from {older} to {newer}"));
            return Err(mistake.help("list only neighbouring versions; longer conversions follow the chain"));
        }
        islands.push(joined.concat());
    }
    match (&islands[..], document.conversions.last()) {
        ([apart, .., joined], Some(last)) => {
            let (apart, joined) = (apart[0], joined[joined.len() - 1]);
            let help =
                format!("add one, such as `- {{from: {joined}, to: {apart}}}`; it needs no rules if nothing differs");
            Err(last.at.mistake(format!("no conversion leads from {joined} to {apart}")).help(help))
        }
        _ => Ok(()),
    }
}
