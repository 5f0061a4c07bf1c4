//! The manual's commands run, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::lab::Lab;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The language and the text of each code block of a page.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(root().join("docs").join(page)).unwrap();
    let inner = text.split("\n```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap());
    inner.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

#[test]
#[ignore = "needs Node"]
fn the_walk_through_prints_what_it_shows_and_ends_with_a_landed_backlog() {
    let lab = Lab::empty();
    lab.add_tools(&["node", "npm"]);
    let mut output = String::new();
    for (language, text) in blocks("walkthrough.md") {
        if language == "sh" {
            output = lab.out(&format!("exec 2>&1; [ ! -d shop ] || cd shop\n{text}"));
        } else {
            assert!(output.contains(&text), "expected {text:?} in:\n{output}");
        }
    }
    let log = lab.out("cd shop; npm test >&2; git log --format=%s -5 main");
    let expected =
        "Show the currency\nPrint a receipt\nAdd tax\nRound the total properly\nRound the total";
    assert_eq!(log, expected);
}

#[test]
fn the_reviewer_recipe_gets_the_diff_and_warns_of_a_rejection() {
    let lab = Lab::gated();
    let recipe = blocks("specs.md").into_iter().find(|(_, text)| text.contains("APPROVE"));
    lab.config(&recipe.unwrap().1);
    lab.script(
        "../bin/claude",
        "echo Hmm.; if grep -q '^+sloppy'; then echo REJECT; else echo APPROVE; fi",
    );
    for (bead, result) in [("neat", "PASS"), ("sloppy", "FAIL")] {
        lab.bead(bead, &format!("echo {bead} > work"), "true");
        lab.ok(&format!("git ralph verify {bead}"))
            .says(&format!("review (recommended): {result}"));
    }
}

#[test]
#[ignore = "needs jq"]
fn the_notification_recipes_pass_on_the_events_that_they_promise() {
    let lab = Lab::gated();
    lab.add_tools(&["jq"]);
    for program in ["notify-send", "curl"] {
        lab.script(&format!("../bin/{program}"), &format!("echo \"$@\" >> ~/{program}"));
    }
    let recipes = blocks("review.md").into_iter().filter(|(_, text)| text.contains("ralph.notify"));
    for (n, (_, recipe)) in recipes.enumerate() {
        lab.green(&format!("b{n}"));
        lab.ok(&format!("{recipe}\ngit ralph merge b{n}")).never_says("warning:");
    }
    assert!(lab.trace("ralph-events.jsonl").contains("\"landing\""));
    assert!(lab.trace("notify-send").contains("b1") && lab.trace("curl").is_empty());
    lab.sh(
        "git ralph loop start c --prompt Work --agent 'echo \"Why? <promise>BLOCKED</promise>\"'",
    )
    .exits(4);
    assert!(lab.trace("curl").contains("{\"text\":"), "{}", lab.trace("curl"));
}

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    kept.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_and_the_readme_lists_every_page() {
    let pages = [root().to_owned(), root().join("docs")].map(|dir| fs::read_dir(dir).unwrap());
    let mut pages: Vec<PathBuf> =
        pages.into_iter().flatten().map(|it| it.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|it| it == "md"));
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for page in &pages {
        let text = fs::read_to_string(page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let found = fs::read_to_string(&target).is_ok_and(|text| {
                heading.is_empty()
                    || text.lines().any(|it| it.starts_with('#') && anchor(it) == heading)
            });
            assert!(found, "{} links to {link}", page.display());
        }
        let name = page.strip_prefix(root()).unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("({name})")),
            "the README lacks {name}"
        );
    }
}
