-- Upgrades yyjob's tables for mysql from schema version 1 to 2, as `yyjob schema mysql --from 1` prints it.
-- Run it one statement at a time, outside a transaction, and stop at the first error. If it stops, run it again.

-- When each plan was last known to be in use.
SET lock_wait_timeout = 1;
SET @ddl = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'yy_job_plan' AND column_name = 'used_at'),
    'DO 0', 'ALTER TABLE yy_job_plan ADD COLUMN used_at BIGINT NOT NULL DEFAULT 0');
PREPARE ddl FROM @ddl; EXECUTE ddl;
SET lock_wait_timeout = 1;
SET @ddl = IF(EXISTS (SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 'yy_job_plan' AND index_name = 'yy_job_plan_used'),
    'DO 0', 'ALTER TABLE yy_job_plan ADD INDEX yy_job_plan_used (used_at, id), LOCK = NONE');
PREPARE ddl FROM @ddl; EXECUTE ddl;

-- 1 if a range of missed ticks has more ticks than were counted.
SET lock_wait_timeout = 1;
SET @ddl = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'yy_job_tick' AND column_name = 'capped'),
    'DO 0', 'ALTER TABLE yy_job_tick ADD COLUMN capped BIGINT NOT NULL DEFAULT 0');
PREPARE ddl FROM @ddl; EXECUTE ddl;

-- Plans that were submitted in a caller's transaction, until a node has renewed them.
CREATE TABLE IF NOT EXISTS yy_job_plan_copy (
    id BIGINT NOT NULL,
    plan_id BIGINT NOT NULL,
    content LONGTEXT NOT NULL,
    PRIMARY KEY (id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4;

-- Purged jobs whose events, logs, signals or child links are still being deleted.
CREATE TABLE IF NOT EXISTS yy_job_purge (
    id BIGINT NOT NULL,
    PRIMARY KEY (id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4;

-- Records the schema version.
UPDATE yy_job_meta SET version = 2, revision = revision + 1 WHERE id = 1 AND version = 1;
