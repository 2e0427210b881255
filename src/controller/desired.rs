//! The objects that a Hello should have. No I/O.

use crdhook::schema::names;
use hello_api::v1::{HelloSpec, StringMap, Template};
use hello_api::{IDENTITY_LABEL, defaults};
use serde_json::{Value, json};

use super::NAME;
use super::child::digest;
use super::hello::Hello;
use crate::echo::GREETING_KEY;

/// Holds a digest of all that we apply, by which we notice a field that is no longer wanted.
const HASH_LABEL: &str = "examples.com/applied-hash";
const PORT: u16 = 8080;
const GREETINGS_FOLDER: &str = "/etc/hello";

/// The echo server's image.
#[derive(Clone, Debug, clap::Args)]
pub(super) struct EchoArgs {
    /// The image, holding /hello-echo, for Hellos that name none
    #[arg(long, value_name = "IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    echo_image: String,

    /// When nodes pull that image [default: Kubernetes' own]
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    echo_image_pull_policy: Option<String>,

    /// A Secret, in each Hello's namespace, to pull that image with; may be repeated
    #[arg(long, value_name = "NAME")]
    echo_image_pull_secret: Vec<String>,

    /// The user and group that run a Hello's own image; `none` leaves that to the image, or to OpenShift
    #[arg(long, value_name = "ID", default_value = "65532", value_parser = parse_user)]
    custom_image_user: User,
}

#[derive(Clone, Copy, Debug)]
struct User(Option<i32>);

/// A valid Hello, from which its objects follow.
pub(super) struct Desired<'a> {
    hello: &'a Hello,
    spec: &'a HelloSpec,
    /// The name of its objects.
    pub name: String,
}

impl<'a> Desired<'a> {
    pub fn new(hello: &'a Hello, spec: &'a HelloSpec) -> Self {
        Self { hello, spec, name: child_name(hello.name()) }
    }

    pub fn replicas(&self) -> i32 {
        self.spec.replicas.unwrap_or(defaults::REPLICAS)
    }

    pub fn selector(&self) -> StringMap {
        self.with_identity(self.spec.selector.as_ref())
    }

    /// The name of a Deployment that must run beside an older one, since a selector cannot be changed.
    pub fn second_name(&self) -> String {
        format!("{}-{}", self.name, digest(&json!(self.selector())))
    }

    pub fn url(&self) -> String {
        format!("http://{}.{}.svc:{}", self.name, self.hello.namespace(), self.port())
    }

    pub fn config_map(&self) -> Value {
        let greeting = self.spec.greeting.as_ref();
        let mut data = json!({GREETING_KEY: greeting.and_then(|greeting| greeting.text.as_ref())});
        for translation in greeting.iter().flat_map(|greeting| greeting.translations.iter().flatten()) {
            if let (Some(language), Some(text)) = (&translation.language, &translation.text) {
                data[format!("{GREETING_KEY}.{language}")] = text.as_str().into();
            }
        }
        self.owned(&self.name, json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data}))
    }

    pub fn service(&self, selector: &StringMap) -> Value {
        let spec = json!({
            "type": self.spec.service.as_ref().and_then(|service| service.kind).unwrap_or_default(),
            "selector": selector,
            "ports": [{"name": "http", "protocol": "TCP", "port": self.port(), "targetPort": "http"}],
        });
        self.owned(&self.name, json!({"apiVersion": "v1", "kind": "Service", "spec": spec}))
    }

    pub fn deployment(&self, name: &str, echo: &EchoArgs) -> Value {
        let template = &self.spec.template.clone().unwrap_or_default();
        let mut tolerations = template.tolerations.clone().unwrap_or_default();
        for toleration in &mut tolerations {
            toleration.value.take_if(|value| value.is_empty());
        }
        let mut pod = json!({
            "containers": [container(template)],
            "volumes": [{"name": "greetings", "configMap": {"name": self.name}}],
            "nodeSelector": template.node_selector,
            "tolerations": tolerations,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        });
        if template.custom_image().is_none_or(|image| image == echo.echo_image) {
            pod["imagePullSecrets"] = echo.echo_image_pull_secret.iter().map(|name| json!({"name": name})).collect();
            let container = &mut pod["containers"][0];
            container["image"] = json!(echo.echo_image);
            container["imagePullPolicy"] = json!(echo.echo_image_pull_policy);
            container["command"] = json!(["/hello-echo"]);
        } else {
            // Our image names a user of its own, but another's may name root, which the kubelet would refuse.
            pod["securityContext"]["runAsUser"] = json!(echo.custom_image_user.0);
            pod["securityContext"]["runAsGroup"] = json!(echo.custom_image_user.0);
        }
        let metadata =
            json!({"labels": self.with_identity(template.labels.as_ref()), "annotations": template.annotations});
        let mut spec = json!({
            "replicas": self.replicas(),
            "selector": {"matchLabels": self.selector()},
            "template": {"metadata": metadata, "spec": pod},
        });
        drop_empty(&mut spec);
        self.owned(name, json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec}))
    }

    fn port(&self) -> i32 {
        self.spec.service.as_ref().and_then(|service| service.port).unwrap_or(defaults::PORT)
    }

    fn with_identity(&self, labels: Option<&StringMap>) -> StringMap {
        let mut labels = labels.cloned().unwrap_or_default();
        labels.insert(IDENTITY_LABEL.into(), self.hello.uid().into());
        labels
    }

    fn owned(&self, name: &str, mut object: Value) -> Value {
        object["metadata"] = json!({
            "name": name,
            "labels": {"app.kubernetes.io/managed-by": NAME, IDENTITY_LABEL: self.hello.uid(), HASH_LABEL: digest(&object)},
            "ownerReferences": [self.hello.owner_reference()],
        });
        object
    }
}

/// The Hello's own name where that can name a Service; otherwise one made from it, which a hash keeps unique.
pub(super) fn child_name(name: &str) -> String {
    if names::dns_1035_label(name).is_ok() {
        return name.to_owned();
    }
    let prefix = if name.starts_with(|first: char| first.is_ascii_lowercase()) { "" } else { "hello-" };
    let stem: String = prefix.chars().chain(name.replace('.', "-").chars()).take(50).collect();
    format!("{}-{}", stem.trim_end_matches('-'), digest(&name.into()))
}

fn parse_user(text: &str) -> Result<User, &'static str> {
    match text.parse() {
        Ok(id @ 1..) => Ok(User(Some(id))),
        _ if text == "none" => Ok(User(None)),
        _ => Err("expected a user id above 0, or `none`"),
    }
}

/// With the pod's own settings, this meets the restricted Pod Security level.
fn container(template: &Template) -> Value {
    json!({
        "name": "echo",
        "image": template.image,
        "env": [
            {"name": "HELLO_BIND_ADDRESS", "value": format!("[::]:{PORT}")},
            {"name": "HELLO_GREETINGS", "value": GREETINGS_FOLDER},
        ],
        "ports": [{"name": "http", "protocol": "TCP", "containerPort": PORT}],
        "readinessProbe": {"tcpSocket": {"port": "http"}, "periodSeconds": 2},
        "resources": template.resources,
        "volumeMounts": [{"name": "greetings", "mountPath": GREETINGS_FOLDER, "readOnly": true}],
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    })
}

/// The API server does not store empty fields of built-in kinds, so they would look like drift.
fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_empty(field);
            !(field.is_null() || *field == json!([]) || *field == json!({}))
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// OpenShift's `restricted-v2` refuses a pod that names a user or a group outside its namespace's range.
    #[test]
    fn only_a_custom_image_gets_a_fixed_user_and_that_can_be_turned_off() {
        for (image, user, fixed) in [(None, "65532", false), (Some("own"), "65532", true), (Some("own"), "none", false)]
        {
            let stored = json!({"metadata": {"name": "a"}, "spec": {"template": {"image": image.unwrap_or("echo")}}});
            let hello: Hello = serde_json::from_value(stored).unwrap();
            let echo = EchoArgs {
                echo_image: "echo".into(),
                echo_image_pull_policy: None,
                echo_image_pull_secret: Vec::new(),
                custom_image_user: parse_user(user).unwrap(),
            };
            let deployment = Desired::new(&hello, hello.spec.as_ref().unwrap()).deployment("a", &echo);
            let pod = &deployment["spec"]["template"]["spec"];
            assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
            for field in ["runAsUser", "runAsGroup"] {
                assert_eq!(pod.to_string().contains(field), fixed, "{pod}");
            }
        }
    }

    #[test]
    fn every_name_gives_a_legal_and_distinct_service_name() {
        let long = "a".repeat(253);
        let dash_at_the_cut = format!("{}.{}", &long[..49], &long[..20]);
        let hellos = ["a-b", "a.b", "1a", "hello-1a", &long[..63], &long[..64], &long, &dash_at_the_cut];
        let children: BTreeSet<String> = hellos.into_iter().map(child_name).collect();
        assert_eq!(children.len(), hellos.len());
        children.iter().for_each(|name| assert_eq!(names::dns_1035_label(name), Ok(()), "{name}"));
        assert!(children.contains("a-b") && children.contains(&long[..63]));
    }
}
