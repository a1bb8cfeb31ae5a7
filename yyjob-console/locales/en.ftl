## Navigation

nav-accounts = Access
nav-alarms = Alarms
nav-audit = Audit
nav-failures = Failures
nav-job-types = Job types
nav-jobs = Jobs
nav-overview = Overview
nav-refresh-failed = This page is not updating.
nav-report = Report
nav-schedules = Schedules
nav-sign-out = Sign out
nav-skip-to-content = Skip to the content
nav-switch-language = 中文
nav-time-zone = Unless labelled otherwise, times are in
nav-toggle-theme = Light or dark

## Buttons

button-cancel = Cancel
button-clear = Clear
button-delete = Delete
button-edit = Change
button-pause = Pause
button-pause-module = Pause module
button-resume = Resume
button-resume-module = Resume module
button-save = Save
button-search = Search
button-send = Send
button-stop = Stop
button-submit = Submit

## Field names

field-action = Action
field-deadline = Deadline
field-debounce-key = Debounce key
field-details = Details
field-job-type = Job type
field-key = Key
field-module = Module
field-name = Name
field-node = Node
field-note = Note
field-note-hint = kept in the audit trail, with your name
field-output = Output
field-parent = Parent
field-paused = Paused
field-payload = Payload
field-priority = Priority
field-schedule = Schedule
field-group = Group
field-serial-key = Serial key
field-shard = Shard
field-state = State
field-submitted-at = Submitted
field-tags = Tags

## Filters

filter-all-job-types = All job types
filter-all-modules = All modules
filter-all-states = All
filter-failure-group = One group of failures
filter-key-contains = Key contains
filter-parent = Children of
filter-since = From
filter-submitted-since = Submitted from
filter-submitted-until = Submitted before
filter-tag-placeholder = Tag (name:value)
filter-until = to

## Pagination

pagination-first = First
pagination-newest = Newest
pagination-next = Next
pagination-older = Older

## Errors

error-bad-request = That was not accepted.
error-conflict = Nothing was changed. Look at how things stand now, and decide again.
error-database = The database is unreachable.
error-database-hint = No job can run or change until it is back. This page reloads itself.
error-forbidden = That is not allowed.
error-job-list-link = Go to the job list
error-network = No answer came. Reload to see whether it took effect.
error-not-found = That was not found. It may have been deleted.
error-server = Something went wrong on the server.
error-too-many-requests = Too many attempts. Wait a moment, and try again.
error-sign-in-link = Sign in again
error-unauthorized = You are not signed in.

## Sign-in

sign-in-invalid-name = A name has at most 64 characters, and no colon.
sign-in-link-invalid = This sign-in link has expired or has already been used.
sign-in-name = Your name
sign-in-name-hint = optional with the shared password
sign-in-password = Password or token
sign-in-title = Sign in
sign-in-wrong-password = the name or password is wrong

## Users and tokens

accounts-all-modules = All modules
accounts-copy-token = Copy the token now. Only its hash is stored, so it cannot be shown again.
accounts-created-at = Created
accounts-delete-user-description = The user is signed out everywhere. Tokens that the user created stay valid.
accounts-keep-password = leave empty to keep it; a new one signs the user out
accounts-modules = Modules
accounts-name-hint = letters, digits and . _ - @ +
accounts-new-token = New token
accounts-new-user = New user
accounts-no-tokens = No tokens yet.
accounts-no-users = No users yet.
accounts-password = Password
accounts-revoke = Revoke
accounts-revoke-description = Every node rejects the token at once.
accounts-role = Role
accounts-role-hint = each includes those above it
accounts-select-modules = Select either “All modules” or at least one module.
accounts-token-copied = Done
accounts-tokens = API tokens
accounts-users = Users
password-current = Current password
password-current-wrong = The current password is wrong.
password-ends-sessions = Your other sessions will end.
password-hint = at least 10 characters
password-new = New password
password-not-stored = You did not sign in as a stored user, so there is no password to change.
password-title = Change password
role-admin = Admin
role-operator = Operator
role-submitter = Submitter
role-viewer = Viewer

## Audit trail

audit-at = Time
audit-by = By
audit-close-job = Closed a job
audit-compensate-job = Compensated a job
audit-create-schedule = Created a schedule
audit-create-job-type = Created a job type
audit-create-token = Created a token
audit-create-user = Created a user
audit-delete-job = Deleted a job
audit-delete-schedule = Deleted a schedule
audit-delete-job-type = Deleted a job type
audit-delete-token = Revoked a token
audit-delete-user = Deleted a user
audit-empty = No changes have been recorded.
audit-fire-schedule = Fired a schedule
audit-job-link = Who changed this job
audit-password-changed = Password changed
audit-pause-jobs = Paused jobs
audit-pause-schedule = Paused a schedule
audit-payload-changed = Payload changed
audit-payload-replaced = Payload replaced
audit-restart-job = Restarted a job
audit-resume-jobs = Resumed jobs
audit-resume-schedule = Resumed a schedule
audit-setting = { $name }: { $value }
audit-setting-separator = ;{ " " }
audit-signal-job = Sent a signal
audit-skip-step = Skipped a step
audit-start-bulk-action = Started a bulk action
audit-stop-bulk-action = Stopped a bulk action
audit-subject = Subject
audit-submit-job = Submitted a job
audit-update-schedule = Changed a schedule
audit-update-job-type = Changed a job type
audit-update-user = Changed a user

## Job list

jobs-bulk-action = Act on all that match…
jobs-count =
    { $count ->
        [one] { $formatted } job
       *[other] { $formatted } jobs
    }
jobs-empty = No job matches.
jobs-hidden-match = A job matches the search, but these filters hide it:
jobs-hidden-match-link = Search without filters
jobs-last-error = Last error
jobs-scan-incomplete = No match among the jobs searched so far. The search continues on the next page.
jobs-search-placeholder = Job id, key or part of a key
jobs-steps = Steps

## Job types

job-debounced = This job had not started, so the submit replaced its payload and postponed it.
job-deleted = Deleted
job-types-description = A pause holds on every node. Running attempts finish, and new jobs are still taken.
job-types-empty = No node has published a job type yet.
job-types-deleted = Deleted
job-types-module-empty = This module has no job types yet.
job-types-retired = Removed from the config
job-types-undoable = Has an undo

## Run-time job types

runtime-app-name = Executor group
runtime-block = While the executor has another run
runtime-block-none = Run concurrently
runtime-changes = Changes
runtime-code = Code
runtime-code-hint = permanent; no spaces
runtime-comments-lost = Saving this form removes the comments in the XML.
runtime-compare = Compare
runtime-current = Current
runtime-definition = Definition
runtime-definition-hint = one jobConfig element, as in the config file
runtime-delete-description = It accepts no new jobs, and the schedules in its definition are deleted. Existing jobs still run. You can restore it for 30 days.
runtime-deleted = This job type has been deleted, or replaced by one in the config.
runtime-editor-form = Form
runtime-follow-ups = Follow-ups
runtime-follow-ups-hint = codes, separated by commas
runtime-handler = Handler
runtime-kind-executor-handler = Executor handler
runtime-kind-executor-script = Executor script
runtime-kind-node-script = Node script
runtime-kind-rust-handler = Rust handler
runtime-language = Language
runtime-lock-time = Lock time
runtime-lock-time-hint = an attempt is cancelled after it
runtime-new = New job type
runtime-no-changes = The two versions are the same.
runtime-note-hint = kept with this version
runtime-parameter = Parameter
runtime-parameter-hint = sent if the job has no payload
runtime-restore = Restore
runtime-restore-description = This definition, with its schedules, is saved as a new version. Existing jobs keep their scripts.
runtime-retries = Retry delays
runtime-retries-hint = such as 10s, 1m, or none
runtime-route = Routing strategy
runtime-schedule-hint = optional
runtime-script = Script
runtime-section-step = What it runs
runtime-timeout = Executor timeout
runtime-timeout-hint = the lock time by default
runtime-unrunnable = No live node can run the current version yet. If this persists, see the nodes' logs.
runtime-version = Version { $number }
runtime-version-label = Version
runtime-versions = Versions

## Job detail

job-all-children-link = There are more: see all
job-children = Children
job-children-link = See in the list
job-duplicate-key = A job with this key was already there, so nothing was submitted. This is that job.
job-duration = Took
job-ended-at = Ended
job-failed-child-link = See the failed one
job-lock-holder-link = See the job that holds it
job-nodes-link = See the nodes
job-pause-link = See the pause
job-predecessor = Follows
job-run-at = Due
job-running-jobs-link = See those that run
job-scheduled-at = Tick
job-shards = Shards
job-signal-buffered = kept until a step waits for it
job-signal-button = Signal
job-signal-received = received
job-signal-rejected = rejected: the payload has the wrong type
job-signals = Signals
job-timeline = Timeline
job-undo-abandoned = Not undone: closed first
job-undo-children = Children undone
job-undo-no-handler = Not undone: has no undo
job-undo-nothing = Nothing was undone, because no step that ran has an undo.
job-undo-pending = To be undone
job-undo-progress = Steps undone: { $undone }/{ $total }.
job-undo-skipped = Not undone: skipped
job-version = Version

## Job dialogs

dialog-close-job = Close the job
dialog-masked-payload-hint = Part of the current payload is hidden. Enter the whole new payload.
dialog-output-hint = optional JSON, for the later steps to read
dialog-restart-step = Restart from
dialog-restart-group = Failed (else unfinished) members
dialog-skip-step = Step to skip
dialog-replace-payload = Replace the payload
dialog-replace-payload-hint = the job’s history keeps the previous one
dialog-signal-description = A signal that comes early is kept until a step waits for it.
dialog-signal-payload-hint = optional JSON
dialog-signal-title = Send a signal
dialog-step-cancelled = is cancelled, but may still take effect
dialog-step-finishes = finishes its attempt first
dialog-step-not-run = does not run
dialog-step-not-undone = is not undone
dialog-step-reruns = runs a second time
dialog-step-runs = runs
dialog-step-skipped = is skipped
dialog-step-undone = is undone

## Action previews

preview-assumptions = This assumes that every step succeeds.
preview-assumptions-repeated = This assumes that every step succeeds, and that a repeated step spawns the same children.
preview-child = Child
preview-conditional = if its condition is met
preview-follow-up = Follow-up
preview-new-child = New child
preview-target = Target
preview-other-modules = This also affects related jobs in modules that you cannot see.
preview-truncated = More jobs are affected than a preview can list.

## Job timeline

timeline-earlier-page = Earlier history
timeline-elapsed = { $duration } elapsed
timeline-latest-page = Latest history
timeline-condition-unmet = Skipped, because this condition is not met:
timeline-parallel = In parallel
timeline-previous-payload = Previous payload
timeline-progress = Saved progress
timeline-show-all = Show earlier attempts
timeline-totals = This is part of the history. In total, attempts: { $attempts }, signals: { $signals }, operator actions: { $actions }.
timeline-undo-prefix = Undo:{ " " }
timeline-user = by
timeline-wait = { $duration }, then waited { $wait }

## Status reasons

reason-awaiting-worker = { $step } is due, and waits for a free worker.
reason-children = Waiting for { $count } of the child jobs.
reason-members = Waiting for { $count } of the parallel members.
reason-children-failed = Waiting for { $count } of the child jobs, and blocked by a failed job.
reason-closed = The job was closed { $time }.
reason-compensated = The job was compensated { $time }.
reason-debounced = { $step } is due { $time }, unless another submit with the debounce key “{ $key }” postpones it.
reason-delayed = { $step } is due { $time }.
reason-executor = { $step } is running on the executor { $address } of { $group }. Its lock time expires { $time }, but the executor’s timeout may end it earlier.
reason-failed = { $step } failed permanently; an operator action is required.
reason-interrupted-attempt = { $step } starts { $time }, because an interrupted attempt may still take effect. Restart the job to run it now.
reason-job-type-paused = The job type is paused.
reason-quarantined = { $step } was running on { $crash_count } nodes that were lost, so it waits to start apart from other such jobs.
reason-max-concurrency = The job type is at its concurrency limit of { $limit }.
reason-module-paused = The module is paused.
reason-no-key = The job’s data is encrypted with the key “{ $key }”, which the live nodes that have its handler lack.
reason-no-node = No live node runs the module and has the handler “{ $handler }”.
reason-node-lost = The node was lost; another node takes over { $time }.
reason-group-max-concurrency = The job’s group is at its concurrency limit of { $limit }.
reason-group-rate-limit = The job’s group is rate-limited; the next of its jobs can start { $time }.
reason-rate-limit = The job type is rate-limited; the next of its jobs can start { $time }.
reason-retrying = { $step } failed, and retry { $retry } of { $max_retries } is due { $time }.
reason-running = { $step } is running on { $node }.
reason-serial-key = Waiting for the lock on the serial key “{ $key }”.
reason-signal = { $step } waits for the signal “{ $name }”.
reason-signal-deadline = { $step } waits for the signal “{ $name }”, with a deadline { $time }.
reason-step = “{ $title }”
reason-step-undo = The undo of “{ $title }”
reason-stopping = The { $action } action is pending until the attempt on { $node } stops.
reason-succeeded = The job succeeded { $time }.

## Submit form

submit-deadline-hint = such as 15m after the due time
submit-debounce-delay = Debounce delay
submit-debounce-key-hint = merges submits
submit-debounce-max-delay = Maximum delay
submit-delay = Delay
submit-delay-hint = such as 90s or 2h
submit-key-hint = optional; a second job with the same key is not made
submit-priority-hint = higher runs first
submit-run-at = Or run at
submit-group-hint = such as the tenant
submit-serial-key-hint = one job at a time
submit-tags-hint = optional; one name:value on each line
submit-title = Submit a job

## Bulk actions

bulk-applied-count = Applied
bulk-apply = Apply to
bulk-background-hint = It continues if you close this page, and if a node fails.
bulk-draft-hint = Only the jobs that are counted here are changed.
bulk-failed-again = Failed again
bulk-failed-job-link = See one of the failed jobs
bulk-finished = Finished
bulk-first-rejection = the first:
bulk-matching-link = See the jobs that match now
bulk-preview-button = Preview
bulk-preview-title = Act on
bulk-recent-runs = Recent bulk actions
bulk-rejected-count = Left as they were
bulk-remaining-count = Not processed
bulk-removed-count = Removed
bulk-results-hint = (of the first { $count } jobs)
bulk-sample-hint = The preview covers the newest { $count } jobs.
bulk-sample-title = The newest of them
bulk-spread = Spread over
bulk-spread-hint = such as 10m, to spare what the jobs call
bulk-spread-until = the last one is due
bulk-started-at = Started
bulk-state-applied = Applied
bulk-state-required = Filter by a state or a failure group first.
bulk-state-stopped = Stopped
bulk-stopped-by = Stopped by
bulk-stopped-warning = The jobs that were not processed stay unchanged. The others continue.
bulk-title = Bulk action
bulk-user = By

## Failures

failures-bulk-action = Act on all failed jobs…
failures-description = Jobs that need an operator, by job type, step and error. A * marks where the errors of a group differ.
failures-empty = No job needs an operator.
failures-latest-error = Latest error:
failures-latest-job = The latest
failures-other-count = In smaller groups:
failures-undo-badge = Undo

## Schedule list

schedules-empty = No schedule matches.
schedules-last-results = Last results
schedules-missed-count = Missed
schedules-next-fire = Next fire
schedules-no-next-fire = never again
schedules-search-placeholder = Name or job type

## Schedule form

schedule-every = every { $period }
schedule-every-with-offset = every { $period }, offset { $offset }
schedule-form-cron-hint = such as 0 30 2 * * ?
schedule-form-interval = Or every
schedule-form-interval-hint = such as 30s or 1h
schedule-form-offset = Offset
schedule-form-offset-hint = with 1h, 15m is a quarter past each hour
schedule-form-misfire = After ticks that no node saw
schedule-form-overlap = While an earlier job is unfinished
schedule-form-payload-hint = JSON; put plain text in double quotes
schedule-form-redacted-hint = hidden by the application; leave this empty to keep it
schedule-form-title = New schedule
schedule-form-zone = Time zone
schedule-form-zone-hint = the project's zone by default

## Schedule detail

schedule-delete-description = It ticks no more. The jobs that it has made go on.
schedule-error = It makes no jobs:
schedule-fire = Fire now
schedule-fired-by = fired by
schedule-job-purged = purged
schedule-jobs-paused = Its module or job type is paused, so its jobs do not start
schedule-latest-ticks = Latest ticks
schedule-misfire = Misfire
schedule-missed-ticks = Missed ticks
schedule-missed-total = in all
schedule-next-fires = Next fires
schedule-overdue = Overdue by { $duration }; ticks not fired: { $count }
schedule-overlap = Overlap
schedule-source = Defined
schedule-source-config = In the config; change it there
schedule-source-job-type = In the job type's definition
schedule-source-runtime = At run time
schedule-ticks-empty = It has not ticked yet.
schedule-timing = When

## Overview

overview-backlog = Backlog
overview-delayed-count = Delayed
overview-due-count = Due
overview-node-draining = Draining
overview-node-live = Live
overview-node-unresponsive = Silent since
overview-node-uptime = up
overview-nodes = Nodes
overview-nodes-empty = No node is running, so no job moves.
overview-oldest-wait = Oldest wait
overview-period-1h = 1h
overview-period-24h = 24h
overview-period-6h = 6h
overview-period-7d = 7d
overview-group-backlog = Groups with the largest backlog
overview-step-backlog = Steps with the most due jobs
overview-step-backlog-empty = No job is waiting for a worker.

executors-address = Address
executors-empty = No executor has registered, and no config lists an address.
executors-group = App name
executors-link = See the XXL-JOB executors
executors-restricted = Only a user with access to all modules can see the executors.
executors-runs = Running
executors-seen-at = Last renewed
executors-status = Status
executors-status-configured = Configured
executors-status-expired = Expired
executors-status-registered = Registered
executors-title = Executors

## Daily report

report-date = Day
report-description = Days are in the project's zone, { $zone }. A restarted job counts each time that it ends or fails.
report-empty = No job came to rest on these days.
report-success-rate = Success
report-title = Daily report

## Alarms

alarms-delivery = Delivery
alarms-empty = No alarm has been raised.
alarms-job = Job
alarms-kind = Alarm
alarms-message = Message
alarms-no-channel = Nobody was told: no channel receives this alarm.
alarms-raised-at = Raised
alarms-send-test = Send a test

## Alarm kinds

alarm-kind-action-rejected = Action rejected
alarm-kind-job-compensated = Compensated after a failure
alarm-kind-job-failed = Job failed
alarm-kind-no-node = No node
alarm-kind-node-lost = Node lost
alarm-kind-node-stalled = Node stalled
alarm-kind-schedule-backlog = Schedule backlog
alarm-kind-signal-rejected = Signal rejected
alarm-kind-step-failing = Step keeps failing
alarm-kind-test = Test

## Alarm delivery states

delivery-no-sender = no node has this channel
delivery-next-try = , next try{ " " }
delivery-pending = pending
delivery-retrying = retrying
delivery-sent = sent

## Job and step states

state-closed = Closed
state-compensated = Compensated
state-failed = Failed
state-not-started = Not started
state-pending = Pending
state-retrying = Retrying
state-running = Running
state-skipped = Skipped
state-succeeded = Succeeded
state-undoing = Undoing
state-undone = Undone
state-unfinished = Not completed
state-waiting = Waiting

## Attempt outcomes

outcome-aborted = Aborted
outcome-cancelled = Cancelled
outcome-corrupt = Corrupt
outcome-deadline-exceeded = Deadline exceeded
outcome-node-lost = Node lost
outcome-postponed = Postponed
outcome-split = Split into shards
outcome-timed-out = Timed out
outcome-waiting = Began to wait

## Operator actions

action-close = Close
action-close-description = Ends the job and its unfinished children. Nothing is undone.
action-compensate = Compensate
action-compensate-description = Undoes the steps that ran, in reverse.
action-delete = Delete
action-delete-description = Permanently erases an ended or failed job and its children, with their payloads, history, logs and alarms.
action-restart = Restart
action-restart-description = Runs the current or chosen step now, with its retry count reset. A compensated job restarts from its first step.
action-skip = Skip
action-skip-description = Marks the current step skipped, and goes on with the next.

## Overlap policies

overlap-allow = Run side by side
overlap-cover = Close the earlier jobs
overlap-discard = Skip the tick
overlap-serial = Run one at a time

## Misfire policies

misfire-fire-once = Fire once for them all
misfire-skip = Skip them

## Causes of missed ticks

miss-cause-backlog = Too many jobs were unfinished
miss-cause-misfire = No node came to it in time
miss-cause-no-job-type = Its job type had been removed
miss-cause-overlap = An earlier job was due or running

## Fallback label

label-unknown = Other

## Durations

duration-days = { $count }d
duration-hours = { $count }h
duration-milliseconds = { $count }ms
duration-minutes = { $count }m
duration-seconds = { $count }s

## Relative times

time-future = in { $duration }
time-just-now = just now
time-now = now
time-past = { $duration } ago
