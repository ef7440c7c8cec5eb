//! Models of sentence-transformers, whose weights lie in a subfolder for each module.

mod list;

use super::detect::{self, FoundModel};
use super::error::{Error, in_file, invalid};
use super::weights::{Checkpoint, Weights};
use crate::engine::{Diagnostic, DiagnosticCode};
use crate::source::Location;
use list::{LIST, Module};

/// Reads one module's files. It gives `None` if they are not a checkpoint.
type ReadPart<'a> = &'a mut dyn FnMut(FoundModel) -> Result<Option<Checkpoint>, Error>;

pub(super) fn has_list(folder: &Location) -> bool {
    folder.join(LIST).is_listed()
}

/// Reads a model that has no weights at the top of its folder.
pub(super) fn read_subfolders(folder: &Location, read_part: ReadPart) -> Result<Checkpoint, Error> {
    let settings = Err("no module has a config.json".into());
    let mut whole = Checkpoint { weights: Weights::default(), settings, diagnostics: Vec::new() };
    add_subfolders(&mut whole, folder, read_part)?;
    if whole.weights.tensors.is_empty() {
        return in_file(folder, || invalid(format!("no module of {LIST} has a .safetensors file")));
    }
    Ok(whole)
}

/// Adds the weights of the folder's modules, if it lists any.
pub(super) fn add_subfolders(whole: &mut Checkpoint, folder: &Location, read_part: ReadPart) -> Result<(), Error> {
    for module in list::in_subfolders(folder)? {
        let path = &module.path;
        let subfolder = folder.join(path);
        if !subfolder.is_folder() || !in_file(&subfolder, || detect::has_model_file(&subfolder))? {
            if module.needs_weights() {
                let message = format!("the weights of the module {path} are missing, and are not counted");
                whole.diagnostics.push(Diagnostic::new(DiagnosticCode::ModuleNotCounted, path, message));
            }
            continue;
        }
        let found = in_file(&subfolder, || detect::model_in(&subfolder))?;
        if detect::is_pickle_name(&found.file.name()) {
            in_file(&found.file, || whole.weights.add_payload(found.file.open()?.length))?;
            let message = format!("the module {path} is a pickle, so it counts by its length and lists no tensors");
            whole.diagnostics.push(Diagnostic::new(DiagnosticCode::ModuleIsPickle, path, message));
            continue;
        }
        let Some(part) = read_part(found)? else {
            return in_file(&subfolder, || invalid("this module is not a checkpoint; name it to read it alone"));
        };
        if whole.weights.tensors.is_empty() {
            whole.settings = part.settings;
        }
        whole.diagnostics.extend(part.diagnostics);
        in_file(&subfolder, || whole.weights.add_subfolder(path, part.weights))?;
    }
    Ok(())
}

/// Warns whoever names one file that its folder's model has more weights.
pub(super) fn left_out(folder: &Location) -> Option<Diagnostic> {
    // A list that cannot be read only costs the warning.
    let Module { path, .. } = list::in_subfolders(folder).ok()?.into_iter().find(Module::needs_weights)?;
    let message = format!("{LIST} lists more weights, in {path}; name the folder to count them");
    Some(Diagnostic::new(DiagnosticCode::ModuleNotCounted, path, message))
}
