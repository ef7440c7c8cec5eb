//! What a model takes in one runtime. A runtime is a function that gives these parts as formulas in the sizes.

use std::rc::Rc;

use crate::engine::{Error, Plan, Signature, Size};

#[derive(Clone)]
pub(crate) struct Parts {
    pub weights: i64,
    pub cache: Part,
    pub activations: Part,
    /// What is none of the others: the runtime itself, its copies, and its allocator's slack.
    pub overhead: Part,
}

#[derive(Clone)]
pub(crate) enum Part {
    /// The bytes are the largest of these formulas. There is at least one.
    Bytes(Vec<Size>),
    /// The runtime's allocator is followed at each choice of sizes. At most one part is of this kind.
    Planned(Plan),
    /// It is what the parts before it lack of the largest of these formulas, which are for all but the weights.
    Rest(Vec<Size>),
    /// It adds nothing to the total, for the reason that these few words give.
    LeftOut(&'static str),
    /// Nothing bounds it, so there is no total. The text says why, and what would settle it.
    Unknown(String),
}

impl Part {
    pub fn of(formula: impl Into<Size>) -> Self {
        Self::Bytes(vec![formula.into()])
    }

    pub fn formulas(&self) -> &[Size] {
        match self {
            Self::Bytes(formulas) | Self::Rest(formulas) => formulas,
            Self::Planned(_) | Self::LeftOut(_) | Self::Unknown(_) => &[],
        }
    }

    /// Formulas for the sum of this part and those before it, which take the largest of `earlier`.
    pub fn added_to(&self, earlier: &[Size]) -> Result<Vec<Size>, Error> {
        match self {
            Self::Bytes(formulas) => {
                formulas.iter().flat_map(|own| earlier.iter().map(|other| own.add(other))).collect()
            }
            Self::Rest(totals) => Ok([totals, earlier].concat()),
            Self::Planned(_) | Self::LeftOut(_) | Self::Unknown(_) => Ok(earlier.to_vec()),
        }
    }
}

impl Parts {
    /// A graph's weights and the peak of its activations, and nothing more.
    pub fn of_live_tensors(weights: i64, signature: &Signature) -> Self {
        let activations = if signature.peak_nbytes.is_empty() {
            Part::Unknown("the graph has values whose size is unknown".into())
        } else {
            Part::Bytes(signature.peak_nbytes.clone())
        };
        Self { weights, cache: Part::LeftOut("among the activations"), activations, overhead: Part::of(0) }
    }

    /// A graph in a runtime whose requests add the signature's `working_nbytes`. `loading_nbytes` is what loading takes
    /// beside the weights, or why the runtime's memory is not known.
    pub fn of_loaded_graph(
        weights: i64,
        signature: &Signature,
        loading_nbytes: &Result<i64, String>,
    ) -> Result<Self, Error> {
        let overhead = match loading_nbytes {
            Ok(nbytes) => {
                let totals = signature.working_nbytes.iter().map(|working| working.add(&Size::from(*nbytes)));
                Part::Rest(totals.collect::<Result<_, _>>()?)
            }
            Err(reason) => Part::Unknown(format!("{reason}; --runtime ideal gives a floor")),
        };
        Ok(Self { overhead, ..Self::of_live_tensors(weights, signature) })
    }

    /// This many copies of the model, which share nothing.
    pub fn times(mut self, copies: i64) -> Result<Self, Error> {
        self.weights = self.weights.checked_mul(copies).ok_or_else(|| Error::overflow("the bytes of the weights"))?;
        for part in [&mut self.cache, &mut self.activations, &mut self.overhead] {
            match part {
                Part::Bytes(formulas) | Part::Rest(formulas) => {
                    *formulas = formulas.iter().map(|formula| formula.mul(&copies.into())).collect::<Result<_, _>>()?;
                }
                Part::Planned(plan) => {
                    let one = plan.clone();
                    *plan = Rc::new(move |sizes| one(sizes)?.checked_mul(copies));
                }
                Part::LeftOut(_) | Part::Unknown(_) => {}
            }
        }
        Ok(self)
    }

    /// The parts that may grow with the sizes: the cache, the activations and the overhead.
    pub fn growing(&self) -> [&Part; 3] {
        [&self.cache, &self.activations, &self.overhead]
    }

    pub fn plan(&self) -> Option<Plan> {
        self.growing()
            .into_iter()
            .find_map(|part| if let Part::Planned(plan) = part { Some(plan.clone()) } else { None })
    }

    /// The bytes beside the weights are the largest of these and any plan, if no part is unknown.
    pub fn beside_weights(&self) -> Result<Vec<Size>, Error> {
        self.growing().into_iter().try_fold(vec![Size::ZERO], |sums, part| part.added_to(&sums))
    }

    /// Says which part is unknown and why, if one is.
    pub fn unknown(&self) -> Option<String> {
        if let [Part::Unknown(reason), Part::Unknown(_), Part::Unknown(_)] = self.growing() {
            return Some(format!("the memory beside the weights is not known: {reason}"));
        }
        let subjects = ["the cache is", "the activations are", "the overhead is"];
        subjects.into_iter().zip(self.growing()).find_map(|(subject, part)| match part {
            Part::Unknown(reason) => Some(format!("{subject} not known: {reason}")),
            Part::Bytes(_) | Part::Planned(_) | Part::Rest(_) | Part::LeftOut(_) => None,
        })
    }
}
