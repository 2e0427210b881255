use std::collections::BTreeMap;
use std::rc::Rc;

use super::strings::texts;
use super::{Called, charge_arguments, not_a};
use crate::cel::Result;
use crate::cel::meter::Meter;
use crate::cel::value::Val;
use crate::golang::{request_uri, unescape};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    let url = match (name, arguments) {
        ("isURL", [Val::String(text)]) => return Ok(Some(Val::Bool(request_uri(text).is_some()))),
        ("url", [Val::String(text)]) => {
            // The whole text must pass as a request's target, but the value leaves out the fragment.
            let url = request_uri(text).and_then(|_| request_uri(text.split('#').next()?));
            return Ok(Some(Val::Url(Rc::new(url.ok_or_else(|| not_a("a URL", text))?))));
        }
        (_, [Val::Url(url)]) => url,
        _ => return Ok(None),
    };
    meter.charge_text(url.scheme.len() + url.host.len() + url.path.len() + url.query.len())?;
    let host = decoded(&url.host).unwrap_or_default();
    let split = host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    let (hostname, port) = split.unwrap_or((&host, ""));
    Ok(Some(match name {
        ".getScheme" => Val::text(&*url.scheme),
        ".getHost" => Val::text(&*host),
        ".getHostname" => Val::text(hostname.trim_start_matches('[').trim_end_matches(']')),
        ".getPort" => Val::text(port),
        ".getEscapedPath" => Val::text(escaped_path(&url.path)),
        ".getQuery" => query(&url.query, meter)?,
        _ => return Ok(None),
    }))
}

fn decoded(text: &str) -> Option<String> {
    unescape(text).map(|bytes| String::from_utf8_lossy(&bytes).into())
}

/// A path stays as written if that is a proper escaping, and is escaped afresh if not.
fn escaped_path(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@".contains(&byte);
    if path.bytes().all(|byte| is_plain(byte) || b"!'()*[]%".contains(&byte)) {
        return path.into();
    }
    let escape = |byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
    unescape(path).unwrap_or_default().into_iter().map(escape).collect()
}

fn query<'a>(text: &str, meter: &mut Meter) -> Result<Val<'a>> {
    let mut values: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for pair in text.replace('+', " ").split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        meter.charge(1)?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if let Some((key, value)) = decoded(key).zip(decoded(value)) {
            values.entry(key).or_default().push(value);
        }
    }
    let entry =
        |(key, values): (String, Vec<String>)| Ok((Val::text(key), texts(values.iter().map(String::as_str), meter)?));
    Val::map(values.into_iter().map(entry).collect::<Result<Vec<_>>>()?)
}
