//! A CRD with three versions and every shape of field, and its rules.

use std::sync::LazyLock;

use crdhook::manifest::File;
use crdhook::{Crd, Webhook, rules};

pub static CRD: LazyLock<Crd> = LazyLock::new(|| {
    let file = File::parse("crd.yaml", include_str!("../fixture/crd.yaml")).unwrap();
    Crd::new(file.documents()[0].value()).unwrap()
});

pub static WEBHOOK: LazyLock<Webhook> = LazyLock::new(|| {
    let webhooks = rules::parse("rules.yaml", include_str!("../fixture/rules.yaml"), std::slice::from_ref(&CRD));
    webhooks.unwrap_or_else(|error| panic!("{error}")).remove(0)
});
