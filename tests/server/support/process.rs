//! The real program, serving on a port of its own.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tonic::transport::{Channel, Endpoint};

use super::pb::profiler_service_client::ProfilerServiceClient;
use super::pb::signature_service_client::SignatureServiceClient;
use super::pb::tensor_service_client::TensorServiceClient;

const PATIENCE: Duration = Duration::from_secs(60);

/// The program, with none of the settings that the developer's shell may hold.
pub fn command() -> Command {
    command_of(env!("CARGO_BIN_EXE_tensormeta").as_ref())
}

fn command_of(binary: &OsStr) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy().to_ascii_uppercase();
        let prefixes = ["TENSORMETA_", "OTEL_", "RUST_LOG", "HF_", "HUGGING_FACE_"];
        if prefixes.iter().any(|prefix| text.starts_with(prefix)) || text.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    // No test reaches the real hub, or reads the developer's token. One that serves a hub of its own undoes the first.
    command.env("HF_HUB_OFFLINE", "1").env("HF_HOME", "/nonexistent");
    command
}

/// Killed on drop.
pub struct Server {
    pub address: SocketAddr,
    child: Child,
    log: Arc<Mutex<String>>,
    log_reader: Option<JoinHandle<()>>,
}

impl Server {
    /// On the memory store.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// Like `start`, but runs the binary that `TENSORMETA` names, if it is set.
    /// Heavy tests use it to get an optimised build.
    pub fn of_named_build() -> Self {
        let Some(binary) = std::env::var_os("TENSORMETA") else { return Self::start() };
        Self::spawn(command_of(&binary).arg("serve")).unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// With these flags of `serve`. Unless they say otherwise, it takes a free port and the memory store.
    pub fn with(flags: &[&str]) -> Self {
        Self::try_with(flags).unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// Gives the log if the server refuses to start.
    pub fn try_with(flags: &[&str]) -> Result<Self, String> {
        Self::spawn(command().arg("serve").args(flags))
    }

    /// Runs a `serve` command and waits until it listens.
    pub fn spawn(command: &mut Command) -> Result<Self, String> {
        for (name, value) in [("TENSORMETA_LISTEN", "127.0.0.1:0"), ("TENSORMETA_STORE", "memory")] {
            if !command.get_envs().any(|(set, value)| set == name && value.is_some()) {
                command.env(name, value);
            }
        }
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut log = String::new();
        let Some(address) = lines.find_map(|line| {
            log += &format!("{line}\n");
            address_after(&line, "listening on ")
        }) else {
            assert!(!child.wait().unwrap().success(), "the server left without an error:\n{log}");
            return Err(log);
        };
        let log = Arc::new(Mutex::new(log));
        let sink = log.clone();
        let reader = std::thread::spawn(move || lines.for_each(|line| *sink.lock().unwrap() += &format!("{line}\n")));
        Ok(Self { address, child, log, log_reader: Some(reader) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Where `--metrics-listen` was bound.
    pub fn metrics_address(&self) -> SocketAddr {
        address_after(&self.log(), "metrics on ").unwrap()
    }

    /// A new connection, made at the first call.
    pub fn channel(&self) -> Channel {
        Endpoint::from_shared(self.url()).unwrap().connect_lazy()
    }

    pub fn tensors(&self) -> TensorServiceClient<Channel> {
        TensorServiceClient::new(self.channel())
    }

    pub fn signatures(&self) -> SignatureServiceClient<Channel> {
        SignatureServiceClient::new(self.channel())
    }

    pub fn profiler(&self) -> ProfilerServiceClient<Channel> {
        ProfilerServiceClient::new(self.channel())
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the process to end.
    pub async fn exit(&mut self) -> ExitStatus {
        let start = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                return status;
            }
            assert!(start.elapsed() < PATIENCE, "the server is still running:\n{}", self.log());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Sends SIGTERM and expects a clean exit.
    pub async fn stop(mut self) {
        self.signal(Signal::TERM);
        assert!(self.exit().await.success(), "{}", self.log());
    }

    /// Sends SIGTERM, expects a clean exit, and gives the whole log.
    pub async fn stop_for_log(&mut self) -> String {
        self.stop_with_code(0).await
    }

    /// The same, but expects exit code 1.
    pub async fn fail_to_stop(&mut self) -> String {
        self.stop_with_code(1).await
    }

    async fn stop_with_code(&mut self, code: i32) -> String {
        self.signal(Signal::TERM);
        assert_eq!(self.exit().await.code(), Some(code), "{}", self.log());
        self.log_reader.take().unwrap().join().unwrap();
        self.log()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("server log:\n{}", self.log());
        }
    }
}

fn address_after(log: &str, words: &str) -> Option<SocketAddr> {
    log.split_once(words)?.1.split(['"', ' ', '\n']).next()?.parse().ok()
}
