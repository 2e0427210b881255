//! Validation by the structural schema, with the API server's paths and words.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use crate::{Fault, FaultKind, FieldPath, Schema, Typed, Version, golang, lists, pattern, shown, translate};

impl Version {
    /// Checks a whole object against the schema: types, bounds, patterns, formats and list types.
    ///
    /// Unknown fields, metadata and CEL rules are not looked at. The API server [prunes](Self::prune) and
    /// [defaults](Schema::apply_defaults) an object first.
    pub fn validate(&self, object: &Value) -> Vec<Fault> {
        let mut faults = self.value_faults(object, &[]);
        faults.extend(self.list_faults(object));
        faults
    }

    /// The faults of single values but the `unread` ones, without any that may only come of what we cannot evaluate.
    pub(crate) fn certain_value_faults(&self, object: &Value, unread: &[&FieldPath]) -> Vec<Fault> {
        let faults = self.value_faults(object, unread);
        if faults.is_empty() {
            return faults;
        }
        let evaluable = self.compiled.evaluable.get_or_init(|| {
            let mut schema = self.schema.clone();
            translate::drop_unreadable_patterns(&mut schema).then(|| self.with_schema(schema).into())
        });
        let version = evaluable.as_deref().unwrap_or(self);
        let faults = evaluable.as_ref().map_or(faults, |version| version.value_faults(object, unread));
        if matches!(version.compiled.validator.get(), Some(Err(_))) { Vec::new() } else { faults }
    }

    pub(crate) fn value_faults(&self, object: &Value, unread: &[&FieldPath]) -> Vec<Fault> {
        self.value_faults_by_depth(object, unread).into_iter().map(|(fault, _)| fault).collect()
    }

    /// Each fault with the depth of the value whose change decides whether it is ratcheted. That is the value itself, or the
    /// one that has the `allOf`, `anyOf`, `oneOf` or `not` in which the fault was found.
    pub(crate) fn value_faults_by_depth(&self, object: &Value, unread: &[&FieldPath]) -> Vec<(Fault, usize)> {
        let validator = match self.compiled.validator.get_or_init(|| translate::compile(&self.schema)) {
            Ok(validator) if unread.is_empty() && validator.is_valid(object) => return Vec::new(),
            Ok(validator) => validator,
            Err(problem) => {
                return vec![(Fault::invalid("", format!("the CRD's schema cannot be used: {problem}")), 0)];
            }
        };
        let mut faults = Vec::new();
        let is_unread =
            |value: &Value| unread.iter().filter_map(|it| it.find(object)).any(|it| std::ptr::eq(it, value));
        for error in validator.iter_errors(object).filter(|error| !is_unread(error.instance())) {
            let (mut found, depth) = (Vec::new(), depth_outside_combinators(error.schema_path().as_str()));
            explain(&error, &self.schema, object, &mut found);
            faults.extend(found.into_iter().map(|fault| (fault, depth)));
        }
        faults.sort_by(|(a, one), (b, other)| {
            (&a.path, a.kind, &a.detail, one).cmp(&(&b.path, b.kind, &b.detail, other))
        });
        faults.dedup_by(|(a, _), (b, _)| a == b);
        faults
    }

    /// Whether some list-map has a key twice, or some set a member.
    pub fn has_duplicates(&self, object: &Value) -> bool {
        !self.list_faults(object).is_empty()
    }

    /// The paths of the values that have the wrong JSON type or format.
    pub fn mistyped_fields(&self, object: &Value) -> Vec<FieldPath> {
        let mistyped = self.value_faults(object, &[]).into_iter().filter(|fault| fault.kind == FaultKind::TypeInvalid);
        mistyped.map(|fault| fault.path).collect()
    }

    pub(crate) fn list_faults(&self, object: &Value) -> Vec<Fault> {
        let mut faults = Vec::new();
        Typed::new(lists::keyed_lists(self), object).walk(&mut |path, Typed { schema, value }| {
            if let (Some(list), Value::Array(items)) = (schema, value) {
                lists::find_duplicates(&list.list_type, items, path, &mut faults);
            }
            schema.is_some()
        });
        faults
    }
}

/// How many levels of an object a pointer into its schema passes, before it comes to any other keyword.
fn depth_outside_combinators(pointer: &str) -> usize {
    let mut steps = pointer.split('/').skip(1);
    let descend = || match steps.next()? {
        "properties" => steps.next(),
        keyword => matches!(keyword, "items" | "additionalProperties").then_some(keyword),
    };
    std::iter::from_fn(descend).count()
}

fn explain(error: &ValidationError, root: &Schema, object: &Value, faults: &mut Vec<Fault>) {
    let path = FieldPath::from_pointer(error.instance_path().as_str(), object);
    let schema = root.at(&path);
    let value = error.instance().as_ref();
    let size = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or_default();
    let bound = |limit: &Value| limit.as_f64().filter(|_| !limit.is_i64()).map_or(limit.to_string(), golang::float);
    let should =
        |value: &Value, wish: String| (FaultKind::Invalid, format!("{}: {path} in body should {wish}", shown(value)));
    let mistyped = |expected: &str, found: &Value| {
        let found = shown(found);
        (FaultKind::TypeInvalid, format!("{found}: {path} in body must be of type {expected}: {found}"))
    };
    let must = |wish: &str| (FaultKind::Invalid, format!("\"{path}\" must {wish}"));
    let expected_type = || schema.map_or("", |schema| translate::known_format(schema).unwrap_or(schema.kind.name()));
    let plural = |count: u64| if count == 1 { "" } else { "s" };
    let (kind, detail) = match error.kind() {
        Kind::Required { property } => {
            return faults.push(Fault::required(path.field(property.as_str().unwrap_or_default()), ""));
        }
        Kind::Type { kind: TypeKind::Single(only) } => mistyped(&only.to_string(), &type_name(value).into()),
        Kind::Type { .. } => mistyped(expected_type(), &type_name(value).into()),
        Kind::Enum { options } => {
            let quoted =
                |option: &Value| shown(&option.as_str().map_or_else(|| option.to_string(), String::from).into());
            let options: Vec<String> = options.as_array().into_iter().flatten().map(quoted).collect();
            (FaultKind::NotSupported, format!("{}: supported values: {}", shown(value), options.join(", ")))
        }
        Kind::MaxLength { limit } => {
            (FaultKind::TooLong, format!("may not be more than {limit} byte{}", plural(*limit)))
        }
        Kind::MaxItems { limit } | Kind::MaxProperties { limit } => {
            (FaultKind::TooMany, format!("{size}: must have at most {limit} item{}", plural(*limit)))
        }
        Kind::MinLength { limit } => should(value, format!("be at least {limit} chars long")),
        Kind::MinItems { limit } => should(&size.into(), format!("have at least {limit} items")),
        Kind::MinProperties { limit } => should(&size.into(), format!("have at least {limit} properties")),
        Kind::Minimum { limit } => should(value, format!("be greater than or equal to {}", bound(limit))),
        Kind::Maximum { limit } => should(value, format!("be less than or equal to {}", bound(limit))),
        Kind::ExclusiveMinimum { limit } => should(value, format!("be greater than {}", bound(limit))),
        Kind::ExclusiveMaximum { limit } => should(value, format!("be less than {}", bound(limit))),
        Kind::Custom { keyword, message: argument } => match keyword.as_str() {
            translate::PATTERN => match pattern::parse(argument) {
                Ok(_) => should(value, format!("match '{argument}'")),
                Err(_) => should(value, format!("match '{argument}', but that pattern is invalid")),
            },
            translate::MULTIPLE_OF => should(value, format!("be a multiple of {argument}")),
            translate::FORMAT => mistyped(argument, value),
            _ => mistyped(expected_type(), &"number".into()),
        },
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let closest = context.iter().min_by_key(|errors| errors.len()).into_iter().flatten();
            closest.for_each(|error| explain(error, root, object, faults));
            match error.kind() {
                Kind::AnyOf { .. } => must("validate at least one schema (anyOf)"),
                _ => must("validate one and only one schema (oneOf). Found none valid"),
            }
        }
        Kind::OneOfMultipleValid { context } => {
            let valid = context.iter().filter(|errors| errors.is_empty()).count();
            must(&format!("validate one and only one schema (oneOf). Found {valid} valid alternatives"))
        }
        Kind::Not { .. } => must("not validate the schema (not)"),
        _ => (FaultKind::Invalid, error.to_string()),
    };
    faults.push(Fault::new(kind, path, detail));
}

/// A value's JSON type, by the name that schemas use.
pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::version;

    #[test]
    fn a_pattern_that_we_cannot_read_makes_no_fault_certain() {
        let deep = format!("{}a{}", "(".repeat(300), ")".repeat(300));
        let one_of = json!([{"pattern": deep}, {"pattern": "b"}]);
        let version = version(json!({"type": "string", "maxLength": 1, "pattern": deep, "oneOf": one_of}));
        assert!(!version.validate(&json!({"spec": "a"})).is_empty());
        assert_eq!(version.certain_value_faults(&json!({"spec": "a"}), &[]), []);
        assert_eq!(version.certain_value_faults(&json!({"spec": "aa"}), &[]).len(), 1);
        assert_eq!(version.certain_value_faults(&json!({"spec": "aa"}), &[&"spec".into()]), []);
    }

    #[test]
    fn each_keyword_gives_the_api_servers_message() {
        let keyed = json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]});
        #[rustfmt::skip]
        let cases = [
            (json!({"type": "integer"}), json!(1.0), json!("1"), r#"spec: Invalid value: "string": spec in body must be of type integer: "string""#),
            (json!({"type": "integer"}), json!(i64::MAX), json!(u64::MAX), r#"spec: Invalid value: "number": spec in body must be of type integer: "number""#),
            (json!({"x-kubernetes-int-or-string": true, "nullable": true}), json!(null), json!(true), r#"spec: Invalid value: "boolean": spec in body must be of type integer,string: "boolean""#),
            (json!({"minimum": 1, "exclusiveMinimum": true}), json!(2), json!(1), "spec: Invalid value: 1: spec in body should be greater than 1"),
            (json!({"minimum": 0.5}), json!(0), json!(0.25), "spec: Invalid value: 0.25: spec in body should be greater than or equal to 0.5"),
            (json!({"multipleOf": 0.1}), json!(0.3), json!(0.35), "spec: Invalid value: 0.35: spec in body should be a multiple of 0.1"),
            (json!({"maxLength": 2}), json!("안녕"), json!("abc"), "spec: Too long: may not be more than 2 bytes"),
            (json!({"pattern": r"^\d$"}), json!("1"), json!("١"), r#"spec: Invalid value: "١": spec in body should match '^\d$'"#),
            (json!({"format": "date"}), json!("2024-02-29"), json!("2023-02-29"), r#"spec: Invalid value: "2023-02-29": spec in body must be of type date: "2023-02-29""#),
            (json!({"enum": ["a", null]}), json!("a"), json!(null), r#"spec: Unsupported value: null: supported values: "a""#),
            (json!({"additionalProperties": {"required": ["a"]}}), json!({"0": {"a": 1}}), json!({"0": {}}), "spec.0.a: Required value"),
            (json!({"items": {"maxItems": 1}}), json!([[1]]), json!([[1, 2]]), "spec[0]: Too many: 2: must have at most 1 item"),
            (json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}), json!(null), json!({"a": 1, "b": 1}), r#"spec: Invalid value: "spec" must validate one and only one schema (oneOf). Found 2 valid alternatives"#),
            (json!({"x-kubernetes-list-type": "set"}), json!([1, 2]), json!([1, 1, 1]), "spec[1]: Duplicate value: 1"),
            (keyed, json!([{"k": 1}, {"k": 2}]), json!([{"k": 1}, {"k": 1, "v": 2}]), r#"spec[1]: Duplicate value: {"k":1}"#),
        ];
        for (schema, good, bad, expected) in cases {
            let version = version(schema);
            assert_eq!(version.validate(&json!({"spec": good})), [], "{expected}");
            let faults: Vec<String> = version.validate(&json!({"spec": bad})).iter().map(ToString::to_string).collect();
            assert_eq!(faults, [expected]);
        }
    }
}
