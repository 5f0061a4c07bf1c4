//! Test results, feature verification and `report`.
