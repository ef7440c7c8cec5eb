//! What is known of a tensor's elements. They are followed only as far as an index or a divisor may be made of them.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::engine::graph::ranges::{FloatRange, Span, integer_range};
use crate::engine::{Condition, Context, Dtype, Prover, Range, Size};

/// The most inputs that one tensor's elements are traced to.
const MOST_SOURCES: usize = 4;

#[derive(Clone)]
pub(super) struct Values<'a> {
    pub(super) dtype: Option<Dtype>,
    /// The bounds of integers and truth values. At worst they are the dtype's range.
    pub(super) span: Option<Span>,
    /// The bounds of floats that are known to be finite.
    pub(super) reals: Option<FloatRange>,
    pub(super) sources: Option<Sources<'a>>,
    pub(super) provisos: Provisos<'a>,
    pub(super) recipe: Option<Recipe<'a>>,
}

/// Where a tensor's elements come from. Each is computed from one of `inputs`, or else lies within `others`.
#[derive(Clone)]
pub(super) struct Sources<'a> {
    pub(super) inputs: Vec<Source<'a>>,
    pub(super) others: Option<Span>,
}

/// The elements `scale*element + shift`, for each element of an input.
#[derive(Clone, PartialEq)]
pub(super) struct Source<'a> {
    pub(super) input: &'a str,
    pub(super) scale: i64,
    pub(super) shift: Size,
    pub(super) share: Share,
    /// Whether the input's elements were cast to 32 bits.
    pub(super) is_narrowed: bool,
    /// Whether the absolute value of each element was taken before it was scaled.
    pub(super) is_absolute: bool,
}

/// How many of an input's elements reach a tensor. Only if all do can a request be refused for one of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Share {
    Some,
    AllUnlessEmpty,
    All,
}

/// The conditions under which the rest of `Values` is true.
#[derive(Clone)]
pub(super) struct Provisos<'a> {
    /// Inputs that are taken to hold only 0 and 1.
    pub(super) masks: BTreeSet<&'a str>,
    /// The condition that no integer on the way has wrapped.
    pub(super) sizes: Condition,
}

/// How each element is computed from the elements at the same place in other tensors.
#[derive(Clone)]
pub(super) struct Recipe<'a> {
    pub(super) step: Step,
    pub(super) operands: Vec<Rc<Values<'a>>>,
    /// How many recipes lie below, counted along every path.
    pub(super) length: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Cast,
    Negate,
    Absolute,
    Sign,
    Add,
    Multiply,
    Minimum,
    Maximum,
    FloorDivide,
    TruncDivide,
    /// The remainder with the divisor's sign. `Fmod` has the dividend's.
    Remainder,
    Fmod,
    BitAnd,
    Less,
    LessOrEqual,
    Divide,
    Log,
    Sqrt,
    /// Rounds up, down or to the nearest integer.
    Round,
}

/// The least and the greatest value of a dtype whose elements are followed.
pub(super) fn limits_of(dtype: Dtype) -> Option<(i64, i64)> {
    match dtype {
        Dtype::Bool => Some((0, 1)),
        // PyTorch has few kernels for these.
        Dtype::Uint16 | Dtype::Uint32 | Dtype::Uint64 => None,
        _ => integer_range(dtype),
    }
}

impl Source<'_> {
    /// Whether the elements are the input's own.
    pub(super) fn is_plain(&self) -> bool {
        self.scale == 1 && self.shift == Size::ZERO && !self.is_absolute
    }
}

impl<'a> Provisos<'a> {
    pub(super) fn none() -> Self {
        Self { masks: BTreeSet::new(), sizes: true.into() }
    }

    pub(super) fn are_none(&self) -> bool {
        self.masks.is_empty() && self.sizes == true.into()
    }

    pub(super) fn and(&self, other: &Self) -> Option<Self> {
        let masks = Some(&self.masks | &other.masks).filter(|masks| masks.len() <= MOST_SOURCES)?;
        Some(Self { masks, sizes: self.sizes.clone().and(other.sizes.clone()).within_limits().ok()? })
    }
}

impl<'a> Values<'a> {
    pub(super) fn any(dtype: Option<Dtype>) -> Self {
        let span = dtype.and_then(limits_of).map(|(least, greatest)| Span::between(least.into(), greatest.into()));
        Self { dtype, span, reals: None, sources: None, provisos: Provisos::none(), recipe: None }
    }

    pub(super) fn of_input(input: &'a str, dtype: Option<Dtype>) -> Self {
        let source =
            Source { input, scale: 1, shift: Size::ZERO, share: Share::All, is_narrowed: false, is_absolute: false };
        let is_integer = dtype.and_then(limits_of).is_some() && dtype != Some(Dtype::Bool);
        Self { sources: is_integer.then(|| Sources { inputs: vec![source], others: None }), ..Self::any(dtype) }
    }

    /// Integers that lie within the span, on the proviso that they fit the dtype. `None` if they never fit.
    pub(super) fn of_span(cx: &Context, dtype: Dtype, span: Span, provisos: &Provisos<'a>) -> Option<Self> {
        let (least, greatest) = limits_of(dtype)?;
        let mut fits = Condition::from(true);
        for (end, limit, is_upper) in [(&span.least, least, false), (&span.greatest, greatest, true)] {
            if dtype != Dtype::Int64 || !stays_in_64_bits(cx, end) {
                let (low, high) = if is_upper { (end.clone(), limit.into()) } else { (limit.into(), end.clone()) };
                let end_fits = Condition::at_least(&high, &low).ok()?;
                fits = if cx.proves(&end_fits).ok()? { fits } else { fits.and(end_fits) };
            }
        }
        let provisos = provisos.and(&Provisos { sizes: fits, ..Provisos::none() })?;
        (provisos.sizes != false.into()).then(|| Self { span: Some(span), provisos, ..Self::any(Some(dtype)) })
    }

    /// Whether both ends are tighter than the limits of 32 bits. A looser span proves nothing, since no table has so
    /// many rows.
    pub(super) fn is_bounded(&self) -> bool {
        let is_wide_limit = |end: &Size| end.as_int().is_some_and(|end| end.unsigned_abs() >= i32::MAX as u64);
        self.span.as_ref().is_some_and(|span| !is_wide_limit(&span.least) && !is_wide_limit(&span.greatest))
    }

    /// The values of a tensor that has this share of the elements, at other places. `span` gives its span.
    pub(super) fn moved(&self, share: Share, span: impl FnOnce(&Span) -> Span) -> Self {
        let mut moved = Self { span: self.span.as_ref().map(span), recipe: None, ..self.clone() };
        for source in moved.sources.iter_mut().flat_map(|sources| &mut sources.inputs) {
            source.share = source.share.min(share);
        }
        moved
    }

    /// The values of a tensor that has some of the elements.
    pub(super) fn some(&self) -> Self {
        self.moved(Share::Some, Span::loosened)
    }

    /// The values of a tensor whose every element comes from one of the two.
    pub(super) fn either(&self, cx: &Context, other: &Self) -> Option<Self> {
        if self.dtype != other.dtype {
            return None;
        }
        let span = self.span.as_ref().zip(other.span.as_ref()).and_then(|(a, b)| a.hull(cx, b).ok());
        let reals = self.reals.zip(other.reals).map(|(a, b)| a.hull(b));
        let sources = self.sources_with(cx, other, Share::Some);
        let provisos = self.provisos.and(&other.provisos)?;
        Some(Self { dtype: self.dtype, span, reals, sources, provisos, recipe: None })
    }

    /// The sources of a tensor that has this share of the elements of both.
    pub(super) fn sources_with(&self, cx: &Context, other: &Self, share: Share) -> Option<Sources<'a>> {
        if self.sources.is_none() && other.sources.is_none() {
            return None;
        }
        let of = |values: &Self| {
            values.sources.clone().or_else(|| Some(Sources { inputs: Vec::new(), others: Some(values.span.clone()?) }))
        };
        let first = of(self)?;
        let second = of(other)?;
        let mut inputs = Vec::new();
        for source in first.inputs.into_iter().chain(second.inputs) {
            let source = Source { share: source.share.min(share), ..source };
            if !inputs.contains(&source) {
                inputs.push(source);
            }
        }
        let others = match (first.others, second.others) {
            (Some(a), Some(b)) => Some(a.hull(cx, &b).ok()?),
            (a, b) => a.or(b),
        };
        (inputs.len() <= MOST_SOURCES).then_some(Sources { inputs, others })
    }

    /// The input that all elements come from.
    pub(super) fn only_source(&self) -> Option<&Source<'a>> {
        let Sources { inputs, others: None } = self.sources.as_ref()? else { return None };
        if let [source] = &inputs[..] { Some(source) } else { None }
    }

    /// The same values, on the proviso that their only source is a mask of 0 and 1.
    pub(super) fn as_mask(&self, cx: &Context) -> Option<Self> {
        let source = self.only_source()?;
        let span = Span::between(Size::ZERO, Size::ONE).times(cx, &Span::uniform(source.scale.into())).ok()?;
        let provisos = self.provisos.and(&Provisos { masks: [source.input].into(), ..Provisos::none() })?;
        Self::of_span(cx, self.dtype?, span.plus(cx, &Span::uniform(source.shift.clone())).ok()?, &provisos)
    }
}

/// Whether the end fits 64 bits at all sizes of up to 31 bits. Larger sizes are ignored, since stating the limit would
/// add `n < 2**63` to every condition.
fn stays_in_64_bits(cx: &Context, end: &Size) -> bool {
    if end.as_wide().is_some() {
        return end.as_int().is_some();
    }
    let range = Range { min: 0, max: Some(i32::MAX.into()) };
    let scope = end.symbols().into_iter().map(|name| (name, range)).collect();
    let bounds = Prover::over(&scope, cx.budget).bounds(end);
    bounds.is_ok_and(|bounds| {
        bounds.lower.is_some_and(|low| low > i64::MIN) && bounds.upper.is_some_and(|high| high < i64::MAX)
    })
}
