//! Tests that were seen to fail and to pass on one tree.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::CriterionResult;
use crate::store::{Guarded, Record, Store, Stored};

const MAX_KEPT: usize = 100;
/// A test that has not flaked for this long has probably been fixed.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flake {
    pub criterion: String,
    /// Null if the runner did not name it.
    pub test: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SeenFlake {
    #[serde(flatten)]
    pub flake: Flake,
    pub times: u32,
    #[schemars(with = "String")]
    pub last_seen: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Seen {
    flakes: Vec<SeenFlake>,
}

impl Stored for Seen {
    const RECORD: Record = Record::Flakes;
}

impl Flake {
    pub fn label(&self) -> String {
        self.test.clone().unwrap_or_else(|| format!("the criterion {}", self.criterion))
    }
}

/// The failing tests of these results, each once.
pub fn of<'a>(results: impl Iterator<Item = &'a CriterionResult>) -> Vec<Flake> {
    let mut flakes = Vec::new();
    for result in results {
        let mut tests: Vec<_> =
            result.failing_tests().iter().map(|test| Some(test.name.clone())).collect();
        tests.resize(tests.len().max(1), None);
        for flake in tests.into_iter().map(|test| Flake { criterion: result.name.clone(), test }) {
            if flakes.len() < MAX_KEPT && !flakes.contains(&flake) {
                flakes.push(flake);
            }
        }
    }
    flakes
}

/// The latest first.
pub fn seen(store: &Store) -> Vec<SeenFlake> {
    let mut flakes = store.recall::<Seen>("").map_or_else(Vec::new, |seen| seen.flakes);
    flakes.retain(|seen| Timestamp::now().duration_since(seen.last_seen) < KEPT_FOR);
    flakes
}

/// The list is only advice, so a failure to write it stops nothing.
pub fn remember(store: &Store, new: &[Flake]) {
    let Some(Ok(_lock)) = (!new.is_empty()).then(|| store.lock(Guarded::Flakes)) else { return };
    let mut flakes = seen(store);
    for flake in new.iter().rev() {
        let before: u32 =
            flakes.extract_if(.., |seen| seen.flake == *flake).map(|seen| seen.times).sum();
        flakes.insert(
            0,
            SeenFlake { flake: flake.clone(), times: before + 1, last_seen: Timestamp::now() },
        );
    }
    flakes.truncate(MAX_KEPT);
    store.save("", &Seen { flakes }).ok();
}
