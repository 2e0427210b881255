//! Other installations, other writers of our objects, and the way to the cluster.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::{Installation, at_most_10, becomes, logs};
use crate::support::{ControlPlane, Process, eventually, free_port, program, run, tls_files, yaml};

const VERSIONS: [&str; 2] = ["v1: size", "v2: size tier STORED"];

#[tokio::test]
async fn a_second_installation_waits_for_the_first_to_die_and_doctor_names_the_hooks_that_are_left() {
    let (first, second) = [(); 2].map(|()| Installation::new(ControlPlane::shared(), "owners")).into();
    first.things.define(&VERSIONS, at_most_10("v2"));
    let owner = first.serve(&[]).await;
    first.apply("v2", "one", json!({"tier": "gold"})).await;

    // It brings a new version too, which it can try only once it converts.
    second.things.define(&["v1: size", "v2: size tier STORED", "v3: size"], at_most_10("v2"));
    for role in ["mutating", "validating"] {
        second.configurations(role).create(&json!({"metadata": {"name": "second-owner"}})).await.unwrap();
    }
    let mut successor = second.start(&["--webhook-configuration=second-owner"]);
    logs(&successor, &format!("it belongs to the webhook that answers at https://127.0.0.1:{}", first.port)).await;
    assert!(!second.is_ready());
    first.doctor_says(0, "faults: 0");

    drop(owner);
    successor.ready(second.probes).await;
    let said = second.run(&["doctor"]).stdout;
    let (_, commands) = said.split_once("a dead installation has left: ").expect(&said);
    for command in commands.lines().next().unwrap().split(" && ") {
        assert!(command.ends_with(&first.things.name()), "{command}");
        first.plane.kubectl(&Vec::from_iter(command.split(' ').skip(1)), "").success();
    }
    second.apply("v3", "two", json!({"size": 1})).await;
    second.refuses("v1", json!({"size": 50}), "at most 10").await;
    second.doctor_says(0, "faults: 0");
}

#[tokio::test]
async fn a_platform_s_selector_is_kept_an_injector_is_dismissed_and_any_other_rival_is_named() {
    let it = Installation::new(ControlPlane::shared(), "rivals");
    let mut crd = it.things.define(&VERSIONS, json!({}));
    crd["metadata"]["annotations"] = json!({"cert-manager.io/inject-ca-from": "system/serving-cert"});
    it.plane.install_crd(&it.things.write_crd(crd)).await;
    let process = it.serve(&[]).await;
    assert!(!it.crd().await["metadata"]["annotations"].to_string().contains("cert-manager.io"));
    assert!(process.log().contains("removed the annotation cert-manager.io/inject-ca-from"));

    let (hooks, name) = (it.configurations("mutating").manager("rival"), it.things.name());
    let first_hook = async || hooks.get(&name).await.unwrap()["webhooks"][0].take();
    let set = async |field: &str, value: Value| {
        let patch = json!([{"op": "add", "path": format!("/webhooks/0/{field}"), "value": value}]);
        hooks.json_patch(&name, &patch).await.unwrap();
    };
    let selector = json!({"matchExpressions": [{"key": "control-plane", "operator": "NotIn", "values": ["true"]}]});
    set("namespaceSelector", selector.clone()).await;
    for _ in 0..3 {
        set("timeoutSeconds", json!(1)).await;
        becomes(json!(10), async || first_hook().await["timeoutSeconds"].take()).await;
    }
    assert_eq!(first_hook().await["namespaceSelector"], selector);
    eventually("the rival to be named", async || {
        set("timeoutSeconds", json!(1)).await;
        process.log().contains("rival keeps undoing our writes").then_some(()).ok_or("not yet")
    })
    .await;
}

#[tokio::test]
async fn many_crds_share_a_few_watches_and_kubebuilder_s_arguments_are_taken() {
    let it = Installation::new(ControlPlane::shared(), "many");
    let folder = tempfile::tempdir().unwrap();
    let crd = it.things.define(&VERSIONS, json!({})).to_string();
    let rules = std::fs::read_to_string(it.things.rules_file()).unwrap();
    let mut flags = Vec::new();
    for number in 0..12 {
        let crd_file = format!("{number}.json");
        std::fs::write(folder.path().join(&crd_file), crd.replace("many.", &format!("many-{number}."))).unwrap();
        let rules_file = folder.path().join(format!("rules-{number}.json"));
        std::fs::write(&rules_file, rules.replace("crd.json", &crd_file)).unwrap();
        flags.push(format!("--rules={}", rules_file.display()));
    }
    for (name, pem) in tls_files("127.0.0.1") {
        std::fs::write(folder.path().join(name.replace("tls", "own")), pem).unwrap();
    }
    flags.push(format!("--webhook-cert-path={}", folder.path().display()));
    flags.push(format!("--metrics-bind-address={}", free_port()));
    let usual =
        "--webhook-cert-name=own.crt --webhook-cert-key=own.key --enable-http2 --metrics-secure --zap-log-level=info";
    let process: Process = it.serve(&Vec::from_iter(flags.iter().map(String::as_str).chain(usual.split(' ')))).await;
    it.apply("v1", "one", json!({"size": 1})).await;
    assert!(process.log().contains("--enable-http2 does nothing"));
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().count();
    assert!(descriptors < 13 * 3, "{descriptors} descriptors: as many as a watch for each object would hold");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proxy_a_token_file_and_another_context_are_followed() {
    let it = Installation::new(ControlPlane::shared(), "kubeconfig");
    it.things.define(&["v1: size STORED"], json!({}));
    let mut config = yaml(&std::fs::read_to_string(it.plane.kubeconfig()).unwrap());
    let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", "");
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let token = format!("{}\r\n", config["users"][0]["user"]["token"].as_str().unwrap());
    std::fs::write(folder.path().join("token"), token).unwrap();
    config["users"][0]["user"] = json!({"tokenFile": "token"});
    config["current-context"] = "no-such-context".into();
    let file = folder.path().join("config");
    let dead_proxy = format!("http://127.0.0.1:{}", free_port());
    let doctor = |config: &Value, no_proxy: &str| {
        std::fs::write(&file, config.to_string()).unwrap();
        let mut command = it.crdhook(&["doctor", "--context=local", "--kubeconfig", file.to_str().unwrap()]);
        let said = run(command.env("HTTPS_PROXY", &dead_proxy).env("NO_PROXY", no_proxy), "");
        assert!(said.stdout.contains("is not installed"), "{said:?}");
    };
    doctor(&config, "127.0.0.1");
    doctor(&config, "example.com");

    config["clusters"][0]["cluster"]["proxy-url"] = format!("http://{}", proxy.local_addr().unwrap()).into();
    let tunnel = tokio::spawn(async move {
        let (mut client, mut head) = (BufReader::new(proxy.accept().await.unwrap().0), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(client.read_line(&mut head).await.unwrap(), 0);
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        copy_bidirectional(&mut client, &mut TcpStream::connect(&server).await.unwrap()).await.ok();
        assert!(head.starts_with(&format!("CONNECT {server}")));
    });
    doctor(&config, "example.com");
    tokio::time::timeout(Duration::from_secs(60), tunnel).await.expect("the proxy was not used").unwrap();
}

#[tokio::test]
async fn the_controller_takes_kubebuilder_s_arguments_too() {
    let usual = "--echo-image=echo --health-probe-bind-address=0 --context=no-such-context --webhook-cert-name=own.crt \
                 --webhook-cert-key=own.key --enable-http2=false --metrics-secure=false --zap-log-level=2";
    let said = run(ControlPlane::shared().command(program("hello-controller")).args(usual.split_whitespace()), "");
    assert!(said.stderr.contains("--webhook-cert-* flags do nothing here"), "{said:?}");
    assert!(said.code == 1 && said.stderr.contains("no-such-context"), "{said:?}");
}

#[tokio::test]
async fn each_change_of_a_configuration_is_followed_by_one_write_that_changes_no_hook() {
    let it = Installation::new(ControlPlane::shared(), "confirmed");
    it.things.define(&VERSIONS, json!({}));
    let hooks = it.configurations("mutating");
    let metadata = async || hooks.get(&it.things.name()).await.unwrap()["metadata"].take();
    let confirmed = |metadata: &Value| metadata["annotations"]["crdhook.dev/confirmed"].clone();
    let _serving = it.serve(&[]).await;
    becomes(true, async || confirmed(&metadata().await).is_string()).await;

    let first = confirmed(&metadata().await);
    hooks.json_patch(&it.things.name(), &json!([{"op": "remove", "path": "/webhooks/0"}])).await.unwrap();
    becomes(true, async || confirmed(&metadata().await) != first).await;
    let repaired = metadata().await;
    tokio::time::sleep(Duration::from_millis(2500)).await;
    assert_eq!(metadata().await, repaired);
}
