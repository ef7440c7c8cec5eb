//! `tensormeta fit`

mod needs;
mod plan;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use crate::cli::arguments::{Bindings, byte_count};
use crate::cli::error::{Error, Result};
use crate::cli::model_file::ModelFile;
use crate::cli::output::Output;
use crate::engine::{self, Capacity, Dtype, Footprint, Limit, Name, Reason, Size, check_declared, mismatch};
use crate::formats::Model;
use needs::{Needs, Part};
use plan::{Outcome, Question};
use report::Report;

#[derive(clap::Args)]
pub(crate) struct Fit {
    #[command(flatten)]
    file: ModelFile,
    /// The memory to fit in, such as 24GiB or '24 GB'
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    memory: i64,
    #[command(flatten)]
    bindings: Bindings,
    /// Find the largest value of this symbol. By default it is the first input's first that has no value
    #[arg(long, value_name = "SYMBOL")]
    largest: Option<String>,
    /// The dtype of a checkpoint's key-value cache, such as f16, fp8 or q8_0. By default it is the config's
    #[arg(long, value_name = "DTYPE", value_parser = cache_dtype)]
    cache_dtype: Option<Dtype>,
}

/// Servers call either 8-bit float `fp8`, and here only its size matters.
fn cache_dtype(text: &str) -> Result<Dtype, <Dtype as FromStr>::Err> {
    if text.trim().eq_ignore_ascii_case("fp8") { Ok(Dtype::Float8E4m3fn) } else { text.parse() }
}

impl Fit {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let bindings = self.bindings.into_map()?;
        let largest = self.largest.as_deref().map(|name| Name::from(name.trim()));
        if let Some(name) = largest.as_ref().filter(|name| bindings.contains_key(&***name)) {
            return Err(Error::Usage(format!("--bind gives {name} a value, so --largest has none to find; keep one")));
        }
        let model = self.file.read_with_open_limits()?;
        let mut needs = Needs::of(&model, &self.file.limits()?, self.cache_dtype)?;
        let named = bindings.keys().map(|name| name.as_str().into()).chain(largest.clone());
        check_declared(&needs.scope, named, "the model")?;
        let question = Question {
            room: self.memory.saturating_sub(needs.weights),
            symbols: needs.request_symbols.clone(),
            largest,
            context_length: needs.context_length,
        };
        let (formulas, outcome, answered) = match &needs.footprint {
            Ok(footprint) => {
                let footprint = with_values(footprint, &bindings)?;
                let outcome = question.answer(&footprint)?;
                let shown = match &outcome {
                    Outcome::Largest { symbol, .. } | Outcome::Trade { symbol, .. } => footprint.nonempty(symbol),
                    Outcome::Verdict { .. } | Outcome::Unbounded(_) => footprint,
                };
                let formulas = shown.formulas()?;
                let answered = match &outcome {
                    Outcome::Largest { symbol, capacity: Capacity::Memory(most) | Capacity::Model(most), .. } => {
                        shown.capped(symbol, *most)
                    }
                    _ => shown,
                };
                (formulas, Ok(outcome), Some(answered))
            }
            Err(reason) => (Vec::new(), Err(reason.clone()), None),
        };
        needs.remarks.splice(..0, unsettled(&model, answered.as_ref())?);
        needs.remarks.extend(past_context(&needs, &bindings, &outcome));
        let report = Report { needs: &needs, memory: self.memory, formulas, outcome };
        if out.is_json() { out.json(&report.to_json()) } else { report.print(out) }?;
        match (report.fits(), &report.outcome, needs.part) {
            (Some(true), ..) => Ok(()),
            (Some(false), ..) => Err(Error::AnsweredNo),
            (None, Err(reason), Part::Cache) => Err(Error::failed(format!("the cache is not known: {reason}"))),
            (None, Err(reason), Part::Activations) => {
                Err(Error::failed(format!("the activations are not known: {reason}")))
            }
            (None, Ok(Outcome::Unbounded(symbols)), _) => Err(no_bound(&model, symbols, &report.formulas)),
            (None, Ok(_), _) => Err(Error::AnsweredNo),
        }
    }
}

/// A remark for each entry about sizes that those of the answer do not settle.
fn unsettled(model: &Model, answered: Option<&Footprint>) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    for entry in model.signature.iter().flat_map(|signature| &signature.unchecked) {
        if entry.values.is_none() && !answered.map_or(Ok(false), |sizes| sizes.settles(entry))? {
            remarks.push(format!("unchecked: {entry}"));
        }
    }
    Ok(remarks)
}

/// Says which of the `unbounded` symbols to bound. Only an ONNX graph says which node makes each.
fn no_bound(model: &Model, unbounded: &BTreeSet<Name>, formulas: &[Size]) -> Error {
    let made = model.unbounded.iter().filter(|size| size.is_in_peak && unbounded.contains(&size.symbol));
    let mut sizes: Vec<_> = made.map(|size| (&size.symbol, size.to_string())).collect();
    if sizes.is_empty() {
        let counted: BTreeSet<_> = formulas.iter().flat_map(Size::symbols).collect();
        sizes.extend(unbounded.iter().filter(|name| counted.contains(*name)).map(|name| (name, format!("`{name}`"))));
    }
    let Some(((symbol, first), rest)) = sizes.split_first() else {
        return Error::failed("the bytes at these sizes may be too many to count");
    };
    let rest: String = rest.iter().map(|(_, size)| format!("; likewise {size}")).collect();
    Error::failed("the activations have no bound, since a size depends on the data")
        .hint(format!("bound {first}, with --symbol '{symbol}<=N'{rest}"))
}

fn with_values(footprint: &Footprint, bindings: &BTreeMap<String, i64>) -> Result<Footprint> {
    let bind = |footprint: Footprint, (name, &value): (&String, _)| footprint.bound(&name.as_str().into(), value);
    let footprint = bindings.iter().try_fold(footprint.clone(), bind)?;
    if footprint.can_run()? {
        return Ok(footprint);
    }
    Err(match footprint.broken_limit()? {
        Some(Limit { is_required: true, text, .. }) => {
            let message = format!("the model does not run at these sizes: {text}");
            mismatch(vec![engine::Error::new(Reason::ConstraintViolated, message)]).into()
        }
        Some(Limit { text, .. }) => Error::failed(format!("these sizes are unchecked, and may run or fail: {text}")),
        None => Error::failed("the model is not known to run at these sizes").hint("`inspect` shows its conditions"),
    })
}

/// A context length is no hard limit, since positions can be scaled, so passing it gets only a remark.
fn past_context(needs: &Needs, bindings: &BTreeMap<String, i64>, outcome: &Result<Outcome, String>) -> Option<String> {
    let context_length = needs.context_length?;
    let seq = needs.request_symbols.last()?;
    let tokens = match outcome {
        Ok(Outcome::Largest { symbol, capacity: Capacity::Memory(tokens), .. }) if symbol == seq => tokens,
        _ => bindings.get(&**seq)?,
    };
    (*tokens > context_length).then(|| format!("the model states a context length of only {context_length} tokens"))
}
