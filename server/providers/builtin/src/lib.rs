//! The built-in local provider.
