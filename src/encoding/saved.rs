//! Tensors and signatures as they are saved: in the rows of a store, and in the JSON that `--json` prints.

use prost::{DecodeError, Message, Name};
use prost_reflect::{DescriptorPool, DynamicMessage};

use super::json::unknown_name;
use super::pb;
use super::signature::{decode_signature, encode_signature};
use super::spec::{decode_input, encode_spec};
use crate::engine::{Budget, Descriptor, Error, Signature, SignatureSpec, TensorInput};

/// A tensor as a row holds it, with its expressions as text.
pub(crate) struct SavedTensor(pb::TensorSpec);

impl SavedTensor {
    pub(crate) fn of(tensor: &Descriptor) -> Self {
        Self(encode_spec(tensor))
    }

    pub(crate) fn from_row(row: &[u8]) -> Result<Self, DecodeError> {
        pb::TensorSpec::decode(row).map(Self)
    }

    pub(crate) fn to_row(&self) -> Vec<u8> {
        self.0.encode_to_vec()
    }

    pub(crate) fn parse(&self, budget: &Budget) -> Result<TensorInput<'static>, Error> {
        decode_input(&self.0, budget)
    }

    pub(crate) fn descriptor(&self, budget: &Budget) -> Result<Descriptor, Error> {
        self.parse(budget)?.descriptor(budget)
    }
}

/// A signature as a row holds it, with its expressions as text.
pub(crate) struct SavedSignature(pb::Signature);

impl SavedSignature {
    pub(crate) fn of(signature: &Signature) -> Self {
        Self(encode_signature(signature))
    }

    pub(crate) fn from_row(row: &[u8]) -> Result<Self, DecodeError> {
        pb::Signature::decode(row).map(Self)
    }

    pub(crate) fn to_row(&self) -> Vec<u8> {
        self.0.encode_to_vec()
    }

    pub(crate) fn parse(&self, budget: &Budget) -> Result<SignatureSpec<'_>, Error> {
        decode_signature(&self.0, budget)
    }
}

impl From<SavedSignature> for pb::Signature {
    fn from(saved: SavedSignature) -> Self {
        saved.0
    }
}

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
    let json = json.get("signature").unwrap_or(&json);
    let message = DynamicMessage::deserialize(descriptor.clone(), json)
        .map_err(|error| unknown_name(descriptor, json).unwrap_or(error.to_string()))?;
    Ok(message.transcode_to()?)
}
