//! Kubernetes' syntax for names, labels and annotations. Each check returns what is wrong in the API server's words.

const ALPHANUMERIC_ENDS: &str = "must start and end with an alphanumeric character";

/// What is wrong with a name, as in `must be no more than 63 characters`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidName(pub(crate) String);

impl From<InvalidName> for String {
    fn from(problem: InvalidName) -> Self {
        problem.0
    }
}

/// Checks a label's key: an optional DNS subdomain and `/`, then a name of at most 63 characters.
///
/// ```
/// # mod crdhook { pub mod schema { pub use crdhook_schema::*; } }
/// use crdhook::schema::names;
/// assert!(names::label_key("example.com/tier").is_ok());
/// assert!(names::label_key("example.com/").is_err());
/// ```
pub fn label_key(key: &str) -> Result<(), InvalidName> {
    let name = match key.split_once('/') {
        None => key,
        Some((_, name)) if name.contains('/') => {
            return Err(InvalidName(
                "a qualified name must be a name with an optional DNS subdomain prefix and one '/'".into(),
            ));
        }
        Some(("", _)) => return Err(InvalidName("prefix part must be non-empty".into())),
        Some((prefix, name)) => {
            dns_subdomain(prefix).map_err(|problem| InvalidName(format!("prefix part {problem}")))?;
            name
        }
    };
    require(!name.is_empty(), || "name part must be non-empty")?;
    at_most(name, 63).map_err(|problem| InvalidName(format!("name part {problem}")))?;
    require(is_word(name, u8::is_ascii_alphanumeric, b"-_."), || {
        format!("name part must consist of alphanumeric characters, '-', '_' or '.', and {ALPHANUMERIC_ENDS}")
    })
}

/// Checks a label's value, which may be empty.
pub fn label_value(value: &str) -> Result<(), InvalidName> {
    at_most(value, 63)?;
    require(value.is_empty() || is_word(value, u8::is_ascii_alphanumeric, b"-_."), || {
        format!(
            "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', \
             and {ALPHANUMERIC_ENDS}"
        )
    })
}

/// Checks an annotation's key: as a label's, but the prefix may have capitals.
pub fn annotation_key(key: &str) -> Result<(), InvalidName> {
    label_key(key).or_else(|_| label_key(&key.to_lowercase()))
}

/// Checks an RFC 1123 label, such as a namespace's name.
pub fn dns_label(name: &str) -> Result<(), InvalidName> {
    at_most(name, 63)?;
    require(is_dns_word(name), || {
        if name.split('.').all(is_dns_word) {
            return "must not contain dots".into();
        }
        format!(
            "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', \
             and {ALPHANUMERIC_ENDS}"
        )
    })
}

/// Checks an RFC 1035 label, such as a Service's name: a [`dns_label`] that starts with a letter.
pub fn dns_1035_label(name: &str) -> Result<(), InvalidName> {
    at_most(name, 63)?;
    require(is_dns_word(name) && name.starts_with(|first: char| first.is_ascii_lowercase()), || {
        "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic \
         character, and end with an alphanumeric character"
    })
}

/// Checks an RFC 1123 subdomain, such as a custom object's name.
pub fn dns_subdomain(name: &str) -> Result<(), InvalidName> {
    at_most(name, 253)?;
    require(name.split('.').all(is_dns_word), || {
        format!(
            "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', \
             and {ALPHANUMERIC_ENDS}"
        )
    })
}

/// A prefix such as `generateName`'s, made into a name that is valid if the prefix is: it may end in a hyphen.
pub fn completed(prefix: &str) -> String {
    match prefix.strip_suffix('-').filter(|start| !start.is_empty()) {
        // The API server overlooks the character before the hyphen too.
        Some(start) => format!("{}a", &start[..start.floor_char_boundary(start.len() - 1)]),
        None => prefix.into(),
    }
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
///
/// ```
/// use crdhook_schema::nearest;
/// assert_eq!(nearest("replcias", ["greeting", "replicas"]), Some("replicas"));
/// assert_eq!(nearest("colour", ["greeting", "replicas"]), None);
/// ```
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The distance is quadratic, and no field has a longer name.
    if name.len() > 256 {
        return None;
    }
    let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    let name = plain(name);
    let scored = candidates.into_iter().filter_map(|candidate| {
        let other = plain(candidate);
        let distance = strsim::osa_distance(&name, &other);
        let contained = name.len().min(other.len()) >= 4 && (name.contains(&other) || other.contains(&name));
        (distance <= name.len().max(other.len()) / 3 || contained).then_some((distance, candidate))
    });
    scored.min_by_key(|&(distance, _)| distance).map(|(_, candidate)| candidate)
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

fn is_word(text: &str, anywhere: fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(anywhere)
        && bytes.last().is_some_and(anywhere)
        && bytes.iter().all(|byte| anywhere(byte) || inside.contains(byte))
}

fn at_most(text: &str, limit: usize) -> Result<(), InvalidName> {
    require(text.len() <= limit, || format!("must be no more than {limit} characters"))
}

pub(crate) fn require<P: Into<String>>(holds: bool, problem: impl FnOnce() -> P) -> Result<(), InvalidName> {
    if holds { Ok(()) } else { Err(InvalidName(problem().into())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_kubernetes_syntax() {
        type Check = fn(&str) -> Result<(), InvalidName>;
        let long = "a".repeat(64);
        let cases: [(Check, &[&str], &[&str]); 6] = [
            (label_key, &["a", "A_b.c", "a.b/C"], &["", "/a", "a/", "a/b/c", "A.b/c", "-a", "한", &long]),
            (label_value, &["", "A-1"], &["a b", "a.", &long]),
            (annotation_key, &["Example.com/a"], &["a b"]),
            (dns_label, &["1a"], &["", "a.b", "A", &long]),
            (dns_1035_label, &["a1"], &["1a"]),
            (dns_subdomain, &["a.b-c", &long], &["", "a..b", "a.-b", "a_b"]),
        ];
        for (check, good, bad) in cases {
            good.iter().for_each(|name| assert_eq!(check(name), Ok(()), "{name}"));
            bad.iter().for_each(|name| assert!(check(name).is_err(), "{name}"));
        }
    }

    #[test]
    fn nearest_sees_through_case_separators_and_plurals() {
        let fields = ["nodeSelector", "selector", "port", "ports", "id"];
        for (name, expected) in [("node_selector", "nodeSelector"), ("prot", "port"), ("Ports", "ports"), ("ID", "id")]
        {
            assert_eq!(nearest(name, fields), Some(expected));
        }
        assert_eq!(nearest("x", fields), None);
    }
}
