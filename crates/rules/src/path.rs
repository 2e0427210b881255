//! Field paths as rules write them: `spec.ports[*].name`, `spec.params[name=image].value`, `metadata.labels[a.b/c]`.

use std::fmt;

use serde_json::Value;

/// Keeps every recursion over a path shallow.
const MAX_STEPS: usize = 32;

/// The way from a scope to a value. No steps at all is the scope itself, written `.`.
pub(super) type RulePath = Vec<RuleSegment>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum RuleSegment {
    /// A property, or a map's key.
    Field(String),
    /// A place in a list.
    Index(usize),
    /// The list items that have these fields.
    Select(Selector),
    /// Every item of a list or value of a map.
    Each,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Selector {
    /// Text as parsed; the compiler gives each value its schema's type.
    pub(super) keys: Vec<(String, Value)>,
    /// The list cannot hold two such items.
    pub(super) unique: bool,
}

impl Selector {
    pub(super) fn matches(&self, item: &Value) -> bool {
        !item.is_null() && self.keys.iter().all(|(name, value)| item.get(name) == Some(value))
    }
}

pub(super) fn parse(text: &str) -> Result<RulePath, String> {
    if text == "." {
        return Ok(RulePath::new());
    }
    let mut path = RulePath::new();
    let mut rest = text;
    loop {
        if let Some(inside) = rest.strip_prefix('[') {
            let (step, after) = bracket(inside)?;
            path.push(step);
            rest = after;
        } else {
            let start = if path.is_empty() { Some(rest) } else { rest.strip_prefix('.') };
            let start = start.ok_or_else(|| format!("a `.` is missing before {rest:?}"))?;
            let (name, after) = start.split_at(start.find(['.', '[']).unwrap_or(start.len()));
            if name.is_empty() {
                return Err("a field name is missing".into());
            }
            path.push(RuleSegment::Field(name.into()));
            rest = after;
        }
        if path.len() > MAX_STEPS {
            return Err(format!("it has more than {MAX_STEPS} steps"));
        }
        if rest.is_empty() {
            return Ok(path);
        }
    }
}

/// Reads what follows a `[`, and returns the text after the `]`.
fn bracket(text: &str) -> Result<(RuleSegment, &str), String> {
    if let Some(quoted) = text.strip_prefix('\'') {
        let (key, after) = quoted.split_once("']").ok_or("a `']` is missing")?;
        return Ok((RuleSegment::Field(key.into()), after));
    }
    let (inside, after) = text.split_once(']').ok_or("a `]` is missing")?;
    let step = if matches!(inside, "*" | "") {
        RuleSegment::Each
    } else if inside.contains('=') {
        let key = |pair: &str| match pair.split_once('=') {
            Some((name, _)) if name.ends_with(['!', '<', '>']) => {
                Err("brackets only test for equal; a move takes `where`".into())
            }
            Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().to_owned(), value.trim().into())),
            _ => Err(format!("{pair:?} is not `field=value`")),
        };
        RuleSegment::Select(Selector { keys: inside.split(',').map(key).collect::<Result<_, _>>()?, unique: false })
    } else {
        inside.parse().map_or_else(|_| RuleSegment::Field(inside.into()), RuleSegment::Index)
    };
    Ok((step, after))
}

/// Whether one path lies on the way to the other.
pub(super) fn related(one: &[RuleSegment], other: &[RuleSegment]) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// Writes a path so that [`parse`] reads it back.
pub(super) struct Shown<'a>(pub(super) &'a [RuleSegment]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str(".");
        }
        for (position, step) in self.0.iter().enumerate() {
            match step {
                RuleSegment::Field(name) if name.is_empty() || name.contains(['[', ']', '=', '*', '\'', '$']) => {
                    write!(f, "['{name}']")?;
                }
                RuleSegment::Field(name) if name.contains('.') => write!(f, "[{name}]")?,
                RuleSegment::Field(name) if position == 0 => f.write_str(name)?,
                RuleSegment::Field(name) => write!(f, ".{name}")?,
                RuleSegment::Index(index) => write!(f, "[{index}]")?,
                RuleSegment::Each => f.write_str("[*]")?,
                RuleSegment::Select(selector) if selector.keys.is_empty() => f.write_str("[*]")?,
                RuleSegment::Select(selector) => {
                    let pair = |(name, value): &(String, Value)| match value {
                        Value::String(text) => format!("{name}={text}"),
                        other => format!("{name}={other}"),
                    };
                    write!(f, "[{}]", selector.keys.iter().map(pair).collect::<Vec<_>>().join(","))?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_written_as_they_are_read() {
        for text in [".", "a", "a.b[0].c", "a[*][*].b", "a[name=x,port=80].b", "m[example.com/a]", "m['a=b'].c", "[0]"]
        {
            assert_eq!(Shown(&parse(text).unwrap()).to_string(), text);
        }
    }

    #[test]
    fn broken_paths_are_refused() {
        for text in ["", "a.", ".a", "a..b", "a[0", "a[0]b", "a['b]", "a[=x]", "a[b=c,d]", &"a.".repeat(40)] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
