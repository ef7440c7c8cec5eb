//! A file's ports as it declares them, whatever its graph makes of them.

use std::path::Path;

use super::parse::parse;
use super::skim::skim;
use crate::engine::Overrides;
use crate::engine::onnx;
use crate::engine::{Error, Signature};
use crate::formats::Problem;
use crate::formats::files::open;

pub(in crate::formats) fn declared_ports(path: &Path) -> Result<Signature, Problem> {
    let (file, length) = open(path)?;
    let skimmed = skim(file, length, path.parent())?;
    let unanalysed = Error::argument("only its ports were read");
    Ok(onnx::declared(&parse(&skimmed.bytes)?, &Overrides::default(), &unanalysed)?.signature)
}
