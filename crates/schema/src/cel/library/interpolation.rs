//! `'%s of %d'.format([..])` and `strings.quote`.

use super::to_text;
use crate::cel::meter::Meter;
use crate::cel::value::List;
use crate::cel::value::Val::{self, Bool, Bytes, Double, Int, Uint};
use crate::cel::{Error, Result, failed};

pub(super) fn format(template: &str, values: &List, meter: &mut Meter) -> Result<String> {
    let mut out = String::new();
    let mut values = values.iter();
    let mut rest = template.chars().peekable();
    while let Some(next) = rest.next() {
        if next != '%' || rest.next_if_eq(&'%').is_some() {
            out.push(next);
            continue;
        }
        let mut precision = 6;
        if rest.next_if_eq(&'.').is_some() {
            let digits: String = std::iter::from_fn(|| rest.next_if(char::is_ascii_digit)).collect();
            precision =
                digits.parse::<u8>().map_err(|_| Error::Failed("a format clause has a bad precision".into()))?;
        }
        let Some(verb) = rest.next() else { return failed("unexpected end of string") };
        let Some(value) = values.next() else { return failed("the format has more clauses than arguments") };
        let text = clause(verb, precision.into(), &value?, meter)?;
        meter.charge_text(text.len())?;
        out.push_str(&text);
    }
    Ok(out)
}

fn clause(verb: char, precision: usize, value: &Val, meter: &mut Meter) -> Result<String> {
    let whole = match (verb, value) {
        ('s', _) => return plain(value, meter),
        ('f', Double(number)) => return Ok(grouped(*number, precision)),
        ('e', Double(number)) => return Ok(scientific(*number, precision)),
        ('x' | 'X', Val::String(text)) => return Ok(hex(text.as_bytes(), verb)),
        ('x' | 'X', Bytes(bytes)) => return Ok(hex(bytes, verb)),
        ('b', &Bool(flag)) => i128::from(flag),
        ('d' | 'b' | 'o' | 'x' | 'X', &Int(number)) => number.into(),
        ('d' | 'b' | 'o' | 'x' | 'X', &Uint(number)) => number.into(),
        _ => return failed(format!("the format clause %{verb} cannot be used on a {}", value.type_name())),
    };
    let (sign, size) = (if whole < 0 { "-" } else { "" }, whole.abs());
    Ok(match verb {
        'b' => format!("{sign}{size:b}"),
        'o' => format!("{sign}{size:o}"),
        'x' => format!("{sign}{size:x}"),
        'X' => format!("{sign}{size:X}"),
        _ => whole.to_string(),
    })
}

fn hex(bytes: &[u8], verb: char) -> String {
    bytes.iter().map(|byte| if verb == 'x' { format!("{byte:02x}") } else { format!("{byte:02X}") }).collect()
}

/// `%f` follows American usage, with commas between thousands.
fn grouped(number: f64, precision: usize) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "∞" } else { "-∞" }.into();
    }
    let mut text = format!("{number:.precision$}");
    let mut end = text.find('.').unwrap_or(text.len());
    while end > 3 + usize::from(text.starts_with('-')) {
        end -= 3;
        text.insert(end, ',');
    }
    text
}

/// `%e` is written as `1.500000×10⁰³`. The API server takes the precision for a width.
fn scientific(number: f64, width: usize) -> String {
    let text = format!("{number:.6e}");
    let Some((digits, Ok(exponent))) = text.split_once('e').map(|(digits, tens)| (digits, tens.parse::<i32>())) else {
        return grouped(number, 0);
    };
    let raised = |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize);
    let tens = String::from_iter(format!("{:02}", exponent.abs()).chars().filter_map(raised));
    format!("{:>width$}", format!("{digits}×10{}{tens}", if exponent < 0 { "⁻" } else { "" }))
}

fn plain(value: &Val, meter: &mut Meter) -> Result<String> {
    Ok(match value {
        Val::Null => "null".into(),
        Val::Type(name) => (*name).into(),
        Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        Val::List(list) => {
            let items: Vec<String> = list.iter().map(|item| literal(&item?, meter)).collect::<Result<_>>()?;
            format!("[{}]", items.join(", "))
        }
        Val::Map(map) => {
            let entry = |entry: Result<(Val, Val)>| {
                let (key, value) = entry?;
                Ok(format!("{}:{}", literal(&key, meter)?, literal(&value, meter)?))
            };
            let mut entries: Vec<String> = map.entries().map(entry).collect::<Result<_>>()?;
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        _ => to_text(value).ok_or_else(|| Error::Failed(format!("%s cannot be used on a {}", value.type_name())))?,
    })
}

/// A value inside a list or map, which is written as CEL source.
fn literal(value: &Val, meter: &mut Meter) -> Result<String> {
    let text = plain(value, meter)?;
    meter.charge_text(text.len() + 1)?;
    Ok(match value {
        Val::String(_) => quote(&text),
        Bytes(_) => format!("b{}", quote(&text)),
        Double(number) if number.is_finite() => format!("{number:.6}"),
        Double(_) => quote(&text),
        Val::Duration(_) => format!("duration(\"{text}\")"),
        Val::Timestamp(_) => format!("timestamp(\"{text}\")"),
        _ => text,
    })
}

pub(super) fn quote(text: &str) -> String {
    let mut out = String::from('"');
    for next in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(next) {
            Some(place) => out.extend(['\\', char::from(b"abfnrtv\\\""[place])]),
            None => out.push(next),
        }
    }
    out + "\""
}
