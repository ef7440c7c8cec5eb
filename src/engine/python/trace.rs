//! The ops that a program ran, and the graph that they make.

use foldhash::HashMap;

use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::{self, Graph, Node, Precision, Storage, Type, ValueId};
use crate::engine::symbolic::{Scope, Size, Truth};
use crate::engine::tensor::{Quantity, Tensor};
use crate::engine::torch::{BoundArguments, Value};

/// One op that a program ran.
pub(crate) struct Step {
    pub op: &'static str,
    pub position: (u32, u32),
    pub arguments: BoundArguments,
    pub result: Value,
    pub copies: Truth,
    /// The ranges of its values' symbols when it ran. A branch or a finding may have narrowed them.
    pub scope: Scope,
    /// Whether the op ran in a branch that is taken for some values only.
    is_conditional: bool,
}

#[derive(Default)]
pub(super) struct Trace {
    pub steps: Vec<Step>,
    /// The buffer number and bytes of each input, literal and weight, in the order that they were made.
    pub inputs: Vec<(u32, Option<Size>)>,
}

impl Step {
    pub(super) fn new(
        cx: &mut Context,
        op: &'static str,
        position: (u32, u32),
        arguments: &[Value],
        (result, copies): &(Value, Truth),
    ) -> Result<Self> {
        let arguments: BoundArguments = arguments.iter().map(|value| value.standalone(cx)).collect::<Result<_>>()?;
        let result = result.standalone(cx)?;
        let mut scope = Scope::new();
        for value in arguments.iter().chain([&result]) {
            scope
                .extend(value.symbols().into_iter().filter_map(|name| cx.scope.get(&name).map(|range| (name, *range))));
        }
        Ok(Self {
            op,
            position,
            arguments,
            result,
            copies: *copies,
            scope,
            is_conditional: cx.reached() != true.into(),
        })
    }
}

fn visit_tensors(value: &Value, mut visit: impl FnMut(&Tensor)) -> Result<()> {
    value.visit_leaves(&mut |leaf| {
        if let Value::Tensor(tensor) = leaf {
            visit(tensor);
        }
        Ok::<_, Error>(())
    })
}

impl Trace {
    /// The most bytes that the program's tensors hold at once. Its inputs and its result are live to the end.
    pub fn peak(&self, cx: &Context, result: &Value) -> Result<Quantity> {
        match cx.budget.unless_too_long(self.peak_bytes(cx, result))?.flatten() {
            Some(peak) => Quantity::of_count(cx.prover(), peak),
            None => Ok(Quantity::UNKNOWN),
        }
    }

    fn peak_bytes(&self, cx: &Context, result: &Value) -> Result<Option<Size>> {
        // The pass gives each node a share of its budget, so it gets a budget that ends where this question's does.
        let budget = Budget::new(cx.budget.left());
        let Some(mut own_cx) = cx.supposing(&true.into())? else { return Ok(None) };
        own_cx.budget = &budget;
        let peak = graph::peak(&own_cx, &self.graph(result)?, Precision::Exact);
        cx.budget.charge(budget.used())?;
        let sums = match peak {
            Ok(peak) if !peak.sums.is_empty() => peak.sums,
            Err(error) if error.reason() != Reason::Overflow => return Err(error),
            _ => return Ok(None),
        };
        let mut peak = sums.iter().try_fold(Size::ZERO, |most, sum| cx.max(&most, sum))?;
        // The inputs are added once, outside the `max`, which keeps the formula short.
        for (_, bytes) in &self.inputs {
            let Some(bytes) = bytes else { return Ok(None) };
            peak = cx.wide_add(&peak, &cx.simplify(bytes)?)?;
        }
        Ok(peak.check_i64().ok())
    }

    /// A node for each step, and a value for each buffer that a step made. Views of a buffer have its storage number.
    fn graph(&self, result: &Value) -> Result<Graph<'static>> {
        let mut graph = Graph::default();
        let mut by_storage: HashMap<u32, ValueId> = HashMap::default();
        for step in &self.steps {
            let mut node = Node { op: step.op, ..Node::default() };
            for argument in &step.arguments {
                visit_tensors(argument, |tensor| node.inputs.extend(by_storage.get(&tensor.storage).copied()))?;
            }
            visit_tensors(&step.result, |tensor| {
                if step.copies == Truth::Never || by_storage.contains_key(&tensor.storage) {
                    return;
                }
                // Strides may leave gaps, so a buffer's bytes do not follow from its tensor's shape.
                let kind = match &tensor.buffer {
                    _ if step.is_conditional => Type::Unknown("its op runs at some sizes only".into()),
                    Some(nbytes) => graph.types.bytes(nbytes.clone()),
                    None => Type::Unknown("its dtype has no byte size".into()),
                };
                let id = graph.add_value(graph::Value::new("", kind, Storage::Own));
                by_storage.insert(tensor.storage, id);
                node.outputs.push(id);
            })?;
            graph.main.nodes.push(node);
        }
        visit_tensors(result, |tensor| graph.main.outputs.extend(by_storage.get(&tensor.storage).copied()))?;
        Ok(graph)
    }
}
