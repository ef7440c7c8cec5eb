//! Requests that come with their data: the bodies of KServe's protocol, and ranges of values.

use serde_json::{Value, json};

use super::files::Folder;
use super::run::{Ran, assert_rows, local, remote};
use crate::support::Server;

/// Against a signature whose `x` has any dtype and shape, with values from -5 to 99.
fn check_with(body: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let folder = Folder::new();
    let signature = json!({
        "inputs": [
            { "name": "x", "unranked": "DTYPE_UNSPECIFIED", "minValue": -5, "maxValue": 99 },
            { "name": "text", "text": "string[n]", "isOptional": true },
        ],
        "outputs": [{ "name": "y", "text": "f32[3]" }, { "name": "z", "text": "f32[2]" }],
    });
    let signature = folder.write("signature.json", signature.to_string());
    let body = folder.write("body", body);
    local(&[&["check", &signature, "--request", &body, "--json"], flags].concat())
}

fn check(body: impl AsRef<[u8]>) -> Ran {
    check_with(body, &[])
}

/// `rest` is the JSON of the input's other fields.
fn body(datatype: &str, shape: &str, rest: &str) -> String {
    format!(r#"{{"inputs": [{{"name": "x", "datatype": "{datatype}", "shape": {shape}, {rest}}}]}}"#)
}

fn with_data(datatype: &str, shape: &str, data: &str) -> String {
    body(datatype, shape, &format!(r#""data": {data}"#))
}

fn binary(datatype: &str, shape: &str, size: usize, data: &[u8]) -> Vec<u8> {
    [body(datatype, shape, &format!(r#""parameters": {{"binary_data_size": {size}}}"#)).as_bytes(), data].concat()
}

#[track_caller]
fn assert_proved(body: impl AsRef<[u8]>) {
    let response = check(body).json();
    assert_eq!((&response["unchecked"], &response["uncheckedValues"]), (&Value::Null, &Value::Null));
}

#[track_caller]
fn assert_refused(body: impl AsRef<[u8]>, words: &str) {
    let detail: Value = serde_json::from_str(&check(body).fails(1, "REASON_SIGNATURE_MISMATCH")).unwrap();
    assert!(detail["violations"][0]["message"].as_str().unwrap().contains(words), "wanted {words:?}: {detail}");
}

#[test]
fn json_data_is_of_its_datatype_and_its_shape() {
    for (datatype, shape, data) in [
        ("INT64", "[2, 2]", "[0, -5, 2, 99]"),
        ("INT64", "[2, 2]", "[[0], [1, [2]], 99]"),
        ("INT8", "[]", "[7]"),
        ("FP32", "[2]", "[1, 98.5]"),
        ("INT64", "[2]", "[-0,-0]"),
        ("UINT8", "[1]", "[-0]"),
        ("INT64", "[-0]", "[]"),
        ("FP32", "[4]", "[-0.5, -0e1, 1e-0, 1E-01]"),
        ("BOOL", "[2]", "[true, false]"),
        ("FP16", "[0, 4]", "[]"),
    ] {
        assert_proved(with_data(datatype, shape, data));
    }
    let deep = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    for (datatype, shape, data, words) in [
        ("INT64", "[2]", "[5, 100]", "holds the value 100"),
        ("INT64", "[2]", "[-6, 5]", "holds the value -6"),
        ("UINT64", "[1]", "[18446744073709551615]", "holds the value 9223372036854775807"),
        ("FP32", "[1]", "[99.5]", "holds the value 100"),
        ("FP32", "[2]", "[1, -Infinity]", "holds the value -9223372036854775808"),
        ("FP32", "[1]", "[NaN]", "holds the value 9223372036854775807"),
        ("INT64", "[3]", "[1, 2]", "of 3 elements, but its data has 2"),
        ("INT64", "[2]", r#"[1, "2"]"#, "holds a string"),
        ("INT64", "[1]", "[1.0]", "not written as a 64-bit integer"),
        ("INT64", "[1]", "[-0.0]", "not written as a 64-bit integer"),
        ("INT64", "[1]", "[-01]", "not a KServe v2 request"),
        ("FP32", "[1]", "[1e39]", "holds the value 9223372036854775807"),
        ("INT64", "[1]", "[NaN]", "not written as a 64-bit integer"),
        ("INT64", "[1]", "[true]", "holds a boolean"),
        ("INT64", "[1]", "[9223372036854775808]", "which is not from"),
        ("UINT8", "[2]", "[0, 300]", "holds 300, which is not from 0 to 255"),
        ("UINT32", "[1]", "[-1]", "holds -1, which is not from 0"),
        ("BOOL", "[1]", "[1]", "holds an integer"),
        ("FP32", "[1]", "[null]", "holds null"),
        ("FP32", "[1]", r#"["NaN"]"#, "holds a string"),
        ("BYTES", "[1]", r#"[{"b64": ""}]"#, "holds an object"),
        ("FP16", "[1]", "[1]", "send it as binary data"),
        ("INT64", "[1]", "1", "is not a list"),
        ("INT64", "[1]", &deep, "less than 100 deep"),
        ("int64", "[1]", "[1]", "give one of BOOL, UINT8"),
        ("INT64", "[-1]", "[1]", "negative size"),
        ("INT64", "[4294967296, 4294967296]", "[]", "too many elements"),
    ] {
        assert_refused(with_data(datatype, shape, data), words);
    }
}

#[test]
fn binary_data_agrees_with_its_shape_and_with_the_body() {
    let two = |second: i16| [1_i16.to_le_bytes(), second.to_le_bytes()].concat();
    assert_proved(binary("INT16", "[2]", 4, &two(-5)));
    assert_proved(binary("INT16", "[2]", 4, &[b"\r\n", &two(99)[..]].concat()));
    assert_proved(binary("INT16", "[0]", 0, &[]));
    // These are 1 and 99, and then 1 and 100.
    assert_proved(binary("FP16", "[2]", 4, &[0, 0x3c, 0x30, 0x56]));
    assert_refused(binary("FP16", "[2]", 4, &[0, 0x3c, 0x40, 0x56]), "holds the value 100");
    assert_refused(binary("INT16", "[2]", 4, &two(-6)), "holds the value -6");
    assert_refused(binary("UINT16", "[2]", 4, &two(-1)), "holds the value 65535");
    assert_refused(binary("INT32", "[2]", 4, &two(0)), "of 8 bytes, but its binary_data_size is 4");
    assert_refused(binary("INT32", "[2]", 8, &two(0)), "4 bytes follow the JSON");
    assert_refused(binary("INT16", "[1]", 2, &two(0)), "4 bytes follow the JSON");
    assert_refused(with_data("INT8", "[1]", "[1]") + "{}", "2 bytes follow the JSON");

    let strings = b"\x00\0\0\0\x03\0\0\0}\xff\"";
    assert_eq!(check(binary("BYTES", "[2]", 11, strings)).code, Some(0));
    assert_refused(binary("BYTES", "[3]", 11, strings), "of 3 elements, but its data has 2");
    assert_refused(binary("BYTES", "[2]", 10, &strings[..10]), "a string that is cut short");
}

#[test]
fn an_input_has_its_data_in_one_place() {
    let shared = |size| {
        body(
            "INT32",
            "[2]",
            &format!(r#""parameters": {{"shared_memory_region": "r", "shared_memory_byte_size": {size}}}"#),
        )
    };
    assert_eq!(check(shared(8)).json()["uncheckedValues"], json!(["x"]));
    assert_eq!(check_with(shared(8), &["--values", "x=0..9"]).json()["uncheckedValues"], Value::Null);
    check_with(with_data("INT32", "[1]", "[100]"), &["--values", "x=0..9"]).fails(1, "holds the value 100");
    assert_refused(shared(4), "of 8 bytes, but its shared_memory_byte_size is 4");
    assert_refused(body("INT32", "[0]", r#""parameters": {}"#), "has no data");
    assert_refused(body("INT32", "[0]", r#""data": null, "parameters": {"binary_data_size": 0}"#), "more than one");
    assert_refused(r#"{"inputs": [{"name": "x", "shape": [1], "data": [1]}]}"#, "has no datatype");
}

#[test]
fn the_rest_of_a_body_is_read_as_triton_reads_it() {
    let valid = with_data("INT64", "[1]", "[1]");
    let with = |fields: &str| valid.replacen('{', &format!("{{{fields}, "), 1);
    let picked = with(r#""id": "1", "parameters": {"priority": 1, "own": 0.5}, "outputs": [{"name": "z"}]"#);
    assert_eq!(check(&picked).json()["outputNbytes"]["value"], "8");
    let marked = format!("\u{feff}{picked}\r\n");
    assert_refused(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), "reads only UTF-8");
    assert_refused(picked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), "reads only UTF-8");
    check(b"\x1f\x8b\x08\0").fails(1, "compressed with gzip");
    check(b"\x78\x9c\x03\0").fails(1, "compressed with deflate");
    check_with(&valid, &["--output", "w"]).fails(1, "REASON_UNKNOWN_NAME");
    assert_eq!(check(marked), check(&picked));
    let both = r#""outputs": [{"name": "z", "parameters": {"shared_memory_region": "r", "binary_data": true}}]"#;
    for (body, words) in [
        (with(r#""id": 1"#), "expected a string"),
        (with(r#""parameters": {"timeout": -1}"#), "takes an integer of 0 or more"),
        (with(r#""parameters": {"own": [1]}"#), "takes a number, a boolean or a string"),
        (with(r#""parameters": {"triton_own": 1}"#), "keeps for itself"),
        (with(both), "keep one"),
        (with(r#""outputs": [{"name": "w"}]"#), "has no output \"w\""),
        (valid.replacen('[', r#"[{"name": "x", "datatype": "INT8", "shape": [1], "data": [1]}, "#, 1), "given twice"),
        (valid[..valid.len() - 4].into(), "cut short"),
        (r#"{"inputs": [["x", "INT64", [1], [1], null]]}"#.into(), "expected an object"),
        (r#"{"instances": []}"#.into(), "not a KServe v2 request"),
        (with_data("INT64", &format!("{:?}", [1; 65]), "[1]"), "limit of 64 items"),
    ] {
        assert_refused(body, words);
    }
}

#[test]
fn an_import_narrows_a_range_and_requires_it() {
    let server = Server::start();
    let folder = Folder::new();
    let signature = json!({ "inputs": [
        { "name": "ids", "text": "i64[n]", "minValue": -10, "maxValue": 9 },
        { "name": "mask", "text": "i64[n]", "minValue": 0, "maxValue": 1, "isRangeAssumed": true },
        { "name": "free", "text": "u8[n]", "isOptional": true },
        { "name": "x", "text": "f32[n]", "isOptional": true },
    ] });
    let file = folder.write("m/signature.json", signature.to_string());
    let import = |ranges: &[&str]| {
        let flags = ranges.iter().flat_map(|range| ["--values", range]);
        remote(&server, &["import", &file, "--name", "m"].into_iter().chain(flags).collect::<Vec<_>>())
    };
    let check = |range| remote(&server, &["check", "m", "ids=[2]", "mask=[2]", "--values", range]);
    import(&[]).ok();
    check("ids=-1..5").ok();
    assert!(check("mask=0..2").ok().contains("unchecked"));

    let rows = ["input ids i64[n] values from 0 to 9", "input mask i64[n] values from 0 to 1"];
    assert_rows(&import(&["ids=0..30521", "mask=0..1", "free=1..2"]).ok(), &rows);
    check("ids=0..9").ok();
    check("ids=-1..5").fails(1, "holds the value -1");
    check("mask=0..2").fails(1, "holds the value 2");
    import(&["mask=0..100"]).ok();
    assert!(!check("mask=0..1").ok().contains("unchecked"));
    assert!(check("mask=2..2").ok().contains("known to run if the values of mask are from 0 to 1"));
    check("mask=0..101").fails(1, "holds the value 101, but the signature allows only 0<=value<=100");
    check("mask=0..2**40").fails(1, "holds the value 1099511627776");
    import(&["mask=2..5"]).ok();
    assert!(check("mask=2..2").ok().contains("unchecked"));
    import(&["ids=0..5,mask=0..1"]).fails(2, "repeat the flag");
    import(&["ids=10..20"]).fails(1, "takes values from -10 up to 9, and none of them is from 10 to 20");
    import(&["idz=0..1"]).fails(1, "no input `idz`; did you mean");
    import(&["x=0..1"]).fails(1, "only integers");
    import(&["ids=5..1"]).fails(2, "the least element first");
    import(&["ids=0..1", "ids=0..2"]).fails(2, "twice");
}

#[test]
fn an_import_keeps_what_the_entries_say_of_the_values_that_it_allows() {
    let server = Server::start();
    let folder = Folder::new();
    let entry = |min, max, is_required| json!({ "cause": "an index", "values": { "input": "ids", "min": min, "max": max, "isRequired": is_required } });
    let signature = json!({
        "inputs": [{ "name": "ids", "text": "i64[n]", "minValue": 0, "maxValue": 1, "isRangeAssumed": true }],
        "unchecked": [entry("0", "1", false), entry("-10", "9", true)],
    });
    let file = folder.write("signature.json", signature.to_string());
    let printed = remote(&server, &["import", &file, "--name", "m", "--values", "ids=0..100"]).ok();
    assert_rows(&printed, &["input ids i64[n] values from 0 to 9"]);
    let check = |range| remote(&server, &["check", "m", "ids=[2]", "--values", range]);
    assert!(!check("ids=0..1").ok().contains("unchecked"));
    assert!(check("ids=0..9").ok().contains("unchecked"));
    check("ids=0..10").fails(1, "holds the value 10");
    check("ids=-1..1").fails(1, "holds the value -1");
}
