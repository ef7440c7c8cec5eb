//! The ways in which a rule says where its node runs: by requiring, by assuming, or by leaving unchecked.

use super::{Call, Step, wrong_rank};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::periodic::restated;
use crate::engine::onnx::unchecked::{self, ON_DATA};
use crate::engine::signature::{Unchecked, ValueLimit};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::wording::{counted, listed};

/// What is and is not checked.
impl Call<'_, '_> {
    /// Declares that the rule has stated all that the kernel needs, by requiring it or by leaving it unchecked. If a
    /// rule does not call this, no request that reaches its node is proved.
    pub fn mark_checked(&mut self) {
        self.is_checked = true;
    }

    /// The node may fail for this cause, at any sizes.
    pub fn leave_unchecked(&mut self, cause: &str) -> Result<()> {
        self.leave_unchecked_unless(false.into(), cause)
    }

    /// The node runs where the condition holds. Elsewhere it may fail or not.
    pub fn leave_unchecked_unless(&mut self, unless: Condition, cause: &str) -> Result<()> {
        if self.cx.proves(&unless)? { Ok(()) } else { self.note(unless, None, cause) }
    }

    /// The node runs if an input's values keep to the limit, or if the condition holds.
    pub fn limit_values(&mut self, limit: ValueLimit, unless: Condition, cause: &str) -> Result<()> {
        self.note(unless, Some(limit), cause)
    }

    fn note(&mut self, unless: Condition, values: Option<ValueLimit>, cause: &str) -> Result<()> {
        let entry = Unchecked::new(self.node.op, self.node.label(&self.state.model.names), cause);
        unchecked::note(self.cx, self.state, Unchecked { unless, values, ..entry })
    }
}

/// Requirements and assumptions.
impl Call<'_, '_> {
    /// Refuses the requests that break the condition. `otherwise` gives the error if no request meets it.
    ///
    /// A condition on a size that the data decides is never learned as a fact. It refuses only the requests for which
    /// no data meets it, and leaves unchecked those for which some data may not.
    pub fn require_or(&mut self, condition: Condition, otherwise: impl Fn() -> Error) -> Result<()> {
        // The parts are required one by one, so that a proof about the height does not drag in the facts about the
        // width.
        for part in condition.conjuncts() {
            if self.state.is_about_data(part) {
                self.cx.require(!self.state.for_all_data(self.cx, &!part.clone()), &otherwise)?;
                self.leave_unchecked_unless(part.clone(), ON_DATA)?;
                continue;
            }
            for simpler in restated(self.cx, part).as_ref().unwrap_or(part).conjuncts() {
                self.cx.require(simpler.clone(), &otherwise)?;
            }
        }
        Ok(())
    }

    pub fn require(&mut self, condition: Condition, otherwise: impl Fn() -> String) -> Result<()> {
        self.require_or(condition, || Error::argument(otherwise()))
    }

    pub fn require_equal(&mut self, what: &str, actual: &Size, expected: &Size) -> Result<()> {
        self.require_or(Condition::equal(actual, expected)?, || {
            let message = format!("{what} is {actual}, but must be {expected}");
            Error::new(Reason::SizeMismatch, message).expected(expected).actual(actual)
        })
    }

    pub fn require_at_least(&mut self, what: &str, actual: &Size, least: &Size) -> Result<()> {
        self.require(Condition::at_least(actual, least)?, || format!("{what} is {actual}, but must be {least} or more"))
    }

    pub fn require_at_most(&mut self, what: &str, actual: &Size, most: &Size) -> Result<()> {
        self.require(Condition::at_least(most, actual)?, || format!("{what} is {actual}, but must be {most} or less"))
    }

    /// Requires an input that is given and known to have this shape.
    pub fn require_shape(&mut self, what: &str, index: usize, shape: &[&Size]) -> Step<()> {
        let Some(tensor) = self.known(index) else { return Ok(()) };
        if tensor.rank() != shape.len() {
            return Err(wrong_rank(tensor, counted(shape.len(), "dimension")));
        }
        let same = Condition::try_all(tensor.shape.iter().zip(shape).map(|(a, b)| Condition::equal(a, b)))?;
        Ok(self
            .require(same, || format!("{what} has the shape {}, but needs {}", listed(&tensor.shape), listed(shape)))?)
    }

    /// `total / parts`, which must come out even.
    pub fn divide_evenly(&mut self, what: &str, total: &Size, parts: &Size) -> Result<Size> {
        let each = self.cx.quotient(total, parts)?;
        let is_even = Condition::equal(&self.cx.mul(&each, parts)?, total)?;
        self.require(is_even, || format!("{what} is {total}, which is not a multiple of {parts}"))?;
        Ok(each)
    }

    /// Requires the condition unless a size of `shape` is 0. A kernel that checks each element finds no fault in an
    /// empty tensor.
    ///
    /// A limit reads best alone, as in `seq <= 512`. So a size is assumed to be positive where that is safe, and only
    /// the remaining sizes add "or it is 0" to the condition.
    pub fn require_unless_empty(
        &mut self,
        shape: &[Size],
        mut condition: Condition,
        otherwise: impl Fn() -> Error,
    ) -> Result<()> {
        if condition == true.into() {
            return Ok(());
        }
        if self.state.is_about_data(&condition) {
            let is_empty = Condition::try_any(shape.iter().map(|size| Condition::is(size, 0)))?;
            return self.require_or(condition.or(is_empty), otherwise);
        }
        let fails = !condition.clone();
        for size in shape {
            if self.is_positive(size)? {
                continue;
            }
            if self.cx.proves(&condition)? {
                return Ok(());
            }
            let is_zero = Condition::is(size, 0)?;
            if self.cx.prover().refutes(&is_zero.clone().and(fails.clone()))? {
                continue;
            }
            // A node that runs only on empty tensors fails under this assumption, and is then walked again without it.
            let may_assume = !self.cx.prover().refutes(&condition)? || self.state.guesses.make(self.node);
            if !(may_assume && self.assume_nonempty(size)?) {
                condition = condition.or(is_zero);
            }
        }
        self.require_or(condition, otherwise)
    }

    /// Assumes the condition from here on, and returns false if it cannot. A request that breaks an assumption is left
    /// unchecked. A condition on data is never assumed, and counts only if it is proved.
    pub fn assume(&mut self, condition: Condition) -> Result<bool> {
        if self.state.is_about_data(&condition) { self.cx.proves(&condition) } else { self.cx.assume(condition) }
    }

    pub fn assume_positive(&mut self, size: &Size) -> Result<bool> {
        self.assume(Condition::at_least(size, &Size::ONE)?)
    }

    /// Assumes the sizes to be positive in turn, and stops at the first that cannot be.
    pub fn assume_all_positive(&mut self, sizes: &[Size]) -> Result<bool> {
        for size in sizes {
            if !self.assume_positive(size)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the size is proved to be positive wherever its symbols are, so that only an empty input makes it 0.
    pub fn is_positive_with_inputs(&self, size: &Size) -> Result<bool> {
        let empty_inputs = size.symbols().into_iter().map(|name| Condition::is(&Size::symbol(name), 0));
        self.cx.proves(&Condition::at_least(size, &Size::ONE)?.or(Condition::try_any(empty_inputs)?))
    }

    /// Assumes a size to be positive only if that rules out nothing but empty inputs. `height // 2 >= 1`, for example,
    /// would also give up on a height of 1.
    pub fn assume_nonempty(&mut self, size: &Size) -> Result<bool> {
        Ok((size.is_plain() || self.is_positive_with_inputs(size)?) && self.assume_positive(size)?)
    }

    pub fn is_positive(&self, size: &Size) -> Result<bool> {
        self.cx.proves(&Condition::at_least(size, &Size::ONE)?)
    }

    pub fn is_nonnegative(&self, size: &Size) -> Result<bool> {
        Ok(size.is_plain() || self.cx.proves(&Condition::is_nonnegative(size)?)?)
    }

    /// A new symbol for a size that the data decides, from 0 to `most`.
    pub fn data_size(&mut self, most: Option<&Size>) -> Result<Size> {
        self.state.data_size(self.cx, most)
    }

    /// The size that an element gives, which must not be negative.
    pub fn size_from(&mut self, what: &str, element: &Element) -> Result<Size> {
        let Element::Int(size) = element else {
            self.leave_unchecked(ON_DATA)?;
            return self.data_size(None);
        };
        if !size.is_plain() {
            self.require_at_least(what, size, &Size::ZERO)?;
        }
        self.clamped_if_on_data(size)
    }

    /// Takes a size that was required not to be negative. If the data decides it, the requirement was not learned as a
    /// fact, so the size is clamped at 0 to let later proofs see it.
    pub fn clamped_if_on_data(&self, size: &Size) -> Result<Size> {
        if size.is_plain() || !self.state.is_on_data(size) { Ok(size.clone()) } else { self.cx.max(size, &Size::ZERO) }
    }
}
