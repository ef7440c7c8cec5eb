//! What Triton's ONNX Runtime backend asks of a config before it loads a model, beyond that it agrees with the file.

use super::config::{Config, PortConfig, VARIABLE};
use super::join::paired;
use crate::engine::{Port, Signature, Size, quoted};

impl Config {
    /// Why the model may not run as the analysis of its file says.
    pub fn doubt_about_loading(&self, in_file: &Signature) -> Option<String> {
        if self.backends.iter().any(|backend| backend == "openvino") {
            return Some("OpenVINO runs the model, and the analysis is of what ONNX Runtime requires".into());
        }
        let sides = [(&self.inputs, &in_file.inputs, false), (&self.outputs, &in_file.outputs, true)];
        sides.into_iter().find_map(|(ports, in_file, is_output)| {
            // Ports that do not pair up are an error of the join.
            let pairs = paired(ports, in_file, "port").unwrap_or_default();
            pairs.into_iter().filter(|(port, _)| !port.is_implied).find_map(|(port, in_file)| {
                let fault = self.fault(port, in_file, is_output)?;
                Some(format!("Triton does not load the model: {} {fault}", quoted(&port.name)))
            })
        })
    }

    fn fault(&self, port: &PortConfig, in_file: &Port, is_output: bool) -> Option<&'static str> {
        let is_batched = self.max_batch_size > 0;
        if port.dims.is_empty() || (port.model_dims().is_empty() && !is_batched) {
            return Some("has no dimensions; a scalar has dims: [1] and no reshape");
        }
        if port.is_optional && (is_batched || port.is_ragged) {
            return Some("is optional, which the ONNX Runtime backend does not allow with batching");
        }
        // ONNX Runtime may not infer as much, so only what the file declares is sure.
        if in_file.is_inferred || self.scattered_outputs.contains_key(&port.name) {
            return None;
        }
        let Some(sizes) = in_file.tensor.as_ref().map(|tensor| tensor.shape()) else {
            return (!is_output && !port.is_scalar()).then_some("has no shape in the file, and is taken for a scalar");
        };
        let varies = |size: &Size| size.as_int().is_none();
        if port.is_ragged {
            return (sizes.len() != 1 || !varies(&sizes[0]))
                .then_some("is ragged, so the file must give it one size that varies");
        }
        let batch = self.batches(port).then_some(VARIABLE);
        batch.iter().chain(port.model_dims()).zip(sizes).find_map(|(&dim, size)| match (dim, varies(size)) {
            (VARIABLE, false) => Some("has a size that varies in the config, and is fixed in the file"),
            (0.., true) if is_output => Some("has a size that is fixed in the config, and varies in the file"),
            _ => None,
        })
    }
}
