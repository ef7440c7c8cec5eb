//! A failure as a gRPC status, and back.

use std::collections::BTreeMap;

use prost::Message;
use prost_types::Any;
use tonic::{Code, Status};
use tonic_types::pb::{ErrorInfo, Status as RichStatus};

use super::Failure;
use super::pb::{DynamicDim, ErrorDetail, ModelCandidate, Reason};

const DETAIL_TYPE: &str = "type.googleapis.com/tensormeta.v1.ErrorDetail";
const INFO_TYPE: &str = "type.googleapis.com/google.rpc.ErrorInfo";

/// Clients built on gRPC's C core lose a status whose trailers are larger.
pub(crate) const MAX_TRAILER_BYTES: usize = 8192;
/// Header names, the other headers, HTTP/2's 32 bytes for each, the ErrorInfo and the type URLs.
const FIXED_TRAILER_BYTES: usize = 640;
/// A message is not cut below this; fields go instead.
const SHORT_MESSAGE_BYTES: usize = 256;

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let reason = failure.reason_name().to_owned();
        let mut detail = *failure.0;
        fit(&mut detail);
        let info = ErrorInfo { reason, domain: "tensormeta".into(), ..Default::default() };
        let details = vec![
            Any { type_url: INFO_TYPE.into(), value: info.encode_to_vec() },
            Any { type_url: DETAIL_TYPE.into(), value: detail.encode_to_vec() },
        ];
        let rich = RichStatus { code: detail.code, message: detail.message, details };
        let encoded = rich.encode_to_vec();
        Status::with_details(rich.code.into(), rich.message, encoded.into())
    }
}

impl Failure {
    /// The failure that a status carries. One without our details keeps its code and message, and has no reason.
    pub(crate) fn from_status(status: &Status) -> Self {
        let details = RichStatus::decode(status.details()).map(|rich| rich.details).unwrap_or_default();
        let ours = details.iter().find(|any| any.type_url == DETAIL_TYPE);
        match ours.and_then(|any| ErrorDetail::decode(&*any.value).ok()) {
            Some(detail) => Self(Box::new(detail)),
            None => Self::new(Reason::Unspecified, status.message()).with_code(status.code()),
        }
    }

    /// For the cases where gRPC itself prescribes the code.
    pub(crate) fn with_code(mut self, code: Code) -> Self {
        self.0.code = code.into();
        self
    }

    /// The reason as ErrorInfo spells it, such as `NOT_FOUND`.
    pub(crate) fn reason_name(&self) -> &'static str {
        self.reason().name()
    }
}

impl Reason {
    /// The name without its prefix.
    pub(crate) fn name(self) -> &'static str {
        self.as_str_name().trim_start_matches("REASON_")
    }
}

/// Shortens the messages first, then the largest fields, until the trailers fit.
fn fit(detail: &mut ErrorDetail) {
    if trailer_bytes(detail) < MAX_TRAILER_BYTES {
        return;
    }
    detail.truncated = true;
    while trailer_bytes(detail) >= MAX_TRAILER_BYTES && detail.message.len() > SHORT_MESSAGE_BYTES {
        let length = (detail.message.len() / 4 * 3).clamp(SHORT_MESSAGE_BYTES, MAX_TRAILER_BYTES);
        clip(&mut detail.message, length);
    }
    if trailer_bytes(detail) >= MAX_TRAILER_BYTES {
        detail.violations.iter_mut().for_each(|violation| clip(&mut violation.message, SHORT_MESSAGE_BYTES));
    }
    while trailer_bytes(detail) >= MAX_TRAILER_BYTES {
        let fields: [&mut dyn Field; _] = [
            &mut detail.op,
            &mut detail.subject,
            &mut detail.shape,
            &mut detail.target_shape,
            &mut detail.expected,
            &mut detail.actual,
            &mut detail.dynamic_dims,
            &mut detail.condition,
            &mut detail.holds_at,
            &mut detail.fails_at,
            &mut detail.violations,
            &mut detail.candidates,
            &mut detail.example,
        ];
        match fields.into_iter().max_by_key(|field| field.size()) {
            Some(largest) if largest.size() > 0 => largest.shrink(),
            _ => return,
        }
    }
}

/// The message travels percent-encoded, and twice more inside the base64 of the details.
fn trailer_bytes(detail: &ErrorDetail) -> usize {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"#%<>`?{}".contains(&byte);
    let escaped: usize = detail.message.bytes().map(|byte| if is_plain(byte) { 1 } else { 3 }).sum();
    FIXED_TRAILER_BYTES + escaped + (detail.message.len() + detail.encoded_len()).div_ceil(3) * 4
}

fn clip(text: &mut String, length: usize) {
    if text.len() > length {
        text.truncate(text.floor_char_boundary(length - 3));
        text.push_str("...");
    }
}

/// A field that can give way. Half a name, shape or condition would mislead, so those go whole.
trait Field {
    fn size(&self) -> usize;
    fn shrink(&mut self);
}

impl Field for String {
    fn size(&self) -> usize {
        self.len()
    }
    fn shrink(&mut self) {
        self.clear();
    }
}

impl Field for Vec<String> {
    fn size(&self) -> usize {
        self.iter().map(|size| size.len() + 2).sum()
    }
    fn shrink(&mut self) {
        self.clear();
    }
}

impl Field for BTreeMap<String, i64> {
    fn size(&self) -> usize {
        self.keys().map(|name| name.len() + 8).sum()
    }
    fn shrink(&mut self) {
        self.clear();
    }
}

/// An item that means the same without those that follow it.
trait Finding: Message {}
impl Finding for ErrorDetail {}
impl Finding for DynamicDim {}
impl Finding for ModelCandidate {}

impl<T: Finding> Field for Vec<T> {
    fn size(&self) -> usize {
        self.iter().map(|finding| finding.encoded_len() + 2).sum()
    }
    fn shrink(&mut self) {
        self.truncate(self.len() * 7 / 8);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// As HTTP/2 counts a trailers-only response.
    fn sent_bytes(status: Status) -> usize {
        let response = status.into_http::<()>();
        let headers = response.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + 32);
        headers.sum::<usize>() + ":status200".len() + 32
    }

    #[test]
    fn a_small_failure_comes_back_whole() {
        let failure = Failure::new(Reason::NotFound, "no tensor is named \"é\"").subject("é");
        let status = Status::from(failure.clone());
        assert_eq!(status.code(), Code::NotFound);
        assert_eq!(Failure::from_status(&status), failure);
    }

    #[test]
    fn the_message_gives_way_before_the_fields() {
        let mut failure = Failure::new(Reason::ExpandRank, "é ".repeat(5000));
        failure.0.shape = vec![i64::MAX.to_string(); 64];
        let sent = Failure::from_status(&failure.clone().into()).0;
        assert!(sent.truncated && sent.message.ends_with("..."));
        assert_eq!(sent.shape, failure.0.shape);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn trailers_always_fit(unit in "[a %é𝕏]{1,3}", lengths in prop::array::uniform5(0..12u32)) {
            let [message, subject, shape, symbols, violations] = lengths.map(|power| 1usize << power);
            let mut failure = Failure::new(Reason::ExpandInferredNewDim, unit.repeat(message));
            failure.0.violations = vec![(*failure.0).clone(); violations.min(200)];
            failure.0.subject = unit.repeat(subject);
            failure.0.shape = vec![unit.clone(); shape];
            failure.0.holds_at = (0..symbols).map(|n| (format!("s{n}"), -1)).collect();
            let status = Status::from(failure.clone());
            let sent = Failure::from_status(&status);
            prop_assert_eq!(sent.0.truncated, sent != failure);
            prop_assert!(sent_bytes(status) < MAX_TRAILER_BYTES);
        }
    }
}
