//! Reading a ConversionReview in one pass, so that no byte is scanned twice and memory does not grow with the list.

use std::fmt;

use crdhook_schema::json::Text;
use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::wire::Object;

/// Gives `each` the desired version and every object as soon as it is read, and returns the review's uid.
///
/// `None` if `each` gives up, or if the review is not as the API server sends it: well formed, of the `expected`
/// `apiVersion` and `kind`, and with those and the desired version ahead of the objects.
pub(super) fn read<'a>(
    text: &'a str,
    expected: [&str; 2],
    each: impl FnMut(&str, Object<'a>) -> Option<()>,
) -> Option<Text<'a>> {
    let mut reader = Reader { expected, each, within: Part::Review, texts: Default::default(), listed: false };
    let mut deserializer = serde_json::Deserializer::from_str(text);
    reader.deserialize(&mut deserializer).and_then(|()| deserializer.end()).ok()?;
    reader.texts.uid.filter(|_| reader.listed)
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Review,
    Request,
    Objects,
}

#[derive(Default)]
struct Texts<'a> {
    api_version: Option<Text<'a>>,
    kind: Option<Text<'a>>,
    desired: Option<Text<'a>>,
    uid: Option<Text<'a>>,
}

struct Reader<'a, 'e, F> {
    expected: [&'e str; 2],
    each: F,
    within: Part,
    texts: Texts<'a>,
    listed: bool,
}

impl<'a, F: FnMut(&str, Object<'a>) -> Option<()>> DeserializeSeed<'a> for &mut Reader<'a, '_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.within == Part::Objects {
            deserializer.deserialize_seq(self)
        } else {
            deserializer.deserialize_map(self)
        }
    }
}

impl<'a, F: FnMut(&str, Object<'a>) -> Option<()>> Visitor<'a> for &mut Reader<'a, '_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a review")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<(), A::Error> {
        let part = self.within;
        while let Some(Text(name)) = entries.next_key()? {
            let place = match (part, name.as_ref()) {
                (Part::Review, "apiVersion") => &mut self.texts.api_version,
                (Part::Review, "kind") => &mut self.texts.kind,
                (Part::Request, "desiredAPIVersion") => &mut self.texts.desired,
                (Part::Request, "uid") => &mut self.texts.uid,
                (Part::Review, "request") | (Part::Request, "objects") => {
                    self.within = if part == Part::Review { Part::Request } else { Part::Objects };
                    entries.next_value_seed(&mut *self)?;
                    continue;
                }
                _ => {
                    entries.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            if place.replace(entries.next_value()?).is_some() {
                return Err(unusual());
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut objects: A) -> Result<(), A::Error> {
        let Texts { api_version: Some(api_version), kind: Some(kind), desired: Some(desired), .. } = &self.texts else {
            return Err(unusual());
        };
        if std::mem::replace(&mut self.listed, true) || [&api_version.0, &kind.0] != self.expected {
            return Err(unusual());
        }
        while let Some(object) = objects.next_element()? {
            (self.each)(&desired.0, object).ok_or_else(unusual)?;
        }
        Ok(())
    }
}

fn unusual<E: Error>() -> E {
    E::custom("not for one pass")
}
