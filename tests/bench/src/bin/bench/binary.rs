//! Measures the `yyjob` binary: idle, under a backlog, over HTTP and on the command line.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    task::JoinSet,
    time::sleep,
};
use yyjob_core::{
    Client,
    sea_orm::{self, ConnectionTrait, DbBackend, Statement},
};

use crate::{
    databases::{DatabaseKind, TempDatabase, get_sibling_executable},
    load::Load,
    report::{Report, Target::*, compute_median},
};

const TOKEN: &str = "a token for benchmarks on loopback";
const SAMPLE_DURATION: Duration = Duration::from_secs(10);

/// A running `yyjob serve`.
pub struct Server {
    process: Child,
    pub http: reqwest::Client,
    pub base_url: String,
}

impl Server {
    /// Serves `module_count` modules with one command step each, or only the console if it is 0.
    pub async fn start(database: &TempDatabase, module_count: usize) -> Result<Self> {
        let module = |index| {
            format!(
                r#"<moduleConfig moduleCode="m{index}" moduleName="M"><jobConfig jobCode="job" jobName="J"><jobStepConfigs>
               <jobStepConfig stepCode="run" stepName="Run"><command>cat > /dev/null</command></jobStepConfig>
               </jobStepConfigs></jobConfig></moduleConfig>"#
            )
        };
        let config = format!(
            "<yyJobProject>{}</yyJobProject>",
            (0..module_count).map(module).collect::<String>()
        );
        let arguments: &[&str] = if module_count == 0 { &["--console-only"] } else { &[] };
        Self::start_with_config(database, &config, arguments).await
    }

    /// Serves the XML `config`, with the further `arguments`.
    pub async fn start_with_config(
        database: &TempDatabase,
        config: &str,
        arguments: &[&str],
    ) -> Result<Self> {
        std::fs::write(database.directory.path().join("yy-job-config.xml"), config)?;
        let mut command = build_command(database, &["serve", "--listen", "127.0.0.1:0"])?;
        command.args(arguments);
        command.env("YYJOB_TOKEN", TOKEN).env("RUST_LOG", "error");
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let banner = BufReader::new(process.stdout.as_mut().context("yyjob serve has no stdout")?)
            .lines()
            .next_line()
            .await?;
        let base_url = banner
            .as_ref()
            .and_then(|line| line.strip_prefix("Console: ")?.split("/console/").next());
        let base_url = base_url.context("yyjob serve did not start")?.to_owned();
        Ok(Self { process, http: reqwest::Client::builder().no_proxy().build()?, base_url })
    }

    /// Returns the median response time of `path`, in milliseconds.
    pub async fn measure_response_time(&self, path: &str) -> Result<f64> {
        let mut durations = Vec::new();
        for _ in 0..15 {
            let started_at = Instant::now();
            self.http
                .get(format!("{}{path}", self.base_url))
                .bearer_auth(TOKEN)
                .send()
                .await?
                .error_for_status()?
                .bytes()
                .await?;
            durations.push(started_at.elapsed().as_secs_f64() * 1e3);
        }
        Ok(compute_median(durations))
    }

    fn read_proc_file(&self, name: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!(
            "/proc/{}/{name}",
            self.process.id().context("yyjob serve has exited")?
        ))?)
    }

    pub fn read_peak_megabytes(&self) -> Result<f64> {
        let status = self.read_proc_file("status")?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .context("the process status has no VmHWM")?;
        Ok(peak.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0 / 1e6)
    }

    /// Returns the user and system CPU time, in hundredths of a second.
    fn read_cpu_ticks(&self) -> Result<f64> {
        self.read_proc_file("stat")?
            .split(' ')
            .skip(13)
            .take(2)
            .map(|ticks| Ok(ticks.parse::<f64>()?))
            .sum()
    }

    pub async fn stop(mut self) -> Result<()> {
        Ok(self.process.kill().await?)
    }
}

pub fn build_command(database: &TempDatabase, arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(get_sibling_executable("yyjob")?);
    command.args(arguments).current_dir(&database.directory);
    if arguments.first() != Some(&"check") {
        command.args(["--db", &database.url]);
    }
    Ok(command)
}

pub async fn run_benchmarks(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    let (cpu, queries) = measure_idle_usage(kind, 50).await?;
    report.check_target(kind, "idle with 50 modules", "% of a core", cpu, AtMost(1.0));
    if let Some(many_modules_rate) = queries
        && kind == DatabaseKind::Mysql
    {
        let one_module_rate =
            measure_idle_usage(kind, 1).await?.1.context("MySQL returned no query count")?;
        // The 5% tolerance covers the phase of periodic maintenance within `SAMPLE_DURATION`.
        report.check_target(
            kind,
            "idle queries, 50 modules against 1",
            format!("{many_modules_rate:.1} against {one_module_rate:.1} a second"),
            many_modules_rate / one_module_rate,
            AtMost(1.05),
        );
    }
    let peak_megabytes = measure_peak_memory(kind, Load::chains(1_000_000)).await?;
    report.check_target(
        kind,
        "serve with 1,000,000 jobs waiting",
        "MB resident",
        peak_megabytes,
        AtMost(32.0),
    );
    let measure_large_payloads = |job_count| {
        measure_peak_memory(kind, Load { payload_bytes: (1 << 20) - 2, ..Load::chains(job_count) })
    };
    let (short_backlog_peak, long_backlog_peak) =
        (measure_large_payloads(100).await?, measure_large_payloads(1000).await?);
    report.check_target(
        kind,
        "1 MiB payloads, 1,000 against 100",
        format!("{long_backlog_peak:.0} against {short_backlog_peak:.0} MB"),
        long_backlog_peak / short_backlog_peak,
        AtMost(1.5),
    );
    measure_clients(report, kind).await
}

/// Returns the CPU usage in percent of a core, and on MySQL the queries per second.
async fn measure_idle_usage(kind: DatabaseKind, module_count: usize) -> Result<(f64, Option<f64>)> {
    let database = TempDatabase::new(kind).await?;
    let server = Server::start(&database, module_count).await?;
    let observer = sea_orm::Database::connect(&database.url).await?;
    let count_queries = async || -> Result<Option<f64>> {
        if kind != DatabaseKind::Mysql {
            return Ok(None);
        }
        let row = observer
            .query_one_raw(Statement::from_string(
                DbBackend::MySql,
                "SHOW GLOBAL STATUS LIKE 'Questions'",
            ))
            .await?;
        Ok(Some(
            row.context("MySQL returned no query count")?.try_get_by_index::<String>(1)?.parse()?,
        ))
    };
    sleep(Duration::from_secs(2)).await;
    let ticks = server.read_cpu_ticks()?;
    let queries = count_queries().await?;
    sleep(SAMPLE_DURATION).await;
    let cpu = (server.read_cpu_ticks()? - ticks) / SAMPLE_DURATION.as_secs_f64();
    let queries = count_queries()
        .await?
        .zip(queries)
        .map(|(after, before)| (after - before) / SAMPLE_DURATION.as_secs_f64());
    server.stop().await?;
    database.remove().await.map(|()| (cpu, queries))
}

/// Returns the peak resident memory, in megabytes, while the server drains a backlog.
async fn measure_peak_memory(kind: DatabaseKind, load: Load) -> Result<f64> {
    let database = TempDatabase::new(kind).await?;
    Server::start(&database, 1).await?.stop().await?;
    load.submit(&Client::connect(&database.url).await?, |job| job).await?;
    let server = Server::start(&database, 1).await?;
    sleep(SAMPLE_DURATION / 2).await;
    let peak = server.read_peak_megabytes()?;
    server.stop().await?;
    database.remove().await.map(|()| peak)
}

async fn measure_clients(report: &Report, kind: DatabaseKind) -> Result<()> {
    let database = TempDatabase::new(kind).await?;
    let server = Server::start(&database, 1).await?;
    for (task_count, submits_per_task) in [(1, 3000), (64, 500)] {
        let started_at = Instant::now();
        let mut submitters = JoinSet::<Result<()>>::new();
        for _ in 0..task_count {
            let http = server.http.clone();
            let url = format!("{}/api/jobs", server.base_url);
            submitters.spawn(async move {
                let body = format!(
                    r#"{{"module": "m0", "job": "job", "delay": "1h", "payload": "{}"}}"#,
                    "x".repeat(100)
                );
                for _ in 0..submits_per_task {
                    let request = http
                        .post(&url)
                        .bearer_auth(TOKEN)
                        .header("content-type", "application/json");
                    request.body(body.clone()).send().await?.error_for_status()?.bytes().await?;
                }
                Ok(())
            });
        }
        submitters.join_all().await.into_iter().collect::<Result<()>>()?;
        let rate = f64::from(task_count * submits_per_task) / started_at.elapsed().as_secs_f64();
        report.print_result(
            kind,
            &format!("HTTP submits from {task_count}"),
            format!("{rate:.0} jobs/s"),
        );
    }

    let id = Client::connect(&database.url)
        .await?
        .list(&Default::default(), None, 1)
        .await?
        .jobs
        .pop()
        .context("the job list is empty")?
        .id
        .to_string();
    server.stop().await?;
    let commands: [&[&str]; 9] = [
        &["check", "yy-job-config.xml"],
        &["migrate"],
        &["submit", "m0", "job"],
        &["list"],
        &["show", &id],
        &["stats"],
        &["restart", &id],
        &["skip", &id],
        &["close", &id],
    ];
    let mut durations = Vec::new();
    for arguments in commands {
        // `skip` has ended the job, and `close` requires an unfinished job.
        if arguments.first() == Some(&"close") {
            build_command(&database, &["restart", &id])?.output().await?;
        }
        let started_at = Instant::now();
        let output = build_command(&database, arguments)?.output().await?;
        ensure!(
            output.status.success(),
            "yyjob {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        durations.push(format!(
            "{} {}",
            arguments.first().unwrap_or(&""),
            started_at.elapsed().as_millis()
        ));
    }
    report.print_result(kind, "command line, ms", durations.join(", "));
    database.remove().await
}
