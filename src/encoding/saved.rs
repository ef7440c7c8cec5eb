//! Tensors and signatures as they are saved: in the rows of a store, and in the JSON that `--json` prints.

use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage};

use super::pb;
use super::signature::decode_signature;
use crate::engine::{Budget, Signature};

/// Reads a `Signature` in protobuf's JSON, alone or under the key `signature`.
pub(crate) fn signature_from_json(text: &str) -> Result<Signature, String> {
    let stated = parse_json(text).map_err(|error| format!("this is not a signature: {error}"))?;
    let budget = Budget::default();
    decode_signature(&stated, &budget).and_then(|spec| spec.build(&budget)).map_err(|error| error.to_string())
}

/// A key that a signature does not have is refused, so that a slip cannot drop a limit.
fn parse_json(text: &str) -> Result<pb::Signature, Box<dyn std::error::Error>> {
    let json: serde_json::Value = serde_json::from_str(text)?;
    let descriptor = DescriptorPool::decode(super::DESCRIPTORS)?.get_message_by_name(&pb::Signature::full_name());
    let descriptor = descriptor.ok_or("the contract has no Signature")?;
    Ok(DynamicMessage::deserialize(descriptor, json.get("signature").unwrap_or(&json))?.transcode_to()?)
}
