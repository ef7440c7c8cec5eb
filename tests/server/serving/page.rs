//! The page, over plain HTTP. `.ci/page` uses it in a real browser.

use http::Method;
use serde_json::{Value, json};

use super::http1::*;
use super::watching::metric;
use crate::support::{Server, pb};

const MODELS: &str = concat!("--models=", env!("CARGO_MANIFEST_DIR"), "/conformance/graphs/models");
const HTML: (&str, &str) = ("accept", "text/html,*/*");
const TYPED: (&str, &str) = ("sec-fetch-site", "none");
/// An address of each screen, with words that only its answer has.
const SCREENS: [(&str, &str); 6] = [
    ("/", "None yet"),
    ("/model?model=./bert.ts14.onnx", "It runs only if <code>sequence &lt;= 512</code>"),
    ("/fit?model=./bert.ts14.onnx", "fits in 24 GiB"),
    ("/memory?model=./bert.ts14.onnx", "Its activations peak at"),
    ("/request?model=./bert.ts14.onnx", "This request <strong>runs"),
    ("/tensors?tensor=f32[3,1]&expand=3,4", "The expand is valid"),
];

async fn get(server: &Server, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
    let reply = bodiless(server, Method::GET, path, &[&[HTML], headers].concat()).await;
    (reply.status, String::from_utf8(reply.body.into()).unwrap())
}

async fn visit(server: &Server, screen: &str, fields: &[(&str, &str)]) -> (u16, String) {
    get(server, &format!("/{screen}?{}", serde_urlencoded::to_string(fields).unwrap()), &[TYPED]).await
}

#[track_caller]
fn assert_has((status, page): &(u16, String), expected_status: u16, words: &str) {
    assert!(*status == expected_status && page.contains(words), "no {words:?} in {status} {page}");
}

#[tokio::test]
async fn a_browser_gets_each_screen_and_curl_gets_a_few_lines() {
    let server = Server::with(&[MODELS]);
    for (path, words) in SCREENS {
        assert_has(&get(&server, path, &[TYPED]).await, 200, words);
        let headers = bodiless(&server, Method::GET, path, &[HTML]).await.headers;
        let policy = headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && policy.ends_with("frame-ancestors 'none'"), "{policy}");
        assert!(!policy.contains("unsafe") && headers["cache-control"] == "no-store");
    }
    let (_, start) = get(&server, "/", &[TYPED]).await;
    for (name, media_type) in [("page.css", "text/css"), ("page.js", "text/javascript"), ("icon.svg", "image/svg")] {
        assert!(start.contains(&format!("\"./{name}?")));
        let asset = bodiless(&server, Method::GET, &format!("/{name}"), &[]).await;
        assert!(asset.status == 200 && asset.headers["content-type"].to_str().unwrap().starts_with(media_type));
    }
    let plain = bodiless(&server, Method::GET, "/", &[("accept", "*/*")]).await;
    assert!(plain.body.starts_with(b"tensormeta ") && plain.body.len() < 600, "{plain:?}");
    assert!(server.log().contains(&format!("page={}/", server.url())));
}

#[tokio::test]
async fn nothing_is_read_for_another_site() {
    let server = Server::with(&[MODELS, "--metrics-listen=127.0.0.1:0", "--allow-origin=http://app.test"]);
    for headers in [
        &[("sec-fetch-site", "cross-site")][..],
        &[("sec-fetch-site", "same-site"), ("referer", "http://localhost/")],
        &[("sec-fetch-site", "cross-site"), ("origin", "http://app.test")],
        &[TYPED, ("sec-purpose", "prefetch")],
        &[],
        &[("referer", "http://localhost:8000/")],
        &[("referer", "http://localhost.test/localhost")],
        &[("referer", "http://localhost@site.test/")],
    ] {
        for (path, words) in SCREENS {
            let reply = get(&server, path, headers).await;
            assert_has(&reply, 200, "<form class=\"notice\"");
            assert!(!reply.1.contains(words), "{headers:?} {path}");
        }
    }
    let inspections = r#"calls_total{service="tensormeta.v1.ModelService",method="InspectModel",code="OK"}"#;
    for headers in [[("sec-fetch-site", "same-origin")], [("referer", "http://localhost/?x")]] {
        assert_has(&get(&server, SCREENS[1].0, &headers).await, 200, SCREENS[1].1);
    }
    assert_eq!(metric(&server, inspections), 2.0);
}

#[tokio::test]
async fn with_no_auth_the_page_reads_only_under_names_that_no_site_can_take() {
    let server = Server::with(&["--no-auth", "--allow-host=meta.test"]);
    for host in ["localhost:1", "192.0.2.1:50051", "[2001:db8::1]", "Meta.test"] {
        assert_has(&get(&server, "/", &[TYPED, ("host", host)]).await, 200, "None yet");
    }
    for host in ["site.test", "192.0.2.1.site.test"] {
        assert_has(&get(&server, "/", &[("sec-fetch-site", "same-origin"), ("host", host)]).await, 403, "--allow-host");
    }
}

#[tokio::test]
async fn a_token_becomes_a_cookie_that_only_the_page_takes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("tokens"), "admin secret").unwrap();
    let server = Server::with(&[MODELS, &format!("--token-file={}/tokens", folder.path().display())]);
    let sign_in = async |site, form: &'static str| {
        let headers = [("sec-fetch-site", site), ("origin", "https://localhost")];
        post(&server, "/sign-in?model=a%2Fb&token=x", &headers, form).await
    };
    let cookie_of = |reply: &Reply| reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();

    let forged = sign_in("same-site", "token=secret&screen=fit").await;
    assert!(forged.status == 403 && !forged.headers.contains_key("set-cookie"));
    let wrong = sign_in("same-origin", "token=wrong&screen=//site.test").await;
    assert_eq!(wrong.headers["location"], "./");
    let right = sign_in("same-origin", "token=Bearer+secret&screen=fit").await;
    assert!(right.status == 303 && right.headers["location"] == "./fit?model=a%2Fb");
    let header = right.headers["set-cookie"].to_str().unwrap();
    assert!(header.ends_with("; HttpOnly; SameSite=Strict; Secure") && !header.contains("secret"), "{header}");

    let (wrong, right) = (cookie_of(&wrong), cookie_of(&right));
    for (path, words) in SCREENS {
        assert_has(&get(&server, path, &[TYPED]).await, 401, "needs a token");
        assert_has(&get(&server, path, &[TYPED, ("cookie", &wrong)]).await, 401, "does not know that token");
        assert_has(&get(&server, path, &[TYPED, ("cookie", &format!("a=b; {right}"))]).await, 200, words);
    }
    assert_has(&get(&server, "/", &[TYPED, ("authorization", "Bearer secret")]).await, 200, "$TOKEN");
    let as_token = format!("Bearer {}", right.split_once('=').unwrap().1);
    for header in [("cookie", &*right), ("authorization", &*as_token)] {
        post(&server, GET_SHAPE, &[JSON, header], "{}").await.refused(401, "unauthenticated", "UNAUTHENTICATED");
    }
}

#[tokio::test]
async fn whatever_is_typed_comes_back_as_text() {
    let server = Server::with(&[MODELS]);
    let markup = "\"'></textarea><script>alert(1)</script>";
    let sized = format!("size.{markup}");
    for (screen, fields) in [
        ("", &["after"][..]),
        ("model", &["model"]),
        ("fit", &["model", "memory", "runtime", "dtype", "cache_dtype", "size.sequence", &sized]),
        ("memory", &["model", "find", "page", &sized]),
        ("request", &["model", "inputs"]),
        ("tensors", &["tensor", "expand", "program"]),
    ] {
        for field in fields {
            let fields = [("model", "./skip_join.small.onnx"), ("tensor", "f32[1]"), (field, markup)];
            let (status, page) = visit(&server, screen, &fields).await;
            assert!(status < 500 && !page.contains("<script>"), "{screen} {field}: {status} {page}");
            assert!(["after", "page"].contains(field) || page.contains("&lt;script&gt;"), "{screen} {field}: {page}");
        }
    }
}

#[tokio::test]
async fn stored_names_come_a_page_at_a_time_and_before_the_hubs() {
    let server = Server::start();
    for number in 0..101 {
        let input = pb::Port {
            name: "x".into(),
            source: Some(pb::port::Source::Text("f32[n<=7]".into())),
            ..Default::default()
        };
        let signature = Some(pb::Signature { inputs: vec![input], ..Default::default() });
        let request = pb::PutSignatureRequest { name: format!("team/<i>{number:03}"), signature };
        server.signatures().put_signature(request).await.unwrap();
    }
    let (_, first) = get(&server, "/", &[TYPED]).await;
    assert!(first.contains("team/&lt;i&gt;099") && !first.contains("&gt;100") && !first.contains("<i>"));
    let after = first.split_once("./?after=").unwrap().1.split('"').next().unwrap();
    assert_has(&get(&server, &format!("/?after={after}"), &[TYPED]).await, 200, "team/&lt;i&gt;100");

    assert_has(&visit(&server, "model", &[("model", " \"team/<i>007\" ")]).await, 200, "can be at most 7");
    assert_has(&visit(&server, "model", &[("model", "@team/other")]).await, 404, "is stored as");
    assert_has(&visit(&server, "model", &[("model", "team/other")]).await, 403, "needs no network");
}

#[tokio::test]
async fn inputs_are_read_as_people_write_them() {
    let server = Server::with(&[MODELS]);
    let check = async |inputs| visit(&server, "request", &[("model", "./llama.ts18.onnx"), ("inputs", inputs)]).await;
    assert_has(&check("").await, 200, "This request <strong>runs");
    assert_has(&check("input_ids i64[1, 2]").await, 400, "one on each line");
    assert_has(&check("a = i64[1, 2], b = i64[1, 2]").await, 400, "one on each line");

    let bert =
        async |inputs: String| visit(&server, "request", &[("model", "./bert.ts14.onnx"), ("inputs", &inputs)]).await;
    let lines = |line: fn(&str) -> String| ["input_ids", "attention_mask"].map(line).join("\r\n\r\n");
    for line in [
        (|name| format!("{name}=i64[2,7]")) as fn(&str) -> String,
        |name| format!("  '{name}=int64[2, 7]' \\"),
        |name| format!("\"{name}\": [2, 7],"),
        |name| format!("{name} = i64[2, 7] 0..1"),
    ] {
        assert_has(&bert(lines(line)).await, 200, "<code>batch = 2</code> and <code>sequence = 7</code>");
    }
    assert_has(&bert(lines(|name| format!("{name} = i64[b<=8, s<=512]"))).await, 200, "Every request in this range");
    assert_has(&bert(lines(|name| format!("{name} = i64[1, 513]"))).await, 400, "<mark>513</mark>");
    assert_has(&bert(lines(|name| format!("{name} = i64[1, 8] 0..99999"))).await, 400, "<strong>refused");
}

#[tokio::test]
async fn a_lone_config_has_weights_by_dtype_and_by_layer() {
    let server = Server::start();
    let llama = visit(&server, "model", &[("model", "example:llama-3.1-8b")]).await;
    // The published count, and that of the two tables of 128,256 by 4,096 with the last norm.
    for words in ["8,030,261,248 elements", "<code>bfloat16</code>", "layers.{0..31}", "1,050,677,248 elements"] {
        assert_has(&llama, 200, words);
    }

    // T5 keeps the last projection of each MLP in float32.
    let t5 = json!({
        "model_type": "t5", "torch_dtype": "float16", "vocab_size": 100, "d_model": 16, "d_kv": 4, "d_ff": 32,
        "num_layers": 2, "num_heads": 4,
    });
    let request = json!({ "model": { "configJson": t5.to_string() } });
    let answer = post(&server, "/tensormeta.v1.ModelService/InspectModel", &[JSON], request.to_string()).await.json();
    let number = |value: &Value| value.as_str().unwrap().parse::<i64>().unwrap();
    assert_eq!(number(&answer["byDtype"]["float32"]["numel"]["lowerBound"]), 4 * 16 * 32);
    for (field, count) in [("byDtype", 2), ("byLayer", 5)] {
        let groups = answer[field].as_object().unwrap();
        let nbytes: i64 = groups.values().map(|group| number(&group["nbytes"]["lowerBound"])).sum();
        assert_eq!((groups.len(), nbytes), (count, number(&answer["weightNbytes"])), "{answer}");
    }
}

#[tokio::test]
async fn a_shape_without_brackets_is_shown_how_to_write_it() {
    assert_has(&visit(&Server::start(), "tensors", &[("tensor", "3,1")]).await, 404, "<code>f32[3, 1]</code>");
}

async fn fit(server: &Server, model: &str, memory: i64, bindings: Value) -> Value {
    let request =
        json!({ "model": { "uri": model }, "memoryNbytes": memory, "bindings": bindings, "includeCurve": true });
    post(server, "/tensormeta.v1.ModelService/FitModel", &[JSON], request.to_string()).await.json()
}

#[tokio::test]
async fn each_point_of_a_curve_is_the_answer_at_its_length() {
    let server = Server::with(&[MODELS]);
    let curve = &fit(&server, "bert.ts14.onnx", 1 << 30, json!({ "batch": 3, "sequence": 100 })).await["curve"];
    assert_eq!((&curve["symbol"], &curve["lengths"]), (&json!("batch"), &json!(["sequence"])));
    let points = curve["points"].as_array().unwrap();
    assert_eq!(
        points.iter().map(|point| &point["length"]).collect::<Vec<_>>(),
        ["16", "32", "64", "128", "256", "512"]
    );
    for point in points {
        let answer = fit(&server, "bert.ts14.onnx", 1 << 30, point["bindings"].clone()).await;
        assert_eq!(answer["largest"], point["largest"]);
    }
    let too_small = fit(&server, "bert.ts14.onnx", 1, json!({})).await;
    assert_eq!(
        too_small["curve"]["points"],
        json!([{ "length": "16", "bindings": { "sequence": "16" }, "largest": "0" }])
    );
}

#[tokio::test]
async fn a_length_is_chosen_only_if_none_is_given() {
    let server = Server::with(&[MODELS]);
    let chosen = async |model, bindings: Value| {
        let request =
            json!({ "model": { "uri": model }, "memoryNbytes": 1 << 30, "bindings": bindings, "chooseLength": true });
        let answer = post(&server, "/tensormeta.v1.ModelService/FitModel", &[JSON], request.to_string()).await.json();
        assert!(answer["fits"] == true && answer["curve"].is_null(), "{answer}");
        answer["chosenBindings"].clone()
    };
    assert_eq!(chosen("bert.ts14.onnx", json!({})).await, json!({ "sequence": "512" }));
    assert_eq!(chosen("bert.ts14.onnx", json!({ "batch": 2 })).await, Value::Null);
    assert_eq!(chosen("resnet.ts14.onnx", json!({})).await, json!({ "height": "512", "width": "512" }));
    let decoder = chosen("llama.ts18.onnx", json!({})).await;
    let size = |name: &str| decoder[name].as_str().unwrap().parse::<i64>().unwrap();
    assert_eq!([size("total"), size("past") + size("sequence")], [512, 512]);
}
