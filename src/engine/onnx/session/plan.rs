//! The buffers that the runtime allocates for a graph, as a block whose peak the usual pass can find.
//!
//! They differ from the graph's own in that a freed buffer is kept for a later value that is like it, 16-bit floats are
//! widened, and convolutions keep channels in whole blocks.

use foldhash::{HashMap, HashMapExt, HashSet};

use super::loading::Constants;
use super::naming::{InnerLabels, Naming};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::graph::{Block, Graph, Node, Storage, TensorTypeId, Type, Value, ValueId};
use crate::engine::onnx::allowance::Allowance;
use crate::engine::onnx::kernels::{self, CHANNEL_BLOCK};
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
    /// A step reads the buffers that its node uses, and writes those that it allocates.
    pub steps: Block<'m>,
    /// The buffers that later runs have in their one block.
    pub in_block: HashSet<ValueId>,
}

impl<'m> Plan<'m> {
    /// `main` has its nodes in the order that they run.
    pub fn of(
        cx: &Context,
        model: &'m Model<'m>,
        graph: &mut Graph<'m>,
        main: &Block<'m>,
        constants: &Constants,
        allowance: &Allowance,
    ) -> Result<Self> {
        let mut planner = Planner {
            naming: Naming::of(cx, model, graph, &main.inputs),
            graph,
            constants,
            allowance,
            buffer_types: HashMap::new(),
            in_block: HashSet::default(),
        };
        let steps = planner.block(main, Role::Main)?;
        Ok(Self { steps, in_block: planner.in_block })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Main,
    /// It writes its outputs straight to those of its node.
    Branch,
    Body,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    InBlock,
    /// Every run takes it from the arena.
    BesideBlock,
}

/// Values of one class may have the same buffer.
type Class<'m> = (TensorTypeId, InnerLabels<'m>);

struct Buffer<'m> {
    /// The step of the last node that reads a value in it, as far as it is planned.
    last_step: usize,
    /// `None` if no other value can have it.
    class: Option<Class<'m>>,
    /// Whether a convolution wrote its latest value, and can still take in the next node.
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
    /// The outputs that get their buffers from outside the block, and have none yet.
    handed_over: HashSet<ValueId>,
    /// The buffers that live to the end.
    kept: Vec<ValueId>,
    /// Where each value is, if it is in a buffer of this block.
    places: HashMap<ValueId, ValueId>,
    /// The copy of each value in another dtype or layout, by whether that is blocked. All of its readers share it.
    copies: HashMap<(ValueId, bool), ValueId>,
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
    in_block: HashSet<ValueId>,
}

impl<'m> Planner<'_, 'm> {
    fn block(&mut self, block: &Block<'m>, role: Role) -> Result<Block<'m>> {
        let nodes: Vec<_> = block.nodes.iter().filter(|node| !self.constants.is_folded(node)).collect();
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
        let mut inputs = Vec::new();
        if role == Role::Body {
            frame.kept.extend(block.outputs.iter().filter_map(|output| frame.places.get(output)));
            // These are what the trip before has left.
            for &input in &block.inputs {
                if self.graph.value(input).storage == Storage::Own {
                    inputs.push(self.allocate(self.graph.value(input).kind.clone(), Place::InBlock));
                }
            }
        }
        if role == Role::Main {
            // An input or a constant is copied if it is returned.
            let mut copies = Node::default();
            for &output in &block.outputs {
                self.hand_over(&mut frame, output, &mut copies);
            }
            frame.steps.push(copies);
        }
        Ok(Block {
            inputs,
            outputs: frame.kept,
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
            let buffer = self.operand(frame, step, node, input, is_blocked)?;
            planned.inputs.extend(buffer);
            if position == 0 {
                first_input = buffer;
            }
        }
        for subgraph in &node.subgraphs {
            planned.subgraphs.push(self.block(subgraph, if node.op == "If" { Role::Branch } else { Role::Body })?);
        }
        let running = Running { node, step, first_input, is_blocked };
        for &output in &node.outputs {
            self.place(frame, &running, output, &mut planned)?;
            if role == Role::Main {
                self.hand_over(frame, output, &mut planned);
            }
        }
        if let Some(scratch) = node.scratch {
            let Type::Sequence(tensors) = self.graph.value(scratch).kind.clone() else {
                let kernel = place(node.op, node.name).unwrap_or_default();
                return Err(Error::argument(format!("{kernel} takes scratch space of an unknown size")));
            };
            self.allowance.hold(PLANNING_BYTES * tensors.len())?;
            let place = if kernels::is_expanded(node.op) { Place::InBlock } else { Place::BesideBlock };
            planned.outputs.extend(tensors.iter().map(|&tensor| self.allocate(Type::Tensor(tensor), place)));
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
    fn operand(
        &mut self,
        frame: &mut Frame<'m>,
        step: usize,
        node: &Node,
        input: ValueId,
        is_blocked: bool,
    ) -> Result<Option<ValueId>> {
        let place = frame.places.get(&input).copied();
        let is_cast = place.is_none() && self.is_widened(input);
        let is_reordered = if frame.is_blocked(input) {
            !is_blocked
        } else {
            // A convolution reads a few channels as they are, unless it has groups. Its weights then have fewer.
            let is_grouped = |channels| node.inputs.get(1).and_then(|&weights| self.channels(weights)) < Some(channels);
            is_blocked && self.channels(input).is_some_and(|channels| channels >= CHANNEL_BLOCK || is_grouped(channels))
        };
        if self.constants.has(input) || !(is_cast || is_reordered) {
            return Ok(place);
        }
        if let Some(&copy) = frame.copies.get(&(input, is_blocked)) {
            return Ok(Some(copy));
        }
        let class = self.class(input, is_blocked)?;
        let mut copying = Node { inputs: place.into_iter().collect(), ..Node::default() };
        let Some(copy) = self.free_or_new_buffer(frame, input, class.as_ref(), is_blocked, &mut copying)? else {
            return Ok(place);
        };
        self.allowance.hold(PLANNING_BYTES)?;
        frame.steps.push(copying);
        let last_step = frame.last_reads.get(&input).copied().unwrap_or(step);
        frame.buffers.insert(copy, Buffer { last_step, class, is_convolved: false, is_blocked });
        frame.copies.insert((input, is_blocked), copy);
        Ok(Some(copy))
    }

    /// `None` if the value is like no other, or too small to plan.
    fn class(&mut self, id: ValueId, is_blocked: bool) -> Result<Option<Class<'m>>> {
        let Type::Tensor(tensor) = self.graph.value(id).kind else { return Ok(None) };
        let Some(buffer_type) = self.buffer_type(tensor, is_blocked)? else { return Ok(None) };
        Ok(self.naming.labels(self.graph, id).map(|labels| (buffer_type, labels)))
    }

    /// A buffer for the value, which the step then reads if it was freed before, and otherwise allocates.
    fn free_or_new_buffer(
        &mut self,
        frame: &mut Frame<'m>,
        value: ValueId,
        class: Option<&Class<'m>>,
        is_blocked: bool,
        planned: &mut Node,
    ) -> Result<Option<ValueId>> {
        if let Some(freed) = class.and_then(|class| frame.free.get_mut(class)?.pop()) {
            planned.inputs.push(freed);
            return Ok(Some(freed));
        }
        let buffer = self.new_buffer(value, is_blocked)?;
        planned.outputs.extend(buffer);
        Ok(buffer)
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
        let class = self.class(output, is_blocked)?;
        let summand = self.convolved_summand(frame, running);
        let spent_input = summand.or(first_input).and_then(|id| Some((id, frame.buffers.get(&id)?)));
        let spent_input = spent_input.filter(|(_, buffer)| buffer.last_step == step);
        let is_activation = kernels::is_activation(node.op);
        let is_fused = spent_input.is_some_and(|(_, buffer)| buffer.is_convolved)
            && (is_activation || node.op == "BatchNormalization" || summand.is_some());
        // The planner writes over an input only if it knows that the two have one shape.
        let is_in_place = (is_activation && class.is_some())
            || (node.op == "Softmax"
                && node.inputs.iter().chain([&output]).all(|&id| self.naming.is_declared(self.graph, id)));
        let buffer = match spent_input {
            Some((buffer, _)) if is_fused || is_in_place => Some(buffer),
            _ => self.free_or_new_buffer(frame, output, class.as_ref(), is_blocked, planned)?,
        };
        let Some(buffer) = buffer else { return Ok(()) };
        let is_convolved = (is_fused && !is_activation) || kernels::is_convolution(node.op);
        frame.buffers.insert(buffer, Buffer { last_step: step, class, is_convolved, is_blocked });
        frame.put(output, buffer, step);
        Ok(())
    }

    /// For the sum of two images of a fixed size, the buffer of the one whose convolution takes in the sum.
    fn convolved_summand(&self, frame: &Frame, running: &Running) -> Option<ValueId> {
        let ("Add", true, &[left, right]) = (running.node.op, running.is_blocked, &running.node.inputs[..]) else {
            return None;
        };
        let (Type::Tensor(tensor), Type::Tensor(other)) = (&self.graph.value(left).kind, &self.graph.value(right).kind)
        else {
            return None;
        };
        let is_fixed = self.graph.types.get(*tensor).shape.iter().skip(1).all(|size| size.as_int().is_some());
        if tensor != other || !is_fixed || left == right {
            return None;
        }
        let is_open = |buffer: &Buffer| buffer.is_convolved && buffer.last_step == running.step;
        let mut buffers = [left, right].into_iter().filter_map(|input| frame.places.get(&input).copied());
        buffers.find(|id| frame.buffers.get(id).is_some_and(is_open))
    }

    /// Allocates an output of the main graph, unless the value is none or already has its buffer.
    fn hand_over(&mut self, frame: &mut Frame, value: ValueId, planned: &mut Node) {
        if frame.handed_over.remove(&value) {
            let buffer = self.allocate(self.graph.value(value).kind.clone(), Place::BesideBlock);
            planned.outputs.push(buffer);
            frame.kept.push(buffer);
        }
    }

    fn allocate(&mut self, kind: Type, place: Place) -> ValueId {
        let buffer = self.graph.add_value(Value::new("", kind, Storage::Own));
        if place == Place::InBlock {
            self.in_block.insert(buffer);
        }
        buffer
    }

    /// A buffer for the value, unless that is too small to plan.
    fn new_buffer(&mut self, id: ValueId, is_blocked: bool) -> Result<Option<ValueId>> {
        let kind = match self.graph.value(id).kind.clone() {
            Type::Tensor(tensor) => self.buffer_type(tensor, is_blocked)?.map(Type::Tensor),
            other => Some(other),
        };
        Ok(kind.map(|kind| self.allocate(kind, Place::InBlock)))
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
            *channels = kernels::in_whole_blocks(count).into();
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
        kernels::is_widened(self.graph.types.get(tensor).dtype)
    }

    /// The channels of a batch of images. `None` for any other value.
    fn channels(&self, id: ValueId) -> Option<i64> {
        let Type::Tensor(tensor) = self.graph.value(id).kind else { return None };
        let [_, channels, _, _] = &*self.graph.types.get(tensor).shape else { return None };
        channels.as_int()
    }

    /// Convolutions and pools of images write blocks of channels, and some ops keep them if all of their images have them.
    fn works_in_blocks(&self, frame: &Frame, node: &Node) -> bool {
        let Some(channels) = node.outputs.first().and_then(|&output| self.channels(output)) else { return false };
        if kernels::is_convolution(node.op) {
            return true;
        }
        if kernels::is_pool(node.op) {
            return channels % CHANNEL_BLOCK == 0;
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

    /// Offers the value's buffer and those of its copies to later values, if this step is the last to use them.
    fn free_after(&mut self, step: usize, value: ValueId) {
        let copies = [false, true].into_iter().filter_map(|is_blocked| self.copies.get(&(value, is_blocked)));
        for &id in self.places.get(&value).into_iter().chain(copies) {
            if let Some(buffer) = self.buffers.get_mut(&id)
                && buffer.last_step == step
                && let Some(class) = buffer.class.take()
            {
                self.free.entry(class).or_default().push(id);
            }
        }
    }
}
