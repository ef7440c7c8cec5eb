//! Uses the equalities among the facts as rewrite rules, so that sizes which the facts make equal get the same form.

use super::sign::Signs;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::size::{Atom, Size, Term};
use crate::engine::symbolic::division::{gcd, monomial_quotient};
use crate::engine::symbolic::joints::Rewrite;

impl Signs<'_> {
    pub fn apply(&self, rewrites: &[&Rewrite], size: &Size, work: &Budget) -> Result<Size> {
        // First substitute s = 4*q, which resolves every quotient of s by 2 or 4: (s + 1) // 2 becomes 2*q.
        let mut size = size.clone();
        for rewrite in rewrites {
            let Rewrite::Multiple { dividend, divisor, quotient } = rewrite else { continue };
            let shift = Size::wide(dividend.constant());
            let unshifted = dividend.sub(&shift)?;
            let Some(multiple) = unshifted.as_atom() else { continue };
            let value = Size::from(quotient.clone()).mul(&Size::wide(*divisor))?.sub(&shift)?;
            size = self.rewritten(&size, work, &|atom| match atom {
                _ if atom == quotient => Some(atom.clone().into()),
                _ if atom == multiple => Some(value.clone()),
                _ => divided_further(atom, multiple, &value, work),
            })?;
        }
        let (products, multiples): (Vec<&Rewrite>, Vec<_>) =
            rewrites.iter().rev().partition(|rewrite| matches!(rewrite, Rewrite::Product { .. }));
        self.map_polynomials(&size, work, &|polynomial| {
            products
                .iter()
                .chain(&multiples)
                .try_fold(polynomial, |size, rewrite| replace_in_terms(rewrite, size, work))
        })
    }
}

/// Rewrites `atom` if it is a further division of `quotient`, whose value is `value`. For example, `(h + 4) // 8` is
/// `(h // 4 + 1) // 2`, although its normal form does not contain `h // 4`.
fn divided_further(atom: &Atom, quotient: &Atom, value: &Size, work: &Budget) -> Option<Size> {
    let (dividend, divisor) = atom.as_floor()?;
    let (inner, first) = quotient.as_floor()?;
    let shift = dividend.sub(inner).ok()?.as_wide().filter(|shift| shift % first == 0 && divisor % first == 0)?;
    value.add(&Size::wide(shift / first)).ok()?.floor_div(&Size::wide(divisor / first), work).ok()
}

fn replace_in_terms(rewrite: &Rewrite, size: Size, work: &Budget) -> Result<Size> {
    work.charge(size.complexity())?;
    let mut terms = Vec::new();
    let mut is_changed = false;
    for mut term in size.all_terms() {
        let mut product = Size::ONE;
        while let Some((rest, value)) = take_factor(rewrite, &term, work)? {
            work.charge(product.product_cost(&value))?;
            (term, product, is_changed) = (rest, product.mul(&value)?, true);
        }
        match product.as_int() {
            Some(1) => terms.push(term),
            _ => terms.extend(Size::from_terms([term])?.mul(&product)?.all_terms()),
        }
    }
    if is_changed { Size::from_terms(terms) } else { Ok(size) }
}

/// Splits the term into `rest * value`, where `value` is the rewrite's replacement for one of the term's factors.
fn take_factor(rewrite: &Rewrite, term: &Term, work: &Budget) -> Result<Option<(Term, Size)>> {
    Ok(match rewrite {
        Rewrite::Product { factors, value } => monomial_quotient(&term.factors, factors)
            .map(|factors| (Term { factors, coefficient: term.coefficient }, value.clone())),
        // Undo the substitution s = 4*q: 4*q becomes s, and 2*q becomes s // 2.
        Rewrite::Multiple { dividend, divisor, quotient } => {
            let common = gcd(term.coefficient, *divisor);
            match monomial_quotient(&term.factors, &smallvec::smallvec![(quotient.clone(), 1)]) {
                Some(factors) if common > 1 => {
                    let value = dividend.floor_div(&Size::wide(divisor / common), work)?;
                    Some((Term { factors, coefficient: term.coefficient / common }, value))
                }
                _ => None,
            }
        }
    })
}
