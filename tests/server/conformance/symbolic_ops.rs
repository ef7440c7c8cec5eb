//! The `symbolic` and `idioms` suites: whatever the server claims of a range holds at each recorded point in it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use tonic::Code;

use super::Client;
use super::case::{Point, Recorded, Tensor, evaluate_request};
use super::python::evaluate;
use super::verdict::{Checked, Reply, layout_at, quantity_at, refused, reply, same, succeeded, truth};
use crate::support::pb::{self, value::Kind};

type Ranges = BTreeMap<String, (i64, Option<i64>)>;

#[derive(Deserialize)]
pub struct Case {
    inputs: BTreeMap<String, Tensor>,
    symbols: Ranges,
    program: String,
    /// What PyTorch gave at each point, or `None` where it refused.
    table: Vec<(Point, Option<Vec<Recorded>>)>,
    /// For an idiom: at which points in range the program is valid.
    verdict: Option<Verdict>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Always,
    Sometimes,
    Never,
}

/// For a program that is always valid with one rank, or one op that never is: was it answered?
pub async fn check_symbolic(mut client: Client, case: Case) -> Checked<Option<bool>> {
    let earlier = case.program.rsplit_once('\n').map_or("", |(earlier, _)| earlier);
    // Over wider ranges a view may become a copy that later lines build on.
    if possible_copies(earlier) == 0 {
        let unbounded = case.symbols.iter().map(|(name, &(min, _))| (name.clone(), (min, None))).collect();
        let _ = sound_reply(&mut client, &case, &unbounded).await.map_err(|fault| format!("unbounded: {fault}"))?;
    }
    let response = sound_reply(&mut client, &case, &case.symbols).await?;
    let valid: Vec<_> = case.table.iter().filter_map(|(_, values)| values.as_ref()).collect();
    if valid.is_empty() && earlier.is_empty() {
        return Ok(Some(response.is_err_and(|error| error.reason() != pb::Reason::DependsOnSymbols)));
    }
    // After a squeeze the rank may vary midway.
    if valid.len() < case.table.len() || earlier.contains(".squeeze(") {
        return Ok(None);
    }
    let rank = |value: &Recorded| if let Recorded::Tensor { layout, .. } = value { layout.shape.len() } else { 0 };
    let ranks: BTreeSet<Vec<_>> = valid.iter().map(|values| values.iter().map(rank).collect()).collect();
    Ok((ranks.len() == 1).then(|| response.is_ok_and(|response| !hedged(&response, &case))))
}

/// With `find_conditions`: of the recorded points, how many the findings settle, and how many there are.
pub async fn check_findings(mut client: Client, case: Case) -> Checked<(usize, usize)> {
    let request = pb::EvaluateRequest { find_conditions: true, ..ranged_request(&case, &case.symbols) };
    let found = match reply(client.evaluate(request).await) {
        Ok(found) => found,
        Err(error) if error.reason() == pb::Reason::DependsOnSymbols => return Ok((0, case.table.len())),
        refusal => {
            check_outright_refusal(&refusal, &case)?;
            return Ok((case.table.len(), case.table.len()));
        }
    };
    let mut settled = 0;
    for (point, want) in &case.table {
        let holds = |finding: &&pb::Finding| evaluate(&finding.condition, point).map(|value| value != 0);
        let broken = found.findings.iter().find(|finding| holds(finding) != Ok(true));
        broken.as_ref().map(holds).transpose()?;
        let outcome = match broken {
            None => check_values_at(point, &found.values, want.as_deref(), possible_copies(&case.program)),
            Some(finding) if finding.is_required => {
                same(&format!("runs without {}", finding.condition), want.is_some(), false)
            }
            Some(_) => continue,
        };
        outcome.map_err(|fault| format!("at {point:?}: {fault}"))?;
        settled += 1;
    }
    Ok((settled, case.table.len()))
}

fn ranged_request(case: &Case, ranges: &Ranges) -> pb::EvaluateRequest {
    let symbols = ranges.iter().map(|(name, &(min, max))| pb::SymbolRange { name: name.clone(), min: Some(min), max });
    evaluate_request(&case.program, &case.inputs, symbols.collect())
}

pub async fn check_idiom(mut client: Client, case: Case) -> Checked {
    let response = sound_reply(&mut client, &case, &case.symbols).await?;
    match case.verdict.as_ref().ok_or("an idiom with no verdict")? {
        Verdict::Always => same("a needless DEPENDS", hedged(&succeeded(response)?, &case), false),
        Verdict::Never => refused(&response, &[]).map(drop),
        Verdict::Sometimes => {
            let error = response.err().ok_or("accepted, but valid only for some values")?;
            if error.holds_at.is_empty() || error.fails_at.is_empty() {
                return Err(format!("no example on each side of `{}`: {}", error.condition, error.message));
            }
            case.table.iter().try_for_each(|(point, want)| check_condition(&error.condition, point, want.is_some()))
        }
    }
}

/// Evaluates over the given ranges, and checks that whatever the server claims is true.
async fn sound_reply(client: &mut Client, case: &Case, ranges: &Ranges) -> Checked<Reply<pb::EvaluateResponse>> {
    let response = reply(client.evaluate(ranged_request(case, ranges)).await);
    match &response {
        Ok(found) => {
            let copies = possible_copies(&case.program);
            for (point, want) in &case.table {
                check_values_at(point, &found.values, want.as_deref(), copies)
                    .map_err(|fault| format!("at {point:?}: {fault}"))?;
            }
        }
        Err(error) if error.reason() == pb::Reason::DependsOnSymbols => check_examples(error, ranges)?,
        Err(_) => check_outright_refusal(&response, case)?,
    }
    Ok(response)
}

/// A refusal with no condition must have an op's reason, and PyTorch must refuse at every point.
fn check_outright_refusal(response: &Reply<pb::EvaluateResponse>, case: &Case) -> Checked {
    let error = refused(response, &[])?;
    match case.table.iter().find(|(_, want)| want.is_some()) {
        Some((point, _)) => Err(format!("refused outright, but PyTorch accepts at {point:?}: {}", error.message)),
        None => Ok(()),
    }
}

fn check_examples(error: &pb::ErrorDetail, ranges: &Ranges) -> Checked {
    same("code and a condition", (error.code, !error.condition.is_empty()), (Code::FailedPrecondition as i32, true))?;
    for (example, want) in [(&error.holds_at, true), (&error.fails_at, false)] {
        if example.is_empty() {
            continue;
        }
        let point: Point = example.clone().into_iter().collect();
        check_condition(&error.condition, &point, want)?;
        let in_range = |(name, value): (&String, &i64)| {
            ranges.get(name).is_some_and(|&(min, max)| (min..=max.unwrap_or(i64::MAX)).contains(value))
        };
        if !point.iter().all(in_range) {
            return Err(format!("the example {point:?} is out of range"));
        }
    }
    Ok(())
}

fn check_condition(condition: &str, point: &Point, want: bool) -> Checked {
    same(&format!("`{condition}` at {point:?}"), evaluate(condition, point)? != 0, want)
}

fn check_values_at(point: &Point, values: &[pb::Value], want: Option<&[Recorded]>, copies: usize) -> Checked {
    let want = want.ok_or("accepted, but PyTorch refuses")?;
    same("number of values", values.len(), want.len())?;
    values.iter().zip(want).try_for_each(|(value, want)| match (&value.kind, want) {
        (Some(Kind::Integer(found)), &Recorded::Integer(want)) => same("integer", quantity_at(found, point)?, want),
        (Some(Kind::Truth(found)), &Recorded::Truth(want)) => same("truth", truth(*found).unwrap_or(want), want),
        (Some(Kind::Tensor(spec)), Recorded::Tensor { layout: want, aliases: is_view }) => {
            let got = layout_at(spec, point)?;
            let aliases = truth(value.aliases_input);
            same("dtype and shape", (&got.dtype, &got.shape), (&want.dtype, &want.shape))?;
            same("aliasing", aliases.unwrap_or(*is_view), *is_view)?;
            // Only the elements addressed count: not the stride of a size-1 dimension, nor an empty view's.
            // After two possible copies, `aliases` no longer tells whether PyTorch took the second.
            let exempt = (aliases.is_none() && *is_view) || (aliases != Some(true) && copies > 1);
            if exempt || want.shape.contains(&0) {
                return Ok(());
            }
            let moving = |strides: &[i64]| -> Vec<_> {
                (0..want.shape.len()).filter(|&dim| want.shape[dim] > 1).map(|dim| strides.get(dim).copied()).collect()
            };
            same("strides and offset", (moving(&got.strides), got.offset), (moving(&want.strides), want.offset))
        }
        _ => Err(format!("got {value:?}, want {want:?}")),
    })
}

fn possible_copies(program: &str) -> usize {
    [".reshape(", ".flatten(", ".contiguous("].iter().map(|call| program.matches(call).count()).sum()
}

/// Whether it says DEPENDS of a constant truth, or of a view, whose strides then go unchecked.
fn hedged(response: &pb::EvaluateResponse, case: &Case) -> bool {
    response.values.iter().enumerate().any(|(index, value)| {
        let wanted: Vec<_> = case.table.iter().filter_map(|(_, values)| values.as_ref()?.get(index)).collect();
        match value.kind {
            Some(Kind::Truth(found)) => truth(found).is_none() && wanted.iter().all(|want| *want == wanted[0]),
            Some(Kind::Tensor(_)) => {
                truth(value.aliases_input).is_none()
                    && wanted.iter().all(|want| matches!(want, Recorded::Tensor { aliases: true, .. }))
            }
            _ => false,
        }
    })
}
