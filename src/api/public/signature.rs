//! What a model takes, gives and needs.

use std::fmt;

use crate::engine::{self, Bounds, Dtype, Error, Quantity, Size};

/// A model's inputs and outputs, and the conditions on their sizes. Threads may share it.
pub struct Signature(pub(super) engine::Signature);

/// An input or an output.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Port<'a> {
    /// The name that requests use.
    pub name: &'a str,
    /// Absent if it takes any value at all.
    pub dtype: Option<Dtype>,
    /// Absent if it takes any shape.
    pub shape: Option<&'a [Size]>,
    /// Whether a request may leave it out.
    pub is_optional: bool,
    /// The range of an integer input's elements, such as the rows of the table that it indexes.
    pub values: Bounds,
}

/// A condition that the model's graph turned out to need. It is stated for the sizes that meet all before it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding<'a> {
    /// A Python expression, such as `past + seq <= 1024`.
    pub condition: String,
    /// If so, the model fails where it is false. If not, it was assumed, and nothing is promised there.
    pub is_required: bool,
    /// The op that needs it.
    pub op: &'a str,
    /// That op's node.
    pub node: &'a str,
}

fn port(port: &engine::Port) -> Port<'_> {
    Port {
        name: &port.name,
        dtype: port.dtype,
        shape: port.tensor.as_ref().map(|tensor| tensor.shape()),
        is_optional: port.is_optional,
        values: Bounds { lower: port.values.min, upper: port.values.max },
    }
}

impl Signature {
    /// The inputs, in the model's order.
    pub fn inputs(&self) -> impl Iterator<Item = Port<'_>> {
        self.0.inputs.iter().map(port)
    }

    /// The outputs, in the model's order.
    pub fn outputs(&self) -> impl Iterator<Item = Port<'_>> {
        self.0.outputs.iter().map(port)
    }

    /// Each symbol with its stated range, which constraints and findings may narrow.
    pub fn symbols(&self) -> impl Iterator<Item = (&str, Bounds)> {
        self.0.scope.iter().map(|(name, range)| (&**name, Bounds { lower: Some(range.min), upper: range.max }))
    }

    /// The conditions that the file or its reader stated, as Python expressions.
    pub fn constraints(&self) -> impl Iterator<Item = &str> {
        self.0.constraints.iter().map(|constraint| constraint.text.as_str())
    }

    /// The conditions that the analysis found.
    pub fn findings(&self) -> impl Iterator<Item = Finding<'_>> {
        self.0.findings.iter().map(|finding| Finding {
            condition: finding.condition.to_string(),
            is_required: finding.is_required,
            op: &finding.op,
            node: &finding.node,
        })
    }

    /// What the analysis could not check, as people read it. A request is proved to run only if it settles each.
    pub fn unchecked(&self) -> impl Iterator<Item = String> {
        self.0.unchecked.iter().map(ToString::to_string)
    }

    /// The most bytes of activations that are live at once, with bounds over every size at which the model runs.
    pub fn peak_nbytes(&self) -> Result<Quantity, Error> {
        self.0.peak_quantity()
    }
}

impl fmt::Debug for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signature")
            .field("inputs", &Vec::from_iter(self.inputs()))
            .field("outputs", &Vec::from_iter(self.outputs()))
            .finish_non_exhaustive()
    }
}
