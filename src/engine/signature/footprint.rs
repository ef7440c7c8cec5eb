//! The bytes that a model needs as a function of its sizes, and the largest size that fits.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::check::largest_of;
use super::definition::Signature;
use super::limit::{Limit, proved_limits};
use super::unchecked::Unchecked;
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Name, Prover, Range, Scope, Size};
use crate::engine::tensor::Quantity;

/// A symbol that can pass this has no limit that matters.
const FAR: i64 = 1 << 48;

#[derive(Clone)]
pub(crate) struct Footprint {
    scope: Scope,
    /// Within all of these the model runs, and what was assumed about it holds. They are in the order of blame.
    limits: Rc<Vec<Limit>>,
    /// It needs the largest of these.
    candidates: Vec<Size>,
    /// It needs this as well.
    plan: Option<Plan>,
}

/// Bytes that no formula gives, which a runtime plans for the largest value of each symbol. Absent if they are too many.
pub(crate) type Plan = Rc<dyn Fn(&BTreeMap<Name, i64>) -> Option<i64>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Capacity {
    /// No valid value fits.
    Nothing,
    /// The next valid value is not proved to fit.
    Memory(i64),
    /// The model is not known to run at a larger value.
    Model(i64),
    Unlimited,
}

impl Capacity {
    /// The largest value that fits, which is 0 if none does. Absent if every value fits.
    pub fn largest(self) -> Option<i64> {
        match self {
            Self::Nothing => Some(0),
            Self::Memory(value) | Self::Model(value) => Some(value),
            Self::Unlimited => None,
        }
    }
}

/// The last value in `low..=high` that passes a test which, once it fails, fails from there on.
fn last_passing(mut low: i64, mut high: i64, mut passes: impl FnMut(i64) -> Result<bool>) -> Result<Option<i64>> {
    let mut last = None;
    while low <= high {
        let middle = low + (high - low) / 2;
        if passes(middle)? {
            last = Some(middle);
            low = middle + 1;
        } else {
            high = middle - 1;
        }
    }
    Ok(last)
}

/// The first power of 16 that fails a test, or `FAR` if none before it does.
fn first_failing_power(passes: impl Fn(i64) -> Result<bool>) -> Result<i64> {
    let mut power = 1;
    while power < FAR && passes(power)? {
        power *= 16;
    }
    Ok(power.min(FAR))
}

impl Signature {
    /// The peak of activations, with its bounds wherever the model runs.
    pub fn peak_quantity(&self) -> Result<Quantity> {
        let budget = Budget::default();
        let footprint = Footprint::new(self, self.peak_nbytes.clone());
        let Some(mut peak) = largest_of(&self.peak_nbytes, &Context::over(self.scope.clone(), &budget))? else {
            return Ok(Quantity::UNKNOWN);
        };
        peak.bounds.upper = footprint.most_bytes()?;
        Ok(peak)
    }
}

impl Footprint {
    pub fn new(signature: &Signature, candidates: Vec<Size>) -> Self {
        // A graph's constraints may rest on its findings.
        let limits = signature.findings.iter().map(Limit::from).chain(signature.constraints.iter().map(Limit::from));
        Self { scope: signature.scope.clone(), limits: Rc::new(limits.collect()), candidates, plan: None }
    }

    /// The same, kept to the sizes at which unchecked nodes are known to run.
    pub fn within_proved_limits(mut self, signature: &Signature) -> Result<Self> {
        let budget = Budget::new(u64::MAX);
        let prover = Prover::over(&self.scope, &budget);
        let proved = proved_limits(&signature.unchecked, Limit::all(&self.limits), prover)?;
        Rc::make_mut(&mut self.limits).extend(proved);
        Ok(self)
    }

    pub fn with_limits(&self, limits: impl IntoIterator<Item = Limit>) -> Self {
        let mut limited = self.clone();
        Rc::make_mut(&mut limited.limits).extend(limits);
        limited
    }

    /// Other bytes, at the same sizes.
    pub fn with_candidates(&self, candidates: Vec<Size>) -> Self {
        Self { scope: self.scope.clone(), limits: self.limits.clone(), candidates, plan: None }
    }

    pub fn with_plan(self, plan: Option<Plan>) -> Self {
        Self { plan, ..self }
    }

    pub fn range(&self, name: &str) -> Range {
        self.scope.get(name).copied().unwrap_or(Range::ANY)
    }

    /// The same with a symbol at one value, which must be in its range.
    pub fn bound(&self, name: &Name, value: i64) -> Result<Self> {
        Ok(self.within(name, self.range(name).bound_to(name, value)?))
    }

    /// The same with a symbol at no more than `most`, or at its minimum if that is more.
    pub fn capped(&self, name: &Name, most: i64) -> Self {
        let Range { min, max } = self.range(name);
        self.within(name, Range { min, max: Some(max.unwrap_or(most).min(most).max(min)) })
    }

    /// The same with a symbol at 1 or more, if it can be.
    pub fn nonempty(&self, name: &Name) -> Self {
        let Range { min, max } = self.range(name);
        self.within(name, Range { min: min.max(max.unwrap_or(1).min(1)), max })
    }

    /// The same with a symbol at no more than the first value from 1 at which the model runs.
    pub fn lowered(&self, name: &Name) -> Result<Self> {
        let too_small = last_passing(1, FAR, |most| Ok(!self.nonempty(name).capped(name, most).can_run()?))?;
        Ok(self.capped(name, too_small.map_or(1, |most| most + 1)))
    }

    fn within(&self, name: &Name, range: Range) -> Self {
        let mut narrowed = self.clone();
        narrowed.scope.insert(name.clone(), range);
        narrowed
    }

    /// Each proof gets a budget of its own. Searches halve their range, so they make a few dozen.
    fn ask<T>(&self, question: impl FnOnce(Prover) -> Result<T>) -> Result<T> {
        question(Prover::over(&self.scope, &Budget::default()))
    }

    /// Whether the model may run where this holds.
    fn allows(&self, condition: Condition) -> Result<bool> {
        self.ask(|prover| Ok(!prover.refutes(&condition.and(Limit::all(&self.limits)))?))
    }

    pub fn can_run(&self) -> Result<bool> {
        self.allows(true.into())
    }

    /// Whether the symbols' ranges alone settle the entry.
    pub fn settles(&self, entry: &Unchecked) -> Result<bool> {
        self.ask(|prover| prover.proves(&entry.unless))
    }

    /// The limit that rules out every size in range, if one does.
    pub fn broken_limit(&self) -> Result<Option<&Limit>> {
        self.limit_against(true.into())
    }

    /// The limit that keeps a symbol from passing this value. There is none if its range does that.
    pub fn limit_past(&self, name: &Name, value: i64) -> Result<Option<&Limit>> {
        self.limit_against(Condition::greater(&Size::symbol(name.clone()), &value.into())?)
    }

    fn limit_against(&self, wish: Condition) -> Result<Option<&Limit>> {
        if self.ask(|prover| prover.refutes(&wish))? {
            return Ok(None);
        }
        let all: Vec<_> = self.limits.iter().collect();
        let Some(last) = self.first_to_rule_out(wish.clone(), &all)? else { return Ok(None) };
        // A required limit is to blame only if it needs no help from one that is not.
        let (required, others): (Vec<&Limit>, Vec<_>) = all[..=last].iter().partition(|limit| limit.is_required);
        let wish = wish.and(Condition::all(required.iter().map(|limit| limit.condition.clone())));
        if !all[last].is_required || self.ask(|prover| prover.refutes(&wish))? {
            return Ok(Some(all[last]));
        }
        Ok(self.first_to_rule_out(wish, &others)?.map(|place| others[place]))
    }

    /// The place of the first limit that, with those before it, leaves no size for the wish.
    fn first_to_rule_out(&self, mut wish: Condition, limits: &[&Limit]) -> Result<Option<usize>> {
        for (place, limit) in limits.iter().enumerate() {
            wish = wish.and(limit.condition.clone());
            if self.ask(|prover| prover.refutes(&wish))? {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// The same with the ranges that the limits give, one after another. One proof cannot follow the dozens of sizes
    /// that the data decides in a model of speech, each bounded by earlier ones.
    fn narrowed(&self) -> Self {
        let budget = Budget::default();
        let mut cx = Context::over(self.scope.clone(), &budget);
        for limit in self.limits.iter() {
            // A limit that is too hard to learn only leaves the ranges wider.
            drop(cx.try_learn(&limit.condition));
        }
        Self { scope: cx.scope, ..self.clone() }
    }

    /// The symbols for which no greatest value is found.
    pub fn unbounded_symbols(&self) -> BTreeSet<Name> {
        self.narrowed().scope.into_iter().filter(|(_, range)| range.max.is_none()).map(|(name, _)| name).collect()
    }

    /// Whether the symbol has one value wherever the model runs, as `total` has once `past` and `seq` do.
    pub fn is_determined(&self, name: &Name) -> Result<bool> {
        let Some(value) = self.largest_valid(name, FAR)? else { return Ok(true) };
        Ok(!self.allows(!Condition::is(&Size::symbol(name.clone()), value)?)?)
    }

    pub fn is_bounded(&self, name: &Name) -> Result<bool> {
        Ok(!self.allows(Condition::at_least(&Size::symbol(name.clone()), &FAR.into())?)?)
    }

    /// The largest value up to `most` at which the model may run.
    pub fn largest_valid(&self, name: &Name, most: i64) -> Result<Option<i64>> {
        let Range { min, max } = self.range(name);
        let most = max.unwrap_or(most).min(most);
        last_passing(min, most, |min| self.within(name, Range { min, max: Some(most) }).can_run())
    }

    /// The candidates with the symbols' values put in, without those that another is never below.
    pub fn formulas(&self) -> Result<Vec<Size>> {
        let covers = |a: &Size, b: &Size| {
            self.ask(|prover| prover.bounds(&a.sub(b)?)).is_ok_and(|gap| gap.lower.is_some_and(|least| least >= 0))
        };
        let mut kept = Vec::<Size>::new();
        for size in &self.candidates {
            let size = self.ask(|prover| prover.simplify(size))?;
            if !kept.iter().any(|other| covers(other, &size)) {
                kept.retain(|other| !covers(&size, other));
                kept.push(size);
            }
        }
        Ok(kept)
    }

    fn planned_bytes(&self) -> Result<Option<i64>> {
        let Some(plan) = &self.plan else { return Ok(Some(0)) };
        let mut sizes = BTreeMap::new();
        for (name, range) in &self.scope {
            let largest = match range.max {
                Some(max) => max,
                None => self.largest_valid(name, FAR)?.unwrap_or(range.min),
            };
            sizes.insert(name.clone(), largest);
        }
        Ok(plan(&sizes))
    }

    /// Whether it is proved to need no more than this wherever the model runs.
    fn stays_within(&self, bytes: i64) -> Result<bool> {
        match self.planned_bytes()? {
            Some(planned) => self.candidates_stay_within(bytes.saturating_sub(planned)),
            None => Ok(false),
        }
    }

    fn candidates_stay_within(&self, bytes: i64) -> Result<bool> {
        for size in &self.candidates {
            let is_within = self.ask(|prover| Ok(prover.bounds(size)?.upper.is_some_and(|most| most <= bytes)))?;
            if !is_within && self.allows(Condition::greater(size, &bytes.into())?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The most that it needs wherever the model runs. Absent if that has no bound.
    pub fn most_bytes(&self) -> Result<Option<i64>> {
        const ENOUGH: i64 = i64::MAX / 2;
        let narrowed = self.narrowed();
        let Some(planned) = narrowed.planned_bytes()? else { return Ok(None) };
        if !narrowed.candidates_stay_within(ENOUGH)? {
            return Ok(None);
        }
        let too_few = last_passing(0, ENOUGH, |bytes| Ok(!narrowed.candidates_stay_within(bytes)?))?;
        Ok(too_few.map_or(0, |bytes| bytes + 1).checked_add(planned))
    }

    /// The largest value from 1 at which the model runs, and up to which it fits whatever the other symbols are.
    pub fn capacity(&self, name: &Name, bytes: i64) -> Result<Capacity> {
        let fits_up_to = |most| self.capped(name, most).narrowed().stays_within(bytes);
        let mut highest = if self.plan.is_some() {
            // A plan is slow beside a proof, so its search skips the values that the limits rule out.
            self.narrowed().range(name).max.unwrap_or(FAR).min(FAR)
        } else {
            // A proof that fails is the slowest kind, so the search comes from below.
            first_failing_power(fits_up_to)?
        };
        let value = loop {
            let fitting = last_passing(self.range(name).min, highest, fits_up_to)?;
            let Some(value @ 1..) = fitting.map(|most| self.largest_valid(name, most)).transpose()?.flatten() else {
                return Ok(Capacity::Nothing);
            };
            // A plan may take more at a smaller size, and a constraint may have led to one.
            if self.plan.is_none() || self.bound(name, value)?.narrowed().stays_within(bytes)? {
                break value;
            }
            highest = value - 1;
        };
        Ok(if value > FAR / 2 {
            Capacity::Unlimited
        } else if self.allows(Condition::greater(&Size::symbol(name.clone()), &value.into())?)? {
            Capacity::Memory(value)
        } else {
            Capacity::Model(value)
        })
    }
}
