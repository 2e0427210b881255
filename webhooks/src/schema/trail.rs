use super::{FieldPath, Schema, Segment};

/// The way from the root to the value that a walk has reached. It lives on the stack, so a walk that finds nothing to
/// report allocates nothing.
#[derive(Clone, Copy)]
pub(crate) enum Trail<'a> {
    Root,
    Field(&'a Trail<'a>, &'a str),
    Key(&'a Trail<'a>, &'a str),
    Index(&'a Trail<'a>, usize),
}

impl<'a> Trail<'a> {
    /// One step into an object of that schema: to a property, or else to a map's key.
    pub(crate) fn child(&'a self, schema: &Schema, name: &'a str) -> Self {
        let is_key = schema.additional.is_some() && !schema.properties.contains_key(name);
        if is_key { Self::Key(self, name) } else { Self::Field(self, name) }
    }

    pub(crate) fn path(&self) -> FieldPath {
        let mut segments = Vec::new();
        let mut trail = self;
        loop {
            let segment;
            (trail, segment) = match *trail {
                Self::Root => return segments.into_iter().rev().collect(),
                Self::Field(parent, name) => (parent, Segment::Field(name.into())),
                Self::Key(parent, key) => (parent, Segment::Key(key.into())),
                Self::Index(parent, index) => (parent, Segment::Index(index)),
            };
            segments.push(segment);
        }
    }
}
