//! The `curl` and the `grpcurl` that make the same call as the page did.

use std::borrow::Cow;
use std::fmt::Write;

use http::uri::Authority;
use maud::{Markup, html};

/// How the visitor reaches this server.
pub(super) struct Endpoint {
    pub(super) authority: Authority,
    pub(super) is_https: bool,
    pub(super) needs_token: bool,
    pub(super) needs_certificate: bool,
}

/// One call that an answer came from.
pub(super) struct Command {
    /// Such as `/tensormeta.v1.TensorService/Describe`.
    pub(super) path: &'static str,
    pub(super) json: String,
}

impl Command {
    fn curl(&self, endpoint: &Endpoint) -> String {
        let scheme = if endpoint.is_https { "https" } else { "http" };
        let url = format!("{scheme}://{}{}", endpoint.authority, self.path);
        let mut lines = vec![format!("curl {}", quoted(&url)), "-H 'content-type: application/json'".into()];
        lines.extend(credentials(endpoint, "--"));
        lines.push(format!("-d {}", quoted(&in_ascii(&self.json))));
        lines.join(" \\\n  ")
    }

    fn grpcurl(&self, endpoint: &Endpoint) -> String {
        let (program, usual_port) = if endpoint.is_https { ("grpcurl", 443) } else { ("grpcurl -plaintext", 80) };
        let server = format!("{}:{}", endpoint.authority.host(), endpoint.authority.port_u16().unwrap_or(usual_port));
        let mut lines = vec![program.to_owned()];
        lines.extend(credentials(endpoint, "-"));
        lines.push(format!("-d {}", quoted(&in_ascii(&self.json))));
        lines.push(format!("{} {}", quoted(&server), self.path.trim_start_matches('/')));
        lines.join(" \\\n  ")
    }
}

/// Variables stand for the visitor's secrets. `dashes` begins the program's long flags.
fn credentials(endpoint: &Endpoint, dashes: &str) -> Vec<String> {
    let mut lines = Vec::new();
    if endpoint.needs_token {
        lines.push(r#"-H "authorization: Bearer $TOKEN""#.into());
    }
    if endpoint.needs_certificate {
        lines.push(format!(r#"{dashes}cert "$CERT" {dashes}key "$KEY""#));
    }
    lines
}

/// One word of a POSIX shell.
fn quoted(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"./:_-".contains(&byte)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''")).into()
}

/// The same JSON with nothing that a terminal could act on, or that could hide a part of the command.
fn in_ascii(json: &str) -> String {
    let mut ascii = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => ascii.push(byte.into()),
            _ => drop(write!(ascii, "\\u{unit:04x}")),
        }
    }
    ascii
}

pub(super) fn show(commands: &[Command], endpoint: &Endpoint) -> Markup {
    let script = |line: fn(&Command, &Endpoint) -> String| {
        commands.iter().map(|command| line(command, endpoint)).collect::<Vec<_>>().join("\n")
    };
    html! {
        details.commands {
            summary { "Get this answer with curl or grpcurl" }
            @if endpoint.needs_token { p.aside { "Set " code { "TOKEN" } " to your token first." } }
            @if endpoint.needs_certificate {
                p.aside { "Set " code { "CERT" } " and " code { "KEY" } " to the files of your certificate and its key." }
            }
            @for (program, script) in [("curl", script(Command::curl)), ("grpcurl", script(Command::grpcurl))] {
                .command {
                    h3 { (program) }
                    button.quiet type="button" data-copies=(program) hidden { "Copy" }
                    pre id=(program) tabindex="0" { (script) }
                }
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_shell_passes_on_any_text_unchanged(text in r#"(['"$`\\!*;\n\x00\x1b\x{202e} ]|\PC){0,24}"#) {
            let word = quoted(&in_ascii(&serde_json::to_string(&text).unwrap())).into_owned();
            prop_assert!(word.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            let echoed = std::process::Command::new("sh").args(["-c", &format!("printf %s {word}")]).output().unwrap();
            prop_assert_eq!(serde_json::from_slice::<String>(&echoed.stdout).unwrap(), text);
        }
    }
}
