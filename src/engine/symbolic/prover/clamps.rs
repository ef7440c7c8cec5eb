//! Keeps chains of clamps shallow: `max(max(s - 1, 0) - 1, 0)` is `max(s - 2, 0)`.
//!
//! Addition, and multiplication and division by a number, all distribute over `min` and `max`. So any nest of them can
//! be written as one `max` of `min`s, and repeated slicing does not make a size deeper.

use super::sign::Signs;
use crate::engine::size::{Atom, Function, Size, Term};

/// A `max` of `min`s. Each inner list holds the arguments of one `min`.
type Clauses = Vec<Vec<Size>>;

/// Distributing can square the number of arguments. Past this many, the result would not be shorter.
const MOST_LEAVES: usize = 32;

fn opposite(function: Function) -> Function {
    if function == Function::Min { Function::Max } else { Function::Min }
}

/// The term's function and arguments, if the term is a number times a `min`, a `max`, or a quotient whose dividend has
/// such a term.
fn as_clamp(term: &Term) -> Option<(Function, &[Size])> {
    let [(atom @ Atom::Call(function, arguments), 1)] = term.factors.as_slice() else { return None };
    let is_clamp = *function != Function::Floor
        || atom.as_floor().is_some_and(|(dividend, _)| dividend.terms().iter().any(|inner| as_clamp(inner).is_some()));
    is_clamp.then_some((*function, arguments))
}

fn within_limit(clauses: Clauses) -> Option<Clauses> {
    (clauses.iter().map(Vec::len).sum::<usize>() <= MOST_LEAVES).then_some(clauses)
}

fn pairwise(left: &Clauses, right: &Clauses, join: impl Fn(&[Size], &[Size]) -> Option<Vec<Size>>) -> Option<Clauses> {
    (left.len() * right.len() <= MOST_LEAVES).then_some(())?;
    within_limit(left.iter().flat_map(|a| right.iter().map(|b| join(a, b))).collect::<Option<_>>()?)
}

impl Signs<'_> {
    /// Rewrites a nested `min` or `max` as one `max` of `min`s. `None` unless the result is shorter.
    pub fn unnested(&self, size: &Size) -> Option<Size> {
        let Atom::Call(outer, arguments) = size.as_atom()? else { return None };
        let mut inner = arguments.iter().flat_map(Size::terms).filter_map(|term| Some((term, as_clamp(term)?.0)));
        // A plain clamp from both sides, such as `min(max(s - 1, 0), 8)`, is as short as it gets.
        let may_shrink = |(term, function): (&Term, Function)| {
            size.depth() > 2 || *outer == if term.coefficient > 0 { function } else { opposite(function) }
        };
        inner.any(may_shrink).then_some(())?;
        let least = self.clauses(size)?.into_iter().map(|clause| self.pruned_extremum(Function::Min, clause).ok());
        let flat = self.pruned_extremum(Function::Max, least.collect::<Option<_>>()?).ok()?;
        (flat.complexity() < size.complexity()).then_some(flat)
    }

    fn clauses(&self, size: &Size) -> Option<Clauses> {
        self.fuel.spend(2 * size.complexity()).then_some(())?;
        let (clamps, plain): (Vec<_>, Vec<_>) = size.all_terms().partition(|term| as_clamp(term).is_some());
        clamps.iter().try_fold(vec![vec![Size::from_terms(plain).ok()?]], |sum, term| {
            pairwise(&sum, &self.clauses_of_term(term)?, |left, right| {
                self.fuel.spend((left.len() * right.len()) as u64 * 4).then_some(())?;
                left.iter().flat_map(|a| right.iter().map(|b| a.add(b).ok())).collect()
            })
        })
    }

    fn clauses_of_term(&self, term: &Term) -> Option<Clauses> {
        let (function, arguments) = as_clamp(term)?;
        if let (Function::Floor, [dividend, divisor]) = (function, arguments) {
            // -(x // d) is (d - 1 - x) // d, which rises with its dividend.
            let dividend =
                if term.coefficient > 0 { dividend.clone() } else { divisor.add(&dividend.complement()).ok()? };
            let scale = Size::wide(term.coefficient.abs());
            let leaf = |leaf: Size| self.floor_div(&leaf, divisor, self.fuel).ok()?.mul(&scale).ok();
            return self.clauses(&dividend)?.into_iter().map(|clause| clause.into_iter().map(leaf).collect()).collect();
        }
        let function = if term.coefficient > 0 { function } else { opposite(function) };
        let mut each =
            arguments.iter().map(|argument| self.clauses(&argument.mul(&Size::wide(term.coefficient)).ok()?));
        let first = each.next()??;
        each.try_fold(first, |so_far, next| match function {
            Function::Max => within_limit([so_far, next?].concat()),
            _ => pairwise(&so_far, &next?, |left, right| Some([left, right].concat())),
        })
    }
}
