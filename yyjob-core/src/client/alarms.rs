//! Lists alarms, and raises test alarms.

use yyjob_common::model::{NewAlarm, limits};

use super::{Client, jobs::check_page_limit};
use crate::{
    Result,
    alarm::{AlarmId, AlarmKind, AlarmPage},
};

impl Client {
    /// Up to `limit` alarms, newest first, each with its state on every channel that matches it.
    /// For the next page, pass [`AlarmPage::next`] as `after`.
    pub async fn alarms(&self, after: Option<AlarmId>, limit: usize) -> Result<AlarmPage> {
        check_page_limit(limit, "alarms")?;
        self.store().alarms().list_alarms(after, limit).await
    }

    /// Raises an alarm that names `by` and goes to every channel, regardless of its filter.
    /// [`Client::alarms`] shows its delivery state.
    pub async fn send_test_alarm(&self, by: &str) -> Result<()> {
        self.store().require_all_modules("a test alarm, which goes to every channel,")?;
        let text = format!("{} asked for a test", limits::truncate(by, limits::MAX_KEY_CHARS));
        let alarm = NewAlarm { kind: AlarmKind::Test, job_type: None, job: None, step: None, text };
        self.store().alarms().raise_alarm(alarm).await
    }
}
