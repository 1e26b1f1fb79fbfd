//! What hostwright runs on a host: observe, decide, apply.
