//! The policy flags, which the webhook and the controller share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use hello_api::Policy;
use hello_api::v1::ServiceType;

/// What a Hello may ask for.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Policy (each flag may be repeated, or take a list with commas)", about = None)]
pub struct PolicyArgs {
    /// An image that template.image may name; * stands for any text [default: none]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    allowed_image: Vec<String>,

    /// A key that template.annotations may have; * stands for any text [default: none]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    allowed_pod_annotation: Vec<String>,

    /// A type that service.type may name; ClusterIP is always allowed
    #[arg(long, value_name = "TYPE", value_delimiter = ',', default_value = "ClusterIP", value_parser = service_type())]
    allowed_service_type: Vec<ServiceType>,
}

impl PolicyArgs {
    /// The policy that the flags describe.
    pub fn policy(&self) -> Policy {
        let patterns = |flag: &[String]| flag.iter().filter(|pattern| !pattern.is_empty()).cloned().collect();
        Policy {
            images: patterns(&self.allowed_image),
            pod_annotations: patterns(&self.allowed_pod_annotation),
            service_types: self.allowed_service_type.clone(),
        }
    }
}

fn service_type() -> impl TypedValueParser<Value = ServiceType> {
    PossibleValuesParser::new(["ClusterIP", "NodePort", "LoadBalancer"])
        .try_map(|name| serde_json::from_value(name.into()))
}
