//! `Evaluate`.

use prost::Message;

use super::{Ask, Session};
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::{Declarations, Error, Evaluation, Prover, Quantity, Scope, Value, evaluate, quoted};
use crate::store::Wanted;
use crate::wire::pb::{self, value::Kind};
use crate::wire::{self, Failure, encode_truth};

impl Ask for pb::EvaluateRequest {
    type Answer = pb::EvaluateResponse;

    fn wanted<'a>(&'a self, wanted: &mut Wanted<'a>) {
        self.inputs.values().for_each(|tensor| tensor.wanted(wanted));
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
            let source = session.source(tensor).map_err(|mut failure| {
                failure.0.message = format!("input {}: {}", quoted(name), failure.0.message);
                // A stored name that is at fault stays the subject.
                if !matches!(tensor.source, Some(pb::tensor_ref::Source::Name(_))) {
                    failure.0.subject.clone_from(name);
                }
                failure
            });
            Ok((name.as_str(), source?))
        });
        let inputs = inputs.collect::<Result<_, Failure>>()?;
        let Evaluation { scope, value, steps } =
            evaluate(&self.program, inputs, shared, self.trace, &session.budget, session.observer())?;

        let mut response = pb::EvaluateResponse::default();
        match value {
            Ok(Value::None) => {}
            Ok(value) => response.values = session.values([&value], &scope)?,
            // With no steps left, the trace could not be paid for.
            Err(error) if self.return_partial && !session.budget.is_spent() => {
                let detail = *Failure::from(error).0;
                session.reserve(detail.encoded_len() as u64)?;
                response.error = Some(detail);
            }
            Err(error) => return Err(error.into()),
        }
        for step in steps {
            response.steps.push(pb::Step {
                op: step.op.to_owned(),
                line: step.position.0.cast_signed(),
                column: step.position.1.cast_signed(),
                inputs: session.values(&step.arguments, &scope)?,
                outputs: session.values([&step.result], &scope)?,
                copies: encode_truth(step.copies),
            });
        }
        Ok(response)
    }
}

impl Session<'_> {
    /// One entry for each value, or for each item of a tuple. What `Value` has no kind for keeps its place, unset.
    fn values<'v>(&self, values: impl IntoIterator<Item = &'v Value>, scope: &Scope) -> Result<Vec<pb::Value>, Error> {
        let (prover, mut encoded) = (Prover { scope, budget: &self.budget }, Vec::new());
        let mut encode = |leaf: &Value| {
            if !matches!(leaf, Value::Tensor(_)) {
                self.reserve_parts(leaf.parts())?;
            }
            let kind = match leaf {
                Value::Tensor(tensor) => Some(Kind::Tensor(self.spec(tensor, scope)?)),
                Value::Int(size) => Some(Kind::Integer(wire::encode_quantity(&Quantity::of(prover, size.clone())?))),
                Value::Truth(condition) => Some(Kind::Truth(encode_truth(prover.truth(condition)?))),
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
