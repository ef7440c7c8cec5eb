//! Reads a PostgreSQL URL as psql does. No message holds a value, since a stray `&` or `@` could make one of part
//! of a password.

use percent_encoding::percent_decode_str;

/// The parameters of what follows `postgres://`, under libpq's names. A later one overrides an earlier one.
pub(super) fn parameters(text: &str) -> Result<Vec<(String, String)>, String> {
    // The rest of such a password would be taken for the host or the database, and shown.
    if text.split_once(['/', '?', '#']).is_some_and(|(_, after_host)| after_host.contains('@')) {
        return Err("the URL has @ after its host; percent-encode @ / ? # in values as %40 %2F %3F %23".into());
    }
    let (location, query) = text.split_once('?').unwrap_or((text, ""));
    let (authority, database) = location.split_once('/').unwrap_or((location, ""));
    let (credentials, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (host, port) = match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        _ if address.contains(',') => (address, ""),
        Some((ipv6, rest)) => (ipv6, rest.strip_prefix(':').unwrap_or(rest)),
        None => address.split_once(':').unwrap_or((address, "")),
    };
    let leading = [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
    let listed =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let all = leading.into_iter().filter(|(_, value)| !value.is_empty()).chain(listed);
    all.map(|(name, value)| {
        // Form encoders write the spaces between options as +.
        let value = if name == "options" { value.replace('+', " ") } else { value.into() };
        Ok((decode(name)?, decode(&value)?))
    })
    .collect()
}

fn decode(text: &str) -> Result<String, &'static str> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|decoded| !decoded.contains('\0'));
    decoded.map(Into::into).ok_or("the URL has a % escape that is not text; write a % of its own as %25")
}
