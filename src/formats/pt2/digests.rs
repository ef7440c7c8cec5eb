//! A program's digest, from the checksums that the archive's directory has for its files. It reads no weight.

use std::collections::HashSet;
use std::io::{Read, Seek};

use super::archive::Archive;
use crate::engine::GraphDigest;
use crate::engine::exported::schema::{GraphModule, Payloads};

/// Each is empty if the archive lacks a checksum that it needs.
#[derive(Default)]
pub(crate) struct Digests {
    /// For a program that runs alike whatever its float weights are.
    pub(crate) without_floats: String,
    pub(crate) with_floats: String,
}

pub(super) fn read(archive: &mut Archive<impl Read + Seek>, module: &GraphModule, enforces_guards: bool) -> Digests {
    let mut digest_of = |has_floats| digest(archive, module, enforces_guards, has_floats).unwrap_or_default();
    Digests { without_floats: digest_of(false), with_floats: digest_of(true) }
}

fn digest(
    archive: &mut Archive<impl Read + Seek>,
    module: &GraphModule,
    enforces_guards: bool,
    has_floats: bool,
) -> Option<String> {
    let mut paths = vec![archive.program_path().to_owned()];
    let mut listed = HashSet::new();
    for kind in ["weights", "constants"] {
        let Some(payloads) = archive.payloads::<Payloads>(kind).ok()? else { continue };
        paths.push(archive.payloads_path(kind));
        for (name, payload) in payloads.config {
            let dtype = payload.tensor_meta.as_ref().and_then(|tensor| tensor.dtype());
            if has_floats || payload.use_pickle || !dtype.is_some_and(|dtype| dtype.is_floating()) {
                paths.push(format!("data/{kind}/{}", payload.path_name));
            }
            listed.insert(name);
        }
    }
    // An older archive keeps all of its weights in one pickle.
    let mut weights = module.signature.input_specs.iter().filter_map(|spec| spec.parameter.as_ref());
    if !weights.all(|weight| listed.contains(&weight.parameter_name)) {
        return None;
    }
    let mut digest = GraphDigest::new("pt2 1");
    digest.add_number(enforces_guards.into());
    for path in paths {
        let (length, checksum) = archive.checksum_of(&path)?;
        digest.add_bytes(path);
        digest.add_numbers([length.cast_signed(), checksum.into()].into_iter());
    }
    Some(digest.finish())
}
