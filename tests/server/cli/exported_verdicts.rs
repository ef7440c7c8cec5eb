//! Verdicts on `.pt2` files. `conformance/exported` compares many more with PyTorch.
//!
//! In the programs below, `row(i)` looks up a table of 16 rows, and `pos(x)` is `arange(x.shape[-1])`.

use super::exported::fixture;
use super::run::{Ran, local};

fn check(name: &str, request: &[&str]) -> Ran {
    local(&[&["check", &fixture(name), "--json"], request].concat())
}

/// Of a request that is accepted.
fn unchecked(ran: Ran) -> Vec<String> {
    let answer = ran.json();
    answer["unchecked"].as_array().into_iter().flatten().map(|entry| entry.as_str().unwrap().into()).collect()
}

fn assert_proved(ran: Ran) {
    assert_eq!(unchecked(ran), Vec::<String>::new());
}

#[test]
fn a_distance_between_positions_is_an_index_with_a_limit() {
    let path = format!("{}/tests/fixtures/verdicts/relative_positions.pt2", env!("CARGO_MANIFEST_DIR"));
    assert_proved(local(&["check", &path, "x=f32[2, 16, 8]", "--json"]));
    local(&["check", &path, "x=f32[2, 17, 8]"]).fails(1, "x_dim1 <= 16");
}

/// `ids[:, 0].add_(2)`, and then `row(ids), row(at.abs()), row(pos(ids).mul_(2))`.
#[test]
fn indices_are_followed_through_abs_and_writes_in_place() {
    let ask = |length: i32, ids: &str, at: &str| {
        let shape = format!("inputs_0=i64[2, {length}]");
        let ids = format!("inputs_0={ids}");
        let at = format!("inputs_1={at}");
        check("in_place", &[&shape, "inputs_1=i64[3]", "--values", &ids, "--values", &at])
    };
    assert_proved(ask(8, "0..13", "-15..15"));
    ask(9, "0..13", "-15..15").fails(1, "inputs_0_dim1 <= 8");
    ask(8, "0..13", "-16..15").fails(1, "holds the value -16");
    // It runs unless the 14 is in the first column.
    let entries = unchecked(ask(8, "0..14", "0..0"));
    assert!(matches!(&entries[..], [entry] if entry.contains("inputs_0 are from -2 to 13")), "{entries:?}");
}

/// `row(pos(x))` runs only with more than 3 rows, and `nonzero` of 100 copies of `x` only with more than 4 columns.
#[test]
fn a_branch_that_is_not_taken_counts_for_nothing() {
    assert_proved(check("branches", &["inputs_0=f32[3, 17]"]));
    assert_proved(check("branches", &["inputs_0=f32[4, 16]"]));
    check("branches", &["inputs_0=f32[4, 17]"]).fails(1, "inputs_0_dim1 <= 16");

    let peak = |request| check("branches", &[request]).json()["peakNbytes"].clone();
    // The input, the first result, and the positions with their remainders: 32 + 8 + (32 + 64).
    assert_eq!(peak("inputs_0=f32[2, 4]")["value"], "136");
    // The input, the mask, and two coordinates for each of its elements: 40 + 1000 + 16000.
    assert_eq!(peak("inputs_0=f32[2, 5]")["upperBound"], "17040");
}

/// Two of `_assert_async`, and then `i0(x).topk(2)`.
#[test]
fn what_cannot_be_checked_is_named_once_for_each_cause() {
    let expected = [
        r#"_assert_async at node "_assert_async" and 1 later node: it asserts something about the data"#,
        r#"i0 at node "i0": there is no rule for the op"#,
    ];
    assert_eq!(unchecked(check("asserts", &["inputs_0=f32[2, 3]"])), expected);
    // At a size that tracing never saw, the shape after an op with no rule is no ground for a refusal.
    let entries = unchecked(check("asserts", &["inputs_0=f32[2, 1]"]));
    assert!(entries.iter().any(|entry| entry.starts_with("topk") && entry.ends_with("dim1 >= 2")), "{entries:?}");
}

/// `avg_pool3d(x, 2, padding=1)`
#[test]
fn a_window_in_three_dimensions_must_fit_without_its_padding() {
    assert_proved(check("pool", &["inputs_0=f32[1, 4, 2, 2, 2]"]));
    check("pool", &["inputs_0=f32[1, 4, 2, 1, 2]"]).fails(1, "inputs_0_dim3 >= 2");
}

/// `a.index_put((at,), values)`, and `b.slice_scatter(part, 0, 0, 3)`. No guard relates their columns.
#[test]
fn what_is_written_must_fit_its_place() {
    let ask = |values: &str, part: &str| {
        let values = format!("inputs_2=f32{values}");
        let part = format!("inputs_4=f32{part}");
        let fixed = ["inputs_0=f32[7, 4]", "inputs_1=i64[3]", "inputs_3=f32[7, 4]", "--values", "inputs_1=0..6"];
        check("writes", &[&[values.as_str(), &part], &fixed[..]].concat())
    };
    assert_proved(ask("[3, 4]", "[3, 4]"));
    assert_proved(ask("[1, 1]", "[3, 4]"));
    ask("[2, 4]", "[3, 4]").fails(1, "index_put");
    ask("[3, 5]", "[3, 4]").fails(1, "index_put");
    ask("[3, 4]", "[3, 1]").fails(1, "slice_scatter");
}

/// Fills halves with the length of `inputs_1`, and floats with the least number that they hold.
#[test]
fn a_number_must_fit_the_dtype_that_it_fills() {
    let ask = |length: &str| check("fills", &["inputs_0=f16[3]", length, "inputs_2=f32[3]"]);
    assert_proved(ask("inputs_1=f32[65504]"));
    let entries = unchecked(ask("inputs_1=f32[65505]"));
    assert!(matches!(&entries[..], [entry] if entry.contains("may not fit its dtype")), "{entries:?}");
}
