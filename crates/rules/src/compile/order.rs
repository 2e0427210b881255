//! The last steps of compiling a scope: fields that no rule names, and the order in which things run.

use std::cmp::Reverse;

use crdhook_schema::{FieldPath, Segment};

use super::clash::clashes;
use super::{Builder, described, overlap};
use crate::mistake::{At, Result};
use crate::path::{Shown, related};
use crate::plan::{Block, Read, Take, Tidy, Write};

impl Builder<'_> {
    pub(super) fn check_copied_fields(&mut self, at: &At) -> Result<()> {
        for clash in clashes(self.source.schema, self.target.schema) {
            let list = clash.path.iter().position(|step| *step == Segment::Each).unwrap_or(clash.path.len());
            let path = &clash.path[..list];
            if self.source.full.is_empty() && path.first() == Some(&Segment::Field("metadata".into())) {
                continue;
            }
            let mut claims = self.claims.read.iter().chain(&self.claims.written);
            if !overlap(clash.source.kind, clash.target.kind) && !claims.any(|claim| related(claim, path)) {
                let [source, target] =
                    [(&self.source, clash.source), (&self.target, clash.target)].map(|(scope, schema)| {
                        let full = [&scope.full[..], &clash.path].concat();
                        format!("`{}` in {} is {}", Shown(&full), scope.version.name, described(schema))
                    });
                let help = "it cannot be copied: add a rule that converts it (`cast`, `split`, `keyBy`, `[0]`, …), or `drop` it";
                return Err(at.mistake(format!("{source}, but {target}")).help(help));
            }
            let known = self.block.suspects.iter().any(|(suspect, _)| path.starts_with(suspect));
            if let Some(schema) = self.target.property(path).filter(|_| !known) {
                self.block.suspects.push((path.into(), schema.clone()));
            }
        }
        Ok(())
    }

    pub(super) fn in_order(mut self) -> Block {
        self.block.unused = self.unused_fields();
        self.share_reads();
        for take in &mut self.takes {
            let item = take.path.iter().rposition(|step| matches!(step, Segment::Item(_))).map(|position| position + 1);
            let refilled = |steps| self.writes.iter().any(|(_, write)| write.path.starts_with(&take.path[..steps]));
            take.item = item.filter(|&steps| steps < take.path.len() && !refilled(steps));
        }
        let takes: Vec<Take> = std::mem::take(&mut self.takes).into_iter().chain(self.drops.drain(..)).collect();
        let (late, early): (Vec<Tidy>, Vec<Tidy>) = self.parents(&takes).into_iter().partition(|parent| {
            self.writes.iter().any(|(_, write)| write.path.starts_with(&parent.path))
                && !takes.iter().any(|take| parent.path.starts_with(&take.path))
        });
        self.block.shared_parents = late;
        self.block.reads = early.into_iter().map(Read::Tidy).chain(takes.into_iter().map(Read::Take)).collect();
        self.block.reads.sort_by_key(|read| match read {
            Read::Take(Take { path, .. }) | Read::Tidy(Tidy { path, .. }) => Reverse(path.len()),
        });

        // A list that is moved whole goes before its single items; items are added in the rules' order.
        let depth = |path: &FieldPath| {
            path.iter().position(|step| matches!(step, Segment::Item(_))).map_or(path.len(), |at| at + 1)
        };
        self.writes.sort_by_key(|(position, write)| (depth(&write.path), *position));
        let (last, first) = (self.writes.into_iter().map(|(_, write)| write))
            .partition(|write| write.mode.if_absent || write.mode.existing.is_some());
        Block { writes: with_rivals(first), last_writes: with_rivals(last), ..self.block }
    }

    /// Rules that read one place each get a copy, and then it is removed.
    fn share_reads(&mut self) {
        for index in 0..self.takes.len() {
            if self.takes.iter().filter(|take| take.path == self.takes[index].path).nth(1).is_some() {
                let slot = self.slot();
                self.drops.push(Take { slot, ..self.takes[index].clone() });
                self.takes[index].leave = true;
            }
        }
    }

    fn unused_fields(&self) -> Vec<String> {
        let spec = [Segment::Field("spec".into())];
        let schemas = self.source.property(&spec).zip(self.target.property(&spec));
        let Some((source, target)) = schemas.filter(|_| self.source.full.is_empty()) else { return Vec::new() };
        let unused = |name: &&String| {
            let path = [spec[0].clone(), Segment::Field(name.to_string().into())];
            target.child(name).is_none()
                && !target.preserve_unknown
                && !self.claims.read.iter().any(|claim| related(claim, &path))
        };
        source.properties.keys().filter(unused).cloned().collect()
    }

    /// Everything that the takes may leave empty, deepest first.
    fn parents(&self, takes: &[Take]) -> Vec<Tidy> {
        let mut parents: Vec<Tidy> = Vec::new();
        for (take, length) in takes.iter().flat_map(|take| (0..take.path.len()).map(move |length| (take, length))) {
            let path = &take.path[..length];
            match parents.iter_mut().find(|parent| *parent.path == *path) {
                Some(parent) => parent.slots.push(take.slot),
                // The scope itself stays; only a list needs its gaps closed.
                None if length == 0 && matches!(take.path[0], Segment::Field(_)) => {}
                None => parents.push(Tidy { path: path.into(), slots: vec![take.slot], keep: self.must_stay(path) }),
            }
        }
        parents.sort_by_key(|parent| Reverse(parent.path.len()));
        parents
    }

    fn must_stay(&self, path: &[Segment]) -> bool {
        let Some((last, parent)) = path.split_last() else { return true };
        let Segment::Field(name) = last else { return false };
        let kinds = self.source.property(path).zip(self.target.property(path));
        let required = self.target.property(parent).is_some_and(|parent| parent.requires(name));
        let top_level = self.source.full.is_empty() && parent.is_empty();
        top_level || (required && kinds.is_some_and(|(source, target)| source.kind == target.kind))
    }
}

fn with_rivals(mut writes: Vec<Write>) -> Vec<Write> {
    for index in 0..writes.len() {
        if !matches!(writes[index].path.last(), Some(Segment::Item(_))) {
            writes[index].rivals = (0..index).filter(|&earlier| writes[earlier].path == writes[index].path).collect();
        }
    }
    writes
}
