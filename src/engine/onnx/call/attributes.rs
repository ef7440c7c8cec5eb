//! Reads a node's attributes. An attribute of the wrong kind makes the node fail.

use super::{Call, Step, fail, needed};
use crate::engine::onnx::model::{Attribute, Graph, dtype_of};
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dtype, resolve_dim};

impl<'m> Call<'_, 'm> {
    /// An attribute of the node. Inside a function, a reference is resolved to the caller's attribute.
    pub fn attribute(&self, name: &str) -> Option<&'m Attribute<'m>> {
        match &self.node.attributes.iter().find(|(other, _)| *other == name)?.1 {
            Attribute::Reference(name) => {
                self.state.frame.arguments.iter().find(|(other, _)| other == name).map(|(_, value)| *value)
            }
            value => Some(value),
        }
    }

    /// An attribute that, if it is there, must be of the kind that `read` accepts.
    fn typed<T>(&self, name: &str, kind: &str, read: impl FnOnce(&'m Attribute<'m>) -> Option<T>) -> Step<Option<T>> {
        let Some(attribute) = self.attribute(name) else { return Ok(None) };
        match read(attribute) {
            Some(value) => Ok(Some(value)),
            None => fail(format!("its attribute {name} is not {kind}")),
        }
    }

    pub fn int(&self, name: &str) -> Step<Option<i64>> {
        self.typed(name, "an integer", |value| if let Attribute::Int(value) = value { Some(*value) } else { None })
    }

    pub fn int_or(&self, name: &str, default: i64) -> Step<i64> {
        Ok(self.int(name)?.unwrap_or(default))
    }

    pub fn flag(&self, name: &str) -> Step<bool> {
        Ok(self.int_or(name, 0)? != 0)
    }

    /// An attribute that must be there, and be 1 or more.
    pub fn positive(&self, name: &str) -> Step<Size> {
        match needed(name, self.int(name)?)? {
            value @ 1.. => Ok(value.into()),
            value => fail(format!("its attribute {name} is {value}, but must be 1 or more")),
        }
    }

    pub fn ints(&self, name: &str) -> Step<Option<&'m [i64]>> {
        self.typed(name, "a list of integers", |value| match value {
            Attribute::Ints(integers) => Some(&integers[..]),
            _ => None,
        })
    }

    pub fn text_or(&self, name: &str, default: &'static str) -> Step<&'m str> {
        let text = self.typed(name, "text", |value| match value {
            Attribute::Text(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        })?;
        Ok(text.unwrap_or(default))
    }

    pub fn graph(&self, name: &str) -> Step<&'m Graph<'m>> {
        let graph = |value: &'m Attribute<'m>| if let Attribute::Graph(graph) = value { Some(&**graph) } else { None };
        needed(name, self.typed(name, "a graph", graph)?)
    }

    /// The dtype that an attribute names. The code 0 counts as no attribute.
    pub fn dtype(&self, name: &str) -> Step<Option<Dtype>> {
        let code = self.int_or(name, 0)?;
        if code == 0 {
            return Ok(None);
        }
        match dtype_of(code) {
            Some(dtype) => Ok(Some(dtype)),
            None => fail(format!("its attribute {name} is {code}, which is no data type")),
        }
    }

    /// The attribute `axis`, as an index below `rank`.
    pub fn axis_or(&self, default: i64, rank: usize) -> Step<usize> {
        Ok(resolve_dim(self.int_or("axis", default)?, rank)?)
    }
}
