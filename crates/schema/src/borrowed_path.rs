use crate::{FieldPath, Schema, Segment};

/// A [`FieldPath`] that borrows its names and lives on the stack, so that a walk which finds nothing to report
/// allocates nothing.
#[derive(Clone, Copy)]
pub enum BorrowedPath<'a> {
    Root,
    Field(&'a BorrowedPath<'a>, &'a str),
    Key(&'a BorrowedPath<'a>, &'a str),
    Index(&'a BorrowedPath<'a>, usize),
}

impl<'a> BorrowedPath<'a> {
    /// One step into an object of that schema: to a property, or else to a map's key.
    pub fn child(&'a self, schema: &Schema, name: &'a str) -> Self {
        let is_key = schema.additional.is_some() && !schema.properties.contains_key(name);
        if is_key { Self::Key(self, name) } else { Self::Field(self, name) }
    }

    pub fn path(&self) -> FieldPath {
        let mut segments = Vec::new();
        let mut at = self;
        loop {
            let segment;
            (at, segment) = match *at {
                Self::Root => return segments.into_iter().rev().collect(),
                Self::Field(parent, name) => (parent, Segment::Field(name.into())),
                Self::Key(parent, key) => (parent, Segment::Key(key.into())),
                Self::Index(parent, index) => (parent, Segment::Index(index)),
            };
            segments.push(segment);
        }
    }
}
