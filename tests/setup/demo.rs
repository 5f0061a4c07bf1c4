//! `demo`.

use crate::lab::Lab;

#[test]
fn the_demo_refuses_a_bead_and_then_lands_it() {
    Lab::empty()
        .ok("git ralph demo")
        .says("NOT_LANDED: beads-123 failed")
        .says("git-ralph refused")
        .says("\nLANDED: beads-123");
}

#[test]
fn the_demo_lands_two_loops_and_says_that_its_agent_is_a_script() {
    Lab::empty()
        .ok("git ralph demo")
        .says("not a model")
        .says("LANDED: farewell")
        .says("LANDED: shout");
}
