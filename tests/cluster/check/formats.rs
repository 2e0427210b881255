//! Every string format against texts that are right, nearly right, or meant for another format.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{check_with_crd, probe_crd, resource};
use crate::support::ControlPlane;

const FORMATS: &str = "bsonobjectid byte cidr creditcard date date-time datetime duration email hexcolor hostname ipv4 \
    ipv6 isbn isbn10 isbn13 k8s-long-name k8s-short-name mac password rgbcolor ssn uri uuid uuid3 uuid4 uuid5 unheard-of";

const TEXTS: &str = "|a|A|a-b|ab-c|a-|-a|a.b|a.bc|a-b.example.com|a..com|example.com.|a_b.com|한국.kr|1.2.3.com|a.b1|\
    507f1f77bcf86cd799439011|507f1f77bcf86cd79943901|aGk=|aGk|aA==|a===|+/+/|-_-_|aG k=|\
    1.2.3.4|01.2.3.004|0.0.0.0|1.2.3|1.2.3.256|::|::1|::ffff:1.2.3.4|00001::|fe80::1%eth0|1:2:3:4:5:6:7:8|1::2::3|\
    10.0.0.1/8|10.0.0.0/33|010.0.0.0/08|::/0|::1/129|10.0.0.0/|10.0.0.0/+8|\
    4111 1111 1111 1111|4111111111111112|378282246310005|2024-02-29|2023-02-29|2024-2-9|2024-13-01|0000-01-01|\
    2024-02-29T12:00:00Z|2024-02-29t12:00:00z|2024-02-29T24:00:00Z|2024-02-29T12:00:60Z|2024-02-29T12:00:00|\
    2024-02-29 12:00:00Z|2024-02-29T12:00:00.123+09:00|2024-02-29T12:00:00,1-99:99|\
    0|1|1h30m|-1.5s|.5s|.s|3 days|1w|5 parsecs|about 5 mins|1µs|99999999999999999999s|\
    a@b|a.b+c@example.com|Ada <a@b.c>|\"A, B\" <a@b.c>|<a@b>|a@b (Ada)|a..b@c|a@|@b|a b@c|\"a b\"@c|a@[1.2.3.4]|a@b,c@d|\
    #fff|FFFFFF|#ffff|0321751043|0-321-75104-4|080442957X|978-0321751041|9780321751042|\
    00:00:5e:00:53:01|00-00-5E-00-53-01|0000.5e00.5301|00:00:5e:00:53|00:00-5e:00:53:01|02:00:5e:10:00:00:00:01|\
    rgb(0, 128,255)|rgb(256,0,0)|rgb(01,0,0)|123-45-6789|123456789|\
    https://example.com/a?b#c|https://example.com#c|/a b|//a|*|a:b|http://a b|http://[::1]:80|http://[::1|http://a:b|\
    http://u:p@a/%41|http://a/%4|http://%41/|?a|\
    a3bb189e-8bf9-3888-9912-ace4e6543002|F47AC10B58CC4372A5670E02B2C3D479|f47ac10b-58cc-4372-c567-0e02b2c3d479|\
    886313e1-3b8a-5372-9b90-0c9aee199e5d|886313e1-3b8a-5372-9b90";

#[tokio::test]
async fn formats_refuse_the_texts_that_the_api_server_refuses() {
    let texts: Vec<&str> = TEXTS.split('|').collect();
    let list_of = |format| (format, json!({"type": "array", "items": {"type": "string", "format": format}}));
    let properties: Value = FORMATS.split(' ').map(list_of).collect();
    let crd = probe_crd("formats.check.test", json!({"type": "object", "properties": properties}));
    let probe = |format: &str| json!({"apiVersion": "formats.check.test/v1", "kind": "Probe", "metadata": {"name": "a"}, "spec": {format: texts}});
    let objects: Vec<Value> = FORMATS.split(' ').map(probe).collect();

    let plane = ControlPlane::shared();
    plane.install_crd(&crd).await;
    let probes = resource(plane, &crd).dry_run();
    let mut wrong = Vec::new();
    for (object, result) in objects.iter().zip(check_with_crd(&crd, &objects, &[])) {
        let refusal = probes.create(object).await.err();
        let theirs: BTreeSet<&str> = refusal.iter().flat_map(|refusal| refusal.fields()).collect();
        let errors = result["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
        let ours = errors.filter_map(|finding| finding["field"].as_str()).collect();
        for field in theirs.symmetric_difference(&ours) {
            let who = if ours.contains(field) { "check" } else { "the API server" };
            wrong.push(format!("only {who} refuses {field}: {:?}", crdhook::FieldPath::from(*field).find(object)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
