//! What the settings leave open, and to whom.

use std::net::SocketAddr;

use super::config::Config;
use super::error::ServeError;
use super::hosts::AllowedHosts;

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

impl Config {
    fn identifies_callers(&self) -> bool {
        self.token_file.is_some() || self.serving.tls_client_ca.is_some()
    }

    /// Refuses to make every caller on a network an admin, unless the settings say so.
    pub(super) fn check_exposure(&self) -> Result<(), ServeError> {
        if self.no_auth && self.token_file.is_some() {
            return Err(ServeError(
                "--token-file and --no-auth (TENSORMETA_NO_AUTH) contradict each other; keep one of them".into(),
            ));
        }
        if is_loopback(self.listen) || self.identifies_callers() || self.no_auth {
            return Ok(());
        }
        Err(ServeError(format!(
            "other hosts can reach {}, and every caller would be admin; require tokens with --token-file FILE \
             (TENSORMETA_TOKEN_FILE) or certificates with --tls-client-ca FILE, or accept that with --no-auth \
             (TENSORMETA_NO_AUTH=true)",
            self.listen
        )))
    }

    pub(super) fn hosts_of_calls(&self) -> AllowedHosts {
        if self.identifies_callers() { AllowedHosts::Any } else { self.hosts_of_open_port(self.listen) }
    }

    /// The names under which the page reads anything. A site can point its own name at this server, and its requests
    /// then look like the page's own. A token or a certificate for another name stops that, and `--no-auth` does not.
    pub(super) fn hosts_of_page(&self) -> AllowedHosts {
        if self.token_file.is_some() || self.serving.tls_cert.is_some() {
            return AllowedHosts::Any;
        }
        AllowedHosts::AddressesAnd(self.named_hosts().cloned().collect())
    }

    /// The names that a port answers to if it asks for no token. The metrics port never asks for one.
    pub(super) fn hosts_of_open_port(&self, address: SocketAddr) -> AllowedHosts {
        if self.no_auth || !is_loopback(address) {
            return AllowedHosts::Any;
        }
        AllowedHosts::LoopbackAnd(self.named_hosts().cloned().collect())
    }

    fn named_hosts(&self) -> impl Iterator<Item = &String> {
        self.allow_host.iter().filter(|name| !name.is_empty())
    }

    pub(super) fn warn_of_exposure(&self) {
        if self.token_file.is_none() && self.allow_origin.iter().any(|origin| origin == "*") {
            tracing::warn!("any web page can call, and with no --token-file every caller is admin");
        }
        let checks_names = |hosts| !matches!(hosts, AllowedHosts::Any);
        let metrics_port_checks =
            self.serving.metrics_listen.is_some_and(|address| checks_names(self.hosts_of_open_port(address)));
        let main_port_checks = checks_names(self.hosts_of_calls()) || checks_names(self.hosts_of_page());
        if self.named_hosts().next().is_some() && !metrics_port_checks && !main_port_checks {
            tracing::warn!("--allow-host has no effect, since these settings serve every name");
        }
        if is_loopback(self.listen) {
            return;
        }
        if !self.identifies_callers() {
            tracing::warn!("other hosts can connect, and with --no-auth every caller is admin");
        } else if self.serving.tls_cert.is_none() {
            tracing::warn!("other hosts can connect, and with no --tls-cert their tokens travel in the clear");
        }
    }
}
