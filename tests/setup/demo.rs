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
fn the_demo_ends_with_a_backlog_and_its_summary_and_says_that_its_agent_is_a_script() {
    Lab::empty()
        .ok("git ralph demo")
        .says("not a model")
        .says("\nLANDED: farewell")
        .says("\nLANDED: shout")
        .says("$ git ralph summary\n2 beads need you\ntranslate asks: Which language should it be?")
        .says("Total: 4 of 6 beads landed")
        .says("polite is held: the reviewer is unsure")
        .says("+echo \"Howdy, dear $1\"")
        .says("\nLANDED: polite")
        .never_says("Ralph Iteration");
}
