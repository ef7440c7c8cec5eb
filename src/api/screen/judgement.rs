//! What one signature says of one request.

use std::collections::BTreeMap;

use super::accepted::{Accepted, Doubt, DoubtKind};
use crate::engine::{Budget, Error, GivenInput, InputCheck, Signature, ValueRange};
use crate::formats::Request;

pub(super) fn judge(signature: &Signature, request: &Request, budget: &Budget) -> Result<Accepted, Error> {
    let mut inputs = Vec::with_capacity(request.inputs.len());
    for input in &request.inputs {
        let (min, max) = input.range.unzip();
        let dtype = Some(input.datatype.parse()?);
        inputs.push(GivenInput { name: &input.name, dtype, shape: &input.shape, values: ValueRange { min, max } });
    }
    let check = InputCheck {
        inputs,
        bindings: &BTreeMap::new(),
        outputs: &request.outputs,
        max_output_nbytes: None,
        max_peak_nbytes: None,
        max_working_nbytes: None,
    };
    let checked = signature.check(&check, budget)?;
    let doubt = if !checked.unchecked.is_empty() {
        Some(Doubt { kind: DoubtKind::Model, cause: checked.unchecked.join("; ").into() })
    } else if !checked.unchecked_values.is_empty() {
        let inputs = checked.unchecked_values.join(", ");
        let cause = format!("the values of {inputs} matter, and are not in the request");
        Some(Doubt { kind: DoubtKind::Values, cause: cause.into() })
    } else {
        None
    };
    let working_nbytes = checked.working_nbytes.and_then(|nbytes| nbytes.bounds.upper?.try_into().ok());
    Ok(Accepted { doubt, working_nbytes, share_nbytes: working_nbytes })
}
