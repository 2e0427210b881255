//! How CEL spells the names of properties: `a-b` is `a__dash__b`, and `if` is `__if__`.

use std::borrow::Cow;

const MARKS: [(&str, &str); 4] = [("__underscores__", "__"), ("__dot__", "."), ("__dash__", "-"), ("__slash__", "/")];

pub(super) fn is_reserved(word: &str) -> bool {
    const RESERVED: &str = "as break const continue else false for function if import in let loop namespace null \
                            package return true var void while";
    RESERVED.split(' ').any(|reserved| reserved == word)
}

pub(super) fn escape(property: &str) -> String {
    if is_reserved(property) {
        return format!("__{property}__");
    }
    MARKS.into_iter().fold(property.into(), |name, (mark, meaning)| name.replace(meaning, mark))
}

pub(super) fn unescape(identifier: &str) -> Cow<'_, str> {
    if !identifier.contains("__") {
        return identifier.into();
    }
    let word = identifier.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    if let Some(word) = word.filter(|word| is_reserved(word)) {
        return word.into();
    }
    let (mut name, mut rest) = (String::new(), identifier);
    while let Some(next) = rest.chars().next() {
        let plain = &rest[..next.len_utf8()];
        let (mark, meaning) = MARKS.into_iter().find(|(mark, _)| rest.starts_with(mark)).unwrap_or((plain, plain));
        name.push_str(meaning);
        rest = &rest[mark.len()..];
    }
    name.into()
}
