//! What an op works with: the symbols in scope, the request's budget, and the conditions it has met.

use std::collections::BTreeSet;

use super::budget::Budget;
use super::error::{Error, Reason, Result};
use super::limits::MAX_SYMBOLS;
use super::ops::Value;
use super::symbolic::{Condition, Declaration, Declarations, Function, Name, Point, Prover, Scope, Size, Truth};
use super::wording::joined;

/// Watches ops run. The engine has no clock, so timing them is the observer's business.
pub(crate) trait Observer {
    fn starting(&self);
    fn finished(&self, op: &str, arguments: &[Value], scope: &Scope, failure: Option<Reason>);
}

pub(crate) struct Context<'a> {
    pub(crate) scope: Scope,
    pub(crate) budget: &'a Budget,
    pub(crate) observer: Option<&'a dyn Observer>,
    /// Accept descriptors that are valid for only some values, as a signature's ports may be.
    pub(super) is_tolerant: bool,
    /// Whether the running op has given its result storage of its own.
    pub(super) copies: Truth,
    pub(super) declarations: &'a Declarations,
    /// Where the running op is reached at all: the right side of `and` and `or` runs for some values only.
    pub(super) reached: Condition,
    /// The anonymous names that stand for something already.
    claimed: BTreeSet<Name>,
    next_anonymous: usize,
    /// What the running op needs and the prover left open, with the error for where it is false.
    required: Vec<(Condition, Error)>,
    /// What the running op assumed in order to have one rank, number of pieces or layout.
    assumed: Vec<Condition>,
}

impl<'a> Context<'a> {
    #[inline]
    pub(crate) fn new(declarations: &'a Declarations, budget: &'a Budget) -> Result<Self> {
        Ok(Self::in_scope(declarations.scope()?, declarations, budget))
    }

    /// For work on symbols whose ranges are final.
    #[inline]
    pub(crate) fn over(scope: Scope, budget: &'a Budget) -> Self {
        static NONE: Declarations = Declarations::EMPTY;
        Self::in_scope(scope, &NONE, budget)
    }

    #[inline]
    fn in_scope(scope: Scope, declarations: &'a Declarations, budget: &'a Budget) -> Self {
        Self {
            scope,
            budget,
            observer: None,
            is_tolerant: false,
            copies: Truth::Never,
            declarations,
            reached: true.into(),
            claimed: BTreeSet::new(),
            next_anonymous: 0,
            required: Vec::new(),
            assumed: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn prover(&self) -> Prover<'_> {
        Prover { scope: &self.scope, budget: self.budget }
    }

    /// Brings an anonymous symbol into scope, under its own name if that is free, and else the next one.
    pub(super) fn claim(&mut self, symbol: &Declaration) -> Result<Name> {
        let mut name = symbol.name.clone();
        while name.is_empty() || self.claimed.contains(&name) {
            name = format!("_{}", self.next_anonymous).into();
            self.next_anonymous += 1;
        }
        let range = self.declarations.range(&Declaration { name: name.clone(), ..symbol.clone() })?;
        self.scope.insert(name.clone(), range);
        self.claimed.insert(name.clone());
        if self.scope.len() > MAX_SYMBOLS { Err(Error::limit("symbols in one scope", MAX_SYMBOLS)) } else { Ok(name) }
    }
}

/// Arithmetic that is charged to the request. Unless named `wide`, a number must fit in an `i64`.
impl Context<'_> {
    #[inline]
    pub(crate) fn add(&self, a: &Size, b: &Size) -> Result<Size> {
        match a.as_int().zip(b.as_int()).and_then(|(a, b)| a.checked_add(b)) {
            Some(sum) => Ok(sum.into()),
            None => self.wide_add(a, b)?.fitted(),
        }
    }

    pub(crate) fn sub(&self, a: &Size, b: &Size) -> Result<Size> {
        self.wide_add(a, &b.neg())?.fitted()
    }

    #[inline(always)]
    pub(crate) fn mul(&self, a: &Size, b: &Size) -> Result<Size> {
        match a.as_int().zip(b.as_int()).and_then(|(a, b)| a.checked_mul(b)) {
            Some(product) => Ok(product.into()),
            None => self.wide_mul(a, b).and_then(Size::fitted),
        }
    }

    pub(crate) fn wide_add(&self, a: &Size, b: &Size) -> Result<Size> {
        self.budget.charge(2 * (a.parts() + b.parts() - 2))?;
        a.add(b)
    }

    #[inline(never)]
    pub(crate) fn wide_mul(&self, a: &Size, b: &Size) -> Result<Size> {
        self.budget.charge(a.product_cost(b) - 2)?;
        a.mul(b)
    }

    /// The number of elements of a shape. The sizes other than 0 must have a product that fits.
    #[inline]
    pub(crate) fn product<'s>(&self, sizes: impl IntoIterator<Item = &'s Size>) -> Result<Size> {
        let (mut numbers, mut dynamic, mut is_empty) = (1_i64, Size::ONE, false);
        for size in sizes {
            match size.as_int() {
                Some(0) => is_empty = true,
                Some(size) => {
                    numbers = numbers.checked_mul(size).ok_or_else(|| Error::overflow("the product of the sizes"))?
                }
                None => dynamic = self.mul(&dynamic, size)?,
            }
        }
        if is_empty { Ok(Size::ZERO) } else { self.mul(&dynamic, &numbers.into()) }
    }

    /// `a // b` wherever `b` is positive, and some number elsewhere, so that it can always be evaluated.
    pub(crate) fn quotient(&self, a: &Size, b: &Size) -> Result<Size> {
        if b.as_int() != Some(0) {
            let quotient = self.prover().floor_div(a, b)?;
            if self.prover().proves(&quotient.is_defined()?)? {
                return Ok(quotient);
            }
        }
        self.prover().floor_div(a, &self.max(b, &Size::ONE)?)
    }

    /// `a / b`, rounded up.
    pub(crate) fn ceiling(&self, a: &Size, b: &Size) -> Result<Size> {
        self.quotient(&self.wide_add(a, &self.sub(b, &Size::ONE)?)?, b)?.fitted()
    }

    pub(crate) fn min(&self, a: &Size, b: &Size) -> Result<Size> {
        self.prover().extremum(Function::Min, &[a.clone(), b.clone()])
    }

    pub(crate) fn max(&self, a: &Size, b: &Size) -> Result<Size> {
        self.prover().extremum(Function::Max, &[a.clone(), b.clone()])
    }

    /// 1 where the size is positive, and 0 elsewhere.
    pub(crate) fn one_if_positive(&self, size: &Size) -> Result<Size> {
        self.min(&self.max(size, &Size::ZERO)?, &Size::ONE)
    }
}

/// How an op meets a comparison. It validates with `require`, and only then lays out with `assume`.
impl Context<'_> {
    #[inline]
    pub(crate) fn proves(&self, condition: &Condition) -> Result<bool> {
        self.prover().proves(condition)
    }

    /// The op is valid only where the condition holds. If that is open, the op goes on as though it held,
    /// so that the caller learns all of its conditions at once.
    #[inline]
    pub(crate) fn require(&mut self, condition: Condition, otherwise: impl FnOnce() -> Error) -> Result<()> {
        if matches!(condition, Condition::Constant(true)) {
            return Ok(());
        }
        match self.prover().truth(&condition)? {
            Truth::Always => {}
            Truth::Never => return Err(otherwise()),
            Truth::Depends => {
                let condition = (!self.reached.clone()).or(condition);
                let error = otherwise();
                self.budget.charge(error.0.message.len() as u64)?;
                self.required.push((condition, error));
            }
        }
        Ok(())
    }

    /// Whether the condition holds, for a result whose form hangs on it. If that is open, the op goes on
    /// as though it held, and ends in `DEPENDS_ON_SYMBOLS`.
    pub(crate) fn assume(&mut self, condition: Condition) -> Result<bool> {
        if let Condition::Constant(holds) = condition {
            return Ok(holds);
        }
        let so_far = Condition::all(self.assumed.iter().cloned());
        if self.prover().refutes(&so_far.and(condition.clone()))? {
            return Ok(false);
        }
        if !self.proves(&condition)? {
            self.assumed.push((!self.reached.clone()).or(condition));
        }
        Ok(true)
    }

    /// Runs an op, and lets its result through only if nothing was left open.
    #[inline]
    pub(crate) fn concluded<T>(&mut self, op: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut outcome = op(self);
        if !(self.required.is_empty() && self.assumed.is_empty()) {
            let (required, assumed) = (std::mem::take(&mut self.required), std::mem::take(&mut self.assumed));
            if outcome.is_ok()
                && let Err(error) = self.conclude(required, assumed)
            {
                outcome = Err(error);
            }
        }
        outcome
    }

    #[cold]
    fn conclude(&self, required: Vec<(Condition, Error)>, assumed: Vec<Condition>) -> Result<()> {
        let (conditions, errors): (Vec<_>, Vec<_>) = required.into_iter().unzip();
        match (self.prover().readable(&Condition::all(conditions))?, errors.into_iter().next()) {
            (Condition::Constant(true), _) | (_, None) => {}
            (Condition::Constant(false), Some(error)) => return Err(error),
            (valid, Some(Error(cause))) => {
                let error = self.depends("this is valid only if", &valid)?;
                return Err(error.shapes(&cause.shape, &cause.target_shape));
            }
        }
        let assumed = Condition::all(assumed);
        let lead = "the result's rank, number of pieces or layout varies; it has one form if";
        match self.prover().readable(&assumed)? {
            Condition::Constant(true) => Ok(()),
            Condition::Constant(false) => Err(self.depends(lead, &assumed)?),
            readable => Err(self.depends(lead, &readable)?),
        }
    }

    pub(super) fn depends(&self, lead: &str, condition: &Condition) -> Result<Error> {
        let holds_at = self.prover().example(condition)?.unwrap_or_default();
        let fails_at = self.prover().example(&!condition.clone())?.unwrap_or_default();
        self.budget.charge(8 * condition.parts())?;
        let text = condition.to_string();
        let sides = [("holds", &holds_at), ("fails", &fails_at)].into_iter().filter(|(_, point)| !point.is_empty());
        let sides: Vec<_> = sides.map(|(verb, point)| format!("{verb} at {}", assignments(point))).collect();
        let examples = if sides.is_empty() { "neither proved nor refuted".to_owned() } else { sides.join("; ") };
        let mut error = Error::new(Reason::DependsOnSymbols, format!("{lead} {text} ({examples})"));
        (error.0.condition, error.0.holds_at, error.0.fails_at) = (text, holds_at, fails_at);
        Ok(error)
    }
}

/// `b=1, s=4`.
pub(super) fn assignments(point: &Point) -> String {
    joined(point.iter().map(|(name, value)| format!("{name}={value}"))).to_string()
}
