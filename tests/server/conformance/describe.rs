//! The `describe` suite: every accessor against PyTorch's, and against the others.

use serde::Deserialize;

use super::Client;
use super::case::{Layout, Tensor, dtype_named, reference};
use super::verdict::{Checked, refused, reply, same, static_layout, static_quantity, succeeded, truth};
use crate::support::pb::{self, tensor_ref::Source};

#[derive(Deserialize)]
pub struct Case {
    tensor: Tensor,
    expect: Properties,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Properties {
    #[serde(flatten)]
    layout: Layout,
    numel: i64,
    nbytes: i64,
    storage_nbytes: i64,
    element_bits: i32,
    dim_order: Vec<i32>,
    is_contiguous: Option<bool>,
    is_channels_last: Option<bool>,
    is_non_overlapping_and_dense: Option<bool>,
}

pub async fn check(mut client: Client, case: Case) -> Checked {
    let want = &case.expect;
    let tensor = Some(case.tensor.to_ref(&[]));
    let request = pb::DescribeRequest { tensor: tensor.clone() };
    let found = succeeded(reply(client.describe(request.clone()).await))?;
    let spec = found.spec.as_ref().ok_or("no spec")?;
    let got = Properties {
        layout: static_layout(spec)?,
        numel: static_quantity(found.numel.as_ref())?,
        nbytes: static_quantity(found.nbytes.as_ref())?,
        storage_nbytes: static_quantity(found.storage_nbytes.as_ref())?,
        element_bits: found.element_bits,
        dim_order: found.dim_order.clone(),
        is_contiguous: truth(found.is_contiguous),
        is_channels_last: truth(found.is_channels_last),
        is_non_overlapping_and_dense: truth(found.is_non_overlapping_and_dense),
    };
    same("properties", &got, want)?;
    same("rank", found.rank, want.layout.shape.len() as i32)?;
    same("dynamism", found.shape_dynamism(), pb::ShapeDynamism::Static)?;
    same("buffer", spec.buffer_nbytes, case.tensor.buffer.or(Some(want.storage_nbytes)))?;

    for (what, source) in [("text", Source::Text(found.text.clone())), ("spec", Source::Spec(Box::new(spec.clone())))] {
        let again = reply(client.describe(pb::DescribeRequest { tensor: Some(reference(source)) }).await);
        same(&format!("{what} read back"), again.as_ref(), Ok(&found))?;
    }

    let questions = vec![pb::Question { kind: Some(pb::question::Kind::Describe(request)) }];
    let answers = vec![pb::Answer { kind: Some(pb::answer::Kind::Describe(found.clone().into())) }];
    same("Query", reply(client.query(pb::QueryRequest { questions }).await), Ok(pb::QueryResponse { answers }))?;

    let bytes = reply(client.get_nbytes(pb::GetNbytesRequest { tensor: tensor.clone() }).await);
    same("GetNbytes", bytes, Ok(pb::GetNbytesResponse { nbytes: found.nbytes, storage_nbytes: found.storage_nbytes }))?;

    let name = want.layout.dtype.clone();
    let dtype = pb::GetDtypeResponse { dtype: dtype_named(&name).into(), name, element_bits: want.element_bits };
    same("GetDtype", reply(client.get_dtype(pb::GetDtypeRequest { tensor: tensor.clone() }).await), Ok(dtype))?;

    check_dimensions(client, tensor, &want.layout).await
}

async fn check_dimensions(mut client: Client, tensor: Option<pb::TensorRef>, want: &Layout) -> Checked {
    let shape = |dim| pb::GetShapeRequest { tensor: tensor.clone(), dim, legacy_no_scalars: false };
    let strides = |legacy_no_scalars| pb::GetStridesRequest { tensor: tensor.clone(), dim: None, legacy_no_scalars };
    same("GetShape", &succeeded(reply(client.get_shape(shape(None)).await))?.shape, &want.shape)?;
    same("GetStrides", &succeeded(reply(client.get_strides(strides(false)).await))?.strides, &want.strides)?;
    if let Some(&last) = want.shape.last() {
        return same(
            "GetShape of dim -1",
            succeeded(reply(client.get_shape(shape(Some(-1))).await))?.shape,
            vec![last],
        );
    }
    refused(&reply(client.get_shape(shape(Some(0))).await), &["DIM_OUT_OF_RANGE".into()])?;
    same("legacy scalar", succeeded(reply(client.get_strides(strides(true)).await))?.strides, vec![1])
}
