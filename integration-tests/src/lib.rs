//! The real binary against real SDKs, providers and servers.
