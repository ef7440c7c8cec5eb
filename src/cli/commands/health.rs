//! `tensormeta health`

use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::output::{GOOD, Output};

#[derive(clap::Args)]
pub(crate) struct Health {
    #[command(flatten)]
    client: ClientOptions,
}

impl Health {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        let status = client.call(HealthClient::new(client.channel()).check(HealthCheckRequest::default()))?.status();
        if status != ServingStatus::Serving {
            return Err(Error::failed(format!("the server at {} is {}", client.url(), status.as_str_name())));
        }
        if out.is_json() {
            return out.json(serde_json::json!({ "status": status.as_str_name() }));
        }
        out.labelled(GOOD, "serving", client.url())
    }
}
