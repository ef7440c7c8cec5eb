//! Turns what guards and nodes demand into a signature's findings, unchecked entries and ranges of values.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::engine::{
    Condition, Context, Error, Finding, Name, Range, Reason, Site, Size, Unchecked, ValueLimit, ValueRange,
};

/// What a node needs in order to run.
pub(super) enum Demand {
    /// The node fails without the condition.
    Required(Condition),
    /// Without the condition the node may fail, or give another shape than the one that was traced.
    Assumed(Condition),
    /// The node may fail, for this cause, unless the condition holds.
    Doubt(&'static str, Condition),
    /// The node may fail, for this cause, unless an input's values are within the limit.
    Values(&'static str, ValueLimit),
    /// The node looks up rows of a table, and at all sizes fails on any value of an input outside the limit.
    Rows(ValueLimit),
}

impl Demand {
    /// A doubt that no request settles.
    pub(super) fn doubt(cause: &'static str) -> Self {
        Self::Doubt(cause, false.into())
    }
}

pub(super) const INDEXES_WITH_INPUT: &str = "its indices come from an input";

pub(super) struct Ledger<'a> {
    /// The context that has each finding so far as a fact.
    pub(super) cx: Context<'a>,
    pub(super) input_symbols: &'a BTreeSet<Name>,
    /// The condition under which the current node is reached.
    pub(super) reached: Condition,
    /// Whether a requirement may still refuse a request. It turns false once a shape may differ from the file's with no
    /// finding to say where.
    pub(super) may_refuse: bool,
    /// The condition under which the file's shapes are known to be the real ones, even after ops that have no rule.
    shapes_hold: Condition,
    /// Whether a branch that the data picks is being read.
    pub(super) is_up_to_data: bool,
    /// Symbols that the file takes from the data, though the inputs' sizes decide them.
    pub(super) definitions: BTreeMap<Name, Size>,
    pub(super) unchecked: Vec<Unchecked>,
    /// The range of values that each input's port states.
    pub(super) ranges: HashMap<String, ValueRange>,
    /// The conditions that are already proved or noted, since layers repeat their demands.
    met: HashSet<Condition>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(reading: &Context<'a>, input_symbols: &'a BTreeSet<Name>) -> Self {
        // The file's range for a size from the data only repeats the assertions on the size, so it must not be used to
        // prove them.
        let known = |(name, range): (&Name, &Range)| {
            (name.clone(), if input_symbols.contains(name) { *range } else { Range::ANY })
        };
        let mut cx = Context::over(reading.scope.iter().map(known).collect(), reading.budget);
        cx.find_conditions();
        Self {
            cx,
            input_symbols,
            reached: true.into(),
            may_refuse: true,
            shapes_hold: true.into(),
            is_up_to_data: false,
            definitions: BTreeMap::new(),
            unchecked: Vec::new(),
            ranges: HashMap::new(),
            met: HashSet::new(),
        }
    }

    pub(super) fn note(&mut self, site: Site<'a>, demand: Demand) {
        self.cx.budget.start_question();
        self.cx.site = site;
        let is_about_shape = matches!(demand, Demand::Assumed(_));
        let cause = match self.try_note(demand) {
            Ok(()) => return,
            Err(error) if error.reason() == Reason::LimitExceeded => "the analysis ran out of steps",
            Err(_) => "what it needs of the sizes could not be established",
        };
        self.may_refuse &= !is_about_shape;
        self.add_entry(cause, !self.reached.clone(), None);
    }

    /// From here on, a request may be refused for a shape only where the condition holds. With `None`, no request may
    /// be.
    pub(super) fn trust_shapes_if(&mut self, condition: Option<Condition>) {
        let condition = condition.filter(|condition| self.is_about_inputs(condition));
        match condition.and_then(|condition| self.shapes_hold.clone().and(condition).within_limits().ok()) {
            Some(shapes_hold) => self.shapes_hold = shapes_hold,
            None => self.may_refuse = false,
        }
    }

    fn try_note(&mut self, demand: Demand) -> Result<(), Error> {
        let is_certain = self.may_refuse && !self.is_up_to_data;
        let unreached = !self.reached.clone();
        match demand {
            Demand::Required(condition) => match self.unsettled(condition)? {
                Some(open) if is_certain && self.is_about_inputs(&open) => {
                    let required = (!self.shapes_hold.clone()).or(open.clone());
                    self.cx.require(required, || Error::argument("it never holds"))?;
                    if self.shapes_hold != true.into() && !self.cx.proves(&open)? {
                        self.doubt("it fails at some sizes", open.clone());
                    }
                    self.met.insert(open);
                }
                Some(open) => self.doubt("it fails at some sizes", open),
                None => {}
            },
            Demand::Assumed(condition) => match self.unsettled(condition)? {
                Some(open) if self.is_about_inputs(&open) && self.cx.assume(open.clone())? => {
                    self.met.insert(open);
                }
                Some(open) => {
                    self.may_refuse = false;
                    self.doubt("it may fail, or give another shape than was traced", open);
                }
                None => {}
            },
            Demand::Doubt(cause, unless) => {
                if let Some(open) = self.unsettled(unless)? {
                    self.doubt(cause, open);
                }
            }
            Demand::Rows(limit) if is_certain && self.reached == true.into() && self.narrow_port(&limit) => {}
            Demand::Rows(limit) => return self.try_note(Demand::Values(INDEXES_WITH_INPUT, limit)),
            Demand::Values(cause, limit) => {
                let is_known = [&limit.min, &limit.max].iter().all(|end| end.symbols().is_subset(self.input_symbols));
                let limit = ValueLimit { is_required: limit.is_required && is_certain, ..limit };
                self.add_entry(cause, unreached, is_known.then_some(limit));
            }
        }
        Ok(())
    }

    /// The condition as it applies to a request, which may not reach the node. `None` if it is already known to hold.
    fn unsettled(&mut self, condition: Condition) -> Result<Option<Condition>, Error> {
        let condition = (!self.reached.clone()).or(self.resolved(&condition)?).within_limits()?;
        if condition == true.into() || self.met.contains(&condition) {
            return Ok(None);
        }
        if !self.cx.proves(&condition)? {
            return Ok(Some(condition));
        }
        self.met.insert(condition);
        Ok(None)
    }

    /// The condition with each symbol of `definitions` replaced by its definition.
    pub(super) fn resolved(&self, condition: &Condition) -> Result<Condition, Error> {
        if self.definitions.is_empty() {
            return Ok(condition.clone());
        }
        condition.map_sizes(|size| size.substituted(&self.definitions, self.cx.budget))
    }

    pub(super) fn is_about_inputs(&self, condition: &Condition) -> bool {
        condition.symbols().is_subset(self.input_symbols)
    }

    fn doubt(&mut self, cause: &str, unless: Condition) {
        if self.is_about_inputs(&unless) {
            let unless = self.cx.prover().readable(&unless).unwrap_or(unless);
            self.add_entry(cause, unless, None);
        } else {
            self.add_entry("it needs something of a size that depends on the data", !self.reached.clone(), None);
        }
    }

    fn add_entry(&mut self, cause: &str, unless: Condition, values: Option<ValueLimit>) {
        let Site { op, node, .. } = self.cx.site;
        if unless != true.into() {
            self.unchecked.push(Unchecked { unless, values, ..Unchecked::new(op, node, cause) });
        }
    }

    /// Narrows the range of an input's port to the limit. Returns false if a port's range cannot state the limit.
    fn narrow_port(&mut self, limit: &ValueLimit) -> bool {
        let Some((min, max)) = limit.min.as_int().zip(limit.max.as_int()) else { return false };
        let narrowed = self.ranges.get(&limit.input).copied().unwrap_or_default().within(min, max);
        let has_values = narrowed.min <= narrowed.max;
        if has_values {
            self.ranges.insert(limit.input.clone(), narrowed);
        }
        has_values
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        self.cx.budget.start_question();
        // If there are no steps left to prune the findings, the unpruned ones are still right.
        self.cx.findings().unwrap_or_else(|_| self.cx.raw_findings().cloned().collect())
    }
}
