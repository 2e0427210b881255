//! Asking a manager's set of fields about one field, without building the set.

use crdhook_schema::scanner::{Malformed, Scanner};

pub(super) fn owns(fields: &str, path: &[&str]) -> bool {
    has_path(&mut Scanner::new(fields), path).unwrap_or(false)
}

fn has_path(fields: &mut Scanner, path: &[&str]) -> Result<bool, Malformed> {
    let mut is_found = path.is_empty();
    fields.fields(|inner, key| match path {
        [name, rest @ ..] if key.strip_prefix("f:") == Some(name) => has_path(inner, rest).map(|has| is_found = has),
        _ => inner.skip().map(drop),
    })?;
    Ok(is_found)
}
