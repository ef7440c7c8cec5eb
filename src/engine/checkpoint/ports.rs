//! A checkpoint's signature: its ports under transformers' names, its sizes, and their limits.

use super::architecture::{Head, Input};
use super::inputs::port;
use super::network::Network;
use super::sizes::{BATCH, OptionalSizes, PROMPT, SEQ, TARGET, symbol};
use super::style::PastContext;
use crate::engine::error::Result;
use crate::engine::graph::{self, Precision};
use crate::engine::symbolic::Point;
use crate::engine::{
    Budget, Condition, Declaration, Finding, Limit, Overrides, Range, Signature, SignatureSpec, Size, Unchecked,
};

fn required(op: &str, node: &str, condition: Condition) -> Finding {
    Finding { condition, is_required: true, op: op.into(), node: node.into(), line: 0, fails_at: Point::new() }
}

impl Network {
    /// Its sizes with their ranges, in the order of the inputs. Of the optional ones it has only those that apply.
    pub fn symbols(&self, wanted: OptionalSizes) -> Vec<Declaration> {
        let model = &self.architecture;
        let from_one = |max| Range { min: 1, max };
        let seq = match (model.input, model.context) {
            (Input::Audio { .. }, Some(positions)) => Some(Range::only(2 * positions)),
            (Input::Tokens, _) => Some(from_one(None)),
            _ => None,
        };
        let prompt = (wanted.has_prompt && model.encoder.is_empty()).then(|| from_one(None));
        let target = (wanted.has_target && model.is_encoder_decoder()).then(|| from_one(model.target_context));
        let ranges = [(BATCH, Some(from_one(None))), (SEQ, seq), (PROMPT, prompt), (TARGET, target)];
        ranges.into_iter().filter_map(|(name, range)| Some(range?.declaration(name.into()))).collect()
    }

    /// The most tokens that `seq` was made for.
    pub fn context_length(&self) -> Option<i64> {
        self.architecture.context.filter(|_| self.architecture.input == Input::Tokens)
    }

    fn within_context(&self) -> Result<Option<Condition>> {
        self.context_length().map(|tokens| Condition::at_least(&tokens.into(), &symbol(SEQ))).transpose()
    }

    fn findings(&self) -> Result<Vec<Finding>> {
        let model = &self.architecture;
        let mut findings = Vec::new();
        if model.style.past_context == PastContext::Fails {
            findings.extend(self.within_context()?.map(|condition| required("Gather", "positions", condition)));
        }
        // It takes each sequence's last token, which it cannot find in a batch without knowing the padding.
        if matches!(model.head, Head::SequenceClasses(_)) && model.encoder.is_empty() && !self.has_padding_token {
            findings.push(required("Gather", "head.classifier", Condition::is(&symbol(BATCH), 1)?));
        }
        Ok(findings)
    }

    fn past_table(&self) -> Result<Option<Unchecked>> {
        let unless = self.within_context()?.filter(|_| self.architecture.style.past_context == PastContext::MayFail);
        let cause = "positions are counted from the tokens that are not padding";
        Ok(unless.map(|unless| Unchecked { unless, ..Unchecked::new("Gather", "positions", cause) }))
    }

    /// The limits within which it is known to run.
    pub fn limits(&self) -> Result<Vec<Limit>> {
        Ok(self.findings()?.iter().map(Limit::from).chain(self.past_table()?.iter().map(Limit::from)).collect())
    }

    /// `working_nbytes` are what a request adds to the loaded model in its runtime. The signature has the symbols
    /// that the `overrides` are about, and the caller applies those.
    pub fn signature(&self, working_nbytes: Vec<Size>, overrides: &Overrides) -> Result<Signature> {
        let (outputs, peak_nbytes) = Self::with_context(|cx| {
            let trace = self.first_pass(cx, self.dtype, true)?;
            Ok((trace.outputs, graph::peak(cx, &trace.recording.graph(true), Precision::Close)?.sums))
        })?;
        let mut unchecked = Vec::from_iter(self.past_table()?);
        unchecked.extend(self.doubt.iter().map(|doubt| Unchecked::new("", "", doubt)));
        if self.architecture.is_encoder_decoder() && !self.takes_target() {
            let cause = "every sequence must have the same number of end tokens, and at least one";
            unchecked.push(Unchecked::new("Gather", "head.classifier", cause));
        }
        // No port has `prompt`, but `fit` does, so the user may bound it.
        let has_target = self.takes_target() || overrides.mentions(TARGET);
        let spec = SignatureSpec {
            inputs: self.inputs(),
            outputs: outputs.into_iter().map(|(name, dtype, shape)| port(name, dtype, shape)).collect(),
            symbols: self.symbols(OptionalSizes { has_prompt: overrides.mentions(PROMPT), has_target }),
            findings: self.findings()?,
            unchecked,
            peak_nbytes,
            working_nbytes,
            // Every forward pass takes any keyword, and ignores those that it has no use for.
            takes_other_inputs: true,
            ..SignatureSpec::default()
        };
        spec.build(&Budget::default())
    }
}
