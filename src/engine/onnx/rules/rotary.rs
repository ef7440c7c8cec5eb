//! Rotary embeddings, which look up each token's angles in tables of cosines and sines.

use super::operands::{is_multiple, is_one, require_like, require_scalar};
use super::value_range::require_values;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, one, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};

fn batch_and_length(x: &Tensor) -> Step<[&Size; 2]> {
    match &x.shape[..] {
        [batch, length, _] | [batch, _, length, _] => Ok([batch, length]),
        _ => Err(wrong_rank(x, "3 or 4 dimensions")),
    }
}

fn head_size(call: &mut Call, x: &Tensor) -> Step<Size> {
    match &x.shape[..] {
        [_, _, width] => Ok(call.divide_evenly("the width of all heads", width, &call.positive("num_heads")?)?),
        _ => Ok(dims::<4>(x)?[3].clone()),
    }
}

/// How many of a head's elements are rotated.
fn rotated_size(call: &Call, head_size: &Size) -> Step<Size> {
    match call.int("rotary_embedding_dim")? {
        Some(size @ 1..) => Ok(size.into()),
        _ => Ok(head_size.clone()),
    }
}

fn rotated_pairs(call: &mut Call, head_size: &Size) -> Step<Size> {
    let rotated = rotated_size(call, head_size)?;
    call.require_at_least("the size of a head", head_size, &rotated)?;
    Ok(call.cx.quotient(&rotated, &2.into())?)
}

/// The kernels need the tables to have a row for each token, whatever the positions are. They skip this check when
/// several sequences are packed into one.
fn require_enough_rows(call: &mut Call, length: &Size, rows: &Size) -> Step<()> {
    if !is_one(call, "is_packed_batching", 0)? {
        call.require_at_most("the number of tokens", length, rows)?;
    }
    Ok(())
}

fn require_rows(call: &mut Call, positions: &Tensor, rows: &Size) -> Result<()> {
    require_values(call, positions, &Size::ZERO, &call.cx.sub(rows, &Size::ONE)?, &[])
}

/// `RotaryEmbedding` of the default domain. Without positions, its tables have a row for each token.
pub(super) fn rotary_embedding(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let cosines = call.input(1)?;
    let [batch, length] = batch_and_length(x)?;
    let head_size = head_size(call, x)?;
    let pairs = rotated_pairs(call, &head_size)?;
    require_like(call, "the table of sines", 2, &cosines.shape)?;
    if let Some(positions) = call.optional(3)? {
        let [rows, _] = dims(cosines)?;
        call.require_shape("the table of cosines", 1, &[rows, &pairs])?;
        require_enough_rows(call, length, rows)?;
        call.require_shape("the positions", 3, &[batch, length])?;
        require_rows(call, positions, rows)?;
    } else {
        call.require_shape("the table of cosines", 1, &[batch, length, &pairs])?;
    }
    call.mark_checked();
    one(x.blank())
}

/// `MRotaryEmbedding`, which rotates three sections of a head by a token's time, height and width.
pub(super) fn multimodal_rotary_embedding(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let positions = call.input(1)?;
    let [rows, _] = dims(call.input(2)?)?;
    let [batch, length] = batch_and_length(x)?;
    let head_size = head_size(call, x)?;
    let pairs = rotated_pairs(call, &head_size)?;
    let Some(sections @ [(0..), (0..), (0..)]) = call.ints("mrope_section")? else {
        return fail("its mrope_section must be 3 sizes");
    };
    let all_sections = sections.iter().try_fold(Size::ZERO, |sum, &section| call.cx.add(&sum, &section.into()))?;
    call.require_equal("the number of pairs that are rotated", &pairs, &all_sections)?;
    [2, 3].into_iter().try_for_each(|index| call.require_shape("a table of angles", index, &[rows, &pairs]))?;
    require_enough_rows(call, length, rows)?;
    call.require_shape("the positions", 1, &[&3.into(), batch, length])?;
    require_rows(call, positions, rows)?;
    let rotated = rotated_size(call, &head_size)?;
    let is_paired = is_multiple(call, &rotated, &2.into())?.and(Condition::at_least(&rotated, &Size::ONE)?);
    call.leave_unchecked_unless(is_paired, "only an empty input may rotate an odd number of elements, or none")?;
    call.mark_checked();
    one(x.blank())
}

/// ONNX Runtime's own `RotaryEmbedding`. It may be given only the first position, and then counts on from there.
pub(super) fn contributed_rotary_embedding(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let positions = call.input(1)?;
    let [batch, length] = batch_and_length(x)?;
    let rows = require_tables(call, x)?;
    if positions.rank() < 2 {
        require_scalar(call, "the first position", 1)?;
        require_values(call, positions, &Size::ZERO, &call.cx.sub(rows, length)?, &[])?;
    } else {
        call.require_shape("the positions", 1, &[batch, length])?;
        require_rows(call, positions, rows)?;
    }
    call.mark_checked();
    one(x.blank())
}

/// Requires what the contributed op needs of its tables, and returns their number of rows.
fn require_tables<'c>(call: &mut Call<'c, '_>, x: &Tensor) -> Step<&'c Size> {
    let [_, length] = batch_and_length(x)?;
    let [rows, columns] = dims(call.input(2)?)?;
    call.require_shape("the table of sines", 3, &[rows, columns])?;
    require_enough_rows(call, length, rows)?;
    let head_size = match &x.shape[..] {
        [_, _, width] if !call.flag("num_heads")? => {
            let size = call.cx.add(columns, columns)?;
            call.divide_evenly("the width of all heads", width, &call.cx.max(&size, &Size::ONE)?)?;
            size
        }
        _ => head_size(call, x)?,
    };
    let pairs = rotated_pairs(call, &head_size)?;
    let all_pairs = call.cx.quotient(&head_size, &2.into())?;
    let fits = Condition::equal(columns, &pairs)?.or(Condition::equal(columns, &all_pairs)?);
    call.require(fits.or(Condition::is(&head_size, 0)?), || {
        format!("the tables have {columns} columns, but {pairs} pairs are rotated")
    })?;
    call.leave_unchecked_unless(Condition::at_least(&head_size, &Size::ONE)?, "the kernel may not take empty heads")?;
    Ok(rows)
}
