//! Requests and answers of the Open Inference Protocol, for the model that most tests use.

use std::collections::BTreeMap;
use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use prost::Message;
use serde_json::{Value, json};

pub const INFER: &str = "/v2/models/m/infer";
pub const UNARY: &str = "/inference.GRPCInferenceService/ModelInfer";
pub const STREAM: &str = "/inference.GRPCInferenceService/ModelStreamInfer";

/// A row takes 1,000 bytes to run, and is charged 1,250.
pub fn signature(longest: i64) -> Value {
    json!({
        "inputs": [{ "name": "ids", "text": "i64[batch, seq]", "minValue": 0, "maxValue": 99 }],
        "outputs": [{ "name": "y", "text": "f32[batch]" }],
        "constraints": [format!("seq <= {longest}")],
        "workingNbytes": ["1000*batch"],
    })
}

pub fn json_body(shape: [usize; 2], value: i64) -> String {
    let data = vec![value; shape[0] * shape[1]];
    json!({ "inputs": [{ "name": "ids", "datatype": "INT64", "shape": shape, "data": data }] }).to_string()
}

/// With the length of its JSON.
pub fn binary_body(name: &str, datatype: &str, shape: &[usize], data: &[u8]) -> (Vec<u8>, String) {
    let input =
        json!({ "name": name, "datatype": datatype, "shape": shape, "parameters": { "binary_data_size": data.len() } });
    let json = json!({ "inputs": [input] }).to_string();
    ([json.as_bytes(), data].concat(), json.len().to_string())
}

pub fn raw(shape: [usize; 2], value: i64) -> Vec<u8> {
    value.to_le_bytes().repeat(shape[0] * shape[1])
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn frame(flag: u8, message: &[u8]) -> Bytes {
    [&[flag][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

pub fn framed(message: &impl Message) -> Bytes {
    frame(0, &message.encode_to_vec())
}

#[derive(Clone, Message)]
pub struct InferRequest {
    #[prost(string, tag = 1)]
    pub model_name: String,
    #[prost(string, tag = 2)]
    pub model_version: String,
    #[prost(string, tag = 3)]
    pub id: String,
    #[prost(btree_map = "string, message", tag = 4)]
    pub parameters: BTreeMap<String, Parameter>,
    #[prost(message, repeated, tag = 5)]
    pub inputs: Vec<Input>,
    #[prost(bytes, repeated, tag = 7)]
    pub raw_input_contents: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
pub struct Input {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub datatype: String,
    #[prost(int64, repeated, tag = 3)]
    pub shape: Vec<i64>,
    #[prost(btree_map = "string, message", tag = 4)]
    pub parameters: BTreeMap<String, Parameter>,
    #[prost(message, optional, tag = 5)]
    pub contents: Option<Contents>,
}

#[derive(Clone, Message)]
pub struct Contents {
    #[prost(int64, repeated, tag = 3)]
    pub int64_contents: Vec<i64>,
    #[prost(float, repeated, tag = 6)]
    pub fp32_contents: Vec<f32>,
    #[prost(bytes, repeated, tag = 8)]
    pub bytes_contents: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Parameter {
    #[prost(bool, optional, tag = 1)]
    pub flag: Option<bool>,
    #[prost(int64, optional, tag = 2)]
    pub number: Option<i64>,
    #[prost(string, optional, tag = 3)]
    pub text: Option<String>,
}

#[derive(Message)]
pub struct InferResponse {
    #[prost(string, tag = 3)]
    pub id: String,
    #[prost(btree_map = "string, message", tag = 4)]
    pub parameters: BTreeMap<String, Parameter>,
    #[prost(bytes, repeated, tag = 6)]
    pub raw_output_contents: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct StreamResponse {
    #[prost(string, tag = 1)]
    pub error_message: String,
    #[prost(message, optional, tag = 2)]
    pub infer_response: Option<InferResponse>,
}

/// With raw contents.
pub fn request(id: &str, shape: [usize; 2], value: i64) -> InferRequest {
    let sizes = shape.map(|size| size as i64).into();
    InferRequest {
        model_name: "m".into(),
        id: id.into(),
        inputs: vec![Input { name: "ids".into(), datatype: "INT64".into(), shape: sizes, ..Input::default() }],
        raw_input_contents: vec![raw(shape, value)],
        ..InferRequest::default()
    }
}

/// The frame of one of Triton's answers on a stream.
pub fn answer(id: &str, is_final: bool, output_bytes: usize) -> Bytes {
    let parameters =
        [("triton_final_response".into(), Parameter { flag: Some(is_final), ..Parameter::default() })].into();
    let response = InferResponse { id: id.into(), parameters, raw_output_contents: vec![vec![7; output_bytes]] };
    framed(&StreamResponse { infer_response: Some(response), ..StreamResponse::default() })
}
