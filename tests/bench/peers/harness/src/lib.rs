//! Runs one workload against one job system, the same way for each.
//!
//! A program implements [`JobSystem`] and calls [`main`]. The program is run as
//! `PROGRAM WORKLOAD URL JOBS` on an empty database, and prints one line, `VALUE UNIT`. It exits
//! with 1 unless every job ran, and with 2 on a usage error or an unsupported workload.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod measure;
mod step_counter;
mod workload;

use std::num::NonZeroUsize;
use std::process::exit;
use std::sync::Arc;

pub use step_counter::record_step;
pub use workload::Workload;

/// The maximum number of concurrent handlers.
pub const WORKER_COUNT: usize = 64;

/// Any error ends the run.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A result with the harness's [`Error`].
pub type Result<T = ()> = std::result::Result<T, Error>;

/// A job system under measurement.
pub trait JobSystem: Sized + Send + Sync + 'static {
    /// The workloads that the system cannot run.
    const UNSUPPORTED_WORKLOADS: &[Workload] = &[];

    /// Connects and creates the tables, but runs no job yet.
    fn open(workload: Workload, url: &str) -> impl Future<Output = Result<Self>>;

    /// Submits one job of [`Workload::step_count`] steps.
    fn submit(&self, payload: String) -> impl Future<Output = Result> + Send;

    /// Submits many jobs through the system's fastest API.
    fn submit_batch(&self, payloads: Vec<String>) -> impl Future<Output = Result> + Send;

    /// Runs, untimed, between submitting a backlog and draining it, for example to run `ANALYZE`.
    fn before_drain(&self) -> impl Future<Output = Result> + Send {
        async { Ok(()) }
    }

    /// Runs [`WORKER_COUNT`] workers until the process exits. Each handler calls [`record_step`].
    fn run_workers(&self) -> impl Future<Output = Result> + Send;

    /// Counts the jobs that the database does not show as succeeded.
    fn count_unfinished_jobs(&self) -> impl Future<Output = Result<u64>> + Send;

    /// Counts the rows that the handlers of [`Workload::Transactional`] inserted.
    fn count_business_rows(&self) -> impl Future<Output = Result<u64>> + Send {
        async { Ok(0) }
    }
}

/// Measures `S` according to the command line, prints the result and exits.
pub fn main<S: JobSystem>() -> ! {
    let (workload, url, job_count) =
        parse_arguments::<S>().unwrap_or_else(|error| exit_with_error(2, &error));
    let runtime =
        tokio::runtime::Runtime::new().unwrap_or_else(|error| exit_with_error(1, &error.into()));
    let measurement = runtime.block_on(async {
        let system = Arc::new(S::open(workload, &url).await?);
        // On the main thread, each reply from the database would cost an extra thread switch.
        tokio::spawn(measure::run_workload(system, workload, job_count)).await?
    });
    println!("{}", measurement.unwrap_or_else(|error| exit_with_error(1, &error)));
    exit(0)
}

fn parse_arguments<S: JobSystem>() -> Result<(Workload, String, usize)> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, url, job_count] = arguments.as_slice() else {
        return Err("expected the arguments WORKLOAD URL JOBS".into());
    };
    let workload = name.parse()?;
    if S::UNSUPPORTED_WORKLOADS.contains(&workload) {
        return Err(format!("this program does not support {name}").into());
    }
    let job_count: NonZeroUsize = job_count
        .parse()
        .map_err(|_| format!("JOBS must be a positive number, not {job_count}"))?;
    Ok((workload, url.clone(), job_count.get()))
}

fn exit_with_error(exit_code: i32, error: &Error) -> ! {
    eprintln!("error: {error}");
    exit(exit_code)
}
