//! The gRPC services and the loop that drives the engine.
