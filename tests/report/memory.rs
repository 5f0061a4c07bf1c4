//! What `report` adds to `memory.md`, and that it changes nothing else.

use std::fs;

use super::{Feature, utf16};

const MEMORY: &str = "# Memory\n\n## Artifact Index\n\n| Artifact | Key Sections | Last Updated By |\n|-|-|-|\n| plan.md | § Tasks | planner |\n\n## Lessons Learned\n\n<!-- Never pruned. -->\n\n```\n## Recent Updates\n```\n\n## Recent Updates\n\n- [planner, step-4] Planned — twice  \n\n---\n\n## Other\n\nNo final line end";

fn updated(old: &[u8]) -> Vec<u8> {
    let feature = Feature::checkout();
    fs::write(feature.path("memory.md"), old).unwrap();
    let [first, second] = [0, 1].map(|_| {
        feature.report().exits(1);
        fs::read(feature.path("memory.md")).unwrap()
    });
    assert_eq!(first, second, "a rerun adds nothing");
    first
}

#[test]
fn each_entry_goes_to_the_end_of_its_section() {
    let memory = String::from_utf8(updated(MEMORY.as_bytes())).unwrap();
    for place in [
        "| planner |\n| verifier.md | ",
        "```\n\n- [v-aggregator, step-6] Verification left 1 cross-task issue.",
        "twice  \n- [v-aggregator, step-6] Verification result: NEEDS_REVISION",
        "1 Critical, 0 High, 1 Medium, 1 Low.\n\n---",
    ] {
        assert!(memory.contains(place), "{place} in {memory}");
    }
    let theirs: Vec<&str> = memory.lines().filter(|line| !line.contains("v-aggregator")).collect();
    assert_eq!(theirs.join("\n").replace("\n\n\n", "\n\n"), MEMORY);
}

#[test]
fn the_file_keeps_its_encoding_and_line_ends() {
    let plain = String::from_utf8(updated(MEMORY.as_bytes())).unwrap();
    let forms: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        |text| text.chars().map(|c| u8::try_from(c).unwrap_or(0x97)).collect(),
    ];
    for form in forms {
        assert_eq!(updated(&form(MEMORY)), form(&plain));
    }
}

#[test]
fn missing_sections_are_added() {
    for old in ["", "Some notes"] {
        let memory = String::from_utf8(updated(old.as_bytes())).unwrap();
        assert!(memory.starts_with(old));
        let expected = ["## Artifact Index", "## Lessons Learned", "## Recent Updates"];
        assert_eq!(super::headings(&memory), expected);
    }
}

#[test]
fn new_input_adds_an_update_but_no_second_index_row() {
    let feature = Feature::passing();
    feature.0.ok(
        "echo > shared.md; chmod 640 shared.md; ln -s ../../../shared.md docs/feature/f/memory.md",
    );
    for status in ["PASS", "FAIL", "PASS"] {
        feature.sheet("v-tests.md", status, "");
        feature.report().exits(i32::from(status == "FAIL"));
    }
    assert_eq!(feature.0.out("grep -c 'Verification result' shared.md"), "3");
    assert_eq!(feature.0.out("grep -c verifier.md shared.md"), "1");
    feature.0.ok("ls -l shared.md").says("-rw-r-----");
}

#[test]
fn a_missing_memory_is_a_warning_and_only_the_report_is_written() {
    let feature = Feature::passing();
    feature.report().exits(0).says("warning: memory.md is missing");
    assert_eq!(feature.0.out("find . -type f ! -name 'v-*.md'"), "./docs/feature/f/verifier.md");
}

#[test]
fn utf16_without_a_byte_order_mark_is_left_alone() {
    let old = &utf16(MEMORY, u16::to_le_bytes)[2..];
    assert_eq!(updated(old), old);
}
