//! Compiles the options of a move that change its value.

use crdhook_schema::{Segment, Type};
use serde_json::Value;

use super::moves::Found;
use super::{Builder, Place, formula, overlap};
use crate::mistake::{At, Result};
use crate::plan::{self, Cast, Fallback, Form, Rounding, Transform};
use crate::syntax::{Change, Literal, Name, Pair, Scope, Side};

impl<'a> Builder<'a> {
    pub(super) fn change(&mut self, found: &Found, change: &Change) -> Result<Transform> {
        let (source, target, at) = (&found.taken, &found.put, found.at());
        let expect = |place: &Place, kind, name| match overlap(place.schema.kind, kind) {
            true => Ok(()),
            false => Err(at.mistake(format!("{place} is {}, not {name}", place.kind()))),
        };
        match change {
            Change::Table { rows, keys_are_text, otherwise } => self.table(found, rows, *keys_are_text, otherwise),
            Change::Cast(forms, rounding, at) => {
                cast(found, [forms[self.leaving], forms[self.leaving.other()]], *rounding, at)
            }
            Change::Separated(text_side, separator) => {
                let (text, list) = if *text_side == self.leaving { (source, target) } else { (target, source) };
                expect(text, Type::String, "a string")?;
                expect(list, Type::Array, "a list")?;
                let item = super::part_field(list, &found.rule.fields.newer.with(vec![Segment::Each]))?;
                Ok(match *text_side == self.leaving {
                    true => Transform::Split(separator.clone(), Cast::text_to(item.schema.kind)),
                    false => Transform::Join(separator.clone()),
                })
            }
            Change::Cel(expressions) => formula(&expressions[self.leaving], source, None).map(Transform::Cel),
            Change::KeyBy { key, .. } => Err(key.at.mistake("`keyBy` cannot be used here")),
        }
    }

    fn table(
        &mut self,
        found: &Found,
        rows: &[Pair<Literal>],
        keys_are_text: bool,
        otherwise: &Pair<Option<Literal>>,
    ) -> Result<Transform> {
        let read = |place: &Place, literal: &Literal, side| match &literal.value {
            Value::Null => Ok(Value::Null),
            _ if keys_are_text && side == Side::Older => place.read_text(literal),
            _ => place.read(literal),
        };
        let (leaving, entering) = (self.leaving, self.leaving.other());
        let row = |row: &Pair<Literal>| {
            Ok((read(&found.source, &row[leaving], leaving)?, read(&found.target, &row[entering], entering)?))
        };
        let rows: Vec<(Value, Value)> = rows.iter().map(row).collect::<Result<_>>()?;
        if let Some((_, value)) = rows.iter().find(|(from, _)| from.is_null()).filter(|(_, to)| !to.is_null()) {
            let present = plan::Test::Field { path: found.source.path.clone(), from_root: false, one_of: None };
            let absent = self.case(found.guard, Vec::new(), vec![plan::Test::Not(vec![present])]);
            self.supply(Some(absent), value.clone(), &found.target, true);
        }
        let fallback = match &otherwise[entering] {
            Some(literal) => Fallback::Become(read(&found.target, literal, Side::Newer)?),
            None => Fallback::Keep,
        };
        Ok(Transform::Table(rows, fallback))
    }

    pub(super) fn key_by(&self, found: &Found<'a>, key: &Name, value: Option<&Name>) -> Result<[Transform; 3]> {
        let (source, target, at) = (&found.taken, &found.put, found.at());
        let from_list = source.schema.kind == Type::Array;
        let (list, map) = if from_list { (source, target) } else { (target, source) };
        if list.schema.kind != Type::Array || !overlap(map.schema.kind, Type::Object) {
            let (one, other) = (source.kind(), target.kind());
            let problem = format!("`keyBy` needs a list and a map, but {source} is {one} and {target} is {other}");
            return Err(key.at.mistake(problem));
        }
        if let Some((Scope::Object, _)) = found.rule.inner {
            return Err(at.mistake("with `keyBy`, give the rules for the items under `each`"));
        }
        let item = list.step(&Segment::Each, at)?;
        let field = |name: &Name| item.step(&Segment::Field(name.text.clone().into()), &name.at);
        let cast = Cast::text_to(field(key)?.schema.kind);
        let (in_list, in_map) = (value.map_or(Ok(item.clone()), field)?, map.step(&Segment::Each, at)?);
        if value.is_none() && !overlap(in_map.schema.kind, Type::Object) {
            let help = format!("name the field that holds the value: `keyBy: {{key: {}, value: …}}`", key.text);
            return Err(key.at.mistake(format!("{in_map} is {}, not an object", in_map.kind())).help(help));
        }
        let (key, value, fit) =
            (key.text.clone(), value.map(|name| name.text.clone()), Transform::Fit(target.schema.clone()));
        Ok(match from_list {
            true => [Transform::ToMap { key, value }, self.each(found, in_list, in_map)?, fit],
            false => [self.each(found, in_map, in_list)?, Transform::ToList { key, value, cast }, fit],
        })
    }
}

fn cast(found: &Found, [from, to]: [Option<Form>; 2], rounding: Option<Rounding>, at: &At) -> Result<Transform> {
    let (source, target) = (&found.taken, &found.put);
    let form = |named: Option<Form>, place: &Place| match named {
        Some(form) if !overlap(form.stored_as(), place.schema.kind) => {
            Err(at.mistake(format!("{place} is {}, which does not fit this cast", place.kind())))
        }
        _ => Ok(named.unwrap_or(Form::Plain(place.schema.kind))),
    };
    let cast = Cast { from: form(from, source)?, to: form(to, target)?, rounding };
    let is_whole = |form: Form| matches!(form.stored_as(), Type::Integer | Type::IntOrString);
    if rounding.is_some() && !is_whole(cast.from) && !is_whole(cast.to) {
        return Err(at.mistake(format!("`round` can have no effect: neither {source} nor {target} is an integer")));
    }
    if !cast.is_possible() {
        let help =
            "name both forms, as in `cast: {from: seconds, to: duration}`; only `json` holds a list or an object";
        return Err(at.mistake(format!("there is no such cast between {source} and {target}")).help(help));
    }
    Ok(Transform::Cast(cast))
}
