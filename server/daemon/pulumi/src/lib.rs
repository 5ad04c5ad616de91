//! Serves Pulumi's resource monitor on top of the engine.
