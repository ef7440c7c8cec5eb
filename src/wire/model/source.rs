//! `ModelSource` and `ModelOrigin`.

use crate::api::Origin;
use crate::encoding::pb::{self, model_source::Source};
use crate::encoding::spec::decode_declarations;
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::{Error, Overrides};

/// Bytes of an address. A signed link takes a few thousand.
const MAX_URI_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) enum ModelSource<'a> {
    Stored(&'a str),
    Uri(&'a str),
    /// The bytes of one file, which came in the request.
    File {
        name: &'static str,
        bytes: &'a [u8],
    },
}

/// `field` is the name of the source in its request.
pub(crate) fn decode_source<'a>(
    model: Option<&'a pb::ModelSource>,
    field: &str,
) -> Result<(ModelSource<'a>, Overrides), Error> {
    let Some(model @ pb::ModelSource { source: Some(source), .. }) = model else {
        let example = r#"{"uri": "hf://distilbert/distilgpt2"}"#;
        let message = format!("{field} is missing; give its name, uri, onnx or config_json, as in {example}");
        return Err(Error::field(field, message));
    };
    let source = match source {
        Source::Name(name) => ModelSource::Stored(name),
        Source::Uri(uri) if uri.len() > MAX_URI_BYTES => {
            return Err(Error::limit("bytes of a uri", MAX_URI_BYTES).subject(field));
        }
        Source::Uri(uri) if uri.trim().is_empty() => return Err(Error::field(field, "the uri is empty")),
        Source::Uri(uri) => ModelSource::Uri(uri.trim()),
        Source::Onnx(bytes) => ModelSource::File { name: "model.onnx", bytes },
        Source::ConfigJson(text) => ModelSource::File { name: "config.json", bytes: text.as_bytes() },
    };
    if model.constraints.len().max(model.inputs.len()) > MAX_SYMBOLS {
        return Err(Error::limit("constraints or inputs of one source", MAX_SYMBOLS).subject(field));
    }
    let symbols = decode_declarations(&model.symbols)?;
    let overrides = Overrides { symbols, constraints: model.constraints.clone(), ..Overrides::default() };
    Ok((source, overrides.with_inputs(&Vec::from_iter(model.inputs.clone()))?))
}

pub(crate) fn encode_origin(origin: &Origin) -> pb::ModelOrigin {
    let Origin { uri, commit, digest } = origin.clone();
    pb::ModelOrigin { uri, commit, digest }
}
