//! Hands a location to the reader of its format.

use super::detect::{self, Format, FoundModel};
use super::error::{Error, in_file, invalid};
use super::onnx::OnnxFile;
use super::pt2::{self, ExportedProgram};
use super::shards::Progress;
use super::text::read_text;
use super::weights::Checkpoint;
use super::{gguf, json, modules, safetensors, settings, triton};
use crate::engine::checkpoint::CheckpointSettings;
use crate::source::Location;

/// What a model's files hold.
pub(crate) enum ModelFile {
    Checkpoint(Checkpoint),
    Onnx(OnnxFile),
    Exported(Box<ExportedProgram>),
    /// A signature as `--json` prints it.
    Signature {
        location: Location,
        json: String,
    },
    /// A Triton model's folder or config. It may name other models, so `triton::read` takes them one at a time.
    Triton(Location),
}

/// The names of the models in a Triton repository, each of which is a folder to `read`. Empty for any other location.
pub(crate) fn repository(location: &Location) -> Result<Vec<String>, Error> {
    in_file(location, || {
        if !location.is_folder() || triton::is_laid_out(location) {
            return Ok(Vec::new());
        }
        let names = triton::model_names(location)?;
        // A stray file, or a model that is named with a number, does not make a repository one model.
        let is_certain = names.iter().any(|name| triton::is_laid_out(&location.join(name)));
        let is_one_model = !is_certain && (triton::is_model_folder(location) || detect::has_model_file(location)?);
        Ok(if is_one_model { Vec::new() } else { names })
    })
}

/// The model's file at or in the location, if it is an ONNX one.
pub(crate) fn find_onnx(location: &Location) -> Option<Location> {
    let file = detect::model_in(location).ok()?.file;
    match detect::open_model(&file) {
        Ok((_, Format::Onnx)) => Some(file),
        _ => None,
    }
}

/// Reads a model file, or the one model in a folder.
pub(crate) fn read(location: &Location, progress: Progress) -> Result<ModelFile, Error> {
    if let Some(first) = repository(location)?.first() {
        let message = format!("this is a Triton repository; name one model's folder, such as {first}");
        return in_file(location, || invalid(message));
    }
    let is_triton = triton::is_laid_out(location)
        || (triton::is_model_folder(location) && !in_file(location, || detect::has_model_file(location))?);
    if is_triton {
        return Ok(ModelFile::Triton(location.clone()));
    }
    if modules::has_list(location) && !in_file(location, || detect::has_model_file(location))? {
        let whole = modules::read_subfolders(location, &mut |part| read_checkpoint(part, progress))?;
        return Ok(ModelFile::Checkpoint(whole));
    }
    if let Some(file) = in_file(location, || detect::lone_config(location))? {
        let mut model = read_file(FoundModel { file: file.clone(), has_all_shards: false }, progress)?;
        if let ModelFile::Checkpoint(Checkpoint { settings: Ok(CheckpointSettings::Transformers(config)), .. }) =
            &mut model
        {
            settings::follow_generation_config(config, &file);
        }
        return Ok(model);
    }
    let mut model = read_file(in_file(location, || detect::model_in(location))?, progress)?;
    if let ModelFile::Checkpoint(top) = &mut model
        && top.weights.is_safetensors()
    {
        if location.is_folder() {
            modules::add_subfolders(top, location, &mut |part| read_checkpoint(part, progress))?;
        } else {
            top.diagnostics.extend(modules::left_out(&location.folder()));
        }
    }
    Ok(model)
}

fn read_checkpoint(found: FoundModel, progress: Progress) -> Result<Option<Checkpoint>, Error> {
    match read_file(found, progress)? {
        ModelFile::Checkpoint(checkpoint) => Ok(Some(checkpoint)),
        _ => Ok(None),
    }
}

fn read_file(
    FoundModel { file: location, has_all_shards }: FoundModel,
    progress: Progress,
) -> Result<ModelFile, Error> {
    let (file, format) = in_file(&location, || detect::open_model(&location))?;
    Ok(match format {
        Format::Onnx => ModelFile::Onnx(OnnxFile::read_open(&location, file)?),
        Format::Zip => ModelFile::Exported(Box::new(in_file(&location, || pt2::read(&location, file))?)),
        Format::TritonConfig => ModelFile::Triton(location),
        Format::Gguf => ModelFile::Checkpoint(gguf::read(&location, file, progress)?),
        Format::Safetensors if has_all_shards => {
            ModelFile::Checkpoint(safetensors::read_numbered(&location, progress)?)
        }
        Format::Safetensors => ModelFile::Checkpoint(safetensors::read_single(&location, file)?),
        Format::Json => {
            in_file(&location, || safetensors::check_length("index", file.length))?;
            let json = in_file(&location, || read_text(file.reader, file.length))?;
            match in_file(&location, || json::kind(&json))? {
                json::Kind::Config => ModelFile::Checkpoint(in_file(&location, || settings::alone(&json))?),
                json::Kind::Signature => ModelFile::Signature { location, json },
                json::Kind::Index => ModelFile::Checkpoint(safetensors::read_indexed(&location, &json, progress)?),
            }
        }
    })
}
