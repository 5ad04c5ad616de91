//! Fetches and verifies provider binaries.
