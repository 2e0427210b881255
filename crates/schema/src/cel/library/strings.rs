//! Text functions. Their positions count characters, not bytes.

use super::{Called, charge_arguments, interpolation};
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, Bool, Int, List, String as Str};
use crate::cel::{Error, Result, failed};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    let (text, rest) = match (name, arguments) {
        (".join", [List(list)]) => return join(&list.to_vec(meter)?, "", meter),
        (".join", [List(list), Str(separator)]) => return join(&list.to_vec(meter)?, separator, meter),
        (_, [Str(text), rest @ ..]) => (&**text, rest),
        _ => return Ok(None),
    };
    // A last, whole-number argument limits the number of matches; a negative one does not.
    let limit = if let [.., Int(limit)] = rest { usize::try_from(*limit).unwrap_or(usize::MAX) } else { usize::MAX };
    Ok(Some(match (name, rest) {
        (".contains", [Str(part)]) => Bool(text.contains(&**part)),
        (".startsWith", [Str(part)]) => Bool(text.starts_with(&**part)),
        (".endsWith", [Str(part)]) => Bool(text.ends_with(&**part)),
        (".lowerAscii", []) => Val::text(text.to_ascii_lowercase()),
        (".upperAscii", []) => Val::text(text.to_ascii_uppercase()),
        (".trim", []) => Val::text(text.trim()),
        ("strings.quote", []) => Val::text(interpolation::quote(text)),
        (".format", [List(values)]) => Val::text(interpolation::format(text, values, meter)?),
        (".charAt", &[Int(at)]) => Val::text(text[offset(text, at)?..].chars().take(1).collect::<String>()),
        (".substring", &[Int(start)]) => Val::text(&text[offset(text, start)?..]),
        (".substring", &[Int(start), Int(end)]) if start > end => {
            return failed(format!("invalid substring range. start: {start}, end: {end}"));
        }
        (".substring", &[Int(start), Int(end)]) => Val::text(&text[offset(text, start)?..offset(text, end)?]),
        (".indexOf", [Str(part)]) => place(text, text.find(&**part)),
        (".lastIndexOf", [Str(part)]) => place(text, text.rfind(&**part)),
        (".indexOf" | ".lastIndexOf", [Str(part), Int(from)]) => search_from(name == ".indexOf", text, part, *from)?,
        (".replace", [Str(old), Str(new)] | [Str(old), Str(new), Int(_)]) => {
            meter.charge_text(text.matches(&**old).take(limit).count().saturating_mul(new.len()))?;
            Val::text(text.replacen(&**old, new, limit))
        }
        (".split", [Str(separator)] | [Str(separator), Int(_)]) if separator.is_empty() => {
            let starts = text.char_indices().take(limit).enumerate();
            let end = |count, start, next: char| if count + 1 == limit { text.len() } else { start + next.len_utf8() };
            texts(starts.map(|(count, (start, next))| &text[start..end(count, start, next)]), meter)?
        }
        (".split", [Str(separator)] | [Str(separator), Int(_)]) => texts(text.splitn(limit, &**separator), meter)?,
        ("matches" | ".matches" | ".find" | ".findAll", [pattern] | [pattern, Int(_)]) => {
            let pattern = match pattern {
                Val::Pattern(pattern) => *pattern,
                Str(source) => &*meter.regex(source)?,
                _ => return Ok(None),
            };
            meter.charge((text.len() / 10 + 1).saturating_mul(pattern.length.div_ceil(4)))?;
            match name {
                ".find" => Val::text(pattern.with_matches(text, |found| found.next()).unwrap_or_default()),
                ".findAll" => pattern.with_matches(text, |found| texts(found.take(limit), meter))?,
                _ => Bool(pattern.is_match(text)),
            }
        }
        _ => return Ok(None),
    }))
}

pub(super) fn texts<'a, 't>(parts: impl IntoIterator<Item = &'t str>, meter: &mut Meter) -> Result<Val<'a>> {
    Val::list(parts.into_iter().map(|part| meter.charge(1).map(|()| Val::text(part))).collect::<Result<_>>()?)
}

fn join<'a>(items: &[Val], separator: &str, meter: &mut Meter) -> Called<'a> {
    let parts = items.iter().map(|item| if let Str(text) = item { Some(&**text) } else { None });
    let Some(parts) = parts.collect::<Option<Vec<&str>>>() else { return Ok(None) };
    parts.iter().try_for_each(|part| meter.charge_text(part.len() + separator.len()))?;
    Ok(Some(Val::text(parts.join(separator))))
}

/// The byte at which a character starts; the end counts as a place too.
fn offset(text: &str, place: i64) -> Result<usize> {
    let mut starts = text.char_indices().map(|(start, _)| start).chain([text.len()]);
    let found = usize::try_from(place).ok().and_then(|place| starts.nth(place));
    found.ok_or_else(|| Error::Failed(format!("index out of range: {place}")))
}

fn place<'a>(text: &str, offset: Option<usize>) -> Val<'a> {
    offset.map_or(Int(-1), |offset| Val::count(text[..offset].chars().count()))
}

fn search_from<'a>(forward: bool, text: &str, part: &str, from: i64) -> Result<Val<'a>> {
    if part.is_empty() {
        return Ok(Int(from));
    }
    let start = match offset(text, from) {
        Ok(start) if start < text.len() => start,
        Err(error) if from < 0 => return Err(error),
        _ => return Ok(Int(-1)),
    };
    let found = if forward {
        text[start..].find(part).map(|found| start + found)
    } else {
        text[..text.floor_char_boundary(start + part.len())].rfind(part)
    };
    Ok(place(text, found))
}
