//! A session's questions about signatures.

use std::sync::Arc;

use smallvec::smallvec;

use super::check::{CHECK_OP, CheckReport};
use super::error::Error;
use super::session::Session;
use super::stated::SignatureRef;
use crate::engine::limits::MAX_RANK;
use crate::engine::{self, Context, Descriptor, GivenInput, InputCheck, Scope, Signature, Size, Value, run_observed};

/// The profiler looks among this many ports for the dtype of an input that has none.
const PORTS_SEARCHED: usize = 256;
/// About what one binding takes in an answer, beside its name.
const BINDING_BYTES: usize = 64;

impl Session<'_> {
    pub(crate) fn signature(&self, signature: SignatureRef) -> Result<Arc<Signature>, Error> {
        match signature {
            SignatureRef::Stored(name) => self.stored_signature(name),
            SignatureRef::Fields(fields) => Ok(Arc::new(fields.parse(&self.budget)?.build(&self.budget)?)),
        }
    }

    pub(crate) fn check_inputs(&self, signature: &Signature, request: &InputCheck) -> Result<CheckReport, Error> {
        let mut cx = Context::over(Scope::new(), &self.budget);
        let arguments = || smallvec![Value::flat(request.inputs.iter().map(|input| observed(signature, input)))];
        Ok(run_observed(&mut cx, self.observer(), CHECK_OP, arguments, |_| self.checked(signature, request))?)
    }

    fn checked(&self, signature: &Signature, request: &InputCheck) -> Result<CheckReport, engine::Error> {
        let checked = signature.check(request, &self.budget)?;
        for output in &checked.outputs {
            self.reserve(output.name.len() as u64)?;
            self.reserve_tensor(&output.tensor)?;
        }
        let binding_bytes: usize = checked.scope.keys().map(|name| BINDING_BYTES + name.len()).sum();
        let text_bytes: usize = checked.unchecked.iter().chain(&checked.unchecked_values).map(String::len).sum();
        self.reserve((binding_bytes + text_bytes) as u64)?;
        Ok(checked.into())
    }
}

/// An input for the profiler: a tensor if it makes one, else its sizes.
fn observed(signature: &Signature, input: &GivenInput) -> Value {
    let port_dtype = || signature.inputs.iter().take(PORTS_SEARCHED).find(|port| port.name == input.name)?.dtype;
    if let Some(dtype) = input.dtype.or_else(port_dtype)
        && let Ok(descriptor) = Descriptor::new(dtype, input.shape)
    {
        return descriptor.tensor.into();
    }
    Value::flat(input.shape.iter().take(MAX_RANK).map(|&size| Size::from(size)))
}
