//! `describe`, `expand` and `eval`.

use std::fs::File;

use super::files::Folder;
use super::run::{assert_rows, finish, local, remote, tensormeta};
use crate::support::Server;

const HEADS: &str = "q = x.view(b, 12, 64).transpose(0, 1)\nq.reshape(12, -1)[1:]";

#[test]
fn a_server_and_the_process_print_the_same() {
    let server = Server::start();
    let commands: [(&[&str], i32); 8] = [
        (&["describe", "f32[b<=8, 3](dim_order=(1, 0))"], 0),
        (&["describe", "string[2]"], 0),
        (&["describe", "f32[2,, 3]"], 1),
        (&["expand", "f32[3, 1]", "n<=4,3,4"], 0),
        (&["expand", "f32[3, 2]", "3,4"], 1),
        (&["eval", HEADS, "--input", "x=f16[2<=b<=8, 768]", "--trace"], 0),
        (&["eval", "f32[4, 6].t().view(-1)", "--trace"], 1),
        (&["eval", "f32[s].view(s // 4, 4)"], 1),
    ];
    for (args, code) in commands {
        for args in [args, &[args, &["--json"]].concat()] {
            let here = local(args);
            assert_eq!(here.code, Some(code), "{here:?}");
            assert_eq!(here, remote(&server, args));
        }
    }
}

#[test]
fn describe_shows_expressions_with_their_bounds() {
    insta::assert_snapshot!(local(&["describe", "i64[n<=250, 2]"]).ok(), @"
    i64[n<=250, 2]

    dtype          int64, 64 bits
    shape          [n, 2]
    strides        [2, 1]
    offset         0
    symbol         1 <= n <= 250
    dynamism       dynamic, bounded
    elements       2*n, at most 500
    bytes          16*n, at most 4,000 bytes (3.91 KiB)
    storage        16*n, at most 4,000 bytes (3.91 KiB)
    dim order      [0, 1]
    contiguous     yes
    channels last  no
    dense          yes
    ");
    assert_eq!(local(&["describe", "i64[n<=250, 2]", "--bind", "n=1_0", "--json"]).json()["nbytes"]["value"], "160");
    local(&["describe", "gpt2/wte.weight"]).fails(1, "--server");
}

#[test]
fn expand_takes_a_shape_as_people_write_it() {
    for shape in ["3,4", "[3, 4]", "(3, 4,)", " -1 , 4 ", "-1,4", "torch.Size([3, 4])", "(1 + 2)*(1), min(4, 5)"] {
        assert_rows(&local(&["expand", "f32[3, 1]", shape]).ok(), &["shape [3, 4]", "strides [1, 0]"]);
    }
    assert_rows(&local(&["expand", "f32[]", "[]"]).ok(), &["shape []"]);
    assert_rows(&local(&["expand", "f32[1]", "2*n", "--symbol", "n<=4"]).ok(), &["shape [2*n]", "symbol 1 <= n <= 4"]);
    let error = local(&["expand", "f32[3, 2]", "3,4", "--json"]).fails(1, "");
    let error: serde_json::Value = serde_json::from_str(&error).unwrap();
    assert_eq!(error["reason"], "REASON_EXPAND_SIZE_MISMATCH");
    assert_eq!(error["targetShape"], serde_json::json!(["3", "4"]));
}

#[test]
fn a_trace_marks_the_steps_that_copy() {
    insta::assert_snapshot!(local(&["eval", HEADS, "--input", "x=f16[2<=b<=8, 768]", "--trace"]).ok(), @"
    line  op         result          strides       offset
       1| q = x.view(b, 12, 64).transpose(0, 1)
       1  view       f16[b, 12, 64]  [768, 64, 1]       0  view
       1  transpose  f16[12, b, 64]  [64, 768, 1]       0  view
       2| q.reshape(12, -1)[1:]
       2  reshape    f16[12, 64*b]   [64*b, 1]          0  copy, 1536*b bytes
       2  getitem    f16[11, 64*b]   [64*b, 1]       64*b  view

    peak 3072*b, at most 24,576 bytes (24.00 KiB)

    value          strides    offset
    f16[11, 64*b]  [64*b, 1]    64*b  storage of its own
    where 2 <= b <= 8
    ");
    assert!(local(&["eval", "f32[n, 3].t().contiguous()", "--trace"]).ok().contains("may copy"));
    let failed = local(&["eval", "f32[4, 6].t().view(-1)", "--trace"]);
    assert_rows(&failed.out, &["1 t f32[6, 4] [1, 6] 0 view"]);
    assert!(failed.err.starts_with("error[VIEW_NEEDS_COPY]"), "{failed:?}");
}

#[test]
fn eval_prints_numbers_as_python_does_and_expressions_with_bounds() {
    assert_eq!(local(&["eval", "x = f16[2, 3]; *x.shape, x.is_contiguous(), x.dtype"]).ok(), "(2, 3, True, float16)\n");
    assert_eq!(local(&["eval", "f32[b<=8, 3].shape"]).ok(), "b, at most 8\n3\n");
    assert_eq!(local(&["eval", "f32[].shape"]).ok(), "()\n");
    local(&["eval", "nope", "--trace"]).fails(1, "UNKNOWN_NAME");
}

#[test]
fn eval_reads_a_file_or_standard_input() {
    let folder = Folder::new();
    let path = folder.write("heads.py", "\u{feff}\tn = x.numel()\r\n\treturn n // self.heads\r\n");
    let sources: [&[&str]; 4] = [&[&path], &["--file", &path], &["-"], &[]];
    for source in sources {
        let mut command = tensormeta(&["eval", "--input", "x=f32[2, 12]", "--bind", "self.heads=3"]);
        assert_eq!(finish(command.args(source).stdin(File::open(&path).unwrap())).ok(), "8\n");
    }
    local(&["eval", &folder.path("absent.py")]).fails(1, "cannot read");
    local(&["eval", &folder.write("long.py", "é".repeat(40_000))]).fails(1, "at most 65536 bytes");
}

#[test]
fn an_error_points_into_the_text_that_has_it() {
    let excerpt = |args: &[&str]| local(args).fails(1, "^").split_once('\n').unwrap().1.to_owned();
    assert_eq!(excerpt(&["eval", "\tx = f32[2]\r\n\tx + nope"]), " 2 |     x + nope\n   |         ^\n");
    assert_eq!(excerpt(&["eval", "x.t()", "--input", "x=f32[2, $]"]), " 1 | f32[2, $]\n   |        ^\n");
    assert_eq!(excerpt(&["eval", "x = f32[2]\rx + nope"]), " 2 | x + nope\n   |     ^\n");
    assert_eq!(excerpt(&["eval", "重み = 1; nope"]), " 1 | 重み = 1; nope\n   |           ^\n");
    let long = excerpt(&["eval", &format!("f32[2]{}[nope]", ".clone()".repeat(100))]);
    let (line, caret) = long.split_once('\n').unwrap();
    assert!(line.len() < 100 && line.find("nope") == caret.find('^'), "{long}");
}

#[test]
fn wrong_usage_exits_2() {
    local(&[]).fails(2, "Usage");
    local(&["describe"]).fails(2, "<TENSOR>");
    local(&["describe", "f32[n]", "--bind", "n=many"]).fails(2, "whole number");
    local(&["describe", "f32[n]", "--bind", "n=1", "--bind", "n=2"]).fails(2, "`n` twice");
    local(&["eval", "x", "--input", "f32[n<=4]"]).fails(2, "write a name");
}
