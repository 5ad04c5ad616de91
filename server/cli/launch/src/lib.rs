//! Starts programs and plugins in each language.
