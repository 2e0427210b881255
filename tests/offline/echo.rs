//! `hello-echo` over real connections.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use crate::support::{Process, eventually, free_port, program, run};

async fn start(folder: &Path, drain: &str) -> (Process, u16) {
    let port = free_port();
    let mut command = Command::new(program("hello-echo"));
    command.env("HELLO_GREETINGS", folder).env("HELLO_BIND_ADDRESS", format!("127.0.0.1:{port}"));
    let process = Process::spawn(command.args(["--drain", drain]));
    eventually("the echo server to listen", async || process.log().contains("serving").then_some(()).ok_or(())).await;
    (process, port)
}

fn connect(port: u16) -> BufReader<TcpStream> {
    BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap())
}

/// The head, in lower case, and the body.
fn get(connection: &mut BufReader<TcpStream>, language: &str) -> (String, String) {
    write!(connection.get_mut(), "GET /any/path HTTP/1.1\r\nHost: a\r\nAccept-Language: {language}\r\n\r\n").unwrap();
    let lines = connection.lines().map(|line| line.unwrap().to_lowercase()).take_while(|line| !line.is_empty());
    let head: Vec<String> = lines.collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let mut body = String::new();
    connection.take(length).read_to_string(&mut body).unwrap();
    (head.join("\n"), body)
}

#[tokio::test]
async fn the_current_greeting_is_served_as_plain_text_by_language() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
    write("greeting", "<script>alert(1)</script>");
    write("greeting.ko", "안녕");
    let (_process, port) = start(folder.path(), "0s").await;
    let connection = &mut connect(port);

    let (head, body) = get(connection, "fr");
    assert_eq!(body, "<script>alert(1)</script>");
    assert!(head.contains("content-type: text/plain; charset=utf-8") && head.contains("nosniff"), "{head}");
    let (head, body) = get(connection, "fr, ko-KR;q=0.8");
    assert_eq!(body, "안녕");
    assert!(head.contains("content-language: ko") && head.contains("vary: accept-language"), "{head}");

    write("greeting.fr", "");
    assert_eq!(get(connection, "fr, ko-KR;q=0.8").1, "");
    std::fs::remove_file(folder.path().join("greeting")).unwrap();
    assert!(get(connection, "de").0.starts_with("http/1.1 503"));
}

#[tokio::test]
async fn after_sigterm_it_goes_on_serving_and_closes_kept_connections() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("greeting"), "hi").unwrap();
    let (mut process, port) = start(folder.path(), "1h").await;
    let kept = &mut connect(port);
    assert!(!get(kept, "").0.contains("connection: close"));
    process.signal("TERM");
    eventually("the drain", async || get(kept, "").0.contains("connection: close").then_some(()).ok_or(())).await;
    assert_eq!(kept.read(&mut [0]).unwrap(), 0);
    assert_eq!(get(&mut connect(port), "").1, "hi");

    let (mut process, port) = start(folder.path(), "10ms").await;
    let idle = &mut connect(port);
    get(idle, "");
    process.signal("TERM");
    assert!(process.exited().await.success());
}

#[test]
fn a_missing_greeting_is_named() {
    let output = run(Command::new(program("hello-echo")).args(["--greetings", "/no/such/folder"]), "");
    assert_eq!(output.code, 1);
    assert!(output.stderr.contains("cannot read /no/such/folder/greeting"), "{output:?}");
}
