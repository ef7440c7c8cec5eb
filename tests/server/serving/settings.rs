//! Flags, variables and the log.

use super::expand;
use super::watching::eventually;
use crate::support::{Server, command};

#[test]
fn a_bad_setting_stops_the_start_with_its_cause() {
    let running = Server::start();
    let taken = running.address.to_string();
    for (flags, cause) in [
        (["--listen", "50051"], "write HOST:PORT"),
        (["--listen", &taken], "choose another --listen"),
        (["--metrics-listen", &taken], "choose another --metrics-listen"),
        (["--log-format", "xml"], "text, json"),
        (["--max-connections", "0"], "--max-connections"),
        (["--token-file", "/no/such/file"], "/no/such/file"),
        (["--allow-host", "*.example.com"], "no wildcard"),
        (["--allow-host", "*"], "--no-auth"),
        (["--allow-host", "example.com/meta"], "no path"),
        (["--store", "mysql://ann:hunter2@db/meta"], "sqlite:PATH"),
    ] {
        let log = Server::try_with(&flags).err().unwrap();
        assert!(log.contains(cause) && !log.contains("hunter2"), "{log}");
    }
}

#[test]
fn help_hides_the_password_and_the_manual_has_every_flag() {
    let help = command().args(["serve", "--help"]).env("TENSORMETA_STORE", "postgres://ann:hunter2@db/meta").output();
    let help = String::from_utf8(help.unwrap().stdout).unwrap();
    assert!(help.contains("TENSORMETA_STORE") && !help.contains("hunter2"), "{help}");
    for variable in help.split("TENSORMETA_").skip(1) {
        let flag = variable.split(['=', ']']).next().unwrap().to_lowercase().replace('_', "-");
        let has_row = |end| include_str!("../../../docs/reference/server.md").contains(&format!("| `--{flag}{end}"));
        assert!(has_row(' ') || has_row('`'), "{flag}");
    }
}

#[tokio::test]
async fn a_log_filter_changes_only_what_it_names() {
    for (filter, word) in [("h2=warn", "stopped"), ("warning", "stopped"), ("debug,h2=off", "finished")] {
        // Whatever the rest does, this lets through the line that has the address.
        let filter = format!("{filter},[{{version}}]=info");
        let server = Server::spawn(command().arg("serve").env("RUST_LOG", filter)).unwrap();
        server.tensors().validate_expand(expand("f32[1]", &[4])).await.unwrap();
        server.signal(rustix::process::Signal::TERM);
        eventually(word, || server.log().contains(word)).await;
    }
}

#[tokio::test]
async fn calls_are_logged_in_their_spans_only_when_asked() {
    let quiet = Server::start();
    let chatty = [("RUST_LOG", "tensormeta=debug"), ("TENSORMETA_LOG_FORMAT", "json")];
    let chatty = Server::spawn(command().arg("serve").envs(chatty)).unwrap();
    for server in [&quiet, &chatty] {
        server.tensors().validate_expand(expand("f32[3]", &[4])).await.unwrap_err();
    }
    eventually("the call is logged", || chatty.log().contains("finished")).await;
    let lines: Vec<serde_json::Value> = chatty.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let call = lines.iter().find(|line| line["message"] == "finished").unwrap();
    assert_eq!([&call["span"]["rpc.method"], &call["reason"]], ["ValidateExpand", "EXPAND_SIZE_MISMATCH"]);
    assert_eq!(quiet.log().lines().count(), 1, "{}", quiet.log());
}
