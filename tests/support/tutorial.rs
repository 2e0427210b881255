//! Runs docs/tutorial.md: its `sh` blocks in one shell, each followed by a check of the `text` block after it.

use std::fs;
use std::path::Path;

use super::{ControlPlane, free_port, pinned, run};

const SEPARATOR: &str = "=== the next block ===";

/// Follows the page in `folder`, a copy of the tutorial's files, with no programs but `crdhook`, kubectl and the system's.
pub fn follow_tutorial(page: &Path, folder: &Path, crdhook: &Path) {
    let page = fs::read_to_string(page).unwrap();
    let blocks: Vec<(&str, &str)> =
        page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    std::os::unix::fs::symlink(pinned("kubectl"), folder.join("kubectl")).unwrap();
    std::os::unix::fs::symlink(crdhook, folder.join("crdhook")).unwrap();

    // Redefining `sleep` gives the polling loop a deadline.
    let mut script = String::from(
        "set -eo pipefail; PATH=$PWD:/usr/bin:/bin
        trap 'cat crdhook.log >&2; kill $(jobs -p) 2> /dev/null || true' EXIT
        sleep() { ((SECONDS < 300)) || exit 1; command sleep \"$@\"; }\n",
    );
    for (_, commands) in blocks.iter().filter(|(language, _)| *language == "sh") {
        script += &format!("echo '{SEPARATOR}'\n{commands}");
    }
    let script = script.replace("9543", &free_port().to_string()).replace("8181", &free_port().to_string());
    let mut shell = ControlPlane::shared().command("bash");
    let printed = run(shell.args(["-c", &script]).current_dir(folder), "").success();

    let (mut outputs, mut output) = (printed.split(SEPARATOR).skip(1), "");
    for (language, text) in blocks {
        match language {
            "sh" => output = outputs.next().unwrap(),
            "text" => text
                .lines()
                .for_each(|line| assert!(output.lines().any(|said| said == line), "no {line:?} in:{output}")),
            // A workflow has a test of its own.
            _ if text.starts_with("on:") => {}
            _ => assert_eq!(text, fs::read_to_string(folder.join("rules.yaml")).unwrap()),
        }
    }
}
