//! An open issue on a forge. Anyone may have written it.

pub struct Issue {
    pub number: u32,
    pub title: String,
    pub body: String,
    /// The open issues that block it, or are parts of it.
    pub blockers: Vec<Blocker>,
}

pub struct Blocker {
    pub number: u32,
    /// Its project, if that is another one.
    pub elsewhere: Option<String>,
}
