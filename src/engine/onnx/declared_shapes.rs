//! The shapes that a graph declares for its inner values.
//!
//! The runtime plans its buffers by them: it gives one buffer to values that are declared alike, and fails if they then
//! differ. So a request is proved only at sizes where the declarations are true.

use foldhash::{HashMap, HashSet};

use super::model::{Declared, Dimension, Graph, Type, ValueId};
use super::state::State;
use super::unchecked;
use super::value::{Tensor, Value};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::signature::Unchecked;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dims;

pub(super) const RESTS_ON_A_DECLARATION: &str = "it rests on a shape that the file declares, which may be stale";
const STALE: &str = "the file declares another shape for a value, and the runtime plans its buffers by that";

/// The condition that a shape has the declared rank, and each size that is declared as a number.
pub(super) fn has_declared_numbers(shape: &[Size], dims: &[Dimension]) -> Result<Condition> {
    let numbers = shape.iter().zip(dims).filter_map(|(size, dim)| Some((size, dim.value.filter(|&value| value >= 0)?)));
    Ok(Condition::try_all(numbers.map(|(size, number)| Condition::is(size, number)))?
        .and((shape.len() == dims.len()).into()))
}

/// The declarations of one graph, during one run of it.
pub(super) struct DeclaredShapes<'m> {
    /// Each value's declared type, and whether the runtime plans buffers by it. An output that no node reads is not
    /// planned.
    types: HashMap<ValueId, (&'m Type<'m>, bool)>,
    /// The size that each label was first seen on.
    sizes: HashMap<&'m str, Size>,
    /// The conditions that have been handled already, since layers repeat them.
    noted: HashSet<Condition>,
}

impl<'m> DeclaredShapes<'m> {
    pub fn of(cx: &Context, graph: &'m Graph<'m>) -> Self {
        cx.budget.spend((graph.value_info.len() + graph.inputs.len() + graph.outputs.len()) as u64);
        let shaped = |all: &'m [Declared<'m>]| all.iter().filter(|one| matches!(one.kind, Type::Tensor(_, Some(_))));
        let inner = shaped(&graph.value_info).chain(shaped(&graph.inputs)).map(|one| (one.id, (&one.kind, true)));
        let mut types: HashMap<_, _> =
            inner.chain(shaped(&graph.outputs).map(|one| (one.id, (&one.kind, false)))).collect();
        for id in graph.nodes.iter().flat_map(|node| node.reads()) {
            if let Some((_, is_planned)) = types.get_mut(&id) {
                *is_planned = true;
            }
        }
        Self { types, sizes: HashMap::default(), noted: HashSet::default() }
    }

    /// The value as the file declares it. A size that cannot be stated in known symbols gets a new one.
    pub fn tensor(&self, cx: &mut Context<'m>, state: &mut State<'m>, id: ValueId) -> Option<Tensor> {
        let (dtype, dims) = self.types.get(&id)?.0.element()?;
        let mut size = |dim| {
            let is_in_scope = |size: &Size| size.symbols().iter().all(|name| cx.scope.contains_key(name));
            state.labels.known_size(dim).filter(is_in_scope).or_else(|| state.data_size(cx, None).ok())
        };
        Some(Tensor::new(dtype, dims?.iter().map(&mut size).collect::<Option<Dims>>()?))
    }

    /// Leaves the running node unchecked wherever the value may differ from its declaration.
    pub fn compare(&mut self, cx: &Context, state: &mut State, id: ValueId, value: &Value) -> Result<()> {
        let (Some((Type::Tensor(_, Some(dims)), true)), Some(tensor)) = (self.types.get(&id), value.tensor()) else {
            return Ok(());
        };
        let agreement = self.agreement(state, &tensor.shape, dims).unwrap_or(false.into());
        if agreement == true.into() || !self.noted.insert(agreement.clone()) {
            return Ok(());
        }
        let is_proved = cx.budget.unless_too_hard(cx.proves(&agreement))? == Some(true);
        let entry = Unchecked { unless: agreement, ..Unchecked::new(cx.site.op, cx.site.node, STALE) };
        if is_proved { Ok(()) } else { unchecked::note(cx, state, entry) }
    }

    /// The condition that the declared numbers are right, and that each label stands for the same size as elsewhere.
    fn agreement(&mut self, state: &State, shape: &[Size], dims: &[Dimension<'m>]) -> Result<Condition> {
        let mut agreement = has_declared_numbers(shape, dims)?;
        for (size, dim) in shape.iter().zip(dims).filter(|(_, dim)| dim.value.is_none() && !dim.label.is_empty()) {
            let of_an_input =
                || state.labels.known_size(dim).filter(|size| size.as_symbol().is_some() && !state.is_on_data(size));
            let first = self.sizes.entry(dim.label).or_insert_with(|| of_an_input().unwrap_or_else(|| size.clone()));
            if first != size {
                agreement = agreement.and(Condition::equal(first, size)?);
            }
        }
        Ok(agreement)
    }
}
