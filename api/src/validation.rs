//! The rules that the schema cannot state. The webhook and the controller both apply them.

use crdhook::schema::names;
use crdhook::{Context, Fault, FaultKind, FieldPath, Report};
use kube::ResourceExt;
use language_tags::LanguageTag;

use crate::v1::{Greeting, Hello, HelloSpec, Resources, StringMap, Template, Toleration};
use crate::{GREETING_ANNOTATION, IDENTITY_LABEL, PROTECTED_LABEL, Policy};

/// The most that a greeting and its translations may take together.
pub const GREETING_BYTES: usize = crate::v1::GREETING_BYTES;

/// The Deployment's own controller sets the second.
const RESERVED_LABELS: [&str; 2] = [IDENTITY_LABEL, "pod-template-hash"];

/// Judges a creation or an update.
pub fn validate(hello: &Hello, context: &Context<Hello>, policy: &Policy, report: &mut Report) {
    let blank = HelloSpec::default();
    let spec = hello.spec.as_ref().unwrap_or(&blank);
    report.faults.extend(faults(spec, policy));
    if let Some(old) = &context.old {
        report.warnings.extend(update_warning(spec, old.spec.as_ref().unwrap_or(&blank)).map(String::from));
    }
}

/// Judges a deletion.
pub fn validate_deletion(hello: &Hello, _: &Context<Hello>, report: &mut Report) {
    if hello.labels().get(PROTECTED_LABEL).is_some_and(|value| value == "true") {
        report.deny(protected());
    }
}

/// Everything that is wrong with a spec that fits the schema.
pub fn faults(spec: &HelloSpec, policy: &Policy) -> Vec<Fault> {
    let mut faults = Vec::new();
    if let Some(greeting) = &spec.greeting {
        check_greeting(greeting, &mut faults);
    }
    faults.extend(check_selector(spec));
    if let Some(template) = &spec.template {
        check_template(template, &mut faults);
    }
    policy.check(spec, &mut faults);
    faults
}

/// What to tell someone who makes this update.
pub fn update_warning(spec: &HelloSpec, old: &HelloSpec) -> Option<&'static str> {
    spec.selector
        .iter()
        .flatten()
        .ne(old.selector.iter().flatten())
        .then_some("spec.selector changed: a new Deployment will replace the present one, and all its pods")
}

fn protected() -> Fault {
    let path = FieldPath::from("metadata.labels").key(PROTECTED_LABEL);
    Fault::forbidden(path, "this Hello is protected; remove the label to delete it")
}

fn check_greeting(greeting: &Greeting, faults: &mut Vec<Fault>) {
    let translations = greeting.translations.as_deref().unwrap_or_default();
    let texts = translations.iter().map(|translation| &translation.text).chain([&greeting.text]);
    let bytes: usize = texts.flatten().map(String::len).sum();
    if bytes > GREETING_BYTES {
        let detail = format!("the greeting and its translations take {bytes} bytes; at most {GREETING_BYTES} may");
        faults.push(Fault::new(FaultKind::TooLong, "spec.greeting", detail));
    }

    let mut seen = std::collections::BTreeMap::new();
    for (index, translation) in translations.iter().enumerate() {
        let Some(language) = translation.language.as_deref() else { continue };
        let path = || FieldPath::from("spec.greeting.translations").index(index).field("language");
        if !is_language(language) {
            faults.push(Fault::invalid(path(), format!("{language:?}: must be a BCP 47 tag, such as ko or pt-BR")));
        } else if let Some(earlier) = seen.insert(language.to_ascii_lowercase(), language)
            // An exact repeat is the schema's to report.
            && earlier != language
        {
            faults.push(Fault::new(FaultKind::Duplicate, path(), format!("{language:?} is the same as {earlier:?}")));
        }
    }
}

/// The grammar also admits primary subtags of four to eight letters, but no language has one: "english" is a mistake.
/// The registry itself is not consulted, since it grows.
fn is_language(text: &str) -> bool {
    let primary = text.split('-').next().unwrap_or_default();
    primary.len() <= 3
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && text.split('-').all(|subtag| (1..=8).contains(&subtag.len()))
        && LanguageTag::parse(text).is_ok()
}

/// Being among the labels, which are checked, the selector's pairs need no check of their own.
fn check_selector(spec: &HelloSpec) -> Option<Fault> {
    let label = |key| spec.template.as_ref()?.labels.as_ref()?.get(key);
    let unmatched = spec.selector.iter().flatten().filter(|&(key, value)| label(key) != Some(value));
    let unmatched: Vec<String> = unmatched.map(|(key, value)| format!("{:?}", format!("{key}={value}"))).collect();
    (!unmatched.is_empty()).then(|| {
        Fault::invalid(
            "spec.selector",
            format!("does not match spec.template.labels, which lack {}", unmatched.join(", ")),
        )
    })
}

fn check_template(template: &Template, faults: &mut Vec<Fault>) {
    let reserved = |field, key: &str| Fault::forbidden(FieldPath::from(field).key(key), "the controller sets this key");
    if let Some(labels) = &template.labels {
        check_labels("spec.template.labels", labels, faults);
        let taken = RESERVED_LABELS.iter().filter(|&&key| labels.contains_key(key));
        faults.extend(taken.map(|key| reserved("spec.template.labels", key)));
    }
    for (key, _) in template.annotations.iter().flatten() {
        if let Err(problem) = names::annotation_key(key) {
            faults.push(Fault::invalid(FieldPath::from("spec.template.annotations").key(key), problem));
        } else if key == GREETING_ANNOTATION {
            faults.push(reserved("spec.template.annotations", key));
        }
    }
    if template.custom_image().is_some_and(|image| !image.bytes().all(|byte| byte.is_ascii_graphic())) {
        faults.push(Fault::invalid("spec.template.image", "must be printable ASCII with no spaces"));
    }
    if let Some(resources) = &template.resources {
        check_resources(resources, faults);
    }
    if let Some(labels) = &template.node_selector {
        check_labels("spec.template.nodeSelector", labels, faults);
    }
    for (index, toleration) in template.tolerations.iter().flatten().enumerate() {
        check_toleration(index, toleration, faults);
    }
}

fn check_labels(field: &str, labels: &StringMap, faults: &mut Vec<Fault>) {
    for (key, value) in labels {
        let problems = [names::label_key(key).err(), names::label_value(value).err()];
        faults.extend(
            problems.into_iter().flatten().map(|problem| Fault::invalid(FieldPath::from(field).key(key), problem)),
        );
    }
}

fn check_resources(resources: &Resources, faults: &mut Vec<Fault>) {
    let mut invalid = |field, name: &str, detail: String| {
        faults.push(Fault::invalid(FieldPath::from("spec.template.resources").field(field).key(name), detail));
    };
    for (field, amounts) in [("requests", &resources.requests), ("limits", &resources.limits)] {
        for (name, amount) in amounts.iter().flatten() {
            if !is_resource_name(name) {
                let detail =
                    "must be cpu, memory, ephemeral-storage, hugepages-<size> or a name such as example.com/gpu";
                invalid(field, name, detail.into());
            }
            if amount.billionths().is_none() {
                invalid(
                    field,
                    name,
                    format!("{:?}: must be zero or more, written like 2, 500m or 1Gi", amount.to_string()),
                );
            }
        }
    }
    for (name, request) in resources.requests.iter().flatten() {
        if let Some(limit) = resources.limits.as_ref().and_then(|limits| limits.get(name))
            && request.billionths().zip(limit.billionths()).is_some_and(|(request, limit)| request > limit)
        {
            invalid("requests", name, format!("{request} is more than the limit of {limit}"));
        }
    }
}

fn is_resource_name(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage")
        || (name.starts_with("hugepages-") || name.contains('/')) && names::label_key(name).is_ok()
}

fn check_toleration(index: usize, toleration: &Toleration, faults: &mut Vec<Fault>) {
    let mut invalid = |field, detail: String| {
        faults.push(Fault::invalid(FieldPath::from("spec.template.tolerations").index(index).field(field), detail));
    };
    if let Some(Err(problem)) = toleration.key.as_deref().filter(|key| !key.is_empty()).map(names::label_key) {
        invalid("key", problem.into());
    }
    let value = toleration.value.as_deref().unwrap_or_default();
    if toleration.operator.as_deref() == Some("Exists") && !value.is_empty() {
        invalid("value", "must be empty when the operator is Exists".into());
    } else if let Err(problem) = names::label_value(value) {
        invalid("value", problem.into());
    }
    if toleration.toleration_seconds.is_some() && toleration.effect.as_deref() != Some("NoExecute") {
        invalid("effect", "must be NoExecute when tolerationSeconds is set".into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fields(spec: Value) -> Vec<String> {
        let policy = Policy { images: vec!["good/*".into()], pod_annotations: vec!["*".into()], ..Policy::default() };
        faults(&serde_json::from_value(spec).unwrap(), &policy).iter().map(|fault| fault.path.to_string()).collect()
    }

    fn languages(tags: &[&str]) -> Value {
        json!({"greeting": {"translations": tags.iter().map(|tag| json!({"language": tag})).collect::<Vec<_>>()}})
    }

    #[test]
    fn languages_are_well_formed_and_unique() {
        assert_eq!(
            fields(languages(&["ko", "pt-BR", "zh-Hant-TW", "es-419", "de-CH-1996", "x-pig", "i-klingon"])),
            [""; 0]
        );
        for bad in ["", "en_US", "english", "e", "en-", "en--US", "한국어", "../a", "12", "x-a/b", "x--", "en-a"] {
            assert_eq!(fields(languages(&[bad])), ["spec.greeting.translations[0].language"], "{bad}");
        }
        assert_eq!(fields(languages(&["pt-BR", "ko", "PT-br"])), ["spec.greeting.translations[2].language"]);
    }

    #[test]
    fn greetings_are_counted_together_in_bytes() {
        let spec = |rest: usize| json!({"greeting": {"text": "안", "translations": [{"language": "de", "text": "a".repeat(rest)}]}});
        assert_eq!(fields(spec(GREETING_BYTES - 3)), [""; 0]);
        assert_eq!(fields(spec(GREETING_BYTES - 2)), ["spec.greeting"]);
    }

    #[test]
    fn each_fault_of_a_template_names_its_field() {
        for (template, field) in [
            (json!({"labels": {"a b": "c"}}), "labels[a b]"),
            (json!({"labels": {"a": "-"}}), "labels[a]"),
            (json!({"labels": {"pod-template-hash": "a"}}), "labels[pod-template-hash]"),
            (json!({"labels": {IDENTITY_LABEL: "a"}}), "labels[examples.com/hello-uid]"),
            (json!({"annotations": {"/": ""}}), "annotations[/]"),
            (json!({"annotations": {GREETING_ANNOTATION: ""}}), "annotations[examples.com/greeting-version]"),
            (json!({"image": "good/a b"}), "image"),
            (json!({"image": "bad/a"}), "image"),
            (json!({"nodeSelector": {"a": "b c"}}), "nodeSelector[a]"),
            (json!({"resources": {"limits": {"cpus": 1}}}), "resources.limits[cpus]"),
            (json!({"resources": {"limits": {"cpu": "lots"}}}), "resources.limits[cpu]"),
            (
                json!({"resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "1G"}}}),
                "resources.requests[memory]",
            ),
            (json!({"tolerations": [{"operator": "Exists"}]}), "tolerations[0].key"),
            (json!({"tolerations": [{"key": "a"}, {"key": "node-role.kubernetes.io/master"}]}), "tolerations[1].key"),
            (json!({"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]}), "tolerations[0].value"),
            (json!({"tolerations": [{"key": "a", "tolerationSeconds": 1}]}), "tolerations[0].effect"),
        ] {
            assert_eq!(fields(json!({"template": template})), [format!("spec.template.{field}")]);
        }
    }

    #[test]
    fn a_selector_is_any_part_of_the_labels() {
        let spec = |selector| json!({"selector": selector, "template": {"image": "", "labels": {"a": "1", "b": "2"}}});
        assert_eq!(fields(spec(json!({"a": "1"}))), [""; 0]);
        assert_eq!(fields(spec(json!({"a": "2"}))), ["spec.selector"]);
        assert_eq!(fields(json!({"selector": {"a": "1"}})), ["spec.selector"]);
    }
}
