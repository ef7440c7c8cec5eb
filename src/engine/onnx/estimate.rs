//! Bounds a tensor's elements by reading back through its derivation.
//!
//! ONNX values never change, so this runs only when a node needs a range. A `.pt2` writes in place, so
//! `exported/contents` must carry ranges forward instead. Both use the arithmetic of `graph/ranges`.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::derivation::{Arithmetic, Comparison, Operation};
use super::element::Element;
use super::real::truncated;
use super::scalar::or_unknown;
use super::value::{Contents, Tensor};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::ranges::{FloatRange, Span, integer_range};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// The tensors that one estimate looks at. A derivation may reach one tensor by very many paths.
const MOST_VISITS: usize = 512;
/// A cast of a float of more bits than this to an integer may give anything.
const MOST_CAST_BITS: i32 = 31;

pub(super) struct Estimate {
    pub span: Span,
    /// Where the span holds: no divisor is 0, and no narrow integer wraps.
    pub holds_if: Condition,
    /// The graph's inputs that the span rests on, by index.
    pub inputs: BTreeSet<usize>,
    /// Whether elements of those inputs are added up, as a mask's are.
    pub sums_an_input: bool,
}

/// Bounds an integer tensor, supposing that the elements of the graph's inputs are within `of_inputs`.
pub(super) fn estimate(cx: &Context, tensor: &Tensor, of_inputs: &Span) -> Result<Estimate> {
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
    let span = reader.integers(tensor)?;
    let Reader { needs, inputs, sums_an_input, .. } = reader;
    Ok(Estimate { span, holds_if: Condition::all(needs), inputs, sums_an_input })
}

struct Reader<'r> {
    cx: &'r Context<'r>,
    of_inputs: &'r Span,
    /// What the tests of the enclosing `Where`s say of a tensor's element at the place that is being bounded.
    tested: Vec<(Rc<Tensor>, Span)>,
    needs: Vec<Condition>,
    inputs: BTreeSet<usize>,
    input_reads: usize,
    sums_an_input: bool,
    visits: usize,
}

impl Reader<'_> {
    fn may_visit(&mut self) -> Result<bool> {
        self.cx.budget.charge(16)?;
        self.visits += 1;
        Ok(self.visits <= MOST_VISITS)
    }

    fn integers(&mut self, tensor: &Tensor) -> Result<Span> {
        if tensor.dtype == Dtype::Bool {
            return Ok(Span::between(Size::ZERO, Size::ONE));
        }
        let unwrapped = if self.may_visit()? { or_unknown(self.unwrapped(tensor).map(Some))? } else { None };
        let mut span = self.in_dtype(unwrapped.unwrap_or_else(Span::unbounded), tensor.dtype)?;
        for (_, known) in self.tested.iter().filter(|(tested, _)| tested.has_elements_of(tensor)) {
            span = span.overlap(self.cx, known)?;
        }
        Ok(span)
    }

    /// The span, with the need that it fits the dtype. If it never does, the elements wrap and may be any of the dtype.
    fn in_dtype(&mut self, span: Span, dtype: Dtype) -> Result<Span> {
        let Some((least, greatest)) = integer_range(dtype) else { return Ok(Span::unbounded()) };
        // Only clamping leaves a span with one bound, and clamping never wraps.
        if dtype == Dtype::Int64 || (dtype == Dtype::Int32 && !span.has_both_bounds()) {
            return Ok(span);
        }
        if span.has_both_bounds() {
            let least_fits = Condition::at_least(&span.least, &least.into())?;
            let fits = least_fits.and(Condition::at_least(&greatest.into(), &span.greatest)?);
            if fits != false.into() {
                self.needs.push(fits);
                return Ok(span);
            }
        }
        Ok(match dtype {
            // No table has a row for each of these.
            Dtype::Int32 | Dtype::Uint64 => Span::unbounded(),
            _ => Span::between(least.into(), greatest.into()),
        })
    }

    /// The span that exact arithmetic would give.
    fn unwrapped(&mut self, tensor: &Tensor) -> Result<Span> {
        if let Contents::Input(index) = tensor.contents {
            self.inputs.insert(index);
            self.input_reads += 1;
            return Ok(self.of_inputs.clone());
        }
        let Some(derivation) = tensor.derivation() else {
            // A derivation does not say which axes its elements moved to.
            return Ok(tensor.span(self.cx)?.as_ref().map_or_else(Span::unbounded, Span::shuffled));
        };
        if derivation.operation.is_elementwise() {
            return self.derived(&derivation.operation, &derivation.operands);
        }
        // What a test says of one place does not hold of the element that is moved there.
        let tested = std::mem::take(&mut self.tested);
        let span = self.derived(&derivation.operation, &derivation.operands);
        self.tested = tested;
        span
    }

    fn derived(&mut self, operation: &Operation, operands: &[Rc<Tensor>]) -> Result<Span> {
        let cx = self.cx;
        Ok(match (operation, operands) {
            (Operation::Arithmetic(op), [a, b]) => {
                let a = self.integers(a)?;
                let b = self.integers(b)?;
                self.arithmetic(*op, &a, &b)?
            }
            (Operation::Neg, [x]) => self.integers(x)?.negated(),
            (Operation::Abs, [x]) => self.bounded_on_both_sides(x)?.absolute(cx)?,
            (Operation::Sign, _) => Span::between((-1).into(), Size::ONE),
            (Operation::Moved, [x]) => self.integers(x)?,
            (Operation::Cast, [x]) if is_float(x.dtype) => {
                let span = self.floats(x)?.and_then(|range| range.truncated(MOST_CAST_BITS));
                span.unwrap_or_else(Span::unbounded)
            }
            (Operation::Cast, [x]) => self.bounded_on_both_sides(x)?,
            (Operation::Select, [test, if_true, if_false]) => {
                let if_true = self.where_test_is(test, true, if_true)?;
                if_true.hull(cx, &self.where_test_is(test, false, if_false)?)?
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
                each.times(cx, &Span::between(fewest.clone(), most.clone()))?
            }
            (Operation::Position(size), _) => Span::between(Size::ZERO, cx.sub(size, &Size::ONE)?),
            _ => Span::unbounded(),
        })
    }

    /// For an operation that may wrap whatever lies on a side with no bound.
    fn bounded_on_both_sides(&mut self, tensor: &Tensor) -> Result<Span> {
        let span = self.integers(tensor)?;
        Ok(if span.has_both_bounds() { span } else { Span::unbounded() })
    }

    fn arithmetic(&mut self, op: Arithmetic, a: &Span, b: &Span) -> Result<Span> {
        let cx = self.cx;
        match op {
            Arithmetic::Add => a.plus(cx, b),
            Arithmetic::Sub => a.plus(cx, &b.negated()),
            Arithmetic::Mul => a.times(cx, b),
            Arithmetic::Min => a.minimum(cx, b),
            Arithmetic::Max => a.maximum(cx, b),
            Arithmetic::Div | Arithmetic::Mod | Arithmetic::Fmod if b.has_both_bounds() => {
                self.needs.push(Condition::at_least(&b.least, &Size::ONE)?);
                divided(cx, op, a, b)
            }
            _ => Ok(Span::unbounded()),
        }
    }

    /// The span of one choice of a `Where`, at the places where its test comes out as `holds`.
    fn where_test_is(&mut self, test: &Tensor, holds: bool, choice: &Tensor) -> Result<Span> {
        let known = self.tested.len();
        self.tested.extend(told_by(self.cx, test, holds)?);
        let span = self.integers(choice);
        self.tested.truncate(known);
        span
    }

    fn floats(&mut self, tensor: &Tensor) -> Result<Option<FloatRange>> {
        if !is_float(tensor.dtype) {
            let span = self.integers(tensor)?;
            if integer_range(tensor.dtype).is_none() || tensor.dtype == Dtype::Uint64 {
                return Ok(None);
            }
            return FloatRange::of_integers(self.cx, &span, (i64::MIN, i64::MAX)).map(Some);
        }
        if let Some(Element::Float(value)) = tensor.uniform() {
            return Ok(FloatRange::of_constant(*value));
        }
        let Some(derivation) = tensor.derivation().filter(|derivation| derivation.operation.is_elementwise()) else {
            return Ok(None);
        };
        let mut operands = Vec::new();
        for operand in &derivation.operands {
            if !self.may_visit()? {
                return Ok(None);
            }
            let Some(range) = self.floats(operand)? else { return Ok(None) };
            operands.push(range);
        }
        Ok(on_floats(&derivation.operation, &operands))
    }
}

fn is_float(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::Float32 | Dtype::Float64)
}

/// The span of a quotient or a remainder, where every divisor is positive. ONNX's quotient is rounded toward zero.
fn divided(cx: &Context, op: Arithmetic, dividend: &Span, divisor: &Span) -> Result<Span> {
    if let (Arithmetic::Div, Some(divisor)) = (op, divisor.as_uniform()) {
        return dividend.mapped(|end| truncated(cx, end, divisor));
    }
    let greatest_remainder = cx.sub(&divisor.greatest, &Size::ONE)?;
    if op == Arithmetic::Mod && !dividend.is_nonnegative(cx)? {
        return Ok(Span::between(Size::ZERO, greatest_remainder));
    }
    let toward_zero = dividend.hull(cx, &Span::uniform(Size::ZERO))?;
    if op == Arithmetic::Div {
        return Ok(toward_zero);
    }
    toward_zero.overlap(cx, &Span::between(greatest_remainder.neg(), greatest_remainder))
}

fn on_floats(operation: &Operation, operands: &[FloatRange]) -> Option<FloatRange> {
    match (operation, operands) {
        (Operation::Cast, &[x]) => x.converted(),
        (Operation::Neg, &[x]) => x.negated(),
        (Operation::Abs, &[x]) => x.absolute(),
        (Operation::Round, &[x]) => x.rounded(),
        (Operation::Log, &[x]) => x.logarithm(),
        (Operation::Sqrt, &[x]) => x.square_root(),
        (Operation::Arithmetic(op), &[a, b]) => match op {
            Arithmetic::Add => a.combined(b, |a, b| a + b),
            Arithmetic::Sub => a.combined(b, |a, b| a - b),
            Arithmetic::Mul => a.combined(b, |a, b| a * b),
            Arithmetic::Div => a.divided_by(b),
            Arithmetic::Min => a.combined(b, f64::min),
            Arithmetic::Max => a.combined(b, f64::max),
            Arithmetic::Mod | Arithmetic::Fmod | Arithmetic::Pow => None,
        },
        _ => None,
    }
}

/// The tensor that a test compares with one integer, and its span where the test comes out as `holds`.
fn told_by(cx: &Context, test: &Tensor, holds: bool) -> Result<Option<(Rc<Tensor>, Span)>> {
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
    let Some(end) = or_unknown(cx.add(limit, &shift.into()).map(Some))? else { return Ok(None) };
    let span = if is_upper { Span::between(i64::MIN.into(), end) } else { Span::between(end, i64::MAX.into()) };
    Ok(Some((tested.clone(), span)))
}
