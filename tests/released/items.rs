//! Every public item, with its type. Nothing here runs: the compiler is the test.
#![allow(dead_code, clippy::type_complexity)]

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use crdhook::schema::{CrdError, ListType, Schema, Segment, Shape, Type, Version, names, nearest};
use crdhook::{BuildError, Builder, Context, Crd, Fault, FaultKind, FieldPath, Hook, NotAReview, Report, Role};
use crdhook::{UserInfo, Webhook, admission, cel, cli, cluster, conversion, manifest, rules, server, verify};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Each type has these traits, and can cross threads.
macro_rules! implement {
    ($($($type:ty),+ => [$($bound:tt)*];)*) => {$({
        fn has<T: Send + Sync + $($bound)*>() {}
        $(has::<$type>();)+
    })*};
}

/// The type has these fields.
macro_rules! fields {
    ($($type:ty { $($field:ident: $held:ty),* })*) => {$(
        let _ = |it: $type| { $(let _: &$held = &it.$field;)* };
    )*};
}

fn traits() {
    implement! {
        Builder => [];
        server::tls::Certificates => [Clone];
        server::Server, admission::Reviewed, conversion::Reviewed => [Debug];
        Webhook, Crd, Version, Context<u8>, manifest::File, manifest::Document, manifest::Rewritten, server::Webhooks,
            server::Handler, cel::Expression, cli::Program, verify::Verifier<'static> => [Clone + Debug];
        server::Lifecycle, server::Metrics, cel::RuleOutcome, verify::Observations => [Clone + Debug + Default];
        Schema => [Clone + Debug + Default + PartialEq];
        Hook, Fault, conversion::SavedField, cel::Unchecked => [Clone + Debug + Eq];
        Report, UserInfo, ListType, FieldPath, Type, server::Limits => [Clone + Debug + Default + Eq];
        Role, Type, Shape, FaultKind, admission::Verdict, manifest::Notes, server::Limits, verify::Law => [Copy + Debug + Eq];
        conversion::Conversion<'static> => [Copy + Debug];
        FieldPath, Segment, FaultKind => [Clone + Ord + Hash];
        Fault, FieldPath, verify::Law, verify::Outcome => [Display];
        verify::Law, verify::Outcome, verify::Violation, verify::Observations => [Clone + Debug + Serialize];
        UserInfo => [DeserializeOwned];
        FieldPath => [FromIterator<Segment> + From<&'static str>];
        server::Webhooks => [From<Webhook>];
        server::tls::TlsError, cluster::ClusterError => [Error];
        CrdError => [Error + Clone];
        NotAReview, BuildError, conversion::ConversionError, cel::Error, manifest::Diagnostic, cli::Failure => [Error + Clone + Eq];
        cli::Failure => [From<BuildError> + From<CrdError>];
        cli::RuntimeArgs, cli::LimitArgs, hello_operator::policy::PolicyArgs => [Clone + Debug + clap::Args];
        server::Limits => [From<cli::LimitArgs>];
        hello_operator::controller::Args, hello_operator::echo::Args => [clap::Parser];
        hello_api::v1::Hello, hello_api::v1alpha1::Hello => [Clone + Debug + PartialEq + Serialize + DeserializeOwned + kube::Resource];
    }
}

#[rustfmt::skip]
fn structs() {
    fields! {
        Hook { role: Role, name: String, path: String, version: String, operations: Vec<&'static str>, exact: bool }
        Context<u8> { old: Option<u8>, user: UserInfo, dry_run: bool }
        UserInfo { username: String, uid: String, groups: Vec<String>, extra: BTreeMap<String, Vec<String>> }
        Report { faults: Vec<Fault>, warnings: Vec<String> }
        Fault { path: FieldPath, kind: FaultKind, detail: String }
        Crd { name: String, group: String, kind: String, plural: String, namespaced: bool, versions: Vec<Version>, manifest: Value }
        CrdError { path: FieldPath, problem: String }
        Version { name: String, api_version: String, kind: String, served: bool, storage: bool, status_subresource: bool, schema: Schema }
        Schema {
            kind: Type, properties: BTreeMap<String, Schema>, additional: Option<Box<Schema>>, items: Option<Box<Schema>>,
            required: Vec<String>, list_type: ListType, atomic_map: bool, nullable: bool, preserve_unknown: bool,
            embedded_resource: bool, default: Option<Value>, keywords: Map<String, Value>
        }
        admission::Reviewed { body: Vec<u8>, verdict: admission::Verdict }
        conversion::Reviewed { body: Vec<u8>, failure: Option<String>, panicked: bool }
        conversion::Conversion { crd: &str, from: &str, to: &str, saved_bytes: usize, annotation_bytes: usize }
        conversion::SavedField { key: String, version: String, path: String }
        cel::RuleOutcome { faults: Vec<Fault>, ratcheted: Vec<Fault>, unchecked: Vec<cel::Unchecked> }
        cel::Unchecked { path: FieldPath, rule: String, reason: String }
        manifest::Rewritten { text: String, warnings: Vec<manifest::Diagnostic> }
        server::Limits {
            body_bytes: usize, in_flight_bytes: usize, connections: usize, header_timeout: Duration,
            body_timeout: Duration, idle_timeout: Duration
        }
        verify::Outcome { crd: String, seed: u64, cases: usize, violations: Vec<verify::Violation>, steps: BTreeMap<String, verify::Observations> }
        verify::Violation { law: verify::Law, from: String, to: String, cases: usize, object: Value, problem: String }
        verify::Observations { saved: BTreeSet<String>, lost_status: BTreeSet<String>, refused_objects: usize, refusals: BTreeMap<String, String> }
    }
    let _ = hello_api::Policy { images: Vec::new(), pod_annotations: Vec::new(), service_types: Vec::new() };
}

/// A caller may match these without a wildcard, so they cannot grow.
fn exhaustive_enums(role: Role, segment: Segment, kind: Type, list: ListType, shape: Shape) {
    let (Role::Mutate | Role::Validate) = role;
    let (Segment::Field(_) | Segment::Key(_) | Segment::Index(_)) = segment;
    let (Type::Object
    | Type::Array
    | Type::String
    | Type::Integer
    | Type::Number
    | Type::Boolean
    | Type::IntOrString
    | Type::Any) = kind;
    let (ListType::Atomic | ListType::Set | ListType::Map(_)) = list;
    let (Shape::Whole | Shape::Partial) = shape;
    let _ = |(manifest::Notes::WhereNeeded | manifest::Notes::Omit): manifest::Notes| ();
    let _ = |law| {
        let (verify::Law::RoundTrip | verify::Law::EditsWin | verify::Law::ApplyPrunes | verify::Law::Total) = law;
    };
}

fn other_enums(error: cluster::ClusterError) {
    use FaultKind::*;
    use admission::Verdict;
    let text = String::new;
    let _ = [Invalid, TypeInvalid, Required, Forbidden, Duplicate, NotSupported, TooLong, TooMany];
    let _ = [Verdict::Allowed, Verdict::Denied(Invalid), Verdict::Malformed, Verdict::Panicked];
    let _ = BuildError::UnknownVersion { crd: text(), version: text(), known: vec![text()] };
    let _ = BuildError::Unreachable { crd: text(), version: text(), stored: text() };
    let _ = BuildError::Circular { crd: text() };
    let _ = conversion::ConversionError::UnknownKind { crd: text(), api_version: text(), kind: text() };
    let _ = conversion::ConversionError::UnknownVersion { crd: text(), version: text(), known: vec![text()] };
    let _ = [cel::Error::Invalid(text()), cel::Error::Failed(text()), cel::Error::NoOverload(text())];
    let _ = [cel::Error::TooCostly(""), cel::Error::Unsupported("")];
    let _ = server::tls::TlsError::File { path: PathBuf::new(), problem: text() };
    let _ = [cluster::ClusterError::Config(text()), cluster::ClusterError::State(text())];
    let _ = [cluster::ClusterError::Tls, cluster::ClusterError::from]
        .map(|it| it(server::tls::TlsError::Certificate(text())));
    let _: (String, String, u16) = match error {
        cluster::ClusterError::Refused { action, code, message, .. } => (action, message, code),
        cluster::ClusterError::Unreachable { action, cause, .. } => (action, cause, 0),
        _ => return,
    };
}

fn schemas(version: &Version, object: &mut Value) {
    let _: fn(Value) -> Result<Crd, CrdError> = Crd::new;
    let _: for<'a> fn(&'a Crd, &str) -> Option<&'a Version> = Crd::version;
    let _: (fn(&Crd) -> &Version, fn(&Crd, &Value) -> bool) = (Crd::storage_version, Crd::defines);
    let _: (Vec<FieldPath>, Vec<Fault>) = (version.prune(object), version.validate(object));
    let _: cel::RuleOutcome = version.validate_rules(object, Some(object));
    let _: fn(&Version, &mut rand::rngs::StdRng, Shape) -> Value = Version::generate;
    let _: (Option<&Schema>, bool) = (version.schema.child(""), version.schema.accepts_type(object));
    let _: fn(&Schema, &mut Value) = Schema::apply_defaults;
    let path: FieldPath = FieldPath::root().field("").key(String::new()).index(0);
    let _: (&[Segment], Option<&Value>) = (path.segments(), path.find(object));
    let _: [fn(&'static str, String) -> Fault; 3] = [Fault::invalid, Fault::required, Fault::forbidden];
    let _: (String, &'static str) = (Fault::new(FaultKind::Invalid, path, "").message(), FaultKind::Invalid.reason());
    let _: [fn(&str) -> Result<(), String>; 3] = [names::label_key, names::label_value, names::annotation_key];
    let _: [fn(&str) -> Result<(), String>; 3] = [names::dns_label, names::dns_1035_label, names::dns_subdomain];
    let _: [Option<&str>; 2] = [nearest("", [""]), names::nearest("", [""])];
    let _: fn(&str) -> Result<cel::Expression, cel::Error> = cel::Expression::compile;
    let _: fn(&cel::Expression, &[(&str, &Value)]) -> Result<Option<Value>, cel::Error> = cel::Expression::evaluate;
    let _ = |it: &cel::Expression| it.variables().map(str::len).count();
}

async fn webhooks(builder: Builder, webhook: &Webhook, object: &Value, report: &mut Report) {
    let builder = builder.convert::<Value, Value>("", "", |it| it, |it| it).defaults::<Value>("", |_, _| ());
    let builder = builder.validate::<Value>("", |_, _, _| ()).validate_delete::<Value>("", |_, _, _| ());
    let _: Result<Webhook, BuildError> = builder.build();
    let _: (&Crd, bool, &[Hook], bool) = (webhook.crd(), webhook.converts(), webhook.hooks(), webhook.is_saved_key(""));
    let _: fn(&Webhook, Value, &str) -> Result<Value, conversion::ConversionError> = Webhook::convert;
    let _: fn(&Webhook, &Value) -> Vec<conversion::SavedField> = Webhook::saved_fields;
    let _: fn(&Webhook, Value, Option<&Value>) -> Result<Value, Vec<Fault>> = Webhook::mutate;
    let _: admission::Report = sent(webhook.validate(object, None)).await;
    let _: Result<admission::Reviewed, NotAReview> = sent(admission::review(webhook, &webhook.hooks()[0], b"")).await;
    let _: Result<conversion::Reviewed, NotAReview> = conversion::review(&[], b"", |_: conversion::Conversion| ());
    let _: ((), (), bool) = (report.deny(Fault::invalid("", "")), report.warn(""), report.is_allowed());
    let _ = |it: admission::Context<u8>| -> admission::UserInfo { it.user };
    let outcome: verify::Outcome = verify::Verifier::new(webhook).seed(0_u64).cases(0_usize).objects(Vec::new()).run();
    let _: (bool, ()) = (outcome.passed(), outcome.assert_passed());
}

fn files(file: &manifest::File, it: manifest::Diagnostic) {
    use manifest::{Diagnostic, Document, File};
    let _: [Result<File, Diagnostic>; 2] = [File::read(""), File::parse("", "")];
    let _: (&str, Option<&Path>, &str, Vec<u8>, bool) =
        (file.name(), file.path(), file.text(), file.bytes(), file.is_json());
    let _: (&[Document], Option<&Value>) = (file.documents(), file.objects().next().map(Document::value));
    let _: Diagnostic = file.documents()[0].diagnostic(&FieldPath::root(), "");
    let _: Result<Vec<u8>, Diagnostic> = file.rewrite(manifest::Notes::Omit, |_: &Document| None).map(|it| it.bytes());
    let _: Diagnostic = Diagnostic::new("", "").with_help("").warning();
    let _: (bool, &str, Option<usize>, Option<usize>) = (it.is_warning(), it.file(), it.line(), it.column());
    let _: (Option<&str>, &str, Option<&str>, String) = (it.snippet(), it.message(), it.help(), it.render(true));
    let _: fn(&Value) -> String = manifest::to_yaml;
    let _: fn(&[PathBuf]) -> Vec<Result<File, Diagnostic>> = manifest::load;
    let _: fn(&[PathBuf]) -> Result<Vec<Crd>, Diagnostic> = manifest::load_crds;
    let _: [Result<Vec<Webhook>, Diagnostic>; 2] = [rules::load(&[], &[]), rules::parse("", "", &[])];
    let _: (&str, fn(&Crd, Option<&str>) -> String) = (rules::SCHEMA, rules::draft);
}

async fn servers(webhook: Webhook, address: SocketAddr) -> Result<(), Box<dyn Error>> {
    use server::tls::Certificates;
    let (metrics, lifecycle) = (server::Metrics::new(), server::Lifecycle::new());
    metrics.register("", "", prometheus_client::metrics::counter::Counter::<u64>::default());
    let _: (String, axum::Router, axum::Router) = (metrics.render(), metrics.router(), lifecycle.probes());
    let _: ((), bool, (), bool) =
        (lifecycle.set_ready(true), lifecycle.is_ready(), lifecycle.stop(), lifecycle.is_stopping());
    sent(lifecycle.stopping()).await;
    let all = server::Webhooks::new(Vec::new());
    let _: (Arc<[Webhook]>, (), tokio::sync::watch::Receiver<Arc<[Webhook]>>) =
        (all.current(), all.replace(Vec::new()), all.changed());
    let handler = server::Handler::new(webhook.into(), &metrics, Default::default()).require_client_certificate(true);
    let _: axum::Router<u8> = handler.clone().into_router();
    let _: fn(&Path) -> Result<Certificates, server::tls::TlsError> = Certificates::from_folder;
    let certificates = Certificates::in_memory(Vec::new(), Duration::ZERO)?;
    let _: (String, ()) = (certificates.ca_pem(), certificates.register_metrics(&metrics));
    let tls: Arc<rustls::ServerConfig> = certificates.server_config(Some(Path::new("")))?;
    sent(certificates.keep_fresh()).await;
    let listener = sent(server::Server::bind(address)).await?;
    let _: SocketAddr = listener.local_addr();
    sent(listener.serve(tls, handler, &lifecycle, Duration::ZERO)).await;
    let _: Result<kube::Client, cluster::ClusterError> = sent(cluster::connect(Some(Path::new("")))).await;
    Ok(())
}

async fn programs(webhook: Webhook, args: cli::RuntimeArgs) {
    use cli::Failure;
    let program = cli::Program::new("", "", "");
    let _: ExitCode = program.clone().run_with(Ok::<_, String>(webhook));
    let _: ExitCode = program
        .run(|args: &hello_operator::policy::PolicyArgs| Ok(vec![hello_operator::webhook::hello(args.policy())]));
    let _: [ExitCode; 3] = [Failure::faults(0), Failure::usage(""), Failure::reported()].map(Failure::report);
    let _: fn(&str) -> Result<SocketAddr, String> = cli::parse_address;
    let _: Result<(server::Lifecycle, server::Metrics), Failure> = args.start().await;
    let _ = |args| -> ExitCode { cli::block_on(hello_operator::controller::run(args)) };
    let _ = async |args| -> std::io::Result<()> { hello_operator::echo::serve(args).await };
    let _: &str = hello_operator::echo::GREETING_KEY;
}

fn hellos(spec: hello_api::v1::HelloSpec) {
    use hello_api::v1::{Greeting, HelloSpec, Quantity, Resources, Service, ServiceType, StringMap, Template};
    use hello_api::{Condition, HelloStatus, Object, Spec, defaults, v1, v1alpha1, validation};
    let _: [&str; 5] = [hello_api::GROUP, hello_api::KIND, hello_api::PLURAL, HelloSpec::VERSION, defaults::TEXT];
    let _: [&str; 3] = [hello_api::PROTECTED_LABEL, hello_api::IDENTITY_LABEL, hello_api::GREETING_ANNOTATION];
    let _: (i32, i32, usize) = (defaults::REPLICAS, defaults::PORT, validation::GREETING_BYTES);
    let _: fn(&HelloSpec, &HelloSpec) -> Option<&'static str> = validation::update_warning;
    let _: fn(&Template) -> Option<&str> = Template::custom_image;
    let _: [Option<u128>; 2] = [Quantity::Number(0), Quantity::Text(String::new())].map(|it| it.billionths());
    let Object { api_version: _, kind: _, metadata: _, spec: _, status: _ } = Object::new("", spec);
    let _: (Option<StringMap>, [ServiceType; 3]) =
        (None, [ServiceType::ClusterIP, ServiceType::NodePort, ServiceType::LoadBalancer]);
    let _ = v1alpha1::HelloSpec { message: None, replicas: None };
    let _ = HelloSpec { greeting: None, replicas: None, selector: None, template: None, service: None };
    let _ = (Greeting { text: None, translations: None }, v1::Translation { language: None, text: None });
    let _ = Template {
        labels: None,
        annotations: None,
        image: None,
        resources: None,
        node_selector: None,
        tolerations: None,
    };
    let _ = (Resources { requests: None, limits: None }, Service { kind: None, port: None });
    let _ = v1::Toleration { key: None, operator: None, value: None, effect: None, toleration_seconds: None };
    let _ = HelloStatus {
        observed_generation: None,
        replicas: None,
        ready_replicas: None,
        selector: None,
        url: None,
        conditions: None,
    };
    let _ = Condition {
        kind: None,
        status: None,
        reason: None,
        message: None,
        observed_generation: None,
        last_transition_time: None,
    };
}

/// A caller may spawn the future.
fn sent<F: Future + Send>(future: F) -> F {
    future
}
