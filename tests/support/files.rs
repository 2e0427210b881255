//! Where programs and test data are.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

/// A path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// One of our built programs, such as `crdhook` or `examples/widget`. `PROGRAMS_DIR` names another build's folder.
pub fn program(name: &str) -> PathBuf {
    let path = match std::env::var_os("PROGRAMS_DIR") {
        Some(folder) => Path::new(&folder).join(name),
        None => Path::new(option_env!("CARGO_BIN_EXE_hello-echo").unwrap_or_default()).with_file_name(name),
    };
    assert!(path.is_file(), "{} is missing: run `cargo build --workspace --bins --examples`", path.display());
    path
}

/// A program at its pinned version, fetched if need be: `kubectl`, `helm3`, `helm4`, `etcdctl` and so on.
pub fn pinned(name: &str) -> PathBuf {
    static ONE_FETCH_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_FETCH_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let output = Command::new(repository("hack/program")).arg(name).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{name} is missing and could not be fetched; hack/program said why above");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// The folder of other projects' CRDs and examples, which is not part of the repository. Its tests are `#[ignore]`d.
pub fn corpus() -> PathBuf {
    let folder = std::env::var_os("CORPUS_DIR").map(PathBuf::from).filter(|folder| folder.is_dir());
    folder.expect("CORPUS_DIR must name the corpus; see docs/development.md").canonicalize().unwrap()
}

/// The CRDs that the rules in `examples/` are for: the corpus if `CORPUS_DIR` is set, or else our small stand-ins.
pub fn projects() -> PathBuf {
    if std::env::var_os("CORPUS_DIR").is_some() { corpus() } else { repository("tests/fixtures/projects") }
}

/// One YAML document as JSON.
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("bad YAML: {error}"))
}
