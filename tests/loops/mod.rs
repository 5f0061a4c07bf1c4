//! The loop, with scripted agents as real processes.
