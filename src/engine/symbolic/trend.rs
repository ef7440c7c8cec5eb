//! Whether a size rises or falls as one symbol grows, judged from its form alone, without the prover.

use crate::engine::size::{Atom, Function, Name, Size, Term};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trend {
    Constant,
    NeverFalls,
    NeverRises,
    Unknown,
}

impl Trend {
    fn reversed(self) -> Self {
        match self {
            Self::NeverFalls => Self::NeverRises,
            Self::NeverRises => Self::NeverFalls,
            other => other,
        }
    }

    /// The trend of a sum, a minimum or a maximum of two parts.
    fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Constant, trend) | (trend, Self::Constant) => trend,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }
}

impl Size {
    pub(crate) fn trend(&self, symbol: &Name) -> Trend {
        self.terms().iter().map(|term| trend_of_term(term, symbol)).fold(Trend::Constant, Trend::with)
    }
}

fn trend_of_term(term: &Term, symbol: &Name) -> Trend {
    let trend = term.factors.iter().map(|(atom, _)| trend_of_atom(atom, symbol)).fold(Trend::Constant, Trend::with);
    // A product is monotonic in its factors only if none is negative, and only a plain symbol is sure not to be.
    let follows_its_factors =
        matches!(term.factors[..], [(_, 1)]) || term.factors.iter().all(|(atom, _)| matches!(atom, Atom::Symbol(_)));
    if trend != Trend::Constant && !follows_its_factors {
        Trend::Unknown
    } else if term.coefficient < 0 {
        trend.reversed()
    } else {
        trend
    }
}

fn trend_of_atom(atom: &Atom, symbol: &Name) -> Trend {
    match atom {
        Atom::Symbol(name) if name == symbol => Trend::NeverFalls,
        Atom::Symbol(_) => Trend::Constant,
        Atom::Call(function, arguments) => {
            let trend = arguments.iter().map(|argument| argument.trend(symbol)).fold(Trend::Constant, Trend::with);
            let follows_its_arguments = *function != Function::Floor || arguments[1].as_wide() > Some(0);
            if trend == Trend::Constant || follows_its_arguments { trend } else { Trend::Unknown }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trend_is_given_only_where_the_form_shows_it() {
        for (text, trend) in [
            ("3*m + 1", Trend::Constant),
            ("m*n**2 + n // 4", Trend::NeverFalls),
            ("max(n, m) - m", Trend::NeverFalls),
            ("m - min(n, 2*m)", Trend::NeverRises),
            ("n - max(n, m)", Trend::Unknown),
            ("m // n", Trend::Unknown),
            ("n*min(m - 5, 3)", Trend::Unknown),
            ("min(n - 5, 3)**2", Trend::Unknown),
        ] {
            assert_eq!(text.parse::<Size>().unwrap().trend(&"n".into()), trend, "{text}");
        }
    }
}
