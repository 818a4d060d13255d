-- Decides what each event of `share` counts as, and leaves the result in `judged`.
-- `share` holds all the events that its visitors have in one batch of days. `slots` gives each
-- quarter hour's local day, as a day number, and `page_ids` gives ids. The limits are spelled out
-- here on purpose: a slip in the rollup's constants must show as a difference.

-- Thins out each `chain` of rows: a row is kept if it comes `window_ms` or more after the last row
-- that was kept, or if it `is_exempt`. Such a row, or a gap that long, starts a new run of rows,
-- whose first is always kept. If a run lasts longer than the window, the rest are found by hopping
-- from each kept row to the next.
CREATE OR REPLACE TEMP MACRO kept(links, window_ms) AS TABLE
WITH RECURSIVE
marked AS (
    SELECT *, is_exempt
        OR coalesce(ts - lag(ts) OVER (PARTITION BY chain ORDER BY seq) >= window_ms, true) AS head
    FROM query_table(links)
),
runs AS MATERIALIZED (
    SELECT seq, ts, max(seq) FILTER (head) OVER (PARTITION BY chain ORDER BY seq) AS run FROM marked
),
hops AS MATERIALIZED (
    SELECT seq, run, min(seq) OVER (
        PARTITION BY run ORDER BY ts RANGE BETWEEN window_ms FOLLOWING AND UNBOUNDED FOLLOWING
    ) AS next
    FROM runs
    WHERE run IN (SELECT run FROM runs GROUP BY run HAVING max(ts) - min(ts) >= window_ms)
),
reached(seq) AS (
    SELECT next FROM hops WHERE seq = run
    UNION ALL
    SELECT next FROM reached JOIN hops USING (seq) WHERE next IS NOT NULL
)
SELECT seq FROM runs WHERE seq = run UNION ALL SELECT seq FROM reached;

-- Sorting is most of the cost here. So each rule below first counts, to find the few rows that it
-- can apply to, and sorts only those.

CREATE OR REPLACE TEMP MACRO text_bytes(event) AS
strlen(event.id) + strlen(event.path) + strlen(event.referrer) + strlen(event.action)
    + strlen(event.campaign) + strlen(event.ref) + strlen(event.props) + strlen(event.about);

-- `who` stands for site and visitor. `text_bytes` is what an event uses of the limit on text.
CREATE OR REPLACE TEMP TABLE visitors AS
SELECT site, visitor, any_value(key) AS key, row_number() OVER () AS who, count(*) AS events,
    sum(text_bytes(share)) AS bytes
FROM share GROUP BY site, visitor;

-- Events of one visitor and one time are put in order by their content. An exact duplicate of an
-- event that has an id is dropped here, so it uses up no limit.
CREATE OR REPLACE TEMP TABLE tied AS
WITH events AS (
    FROM share SEMI JOIN (SELECT key, ts FROM share GROUP BY ALL HAVING count(*) > 1) USING (key, ts)
)
SELECT *, row_number() OVER () AS place
FROM (
    FROM events WHERE id = '' UNION ALL SELECT DISTINCT * FROM events WHERE id <> '' ORDER BY ALL
);

-- `seq` puts each visitor's events in time order.
CREATE OR REPLACE TEMP TABLE ordered AS
SELECT *, engaged_ms >= 0 AS is_report, row_number() OVER () AS seq
FROM (
    SELECT events.* EXCLUDE (visitor, place), who, day, page
    FROM (
        SELECT *, 0 AS place FROM share ANTI JOIN tied USING (key, ts) UNION ALL FROM tied
    ) AS events
    JOIN visitors USING (site, visitor)
    JOIN slots ON slots.site = events.site AND slot = ts // 900000
    JOIN page_ids USING (path)
    ORDER BY who, ts, place
);

-- The state of those who have earlier events, which have expired or were in an earlier batch.
-- Counting goes on from it. Either way, "the cut" is where those events end.
CREATE OR REPLACE TEMP TABLE carried AS
SELECT who, states.* EXCLUDE (key), last_view.* EXCLUDE (key, day), last_ts // 86400000 AS last_utc_day
FROM share_states AS states
FULL JOIN (
    FROM share_last_views QUALIFY row_number() OVER (PARTITION BY key ORDER BY day DESC) = 1
) AS last_view USING (key)
JOIN visitors USING (key);

-- When their ids, and their types and paths, last counted before the cut. These head the chains.
CREATE OR REPLACE TEMP TABLE earlier AS
SELECT -row_number() OVER () AS seq, who, is_id, entry.key AS what, entry.value AS ts
FROM (
    SELECT who, true AS is_id, unnest(map_entries(ids)) AS entry FROM carried
    UNION ALL SELECT who, false, unnest(map_entries(counted)) FROM carried
);

-- All that the daily limits look at, for the visitors who have enough in all to reach one.
CREATE OR REPLACE TEMP TABLE busy AS
SELECT seq, own.who, is_report, ts // 86400000 AS utc_day, text_bytes(own) AS bytes,
    coalesce(day_bytes, 0) AS bytes_before,
    coalesce(day_records, 0) AS records_before,
    coalesce(day_events, 0) AS events_before
FROM ordered AS own
LEFT JOIN carried ON carried.who = own.who AND last_utc_day = ts // 86400000
WHERE own.who IN (
    SELECT who FROM visitors LEFT JOIN carried USING (who)
    WHERE bytes + coalesce(day_bytes, 0) > 262144
        OR events + coalesce(greatest(day_records, day_events), 0) > 2000
);

-- A visitor's UTC day takes 256 KiB of text and 4,000 records. Of events that differ but have one id
-- and one time, all use bytes, and only the first is a record.
CREATE OR REPLACE TEMP TABLE refused AS
SELECT seq FROM (FROM ordered SEMI JOIN tied USING (key, ts)) WHERE id <> ''
QUALIFY row_number() OVER (PARTITION BY who, ts, id ORDER BY seq) > 1
UNION ALL
SELECT seq FROM busy
QUALIFY bytes_before + sum(bytes) OVER (PARTITION BY who, utc_day ORDER BY seq) > 262144;

INSERT INTO refused
SELECT seq FROM busy ANTI JOIN refused USING (seq)
QUALIFY records_before + row_number() OVER (PARTITION BY who, utc_day ORDER BY seq) > 4000;

CREATE OR REPLACE TEMP VIEW records AS FROM ordered ANTI JOIN refused USING (seq);

-- The rows that have their `who` and `what` in common with another, as chains for `kept`.
CREATE OR REPLACE TEMP MACRO chained(candidates) AS TABLE
SELECT seq, ts, chain, is_exempt
FROM query_table(candidates) JOIN (
    SELECT who, what, min(seq) AS chain FROM query_table(candidates)
    GROUP BY ALL HAVING count(*) > 1
) USING (who, what);

-- An event is a copy if its id was used in the hour before. Of the rest, a UTC day takes 2,000, and
-- any reading reports.
CREATE OR REPLACE TEMP VIEW with_ids AS
SELECT seq, ts, who, id AS what, false AS is_exempt FROM records WHERE id <> ''
UNION ALL SELECT seq, ts, who, what, false FROM earlier WHERE is_id;

CREATE OR REPLACE TEMP TABLE links AS FROM chained('with_ids');

CREATE OR REPLACE TEMP TABLE copies AS
SELECT seq FROM links EXCEPT SELECT seq FROM kept('links', 3600000);

CREATE OR REPLACE TEMP TABLE dropped AS FROM refused UNION ALL FROM copies;

INSERT INTO dropped
SELECT seq FROM busy ANTI JOIN dropped USING (seq) WHERE NOT is_report
QUALIFY events_before + row_number() OVER (PARTITION BY who, utc_day ORDER BY seq) > 2000;

CREATE OR REPLACE TEMP VIEW originals AS FROM ordered ANTI JOIN dropped USING (seq);

-- An event is a repeat if its type and path counted in the 30 minutes before, and for a named
-- event its properties too. One with revenue always counts.
CREATE OR REPLACE TEMP MACRO what_counts(action, path, props) AS
if(action = '', path, action || chr(0) || path || props);

CREATE OR REPLACE TEMP VIEW countable AS
SELECT seq, ts, who, what_counts(action, path, props) AS what, currency <> '' AS is_exempt
FROM originals WHERE NOT is_report
UNION ALL SELECT seq, ts, who, what, false FROM earlier WHERE NOT is_id;

CREATE OR REPLACE TEMP TABLE links AS FROM chained('countable');

CREATE OR REPLACE TEMP TABLE repeats AS
SELECT seq FROM links EXCEPT SELECT seq FROM kept('links', 1800000);

-- `kind` is 0 for a view, 1 for a named event, 2 for a repeat and 3 for a reading report.
CREATE OR REPLACE TEMP VIEW judged AS
SELECT *,
    CASE WHEN is_report THEN 3 WHEN seq IN (FROM repeats) THEN 2 WHEN action <> '' THEN 1 ELSE 0 END
        AS kind
FROM originals;
