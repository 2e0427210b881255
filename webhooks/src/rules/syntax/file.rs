//! The sections of a rules file.

use super::node::Node;
use super::rule::{Parser, condition, given};
use super::{Conversion, Document, FieldDefault, Name, Pair, Validation};
use crate::manifest::File;
use crate::rules::mistake::{At, Result};
use crate::schema::FieldPath;

const KEYS: &[&str] = &["$schema", "name", "crd", "conversions", "groups", "defaults", "validations"];

/// Every document that is not empty. A group belongs to the whole file, so that CRDs can share it.
pub(in crate::rules) fn parse(file: &File) -> Result<Vec<Document>> {
    let roots: Vec<Node> = (file.documents().iter().enumerate())
        .map(|(document, text)| Node { value: text.value(), at: At { document, path: FieldPath::root() } })
        .filter(|root| !root.value.is_null())
        .collect();
    let mut parser = Parser::default();
    for root in &roots {
        if let Some(node) = root.get("apiVersion") {
            let mistake = node.at.mistake("this is a Kubernetes object, not a rules file");
            return Err(mistake.help("give a CRD with --crd; `crdhook init CRD.yaml` drafts its rules"));
        }
        for (name, group) in root.keys(KEYS)?.optional("groups", Node::entries)?.unwrap_or_default() {
            parser.define(name, group)?;
        }
    }
    parser.check_groups()?;
    let only_groups = |root: &Node| root.value.as_object().is_some_and(|keys| keys.keys().eq(["groups"]));
    roots.iter().filter(|root| !only_groups(root)).map(|root| document(&mut parser, root)).collect()
}

fn document<'a>(parser: &mut Parser<'a>, root: &Node<'a>) -> Result<Document> {
    root.optional("$schema", Node::text)?;
    let conversion = |node: &Node<'a>| {
        node.keys(&["from", "to", "rules"])?;
        Ok(Conversion {
            at: node.at.clone(),
            versions: Pair { older: name(&node.need("from")?)?, newer: name(&node.need("to")?)? },
            rules: node.optional("rules", |rules| parser.rules(rules))?.unwrap_or_default(),
        })
    };
    Ok(Document {
        at: root.at.clone(),
        name: root.optional("name", name)?,
        crd: root.optional("crd", name)?,
        conversions: root.optional("conversions", |node| node.list(conversion))?.unwrap_or_default(),
        defaults: by_version(root, "defaults", default)?,
        validations: by_version(root, "validations", validation)?,
    })
}

fn by_version<T>(root: &Node, key: &str, read: fn(&Node) -> Result<T>) -> Result<Vec<(Name, Vec<T>)>> {
    let versions = root.optional(key, Node::entries)?.unwrap_or_default();
    let section =
        |(version, node): (&str, Node)| Ok((Name { text: version.into(), at: node.at.clone() }, node.list(read)?));
    versions.into_iter().map(section).collect()
}

fn default(node: &Node) -> Result<FieldDefault> {
    node.keys(&["field", "value", "cel", "when"])?;
    Ok(FieldDefault {
        field: node.need("field")?.field()?,
        value: given(node)?,
        when: node.optional("when", condition)?.unwrap_or_default(),
    })
}

fn validation(node: &Node) -> Result<Validation> {
    node.keys(&["field", "rule", "message", "messageExpression", "warn", "onDelete"])?;
    Ok(Validation {
        field: node.optional("field", Node::field)?,
        rule: node.need("rule")?.cel()?,
        message: node.optional("message", Node::string)?,
        message_expression: node.optional("messageExpression", Node::cel)?,
        warn: node.flag("warn")?,
        on_delete: node.flag("onDelete")?,
    })
}

pub(super) fn name(node: &Node) -> Result<Name> {
    Ok(Name { text: node.string()?, at: node.at.clone() })
}
