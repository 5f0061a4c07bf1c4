//! Reports, and verdicts as JUnit and Markdown.
