//! Spans against the elements that they stand for.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{FloatRange, Span, even_step};
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::symbolic::Size;

/// The span of a column if `is_column`, and otherwise of a row.
fn span_of(elements: &[i64], is_column: bool) -> Span {
    let length = Size::count(elements.len());
    let shape = if is_column { [length, Size::ONE] } else { [Size::ONE, length] };
    let least = *elements.iter().min().unwrap();
    let greatest = *elements.iter().max().unwrap();
    Span::of_table(least.into(), greatest.into(), even_step(elements), &shape)
}

fn assert_describes(span: &Span, elements: &[i64]) {
    let least = span.least.as_int().unwrap();
    let greatest = span.greatest.as_int().unwrap();
    assert!(elements.iter().all(|element| (least..=greatest).contains(element)), "{elements:?}: {least}..={greatest}");
    assert!(!span.reaches_least || elements.contains(&least), "{elements:?} lacks {least}");
    assert!(!span.reaches_greatest || elements.contains(&greatest), "{elements:?} lacks {greatest}");
    if span.step.is_some() {
        assert_eq!(span.step, even_step(elements));
    }
}

fn in_context(work: impl FnOnce(&Context)) {
    work(&Context::over(Default::default(), &Budget::default()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_span_bounds_every_result_and_reaches_only_ends_that_occur(
        pairs in prop::collection::vec((-4..5_i64, -4..5_i64), 1..4),
        are_on_different_axes: bool,
    ) {
        let (a, b): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let of_a = span_of(&a, are_on_different_axes);
        let of_b = span_of(&b, false);
        let results = |function: fn(i64, i64) -> i64| -> Vec<i64> {
            // A uniform operand adds no axis along which the results differ.
            if are_on_different_axes && of_a.axes != 0 && of_b.axes != 0 {
                a.iter().flat_map(|&x| b.iter().map(move |&y| function(x, y))).collect()
            } else {
                a.iter().zip(&b).map(|(&x, &y)| function(x, y)).collect()
            }
        };
        in_context(|cx| {
            assert_describes(&of_a.plus(cx, &of_b).unwrap(), &results(|x, y| x + y));
            assert_describes(&of_a.times(cx, &of_b).unwrap(), &results(|x, y| x * y));
            assert_describes(&of_a.minimum(cx, &of_b).unwrap(), &results(i64::min));
            assert_describes(&of_a.maximum(cx, &of_b).unwrap(), &results(i64::max));
            assert_describes(&of_a.hull(cx, &of_b).unwrap(), &[&a[..], &b[..]].concat());
            assert_describes(&of_a.negated(), &a.iter().map(|x| -x).collect::<Vec<_>>());
            assert_describes(&of_a.absolute(cx).unwrap(), &a.iter().map(|x| x.abs()).collect::<Vec<_>>());
        });
    }
}

#[test]
fn arithmetic_that_may_wrap_loses_both_bounds_and_clamping_gives_one() {
    in_context(|cx| {
        let one = Span::uniform(Size::ONE);
        let positive = Span::unbounded().maximum(cx, &one).unwrap();
        assert_eq!((positive.known_least(), positive.known_greatest()), (Some(&Size::ONE), None));
        for wrapped in [positive.plus(cx, &one), positive.times(cx, &positive), Span::unbounded().absolute(cx)] {
            assert!(wrapped.unwrap() == Span::unbounded());
        }
    });
}

#[test]
fn a_constant_at_the_limit_of_i64_is_a_bound() {
    assert!(Span::uniform(i64::MAX.into()).has_both_bounds());
}

#[test]
fn a_float_range_ends_where_a_result_may_not_be_finite() {
    let zero = FloatRange::of_constant(0.0).unwrap();
    let eight = FloatRange::of_constant(8.0).unwrap();
    assert!(zero.hull(eight).logarithm().is_none());
    assert!(eight.divided_by(zero.hull(eight)).is_none());
    let halves = eight.divided_by(FloatRange::of_constant(2.0).unwrap()).unwrap().truncated(31).unwrap();
    // A kernel may round the quotient to just under 4.
    assert_eq!((halves.least.as_int(), halves.greatest.as_int()), (Some(3), Some(4)));
}
