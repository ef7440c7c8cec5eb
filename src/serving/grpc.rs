//! The parts of gRPC's own protocol that are read and written by hand.

use std::time::Duration;

use http::HeaderValue;

use crate::wire::Failure;
use crate::wire::pb::Reason;

/// What stands before each message: a compression flag and a length.
pub(crate) const HEADER_BYTES: usize = 5;

/// Fills in the header, for which `frame` has room at its start.
pub(crate) fn write_header(frame: &mut [u8], is_compressed: bool) {
    let length = (frame.len() - HEADER_BYTES) as u32;
    frame[0] = is_compressed.into();
    frame[1..HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
}

/// Reads a `grpc-timeout`.
pub(crate) fn parse_timeout(header: &HeaderValue) -> Result<Duration, Failure> {
    duration_of(header).ok_or_else(|| {
        let message = format!("grpc-timeout is {header:?}; write up to 8 digits and one of H, M, S, m, u and n");
        Failure::new(Reason::InvalidField, message).subject("grpc-timeout")
    })
}

fn duration_of(header: &HeaderValue) -> Option<Duration> {
    let mut characters = header.to_str().ok()?.chars();
    let unit = match characters.next_back()? {
        'H' => Duration::from_hours(1),
        'M' => Duration::from_mins(1),
        'S' => Duration::from_secs(1),
        'm' => Duration::from_millis(1),
        'u' => Duration::from_micros(1),
        'n' => Duration::from_nanos(1),
        _ => return None,
    };
    let count = characters.as_str().parse().ok()?;
    unit.checked_mul(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_is_exact() {
        let count = 99_999_999;
        for (unit, expected) in [
            ("H", Duration::from_hours(count)),
            ("M", Duration::from_mins(count)),
            ("S", Duration::from_secs(count)),
            ("m", Duration::from_millis(count)),
            ("u", Duration::from_micros(count)),
            ("n", Duration::from_nanos(count)),
        ] {
            assert_eq!(parse_timeout(&format!("{count}{unit}").parse().unwrap()), Ok(expected));
        }
        for wrong in ["", "S", "5", "5s", "5mS", "-5S", "1.5S"] {
            assert_eq!(
                parse_timeout(&HeaderValue::from_static(wrong)).unwrap_err().reason(),
                Reason::InvalidField,
                "{wrong}"
            );
        }
    }
}
