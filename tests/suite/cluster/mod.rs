//! Several nodes on one database: routing, deploys, contention and failures.

mod clock_jumps;
mod clock_skew;
mod contention;
mod deploys;
mod held_locks;
mod lifecycle;
mod lost_nodes;
mod network;
mod quarantine;
mod reload;
mod routes;
mod stalls;
mod unknown_fields;
mod version_gate;
