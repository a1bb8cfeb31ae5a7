//! Runs yyjob and each peer alternately on the same workloads.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::{
    databases::{DatabaseKind, DatabaseKind::*, Link, TempDatabase, get_sibling_executable},
    report::{Report, Target, compute_median},
};

struct Comparison {
    database: DatabaseKind,
    workload: &'static str,
    link: Link,
    /// The minimum ratio of yyjob's speed to the best peer's.
    min_ratio: f64,
    /// Each system, with a job count that takes it a few seconds. yyjob is first.
    systems: &'static [(&'static str, u32)],
}

impl Comparison {
    const fn new(
        database: DatabaseKind,
        workload: &'static str,
        min_ratio: f64,
        systems: &'static [(&'static str, u32)],
    ) -> Self {
        Self { database, workload, link: Link::Loopback, min_ratio, systems }
    }

    const fn remote(self) -> Self {
        Self { link: Link::Remote, ..self }
    }
}

#[rustfmt::skip]
const COMPARISONS: &[Comparison] = &[
    Comparison::new(Sqlite, "chain", 5.0, &[("yyjob", 200_000), ("effectum", 45_000), ("river", 4_000)]),
    Comparison::new(Sqlite, "backlog", 2.0, &[("yyjob", 400_000), ("effectum", 180_000), ("river", 18_000)]),
    Comparison::new(Sqlite, "submit", 10.0, &[("yyjob", 200_000), ("effectum", 300_000), ("river", 10_000)]),
    Comparison::new(Sqlite, "submit-one", 1.0, &[("yyjob", 12_000), ("effectum", 40_000), ("river", 10_000)]),
    Comparison::new(Sqlite, "submit-batch", 1.0, &[("yyjob", 600_000), ("effectum", 500_000), ("river", 40_000)]),
    Comparison::new(Sqlite, "transactional", 1.5, &[("yyjob", 10_000), ("river", 6_000)]),
    Comparison::new(Sqlite, "latency", 1.5, &[("yyjob", 120), ("effectum", 120), ("river", 120)]),
    Comparison::new(Sqlite, "live", 2.0, &[("yyjob", 80_000), ("effectum", 25_000), ("river", 3_000)]),
    Comparison::new(Mysql, "chain", 30.0, &[("yyjob", 45_000), ("apalis", 1_500)]),
    Comparison::new(Mysql, "backlog", 8.0, &[("yyjob", 80_000), ("apalis", 6_000)]),
    Comparison::new(Mysql, "submit", 2.5, &[("yyjob", 60_000), ("apalis", 12_000)]),
    Comparison::new(Mysql, "submit-one", 1.0, &[("yyjob", 5_000), ("apalis", 5_000)]),
    Comparison::new(Mysql, "submit-batch", 1.0, &[("yyjob", 140_000), ("apalis", 24_000)]),
    Comparison::new(Mysql, "live", 2.0, &[("yyjob", 30_000), ("apalis", 2_048)]),
    Comparison::new(Mysql, "submit-one", 2.0, &[("yyjob", 1_500), ("apalis", 600)]).remote(),
    Comparison::new(Mysql, "live", 2.0, &[("yyjob", 25_000), ("apalis", 1_024)]).remote(),
    Comparison::new(Postgres, "chain", 15.0, &[("yyjob", 90_000), ("river", 8_000), ("graphile-worker", 2_000)]),
    Comparison::new(Postgres, "backlog", 1.2, &[("yyjob", 200_000), ("river", 24_000), ("graphile-worker", 200_000)]),
    Comparison::new(Postgres, "submit", 4.0, &[("yyjob", 120_000), ("river", 18_000), ("graphile-worker", 4_000)]),
    Comparison::new(Postgres, "submit-one", 1.0, &[("yyjob", 8_000), ("river", 8_000), ("graphile-worker", 3_000)]),
    Comparison::new(Postgres, "submit-batch", 1.0, &[("yyjob", 250_000), ("river", 24_000), ("graphile-worker", 120_000)]),
    Comparison::new(Postgres, "transactional", 2.0, &[("yyjob", 15_000), ("river", 9_000)]),
    Comparison::new(Postgres, "latency", 1.5, &[("yyjob", 120), ("river", 120), ("underway", 120)]),
    Comparison::new(Postgres, "live", 2.0, &[("yyjob", 60_000), ("river", 4_000), ("graphile-worker", 2_048)]),
    Comparison::new(Postgres, "backlog", 1.2, &[("yyjob", 200_000), ("river", 15_000), ("graphile-worker", 200_000)]).remote(),
    Comparison::new(Postgres, "submit-one", 1.5, &[("yyjob", 1_500), ("river", 600), ("graphile-worker", 1_200)]).remote(),
    Comparison::new(Postgres, "transactional", 2.0, &[("yyjob", 6_000), ("river", 4_000)]).remote(),
    Comparison::new(Postgres, "live", 2.0, &[("yyjob", 50_000), ("river", 3_000), ("graphile-worker", 2_048)]).remote(),
];

pub async fn compare_systems(
    report: &mut Report,
    kind: DatabaseKind,
    peers_directory: &Path,
    round_count: u16,
) -> Result<()> {
    for Comparison { workload, link, min_ratio, systems, .. } in
        COMPARISONS.iter().filter(|comparison| comparison.database == kind)
    {
        let label = match link {
            Link::Loopback => format!("{workload}, loopback"),
            Link::Remote => format!("{workload}, remote"),
        };
        if !report.is_selected(&label) {
            continue;
        }
        let mut runs = vec![Vec::new(); systems.len()];
        for _ in 0..round_count {
            for ((name, job_count), runs) in systems.iter().zip(&mut runs) {
                let program = match *name {
                    "yyjob" => get_sibling_executable("bench-yyjob")?,
                    peer => peers_directory.join(format!("peer-{peer}")),
                };
                let database = TempDatabase::with_link(kind, *link).await?;
                runs.push(run_program(&program, database, workload, *job_count).await?);
            }
        }
        let medians: Vec<_> = systems
            .iter()
            .map(|(name, _)| *name)
            .zip(runs.into_iter().map(compute_median))
            .collect();
        let is_latency = *workload == "latency";
        let to_speed = |result: f64| if is_latency { 1.0 / result } else { result };
        // effectum does not fsync, so it is printed but not compared where commits dominate.
        let is_comparable =
            |name: &str| name != "effectum" || matches!(*workload, "chain" | "backlog" | "live");
        let ((_, yyjob_result), peer_results) =
            medians.split_first().context("a comparison has no systems")?;
        let best_speed = peer_results
            .iter()
            .filter(|(name, _)| is_comparable(name))
            .map(|(_, result)| to_speed(*result))
            .fold(0.0, f64::max);
        let (digits, unit) = if is_latency { (2, "ms") } else { (0, "jobs/s") };
        let results: Vec<_> =
            medians.iter().map(|(name, result)| format!("{name} {result:.digits$}")).collect();
        let results = format!("{} {unit}", results.join(", "));
        report.check_target(
            kind,
            &label,
            results,
            to_speed(*yyjob_result) / best_speed,
            Target::AtLeast(*min_ratio),
        );
    }
    Ok(())
}

/// Returns the figure that `program` prints, and removes `database`. `program` itself checks that
/// every job ran.
pub async fn run_program(
    program: &Path,
    database: TempDatabase,
    workload: &str,
    count: u32,
) -> Result<f64> {
    let mut command = tokio::process::Command::new(program);
    let output = command.args([workload, &database.url, &count.to_string()]).output().await;
    let output = output.with_context(|| program.display().to_string())?;
    database.remove().await?;
    ensure!(
        output.status.success(),
        "{} {workload}: {}",
        program.display(),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?.split(' ').next().unwrap_or_default().parse()?)
}
