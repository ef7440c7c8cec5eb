//! What fits, for people and as JSON.

use serde_json::{Value, json};

use super::needs::{Needs, Part};
use super::plan::Outcome;
use crate::cli::error::Result;
use crate::cli::output::formulas::{UNREADABLE, is_unreadable};
use crate::cli::output::units::{bytes, count};
use crate::cli::output::{BAD, FAINT, GOOD, NOTICE, Output, Table};
use crate::engine::{Capacity, Limit, Name, Size};

pub(super) struct Report<'a> {
    pub(super) needs: &'a Needs,
    pub(super) memory: i64,
    /// The growing part is the largest of these. Empty if it is not known.
    pub(super) formulas: Vec<Size>,
    /// Or why there is none.
    pub(super) outcome: Result<Outcome, String>,
}

fn number(capacity: Capacity) -> Option<i64> {
    match capacity {
        Capacity::Nothing => Some(0),
        Capacity::Memory(value) | Capacity::Model(value) => Some(value),
        Capacity::Unlimited => None,
    }
}

impl Report<'_> {
    /// Absent if that is not known.
    pub(super) fn fits(&self) -> Option<bool> {
        match &self.outcome {
            _ if self.needs.weights > self.memory => Some(false),
            Ok(Outcome::Verdict { fits, .. }) => Some(*fits),
            Ok(Outcome::Largest { capacity, .. }) => Some(*capacity != Capacity::Nothing),
            Ok(Outcome::Trade { rows, .. }) => Some(!rows.is_empty()),
            Ok(Outcome::Unbounded(_)) | Err(_) => None,
        }
    }

    fn growing_bytes(&self) -> Option<i64> {
        match self.outcome {
            Ok(Outcome::Verdict { bytes, .. }) => Some(bytes),
            Ok(Outcome::Largest { bytes, .. }) => bytes,
            _ => None,
        }
    }

    fn total_bytes(&self) -> Option<i64> {
        self.growing_bytes()?.checked_add(self.needs.weights)
    }

    fn formula(&self) -> Option<String> {
        match &self.formulas[..] {
            [] => None,
            [only] => Some(only.to_string()),
            several => Some(format!("max({})", several.iter().map(Size::to_string).collect::<Vec<_>>().join(", "))),
        }
    }

    pub(super) fn to_json(&self) -> Value {
        let of = |part| self.growing_bytes().filter(|_| self.needs.part == part);
        let mut json = json!({
            "memory": self.memory,
            "weights": self.needs.weights,
            "cache": of(Part::Cache),
            "activations": of(Part::Activations),
            "total": self.total_bytes(),
            "formula": self.formula(),
            "largest": null,
            "limit": null,
            "fits": self.fits(),
            "notes": self.needs.remarks,
        });
        match &self.outcome {
            Ok(Outcome::Largest { symbol, capacity, limit, .. }) => {
                (json["symbol"], json["largest"]) = (json!(**symbol), json!(number(*capacity)));
                json["limit"] = match capacity {
                    Capacity::Nothing | Capacity::Memory(_) => json!("memory"),
                    Capacity::Model(_) if limit.as_ref().is_none_or(|limit| limit.is_required) => json!("refused"),
                    Capacity::Model(_) => json!("unchecked"),
                    Capacity::Unlimited => Value::Null,
                };
            }
            Ok(Outcome::Trade { symbol, others, rows }) => {
                let row = |(most, capacity): (&i64, &Capacity)| {
                    let bounds: Value = others.iter().map(|name| (&**name, *most)).collect();
                    json!({ "bounds": bounds, "largest": number(*capacity) })
                };
                (json["symbol"], json["trade"]) = (json!(**symbol), rows.iter().map(row).collect());
            }
            Ok(Outcome::Verdict { .. } | Outcome::Unbounded(_)) | Err(_) => {}
        }
        json
    }

    pub(super) fn print(&self, out: &mut Output) -> Result {
        self.print_parts(out)?;
        out.blank()?;
        let memory = bytes(self.memory);
        match &self.outcome {
            _ if self.needs.weights > self.memory => {
                out.labelled(BAD, "does not fit", &format!("the weights alone take more than {memory}"))?;
            }
            Ok(Outcome::Verdict { bytes: needed, fits }) => {
                let margin = bytes((self.memory - self.needs.weights).saturating_sub(*needed));
                if *fits {
                    out.labelled(GOOD, "fits", &format!("{margin} of {memory} is left"))?;
                } else {
                    out.labelled(BAD, "does not fit", &format!("it needs {margin} more than {memory}"))?;
                }
            }
            Ok(Outcome::Largest { symbol, capacity, limit, .. }) => {
                print_largest(out, symbol, *capacity, limit.as_ref(), &memory)?
            }
            Ok(Outcome::Trade { symbol, rows, .. }) if rows.is_empty() => {
                print_largest(out, symbol, Capacity::Nothing, None, &memory)?;
            }
            Ok(Outcome::Trade { symbol, others, rows }) => {
                let others = others.join(" and ");
                let mut table = Table::new(&[&format!(">{others} up to"), &format!(">largest {symbol} in {memory}")]);
                for (most, capacity) in rows {
                    table.row([count(*most), number(*capacity).map_or("any".into(), count)]);
                }
                table.print(out)?;
                out.blank()?;
                out.labelled(FAINT, "note", &format!("for one answer, set {others} with --bind"))?;
            }
            Ok(Outcome::Unbounded(_)) | Err(_) => out.labelled(NOTICE, "unknown", "whether it fits")?,
        }
        self.needs.remarks.iter().try_for_each(|remark| out.labelled(FAINT, "note", remark))
    }

    fn print_parts(&self, out: &mut Output) -> Result {
        let weights = self.needs.weights;
        let formula = self.formula();
        let is_hidden = self.formulas.iter().any(|formula| is_unreadable(&formula.to_string()));
        let formula = if is_hidden { Some(UNREADABLE.into()) } else { formula };
        let heading = match &self.outcome {
            Ok(Outcome::Largest { symbol, capacity: Capacity::Nothing, .. }) => format!(">at the smallest {symbol}"),
            Ok(Outcome::Largest { symbol, capacity, bytes: Some(_), .. }) => {
                number(*capacity).map_or(">at most".into(), |value| format!(">at {symbol} = {value}"))
            }
            _ => ">size".into(),
        };
        let size = |number: Option<i64>| number.map(bytes).unwrap_or_default();
        let mut table = Table::new(&["part", &heading, "bytes"]);
        table.row(["weights", &bytes(weights), &weights.to_string()]);
        for (part, name, uncounted) in
            [(Part::Cache, "cache", "among the activations"), (Part::Activations, "activations", "not counted")]
        {
            if part == self.needs.part {
                table.row([name, &size(self.growing_bytes()), formula.as_deref().unwrap_or("unknown")]);
            } else {
                table.row([name, "", uncounted]);
            }
        }
        let total = match (&self.formulas[..], formula) {
            ([only], _) if let Some(total) = only.as_int().and_then(|size| size.checked_add(weights)) => {
                total.to_string()
            }
            (_, Some(formula)) if weights == 0 && !is_hidden => formula,
            ([_], Some(formula)) if !is_hidden => format!("{formula} + {weights}"),
            (_, Some(_)) => format!("activations + {weights}"),
            (_, None) => "unknown".into(),
        };
        table.row(["total", &size(self.total_bytes()), &total]);
        table.print(out)
    }
}

fn print_largest(out: &mut Output, symbol: &Name, capacity: Capacity, limit: Option<&Limit>, memory: &str) -> Result {
    match capacity {
        Capacity::Nothing => {
            out.labelled(BAD, "does not fit", &format!("even the smallest {symbol} needs more than {memory}"))
        }
        Capacity::Memory(value) => out.labelled(GOOD, "largest", &format!("{symbol} = {value} fits in {memory}")),
        Capacity::Model(value) => {
            let end = match limit {
                Some(Limit { is_required: true, text, .. }) => format!("the model takes no more: {text}"),
                Some(Limit { text, .. }) => format!("more is unchecked: {text}"),
                None => "its range ends there".into(),
            };
            out.labelled(GOOD, "largest", &format!("{symbol} = {value} fits in {memory}, and {end}"))
        }
        Capacity::Unlimited => {
            out.labelled(GOOD, "fits", &format!("what is counted stays within {memory} at any {symbol}"))
        }
    }
}
