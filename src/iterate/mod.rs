//! The loop that drives an agent until its bead passes.
