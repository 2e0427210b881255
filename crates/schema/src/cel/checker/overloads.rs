//! The library's signatures, as types.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Type;
use crate::cel::library::{Availability, SIGNATURES};

pub(crate) struct Overload {
    pub parameters: Vec<Type<'static>>,
    pub(super) result: Type<'static>,
    pub(super) availability: Availability,
}

pub(super) fn of(function: &str) -> &'static [Overload] {
    static ALL: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for signature in SIGNATURES.iter() {
            for choice in signature.choices.split(' ') {
                let parameters = signature.parameters.iter().map(|word| read(word, choice)).collect();
                let (result, availability) = (read(signature.result, choice), signature.availability);
                all.entry(signature.name).or_default().push(Overload { parameters, result, availability });
            }
        }
        all
    });
    ALL.get(function).map_or(&[], Vec::as_slice)
}

fn read(word: &'static str, choice: &'static str) -> Type<'static> {
    match word.strip_suffix(')').and_then(|word| word.split_once('(')) {
        Some(("map", inner)) => Type::Named("map", inner.splitn(2, ',').map(|part| read(part, choice)).collect()),
        Some((container, inner)) => read(inner, choice).inside(container),
        None => match word {
            "T" => read(choice, choice),
            "A" => Type::Variable(0),
            "B" => Type::Variable(1),
            "dyn" => Type::Dyn,
            name => Type::named(name),
        },
    }
}
