//! Checks the fields that a CEL expression names. In a conversion an expression that fails gives no value and no
//! message, so a misspelt field has to be caught on loading.

use std::sync::LazyLock;

use crdhook_schema::Segment;
use crdhook_schema::cel::unescape;
use regex::Regex;

use super::Place;
use crate::mistake::Result;
use crate::syntax::Cel;

/// A string or a comment, to be passed over; or a name, the fields selected from it, and the `(` of a call.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let text = r#"(?s:""".*?"""|'''.*?''')|[rR]"[^"]*"|[rR]'[^']*'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//.*"#;
    Regex::new(&format!(r"{text}|(\.\??)?([A-Za-z_]\w*)((?:\.\??[A-Za-z_]\w*)*)(\s*\()?")).expect("a fixed pattern")
});

/// Returns the variables that the expression uses. One with no place has no schema.
pub(crate) fn check(cel: &Cel, variables: &[(&'static str, Option<&Place>)]) -> Result<Vec<&'static str>> {
    let names = || variables.iter().map(|(name, _)| *name);
    if let Some(unknown) = cel.expression.variables().find(|name| !names().any(|known| known == *name)) {
        let help = format!("the variables here are: {}", names().collect::<Vec<_>>().join(", "));
        return Err(cel.at.mistake(format!("`{unknown}` cannot be used here")).help(help));
    }
    let used: Vec<_> =
        variables.iter().filter(|(name, _)| cel.expression.variables().any(|used| used == *name)).collect();
    for token in TOKEN.captures_iter(&cel.source).filter(|token| token.get(1).is_none()) {
        let name = token.get(2).map(|name| name.as_str());
        let Some((_, place)) = used.iter().find(|(known, _)| Some(*known) == name) else { continue };
        let mut fields: Vec<&str> = token[3].split(['.', '?']).filter(|field| !field.is_empty()).collect();
        if token.get(4).is_some() {
            fields.pop();
        }
        let Some(mut place) = place.cloned() else { continue };
        for field in fields {
            // Metadata is in no schema.
            if place.full.is_empty() && matches!(field, "apiVersion" | "kind" | "metadata") {
                break;
            }
            let name = if place.schema.properties.contains_key(field) { field.into() } else { unescape(field) };
            place = place.step(&Segment::Field(name.into_owned().into()), &cel.at)?;
        }
    }
    Ok(used.iter().map(|(name, _)| *name).collect())
}
