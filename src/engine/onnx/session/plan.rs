//! The buffers that the runtime allocates for a graph, as blocks whose peaks the usual pass can find.
//!
//! They differ from the graph's own in that nodes run depth first, a freed buffer is kept for a later value that is like
//! it, 16-bit floats are widened, and convolutions keep channels in whole blocks.

use foldhash::{HashMap, HashMapExt, HashSet};
use smallvec::smallvec;

use super::kernels::{self, CHANNEL_BLOCK};
use super::loading::Constants;
use super::naming::{InnerLabels, Naming};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::graph::{Block, Graph, Node, Storage, TensorTypeId, Type, Value, ValueId, depth_first_order};
use crate::engine::onnx::allowance::Allowance;
use crate::engine::onnx::model::Model;
use crate::engine::onnx::rules::is_view;
use crate::engine::size::sizes_bytes;
use crate::engine::tensor::{Dims, Dtype};
use crate::engine::wording::place;

/// A value of no more elements is not planned. Most values of an exported graph are such lists of sizes.
const MOST_UNPLANNED_ELEMENTS: i64 = 32;
/// About what planning takes for a node or an output: its step, its buffer and its entries in the tables.
const PLANNING_BYTES: usize = 2 * size_of::<Node>();

pub(super) struct Plan<'m> {
    /// All that the second run puts in one block.
    pub buffers: Block<'m>,
    /// The graph's outputs, and each kernel's scratch space.
    pub beside_block: Block<'m>,
    /// The caller holds these.
    pub inputs: Block<'m>,
}

impl<'m> Plan<'m> {
    pub fn of(
        cx: &Context,
        model: &'m Model<'m>,
        graph: &mut Graph<'m>,
        constants: &Constants,
        allowance: &Allowance,
    ) -> Result<Self> {
        let main = std::mem::take(&mut graph.main);
        let mut planner = Planner {
            naming: Naming::of(cx, model, graph, &main.inputs),
            graph,
            constants,
            allowance,
            buffer_types: HashMap::new(),
            scratch_steps: Vec::new(),
        };
        let buffers = planner.block(&main, Role::Main);
        let Planner { scratch_steps, graph, .. } = planner;
        let outputs =
            main.outputs.iter().map(|&id| graph.add_value(Value::new("", graph.value(id).kind.clone(), Storage::Own)));
        let beside_block = Block { inputs: outputs.collect(), nodes: scratch_steps, ..Block::default() };
        let inputs = Block { inputs: main.inputs.clone(), ..Block::default() };
        graph.main = main;
        Ok(Self { buffers: buffers?, beside_block, inputs })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Main,
    /// It writes its outputs straight to those of its node.
    Branch,
    Body,
}

/// Values of one class may have the same buffer.
type Class<'m> = (TensorTypeId, InnerLabels<'m>);

struct Buffer<'m> {
    /// The step of the last node that reads a value in it, as far as it is planned.
    last_step: usize,
    /// `None` if no other value can have it.
    class: Option<Class<'m>>,
    /// Whether a convolution wrote its latest value, alone or with the nodes that are fused into it.
    is_convolved: bool,
    /// Whether it holds an image's channels in whole blocks.
    is_blocked: bool,
}

/// The node that is being planned.
struct Running<'n> {
    node: &'n Node<'n>,
    step: usize,
    /// The buffer of its first input, if the block has one for it.
    first_input: Option<ValueId>,
    is_blocked: bool,
}

/// The plan of one block, as far as it is made.
#[derive(Default)]
struct Frame<'m> {
    steps: Vec<Node<'m>>,
    /// The step of each value's last reader.
    last_reads: HashMap<ValueId, usize>,
    /// The outputs that are allocated outside the block.
    handed_over: HashSet<ValueId>,
    /// Where each value is, if it is in a buffer of this block.
    places: HashMap<ValueId, ValueId>,
    buffers: HashMap<ValueId, Buffer<'m>>,
    /// The most recently freed is last, and is taken first.
    free: HashMap<Class<'m>, Vec<ValueId>>,
}

struct Planner<'p, 'm> {
    graph: &'p mut Graph<'m>,
    constants: &'p Constants,
    allowance: &'p Allowance,
    naming: Naming<'m>,
    /// The type of the buffer for each type of value, by whether it is blocked. `None` if it is too small to plan.
    buffer_types: HashMap<(TensorTypeId, bool), Option<TensorTypeId>>,
    scratch_steps: Vec<Node<'m>>,
}

impl<'m> Planner<'_, 'm> {
    fn block(&mut self, block: &Block<'m>, role: Role) -> Result<Block<'m>> {
        let order = depth_first_order(block).into_iter().map(|index| &block.nodes[index]);
        let nodes: Vec<_> = order.filter(|node| !self.constants.is_folded(node)).collect();
        let mut frame = Frame { last_reads: HashMap::with_capacity(nodes.len()), ..Frame::default() };
        for (step, node) in nodes.iter().enumerate() {
            frame.last_reads.extend(node.inputs.iter().map(|&input| (input, step)));
        }
        match role {
            Role::Main | Role::Branch => frame.handed_over.extend(&block.outputs),
            Role::Body => frame.last_reads.extend(block.outputs.iter().map(|&output| (output, nodes.len()))),
        }
        for (step, node) in nodes.into_iter().enumerate() {
            self.allowance.hold(PLANNING_BYTES * node.outputs.len())?;
            self.naming.follow(self.graph, node, |id| self.constants.has(id));
            self.node(&mut frame, step, node, role)?;
        }
        let kept = block.outputs.iter().filter(|_| role == Role::Body);
        Ok(Block {
            // Those of a loop's body are what the trip before has left.
            inputs: if role == Role::Main { Vec::new() } else { block.inputs.clone() },
            outputs: kept.filter_map(|output| frame.places.get(output).copied()).collect(),
            nodes: frame.steps,
            taken_if: block.taken_if.clone(),
            hands_over_outputs: false,
        })
    }

    /// Adds a step that reads the buffers which the node uses, and writes those which it allocates.
    fn node(&mut self, frame: &mut Frame<'m>, step: usize, node: &Node<'m>, role: Role) -> Result<()> {
        let is_blocked = self.works_in_blocks(frame, node);
        let mut planned = Node::default();
        let mut first_input = None;
        for (position, &input) in node.inputs.iter().enumerate() {
            let buffer = self.operand(frame, step, input, is_blocked)?;
            planned.inputs.extend(buffer);
            if position == 0 {
                first_input = buffer;
            }
        }
        for subgraph in &node.subgraphs {
            planned.subgraphs.push(self.block(subgraph, if node.op == "If" { Role::Branch } else { Role::Body })?);
        }
        if let Some(scratch) = node.scratch {
            if matches!(self.graph.value(scratch).kind, Type::Unknown(_)) {
                let kernel = place(node.op, node.name).unwrap_or_default();
                return Err(Error::argument(format!("{kernel} takes scratch space of an unknown size")));
            }
            match role {
                Role::Main => self.scratch_steps.push(Node { outputs: smallvec![scratch], ..Node::default() }),
                // In its own block, the scratch space of a branch counts only where that is taken.
                Role::Branch | Role::Body => planned.outputs.push(scratch),
            }
        }
        let running = Running { node, step, first_input, is_blocked };
        for &output in &node.outputs {
            self.place(frame, &running, output, &mut planned)?;
        }
        for value in node.inputs.iter().chain(&node.outputs) {
            frame.free_after(step, *value);
        }
        if !(planned.inputs.is_empty() && planned.outputs.is_empty() && planned.subgraphs.is_empty()) {
            frame.steps.push(planned);
        }
        Ok(())
    }

    /// The buffer from which a node reads its input. If that has another dtype or layout, a step first copies it.
    fn operand(&mut self, frame: &mut Frame, step: usize, input: ValueId, is_blocked: bool) -> Result<Option<ValueId>> {
        let place = frame.places.get(&input).copied();
        let is_cast = place.is_none() && self.is_widened(input);
        let is_reordered = if frame.is_blocked(input) {
            !is_blocked
        } else {
            // A convolution reads a few channels as they are.
            is_blocked && self.channels(input) >= Some(CHANNEL_BLOCK)
        };
        if self.constants.has(input) || !(is_cast || is_reordered) {
            return Ok(place);
        }
        let Some(copy) = self.new_buffer(input, is_blocked)? else { return Ok(place) };
        self.allowance.hold(PLANNING_BYTES)?;
        frame.steps.push(Node { inputs: place.into_iter().collect(), outputs: smallvec![copy], ..Node::default() });
        frame.buffers.insert(copy, Buffer { last_step: step, class: None, is_convolved: false, is_blocked });
        Ok(Some(copy))
    }

    /// Puts an output in the buffer of the node's input, or else in a freed one, or else in a new one.
    fn place(&mut self, frame: &mut Frame<'m>, running: &Running, output: ValueId, planned: &mut Node) -> Result<()> {
        let Running { node, step, first_input, is_blocked } = *running;
        let value = self.graph.value(output);
        let is_elsewhere = value.storage == Storage::Borrowed || frame.handed_over.contains(&output);
        if is_view(node.op) && node.subgraphs.is_empty() {
            if let Some(buffer) = first_input {
                frame.put(output, buffer, step);
            }
            return Ok(());
        }
        if is_elsewhere && !is_blocked && !self.is_widened(output) {
            return Ok(());
        }
        let mut class = None;
        if let Type::Tensor(tensor) = value.kind {
            let Some(buffer_type) = self.buffer_type(tensor, is_blocked)? else { return Ok(()) };
            class = self.naming.labels(self.graph, output).map(|labels| (buffer_type, labels));
        }

        let spent_input = first_input.and_then(|id| Some((id, frame.buffers.get(&id)?)));
        let spent_input = spent_input.filter(|(_, buffer)| buffer.last_step == step);
        let is_activation = kernels::is_activation(node.op);
        let is_fused = spent_input.is_some_and(|(_, buffer)| buffer.is_convolved)
            && (is_activation || node.op == "BatchNormalization");
        let reused = match spent_input {
            Some((buffer, _)) if is_fused || (is_activation && class.is_some()) => Some(buffer),
            _ => class.as_ref().and_then(|class| frame.free.get_mut(class)?.pop()),
        };
        let buffer = if let Some(buffer) = reused {
            planned.inputs.push(buffer);
            buffer
        } else {
            let Some(buffer) = self.new_buffer(output, is_blocked)? else { return Ok(()) };
            planned.outputs.push(buffer);
            buffer
        };
        let is_convolved = is_fused || kernels::is_convolution(node.op);
        frame.buffers.insert(buffer, Buffer { last_step: step, class, is_convolved, is_blocked });
        frame.put(output, buffer, step);
        Ok(())
    }

    /// A buffer for the value, unless that is too small to plan.
    fn new_buffer(&mut self, id: ValueId, is_blocked: bool) -> Result<Option<ValueId>> {
        let Value { kind, is_declared, .. } = self.graph.value(id);
        let is_declared = *is_declared;
        let kind = match kind.clone() {
            Type::Tensor(tensor) => self.buffer_type(tensor, is_blocked)?.map(Type::Tensor),
            other => Some(other),
        };
        Ok(kind.map(|kind| self.graph.add_value(Value { is_declared, ..Value::new("", kind, Storage::Own) })))
    }

    /// The planner compares the sizes of elements and not their dtypes, so one dtype stands for all of its size.
    fn buffer_type(&mut self, id: TensorTypeId, is_blocked: bool) -> Result<Option<TensorTypeId>> {
        if let Some(&known) = self.buffer_types.get(&(id, is_blocked)) {
            return Ok(known);
        }
        let tensor = self.graph.types.get(id);
        let dtype = match kernels::computed_in(tensor.dtype) {
            Dtype::Bool | Dtype::Int8 => Dtype::Uint8,
            Dtype::Int32 => Dtype::Float32,
            dtype => dtype,
        };
        let mut shape: Dims = tensor.shape.iter().cloned().collect();
        if is_blocked
            && let [_, channels, _, _] = &mut shape[..]
            && let Some(count) = channels.as_int()
        {
            *channels = (count.saturating_add(CHANNEL_BLOCK - 1) / CHANNEL_BLOCK * CHANNEL_BLOCK).into();
        }
        let numel = shape.iter().try_fold(1_i64, |numel, size| numel.checked_mul(size.as_int()?));
        let buffer_type = if numel.is_some_and(|numel| numel <= MOST_UNPLANNED_ELEMENTS) {
            None
        } else {
            self.allowance.hold(PLANNING_BYTES + sizes_bytes(&shape))?;
            Some(self.graph.types.intern(dtype, &shape))
        };
        self.buffer_types.insert((id, is_blocked), buffer_type);
        Ok(buffer_type)
    }

    /// Whether kernels work on a wider copy of the value.
    fn is_widened(&self, id: ValueId) -> bool {
        let Type::Tensor(tensor) = self.graph.value(id).kind else { return false };
        let dtype = self.graph.types.get(tensor).dtype;
        kernels::computed_in(dtype) != dtype
    }

    /// The channels of a batch of images. `None` for any other value.
    fn channels(&self, id: ValueId) -> Option<i64> {
        let Type::Tensor(tensor) = self.graph.value(id).kind else { return None };
        let [_, channels, _, _] = &*self.graph.types.get(tensor).shape else { return None };
        channels.as_int()
    }

    /// A convolution of images writes blocks of channels, and some ops keep them if all of their images have them.
    fn works_in_blocks(&self, frame: &Frame, node: &Node) -> bool {
        let Some(channels) = node.outputs.first().and_then(|&output| self.channels(output)) else { return false };
        if kernels::is_convolution(node.op) {
            return true;
        }
        let is_image = |input: &&ValueId| !self.constants.has(**input) && self.channels(**input).is_some();
        let mut images = node.inputs.iter().filter(is_image).peekable();
        kernels::keeps_blocks(node.op, channels)
            && images.peek().is_some()
            && images.all(|&image| frame.is_blocked(image))
    }
}

impl Frame<'_> {
    /// Keeps the buffer until the value's last reader has run.
    fn put(&mut self, value: ValueId, buffer: ValueId, step: usize) {
        self.places.insert(value, buffer);
        if let Some(buffer) = self.buffers.get_mut(&buffer) {
            buffer.last_step = buffer.last_step.max(self.last_reads.get(&value).copied().unwrap_or(step));
        }
    }

    fn is_blocked(&self, value: ValueId) -> bool {
        self.places.get(&value).and_then(|id| self.buffers.get(id)).is_some_and(|buffer| buffer.is_blocked)
    }

    /// Offers the value's buffer to later values, if this step is the last to use it.
    fn free_after(&mut self, step: usize, value: ValueId) {
        if let Some(&id) = self.places.get(&value)
            && let Some(buffer) = self.buffers.get_mut(&id)
            && buffer.last_step == step
            && let Some(class) = buffer.class.take()
        {
            self.free.entry(class).or_default().push(id);
        }
    }
}
