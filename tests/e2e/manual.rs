//! The commands in the docs, so that the tests take the very steps that readers do.

use crate::support::repository;

/// The shell blocks between a heading and the next.
pub fn steps(page: &str, heading: &str) -> String {
    let text = std::fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap();
    let is_heading = |line: &str| line.starts_with("##");
    let section = text.lines().skip_while(|line| !is_heading(line) || line.trim_start_matches(['#', ' ']) != heading);
    let section = Vec::from_iter(section.skip(1).take_while(|line| !is_heading(line))).join("\n");
    let script: String = section.split("```").filter_map(|block| block.strip_prefix("sh\n")).collect();
    assert!(!script.is_empty(), "docs/{page}.md has no commands under {heading:?}");
    script
}
