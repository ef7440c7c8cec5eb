//! `tensormeta profile`

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::files::Folder;
use super::run::{Ran, remote, rows, tensormeta};
use crate::support::Server;

/// Returns once the recording has started.
fn record(server: &Server, flags: &[&str]) -> Child {
    let mut command = tensormeta(&["profile", "--server", &server.url(), "--seconds", "60"]);
    let mut child = command.args(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.starts_with("recording"), "{line}");
    child
}

fn read_trace(path: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    trace["traceEvents"].as_array().unwrap().clone()
}

#[test]
fn events_are_grouped_in_a_table_and_kept_in_a_trace() {
    let server = Server::start();
    let folder = Folder::new();
    let path = folder.path("trace.json");
    let recording = record(&server, &["--max-events", "4", "--out", &path]);
    remote(&server, &["expand", "f32[3, 1]", "3,4"]).ok();
    remote(&server, &["expand", "f32[3, 1]", "5,5"]).fails(1, "EXPAND_SIZE_MISMATCH");
    remote(&server, &["eval", "f16[b, 2].transpose(0, 1); torch.broadcast_tensors(i64[2], i64[1])"]).ok();
    let table = rows(&Ran::from(recording.wait_with_output().unwrap()).ok());
    assert!(table.iter().any(|row| row.starts_with("expand 2 1 ") && row.contains("f32[3, 1], list")), "{table:?}");
    assert_eq!(table.last().unwrap(), "4 events in 3 groups");

    let events = read_trace(&path);
    assert_eq!(events.len(), 4);
    assert_eq!(events[1]["args"]["Error"], "EXPAND_SIZE_MISMATCH");
    assert_eq!((&events[2]["name"], &events[2]["ph"]), (&json!("transpose"), &json!("X")));
    assert_eq!(events[2]["args"]["Input Dims"], json!([["b", 2], [], []]));
    assert_eq!(events[2]["args"]["Input type"], json!(["c10::Half", "Scalar", "Scalar"]));
    assert_eq!(events[3]["args"]["Input Dims"], json!([[[2], [1]]]));
    assert!(events[0]["ts"].as_f64() < events[1]["ts"].as_f64());
}

#[test]
fn ctrl_c_ends_a_recording_and_leaves_a_whole_trace() {
    let server = Server::start();
    let folder = Folder::new();
    let path = folder.path("trace.json");
    let mut recording = record(&server, &["--out", &path, "--json"]);
    remote(&server, &["expand", "f32[1]", "4"]).ok();
    let mut line = String::new();
    BufReader::new(recording.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["events"][0]["op"], "expand");
    kill_process(Pid::from_child(&recording), Signal::INT).unwrap();
    assert!(recording.wait().unwrap().success());
    assert_eq!(read_trace(&path).len(), 1);
}

#[test]
fn a_quiet_recording_ends_on_time() {
    assert_eq!(remote(&Server::start(), &["profile", "--seconds", "0.05"]).ok(), "0 events in 0 groups\n");
}
