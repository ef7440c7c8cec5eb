//! The model file of the commands that read one.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::arguments::{Symbols, distinct, named_tensor};
use super::client::ClientOptions;
use super::error::{Error, Result};
use super::output::Output;
use crate::api::{self, Model, Origin, Repository};
use crate::engine::Overrides;
use crate::formats::{self, Progress, unless_source_failed};
use crate::source::{Access, Location, ReadLimits, Reading, is_remote, looks_like_path, without_secrets};
use crate::wire::pb::{self, model_source::Source};

const SPINNER_STEP: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(super) struct ModelFile {
    /// A path, hf://ORG/NAME or a link: ONNX, safetensors, config.json, GGUF, a .pt2, a Triton config or model, or a signature as JSON
    file: PathBuf,
    #[command(flatten)]
    overrides: OverrideFlags,
    /// Found once, so that all that a command reads is of one version.
    #[arg(skip)]
    location: OnceLock<Location>,
    #[arg(skip)]
    keeps_digest: bool,
    #[arg(skip = ProgressBar::hidden())]
    progress: ProgressBar,
}

/// What the user knows about a model that its file does not say, or says wrongly.
#[derive(Clone, Default, clap::Args)]
pub(super) struct OverrideFlags {
    #[command(flatten)]
    symbols: Symbols,
    /// Add a condition to the model's signature, such as 'past + seq <= 1024'. Repeatable
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// Replace an input whose labels are wrong, such as 'enc=f32[batch, source, 4]'. Repeatable
    #[arg(long, value_name = "NAME=TENSOR", value_parser = named_tensor)]
    input: Vec<(String, String)>,
}

impl OverrideFlags {
    pub(super) fn parse(&self) -> Result<Overrides> {
        distinct("--input", self.input.iter().cloned())?;
        let symbols = self.symbols.declarations();
        let overrides = Overrides { symbols, constraints: self.constraint.clone(), ..Overrides::default() };
        Ok(overrides.with_inputs(&self.input)?)
    }

    pub(super) fn encode(&self, source: Source) -> Result<pb::ModelSource> {
        Ok(pb::ModelSource {
            source: Some(source),
            symbols: self.symbols.encode(),
            constraints: self.constraint.clone(),
            inputs: distinct("--input", self.input.iter().cloned())?,
        })
    }
}

impl ModelFile {
    pub(super) fn new(file: PathBuf, overrides: OverrideFlags) -> Self {
        Self { file, overrides, location: OnceLock::new(), keeps_digest: false, progress: ProgressBar::hidden() }
    }

    /// Call it before anything is read, for `origin` to have a digest.
    pub(super) fn keep_digest(&mut self) {
        self.keeps_digest = true;
    }

    /// Where the model was read from, in a form that means the same in any folder.
    pub(super) fn origin(&self) -> Result<Origin> {
        let location = self.location()?;
        let mut origin = Origin::of(location);
        if !location.is_remote()
            && let Ok(path) = std::path::absolute(location.path())
        {
            origin.uri = path.display().to_string();
        }
        Ok(origin)
    }

    /// The source as it was typed, for a server to read even if it is a path.
    pub(super) fn as_uri(&self) -> Result<pb::ModelSource> {
        self.overrides.encode(Source::Uri(self.file.to_string_lossy().into()))
    }

    /// What to ask a server about, if the model is a stored one, or is remote and the user has named a server.
    pub(super) fn for_server(&self, options: &ClientOptions) -> Result<Option<pb::ModelSource>> {
        let Some(text) = self.file.to_str().filter(|_| self.file.symlink_metadata().is_err()) else { return Ok(None) };
        let source = match text.strip_prefix('@') {
            Some(name) => Source::Name(name.into()),
            None if options.server().is_none() => return Ok(None),
            None if is_remote(&self.file) || text.starts_with("file://") => Source::Uri(text.into()),
            None if looks_like_path(&self.file) => return Ok(None),
            None => Source::Name(text.into()),
        };
        self.overrides.encode(source).map(Some)
    }

    /// Runs work that reads the model's files here. On a terminal it shows how far that has come.
    pub(super) fn reading<T, E: From<formats::Error> + Into<Error>>(
        &self,
        work: impl FnOnce(&Location, Progress) -> Result<T, E>,
    ) -> Result<T> {
        let (bar, is_remote) = (&self.progress, is_remote(&self.file));
        let template =
            if is_remote { "{spinner} reading {binary_bytes}" } else { "reading shards {bar:30} {pos}/{len}" };
        bar.set_style(ProgressStyle::with_template(template).map_err(Error::failed)?);
        bar.reset();
        bar.set_draw_target(ProgressDrawTarget::stderr());
        if is_remote {
            bar.enable_steady_tick(SPINNER_STEP);
        }
        let mut count_shards = |done, shards| {
            if !is_remote {
                bar.update(|state| {
                    state.set_len(shards as u64);
                    state.set_pos(done as u64);
                });
            }
        };
        let outcome = match self.location() {
            Ok(location) => unless_source_failed(location, work(location, &mut count_shards)),
            Err(error) => Err(error.into()),
        };
        bar.finish_and_clear();
        bar.set_draw_target(ProgressDrawTarget::hidden());
        outcome.map_err(Into::into)
    }

    fn location(&self) -> Result<&Location, formats::Error> {
        if let Some(location) = self.location.get() {
            return Ok(location);
        }
        let (bar, is_remote) = (self.progress.clone(), is_remote(&self.file));
        let reading = Reading::new(ReadLimits::OF_USER, move |bytes| {
            if is_remote {
                bar.set_position(bytes);
            }
            true
        });
        let reading = if self.keeps_digest { reading.with_digest() } else { reading };
        let location = api::locate_within(&Access::of_user(), &self.file, reading)?;
        Ok(self.location.get_or_init(|| location))
    }

    /// As the user typed it, so it may be a link with a secret.
    pub(super) fn path(&self) -> &Path {
        &self.file
    }

    pub(super) fn overrides(&self) -> Result<Overrides> {
        self.overrides.parse()
    }

    /// Reads the model under the user's overrides, and reports its diagnostics.
    pub(super) fn read(&self, out: &mut Output) -> Result<Model> {
        self.read_under(out, &self.overrides()?)
    }

    /// Like `read`, under other overrides than those of the flags.
    pub(super) fn read_under(&self, out: &mut Output, overrides: &Overrides) -> Result<Model> {
        let model = self.read_any_model(out, overrides)?;
        if model.signature.is_none() && !overrides.is_empty() {
            let advice = format!("symbols, constraints and inputs do not apply, since {}", model.lack_of_signature());
            return Err(Error::failed(format!("{}: {advice}", without_secrets(&self.file))));
        }
        Ok(model)
    }

    /// Like `read_under`, but overrides of a model with no signature are no error. The caller must apply them itself.
    pub(super) fn read_any_model(&self, out: &mut Output, overrides: &Overrides) -> Result<Model> {
        let model = self.reading(|location, progress| api::read_model(location, overrides, progress))?;
        out.diagnose(&model.diagnostics);
        Ok(model)
    }

    /// The models of a Triton repository by name, or `None` for any other path.
    pub(super) fn read_repository(&self, out: &mut Output) -> Result<Option<Vec<(String, Model)>>> {
        let overrides = self.overrides()?;
        let repository = self.reading(|location, progress| api::read_repository(location, &overrides, progress))?;
        let Some(Repository { models, diagnostics }) = repository else { return Ok(None) };
        out.diagnose(&diagnostics);
        Ok(Some(models))
    }
}

/// The bar draws only on a terminal, and only once it is moved.
pub(super) fn progress_bar(action: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{action} {{bar:30}} {{human_pos}}/{{human_len}} {{msg}}"))
        .map_err(Error::failed)?;
    Ok(ProgressBar::no_length().with_style(style))
}
