//! `~/.pgpass`, which has one `HOST:PORT:DATABASE:USER:PASSWORD` a line.

use std::path::PathBuf;

/// The password on the first line that matches. As in psql, a file that others can read is ignored.
pub(super) fn password(path: Option<&str>, host: &str, port: u16, database: &str, user: &str) -> Option<String> {
    let path = path.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".pgpass")))?;
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&path.metadata().ok()?.permissions()) & 0o077 != 0 {
        return None;
    }
    find(&std::fs::read_to_string(path).ok()?, [host, &port.to_string(), database, user])
}

fn find(text: &str, [host, port, database, user]: [&str; 4]) -> Option<String> {
    let matches = |field: &str, wanted: &str| field == "*" || field == wanted;
    let is_socket = host.starts_with('/');
    for line in text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')) {
        let fields = fields(line);
        let [line_host, line_port, line_database, line_user, password, ..] = fields.as_slice() else { continue };
        let host_matches = matches(line_host, host) || (is_socket && line_host == "localhost");
        if host_matches && matches(line_port, port) && matches(line_database, database) && matches(line_user, user) {
            return Some(password.clone());
        }
    }
    None
}

/// A backslash makes the next character plain.
fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut rest = line.chars();
    while let Some(character) = rest.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(rest.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn the_first_matching_line_gives_the_password() {
        let text =
            "\u{feff}db:5432:meta:ann:one\r\n# db:*:*:*:no\n\nshort:line\nlocalhost:*:*:ann:a\\:b\\\\\n*:*:*:bob:two";
        for (wanted, password) in [
            (["db", "5432", "meta", "ann"], Some("one")),
            (["db", "5433", "meta", "ann"], None),
            (["/tmp", "5432", "meta", "ann"], Some("a:b\\")),
            (["db", "1", "other", "bob"], Some("two")),
        ] {
            assert_eq!(find(text, wanted).as_deref(), password, "{wanted:?}");
        }
    }
}
