//! `Evaluate`.

use prost::Message;

use super::question::Question;
use super::session::Session;
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::{Declarations, Error, Evaluation, Prover, Quantity, RunOptions, Value, evaluate, quoted};
use crate::store::StoredNames;
use crate::wire::pb::{self, value::Kind};
use crate::wire::{self, Failure, encode_truth};

impl Question for pb::EvaluateRequest {
    type Answer = pb::EvaluateResponse;

    fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
        self.inputs.values().for_each(|tensor| tensor.stored_names(names));
    }

    fn answer(&self, session: &mut Session) -> Result<pb::EvaluateResponse, Failure> {
        let mut shared = Declarations::default();
        session.budget.charge((4 * (self.symbols.len() + self.bindings.len())) as u64)?;
        wire::decode_declarations(&self.symbols)?.iter().try_for_each(|symbol| shared.declare(symbol))?;
        self.bindings.iter().try_for_each(|(name, value)| shared.bind(&name.as_str().into(), *value))?;
        if self.inputs.len() > MAX_SYMBOLS {
            return Err(Error::limit("inputs to a program", MAX_SYMBOLS).subject("inputs").into());
        }
        let inputs = self.inputs.iter().map(|(name, tensor)| {
            let source = session.source(tensor).map_err(|failure| {
                let mut failure = failure.within(format_args!("input {}", quoted(name)));
                // A stored name that is at fault stays the subject.
                if !matches!(tensor.source, Some(pb::tensor_ref::Source::Name(_))) {
                    failure.0.subject.clone_from(name);
                }
                failure
            });
            Ok((name.as_str(), source?))
        });
        let inputs = inputs.collect::<Result<_, Failure>>()?;
        let constants: Vec<_> = self.constants.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        let options = RunOptions {
            constants: &constants,
            constraints: &self.constraints,
            finds_conditions: self.find_conditions,
            traces: self.trace,
            observer: session.observer(),
        };
        let Evaluation { scope, facts, value, steps, peak, findings } =
            evaluate(&self.program, inputs, shared, options, &session.budget)?;

        let mut response =
            pb::EvaluateResponse { peak_nbytes: peak.as_ref().map(wire::encode_quantity), ..Default::default() };
        match value {
            Ok(Value::None) => {}
            Ok(value) => {
                let prover = Prover { scope: &scope, facts: Some(&facts), budget: &session.budget };
                response.values = session.values([&value], prover)?;
                response.is_tuple = matches!(value, Value::Tuple(_));
            }
            // With no steps left, the trace could not be paid for.
            Err(error) if self.return_partial && !session.budget.is_spent() => {
                let detail = *Failure::from(error).0;
                session.reserve(detail.encoded_len() as u64)?;
                response.error = Some(detail);
            }
            Err(error) => return Err(error.into()),
        }
        for finding in &findings {
            session.reserve_parts(finding.condition.complexity() + 8 * finding.fails_at.len() as u64)?;
            response.findings.push(wire::encode_finding(finding));
        }
        for step in steps {
            let prover = Prover::over(&step.scope, &session.budget);
            response.steps.push(pb::Step {
                op: step.op.to_owned(),
                line: step.position.0.cast_signed(),
                column: step.position.1.cast_signed(),
                inputs: session.values(&step.arguments, prover)?,
                outputs: session.values([&step.result], prover)?,
                copies: encode_truth(step.copies),
            });
        }
        Ok(response)
    }
}

impl Session<'_> {
    /// One entry for each value, or for each item of a tuple. What `Value` has no kind for keeps its place, unset.
    fn values<'v>(&self, values: impl IntoIterator<Item = &'v Value>, prover: Prover) -> Result<Vec<pb::Value>, Error> {
        let mut encoded = Vec::new();
        let mut encode = |leaf: &Value| {
            if !matches!(leaf, Value::Tensor(_)) {
                self.reserve_parts(leaf.complexity())?;
            }
            let kind = match leaf {
                Value::Tensor(tensor) => Some(Kind::Tensor(self.spec(tensor, prover.scope)?)),
                Value::Int(size) => Some(Kind::Integer(wire::encode_quantity(&Quantity::of(prover, size.clone())?))),
                Value::Truth(condition) => Some(Kind::Truth(encode_truth(prover.truth(condition)?))),
                Value::Float(_) => leaf.read().ok().map(Kind::Real),
                Value::Dtype(dtype) => Some(Kind::Dtype(wire::encode_dtype(*dtype))),
                _ => None,
            };
            let aliases_input = if let Value::Tensor(tensor) = leaf { encode_truth(tensor.aliases_input) } else { 0 };
            encoded.push(pb::Value { kind, aliases_input });
            Ok(())
        };
        values.into_iter().try_for_each(|value| value.visit_leaves(&mut encode)).map(|()| encoded)
    }
}
