//! Which request a message from the server on `ModelStreamInfer` answers.

use super::message::{is_set, parameter};
use crate::formats::protobuf::{Field, field, varint};

/// The key of `infer_response` in a `ModelStreamInferResponse`: field 2, with a length.
const INFER_RESPONSE_KEY: u8 = 2 << 3 | 2;

#[derive(Default)]
pub(crate) struct StreamAnswer<'a> {
    /// Empty if it has none.
    pub(crate) id: &'a [u8],
    /// Triton's `triton_final_response`. It is false if a decoupled model may send more for the same request.
    pub(crate) is_final: Option<bool>,
}

impl<'a> StreamAnswer<'a> {
    /// Reads as far as `start` goes. Servers write fields in order, so the id and the parameters precede the tensors.
    ///
    /// Triton wraps its `ModelInferResponse` in field 2, after any error. MLServer sends it bare, with a version there.
    pub(crate) fn at(mut start: &'a [u8]) -> Self {
        let mut answer = Self::default();
        answer.read(start);
        while let Some((&key, mut rest)) = start.split_first() {
            if key == INFER_RESPONSE_KEY {
                let length = varint(&mut rest).and_then(|length| usize::try_from(length).ok()).unwrap_or_default();
                answer.read(rest.get(..length).unwrap_or(rest));
            }
            if field(&mut start).is_none() {
                break;
            }
        }
        answer
    }

    fn read(&mut self, mut response: &'a [u8]) {
        while let Some(next) = field(&mut response) {
            match next {
                (3, Field::Bytes(id)) => self.id = id,
                (4, Field::Bytes(entry)) => {
                    if let Ok(("triton_final_response", value)) = parameter(entry) {
                        self.is_final = Some(is_set(value));
                    }
                }
                _ => {}
            }
        }
    }
}
