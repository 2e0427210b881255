use std::fmt;

use serde_json::Value;

/// Where a value stands in an object, written as the API server writes it: `spec.ports[0].name`.
///
/// ```
/// # use crdhook_schema as crdhook;
/// use crdhook::FieldPath;
/// let path = FieldPath::from("spec.template.labels").key("example.com/tier");
/// assert_eq!(path.to_string(), "spec.template.labels[example.com/tier]");
/// assert_eq!(FieldPath::from("spec.ports[0]"), FieldPath::from("spec").field("ports").index(0));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(Vec<Segment>);

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A property that the schema names.
    Field(String),
    /// A key of a map.
    Key(String),
    /// A place in a list.
    Index(usize),
}

impl FieldPath {
    /// The path of the object itself.
    pub fn root() -> Self {
        Self::default()
    }

    /// This path, continued to a property.
    pub fn field(&self, name: impl Into<String>) -> Self {
        self.with(Segment::Field(name.into()))
    }

    /// This path, continued to a map's key.
    pub fn key(&self, key: impl Into<String>) -> Self {
        self.with(Segment::Key(key.into()))
    }

    /// This path, continued to a list's item.
    pub fn index(&self, index: usize) -> Self {
        self.with(Segment::Index(index))
    }

    /// The steps from the root.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The value at this path, if there is one.
    pub fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |value, segment| match segment {
            Segment::Field(name) | Segment::Key(name) => value.get(name),
            Segment::Index(index) => value.get(index),
        })
    }

    /// Whether `other` is this path or lies beneath it. `[*]` here stands for any item, key or field.
    #[doc(hidden)]
    pub fn covers(&self, other: &Self) -> bool {
        let matches = |pair: (&Segment, &Segment)| match pair {
            (Segment::Field(name) | Segment::Key(name), _) if name == "*" => true,
            (Segment::Field(own) | Segment::Key(own), Segment::Field(name) | Segment::Key(name)) => own == name,
            (own, segment) => own == segment,
        };
        self.0.len() <= other.0.len() && self.0.iter().zip(&other.0).all(matches)
    }

    fn with(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }
}

impl FromIterator<Segment> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

/// Reads `a.b[0][some.key]`. Digits in brackets are an index; an unclosed bracket runs to the end.
impl From<&str> for FieldPath {
    fn from(mut text: &str) -> Self {
        let mut segments = Vec::new();
        while !text.is_empty() {
            if let Some(rest) = text.strip_prefix('[') {
                let (inside, after) = rest.split_once(']').unwrap_or((rest, ""));
                segments.push(inside.parse().map_or_else(|_| Segment::Key(inside.into()), Segment::Index));
                text = after;
            } else {
                let rest = text.strip_prefix('.').unwrap_or(text);
                let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                if !name.is_empty() {
                    segments.push(Segment::Field(name.into()));
                }
                text = after;
            }
        }
        Self(segments)
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Field(name) if position == 0 => f.write_str(name)?,
                Segment::Field(name) => write!(f, ".{name}")?,
                Segment::Key(key) => write!(f, "[{key}]")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}
