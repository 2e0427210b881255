//! The sections of a rules file.

use crdhook_manifest::File;
use crdhook_schema::FieldPath;

use super::located::Located;
use super::rule::{Parser, condition, given};
use super::{Conversion, Document, FieldDefault, Identity, Name, Pair, Validation};
use crate::mistake::{At, Result};

const KEYS: &[&str] = &["$schema", "name", "crd", "conversions", "groups", "identities", "defaults", "validations"];

/// Every document that is not empty. A group belongs to the whole file, so that CRDs can share it.
pub(crate) fn parse(file: &File) -> Result<Vec<Document>> {
    let roots: Vec<Located> = (file.documents().iter().enumerate())
        .map(|(document, text)| Located { value: text.value(), at: At { document, path: FieldPath::root() } })
        .filter(|root| !root.value.is_null())
        .collect();
    let mut parser = Parser::default();
    for root in &roots {
        if let Some(node) = root.get("apiVersion") {
            let mistake = node.at.mistake("this is a Kubernetes object, not a rules file");
            return Err(mistake.help("give a CRD with --crd; `crdhook init CRD.yaml` drafts its rules"));
        }
        for (name, group) in root.keys(KEYS)?.optional("groups", Located::entries)?.unwrap_or_default() {
            parser.define(name, group)?;
        }
    }
    parser.check_groups()?;
    let only_groups = |root: &Located| root.value.as_object().is_some_and(|keys| keys.keys().eq(["groups"]));
    roots.iter().filter(|root| !only_groups(root)).map(|root| document(&mut parser, root)).collect()
}

fn document<'a>(parser: &mut Parser<'a>, root: &Located<'a>) -> Result<Document> {
    root.optional("$schema", Located::text)?;
    let conversion = |node: &Located<'a>| {
        node.keys(&["from", "to", "rules", "omitZero", "predecessor", "unsaved"])?;
        Ok(Conversion {
            at: node.at.clone(),
            versions: Pair { older: node.need("from")?.name()?, newer: node.need("to")?.name()? },
            rules: node.optional("rules", |rules| parser.rules(rules))?.unwrap_or_default(),
            omit_zero: node.flag("omitZero")?,
            predecessor: node.by_side("predecessor", |key| key.name().map(Some))?,
            unsaved: node.by_side("unsaved", |fields| fields.several(Located::field))?,
        })
    };
    Ok(Document {
        at: root.at.clone(),
        name: root.optional("name", Located::name)?,
        crd: root.optional("crd", Located::name)?,
        conversions: root.optional("conversions", |node| node.list(conversion))?.unwrap_or_default(),
        identities: by_version(root, "identities", identity)?,
        defaults: by_version(root, "defaults", default)?,
        validations: by_version(root, "validations", validation)?,
    })
}

fn by_version<T>(root: &Located, key: &str, read: fn(&Located) -> Result<T>) -> Result<Vec<(Name, Vec<T>)>> {
    let versions = root.optional(key, Located::entries)?.unwrap_or_default();
    let section =
        |(version, node): (&str, Located)| Ok((Name { text: version.into(), at: node.at.clone() }, node.list(read)?));
    versions.into_iter().map(section).collect()
}

fn identity(node: &Located) -> Result<Identity> {
    node.keys(&["list", "by"])?;
    Ok(Identity { list: node.need("list")?.name()?, by: node.need("by")?.several(Located::string)? })
}

fn default(node: &Located) -> Result<FieldDefault> {
    node.keys(&["field", "value", "cel", "when"])?;
    Ok(FieldDefault {
        field: node.need("field")?.field()?,
        value: given(node)?,
        when: node.optional("when", condition)?.unwrap_or_default(),
    })
}

fn validation(node: &Located) -> Result<Validation> {
    node.keys(&["field", "rule", "message", "messageExpression", "warn", "onDelete", "ratchet"])?;
    Ok(Validation {
        field: node.optional("field", Located::field)?,
        rule: node.need("rule")?.cel()?,
        message: node.optional("message", Located::string)?,
        message_expression: node.optional("messageExpression", Located::cel)?,
        warn: node.flag("warn")?,
        on_delete: node.flag("onDelete")?,
        ratchet: node.optional("ratchet", |_| node.flag("ratchet"))?,
    })
}
