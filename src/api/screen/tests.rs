use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Accepted, Scheduling, Screen};
use crate::encoding::saved::signature_from_json;
use crate::engine::{Budget, Error};
use crate::formats::{Request, RequestInput};

fn screen(port: Value, constraints: &[&str], working: &str, scheduling: Option<Scheduling>) -> Screen {
    let signature = json!({ "inputs": [port], "constraints": constraints, "workingNbytes": [working] });
    Screen::new(signature_from_json(&signature.to_string()).unwrap(), scheduling)
}

fn request(shape: [i64; 2], range: Option<(i64, i64)>) -> Request {
    let input = RequestInput { name: "x".into(), datatype: "INT64", shape: shape.into(), range };
    Request { inputs: vec![input], outputs: Vec::new(), continues_sequence: false }
}

#[test]
fn a_joined_request_pays_its_share_of_the_fullest_batch() {
    let port = json!({ "name": "x", "text": "i64[batch, seq]" });
    let scheduling = Some(Scheduling { joined_batch: Some(8), ..Scheduling::default() });
    for (working, alone, share) in [("100*batch**2", 400, 1600), ("100*batch + 800", 1000, 1000)] {
        let screen = screen(port.clone(), &[], working, scheduling);
        let accepted = screen.check(&request([2, 3], None), &Budget::default()).unwrap();
        assert_eq!((accepted.working_nbytes, accepted.share_nbytes), (Some(alone), Some(share)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn what_is_remembered_changes_no_verdict(
        is_range_assumed: bool,
        requests in prop::collection::vec((1..3_i64, 1..4_i64, prop::option::of((-2..8_i64, 0..5_i64))), 40),
    ) {
        let port = json!({
            "name": "x", "text": "i64[batch, seq]", "minValue": 0, "maxValue": 9, "isRangeAssumed": is_range_assumed,
        });
        let screen = screen(port, &["seq <= 2"], "10*batch*seq", None);
        let summary = |outcome: Result<Accepted, Error>| {
            outcome.map(|accepted| (accepted.doubt.map(|doubt| doubt.cause), accepted.working_nbytes)).map_err(|error| error.to_string())
        };
        for (batch, seq, range) in requests {
            let request = request([batch, seq], range.map(|(least, spread)| (least, least + spread)));
            let afresh = screen.check_afresh(&request, &Budget::default());
            prop_assert_eq!(summary(screen.check(&request, &Budget::default())), summary(afresh));
        }
    }

    #[test]
    fn the_largest_batch_is_the_last_valid_one_that_fits(step in 1..9_i64, steps in 1..40_i64, memory in 0..2000_u64) {
        // The batch is not the first dimension.
        let port = json!({ "name": "x", "text": "i64[seq, batch]" });
        let screen = screen(port, &[&format!("batch % {step} == 0")], "batch*seq + 20", None);
        let asked = step * steps;
        let expected = (1..asked).rfind(|batch| batch % step == 0 && 7 * batch + 20 <= memory as i64);
        let found = screen.largest_batch(&request([7, asked], None), memory, &Budget::default()).unwrap();
        prop_assert_eq!((found.symbol.as_str(), found.size), ("batch", expected));
    }
}
