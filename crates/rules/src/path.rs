//! Field paths as rules write them: `spec.ports[*].name`, `spec.params[name=image].value`, `metadata.labels[a.b/c]`.

use std::fmt;

use crdhook_schema::path::Selector;
use crdhook_schema::{FieldPath, Segment};

/// Keeps every recursion over a path shallow.
const MAX_STEPS: usize = 32;

/// No steps at all is the scope itself, written `.`.
pub(super) fn parse(text: &str) -> Result<FieldPath, String> {
    if text == "." {
        return Ok(FieldPath::root());
    }
    let mut path = FieldPath::root();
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
            path.push(Segment::Field(name.to_owned().into()));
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
fn bracket(text: &str) -> Result<(Segment<'static>, &str), String> {
    if let Some(quoted) = text.strip_prefix('\'') {
        let (key, after) = quoted.split_once("']").ok_or("a `']` is missing")?;
        return Ok((Segment::Field(key.to_owned().into()), after));
    }
    let (inside, after) = text.split_once(']').ok_or("a `]` is missing")?;
    let step = if matches!(inside, "*" | "") {
        Segment::Each
    } else if inside.contains('=') {
        let key = |pair: &str| match pair.split_once('=') {
            Some((name, _)) if name.ends_with(['!', '<', '>']) => {
                Err("brackets only test for equal; a move takes `where`".into())
            }
            Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().to_owned(), value.trim().into())),
            _ => Err(format!("{pair:?} is not `field=value`")),
        };
        // The values are text until the compiler gives each its schema's type.
        Segment::Item(Selector { keys: inside.split(',').map(key).collect::<Result<_, _>>()?, unique: false }.into())
    } else {
        inside.parse().map_or_else(|_| Segment::Field(inside.to_owned().into()), Segment::Index)
    };
    Ok((step, after))
}

/// Whether one path lies on the way to the other.
pub(super) fn related(one: &[Segment], other: &[Segment]) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// Writes a path so that [`parse`] reads it back.
pub(super) struct Shown<'a>(pub(super) &'a [Segment<'a>]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str(".");
        }
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Segment::Field(name) if name.is_empty() || name.contains(['[', ']', '=', '*', '\'', '$']) => {
                    write!(f, "['{name}']")?;
                }
                Segment::Field(name) if name.contains('.') => write!(f, "[{name}]")?,
                Segment::Field(name) if position == 0 => f.write_str(name)?,
                step => step.fmt(f)?,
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
