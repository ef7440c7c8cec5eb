//! `ModelService`.

mod analyze;
mod check;
mod compare;
mod failure;
mod fit;
mod import;
mod inspect;
mod source;

pub(crate) use analyze::{answer_analyze_onnx, answer_analyze_totals};
pub(crate) use check::{answer_check, encode_model_check};
pub(crate) use compare::{answer_compare, decode_compare_request, encode_compare_request, name_sides};
pub(crate) use fit::{answer_fit, decode_fit_request, encode_fit_report, encode_fit_request};
pub(crate) use import::{plan_import, store_import};
pub(crate) use inspect::{answer_inspect, encode_overview};
pub(crate) use source::{ModelSource, decode_source, encode_origin};
