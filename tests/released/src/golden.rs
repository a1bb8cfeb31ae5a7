//! Every stored JSON shape and enum number, as release 0.1 encodes it.

use std::{collections::BTreeSet, time::Duration};

use serde::Serialize;
use serde_json::json;
use yyjob_common::model::*;
use yyjob_core::{
    config::Tz,
    schedule::{Misfire, Schedule, Timing},
};

use crate::shared::views::Views;

/// Lines of a shape's name, a tab, and a sample's JSON.
#[derive(Default)]
pub struct Samples(pub String);

impl Samples {
    fn add(&mut self, shape: &str, sample: &impl Serialize) -> anyhow::Result<()> {
        self.0 += &format!("{shape}\t{}\n", serde_json::to_string(sample)?);
        Ok(())
    }

    fn add_numbers<T: Serialize>(
        &mut self,
        shape: &str,
        from_number: fn(i64) -> Option<T>,
    ) -> anyhow::Result<()> {
        let variants: Vec<_> =
            (0..100).filter_map(|number| Some((number, from_number(number)?))).collect();
        self.add(shape, &variants)
    }
}

/// The struct literals name every field, so the compiler checks that none is left out.
pub fn encode_model_samples() -> anyhow::Result<Samples> {
    let mut samples = Samples::default();
    add_job_samples(&mut samples)?;
    add_job_type_samples(&mut samples)?;

    let profile = NodeProfile {
        name: "web-1:4242".into(),
        started_at: Timestamp(1_798_761_600_000),
        timeout: Duration::from_millis(2500),
        modules: ["orders".into(), "reports".into()].into(),
        handlers: ["charge".into(), "refund".into()].into(),
        job_types: [Digest(7), Digest(i64::MAX)].into(),
    };
    samples.add("node.profile", &profile)?;
    let filter = AlarmFilter { module: Some("orders".into()), job: Some("checkout".into()) };
    let channel = AlarmChannel {
        name: "pager".into(),
        outlet: Digest(11),
        audience: Digest(12),
        filters: [AlarmFilter::default(), filter].into(),
    };
    samples.add("alarm_channel.content", &channel)?;

    // The fields of `Outlet` are private, and so is `Starts`, a newtype of this list.
    let outlet = json!({
        "lease": [[21, 22], 23], "rested_at": 24, "next_try": 25,
        "failures": 3, "refusals": 2, "error": "HTTP 429",
    });
    samples.add("alarm_outlet.content", &serde_json::from_value::<Outlet>(outlet)?)?;
    samples.add("alarm_outlet.content", &Outlet::default())?;
    samples.add(
        "gate.starts",
        &[(Timestamp(1_798_761_600_000), 3), (Timestamp(1_798_761_600_020), 1)],
    )?;

    samples.add_numbers("ended.state", State::from_repr)?;
    samples.add_numbers("event.kind", EventKind::from_repr)?;
    samples.add_numbers("alarm.kind", AlarmKind::from_repr)?;
    samples.add_numbers("tick.cause", MissCause::from_repr)?;
    samples.add_numbers("schedule.source", ScheduleSource::from_repr)?;
    Ok(samples)
}

fn add_job_samples(samples: &mut Samples) -> anyhow::Result<()> {
    let context = Context {
        serial_key: Some("账户-7".into()),
        trace_parent: Some("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".into()),
        trace_state: Some("vendor=1".into()),
        schedule: Some("nightly".into()),
        scheduled_at: Some(Timestamp(1_798_761_600_000)),
        follows: Some(JobId::from(3_772_540_477_440_123_456)),
    };
    samples.add("job.context", &context)?;
    samples.add("job.context", &Context::default())?;
    let traits = Traits {
        priority: -3,
        serial: Some(Digest(i64::MAX)),
        yields: true,
        parent: Some(Parent { id: JobId::from(3_772_540_477_440_123_456), brood: 4 }),
        shard: Some(Shard { index: 1, total: 2 }),
        bucket: 255,
        payload_kib: 6,
    };
    samples.add("live.traits", &traits)?;
    samples.add("live.traits", &Traits::default())?;
    let notes = Notes {
        direction: Direction::Undo,
        attempts: 1,
        retries: 2,
        crashes: 3,
        step_done: true,
        signal: Some("paid".into()),
        request: Some(Request::Restart { step: 4, at: Timestamp(1_798_761_600_000) }),
        going_back_to: Some(5),
        closed_by_parent: true,
        started_over: 6,
        broods: vec![Brood { id: 7, step: 8, open: 9, spoiled: 10, shards: true }],
        never_ran: BTreeSet::from([11, 12]),
        ran_before: BTreeSet::from([13]),
        to_undo: vec![Undo { step: 14, brood: None }, Undo { step: 15, brood: Some(7) }],
        followed: true,
        output_kib: 16,
    };
    samples.add("live.notes", &notes)?;
    for request in [None, Some(Request::Skip), Some(Request::Close), Some(Request::Compensate)] {
        samples.add("live.notes", &Notes { request, ..Notes::default() })?;
    }
    Ok(())
}

fn add_job_type_samples(samples: &mut Samples) -> anyhow::Result<()> {
    let name = JobTypeName::new("orders", "checkout");
    let charge = StepSpec {
        code: "charge".into(),
        title: "扣款".into(),
        handler: "chargeCard".into(),
        undo: Some("refundCard".into()),
        skippable: false,
    };
    let steps = vec![charge, StepSpec::new("ship", "shipParcel")];
    // `Plan::encode` is private. The plan's id is the digest of that text, which verifies the copy.
    let plan_text = serde_json::to_string(&(&name, &steps))?;
    anyhow::ensure!(Plan::new(name.clone(), steps.clone()).id == Digest::of(&[&plan_text]));
    samples.add("plan.content", &(&name, &steps))?;

    let mut policies = vec![
        Policy {
            lock_time: Duration::from_millis(90_500),
            ladder: Ladder(vec![Duration::ZERO, Duration::from_secs(10)]),
            takeover: Takeover::LockTime,
            on_failure: OnFailure::Compensate,
            max_concurrency: Some(40),
            rate_limit: Some(RateLimit { attempts: 100, per: Duration::from_secs(1) }),
            route: Route::Broadcast,
            shards: Some(8),
            follow_ups: vec![JobTypeName::new("reports", "receipt")],
        },
        Policy::default(),
    ];
    for route in [Route::First, Route::Last, Route::ConsistentHash] {
        policies.push(Policy { route, ladder: Ladder(Vec::new()), ..Policy::default() });
    }
    for policy in policies {
        let job_type = JobType {
            name: name.clone(),
            module_title: "Orders".into(),
            title: "Checkout".into(),
            steps: steps.clone(),
            policy,
        };
        samples.add("type.content", &job_type)?;
    }
    Ok(())
}

pub fn encode_schedule_samples() -> anyhow::Result<Samples> {
    let mut samples = Samples::default();
    for (timing, misfire, overlap) in [
        (Timing::cron("0 30 2 ? * MON-FRI", Tz::Asia__Shanghai)?, Misfire::Skip, Overlap::Discard),
        (Timing::cron("0 6 * * 1", Tz::UTC)?, Misfire::FireOnce, Overlap::Serial),
        (Timing::every(Duration::from_millis(90_500))?, Misfire::FireOnce, Overlap::Cover),
        (Timing::every(Duration::from_hours(24 * 400))?, Misfire::Skip, Overlap::Allow),
    ] {
        let mut schedule = Schedule::new("nightly", JobTypeName::new("reports", "sales"), timing);
        schedule.payload = r#"{"total": 1.50}"#.parse()?;
        schedule.misfire = misfire;
        schedule.overlap = overlap;
        samples.add("schedule.content", &schedule)?;
    }
    Ok(samples)
}

/// The destination and audience digests of the built-in channels in `upgrade/data/channels.xml`.
/// This build has no HTTP or e-mail client, so the inputs are copied from `alarm/web.rs` and
/// `alarm/email.rs` of the release.
pub fn compute_channel_digests() -> Views {
    let mut views = Views::new();
    for (name, account, audience) in [
        ("email", r#"jobs@Some("alarms.invalid"):Some(2525) ops@example.com"#, ""),
        ("pushplus", "test-token", "ops"),
        ("dingtalk", "alarms.invalid/dingtalk", ""),
        ("feishu", "alarms.invalid/feishu", ""),
        ("wecom", "alarms.invalid/wecom", ""),
        ("slack", "alarms.invalid/slack", ""),
        ("webhook", "alarms.invalid/webhook", ""),
    ] {
        views.insert(name.into(), json!([Digest::of(&[name, account]), Digest::of(&[audience])]));
    }
    views
}
