//! Bounds a tensor's elements by reading back through its derivation.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::derivation::{Arithmetic, Comparison, Operation};
use super::element::{Element, integer_range};
use super::extent::{End, Extent};
use super::scalar::or_unknown;
use super::value::{Contents, Tensor};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// The tensors that one estimate looks at. A derivation may reach one tensor by very many paths.
const MOST_VISITS: usize = 512;
/// Far more than one float32 operation rounds by, as a share of its result.
const ROUNDING: f64 = 1e-5;

pub(super) struct Estimate {
    pub extent: Extent,
    /// Where it holds: no divisor is 0, and no narrow integer wraps.
    pub holds_if: Condition,
    /// The graph's inputs that it rests on, by index.
    pub inputs: BTreeSet<usize>,
    /// Whether elements of those are added up, as a mask's are.
    pub sums_an_input: bool,
}

/// Bounds an integer tensor, supposing that the elements of the graph's inputs are within `of_inputs`.
pub(super) fn estimate(cx: &Context, tensor: &Tensor, of_inputs: &Extent) -> Result<Estimate> {
    let mut reader = Reader {
        cx,
        of_inputs,
        tested: Vec::new(),
        needs: Vec::new(),
        inputs: BTreeSet::new(),
        input_reads: 0,
        sums_an_input: false,
        visits: 0,
    };
    let extent = reader.integers(tensor)?;
    let Reader { needs, inputs, sums_an_input, .. } = reader;
    Ok(Estimate { extent, holds_if: Condition::all(needs), inputs, sums_an_input })
}

struct Reader<'r> {
    cx: &'r Context<'r>,
    of_inputs: &'r Extent,
    /// What the tests of the enclosing `Where`s say of a tensor's element at the place that is being bounded.
    tested: Vec<(Rc<Tensor>, Extent)>,
    needs: Vec<Condition>,
    inputs: BTreeSet<usize>,
    input_reads: usize,
    sums_an_input: bool,
    visits: usize,
}

impl Reader<'_> {
    fn may_visit(&mut self) -> Result<bool> {
        self.visits += 1;
        self.cx.budget.charge(16).map(|()| self.visits <= MOST_VISITS)
    }

    fn integers(&mut self, tensor: &Tensor) -> Result<Extent> {
        if tensor.dtype == Dtype::Bool {
            return Ok(Extent::within(Size::ZERO, Size::ONE));
        }
        let extent = if self.may_visit()? { or_unknown(self.unwrapped(tensor).map(Some))? } else { None };
        let mut extent = self.in_dtype(extent.unwrap_or_default(), tensor.dtype)?;
        for (_, known) in self.tested.iter().filter(|(tested, _)| tested.has_elements_of(tensor)) {
            extent = extent.overlap(self.cx, known)?;
        }
        Ok(extent)
    }

    /// The extent if it fits the type, and else that of the type, as far as that is of any use.
    fn in_dtype(&mut self, extent: Extent, dtype: Dtype) -> Result<Extent> {
        let Some((least, greatest)) = integer_range(dtype) else { return Ok(Extent::default()) };
        let whole = Extent::within(least.into(), greatest.into());
        let fits = match extent.ends() {
            _ if dtype == Dtype::Int64 => return Ok(extent),
            Some(ends) => {
                Condition::at_least(ends.0, &least.into())?.and(Condition::at_least(&greatest.into(), ends.1)?)
            }
            // Only clamping gives one end, and that never wraps.
            None if dtype == Dtype::Int32 => return Ok(extent),
            None => false.into(),
        };
        if fits == false.into() {
            return Ok(if matches!(dtype, Dtype::Int32 | Dtype::Uint64) { Extent::default() } else { whole });
        }
        self.needs.push(fits);
        Ok(extent)
    }

    /// The bounds that exact arithmetic would give.
    fn unwrapped(&mut self, tensor: &Tensor) -> Result<Extent> {
        if let Contents::Input(index) = tensor.contents {
            self.inputs.insert(index);
            self.input_reads += 1;
            return Ok(self.of_inputs.clone());
        }
        let Some(derivation) = tensor.derivation() else {
            return Ok(tensor
                .span(self.cx)?
                .map(|span| Extent::reaching(span.least, span.greatest))
                .unwrap_or_default());
        };
        if derivation.operation.is_elementwise() {
            return self.derived(&derivation.operation, &derivation.operands);
        }
        // What a test says of one place does not hold of the element that is moved there.
        let tested = std::mem::take(&mut self.tested);
        let extent = self.derived(&derivation.operation, &derivation.operands);
        self.tested = tested;
        extent
    }

    fn derived(&mut self, operation: &Operation, operands: &[Rc<Tensor>]) -> Result<Extent> {
        let cx = self.cx;
        Ok(match (operation, operands) {
            (Operation::Arithmetic(op), [a, b]) => {
                let (extent, holds_if) = self.integers(a)?.combined(cx, *op, &self.integers(b)?)?;
                self.needs.push(holds_if);
                extent
            }
            (Operation::Neg, [x]) => self.integers(x)?.negated(),
            (Operation::Abs, [x]) => self.integers(x)?.absolute(cx)?,
            (Operation::Sign, _) => Extent::within((-1).into(), Size::ONE),
            (Operation::Moved, [x]) => self.integers(x)?,
            (Operation::Cast, [x]) if is_float(x.dtype) => self.floats(x)?.and_then(truncated).unwrap_or_default(),
            // A narrowing cast wraps whatever is past an end that is not known.
            (Operation::Cast, [x]) => Some(self.integers(x)?).filter(|all| all.ends().is_some()).unwrap_or_default(),
            (Operation::Select, [test, a, b]) => {
                let first = self.where_test_is(test, true, |reader| reader.integers(a))?;
                first.hull(cx, &self.where_test_is(test, false, |reader| reader.integers(b))?)?
            }
            (Operation::Picked | Operation::Stacked { .. }, [first, rest @ ..]) => {
                let first = self.integers(first)?.loosened();
                rest.iter().try_fold(first, |so_far, next| so_far.hull(cx, &self.integers(next)?))?
            }
            (Operation::Extreme, [x]) => {
                self.needs.push(Condition::try_all(x.shape.iter().map(|size| Condition::at_least(size, &Size::ONE)))?);
                self.integers(x)?.loosened()
            }
            (Operation::Sum { fewest, most }, [x]) => {
                let reads_before = self.input_reads;
                let each = self.integers(x)?.loosened();
                self.sums_an_input |= self.input_reads > reads_before;
                each.times(cx, &Extent::within(fewest.clone(), most.clone()))?
            }
            (Operation::Position(size), _) => Extent::within(Size::ZERO, cx.sub(size, &Size::ONE)?),
            _ => Extent::default(),
        })
    }

    /// Reads one choice of a `Where`, with what its test says there.
    fn where_test_is<T>(&mut self, test: &Tensor, holds: bool, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let known = self.tested.len();
        self.tested.extend(told_by(self.cx, test, holds)?);
        let outcome = read(self);
        self.tested.truncate(known);
        outcome
    }

    /// The least and greatest element, if all are known to be finite. Position buckets go through a logarithm.
    fn floats(&mut self, tensor: &Tensor) -> Result<Option<(f64, f64)>> {
        if !is_float(tensor.dtype) {
            let extent = self.integers(tensor)?;
            let bounds = |end: &Option<End>| end.as_ref().map(|end| self.cx.prover().bounds(&end.value)).transpose();
            let least = bounds(&extent.least)?.and_then(|bounds| bounds.lower).unwrap_or(i64::MIN);
            let greatest = bounds(&extent.greatest)?.and_then(|bounds| bounds.upper).unwrap_or(i64::MAX);
            let is_followed = integer_range(tensor.dtype).is_some_and(|_| tensor.dtype != Dtype::Uint64);
            return Ok(is_followed.then_some((least as f64, greatest as f64)));
        }
        if let Some(Element::Float(value)) = tensor.uniform() {
            return Ok(value.is_finite().then_some((*value, *value)));
        }
        let Some(derivation) = tensor.derivation().filter(|derivation| derivation.operation.is_elementwise()) else {
            return Ok(None);
        };
        let mut operands = Vec::new();
        for operand in &derivation.operands {
            let Some(range) = (if self.may_visit()? { self.floats(operand)? } else { None }) else { return Ok(None) };
            operands.push(range);
        }
        let rounded =
            |(least, greatest): (f64, f64)| (least - least.abs() * ROUNDING, greatest + greatest.abs() * ROUNDING);
        let is_finite = |&(least, greatest): &(f64, f64)| least >= f32::MIN.into() && greatest <= f32::MAX.into();
        Ok(on_floats(&derivation.operation, &operands).map(rounded).filter(is_finite))
    }
}

fn is_float(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::Float32 | Dtype::Float64)
}

/// The bounds after a cast to an integer. Past 32 bits, a cast may give anything.
fn truncated((least, greatest): (f64, f64)) -> Option<Extent> {
    let fits = least >= i32::MIN.into() && greatest <= i32::MAX.into();
    fits.then(|| Extent::within((least as i64).into(), (greatest as i64).into()))
}

fn on_floats(operation: &Operation, operands: &[(f64, f64)]) -> Option<(f64, f64)> {
    Some(match (operation, operands) {
        (Operation::Cast, &[range]) => range,
        (Operation::Neg, &[(least, greatest)]) => (-greatest, -least),
        (Operation::Abs, &[(least, greatest)]) => (least.max(-greatest).max(0.0), greatest.max(-least)),
        (Operation::Round, &[(least, greatest)]) => (least.floor(), greatest.ceil()),
        (Operation::Log, &[(least, greatest)]) if least > 0.0 => (least.ln(), greatest.ln()),
        (Operation::Sqrt, &[(least, greatest)]) if least >= 0.0 => (least.sqrt(), greatest.sqrt()),
        (Operation::Arithmetic(op), &[a, b]) => {
            let apply: fn(f64, f64) -> f64 = match op {
                Arithmetic::Add => |a, b| a + b,
                Arithmetic::Sub => |a, b| a - b,
                Arithmetic::Mul => |a, b| a * b,
                Arithmetic::Div if b.0 > 0.0 || b.1 < 0.0 => |a, b| a / b,
                Arithmetic::Min => f64::min,
                Arithmetic::Max => f64::max,
                _ => return None,
            };
            let corners = [apply(a.0, b.0), apply(a.0, b.1), apply(a.1, b.0), apply(a.1, b.1)];
            (corners.into_iter().reduce(f64::min)?, corners.into_iter().reduce(f64::max)?)
        }
        _ => return None,
    })
}

/// The tensor that a test compares with one integer, and its bounds where the test comes out as `holds`.
fn told_by(cx: &Context, test: &Tensor, holds: bool) -> Result<Option<(Rc<Tensor>, Extent)>> {
    let Some(derivation) = test.derivation() else { return Ok(None) };
    let (comparison, tested, limit) = match (&derivation.operation, &derivation.operands[..]) {
        (Operation::Not, [inner]) => return told_by(cx, inner, !holds),
        (Operation::Compare(comparison), [tested, limit]) => (comparison, tested, limit),
        _ => return Ok(None),
    };
    let Some(Element::Int(limit)) = limit.uniform() else { return Ok(None) };
    let (is_upper, shift) = match (comparison, holds) {
        (Comparison::Less, true) | (Comparison::GreaterOrEqual, false) => (true, -1),
        (Comparison::LessOrEqual, true) | (Comparison::Greater, false) => (true, 0),
        (Comparison::Greater, true) | (Comparison::LessOrEqual, false) => (false, 1),
        (Comparison::GreaterOrEqual, true) | (Comparison::Less, false) => (false, 0),
        (Comparison::Equal, _) => return Ok(None),
    };
    let end = or_unknown(cx.add(limit, &shift.into()).map(Some))?.map(|value| End { value, is_reached: false });
    let extent = if is_upper { Extent { least: None, greatest: end } } else { Extent { least: end, greatest: None } };
    Ok(Some((tested.clone(), extent)))
}
