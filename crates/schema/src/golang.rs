//! The parsers of Go's standard library that decide what the API server accepts.

use std::net::{IpAddr, Ipv6Addr};

/// A URL as `net/url` splits it. The parts are still escaped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Url {
    pub scheme: String,
    pub user: String,
    pub host: String,
    pub path: String,
    pub query: String,
}

/// `url.ParseRequestURI`: an absolute URL or an absolute path.
pub fn request_uri(text: &str) -> Option<Url> {
    if text.bytes().any(|byte| byte.is_ascii_control()) {
        return None;
    }
    if text == "*" {
        return Some(Url { path: text.into(), ..Url::default() });
    }
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
    let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut url = Url { scheme: scheme.to_ascii_lowercase(), query: query.into(), ..Url::default() };
    if !path.starts_with('/') {
        return (!scheme.is_empty()).then_some(url);
    }
    if let Some(rest) = path.strip_prefix("//").filter(|_| !scheme.is_empty()) {
        let authority;
        (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let user_fits = user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:~!$&'()*+,;=%@".contains(&byte));
        if !user_fits || unescape(user).is_none() || !is_host(host) {
            return None;
        }
        (url.user, url.host) = (user.into(), host.into());
    }
    unescape(path)?;
    url.path = path.into();
    Some(url)
}

fn is_host(host: &str) -> bool {
    let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
    if let Some(rest) = host.strip_prefix('[') {
        let Some((address, port)) = rest.rsplit_once(']') else { return false };
        let address = address.split_once("%25").map_or(address, |(address, _zone)| address);
        return address.parse::<Ipv6Addr>().is_ok() && (port.is_empty() || port.strip_prefix(':').is_some_and(is_port));
    }
    let allowed =
        |byte: u8| !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:[]<>\"%".contains(&byte);
    // Only what is not ASCII may be escaped in a host.
    let escapes_fit = host.split('%').skip(1).all(|escape| escape.starts_with("25") || escape >= "8");
    host.rsplit_once(':').is_none_or(|(_, port)| is_port(port))
        && host.bytes().all(allowed)
        && escapes_fit
        && unescape(host).is_some()
}

/// Undoes percent-encoding; `None` if an escape is damaged.
pub fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut bytes = text.bytes();
    let mut plain = Vec::with_capacity(text.len());
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        plain.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    Some(plain)
}

/// `time.ParseDuration`, in nanoseconds.
pub fn duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total: i128 = 0;
    loop {
        let is_number = |next: char| next.is_ascii_digit() || next == '.';
        let (number, after) = rest.split_at(rest.find(|next| !is_number(next))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_number).unwrap_or(after.len()));
        let unit: i128 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
            return None;
        }
        let digits =
            |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u64>().ok().map(i128::from) };
        let fraction = &fraction[..fraction.len().min(18)];
        total =
            total.checked_add(digits(whole)? * unit + digits(fraction)? * unit / 10_i128.pow(fraction.len() as u32))?;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

/// `net.ParseIP` as it was before Go 1.17, which Kubernetes keeps: numbers may have leading zeros.
pub(crate) fn sloppy_ip(text: &str) -> Option<IpAddr> {
    let mut tidy = String::new();
    for part in text.split_inclusive(['.', ':']) {
        let zeros = part.len() - part.trim_start_matches('0').len();
        let nothing_else = !part[zeros..].starts_with(|next: char| next.is_ascii_hexdigit());
        tidy.push_str(&part[zeros.saturating_sub(usize::from(nothing_else))..]);
    }
    tidy.parse().ok()
}

/// `net.ParseMAC`.
pub(crate) fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        text.split(separator).all(|group| group.len() == width && group.bytes().all(|byte| byte.is_ascii_hexdigit()))
            && [12, 16, 40].contains(&(text.split(separator).count() * width))
    })
}

/// `mail.ParseAddress`: `a@b` or `Name <a@b>`, either with a comment after it.
pub(crate) fn is_email(text: &str) -> bool {
    let is_atom = |atom: &str| {
        !atom.is_empty()
            && atom.chars().all(|next| !next.is_ascii() || next.is_ascii_graphic() && !"()<>[]:;@\\,\"".contains(next))
    };
    let is_dotted = |text: &str| text.split('.').all(is_atom);
    let is_quoted = |text: &str| text.len() > 2 && text.starts_with('"') && text.ends_with('"');
    let mut text = text.trim_matches([' ', '\t']);
    if let Some((before, _comment)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        text = before.trim_end();
    }
    if let Some((name, address)) = text.strip_suffix('>').and_then(|text| text.rsplit_once('<')) {
        if !is_quoted(name.trim()) && !name.split_whitespace().all(is_atom) {
            return false;
        }
        text = address;
    }
    text.rsplit_once('@').is_some_and(|(local, domain)| {
        let literal = domain.strip_prefix('[').and_then(|domain| domain.strip_suffix(']'));
        (is_dotted(local) || is_quoted(local))
            && literal.map_or_else(|| is_dotted(domain), |address| address.parse::<IpAddr>().is_ok())
    })
}

/// A float as `%v` prints it.
pub fn float(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.into();
    }
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}
