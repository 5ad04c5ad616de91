//! The pure steps of a call: by example, and over seeded random schemas and values.

mod examples;
mod properties;
