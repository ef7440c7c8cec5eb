//! The algebra and the prover against brute force, on seeded random expressions.

use proptest::prelude::*;

use super::{Condition, Facts, Largest, Name, Prover, Range, Scope, Size, Truth, learn, without_enumeration};
use crate::engine::python::{parse_condition, parse_size};
use crate::engine::tests::seeded;
use crate::engine::{Budget, Reason};

const NAMES: [&str; 3] = ["a", "b", "c"];
type Point = [i64; 3];

/// An expression as written, with its own evaluator.
#[derive(Clone, Debug)]
enum Tree {
    Number(i64),
    Symbol(usize),
    Binary(&'static str, Box<Tree>, Box<Tree>),
}

impl Tree {
    fn text(&self) -> String {
        match self {
            Self::Number(value) => format!("({value})"),
            Self::Symbol(index) => NAMES[*index].to_owned(),
            Self::Binary(name @ ("min" | "max"), a, b) => format!("{name}({}, {})", a.text(), b.text()),
            Self::Binary(sign, a, b) => format!("({} {sign} {})", a.text(), b.text()),
        }
    }

    fn value(&self, point: Point) -> i128 {
        let (sign, a, b) = match self {
            Self::Number(value) => return (*value).into(),
            Self::Symbol(index) => return point[*index].into(),
            Self::Binary(sign, a, b) => (*sign, a.value(point), b.value(point)),
        };
        let floor = || a / b - i128::from(a % b != 0 && (a < 0) != (b < 0));
        match sign {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "**" => a.pow(b as u32),
            "//" => floor(),
            "%" => a - b * floor(),
            "min" => a.min(b),
            "max" => a.max(b),
            "==" => (a == b).into(),
            "!=" => (a != b).into(),
            "<" => (a < b).into(),
            ">=" => (a >= b).into(),
            "and" => a & b,
            "or" => a | b,
            other => unreachable!("{other}"),
        }
    }
}

fn binary(
    signs: &'static [&'static str],
    a: impl Strategy<Value = Tree>,
    b: impl Strategy<Value = Tree>,
) -> impl Strategy<Value = Tree> {
    (prop::sample::select(signs), a, b).prop_map(|(sign, a, b)| Tree::Binary(sign, a.into(), b.into()))
}

fn expression() -> BoxedStrategy<Tree> {
    let symbol = || (0..3_usize).prop_map(Tree::Symbol);
    let leaf = prop_oneof![1 => (-4..9_i64).prop_map(Tree::Number), 2 => symbol()];
    let grow = move |inner: BoxedStrategy<Tree>| {
        let number = prop::sample::select(&[-3, -2, 2, 2, 3, 4, 6, 9, 12][..]).prop_map(Tree::Number);
        let divisor = prop_oneof![3 => number, 1 => binary(&["+"], symbol(), (1..3_i64).prop_map(Tree::Number))];
        prop_oneof![
            6 => binary(&["+", "-", "-", "*", "*", "min", "max"], inner.clone(), inner.clone()),
            3 => binary(&["//", "%"], inner.clone(), divisor),
            1 => binary(&["**"], inner, Just(Tree::Number(2))),
        ]
    };
    leaf.prop_recursive(3, 10, 2, grow).boxed()
}

fn condition() -> impl Strategy<Value = Tree> {
    let comparison = binary(&["==", "!=", "<", ">="], expression(), expression());
    comparison.prop_recursive(2, 3, 2, |inner| binary(&["and", "or"], inner.clone(), inner))
}

/// Each symbol's minimum, width, and whether it has no maximum. An open range is also sampled far beyond its width.
#[derive(Clone, Debug)]
struct Ranges([(i64, i64, bool); 3]);

fn ranges() -> impl Strategy<Value = Ranges> {
    prop::array::uniform3((prop::sample::select(&[0, 0, 1, 1, 2, 3, 8][..]), 0..7_i64, prop::bool::weighted(0.2)))
        .prop_map(Ranges)
}

impl Ranges {
    fn scope(&self) -> Scope {
        let range = |(min, width, is_open): (i64, i64, bool)| Range { min, max: (!is_open).then_some(min + width) };
        NAMES.into_iter().zip(self.0).map(|(name, stated)| (name.into(), range(stated))).collect()
    }

    fn points(&self) -> Vec<Point> {
        let [a, b, c] = self.0.map(|(min, width, is_open)| {
            (min..=min + width).chain([37, 1000].into_iter().filter(|_| is_open)).collect::<Vec<_>>()
        });
        a.iter()
            .flat_map(|&a| b.iter().map(move |&b| (a, b)))
            .flat_map(|(a, b)| c.iter().map(move |&c| [a, b, c]))
            .collect()
    }

    fn is_closed(&self) -> bool {
        self.0.iter().all(|(.., is_open)| !is_open)
    }
}

fn value_at(size: &Size, point: Point) -> i128 {
    size.evaluate(&|name| NAMES.iter().position(|known| *known == name).map(|index| point[index])).unwrap()
}

fn holds_at(condition: &Condition, point: Point) -> bool {
    condition.map_sizes(|size| Ok(Size::wide(value_at(size, point)))).unwrap() == true.into()
}

fn all_known(scope: &Scope, facts: &Facts) -> String {
    let relations = facts.relations().cloned().unwrap_or_default();
    let symbols = NAMES.map(Into::into).into();
    let joints = relations.joint.related(symbols, usize::MAX, &Budget::default()).unwrap();
    let joints: Vec<_> = joints.iter().map(|joint| joint.condition.to_string()).collect();
    for name in NAMES.map(Name::from) {
        let users = relations.solved.iter().filter(|(_, value)| value.symbols().contains(&name));
        assert!(relations.solved_with(&name).eq(users.map(|(solved, _)| solved)));
    }
    format!("{scope:?} {:?} {joints:?} {}", relations.solved, facts.count())
}

/// Discards the rare expression that is past a limit.
fn within_limits<T>(parsed: Result<T, crate::Error>) -> Result<T, TestCaseError> {
    parsed.map_err(|error| {
        if error.reason() == Reason::LimitExceeded {
            TestCaseError::reject("too long")
        } else {
            TestCaseError::fail(error.to_string())
        }
    })
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn normal_form_keeps_the_value_and_reads_back(tree in expression(), ranges in ranges()) {
        let scope = ranges.scope();
        let budget = Budget::default();
        let prover = Prover::over(&scope, &budget);
        let size = prover.simplify(&within_limits(parse_size(&tree.text(), &budget))?)?;
        for point in ranges.points() {
            prop_assert_eq!(value_at(&size, point), tree.value(point), "{} at {:?}", size, point);
        }
        let text = size.to_string();
        prop_assert_eq!(&prover.simplify(&parse_size(&text, &budget)?)?, &size);
        prop_assert!(!text.contains("+ -") && !text.ends_with("+ 0") && !text.starts_with("1*"), "{}", text);
    }

    #[test]
    fn bounds_hold(tree in expression(), ranges in ranges()) {
        let scope = ranges.scope();
        let budget = Budget::default();
        let bounds = Prover::over(&scope, &budget).bounds(&within_limits(parse_size(&tree.text(), &budget))?)?;
        for point in ranges.points() {
            let value = tree.value(point);
            prop_assert!(bounds.lower.is_none_or(|lower| value >= lower.into()), "{:?} at {:?}", bounds, point);
            prop_assert!(bounds.upper.is_none_or(|upper| value <= upper.into()), "{:?} at {:?}", bounds, point);
        }
    }

    #[test]
    fn proofs_and_examples_are_true(tree in condition(), ranges in ranges()) {
        let scope = ranges.scope();
        let budget = Budget::default();
        let prover = Prover::over(&scope, &budget);
        let condition = within_limits(parse_condition(&tree.text(), &budget))?;
        let outcomes: Vec<bool> = ranges.points().into_iter().map(|point| tree.value(point) == 1).collect();
        let truth = if !outcomes.contains(&false) { Truth::Always } else if !outcomes.contains(&true) { Truth::Never } else { Truth::Depends };
        let found = prover.truth(&condition)?;
        let by_rules = without_enumeration(|| prover.truth(&condition))?;
        prop_assert!(found == truth || found == Truth::Depends, "{:?}", found);
        prop_assert!(by_rules == truth || by_rules == Truth::Depends, "{:?} by the rules alone", by_rules);
        if let Some(example) = prover.example(&condition)? {
            let point = NAMES.map(|name| example.get(name).copied().unwrap_or(scope[name].min));
            prop_assert_eq!(tree.value(point), 1);
            prop_assert!(NAMES.into_iter().zip(point).all(|(name, value)| scope[name].bound_to(&name.into(), value).is_ok()));
        }
    }

    #[test]
    fn a_readable_condition_holds_in_the_same_places(tree in condition(), ranges in ranges()) {
        let scope = ranges.scope();
        let budget = Budget::default();
        let condition = within_limits(parse_condition(&tree.text(), &budget))?;
        let text = Prover::over(&scope, &budget).readable(&condition)?.to_string();
        let read_back = parse_condition(&text, &budget)?;
        for point in ranges.points() {
            prop_assert_eq!(holds_at(&read_back, point), tree.value(point) == 1, "{} at {:?}", text, point);
        }
    }

    #[test]
    fn a_branch_and_a_contradiction_leave_the_facts_as_they_were(
        outside in prop::collection::vec(condition(), 0..3),
        inside in prop::collection::vec(condition(), 1..4),
        ranges in ranges(),
    ) {
        let mut scope = ranges.scope();
        let mut facts = Facts::default();
        let budget = Budget::new(u64::MAX / 2);
        let take_in = |tree: &Tree, scope: &mut Scope, facts: &mut Facts| {
            let before = all_known(scope, facts);
            let is_learned = learn(scope, facts, &within_limits(parse_condition(&tree.text(), &budget))?, &budget);
            prop_assert!(is_learned == Ok(true) || all_known(scope, facts) == before);
            Ok(())
        };
        outside.iter().try_for_each(|tree| take_in(tree, &mut scope, &mut facts))?;
        let mut befores = Vec::new();
        for tree in &inside {
            befores.push(all_known(&scope, &facts));
            facts.begin_branch();
            take_in(tree, &mut scope, &mut facts)?;
            take_in(&inside[0], &mut scope, &mut facts)?;
        }
        let (outer_scope, outer_facts) = facts.outside_branches(&scope);
        prop_assert_eq!(&all_known(&outer_scope, &outer_facts), &befores[0]);
        for before in befores.into_iter().rev() {
            facts.roll_back(&mut scope);
            prop_assert_eq!(all_known(&scope, &facts), before);
        }
    }

    #[test]
    fn largest_is_the_largest(tree in condition(), ranges in ranges().prop_filter("closed", Ranges::is_closed)) {
        let scope = ranges.scope();
        let budget = Budget::default();
        let condition = within_limits(parse_condition(&tree.text(), &budget))?;
        let points = ranges.points();
        let always_holds = |a: &i64| points.iter().filter(|point| point[0] == *a).all(|point| tree.value(*point) == 1);
        let want = points.iter().map(|point| point[0]).filter(always_holds).max().map_or(Largest::NoValue, Largest::Value);
        let found = Prover::over(&scope, &budget).largest(&"a".into(), &condition)?;
        prop_assert!(found == want || found == Largest::NotProved, "{:?}, not {:?}", found, want);
    }
}

#[test]
fn the_rules_alone_decide_these_on_open_ranges() {
    let scope: Scope =
        [("b", 1), ("s", 1), ("p", 0)].into_iter().map(|(name, min)| (name.into(), Range { min, max: None })).collect();
    for (text, want) in [
        ("b*s >= s", Truth::Always),
        ("p // 2 <= p", Truth::Always),
        ("p // s <= p", Truth::Always),
        ("0 <= p % s < s", Truth::Always),
        ("s*s - 2*s + 1 >= 0", Truth::Always),
        ("s*(s + 1) % 2 == 0", Truth::Always),
        ("min(s, b) + max(s, b) == s + b", Truth::Always),
        ("p*min(s, b) <= p*s", Truth::Always),
        ("p // 2 + (p + 1) // 2 == p", Truth::Always),
        ("b != s or b*p == s*p", Truth::Always),
        ("s % 4096 != 0 or s % 64 == 0", Truth::Always),
        ("2*s == 4*b + 1", Truth::Never),
        ("s > b and b > s", Truth::Never),
        ("(b + 1)*(s + p) == 0", Truth::Never),
        // True at both ends of any range from 1, and false between.
        ("s*s - 7*s + 10 >= 0", Truth::Depends),
        ("s % 1000 != 999", Truth::Depends),
    ] {
        let budget = Budget::default();
        let condition = parse_condition(text, &budget).unwrap();
        assert_eq!(without_enumeration(|| Prover::over(&scope, &budget).truth(&condition)), Ok(want), "{text}");
    }
}
