//! The promise, for every op: binding and then applying agrees with applying and then binding.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::addresses::Model;
use super::compute_programs::calls;
use super::programs::{Case, case, case_among};
use super::{run, run_with, seeded};
use crate::engine::torch::all_ops;
use crate::engine::{
    Budget, Condition, Descriptor, Error, Evaluation, Prover, Reason, RunOptions, Size, TensorInput, TensorSpec, Truth,
    Value, parse_condition, parse_size,
};

/// The values of `b` and `s`.
#[derive(Clone, Copy, Debug)]
struct Point(i64, i64);

impl Point {
    fn value(self, name: &str) -> Option<i64> {
        [("b", self.0), ("s", self.1)].into_iter().find_map(|(own, value)| (own == name).then_some(value))
    }

    fn number(self, size: &Size) -> i64 {
        size.evaluate(&|name| self.value(name)).unwrap_or_else(|| panic!("{size} has no value at {self:?}")) as i64
    }

    /// As a client would find it, from the condition's text.
    fn meets(self, condition: &str) -> bool {
        let parsed = parse_condition(condition, &Budget::default()).unwrap();
        parsed.evaluate(&|name| self.value(name)).unwrap_or_else(|| panic!("{condition} has no value at {self:?}"))
    }
}

fn leaves(value: &Value) -> Vec<Value> {
    let mut leaves = Vec::new();
    let mut keep = |leaf: &Value| {
        leaves.push(leaf.clone());
        Ok::<_, Error>(())
    };
    value.visit_leaves(&mut keep).unwrap();
    leaves
}

fn check_leaf(
    dynamic: &Value,
    bound: &Value,
    point: Point,
    prover: Prover,
    may_copy: bool,
    is_general: bool,
) -> Result<(), TestCaseError> {
    let number = &|size: &Size| point.number(size);
    match (dynamic, bound) {
        (Value::Int(dynamic), Value::Int(bound)) => {
            let want = number(bound);
            let bounds = prover.bounds(dynamic)?;
            prop_assert_eq!(number(dynamic), want);
            prop_assert!(bounds.lower <= Some(want) && bounds.upper.is_none_or(|upper| want <= upper), "{:?}", bounds);
        }
        (Value::Truth(dynamic), Value::Truth(bound)) => {
            let holds = *bound == Condition::from(true);
            prop_assert_eq!(point.meets(&dynamic.to_string()), holds);
            prop_assert_ne!(prover.truth(dynamic)?, Truth::from(!holds));
        }
        (Value::Tensor(dynamic), Value::Tensor(bound)) => {
            let [found, want] = [dynamic, bound].map(|tensor| {
                let numbers = |sizes: &[Size]| sizes.iter().map(number).collect::<Vec<_>>();
                let model = Model::strided(
                    &numbers(tensor.shape()),
                    &numbers(&tensor.layout.strides),
                    number(&tensor.layout.offset),
                );
                (model, tensor.buffer.as_ref().map(number))
            });
            prop_assert_eq!((dynamic.dtype, &found.0.shape), (bound.dtype, &want.0.shape));
            prop_assert!(dynamic.aliases_input == Truth::Depends || dynamic.aliases_input == bound.aliases_input);
            // The one exception: where a possible copy is a view, the answer has the copy's layout.
            let is_known_copy = (dynamic.aliases_input, bound.aliases_input) == (Truth::Depends, Truth::Never);
            if is_general && (!may_copy || is_known_copy) {
                prop_assert_eq!(found, want);
            }
        }
        _ => prop_assert_eq!(dynamic, bound),
    }
    Ok(())
}

/// A compute op's result has the layout of the general case, in which no dynamic size that it meets is 0 or 1.
fn is_general_case(dynamic: &Evaluation, point: Point) -> bool {
    let computes = |name: &str| all_ops().iter().any(|op| op.name == name && !calls(op).is_empty());
    let steps = dynamic.steps.iter().filter(|step| step.copies != Truth::Never && computes(step.op));
    let mut values = steps.flat_map(|step| step.arguments.iter().chain([&step.result])).flat_map(leaves);
    values.all(|value| match value {
        Value::Tensor(tensor) => tensor.shape().iter().all(|size| size.as_int().is_some() || point.number(size) > 1),
        _ => true,
    })
}

/// What the answer promises at one point, against what the program gives once it is bound there.
fn check_point(
    dynamic: &Evaluation,
    bound: &Result<Value, Error>,
    point: Point,
    is_one_op: bool,
) -> Result<(), TestCaseError> {
    let broken = dynamic.findings.iter().find(|finding| !point.meets(&finding.condition.to_string()));
    match (&dynamic.value, bound, broken) {
        (Ok(_), _, Some(finding)) => prop_assert!(!finding.is_required || bound.is_err(), "{:?}", finding),
        (Ok(found), Ok(bound), None) => {
            let found = leaves(found);
            let bound = leaves(bound);
            let budget = Budget::default();
            let prover = Prover { scope: &dynamic.scope, facts: Some(&dynamic.facts), budget: &budget };
            let may_copy = dynamic.steps.last().is_some_and(|step| step.copies == Truth::Depends);
            let is_general = is_general_case(dynamic, point);
            prop_assert_eq!(found.len(), bound.len());
            prop_assert!(
                dynamic.scope.iter().all(|(name, range)| point.value(name).is_none_or(|value| range.contains(value)))
            );
            found
                .iter()
                .zip(&bound)
                .try_for_each(|(found, bound)| check_leaf(found, bound, point, prover, may_copy, is_general))?;
        }
        // Here the op is not run even on numbers, so there is nothing to compare the condition with.
        (Err(error), Err(bound), _) if error.reason() == Reason::DependsOnSymbols && bound.0.is_unsupported => {}
        (Err(error), ..) if error.reason() == Reason::DependsOnSymbols => {
            let holds = point.meets(&error.details().condition);
            let message = error.to_string();
            if message.contains("the case that was assumed") {
                prop_assert!(!holds || bound.is_err(), "{}", message);
            } else if !is_one_op {
                // Later ops were not looked at, but this one fails where its condition does.
                prop_assert!(holds || message.contains("varies") || bound.is_err() || broken.is_some(), "{}", message);
            } else if message.contains("varies") {
                prop_assert!(!holds || bound.is_ok(), "{}, but bound it is {:?}", message, bound);
            } else {
                prop_assert_eq!(holds, bound.is_ok(), "{}, but bound it is {:?}", message, bound);
            }
        }
        (Err(error), Err(_), _) if error.reason() != Reason::LimitExceeded => {}
        (found, bound, _) => prop_assert!(false, "{:?}, but bound it is {:?}", found, bound),
    }
    Ok(())
}

/// Whatever comes out reads back as an equal descriptor, from its text and from its fields.
fn check_sending_back(descriptor: &Descriptor) -> Result<(), TestCaseError> {
    prop_assert_eq!(&descriptor.to_string().parse::<Descriptor>(), &Ok(descriptor.clone()), "as text");
    let budget = Budget::default();
    let Descriptor { tensor, scope } = descriptor;
    let reread = |size: &Size| parse_size(&size.to_string(), &budget);
    let layout = tensor.layout.map_sizes(reread)?;
    let spec = TensorSpec {
        strides: Some(layout.strides),
        offset: layout.offset,
        buffer: tensor.buffer.as_ref().map(reread).transpose()?,
        ..TensorSpec::new(tensor.dtype, layout.shape)
    };
    let symbols = scope.iter().map(|(name, range)| range.declaration(name.clone())).collect();
    prop_assert_eq!(&TensorInput::from_spec(spec, symbols).descriptor(&budget), &Ok(descriptor.clone()), "as fields");
    Ok(())
}

/// Whether the program gave a value.
fn check(case: &Case) -> Result<bool, TestCaseError> {
    let [(least_b, most_b), (least_s, most_s)] = case.ranges;
    let symbols = [format!("{least_b}<=b<={most_b}"), format!("{least_s}<=s<={most_s}")];
    let points = (least_b..=most_b).flat_map(|b| (least_s..=most_s).map(move |s| Point(b, s)));
    let points: Vec<_> =
        points.filter(|point| case.constraints.iter().all(|condition| point.meets(condition))).collect();
    // The op's input is a descriptor, so that binding it is all that happens before the op.
    let input = run(&case.x, &symbols, &[], "x")?;
    let x = Descriptor::of(input.value?.into_only_tensor()?, &input.scope).to_string();
    let options = RunOptions {
        constraints: &case.constraints,
        finds_conditions: case.finds_conditions,
        traces: true,
        ..Default::default()
    };
    let dynamic = match run_with(&x, &symbols, &[], &case.program, options) {
        Err(error) if error.reason() == Reason::SymbolConflict && points.is_empty() => return Ok(false),
        outcome => outcome?,
    };
    prop_assert!(!points.is_empty(), "the constraints cannot be met");
    prop_assert!(case.finds_conditions || dynamic.findings.is_empty());
    // A literal is a descriptor, and with no findings it is refused if any value in range makes it invalid.
    if !case.finds_conditions && dynamic.value.as_ref().is_err_and(|error| error.details().subject == "shape") {
        return Ok(false);
    }

    let is_one_op = !case.program.contains('\n') && !case.program.starts_with('(');
    let mut reasons = Vec::new();
    for &point in &points {
        let bound = run(&x, &symbols, &[("b", point.0), ("s", point.1)], &case.program)?.value;
        check_point(&dynamic, &bound, point, is_one_op)
            .map_err(|fault| TestCaseError::fail(format!("of {x} at {point:?}: {fault}")))?;
        reasons.extend(bound.err().map(|error| error.reason()));
    }
    for (index, finding) in dynamic.findings.iter().enumerate().filter(|(_, finding)| !finding.fails_at.is_empty()) {
        let agrees = |point: &&Point| finding.fails_at.iter().all(|(name, &value)| point.value(name) == Some(value));
        let first_broken =
            |point: &Point| dynamic.findings.iter().position(|other| !point.meets(&other.condition.to_string()));
        prop_assert!(
            points.iter().filter(agrees).any(|point| first_broken(point) == Some(index)),
            "{:?}",
            dynamic.findings
        );
    }
    match &dynamic.value {
        Ok(value) => {
            for leaf in leaves(value).into_iter().filter(|leaf| matches!(leaf, Value::Tensor(_))) {
                check_sending_back(&Descriptor::of(leaf.into_only_tensor()?, &dynamic.scope))?;
            }
        }
        // A program can fail for one reason at some values and for another at the rest.
        Err(error) if error.reason() != Reason::DependsOnSymbols => {
            prop_assert!(
                reasons.contains(&error.reason()),
                "{:?}: {}, but bound it is {:?}",
                error.reason(),
                error,
                reasons
            );
        }
        Err(_) => {}
    }
    Ok(dynamic.value.is_ok())
}

#[test]
fn binding_commutes_with_every_op() {
    let tried = Cell::new(0);
    let succeeded = Cell::new(0);
    let outcome = TestRunner::new(seeded(3000)).run(&case(), |case| {
        let has_value = check(&case)?;
        tried.set(tried.get() + 1);
        succeeded.set(succeeded.get() + u32::from(has_value));
        Ok(())
    });
    outcome.unwrap_or_else(|fault| panic!("{fault}"));
    // Programs that all fail would agree with anything.
    assert!(2 * succeeded.get() >= tried.get(), "only {} of {} programs gave a value", succeeded.get(), tried.get());
}

#[test]
fn binding_commutes_with_every_compute_op() {
    let mut faults = Vec::new();
    for (index, op) in all_ops().iter().enumerate().filter(|(_, op)| !calls(op).is_empty()) {
        let mut config = seeded(5);
        let succeeded = Cell::new(false);
        if let RngSeed::Fixed(seed) = &mut config.rng_seed {
            *seed = seed.wrapping_mul(1000).wrapping_add(index as u64);
        }
        let mut outcome = Ok(());
        let most = 100 * config.cases;
        // Programs that all fail would agree with anything, so it goes on until one gives a value.
        while outcome.is_ok() && !succeeded.get() {
            assert!(config.cases < most, "{op} never gave a value");
            outcome = TestRunner::new(config.clone()).run(&case_among(calls(op)), |case| {
                check(&case).map(|has_value| succeeded.set(succeeded.get() || has_value))
            });
            config.cases *= 4;
        }
        faults.extend(outcome.err().map(|fault| format!("{op}: {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
