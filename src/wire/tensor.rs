//! The questions about one tensor.

use super::failure::Failure;
use super::question::Question;
use super::stated::tensor_ref;
use crate::api::{Dimensions, Dynamism, ExpandTarget, Session};
use crate::encoding::pb;
use crate::encoding::spec::{decode_declarations, encode_dtype, encode_spec};
use crate::encoding::values::{encode_quantity, encode_truth};
use crate::engine::Dtype;
use crate::store::StoredNames;

/// Implements `Question` for requests that have one `tensor`.
macro_rules! ask_about_tensor {
    ($($request:ident -> $response:ident by $answer:ident;)*) => {$(
        impl Question for pb::$request {
            type Answer = pb::$response;

            fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
                tensor_ref(self.tensor.as_ref()).add_stored_name(names);
            }

            #[inline]
            fn answer(&self, session: &Session) -> Result<pb::$response, Failure> {
                $answer(self, session)
            }
        }
    )*};
}

ask_about_tensor! {
    DescribeRequest -> DescribeResponse by describe;
    GetShapeRequest -> GetShapeResponse by get_shape;
    GetStridesRequest -> GetStridesResponse by get_strides;
    GetDtypeRequest -> GetDtypeResponse by get_dtype;
    GetNbytesRequest -> GetNbytesResponse by get_nbytes;
    ValidateExpandRequest -> ValidateExpandResponse by validate_expand;
}

fn describe(request: &pb::DescribeRequest, session: &Session) -> Result<pb::DescribeResponse, Failure> {
    let description = session.describe(tensor_ref(request.tensor.as_ref()))?;
    let dynamism = match description.dynamism {
        Dynamism::Static => pb::ShapeDynamism::Static,
        Dynamism::Bounded => pb::ShapeDynamism::DynamicBound,
        Dynamism::Unbounded => pb::ShapeDynamism::DynamicUnbound,
    };
    Ok(pb::DescribeResponse {
        spec: Some(encode_spec(&description.tensor)),
        text: description.text,
        rank: description.tensor.shape().len() as i32,
        numel: Some(encode_quantity(&description.numel)),
        element_bits: element_bits(description.tensor.dtype()),
        nbytes: description.nbytes.as_ref().map(encode_quantity),
        storage_nbytes: description.storage_nbytes.as_ref().map(encode_quantity),
        dim_order: description.dim_order,
        shape_dynamism: dynamism.into(),
        is_contiguous: encode_truth(description.is_contiguous),
        is_channels_last: encode_truth(description.is_channels_last),
        is_non_overlapping_and_dense: encode_truth(description.is_dense),
    })
}

fn get_shape(request: &pb::GetShapeRequest, session: &Session) -> Result<pb::GetShapeResponse, Failure> {
    let dimensions = Dimensions { only: request.dim.map(i64::from), has_no_scalars: request.legacy_no_scalars };
    Ok(pb::GetShapeResponse { shape: session.sizes(tensor_ref(request.tensor.as_ref()), dimensions)? })
}

fn get_strides(request: &pb::GetStridesRequest, session: &Session) -> Result<pb::GetStridesResponse, Failure> {
    let dimensions = Dimensions { only: request.dim.map(i64::from), has_no_scalars: request.legacy_no_scalars };
    Ok(pb::GetStridesResponse { strides: session.strides(tensor_ref(request.tensor.as_ref()), dimensions)? })
}

fn get_dtype(request: &pb::GetDtypeRequest, session: &Session) -> Result<pb::GetDtypeResponse, Failure> {
    let dtype = session.dtype(tensor_ref(request.tensor.as_ref()))?;
    Ok(pb::GetDtypeResponse {
        dtype: encode_dtype(dtype),
        name: dtype.name().into(),
        element_bits: element_bits(dtype),
    })
}

fn get_nbytes(request: &pb::GetNbytesRequest, session: &Session) -> Result<pb::GetNbytesResponse, Failure> {
    let counts = session.byte_counts(tensor_ref(request.tensor.as_ref()))?;
    Ok(pb::GetNbytesResponse {
        nbytes: Some(encode_quantity(&counts.nbytes)),
        storage_nbytes: Some(encode_quantity(&counts.storage_nbytes)),
    })
}

#[inline]
fn validate_expand(
    request: &pb::ValidateExpandRequest,
    session: &Session,
) -> Result<pb::ValidateExpandResponse, Failure> {
    let symbols = decode_declarations(&request.symbols)?;
    let target = ExpandTarget { numbers: &request.shape, expressions: &request.sym_shape, symbols: &symbols };
    let view = session.expand(tensor_ref(request.tensor.as_ref()), target)?;
    Ok(pb::ValidateExpandResponse { spec: Some(encode_spec(&view)) })
}

/// 0 if an element has no fixed, whole number of bits.
fn element_bits(dtype: Dtype) -> i32 {
    dtype.bits().map_or(0, u32::cast_signed)
}
