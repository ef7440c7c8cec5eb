//! From the last hidden states to a model's outputs, and from logits to the next token.

use super::modules::F32;
use super::run::Run;
use super::tape::{Tensor, shape};
use crate::engine::Dtype;
use crate::engine::checkpoint::architecture::{Head, Input};
use crate::engine::checkpoint::style::{Norm, Scores, Table, Wiring};

impl Run<'_> {
    /// The outputs, under transformers' names.
    pub fn head(&mut self, hidden: &Tensor) -> Vec<(&'static str, Tensor)> {
        self.tape.enter("head.".into());
        let model = self.model;
        let is_decoder = model.encoder.is_empty();
        // Of the encoders of text, only ModernBERT has its norms first. It has one more block before every head.
        let is_modern =
            model.decoder.is_empty() && model.input == Input::Tokens && self.style.wiring != Wiring::AfterSum;
        let transformed = |run: &mut Self, x: &Tensor| if is_modern { run.transform(x, x.width()) } else { x.clone() };
        let first_token = hidden.view(&shape![self.batch, hidden.width()]);
        match model.head {
            Head::Absent => {
                let pooled = self.style.has_pooler.then(|| ("pooler_output", self.pool(&first_token)));
                [("last_hidden_state", hidden.clone())].into_iter().chain(pooled).collect()
            }
            // `generate` asks a decoder for the last position alone.
            Head::NextToken if is_decoder => vec![("logits", self.logits(&hidden.one_token()))],
            Head::NextToken => vec![("logits", self.logits(hidden))],
            Head::MaskedTokens => {
                // BERT and its kin hold the head's bias twice, and tie the two along with the embeddings.
                let has_two_biases = self.style.has_pooler || self.style.scores == Scores::Disentangled;
                self.vector(if has_two_biases && !model.is_tied { model.vocabulary } else { 0 });
                let input = self.transform(hidden, model.embedding);
                vec![("logits", self.logits(&input))]
            }
            Head::SequenceClasses(labels) if is_decoder => {
                let each = self.classify(hidden, labels, false);
                vec![("logits", each.make("Gather", each.dtype, &shape![self.batch, labels]))]
            }
            Head::SequenceClasses(labels) => {
                let is_pooled = !is_modern && model.input == Input::Tokens;
                let input = if is_pooled { self.pool(&first_token) } else { transformed(self, &first_token) };
                vec![("logits", self.classify(&input, labels, true))]
            }
            Head::TokenClasses(labels) => {
                let input = transformed(self, hidden);
                vec![("logits", self.classify(&input, labels, true))]
            }
            Head::Span => {
                let input = transformed(self, hidden);
                let both = self.classify(&input, 2, true);
                let one = |name| (name, both.make("Split", both.dtype, &shape![self.batch, hidden.tokens()]));
                vec![one("start_logits"), one("end_logits")]
            }
        }
    }

    fn pool(&mut self, first_token: &Tensor) -> Tensor {
        self.linear(first_token, "pooler", first_token.width(), true).then("Tanh")
    }

    fn transform(&mut self, x: &Tensor, width: i64) -> Tensor {
        let mut inner = self.linear(x, "transform", width, self.style.norm == Norm::Layer);
        inner = self.activate(&inner);
        self.norm(&inner, "norm")
    }

    fn classify(&mut self, x: &Tensor, labels: i64, has_bias: bool) -> Tensor {
        self.table("the classifier", [labels, x.width()]);
        self.vector(if has_bias { labels } else { 0 });
        self.tape.module("Linear", "classifier", &[x], x.dtype, &x.shape_with(labels))
    }

    pub fn logits(&mut self, x: &Tensor) -> Tensor {
        let model = self.model;
        self.parameter(x.dtype, &[if model.is_tied { 0 } else { model.vocabulary }, x.width()]);
        self.vector(if model.biases.head { model.vocabulary } else { 0 });
        let logits = self.tape.module("Linear", "logits", &[x], x.dtype, &x.shape_with(model.vocabulary));
        if model.decoder.iter().all(|layer| layer.attention.is_none() && layer.mlp == 0) && model.encoder.is_empty() {
            // Mamba gives them in float32.
            logits.to(F32)
        } else if model.is_encoder_decoder() && self.style.table == Table::Learned(2) {
            // BART's bias is a buffer, which it adds afterwards.
            logits.then("Add")
        } else {
            logits
        }
    }

    /// One float32 score for each token of the vocabulary, as `generate` holds them.
    pub fn token_scores(&self) -> Tensor {
        self.tape.op("Cast", &[], F32, &shape![self.batch, self.model.vocabulary])
    }

    /// Chooses the next token. `previous` are the last step's logits and scores, which their variables still hold.
    pub fn choose_token(&self, mut previous: Vec<Tensor>) {
        let _logits = self.token_scores();
        previous.pop();
        // A processor reads the last one's result, copies it, and gives another. It may also hold every token's id.
        let _ids = self.tape.op("Range", &[], Dtype::Int64, &shape![2_i64, self.model.vocabulary]);
        let processed = self.token_scores();
        let _next = processed.map("Clone").then("Where");
    }
}
