## Navigation

nav-accounts = 权限
nav-alarms = 告警
nav-audit = 审计
nav-failures = 失败任务
nav-job-types = 任务类型
nav-jobs = 任务
nav-overview = 概览
nav-refresh-failed = 本页已停止更新。
nav-report = 日报
nav-schedules = 定时计划
nav-sign-out = 退出
nav-skip-to-content = 跳到正文
nav-switch-language = English
nav-time-zone = 如无特别标注，时间均按此时区显示：
nav-toggle-theme = 切换浅色或深色

## Buttons

button-cancel = 取消
button-clear = 清除
button-delete = 删除
button-edit = 修改
button-pause = 暂停
button-pause-module = 暂停模块
button-resume = 恢复
button-resume-module = 恢复模块
button-save = 保存
button-search = 搜索
button-send = 发送
button-stop = 停止
button-submit = 提交

## Field names

field-action = 操作
field-deadline = 截止时间
field-debounce-key = 防抖键
field-details = 详情
field-job-type = 任务类型
field-key = 业务键
field-module = 模块
field-name = 名称
field-node = 节点
field-note = 备注
field-note-hint = 将与操作人一起记入审计记录
field-output = 输出
field-parent = 父任务
field-paused = 已暂停
field-payload = 载荷
field-priority = 优先级
field-schedule = 定时计划
field-group = 分组
field-serial-key = 串行键
field-shard = 分片
field-state = 状态
field-submitted-at = 提交时间
field-tags = 标签

## Filters

filter-all-job-types = 全部类型
filter-all-modules = 全部模块
filter-all-states = 全部
filter-failure-group = 所选失败分组
filter-key-contains = 业务键包含
filter-parent = 父任务
filter-since = 从
filter-submitted-since = 提交不早于
filter-submitted-until = 提交早于
filter-tag-placeholder = 标签（名称:值）
filter-until = 到

## Pagination

pagination-first = 首页
pagination-newest = 最新
pagination-next = 下一页
pagination-older = 更早

## Errors

error-bad-request = 请求未被接受。
error-conflict = 未作任何更改。请查看最新状态后再决定。
error-database = 无法连接数据库。
error-database-hint = 数据库恢复之前，任务无法执行或变更。恢复后本页会自动刷新。
error-forbidden = 不允许此操作。
error-job-list-link = 返回任务列表
error-network = 未收到响应。请刷新页面，确认操作是否已生效。
error-not-found = 未找到，可能已被删除。
error-server = 服务器出错。
error-too-many-requests = 尝试次数过多，请稍后再试。
error-sign-in-link = 重新登录
error-unauthorized = 尚未登录。

## Sign-in

sign-in-invalid-name = 用户名最多 64 个字符，且不能包含冒号。
sign-in-link-invalid = 该登录链接已过期或已被使用。
sign-in-name = 用户名
sign-in-name-hint = 使用共享密码时可不填
sign-in-password = 密码或令牌
sign-in-title = 登录
sign-in-wrong-password = 用户名或密码不正确

## Users and tokens

accounts-all-modules = 全部模块
accounts-copy-token = 请立即复制令牌。系统只保存其哈希值，之后无法再次查看。
accounts-created-at = 创建时间
accounts-delete-user-description = 该用户的所有会话将立即失效，其创建的令牌仍然有效。
accounts-keep-password = 留空则不修改；修改后该用户需重新登录
accounts-modules = 模块
accounts-name-hint = 可用文字、数字和 . _ - @ +
accounts-new-token = 新建令牌
accounts-new-user = 新建用户
accounts-no-tokens = 还没有令牌。
accounts-no-users = 还没有用户。
accounts-password = 密码
accounts-revoke = 吊销
accounts-revoke-description = 所有节点将立即拒绝该令牌。
accounts-role = 角色
accounts-role-hint = 靠后的角色包含靠前角色的全部权限
accounts-select-modules = 请选择“全部模块”或至少一个具体模块，两者不能同时选择。
accounts-token-copied = 完成
accounts-tokens = API 令牌
accounts-users = 用户
password-current = 当前密码
password-current-wrong = 当前密码不正确。
password-ends-sessions = 你的其他会话将全部失效。
password-hint = 至少 10 个字符
password-new = 新密码
password-not-stored = 你不是以用户账号登录的，没有可修改的密码。
password-title = 修改密码
role-admin = 管理员
role-operator = 操作员
role-submitter = 提交者
role-viewer = 只读

## Audit trail

audit-at = 时间
audit-by = 操作人
audit-close-job = 关闭任务
audit-compensate-job = 补偿任务
audit-create-schedule = 新建定时计划
audit-create-job-type = 新建任务类型
audit-create-token = 新建令牌
audit-create-user = 新建用户
audit-delete-job = 删除任务
audit-delete-schedule = 删除定时计划
audit-delete-job-type = 删除任务类型
audit-delete-token = 吊销令牌
audit-delete-user = 删除用户
audit-empty = 还没有操作记录。
audit-fire-schedule = 手动触发定时计划
audit-job-link = 查看操作记录
audit-password-changed = 已修改密码
audit-pause-jobs = 暂停任务
audit-pause-schedule = 暂停定时计划
audit-payload-changed = 已修改载荷
audit-payload-replaced = 已替换载荷
audit-restart-job = 重启任务
audit-resume-jobs = 恢复任务
audit-resume-schedule = 恢复定时计划
audit-setting = { $name }：{ $value }
audit-setting-separator = ；
audit-signal-job = 发送信号
audit-skip-step = 跳过步骤
audit-start-bulk-action = 启动批量操作
audit-stop-bulk-action = 停止批量操作
audit-subject = 对象
audit-submit-job = 提交任务
audit-update-schedule = 修改定时计划
audit-update-job-type = 修改任务类型
audit-update-user = 修改用户

## Job list

jobs-bulk-action = 批量处理匹配的任务…
jobs-count = { $formatted } 个任务
jobs-empty = 没有匹配的任务。
jobs-hidden-match = 有任务符合搜索内容，但被以下筛选条件排除：
jobs-hidden-match-link = 清除筛选条件后搜索
jobs-last-error = 最近错误
jobs-scan-incomplete = 已搜索的任务中没有匹配项，可翻到下一页继续搜索。
jobs-search-placeholder = 任务 ID、业务键或其片段
jobs-steps = 步骤

## Job types

job-debounced = 该任务尚未开始，本次提交已替换其载荷并推迟执行。
job-deleted = 已删除
job-types-description = 暂停对所有节点生效。执行中的尝试会继续完成，新任务仍可提交。
job-types-empty = 尚无节点发布任务类型。
job-types-deleted = 已删除
job-types-module-empty = 该模块还没有任务类型。
job-types-retired = 已从配置中移除
job-types-undoable = 可撤销

## Run-time job types

runtime-app-name = 执行器
runtime-block = 阻塞处理策略
runtime-block-none = 并发执行
runtime-changes = 变更
runtime-code = 编码
runtime-code-hint = 不含空格，创建后不可修改
runtime-comments-lost = 用表单保存会删除 XML 中的注释。
runtime-compare = 对比
runtime-current = 当前
runtime-definition = 定义
runtime-definition-hint = 一个 jobConfig 元素，写法与配置文件相同
runtime-delete-description = 删除后不再接受新任务，其定义中的定时计划一并删除。已有任务照常执行。30 天内可以恢复。
runtime-deleted = 该任务类型已被删除，或已被配置文件中的同名类型取代。
runtime-editor-form = 表单
runtime-follow-ups = 后续任务
runtime-follow-ups-hint = 填写编码，用逗号分隔
runtime-handler = 处理器
runtime-kind-executor-handler = 执行器 BEAN
runtime-kind-executor-script = 执行器脚本 (GLUE)
runtime-kind-node-script = 节点脚本
runtime-kind-rust-handler = Rust 处理器
runtime-language = 语言
runtime-lock-time = 锁定时长
runtime-lock-time-hint = 超过后取消本次尝试
runtime-new = 新建任务类型
runtime-no-changes = 两个版本内容相同。
runtime-note-hint = 随此版本一起保存
runtime-parameter = 任务参数
runtime-parameter-hint = 任务没有载荷时发送
runtime-restore = 恢复此版本
runtime-restore-description = 此定义及其定时计划将保存为新版本。已有任务仍使用原来的脚本。
runtime-retries = 重试间隔
runtime-retries-hint = 如 10s, 1m；none 表示不重试
runtime-route = 路由策略
runtime-schedule-hint = 可不填
runtime-script = 脚本
runtime-section-step = 执行内容
runtime-timeout = 执行器超时
runtime-timeout-hint = 默认等于锁定时长
runtime-unrunnable = 暂无存活节点能执行当前版本。若持续如此，请查看节点日志。
runtime-version = 版本 { $number }
runtime-version-label = 版本
runtime-versions = 历史版本

## Job detail

job-all-children-link = 还有更多：查看全部
job-children = 子任务
job-children-link = 在列表中查看
job-duplicate-key = 已存在相同业务键的任务，因此未重复提交。以下是该任务。
job-duration = 总耗时
job-ended-at = 结束时间
job-failed-child-link = 查看失败的任务
job-lock-holder-link = 查看占用它的任务
job-nodes-link = 查看节点
job-pause-link = 查看暂停情况
job-predecessor = 前置任务
job-run-at = 就绪时间
job-running-jobs-link = 查看执行中的任务
job-scheduled-at = 计划时间
job-shards = 分片
job-signal-buffered = 已保留，待步骤接收
job-signal-button = 发送信号
job-signal-received = 已接收
job-signal-rejected = 已拒绝：数据类型不符
job-signals = 信号
job-timeline = 时间线
job-undo-abandoned = 未撤销：任务已关闭
job-undo-children = 子任务已撤销
job-undo-no-handler = 未撤销：无撤销逻辑
job-undo-nothing = 没有需要撤销的步骤，因此未撤销任何内容。
job-undo-pending = 待撤销
job-undo-progress = 已撤销的步骤：{ $undone }/{ $total }。
job-undo-skipped = 未撤销：已跳过
job-version = 版本

## Job dialogs

dialog-close-job = 关闭任务
dialog-masked-payload-hint = 当前载荷有部分内容被隐藏，请输入完整的新载荷。
dialog-output-hint = 可选的 JSON，供后续步骤读取
dialog-restart-step = 从此步骤重启
dialog-restart-group = 失败（或未完成）的并行分支
dialog-skip-step = 要跳过的步骤
dialog-replace-payload = 替换载荷
dialog-replace-payload-hint = 原载荷会保留在该任务的历史记录中
dialog-signal-description = 提前到达的信号会被保留，直到有步骤等待它。
dialog-signal-payload-hint = 可选的 JSON
dialog-signal-title = 发送信号
dialog-step-cancelled = 将被取消，但仍可能已生效
dialog-step-finishes = 先等待本次执行结束
dialog-step-not-run = 不会执行
dialog-step-not-undone = 不会撤销
dialog-step-reruns = 将再次执行
dialog-step-runs = 将执行
dialog-step-skipped = 将跳过
dialog-step-undone = 将撤销

## Action previews

preview-assumptions = 以上假定每个步骤都执行成功。
preview-assumptions-repeated = 以上假定每个步骤都执行成功，且再次执行的步骤会生成同样的子任务。
preview-child = 子任务
preview-conditional = （满足条件时）
preview-follow-up = 后续任务
preview-new-child = 新的子任务
preview-target = 目标任务
preview-other-modules = 此操作还会影响你无权查看的其他模块中的关联任务。
preview-truncated = 受影响的任务过多，预览未能全部列出。

## Job timeline

timeline-earlier-page = 更早的记录
timeline-elapsed = 历时 { $duration }
timeline-latest-page = 最新记录
timeline-condition-unmet = 条件不满足，已跳过：
timeline-parallel = 并行执行
timeline-previous-payload = 原载荷
timeline-progress = 已保存的进度
timeline-show-all = 显示更早的尝试
timeline-totals = 此处仅显示部分记录。共 { $attempts } 次尝试、{ $signals } 个信号、{ $actions } 次人工操作。
timeline-undo-prefix = 撤销：
timeline-user = 操作人
timeline-wait = { $duration }，之后等待 { $wait }

## Status reasons

reason-awaiting-worker = { $step }已就绪，正在等待空闲的工作线程。
reason-children = 正在等待 { $count } 个子任务。
reason-members = 正在等待 { $count } 个并行分支。
reason-children-failed = 正在等待 { $count } 个子任务，其中有任务失败，需要处理。
reason-closed = 任务已于 { $time }关闭。
reason-compensated = 任务已于 { $time }完成补偿。
reason-debounced = { $step }将于 { $time }执行；若再次以防抖键“{ $key }”提交，则会顺延。
reason-delayed = { $step }将于 { $time }执行。
reason-executor = { $step }正在 { $group } 的执行器 { $address } 上运行。锁定时长将于 { $time }到期，执行器超时可能使其提前结束。
reason-failed = { $step }已失败且不再重试，需要人工处理。
reason-interrupted-attempt = 被中断的尝试仍可能生效，因此{ $step }将于 { $time }开始。重启任务可立即执行。
reason-job-type-paused = 所属任务类型已暂停。
reason-quarantined = { $step }运行期间已有 { $crash_count } 个节点失联，正在等待与其他此类任务错开启动。
reason-max-concurrency = 该任务类型已达到 { $limit } 个的并发上限。
reason-module-paused = 所属模块已暂停。
reason-no-key = 任务数据由密钥“{ $key }”加密，但注册了该处理器的存活节点都没有此密钥。
reason-no-node = 没有存活的节点既运行该模块又注册了处理器“{ $handler }”。
reason-node-lost = 所在节点已失联，其他节点将于 { $time }接管。
reason-group-max-concurrency = 该任务所在的分组已达到 { $limit } 个的并发上限。
reason-group-rate-limit = 该任务所在的分组已达到速率上限，将于 { $time }放行。
reason-rate-limit = 该任务类型已达到速率上限，将于 { $time }放行。
reason-retrying = { $step }执行失败，第 { $retry } 次重试（共 { $max_retries } 次）将于 { $time }开始。
reason-running = { $step }正在节点 { $node } 上执行。
reason-serial-key = 正在串行键“{ $key }”上排队。
reason-signal = { $step }正在等待信号“{ $name }”。
reason-signal-deadline = { $step }正在等待信号“{ $name }”，将于 { $time }超时。
reason-step = “{ $title }”
reason-step-undo = “{ $title }”的撤销
reason-stopping = 待节点 { $node } 上的执行停止后，任务将{ $action }。
reason-succeeded = 任务已于 { $time }执行成功。

## Submit form

submit-deadline-hint = 从就绪时间算起，如 15m
submit-debounce-delay = 防抖延迟
submit-debounce-key-hint = 合并多次提交
submit-debounce-max-delay = 最长延迟
submit-delay = 延迟
submit-delay-hint = 如 90s 或 2h
submit-key-hint = 可选；相同业务键不会重复创建任务
submit-priority-hint = 数值大的先执行
submit-run-at = 或指定执行时间
submit-group-hint = 例如租户
submit-serial-key-hint = 同键任务逐个执行
submit-tags-hint = 可选；每行一个“名称:值”
submit-title = 提交任务

## Bulk actions

bulk-applied-count = 已下达
bulk-apply = 应用于
bulk-background-hint = 关闭此页面或节点宕机后，操作仍会继续。
bulk-draft-hint = 只会处理此处统计到的任务。
bulk-failed-again = 再次失败
bulk-failed-job-link = 查看其中一个失败任务
bulk-finished = 已完成
bulk-first-rejection = 首个原因：
bulk-matching-link = 查看当前匹配的任务
bulk-preview-button = 预览
bulk-preview-title = 批量处理
bulk-recent-runs = 最近的批量操作
bulk-rejected-count = 未作更改
bulk-remaining-count = 尚未处理
bulk-removed-count = 已清除
bulk-results-hint = （仅统计前 { $count } 个任务）
bulk-sample-hint = 预览仅涵盖最新的 { $count } 个任务。
bulk-sample-title = 其中最新的任务
bulk-spread = 分散执行
bulk-spread-hint = 如 10m，以免冲击下游服务
bulk-spread-until = 最后一个预计在
bulk-started-at = 开始时间
bulk-state-applied = 已下达
bulk-state-required = 请先按状态或失败分组筛选。
bulk-state-stopped = 已停止
bulk-stopped-by = 停止人：
bulk-stopped-warning = 尚未处理的任务保持原状，已处理的任务继续执行。
bulk-title = 批量操作
bulk-user = 操作人

## Failures

failures-bulk-action = 处理全部失败任务…
failures-description = 需要人工处理的任务，按任务类型、步骤和错误分组。* 表示组内各错误不同的部分。
failures-empty = 没有需要人工处理的任务。
failures-latest-error = 最近的错误：
failures-latest-job = 最近一个
failures-other-count = 其他较小分组中还有：
failures-undo-badge = 撤销

## Schedule list

schedules-empty = 没有匹配的定时计划。
schedules-last-results = 最近结果
schedules-missed-count = 错过
schedules-next-fire = 下次触发
schedules-no-next-fire = 不再触发
schedules-search-placeholder = 名称或任务类型

## Schedule form

schedule-every = 每 { $period }
schedule-every-with-offset = 每 { $period }，偏移 { $offset }
schedule-form-cron-hint = 如 0 30 2 * * ?
schedule-form-interval = 或固定间隔
schedule-form-interval-hint = 如 30s 或 1h
schedule-form-offset = 偏移量
schedule-form-offset-hint = 如间隔 1h、偏移 15m，即每小时第 15 分触发
schedule-form-misfire = 所有节点都错过触发后
schedule-form-overlap = 上一个任务未完成时
schedule-form-payload-hint = JSON；纯文本请加英文双引号
schedule-form-redacted-hint = 已被应用隐藏；留空则保持不变
schedule-form-title = 新建定时计划
schedule-form-zone = 时区
schedule-form-zone-hint = 默认为项目时区

## Schedule detail

schedule-delete-description = 该计划将不再触发，已生成的任务不受影响。
schedule-error = 无法生成任务：
schedule-fire = 立即触发
schedule-fired-by = 手动触发：
schedule-job-purged = 已清理
schedule-jobs-paused = 所属模块或任务类型已暂停，生成的任务不会执行
schedule-latest-ticks = 最近的触发
schedule-misfire = 错过策略
schedule-missed-ticks = 错过的触发
schedule-missed-total = 累计
schedule-next-fires = 后续触发
schedule-overdue = 已逾期 { $duration }，{ $count } 次未触发
schedule-overlap = 重叠策略
schedule-source = 来源
schedule-source-config = 配置文件，需在其中修改
schedule-source-job-type = 任务类型的定义
schedule-source-runtime = 运行时创建
schedule-ticks-empty = 尚未触发过。
schedule-timing = 触发规则

## Overview

overview-backlog = 积压
overview-delayed-count = 延迟中
overview-due-count = 已就绪
overview-node-draining = 正在停机
overview-node-live = 在线
overview-node-unresponsive = 失联于
overview-node-uptime = 已运行
overview-nodes = 节点
overview-nodes-empty = 没有运行中的节点，任务无法推进。
overview-oldest-wait = 最长等待
overview-period-1h = 1 小时
overview-period-24h = 24 小时
overview-period-6h = 6 小时
overview-period-7d = 7 天
overview-group-backlog = 积压最多的分组
overview-step-backlog = 积压最多的步骤
overview-step-backlog-empty = 没有任务在等待执行。

executors-address = 地址
executors-empty = 还没有执行器注册，配置中也没有指定地址。
executors-group = AppName
executors-link = 查看 XXL-JOB 执行器
executors-restricted = 只有可访问全部模块的用户才能查看执行器。
executors-runs = 运行中
executors-seen-at = 最近续期
executors-status = 状态
executors-status-configured = 手动配置
executors-status-expired = 已过期
executors-status-registered = 已注册
executors-title = 执行器

## Daily report

report-date = 日期
report-description = 日期按项目时区 { $zone } 计算。重启过的任务每结束或失败一次计一次。
report-empty = 这些天没有任务结束。
report-success-rate = 成功率
report-title = 日报

## Alarms

alarms-delivery = 投递状态
alarms-empty = 暂无告警。
alarms-job = 任务
alarms-kind = 告警
alarms-message = 内容
alarms-no-channel = 未通知任何人：没有渠道接收此告警。
alarms-raised-at = 时间
alarms-send-test = 发送测试告警

## Alarm kinds

alarm-kind-action-rejected = 操作被拒绝
alarm-kind-job-compensated = 任务失败后补偿
alarm-kind-job-failed = 任务失败
alarm-kind-no-node = 无可用节点
alarm-kind-node-lost = 节点失联
alarm-kind-node-stalled = 节点停滞
alarm-kind-schedule-backlog = 定时计划积压
alarm-kind-signal-rejected = 信号被拒绝
alarm-kind-step-failing = 步骤连续失败
alarm-kind-test = 测试

## Alarm delivery states

delivery-no-sender = 没有节点配置此渠道
delivery-next-try = ，下次尝试：
delivery-pending = 待发送
delivery-retrying = 重试中
delivery-sent = 已发送

## Job and step states

state-closed = 已关闭
state-compensated = 已补偿
state-failed = 失败
state-not-started = 未开始
state-pending = 待执行
state-retrying = 重试中
state-running = 执行中
state-skipped = 已跳过
state-succeeded = 成功
state-undoing = 撤销中
state-undone = 已撤销
state-unfinished = 未完成
state-waiting = 等待中

## Attempt outcomes

outcome-aborted = 已中止
outcome-cancelled = 已取消
outcome-corrupt = 数据损坏
outcome-deadline-exceeded = 已过截止时间
outcome-node-lost = 节点失联
outcome-postponed = 已推迟
outcome-split = 已分片
outcome-timed-out = 超时
outcome-waiting = 开始等待

## Operator actions

action-close = 关闭
action-close-description = 结束任务及其未完成的子任务，不撤销任何步骤。
action-compensate = 补偿
action-compensate-description = 按相反顺序撤销已执行的步骤。
action-delete = 删除
action-delete-description = 永久删除已结束或已失败的任务及其子任务，包括载荷、历史记录、日志和告警。
action-restart = 重启
action-restart-description = 立即执行当前或所选步骤，并重置重试次数。已补偿的任务从第一步重新开始。
action-skip = 跳过
action-skip-description = 将当前步骤标记为已跳过，然后继续下一步。

## Overlap policies

overlap-allow = 允许并行
overlap-cover = 关闭之前的任务
overlap-discard = 丢弃本次触发
overlap-serial = 逐个执行

## Misfire policies

misfire-fire-once = 补触发一次
misfire-skip = 直接跳过

## Causes of missed ticks

miss-cause-backlog = 未完成的任务过多
miss-cause-misfire = 没有节点及时触发
miss-cause-no-job-type = 任务类型已被移除
miss-cause-overlap = 上一个任务尚未完成

## Fallback label

label-unknown = 其他

## Durations

duration-days = { $count } 天
duration-hours = { $count } 小时
duration-milliseconds = { $count } 毫秒
duration-minutes = { $count } 分钟
duration-seconds = { $count } 秒

## Relative times

time-future = { $duration }后
time-just-now = 此刻
time-now = 此刻
time-past = { $duration }前
