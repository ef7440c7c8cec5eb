//! Looks at a running server from outside: its metrics and its process.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use crate::support::Server;

pub const WITH_METRICS: [&str; 2] = ["--metrics-listen", "127.0.0.1:0"];

/// The whole response, status line first.
pub fn get(server: &Server, path: &str) -> String {
    let mut socket = std::net::TcpStream::connect(server.metrics_address()).unwrap();
    socket.write_all(format!("GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n").as_bytes()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

/// A series that does not exist yet is 0.
pub fn metric(server: &Server, series: &str) -> f64 {
    let prefix = format!("tensormeta_{series} ");
    get(server, "/metrics").lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap_or(0.0)
}

pub fn in_use(server: &Server, resource: &str) -> f64 {
    metric(server, &format!("in_use{{resource=\"{resource}\"}}"))
}

pub async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(100), "it never came true that {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[cfg(target_os = "linux")]
pub fn peak_mebibytes(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
}

#[cfg(target_os = "linux")]
pub fn cpu_time(server: &Server) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.pid())).unwrap();
    // The user's and the system's, in hundredths of a second.
    let ticks = stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap());
    Duration::from_millis(10 * ticks.sum::<u64>())
}
