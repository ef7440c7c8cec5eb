//! Where a process may read, and the one way from what was typed to a `Location`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::address::{Address, hub_advice};
use super::confined::Confined;
use super::error::SourceError;
use super::error::SourceErrorKind::{NotAllowed, NotFound};
use super::folder::Folder;
use super::location::Location;
use super::reading::Reading;
use super::remote::{AllowedLinks, Connections, Hub, HubSource, LinkSource};

pub(crate) struct Access {
    /// The error says why there is none.
    hub: Result<Arc<Hub>, SourceError>,
    links: AllowedLinks,
    paths: Paths,
    connections: Connections,
}

pub(crate) enum Paths {
    Any,
    /// The folder as it was named, and with no link in it.
    Within(PathBuf, PathBuf),
    None,
}

impl Paths {
    pub(crate) fn within(folder: &Path) -> io::Result<Self> {
        folder.read_dir()?;
        Ok(Self::Within(std::path::absolute(folder)?, folder.canonicalize()?))
    }
}

impl Access {
    pub(crate) fn new(hub: Result<Hub, SourceError>, links: AllowedLinks, paths: Paths) -> Self {
        Self { hub: hub.map(Arc::new), links, paths, connections: Connections::default() }
    }

    /// Everything, with the hub and the token that the environment names.
    pub(crate) fn of_user() -> Self {
        Self::new(Hub::of_user(), AllowedLinks::Any, Paths::Any)
    }

    /// This blocks while the hub resolves a revision to its commit.
    pub(crate) fn open(&self, typed: &Path, reading: Reading) -> Result<Location, SourceError> {
        let reading = Arc::new(reading);
        match Address::parse(typed, self.hub.as_ref().ok().map(|hub| hub.endpoint()))? {
            Address::Path(path) => self.open_path(path, reading),
            Address::Hub(named) => {
                let path = named.path().into();
                let source = HubSource::open(self.hub.clone()?, named, &self.connections, reading.clone())?;
                Ok(Location::new(source, path, reading))
            }
            Address::Link(url) => {
                let source = LinkSource::open(url, self.links.clone(), &self.connections, reading.clone())?;
                let path = source.named_path().into();
                Ok(Location::new(source, path, reading))
            }
        }
    }

    fn open_path(&self, path: PathBuf, reading: Arc<Reading>) -> Result<Location, SourceError> {
        let hub_advice = hub_advice(&path);
        let location = match &self.paths {
            Paths::Any => Location::new(Folder::default(), path, reading),
            Paths::Within(named, real) => {
                let relative = path.strip_prefix(named).or_else(|_| path.strip_prefix(real)).unwrap_or(&path);
                let folder = Confined::new(real.clone());
                if folder.is_left_by(relative) {
                    return Err(NotAllowed.error("the server reads no path that leads outside the folder of --models"));
                }
                Location::new(folder, relative.into(), reading)
            }
            Paths::None => {
                let advice = hub_advice.unwrap_or_default();
                return Err(NotAllowed.error(format!("the server reads no paths, since it has no --models{advice}")));
            }
        };
        match hub_advice {
            Some(advice) if location.is_missing() && !location.is_listed() => {
                Err(NotFound.error(format!("No such file or directory{advice}")))
            }
            _ => Ok(location),
        }
    }
}
