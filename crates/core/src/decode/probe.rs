//! What an author's type expects at a path, learnt from serde.

use std::iter::once;

use crdhook_schema::Segment;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Expected {
    Struct(&'static [&'static str]),
    Map,
    List,
    Text,
    Number,
    Boolean,
}

/// `None` where the type does not say, as with `serde_json::Value` and enums, or has no such path.
pub(crate) fn expected_at<T: DeserializeOwned>(path: &[Segment]) -> Option<Expected> {
    let mut expected = None;
    let _ = T::deserialize(Probe { path, expected: &mut expected });
    expected
}

/// Leads the type along the path, notes what it asks for at the end, and gives nothing.
struct Probe<'a> {
    path: &'a [Segment<'a>],
    expected: &'a mut Option<Expected>,
}

impl Probe<'_> {
    fn asked_for<'de, V: Visitor<'de>>(self, asked: Expected, visitor: V) -> Result<V::Value, Error> {
        let Some((next, path)) = self.path.split_first() else {
            *self.expected = Some(asked);
            return self.deserialize_any(visitor);
        };
        let inner = Probe { path, expected: self.expected };
        match next {
            Segment::Field(name) | Segment::Key(name) => {
                visitor.visit_map(MapDeserializer::new(once((name.as_ref(), inner))))
            }
            _ => visitor.visit_seq(SeqDeserializer::new(once(inner))),
        }
    }
}

macro_rules! asking {
    ($($expected:ident: $($method:ident)*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.asked_for(Expected::$expected, visitor)
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("only a probe"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.asked_for(Expected::Struct(fields), visitor)
    }

    asking! {
        Map: deserialize_map;
        List: deserialize_seq;
        Text: deserialize_str deserialize_string;
        Boolean: deserialize_bool;
        Number: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_f32 deserialize_f64
            deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64;
    }

    forward_to_deserialize_any! { char bytes byte_buf unit unit_struct tuple tuple_struct enum identifier ignored_any }
}

impl IntoDeserializer<'_> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
