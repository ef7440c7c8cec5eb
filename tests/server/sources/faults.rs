//! Hosts that refuse, fail or change their files.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{FIT, run, write_checkpoint, write_weights};
use crate::cli::run::remote;
use crate::support::{Host, Reply, Server};

/// Its header takes two requests.
fn write_long_header(host: &Host, name: &str, size: u64) {
    write_weights(host, name, &Vec::from_iter((0..1500).map(|number| (format!("layer.{number}"), vec![size]))));
}

#[track_caller]
fn refusal(host: &Host, source: &str, reason: &str, words: &str) -> Value {
    let detail: Value = serde_json::from_str(&run(host, &["inspect", source, "--json"]).fails(1, words)).unwrap();
    assert_eq!(detail["reason"], format!("REASON_{reason}"), "{detail}");
    detail
}

#[test]
fn what_is_missing_or_gated_says_so() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    refusal(
        &host,
        "hf://org/other",
        "NOT_FOUND",
        "org/other is not found on the hub; check the name, or if it is private",
    );
    refusal(&host, "hf://org/m@v9", "NOT_FOUND", "has no revision `v9`");
    refusal(&host, "hf://org/m/config.jsno", "NOT_FOUND", "config.json");
    refusal(&host, "hf://org/m/a/b/c", "NOT_FOUND", "`a/b/c` is not found in org/m");
    refusal(&host, &host.link("absent.onnx"), "NOT_FOUND", "no such file");
    host.write("empty.onnx", "");
    run(&host, &["inspect", &host.link("empty.onnx")]).fails(1, "the file is empty");

    // Anyone may list a gated model, and only its files are refused.
    host.meddle(|request, reply| {
        if request.target.contains("/resolve/") { Reply::new(401, &[("x-error-code", "GatedRepo")]) } else { reply }
    });
    refusal(&host, "hf://org/m", "SOURCE_DENIED", "org/m is gated");
    host.meddle(|_, _| Reply::new(403, &[]));
    refusal(&host, &host.link("m.onnx?expires=1"), "SOURCE_DENIED", "may have expired");
    host.meddle(|_, _| Reply { body: "<html>".into(), ..Reply::new(200, &[]) });
    refusal(&host, "hf://org/m", "SOURCE_UNAVAILABLE", "check HF_ENDPOINT");
    host.meddle(|request, _| Reply::new(302, &[("location", &request.target)]));
    refusal(&host, "hf://org/m", "SOURCE_UNAVAILABLE", "redirects more than 10 times");
}

#[test]
fn a_host_that_ignores_ranges_is_not_read_to_the_end() {
    let host = Host::start();
    write_long_header(&host, "m.safetensors", 1);
    // A reader that went on would meet the end of the connection, and report that.
    host.meddle(|_, reply| Reply { status: 200, ..reply }.cut_short(1 << 40));
    refusal(&host, &host.link("m.safetensors"), "SOURCE_IGNORES_RANGES", "ignores `Range`");
    assert_eq!(host.take_requests().len(), 1);

    host.meddle(|_, mut reply| {
        reply.headers.insert("content-range", "bytes 5-65540/1000000".into());
        reply
    });
    refusal(&host, &host.link("m.safetensors"), "SOURCE_IGNORES_RANGES", "the bytes that it asks for");
}

#[test]
fn a_host_may_send_less_than_was_asked_for() {
    let host = Host::start();
    write_long_header(&host, "m.safetensors", 1);
    host.meddle(|request, mut reply| {
        if let (206, Some((first, _))) = (reply.status, request.range()) {
            reply.body.truncate(10_000);
            let length = reply.headers["content-range"].rsplit('/').next().unwrap().to_owned();
            reply
                .headers
                .insert("content-range", format!("bytes {first}-{}/{length}", first + reply.body.len() as u64 - 1));
        }
        reply
    });
    let inspect = |source: &str| run(&host, &["inspect", source, "--json"]).ok();
    assert_eq!(inspect(&host.link("m.safetensors")), inspect(&host.path("m.safetensors")));
}

#[test]
fn whatever_fails_once_is_tried_again() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let failed = Mutex::new(HashSet::new());
    host.meddle(move |request, mut reply| {
        let mut failed = failed.lock().unwrap();
        if !failed.insert(request.target.clone()) {
            return reply;
        }
        if failed.len() % 3 == 0 {
            return Reply::new(503, &[]);
        }
        let length = reply.body.len();
        reply.body.truncate(length / 2);
        reply.cut_short(length.max(1))
    });
    let fit = |source: &str| run(&host, &[&FIT[..], &[source]].concat()).ok();
    assert_eq!(fit("hf://org/m"), fit(&host.path("org/m")));
}

#[test]
fn a_rate_limit_is_waited_out_if_it_is_short() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let first = Mutex::new(None);
    host.meddle(move |_, reply| match first.lock().unwrap().get_or_insert_with(Instant::now).elapsed() {
        waited if waited < Duration::from_secs(1) => Reply::new(429, &[("retry-after", "1")]),
        _ => reply,
    });
    run(&host, &["inspect", "hf://org/m"]).ok();
    assert_eq!(host.take_requests().iter().filter(|request| request.target.contains("/revision/")).count(), 2);

    let in_an_hour = httpdate::fmt_http_date(std::time::SystemTime::now() + Duration::from_hours(1));
    for (name, value) in
        [("retry-after", "3600".into()), ("retry-after", in_an_hour), ("ratelimit", r#""api";r=0;t=3600"#.into())]
    {
        host.meddle(move |_, _| Reply::new(429, &[(name, &value)]));
        let detail = refusal(&host, "hf://org/m", "SOURCE_UNAVAILABLE", "limits the rate");
        assert!((3000..=3600).contains(&detail["retryAfterSeconds"].as_str().unwrap().parse().unwrap()), "{detail}");
        assert_eq!(host.take_requests().len(), 1);
    }
}

#[test]
fn a_file_that_cannot_be_fetched_is_never_taken_for_one_that_is_absent() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    // Without its config the checkpoint could still be read, with a tied weight counted twice.
    host.meddle(|request, reply| if request.target.ends_with("config.json") { Reply::new(500, &[]) } else { reply });
    let server = Server::start();
    let server_flag = format!("--server={}", server.url());
    run(&host, &["import", "hf://org/m", "--name", "m", &server_flag]).fails(1, "fails (500 Internal Server Error)");
    assert!(remote(&server, &["list", "--json"]).json().get("tensors").is_none());
    remote(&server, &["inspect", "m"]).fails(1, "no model is stored");
}

#[test]
fn a_file_beside_a_link_is_not_taken_for_absent_when_its_host_ignores_ranges() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let link = host.link("org/m/model.safetensors.index.json");
    let send_config_whole = |kind: &'static str| {
        host.meddle(move |request, reply| {
            let whole = Reply::new(200, &[("content-type", kind)]).cut_short(1 << 20);
            if request.target.ends_with("config.json") { whole } else { reply }
        });
    };
    send_config_whole("application/json");
    refusal(&host, &link, "SOURCE_IGNORES_RANGES", "ignores `Range`");
    // A site sends a page for any name that it lacks.
    send_config_whole("text/html");
    run(&host, &["inspect", &link]).ok();
}

#[test]
fn a_folder_that_the_hub_has_listed_is_never_taken_for_empty() {
    let host = Host::start();
    write_checkpoint(&host, "org/m/inner");
    host.meddle(|request, reply| if request.target.contains("/inner") { Reply::new(404, &[]) } else { reply });
    refusal(&host, "hf://org/m/inner", "NOT_FOUND", "is not found");
}

#[test]
fn a_file_that_changes_in_the_middle_of_a_read_fails_it() {
    let host = Host::start();
    write_long_header(&host, "m.safetensors", 1);
    for header in ["etag", "last-modified"] {
        let version = AtomicUsize::new(0);
        host.meddle(move |_, mut reply| {
            reply.headers.remove("etag");
            reply.headers.insert(header, version.fetch_add(1, Relaxed).to_string());
            reply
        });
        refusal(&host, &host.link("m.safetensors"), "SOURCE_CHANGED", "changed while it was being read");
    }
    // With neither, its length still shows it.
    write_long_header(&host, "next.safetensors", 2);
    let (next, path) = (host.path("next.safetensors"), host.path("m.safetensors"));
    host.meddle(move |_, mut reply| {
        let _ = std::fs::rename(&next, &path);
        reply.headers.remove("etag");
        reply
    });
    refusal(&host, &host.link("m.safetensors"), "SOURCE_CHANGED", "changed while it was being read");
}

#[test]
fn all_files_come_from_the_commit_that_was_resolved() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    run(&host, &["inspect", "hf://org/m"]).ok();
    let requests = host.take_requests();
    assert!(requests[0].target.ends_with("/revision/main"));
    assert!(requests[1..].iter().all(|request| request.target.contains(&host.commit())), "{requests:?}");
}

#[test]
fn a_redirect_that_has_expired_is_asked_for_again() {
    let host = Host::start();
    write_long_header(&host, "org/m/model.safetensors", 1);
    let uses = AtomicUsize::new(0);
    host.meddle(move |request, reply| {
        let has_expired = request.is_to_store && uses.fetch_add(1, Relaxed) == 1;
        if has_expired { Reply::new(403, &[]) } else { reply }
    });
    run(&host, &["inspect", "hf://org/m"]).ok();
}
