//! Simplifies conditions and sizes in one symbol, by reading them off a table of their values.
//!
//! Strides and pools make such formulas periodic, so a short table covers every value of the symbol. For example, three
//! levels of conditions like `max(h // 4, 1) == 2*max(h // 8, 1)` come to `h % 8 == 0`.

use std::ops::Range;

use crate::engine::context::{Context, Finding};
use crate::engine::error::Result;
use crate::engine::symbolic::{Atom, Condition, Function, Name, Size};

const LONGEST_PERIOD: i64 = 256;
/// The most findings that a new one is compared with.
const MOST_GIVEN: usize = 64;

/// The least common multiple, unless it is longer than `LONGEST_PERIOD`.
fn common_period(a: i64, b: i64) -> Option<i64> {
    (a..=LONGEST_PERIOD).step_by(a as usize).find(|multiple| multiple % b == 0)
}

/// A step of the symbol that always adds the same amount to the size, once each `min` and `max` has settled on one
/// argument.
fn period(size: &Size) -> Option<i64> {
    size.terms().iter().try_fold(1, |so_far, term| {
        let own = match term.factors.as_slice() {
            [(Atom::Symbol(_), 1)] => 1,
            [(Atom::Call(Function::Floor, operands), 1)] => {
                period(&operands[0])? * operands[1].as_int().filter(|by| (1..=LONGEST_PERIOD).contains(by))?
            }
            [(Atom::Call(_, arguments), 1)] => {
                arguments.iter().try_fold(1, |all, one| common_period(all, period(one)?))?
            }
            _ => return None,
        };
        common_period(so_far, own)
    })
}

/// The values of a symbol at which formulas are evaluated: from its least value to the end of `window`. The window is
/// one period long, and all later periods repeat it.
struct Table {
    least: i64,
    window: Range<i64>,
}

impl Table {
    /// `None` unless every `min` and `max` in the sizes has settled by the window.
    fn of(cx: &Context, name: &Name, sizes: &[&Size]) -> Option<Self> {
        let period = sizes.iter().try_fold(1, |all, size| common_period(all, period(size)?))?;
        let least = cx.scope.get(name).map(|range| range.min).filter(|&least| least < 1 << 32)?;
        let start = least + 2 * period + 16;
        let table = Self { least, window: start..start + period };
        let work = sizes.iter().map(|size| size.complexity()).sum::<u64>() * (table.window.end - least) as u64;
        let mut is_settled = cx.budget.spend(work);
        for size in sizes {
            size.visit_atoms(&mut |atom| {
                if let Atom::Call(Function::Min | Function::Max, arguments) = atom {
                    let mut pairs = (1..arguments.len()).flat_map(|at| arguments[..at].iter().map(move |b| (at, b)));
                    is_settled =
                        is_settled && pairs.all(|(at, b)| arguments[at].sub(b).is_ok_and(|gap| table.keeps_sign(&gap)));
                }
            });
        }
        is_settled.then_some(table)
    }

    /// Whether the size's sign in the window is its sign in every later period.
    fn keeps_sign(&self, size: &Size) -> bool {
        let at = |value| size.evaluate(&|_| Some(value));
        let Some(rate) = at(self.window.end).zip(at(self.window.start)).map(|(a, b)| a.cmp(&b)) else { return false };
        rate.is_eq() || self.window.clone().all(|value| at(value).is_some_and(|found| found.cmp(&0) == rate))
    }

    fn values(&self) -> Range<i64> {
        self.least..self.window.end
    }

    /// Whether the condition holds at each value. `None` if a later period may differ from the window.
    fn truths(&self, condition: &Condition) -> Option<Vec<bool>> {
        let mut is_settled = true;
        condition.visit_sizes(&mut |size| is_settled &= self.keeps_sign(size));
        if !is_settled {
            return None;
        }
        self.values().map(|value| condition.evaluate(&|_| Some(value))).collect()
    }
}

fn only_symbol(symbols: impl IntoIterator<Item = Name>) -> Option<Name> {
    let mut symbols = symbols.into_iter();
    symbols.next().filter(|_| symbols.next().is_none())
}

/// The symbol of a periodic equality that has only one, such as `h % 8 == 0`.
fn repeats_in(condition: &Condition) -> Option<Name> {
    only_symbol(condition.as_equality().filter(|size| size.depth() > 0 && period(size).is_some())?.symbols())
}

/// Merges the divisibilities that consecutive requirements ask of one symbol. `cx` must not know any of the findings.
pub(super) fn merge_divisibilities(cx: &Context, findings: &mut Vec<Finding>) {
    let both = |first: &Finding, later: &Finding| {
        let name = repeats_in(&first.condition).filter(|name| repeats_in(&later.condition).as_ref() == Some(name))?;
        let table = Table::of(cx, &name, &[first.condition.as_equality()?, later.condition.as_equality()?])?;
        let holds = table.truths(&first.condition.clone().and(later.condition.clone()))?;
        described(cx, &table, &Size::symbol(name), &holds).ok()?.filter(|both| both.as_equality().is_some())
    };
    for later in std::mem::take(findings) {
        let mut in_a_row = findings.iter_mut().rev().take(MOST_GIVEN).take_while(|first| first.is_required);
        if later.is_required
            && let Some((merged, first)) = in_a_row.find_map(|first| Some((both(first, &later)?, first)))
        {
            first.condition = merged;
        } else {
            findings.push(later);
        }
    }
}

/// Restates a condition as a least size and a divisibility, which means the same wherever the findings so far hold. The
/// result includes the earlier divisibilities, so that the signature needs to show only one.
pub(super) fn restated(cx: &Context, condition: &Condition) -> Option<Condition> {
    let mut sizes = Vec::new();
    condition.visit_sizes(&mut |size| sizes.push(size));
    if sizes.iter().all(|size| size.depth() == 0) {
        return None;
    }
    let name = only_symbol(condition.symbols())?;
    let found = cx.raw_findings().take(MOST_GIVEN).map(|finding| &finding.condition);
    let given = Condition::all(found.filter(|other| repeats_in(other).as_ref() == Some(&name)).cloned());
    given.visit_sizes(&mut |size| sizes.push(size));
    let table = Table::of(cx, &name, &sizes)?;
    let before = table.truths(&given)?;
    let own = table.truths(condition)?;
    let holds: Vec<bool> = before.iter().zip(own).map(|(before, own)| *before && own).collect();
    if holds == before { Some(true.into()) } else { described(cx, &table, &Size::symbol(name), &holds).ok()? }
}

/// A condition on the symbol that has the truth values `holds` over the table. `None` unless they are a least size and
/// one run of consecutive remainders in each period.
fn described(cx: &Context, table: &Table, symbol: &Size, holds: &[bool]) -> Result<Option<Condition>> {
    let Range { start, end } = table.window;
    let truth = |value: i64| holds[(value - table.least) as usize];
    let pattern = |value: i64| truth(start + (value - start).rem_euclid(end - start));
    let Some(first) = table.values().find(|&value| truth(value)) else { return Ok(None) };
    let repeats = |step: &i64| (start..end).all(|value| pattern(value) == pattern(value + step));
    let period = (1..end - start).find(repeats).unwrap_or(end - start);
    if (first..start).any(|value| truth(value) != pattern(value)) {
        return Ok(None);
    }
    let starts_late = (table.least..first).any(pattern);
    let from = if starts_late { Condition::at_least(symbol, &first.into())? } else { true.into() };
    let run = (0..period).filter(|&value| pattern(value)).count() as i64;
    let edges: Vec<i64> = (0..period).filter(|&value| pattern(value) && !pattern(value - 1)).collect();
    Ok(match edges[..] {
        [] if run == period => Some(from),
        [edge] if period % run == 0 => {
            // The run starts at the remainder `edge`. Once it is shifted to start at 0, it is the first of the `period
            // / run` equal parts of each period.
            let shifted = symbol.add(&((period - edge) % period).into())?;
            let whole = cx.quotient(&shifted, &run.into())?;
            let rounded = cx.quotient(&shifted, &period.into())?;
            Some(from.and(Condition::equal(&whole, &cx.mul(&rounded, &(period / run).into())?)?))
        }
        _ => None,
    })
}

/// The size as `slope*symbol + offset`, if it equals one at every value. Rolling a tensor, for example, gives `min(w,
/// 2) + max(w - 2, 0)`, which is `w`.
pub(super) fn straightened(cx: &Context, size: &Size) -> Option<Size> {
    if size.depth() == 0 || size.terms().len() <= 1 {
        return None;
    }
    let name = only_symbol(size.symbols())?;
    let table = Table::of(cx, &name, &[size])?;
    let at = |value| size.evaluate(&|_| Some(value));
    let slope = at(table.least + 1)?.checked_sub(at(table.least)?)?;
    let offset = at(table.least)?.checked_sub(slope.checked_mul(table.least.into())?)?;
    let line = Size::symbol(name).mul(&Size::wide(slope)).ok()?.add(&Size::wide(offset)).ok()?;
    (table.least..=table.window.end).all(|value| at(value) == line.evaluate(&|_| Some(value))).then_some(line)
}
