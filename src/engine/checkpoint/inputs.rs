//! A checkpoint's inputs under transformers' names, each with what else its forward pass takes for it.

use super::architecture::{Head, Input};
use super::network::Network;
use super::sizes::{BATCH, SEQ, TARGET, symbol};
use super::style::{PastContext, Rotation, Scores, Table};
use crate::engine::{Dtype, Leeway, PortForm, PortSpec, Size, TensorInput, ValueRange};

type Port = PortSpec<'static>;

pub(super) fn port(name: &str, dtype: Dtype, shape: Vec<Size>) -> Port {
    PortSpec::new(name.into(), PortForm::Ranked(TensorInput::shaped(dtype, shape)))
}

fn with(leeway: Leeway, port: Port) -> Port {
    PortSpec { leeway: Some(Box::new(leeway)), ..port }
}

fn optional(port: Port) -> Port {
    PortSpec { is_optional: true, ..port }
}

/// An integer for each token, of any value.
fn integers(name: &str, length: &str) -> Port {
    port(name, Dtype::Int64, vec![symbol(BATCH), symbol(length)])
}

/// An integer for each token, which is less than `count` if that is positive.
fn indices(name: &str, length: &str, count: i64) -> Port {
    PortSpec { values: ValueRange { min: Some(0), max: (count > 0).then_some(count - 1) }, ..integers(name, length) }
}

/// A table's lookup takes int32 too, and no third type.
fn looked_up() -> Leeway {
    Leeway { other_dtypes: vec![Dtype::Int32], ..Leeway::default() }
}

/// What the lookup gives is added to the tokens' embeddings.
fn added() -> Leeway {
    Leeway { may_broadcast: true, ..looked_up() }
}

/// For an input that some families convert, cut to size or ignore.
fn unrefused(leeway: Leeway) -> Leeway {
    Leeway { is_dtype_assumed: true, is_shape_assumed: true, ..leeway }
}

fn replaceable(stand_ins: &[&str], leeway: Leeway) -> Leeway {
    Leeway { stand_ins: stand_ins.iter().map(|&name| name.into()).collect(), ..leeway }
}

/// Most models run on other values too, and on a mask of any shape that hides nothing.
fn mask(name: &str, length: &str) -> Port {
    let other_dtypes = vec![Dtype::Bool, Dtype::Uint8, Dtype::Int32, Dtype::Float32];
    let port = PortSpec { is_range_assumed: true, ..indices(name, length, 2) };
    with(unrefused(Leeway { other_dtypes, ..Leeway::default() }), optional(port))
}

impl Network {
    pub(super) fn inputs(&self) -> Vec<Port> {
        let model = &self.architecture;
        let batch = symbol(BATCH);
        let mut inputs = match model.input {
            Input::Image { channels, size, .. } => {
                // The model converts them to its own type.
                let other_dtypes = vec![Dtype::Float16, Dtype::Bfloat16, Dtype::Uint8];
                let leeway = Leeway { other_dtypes, is_dtype_assumed: true, ..Leeway::default() };
                let shape = vec![batch, channels.into(), size[0].into(), size[1].into()];
                vec![with(leeway, port("pixel_values", Dtype::Float32, shape))]
            }
            Input::Audio { bins } => {
                let shape = vec![batch, bins.into(), (2 * model.context.unwrap_or(0)).into()];
                let leeway = replaceable(&["encoder_outputs"], Leeway::default());
                let unused = PortSpec { values: ValueRange::default(), ..mask("attention_mask", SEQ) };
                vec![with(leeway, port("input_features", self.dtype, shape)), unused]
            }
            Input::Tokens => {
                let stand_ins: &[_] =
                    if model.is_encoder_decoder() { &["inputs_embeds", "encoder_outputs"] } else { &["inputs_embeds"] };
                vec![self.ids("input_ids", SEQ, stand_ins), mask("attention_mask", SEQ)]
            }
        };
        if model.token_types > 0 {
            inputs.push(with(added(), optional(indices("token_type_ids", SEQ, model.token_types))));
        } else if model.style.scores == Scores::Disentangled {
            // DeBERTa's tokenizer gives them, and the model ignores them.
            inputs.push(with(unrefused(looked_up()), optional(integers("token_type_ids", SEQ))));
        }
        inputs.extend(self.positions());
        if self.takes_target() {
            // `generate` starts without them, and BART's own stacks make them from the source.
            let is_optional = model.head == Head::NextToken || model.style.table == Table::Learned(2);
            inputs.push(PortSpec { is_optional, ..self.ids("decoder_input_ids", TARGET, &["decoder_inputs_embeds"]) });
            inputs.push(mask("decoder_attention_mask", TARGET));
        }
        inputs
    }

    fn ids(&self, name: &str, length: &str, stand_ins: &[&str]) -> Port {
        let model = &self.architecture;
        // The tokens that stand for an image may lie past the vocabulary.
        let port = PortSpec { is_range_assumed: model.is_multimodal, ..indices(name, length, model.vocabulary) };
        with(replaceable(stand_ins, looked_up()), port)
    }

    /// Absent if the model has no use for the request's positions.
    fn positions(&self) -> Option<Port> {
        const NAME: &str = "position_ids";
        let model = &self.architecture;
        let style = model.style;
        let has_positions = style.table != Table::Absent || style.rotation != Rotation::Absent;
        if model.input != Input::Tokens || model.is_encoder_decoder() || !has_positions {
            return None;
        }
        let context = model.context.unwrap_or(0);
        let (port, leeway) = match style.table {
            Table::Learned(0) | Table::AfterPadding => (indices(NAME, SEQ, context + model.position_offset), added()),
            Table::Absent if style.past_context == PastContext::Runs => (integers(NAME, SEQ), unrefused(looked_up())),
            // These add an offset or index from the end, so some negative positions run.
            _ => (PortSpec { is_range_assumed: true, ..indices(NAME, SEQ, context) }, unrefused(looked_up())),
        };
        Some(with(Leeway { waives_findings: style.past_context == PastContext::Fails, ..leeway }, optional(port)))
    }
}
