//! Seeded fuzzing of the reader of bodies.

use proptest::prelude::*;
use proptest::sample::select;
use prost::encoding::{bytes, int64, string};
use serde_json::json;

use super::{Address, Reading, Request, StreamAnswer};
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

/// The rows as raw contents, or else as typed contents in two parts, of which only the second is packed.
fn message(rows: &[[i64; 2]], is_raw: bool) -> Vec<u8> {
    let (mut message, mut input, mut contents) = (Vec::new(), Vec::new(), Vec::new());
    string::encode(1, &"x".to_owned(), &mut input);
    string::encode(2, &"INT64".to_owned(), &mut input);
    int64::encode_packed(3, &[rows.len() as i64, 2], &mut input);
    if is_raw {
        let raw: Vec<_> = rows.as_flattened().iter().flat_map(|element| element.to_le_bytes()).collect();
        bytes::encode(7, &raw, &mut message);
    } else if let [first, others @ ..] = rows {
        int64::encode_repeated(3, first, &mut contents);
        bytes::encode(5, &std::mem::take(&mut contents), &mut input);
        int64::encode_packed(3, others.as_flattened(), &mut contents);
        bytes::encode(5, &contents, &mut input);
    }
    bytes::encode(5, &input, &mut message);
    message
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

    #[test]
    fn both_forms_of_a_message_keep_their_range(rows: Vec<[i64; 2]>, is_raw: bool) {
        let numbers = || rows.iter().flatten().copied();
        let inputs = Request::of_message(&message(&rows, is_raw), Reading::IN_FULL)?.inputs;
        let found: Vec<_> = inputs.into_iter().map(|input| (input.shape, input.range)).collect();
        prop_assert_eq!(found, vec![(vec![rows.len() as i64, 2], numbers().min().zip(numbers().max()))]);
    }

    #[test]
    fn a_damaged_message_is_refused_or_has_room_for_its_shapes(
        bytes in damaged(any::<bool>().prop_map(|is_raw| message(&[[1, -2], [30, 4]], is_raw))),
    ) {
        prop_assert!(StreamAnswer::at(&bytes).id.len() <= bytes.len());
        match Request::of_message(&bytes, Reading::IN_FULL) {
            Ok(request) => {
                let counts = request.inputs.iter().map(|input| input.shape.iter().product::<i64>());
                prop_assert!(counts.sum::<i64>() <= bytes.len() as i64);
                prop_assert!(Address::of(&bytes).map_or(0, |address| address.model.len()) <= bytes.len());
            }
            Err(error) => prop_assert_eq!(error.reason(), Reason::SignatureMismatch),
        }
    }
}
