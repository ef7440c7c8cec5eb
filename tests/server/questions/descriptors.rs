//! Describe, the accessors and ValidateExpand.

use super::{bound, show_layout, show_quantity};
use crate::support::pb::{self, Reason, ShapeDynamism, Truth};
use crate::support::{Server, detail, text};

fn inline(spec: pb::TensorSpec) -> Option<pb::TensorRef> {
    Some(pb::TensorRef { source: Some(pb::tensor_ref::Source::Spec(Box::new(spec))), ..Default::default() })
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

async fn describe(server: &Server, tensor: Option<pb::TensorRef>) -> Result<pb::DescribeResponse, pb::ErrorDetail> {
    server
        .tensors()
        .describe(pb::DescribeRequest { tensor })
        .await
        .map(tonic::Response::into_inner)
        .map_err(|status| detail(&status))
}

#[tokio::test]
async fn a_dynamic_size_is_never_a_number_but_its_bytes_are_a_formula() {
    let server = Server::start();
    let shape = async |tensor, dim| {
        server.tensors().get_shape(pb::GetShapeRequest { tensor, dim, legacy_no_scalars: false }).await
    };
    let nbytes = async |tensor| {
        let response = server.tensors().get_nbytes(pb::GetNbytesRequest { tensor }).await.unwrap().into_inner();
        [response.nbytes, response.storage_nbytes].map(|quantity| show_quantity(&quantity.unwrap()))
    };
    for (tensor, name, least) in [("i64[n<=25, 2]", "n", 1), ("f32[5, 5].nonzero()", "_0", 0)] {
        let error = detail(&shape(text(tensor), None).await.unwrap_err());
        let dynamic = pb::DynamicDim { dim: 0, expr: name.into(), lower_bound: Some(least), upper_bound: Some(25) };
        assert_eq!(
            (error.reason(), error.code, &*error.op, error.dynamic_dims),
            (Reason::DynamicSizeAccess, 9, "sizes", vec![dynamic])
        );
        assert_eq!(shape(text(tensor), Some(-1)).await.unwrap().into_inner().shape, [2]);
        assert_eq!(nbytes(text(tensor)).await, [0; 2].map(|_| format!("16*{name} in {}..400", 16 * least)));

        assert_eq!(shape(bound(tensor, &[(name, 3)]), None).await.unwrap().into_inner().shape, [3, 2]);
        assert_eq!(nbytes(bound(tensor, &[(name, 3)])).await, ["48", "48"]);
        assert_eq!(
            detail(&shape(bound(tensor, &[(name, 26)]), None).await.unwrap_err()).reason(),
            Reason::SymbolOutOfRange
        );
    }
    assert_eq!(nbytes(text("f32[4, 6][:, 1]")).await, ["16", "80"]);
    assert_eq!(nbytes(text("f32[0<=p<=4, 6][:, 1]")).await, ["4*p in 0..16", "24*p*min(p, 1) - 16*min(p, 1) in 0..80"]);
    assert!(nbytes(text("u8[min(n, 128), (n + 1) // 2, n % 3]")).await[0].ends_with(" in 0.."));
    assert_eq!(nbytes(text("u8[s, s][1:, 1:]")).await[0], "s**2 - 2*s + 1 in 0..");
}

#[tokio::test]
async fn dynamic_descriptors_read_back_and_have_three_valued_properties() {
    use ShapeDynamism::{DynamicBound, DynamicUnbound, Static};
    use Truth::{Always, Depends, Never};
    let server = Server::start();
    for (tensor, dynamism, order, properties) in [
        ("f16[b<=8, 12, 0<=p<=99, 64]", DynamicBound, &[0, 1, 2, 3][..], [Always, Never, Always]),
        ("f32[b, 3, h, w](memory_format=channels_last)", DynamicUnbound, &[0, 2, 3, 1], [Depends, Always, Always]),
        ("f32[?, <=5](dim_order=(1, 0))", DynamicUnbound, &[1, 0], [Depends, Never, Always]),
        ("f32[b>=2, s>=2].T", DynamicUnbound, &[1, 0], [Never, Never, Always]),
        ("f32[a, b, c, d, e, f>=0, g>=0, h>=0].T", DynamicUnbound, &[7, 6, 5, 4, 3, 2, 1, 0], [Depends, Never, Always]),
        ("f32[b>=2, 8][:, :4]", DynamicUnbound, &[0, 1], [Never, Never, Never]),
        ("f32[2, 2](strides=(a, b))", Static, &[], [Depends, Never, Depends]),
        ("string[n, 2*k + 1]", DynamicUnbound, &[0, 1], [Always, Never, Always]),
    ] {
        let found = describe(&server, text(tensor)).await.unwrap();
        let truths = [found.is_contiguous(), found.is_channels_last(), found.is_non_overlapping_and_dense()];
        assert_eq!((found.shape_dynamism(), &*found.dim_order, truths), (dynamism, order, properties), "{tensor}");
        assert_eq!(describe(&server, text(&found.text)).await.as_ref(), Ok(&found), "{tensor}");
        assert_eq!(describe(&server, inline(found.spec.clone().unwrap())).await.as_ref(), Ok(&found), "{tensor}");
    }
}

#[tokio::test]
async fn binding_lays_a_dense_descriptor_out_again() {
    let server = Server::start();
    let spec = describe(&server, text("f32[2, p>=0, 4]")).await.unwrap().spec.unwrap();
    assert_eq!(show_layout(&spec), "[2, p, 4] by [4*p, 4, 1]");
    let empty = pb::TensorRef { bindings: super::bindings(&[("p", 0), ("unused", 9)]), ..inline(spec).unwrap() };
    assert_eq!(describe(&server, Some(empty)).await, describe(&server, text("f32[2, 0, 4]")).await);
}

#[tokio::test]
async fn every_dtype_of_the_contract_has_its_name() {
    let server = Server::start();
    let dtypes: Vec<_> = (1..).map_while(|number| pb::Dtype::try_from(number).ok()).collect();
    assert_eq!(dtypes.len(), 68);
    for dtype in dtypes {
        let tensor = inline(pb::TensorSpec { dtype: dtype.into(), shape: vec![256], ..Default::default() });
        let found =
            server.tensors().get_dtype(pb::GetDtypeRequest { tensor: tensor.clone() }).await.unwrap().into_inner();
        assert_eq!(format!("DTYPE_{}", found.name.to_uppercase()), dtype.as_str_name());
        let described = describe(&server, tensor).await.unwrap();
        assert_eq!(describe(&server, text(&described.text)).await.unwrap().spec.unwrap().dtype(), dtype);
    }
}

#[tokio::test]
async fn a_spec_that_contradicts_itself_names_the_field() {
    let server = Server::start();
    let base = || pb::TensorSpec { dtype: pb::Dtype::Float32.into(), shape: vec![2, 3], ..Default::default() };
    for (spec, reason, subject) in [
        (pb::TensorSpec { dtype: 0, ..base() }, Reason::InvalidField, "dtype"),
        (pb::TensorSpec { dtype: 999, ..base() }, Reason::InvalidField, "dtype"),
        (pb::TensorSpec { shape: vec![-1, 3], ..base() }, Reason::NegativeSize, "shape"),
        (pb::TensorSpec { shape: vec![1; 65], ..base() }, Reason::LimitExceeded, "shape"),
        (pb::TensorSpec { sym_shape: strings(&["n", "3"]), ..base() }, Reason::InvalidField, "shape"),
        (pb::TensorSpec { shape: vec![], sym_shape: strings(&["n +"]), ..base() }, Reason::Syntax, "sym_shape[0]"),
        (pb::TensorSpec { strides: vec![1], ..base() }, Reason::InvalidField, "strides"),
        (pb::TensorSpec { strides: vec![3, 1], memory_format: 1, ..base() }, Reason::InvalidField, "memory_format"),
        (pb::TensorSpec { storage_offset: -1, ..base() }, Reason::NegativeSize, "storage_offset"),
        (pb::TensorSpec { buffer_nbytes: Some(23), ..base() }, Reason::OutOfBuffer, "buffer_nbytes"),
    ] {
        let error = describe(&server, inline(spec)).await.unwrap_err();
        assert_eq!((error.reason(), &*error.subject), (reason, subject), "{}", error.message);
    }
    let bounded = pb::TensorSpec { shape: vec![], sym_shape: strings(&["?", "n<=8"]), ..base() };
    assert_eq!(describe(&server, inline(bounded)).await.unwrap().text, "f32[_0>=0, n<=8]");
}

#[tokio::test]
async fn expand_answers_for_every_value_or_gives_the_condition() {
    let server = Server::start();
    let expand = async |tensor, target: &[&str]| {
        let symbols = vec![pb::SymbolRange { name: "k".into(), min: None, max: Some(9) }];
        let request =
            pb::ValidateExpandRequest { tensor: text(tensor), shape: vec![], sym_shape: strings(target), symbols };
        let response = server.tensors().validate_expand(request).await.map_err(|status| detail(&status));
        response.map(|response| show_layout(&response.into_inner().spec.unwrap()))
    };
    assert_eq!(expand("f32[b, 1]", &["-1", "2*k"]).await.unwrap(), "[b, 2*k] by [1, 0]");

    for (tensor, target, reason, condition) in [
        ("f32[b, 768]", ["8", "768"], Reason::DependsOnSymbols, "b == 1 or b == 8"),
        ("f32[b, 768]", ["b", "512"], Reason::ExpandSizeMismatch, ""),
        ("f32[b, 1]", ["b", "z"], Reason::UnknownName, ""),
        ("f32[b, 10]", ["b", "k"], Reason::ExpandSizeMismatch, ""),
    ] {
        let error = expand(tensor, &target).await.unwrap_err();
        assert_eq!((error.reason(), &*error.condition, &error.target_shape), (reason, condition, &strings(&target)));
        for shape in [&error.shape, &error.target_shape] {
            assert!(shape.len() == 2 && error.message.contains(&format!("[{}]", shape.join(", "))), "{error:?}");
        }
    }
}
