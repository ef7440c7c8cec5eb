//! Seeing, keeping, overriding and trying signatures.

use serde_json::{Value, json};

use super::files::onnx::{FLOAT, initializer, input, model, node, output};
use super::files::{Folder, names, safetensors};
use super::run::{Ran, assert_rows, local, remote};
use crate::support::Server;

fn encoder() -> Vec<u8> {
    let ports =
        [input("ids", &["batch_size", "sequence_length"]), output("y", &["batch_size", "sequence_length", "4"])];
    model(&[initializer("w", FLOAT, &[2]), ports.concat()])
}

#[test]
fn a_stored_signature_prints_and_its_json_imports_again() {
    let server = Server::start();
    let folder = Folder::new();
    let run = |args: &[&str]| remote(&server, args);
    run(&["import", &folder.write("m.onnx", encoder()), "--name", "m", "--symbol", "sequence_length<=512"]).ok();
    assert_rows(
        &run(&["signature", "m"]).ok(),
        &["input ids i64[batch_size, sequence_length]", "symbol 0 <= sequence_length <= 512"],
    );
    run(&["describe", "m"]).fails(1, "hint: that is a signature's name; `tensormeta signature m` shows it");
    run(&["signature", "other"]).fails(1, "error[NOT_FOUND]");

    let kept = run(&["signature", "m", "--json"]).ok();
    for name in ["m", "copy"] {
        let ran = run(&["import", &folder.write("kept.json", format!("\u{feff}{kept}")), "--name", name]);
        assert_eq!(ran.err, "");
        assert_eq!(run(&["signature", name, "--json"]).ok(), kept);
    }
    assert_eq!(names(&run(&["list", "--json"]).json()), ["m/w"]);
    run(&["import", &folder.write("slip.json", kept.replace("\"max\"", "\"maxx\"")), "--name", "m"])
        .fails(1, "SymbolRange has no field \"maxx\"; did you mean \"max\"?");
    local(&["inspect", &folder.write("slip.json", r#"{"input": []}"#)]).fails(1, "did you mean \"inputs\"?");
}

fn limited() -> Value {
    json!({
        "inputs": [
            { "name": "ids", "text": "i64[b<=32, s]", "maxValue": 99 },
            { "name": "mask", "text": "i64[b, 2*k]" },
        ],
        "outputs": [{ "name": "y", "text": "f32[b, s + k]" }, { "name": "found", "text": "u8[n>=0]" }],
        "constraints": ["n <= 10*s"],
        "findings": [{ "condition": "s <= 512", "isRequired": true }],
        "peakNbytes": ["100*b*s"],
    })
}

#[test]
fn an_import_that_loosens_a_limit_says_so() {
    let server = Server::start();
    let folder = Folder::new();
    let import = |text: &str| remote(&server, &["import", &folder.write("s.json", text), "--name", "m"]);
    let stored = limited().to_string();
    for (from, to, lost) in [
        ("b<=32", "b<=64", Some("b <= 32")),
        ("s <= 512", "s <= 513", Some("s <= 512")),
        ("10*s", "20*s", Some("n <= 10*s")),
        ("2*k]", "k + 1]", Some("mask has 2*k in dimension 1")),
        ("99", "100", Some("the values of ids are at most 99")),
        ("k]", "width]", None),
    ] {
        import(&stored).ok();
        let warning = lost.map(|lost| format!("warning: this loosens m, which no longer requires that {lost}\n"));
        // The size of `y` follows `k`, which the new mask gives another value.
        let broken = "warning: this breaks requests that m accepted: the output y was [1, 3], and is [1, 4]\n";
        let expected = warning.unwrap_or_default() + if to == "k + 1]" { broken } else { "" };
        assert_eq!(import(&stored.replace(from, to)).err, expected, "{to}");
    }
    import(&stored).ok();
    let stricter = import(&stored.replace("b<=32", "b<=8")).err;
    assert!(stricter.starts_with("warning: this breaks requests that m accepted") && !stricter.contains("loosens"));
}

fn check(args: &[&str]) -> Ran {
    local(&[&["check", &Folder::new().write("s.json", limited().to_string())], args].concat())
}

#[test]
fn a_range_of_requests_is_proved_or_gets_an_example() {
    let fitting = ["ids=i64[m<=32, t<=512]", "mask=[m, 4]"];
    let accepted = check(&[&fitting[..], &["--max-peak-bytes", "1600KiB"]].concat()).ok();
    assert_rows(
        &accepted,
        &["accepted: every request in the range fits", "peak 100*m*t, at most 1,638,400 bytes (1.56 MiB)"],
    );
    assert!(accepted.contains("f32[m, t + 2]") && accepted.contains("n, at most 5.00 KiB"), "{accepted}");
    for (args, example) in [
        (&["ids=i64[b<=32, s<=600]", "mask=i64[b, 4]"][..], "'ids=i64[1, 513]' 'mask=i64[1, 4]'"),
        (&["ids=i64[b, 7]", "mask=i64[b, 4]"], "'ids=i64[33, 7]'"),
        (&["ids=i64[b<=2, 7]", "mask=i64[1, 4]"], "'ids=i64[2, 7]' 'mask=i64[1, 4]'"),
        (&["ids=i64[1, 7]", "mask=i64[1, 2<=w<=8]"], "'mask=i64[1, 3]'"),
        (&["ids=f32[b<=2, 7]", "mask=i64[b, 4]"], "'ids=f32[1, 7]'"),
        (&["ids=i64[1, s<=512]", "mask=i64[1, 4]", "--max-peak-bytes", "1000"], "'ids=i64[1, 11]'"),
        (&["ids=i64[1, s<=512]", "mask=i64[1, 4]", "--max-output-bytes", "1000"], "'ids=i64[1, "),
    ] {
        check(args).fails(1, example);
    }
    let refusal = check(&["ids=i64[1, s]", "mask=i64[1, 4]", "--json"]).fails(1, "REASON_SIGNATURE_MISMATCH");
    assert_eq!(serde_json::from_str::<Value>(&refusal).unwrap()["failsAt"], json!({ "s": "513" }));
}

#[test]
fn a_file_and_its_stored_signature_check_alike() {
    let server = Server::start();
    let folder = Folder::new();
    let file = folder.write("s.json", limited().to_string());
    remote(&server, &["import", &file, "--name", "m"]).ok();
    for ids in ["ids=tensor(int64)[2, 7]", "ids=np.longlong[2, 513]", "ids=i64[2, s<=9]", "ids=i64[2, s]"] {
        let request = [ids, "mask=[2, 4]"];
        assert_eq!(
            local(&[&["check", &file], &request[..]].concat()),
            remote(&server, &[&["check", "m"], &request[..]].concat())
        );
    }
    remote(&server, &["check", "m", "--symbol", "s<=2"]).fails(2, "for a model file");
    local(&["check", &folder.write("w.safetensors", safetensors(&[]))]).fails(1, "no signature");
}

#[test]
fn an_input_can_be_replaced_and_a_slip_gets_the_likely_name() {
    let folder = Folder::new();
    let onnx = folder.write("m.onnx", encoder());
    let json = folder.write("s.json", limited().to_string());
    let overridden = local(&["inspect", &json, "--input", "mask=bool[rows<=4, 8]"]).ok();
    assert_rows(&overridden, &["input mask bool[rows, 8]", "symbol 1 <= rows <= 4"]);
    local(&["inspect", &json, "--input", "masks=i64[2]"]).fails(1, "no input `masks`; did you mean \"mask\"?");
    for slip in ["seq<=512", "seq_len<=512", "length<=512", "sequence_lenght<=512"] {
        local(&["inspect", &onnx, "--symbol", slip]).fails(1, "the nearest is `sequence_length`");
    }
}

#[test]
fn a_graph_is_analysed_with_the_input_that_replaces_a_mislabelled_one() {
    let ports = [input("dec", &["b", "n"]), input("enc", &["b", "n"]), output("y", &["b", "n"])];
    let folder = Folder::new();
    let file = folder.write("m.onnx", model(&[node("Neg", &["enc"], "y"), ports.concat()]));
    let request = ["check", &file, "dec=i64[1, 1]", "enc=i64[1, 9]"];
    local(&request).fails(1, "dec set n to 1");
    for overridden in ["enc=i64[b, source]", "enc=i64[b, ?]"] {
        assert_rows(&local(&[&request[..], &["--input", overridden]].concat()).ok(), &["y i64[1, 9] 72 B"]);
    }
    assert_rows(&local(&["analyze", &file, "--input", "enc=i64[b, source<=9]"]).ok(), &["output y i64[b, source]"]);
}

#[test]
fn a_graph_imports_whatever_its_tensors_are_called() {
    let server = Server::start();
    let folder = Folder::new();
    let long = |end: &str| initializer(&("é".repeat(400) + end), FLOAT, &[2]);
    let file =
        folder.write("m.onnx", model(&[long("a"), long("b"), initializer("a\nb", FLOAT, &[1]), input("x", &["n"])]));
    let ran = remote(&server, &["import", &file, "--name", "m", "--json"]);
    assert!(ran.err.contains("3 tensor names too long or unprintable"), "{ran:?}");
    assert_eq!(ran.json()["stored"], "3");
    remote(&server, &["check", "m", "x=i64[3]"]).ok();
}

#[test]
fn a_checkpoint_may_have_more_tensors_than_a_batch() {
    let server = Server::start();
    let folder = Folder::new();
    let names: Vec<_> = (0..100_001).map(|index| index.to_string()).collect();
    let tensors: Vec<_> = names.iter().map(|name| (name.as_str(), "U8", &[1][..], 1)).collect();
    let file = folder.write("m.safetensors", safetensors(&tensors));
    assert_eq!(remote(&server, &["import", &file, "--name", "m", "--json"]).json()["stored"], "100001");
}
