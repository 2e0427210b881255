//! Running programs: to their end, or in the background.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::eventually;

/// What a finished program said.
#[derive(Debug)]
pub struct Output {
    /// The exit status, or -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A program in the background. It is killed on drop, and also when the test binary dies.
pub struct Process {
    name: String,
    child: Child,
    watchdog: Child,
    log: NamedTempFile,
}

/// Runs a command to its end with the given standard input.
pub fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let (mut pipe, input) = (child.stdin.take().unwrap(), stdin.as_ref());
    let output = std::thread::scope(|scope| {
        // A program may exit without reading its input.
        scope.spawn(move || pipe.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Output { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A loopback port that is free now. It lies below those of control planes and outgoing connections.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let first = std::process::id() % 9000 * 211;
    (0..9000)
        .map(|_| (11000 + (first + TAKEN.fetch_add(1, Ordering::Relaxed)) % 9000) as u16)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("no free port from 11000 to 19999")
}

/// The status and body of a plain HTTP GET on loopback, for probes and metrics.
pub fn http_get(port: u16, path: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let parsed = reply
        .split_once("\r\n\r\n")
        .and_then(|(head, body)| Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned())));
    parsed.ok_or_else(|| io::Error::other(format!("not an HTTP reply: {reply:?}")))
}

impl Output {
    /// Standard output, once the program is known to have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "the program failed\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self.stdout
    }
}

impl Process {
    /// Starts the command. Its output goes to a log, whose end is shown if the test fails.
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        command.stdin(Stdio::null()).stdout(output()).stderr(output());
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        // Its input closes when this process ends, even where no destructor runs.
        let watchdog = Command::new("sh")
            .args(["-c", r#"trap '' INT TERM HUP; read -r _; kill -KILL "$0"; rm -f "$1""#, &child.id().to_string()])
            .arg(log.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { name: command.get_program().to_string_lossy().into_owned(), child, watchdog, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything that it has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap_or_default()).into_owned()
    }

    /// A memory figure from Linux's `/proc`, in MiB: `VmRSS` is the present size and `VmHWM` the peak.
    pub fn memory(&self, figure: &str) -> f64 {
        self.memory_if_running(figure).expect("the program has exited")
    }

    pub fn memory_if_running(&self, figure: &str) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(figure))?;
        Some(line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0)
    }

    /// The CPU time that it has used, from Linux's `/proc`, which counts in hundredths of a second.
    pub fn cpu_time(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        Duration::from_millis(user_and_system.map(|ticks| ticks.parse::<u64>().unwrap() * 10).sum())
    }

    /// Sends a signal by name, such as `TERM`.
    pub fn signal(&mut self, name: &str) {
        assert_eq!(self.exit_status(), None, "{} has already exited", self.name);
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]), "").success();
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap()?;
        // The id is free for reuse now, so the watchdog must not fire.
        self.watchdog.kill().ok();
        Some(status)
    }

    /// Waits for it to end by itself.
    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the program to exit", async || self.exit_status().ok_or("still running")).await
    }

    /// Waits until `/readyz` on its probe port says yes.
    pub async fn ready(&mut self, probe_port: u16) {
        eventually("/readyz", async || {
            assert_eq!(self.exit_status(), None, "{} exited before it was ready", self.name);
            match http_get(probe_port, "/readyz") {
                Ok((200, _)) => Ok(()),
                other => Err(other),
            }
        })
        .await;
    }

    /// Ends it at once, as a crash would.
    pub fn kill(&mut self) {
        for process in [&mut self.watchdog, &mut self.child] {
            process.kill().ok();
            process.wait().ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("--- the end of {}'s log\n{}", self.name, lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}
