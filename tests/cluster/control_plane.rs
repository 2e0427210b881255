//! The test rig's own promises.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::{eventually, repository, run};

#[tokio::test]
async fn a_killed_caller_leaves_no_process_or_folder() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("plane");
    let mut caller = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut script = Command::new(repository("hack/control-plane"))
        .arg(&folder)
        .stdin(caller.stdout.take().unwrap())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let reply = BufReader::new(script.stdout.take().unwrap()).lines().next();
    assert_eq!(reply.unwrap().unwrap(), "ok");
    let running = || {
        let all = run(Command::new("ps").args(["-A", "-ww", "-o", "args="]), "").success();
        all.lines().filter(|line| line.contains(folder.to_str().unwrap())).count()
    };
    assert_eq!(running(), 3, "the script, etcd and kube-apiserver");

    caller.kill().unwrap();
    caller.wait().unwrap();
    eventually("the script to end", async || script.try_wait().unwrap().ok_or("still running")).await;
    assert_eq!(running(), 0);
    assert!(!folder.exists());
}
