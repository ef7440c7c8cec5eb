//! Completes a config that lists no inputs or no outputs, as Triton's ONNX Runtime backend does.

use super::config::{Config, PortConfig, VARIABLE};
use crate::engine::{Dtype, Port, Signature, quoted};

/// What a server has unless `--backend-config` sets another `default-max-batch-size`.
const DEFAULT_MAX_BATCH_SIZE: i64 = 4;

/// A port's sizes as a config states them. Triton takes a port of unknown rank for a scalar.
fn dims_of(port: &Port) -> impl Iterator<Item = i64> {
    port.tensor.iter().flat_map(|tensor| tensor.shape()).map(|size| size.as_int().unwrap_or(VARIABLE))
}

fn can_batch(port: &Port) -> bool {
    dims_of(port).next() == Some(VARIABLE)
}

impl Config {
    /// `declared` is what the file says of its ports, and `analysed` what its graph does. Gives a doubt if Triton may
    /// complete the config in another way, or not at all.
    pub fn complete(
        &mut self,
        declared: &Signature,
        analysed: &Signature,
        has_default: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let is_needed = |port: &&Port| !has_default(&port.name);
        let mut has_batch = declared.inputs.iter().filter(is_needed).all(can_batch);
        let mut unsure = None;
        // Triton sees each output as declared, with what ONNX Runtime's own inference adds, which is less than ours.
        for (stated, found) in declared.outputs.iter().zip(&analysed.outputs) {
            let is_open = stated.tensor.is_none() || can_batch(stated);
            if is_open && can_batch(stated) != can_batch(found) {
                unsure = Some(&stated.name);
            } else {
                has_batch &= can_batch(stated);
            }
        }
        let unsure = unsure.filter(|_| has_batch).map(|name| {
            format!("whether Triton batches the model hangs on what it infers of {}; list the ports", quoted(name))
        });
        has_batch &= unsure.is_none() || analysed.outputs.iter().all(can_batch);
        if has_batch && self.max_batch_size == 0 {
            self.max_batch_size = DEFAULT_MAX_BATCH_SIZE;
        }
        self.has_dynamic_batching |= has_batch && !self.has_sequence_batching;
        let is_sent = |port: &&Port| !self.supplied_inputs.contains(&*port.name);
        if self.inputs.is_empty() {
            self.inputs =
                analysed.inputs.iter().filter(is_needed).filter(is_sent).map(|port| self.implied(port)).collect();
        }
        if self.outputs.is_empty() {
            self.outputs = analysed.outputs.iter().map(|port| self.implied(port)).collect();
        }
        if unsure.is_none() && !has_batch && self.max_batch_size > 0 {
            return Some("Triton does not load the model: it has a max_batch_size, and cannot batch".into());
        }
        unsure
    }

    fn implied(&self, port: &Port) -> PortConfig {
        let is_batched = self.max_batch_size > 0;
        let dims: Vec<_> = dims_of(port).skip(is_batched.into()).collect();
        PortConfig {
            name: port.name.to_string(),
            dtype: port.dtype.unwrap_or(Dtype::Float32),
            // A config has no empty `dims`.
            reshape: (dims.is_empty() && is_batched).then(Vec::new),
            dims: if dims.is_empty() { vec![1] } else { dims },
            is_optional: false,
            is_shape_tensor: false,
            is_ragged: false,
            is_implied: true,
        }
    }
}
