//! A model whose file is ONNX: its graph is analysed at the sizes that its config allows.

use std::path::Path;

use super::config::Config;
use crate::engine::Unchecked;
use crate::formats::error::{Error, in_file, invalid};
use crate::formats::files::open;
use crate::formats::limits::Limits;
use crate::formats::model::Model;
use crate::formats::onnx;

/// It completes the config.
pub(super) fn read(file: &Path, config: &mut Config, config_path: &Path, limits: &Limits) -> Result<Model, Error> {
    let analyse = |limits: &Limits| {
        in_file(file, || open(file).and_then(|(opened, length)| onnx::read(opened, length, file.parent(), limits)))
    };
    // The user's inputs mend the file's labels before the config is compared with them.
    let alone = analyse(&Limits { inputs: limits.inputs.clone(), ..Limits::default() })?;
    let Some(signature) = &alone.signature else { return Ok(alone) };
    let mut doubts = Vec::new();
    if config.inputs.is_empty() || config.outputs.is_empty() {
        let declared = in_file(file, || onnx::declared_ports(file))?;
        doubts.extend(config.complete(&declared, signature, |name| alone.tensors.contains_key(name)));
    }
    let mut joined = in_file(config_path, || config.limits(signature))?;
    joined.symbols.extend(limits.symbols.iter().cloned());
    joined.constraints.extend(limits.constraints.iter().cloned());
    joined.inputs.splice(..0, limits.inputs.iter().cloned());
    let mut model = analyse(&joined)?;
    let Some(analysed) = &model.signature else { return Ok(model) };
    if let (None, Some(failure)) = (&alone.analysis_failure, &model.analysis_failure) {
        return in_file(config_path, || {
            invalid(format!("the ONNX file does not run at the config's sizes: {failure}"))
        });
    }
    doubts.extend(config.doubt_about_loading(signature));
    let doubts = doubts.into_iter().map(|cause| Unchecked::new("", "", cause));
    model.signature = Some(in_file(config_path, || config.served(analysed, doubts.collect()))?);
    Ok(model)
}
