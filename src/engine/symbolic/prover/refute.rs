//! Shows that a condition holds nowhere in a region, by rules whose cost does not grow with the ranges.

use super::region::Region;
use super::sign::Signs;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::size::{Atom, Function, Name, Size};
use crate::engine::symbolic::condition::{Condition, Relation};
use crate::engine::symbolic::division::gcd;
use crate::engine::symbolic::interval::{INFINITY, Interval};

/// How many case splits may nest, which also bounds the stack.
const MOST_SPLITS: u32 = 16;
/// The largest divisor whose remainders are tried one by one.
const MOST_REMAINDERS: i128 = 8;

pub(super) fn refutes(condition: &Condition, region: &Region, fuel: &Budget) -> bool {
    refute(condition, region, fuel, MOST_SPLITS)
}

fn refute(condition: &Condition, region: &Region, fuel: &Budget, depth: u32) -> bool {
    if !fuel.spend(condition.complexity()) {
        return false;
    }
    let Some(region) = region.narrowed(condition, fuel) else { return true };
    let signs = Signs::new(&region, fuel);
    // A rule that runs out of fuel or past a limit proves nothing.
    depth > 0 && signs.refute_by_cases(condition, depth - 1).unwrap_or(false)
}

fn is_within(size: &Size, range: Interval) -> Result<Condition> {
    let is_below_top =
        if range.high == INFINITY { true.into() } else { Condition::at_least(&Size::wide(range.high), size)? };
    Ok(Condition::at_least(size, &Size::wide(range.low))?.and(is_below_top))
}

impl Signs<'_> {
    /// An equivalent condition in this region. Decided comparisons become constants, and a comparison of a product
    /// becomes comparisons of its factors.
    pub fn reduced(&self, condition: &Condition) -> Result<Condition> {
        condition.map(&mut |size, relation| {
            Condition::compare(self.rewritten(size, self.fuel, &|_| None)?, relation)?
                .map(&mut |size, relation| self.reduced_comparison(size, relation))
        })
    }

    fn reduced_comparison(&self, size: &Size, relation: Relation) -> Result<Condition> {
        let comparison = Condition::Compare(size.clone(), relation);
        if let Some(holds) = self.region.decides(&comparison) {
            return Ok(holds.into());
        }
        let is_negative = || self.is_nonnegative(&size.complement());
        match relation {
            Relation::NonZero => Ok(!self.reduced_comparison(size, Relation::Zero)?),
            Relation::Zero if is_negative() || self.is_nonnegative(&size.sub(&Size::ONE)?) => Ok(false.into()),
            Relation::Zero if self.is_nonnegative(size) && self.is_nonnegative(&size.neg()) => Ok(true.into()),
            Relation::Zero => match self.factors(size)? {
                Some((a, b)) => self.reduced(&Condition::is(&a, 0)?.or(Condition::is(&b, 0)?)),
                None => Ok(comparison),
            },
            Relation::NonNegative if self.is_nonnegative(size) => Ok(true.into()),
            Relation::NonNegative if is_negative() => Ok(false.into()),
            Relation::NonNegative => match self.sign_by_factors(size)? {
                Some(split) => Ok(split),
                None => Ok(self.sign_by_factors(&size.complement())?.map_or(comparison, |split| !split)),
            },
        }
    }

    /// Rewrites `size >= 0` in terms of the size's two factors, if the sign of one factor is known.
    fn sign_by_factors(&self, size: &Size) -> Result<Option<Condition>> {
        let Some((a, b)) = self.factors(size)? else { return Ok(None) };
        for (known, other) in [(a.clone(), b.clone()), (b.clone(), a.clone()), (a.neg(), b.neg()), (b.neg(), a.neg())] {
            if self.is_nonnegative(&known) {
                let split = Condition::is(&known, 0)?.or(Condition::at_least(&other, &Size::ZERO)?);
                return self.reduced(&split).map(Some);
            }
        }
        Ok(None)
    }

    /// Splits the size into two factors that are not constant. It tries only `slope*(k*atom + shift)` for each atom.
    fn factors(&self, size: &Size) -> Result<Option<(Size, Size)>> {
        for atom in size.atoms() {
            self.fuel.charge(2 * size.complexity())?;
            let (slope, rest) = size.split_by(atom)?;
            if slope.as_wide().is_none() {
                let scale = gcd(slope.content(), slope.constant());
                let first = slope.scaled_down(scale)?;
                if let Some(shift) = rest.exact_quotient(&first, self.fuel) {
                    return Ok(Some((first, Size::from(atom.clone()).mul(&Size::wide(scale))?.add(&shift)?)));
                }
            }
        }
        Ok(None)
    }

    fn refute_by_cases(&self, original: &Condition, depth: u32) -> Result<bool> {
        let condition = self.reduced(original)?;
        let refutes = |case: Condition| refute(&case, self.region, self.fuel, depth);
        if let Condition::Constant(holds) = condition {
            return Ok(!holds);
        }
        if condition != *original {
            return Ok(refutes(condition));
        }
        let members = condition.conjuncts();
        if self.contradict_in_pairs(members)? {
            return Ok(true);
        }
        if let Some(smaller) = self.without_one_symbol(&condition)? {
            return Ok(refutes(smaller));
        }
        let replacing = |index: usize, case: Condition| {
            Condition::all(members[..index].iter().cloned().chain([case]).chain(members[index + 1..].iter().cloned()))
        };
        for (index, member) in members.iter().enumerate() {
            if let Condition::Any(cases) = member {
                return Ok(cases.iter().all(|case| refutes(replacing(index, case.clone()))));
            }
        }
        let mut calls = Vec::new();
        condition.visit_sizes(&mut |size| size.visit_atoms(&mut |atom| calls.push(atom)));
        for atom in &calls {
            if let Atom::Call(function @ (Function::Min | Function::Max), arguments) = atom {
                let by_winner = |winner| self.where_winning(&condition, atom, *function, arguments, winner);
                return Ok(arguments.iter().all(|winner| by_winner(winner).is_ok_and(refutes)));
            }
        }
        // Split on the largest divisor first, since its remainder often determines the remainders by the smaller
        // divisors.
        calls.sort_by_key(|atom| std::cmp::Reverse(atom.as_floor().map(|(_, divisor)| divisor)));
        for (dividend, divisor) in calls.iter().filter_map(|atom| atom.as_floor()) {
            let outcome = match dividend.as_linear() {
                Some((name, 1, shift)) if divisor > MOST_REMAINDERS => {
                    Some(self.by_any_remainder(&condition, name, shift, divisor, depth)?)
                }
                _ => self.by_each_remainder(&condition, dividend, divisor, depth),
            };
            if let Some(outcome) = outcome {
                return Ok(outcome);
            }
        }
        for (index, member) in members.iter().enumerate() {
            if let (Condition::Compare(size, Relation::NonZero), 2..) = (member, members.len()) {
                let sides = [Condition::greater(size, &Size::ZERO)?, Condition::greater(&Size::ZERO, size)?];
                return Ok(sides.into_iter().all(|side| refutes(replacing(index, side))));
            }
        }
        Ok(false)
    }

    /// Whether two of the members contradict each other: `a >= 0` and `b >= 0` where `a + b` is negative, or `a == 0`
    /// and `b != 0` where `a` divides `b`.
    fn contradict_in_pairs(&self, members: &[Condition]) -> Result<bool> {
        let mut nonnegative = Vec::new();
        let mut zero = Vec::new();
        let mut nonzero = Vec::new();
        for member in members {
            match member {
                Condition::Compare(size, Relation::NonNegative) => nonnegative.push(size.clone()),
                Condition::Compare(size, Relation::NonZero) => nonzero.push(size),
                Condition::Compare(size, Relation::Zero) => {
                    nonnegative.extend([size.clone(), size.neg()]);
                    zero.push(size);
                }
                _ => {}
            }
        }
        for (a, b) in zero.iter().flat_map(|a| nonzero.iter().map(move |b| (a, b))) {
            self.fuel.charge(1)?;
            if b.exact_quotient(a, self.fuel).is_some() {
                return Ok(true);
            }
        }
        for (index, a) in nonnegative.iter().enumerate() {
            for b in &nonnegative[..index] {
                self.fuel.charge(a.complexity() + b.complexity())?;
                if self.is_nonnegative(&a.complement().sub(b)?) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Eliminates a symbol by solving one of the condition's equations for it. The result also requires the solution to
    /// lie in the symbol's range.
    fn without_one_symbol(&self, condition: &Condition) -> Result<Option<Condition>> {
        for member in condition.conjuncts() {
            let Condition::Compare(size, Relation::Zero) = member else { continue };
            for atom in size.atoms() {
                let Atom::Symbol(name) = atom else { continue };
                self.fuel.charge(2 * size.complexity())?;
                let (slope, rest) = size.split_by(atom)?;
                if !matches!(slope.as_int(), Some(1 | -1)) || rest.symbols().contains(name) {
                    continue;
                }
                let solution = rest.mul(&slope)?.neg();
                let range = self.region.atom_interval(atom);
                return Ok(Some(self.replaced(condition, atom, &solution)?.and(is_within(&solution, range)?)));
            }
        }
        Ok(None)
    }

    pub fn replaced(&self, condition: &Condition, atom: &Atom, value: &Size) -> Result<Condition> {
        condition.map_sizes(|size| self.rewritten(size, self.fuel, &|other| (other == atom).then(|| value.clone())))
    }

    /// One case of a split on `atom`, a `min` or `max`: `winner` is its value, and the condition holds with `winner` in
    /// its place.
    pub fn where_winning(
        &self,
        condition: &Condition,
        atom: &Atom,
        function: Function,
        arguments: &[Size],
        winner: &Size,
    ) -> Result<Condition> {
        let wins = Condition::try_all(arguments.iter().map(|other| match function {
            Function::Min => Condition::at_least(other, winner),
            _ => Condition::at_least(winner, other),
        }))?;
        Ok(wins.and(self.replaced(condition, atom, winner)?))
    }

    /// Tries to refute the condition by substituting `d*x + r - shift` for `x`, with a new symbol `r` from 0 to
    /// `d - 1`. This removes the division `(x + shift) // d` in one case, however large `d` is.
    fn by_any_remainder(
        &self,
        condition: &Condition,
        name: &Name,
        shift: i128,
        divisor: i128,
        depth: u32,
    ) -> Result<bool> {
        let Some(index) = self.region.position(name) else { return Ok(false) };
        let range = self.region.0[index].1;
        let symbol = Atom::Symbol(name.clone());
        let mut region = self.region.with(index, range.add(Interval::point(shift)).floor_div(Interval::point(divisor)));
        // No valid symbol name starts with %, so this name cannot clash.
        let remainder = Name::from(format!("%{depth}"));
        region.0.push((remainder.clone(), Interval::new(0, divisor - 1)));
        region.0.sort_by(|a, b| a.0.cmp(&b.0));
        let value = Size::from(symbol.clone())
            .mul(&Size::wide(divisor))?
            .add(&Size::symbol(remainder))?
            .sub(&Size::wide(shift))?;
        let case = Signs::new(&region, self.fuel).replaced(condition, &symbol, &value)?;
        Ok(refute(&case.and(is_within(&value, range)?), &region, self.fuel, depth))
    }

    /// Tries to refute the condition by substituting `d*x + r` for a symbol `x` of the dividend, once for each
    /// remainder `r`. `None` if the divisor `d` is too large, or the dividend has no such symbol.
    fn by_each_remainder(&self, condition: &Condition, dividend: &Size, divisor: i128, depth: u32) -> Option<bool> {
        (divisor <= MOST_REMAINDERS).then_some(())?;
        let symbol = dividend.atoms().into_iter().find(|inner| matches!(inner, Atom::Symbol(_)))?;
        let Atom::Symbol(name) = symbol else { return None };
        let index = self.region.position(name)?;
        let Interval { low, high } = self.region.0[index].1;
        Some((0..divisor).all(|remainder| {
            let last = if high == INFINITY { high } else { (high - remainder).div_euclid(divisor) };
            let range = Interval::new((low - remainder + divisor - 1).div_euclid(divisor), last);
            range.low > range.high || {
                let region = self.region.with(index, range);
                let value =
                    Size::from(symbol.clone()).mul(&Size::wide(divisor)).and_then(|x| x.add(&Size::wide(remainder)));
                let case = value.and_then(|x| Signs::new(&region, self.fuel).replaced(condition, symbol, &x));
                case.is_ok_and(|case| refute(&case, &region, self.fuel, depth))
            }
        }))
    }
}
