//! Seeded fuzzing of the reader of bodies.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::Request;
use crate::engine::Reason;
use crate::formats::fuzz::{config, damaged};

/// The same rows twice: in the JSON, and after it.
fn body(name: &str, rows: &[[i64; 2]], gap: &str) -> Vec<u8> {
    let shape = [rows.len(), 2];
    let size = 16 * rows.len();
    let header = json!({ "inputs": [
        { "name": name, "shape": shape, "datatype": "INT64", "data": rows },
        { "name": format!("{name}-0"), "shape": shape, "datatype": "INT64", "parameters": { "binary_data_size": size } },
    ] });
    format!("{header}{gap}").bytes().chain(rows.iter().flatten().flat_map(|element| element.to_le_bytes())).collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn both_forms_of_data_keep_their_name_and_their_range(
        name in r#"(NaN|-Infinity|["\\é{}]){0,5}"#,
        rows: Vec<[i64; 2]>,
        gap in select(&["", "\n", " \r\n"][..]),
    ) {
        let numbers = || rows.iter().flatten().copied();
        let inputs = Request::parse(&body(&name, &rows, gap))?.inputs;
        let found: Vec<_> = inputs.into_iter().map(|input| (input.name, input.range)).collect();
        let range = numbers().min().zip(numbers().max());
        prop_assert_eq!(found, vec![(name.clone(), range), (name + "-0", range)]);
    }

    #[test]
    fn a_damaged_body_is_refused_or_has_room_for_its_shapes(file in damaged(Just(body("x", &[[1, -2], [30, 4]], "")))) {
        match Request::parse(&file) {
            Ok(request) => {
                let counts = request.inputs.iter().map(|input| input.shape.iter().product::<i64>());
                prop_assert!(counts.sum::<i64>() < file.len() as i64);
            }
            Err(error) => prop_assert_eq!((error.reason(), error.details().violations.len()), (Reason::SignatureMismatch, 1)),
        }
    }
}
