//! Transport, limits, access and telemetry.
