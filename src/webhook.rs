//! Hello's webhooks: hello-api's mappings, defaults and rules, registered with crdhook.

use crdhook::{Crd, Webhook};
use hello_api::{Policy, defaults, mapping, validation};

/// Everything that `hello-webhook` serves.
pub fn hello(policy: Policy) -> Webhook {
    hello_under(Crd::new(hello_api::crd()).expect("the built-in CRD is valid"), policy)
}

/// As [`hello`], under a copy of the CRD that may store the other version.
pub fn hello_under(crd: Crd, policy: Policy) -> Webhook {
    Webhook::builder(crd)
        .ignore_status_and_system_metadata()
        .defaulter(defaults::set)
        .ignore_metadata_and_status()
        .conversion(mapping::upgrade, mapping::downgrade)
        .rewriting_only(&["spec.message", "spec.greeting.text"])
        .validator(move |hello, context, report| validation::validate(hello, context, &policy, report))
        .delete_validator(validation::validate_deletion)
        .build()
        .expect("the built-in CRD is made from these types")
}
