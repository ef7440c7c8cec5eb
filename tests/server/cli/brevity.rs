//! Output that stays short for a large model, and leads with the answer.

use serde_json::json;

use super::files::{Folder, safetensors};
use super::run::{assert_rows, local, remote, rows};
use crate::graphs::text::model;
use crate::support::Server;

const LAYERS: usize = 30;
const NOTE: &str = "note: --formulas shows the formulas that are wider than the screen";

fn caches() -> impl Iterator<Item = String> {
    (0..LAYERS).flat_map(|layer| ["key", "value"].map(|kind| format!("{layer}.{kind}")))
}

/// Each layer adds the new tokens to its two caches.
fn decoder(folder: &Folder) -> String {
    let cache = |cache| {
        format!(
            "input past.{cache} f32[b, p, 8]; output present.{cache}; weight w.{cache} f32[8, 8];
             new.{cache} = MatMul(x, w.{cache}); present.{cache} = Concat(past.{cache}, new.{cache}) axis=1;"
        )
    };
    folder.write("m.onnx", model(&format!("input x f32[b, s, 8]; {}", caches().map(cache).collect::<String>())))
}

#[test]
fn a_decoder_fits_one_screen_in_every_command() {
    let folder = Folder::new();
    let path = decoder(&folder);
    let server = Server::start();
    let printed = [
        local(&["analyze", &path]).ok(),
        local(&["inspect", &path]).ok(),
        remote(&server, &["import", &path, "--name", "m"]).ok(),
        remote(&server, &["signature", "m"]).ok(),
    ];
    for text in &printed {
        assert_rows(text, &["input past.{0..29}.key f32[b, p, 8]", "output present.{0..29}.value f32[b, p + s, 8]"]);
        assert!(text.lines().count() <= 30, "{text}");
    }
    assert!(printed[0].contains("30 × f32[b, p + s, 8]"), "{}", printed[0]);
    assert_rows(&printed[1], &["w.{0..29}.key f32[8, 8] 30 × 256 B"]);
    assert_rows(&local(&["analyze", &path, "--all"]).ok(), &["input past.17.key f32[b, p, 8]"]);
    let signature = &local(&["analyze", &path, "--json"]).json()["signature"];
    assert_eq!(signature["inputs"].as_array().unwrap().len(), 2 * LAYERS + 1);
}

#[test]
fn a_check_folds_outputs_and_refusals() {
    let folder = Folder::new();
    let path = decoder(&folder);
    let inputs: Vec<_> = caches().map(|cache| format!("past.{cache}=f32[1, 3, 8]")).collect();
    let mut arguments = vec!["check", &path, "x=f32[1, 1, 8]"];
    let refusal = local(&arguments).fails(1, "past.{0..");
    assert!(refusal.lines().count() <= 3, "{refusal}");
    arguments.extend(inputs.iter().map(String::as_str));
    let text = local(&arguments).ok();
    assert!(text.starts_with("accepted"), "{text}");
    assert_rows(&text, &["present.{0..29}.key f32[1, 4, 8] 30 × 128 B"]);
}

#[test]
fn ports_with_symbols_of_their_own_fold_too() {
    let port = |layer| json!({ "name": format!("past.{layer}"), "text": format!("f32[rows_{layer}<=9, 2]") });
    let signature = json!({ "inputs": (0..LAYERS).map(port).collect::<Vec<_>>() });
    let text = local(&["inspect", &Folder::new().write("s.json", signature.to_string())]).ok();
    assert_eq!(rows(&text), ["input past.{0..29} f32[rows_{0..29}, 2]", "symbol 1 <= rows_{0..29} <= 9"]);
}

#[test]
fn the_answer_comes_first() {
    let bert = concat!(env!("CARGO_MANIFEST_DIR"), "/conformance/graphs/models/bert.ts14.onnx");
    let text = local(&["analyze", bert, "--symbol", "batch<=2"]).ok();
    let place = |words: &str| text.find(words).unwrap_or_else(|| panic!("no {words:?} in:\n{text}"));
    assert_eq!(place("runs only if sequence <= 512"), 0);
    assert!(place("peak     at most") < place("input_ids"));
    assert!(rows(&local(&["inspect", bert]).ok())[0].contains(" tensors, "));
}

#[test]
fn a_formula_that_is_wider_than_the_screen_waits_for_the_flag() {
    let long = (2..30).map(|divisor| format!("(n // {divisor})")).collect::<Vec<_>>().join(" + ");
    let signature = json!({
        "inputs": [{ "name": "x", "text": "f32[n<=1000]" }],
        "outputs": [{ "name": "y", "text": format!("f32[2, {long}]") }],
        "constraints": [format!("{long} != 7")],
        "peakNbytes": [long],
    });
    let folder = Folder::new();
    let path = folder.write("s.json", signature.to_string());
    let server = Server::start();
    remote(&server, &["import", &path, "--name", "m"]).ok();
    let commands: [&[&str]; 4] =
        [&["analyze", &path], &["inspect", &path], &["check", &path, "x=f32[99<=n<=999]"], &["signature", "m"]];
    for command in commands {
        let run = |flags: &[&str]| {
            let arguments = [command, flags].concat();
            if command[0] == "signature" { remote(&server, &arguments).ok() } else { local(&arguments).ok() }
        };
        let brief = run(&[]);
        assert!(brief.lines().all(|line| line.chars().count() <= 100) && brief.trim().ends_with(NOTE), "{brief}");
        assert!(brief.contains("f32[2, …]"), "{brief}");
        let whole = run(&["--formulas"]);
        assert!(whole.contains("n // 29") && !whole.contains(NOTE) && !whole.contains('…'), "{whole}");
        assert_eq!(run(&["--json"]), run(&["--json", "--formulas", "--all"]));
    }
    assert_rows(&local(&["inspect", &path]).ok(), &["assert a long condition on n holds"]);
}

#[test]
fn of_many_unlike_tensors_inspect_lists_the_largest() {
    let shapes: Vec<_> = (1..=50_u64).map(|size| (format!("w{size}"), [size])).collect();
    let tensors: Vec<_> =
        shapes.iter().map(|(name, shape)| (name.as_str(), "U8", &shape[..], shape[0] as usize)).collect();
    let folder = Folder::new();
    let path = folder.write("m.safetensors", safetensors(&tensors));
    let text = local(&["inspect", &path]).ok();
    assert_rows(&text, &["w11 u8[11] 11 B", "w50 u8[50] 50 B", "and 10 smaller tensors; --all lists them"]);
    assert!(!text.contains("w10 "), "{text}");
    assert_rows(&local(&["inspect", &path, "--all"]).ok(), &["w1 u8[1] 1 B"]);
}
