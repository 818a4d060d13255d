-- Works out what the next batch of days needs to know of the visitors in `share`, once it has been
-- recounted. Their state has the form of one at a retention cut, so the recount goes on alike.

CREATE OR REPLACE TEMP TABLE latest AS
FROM view_rows WHERE seq IN (SELECT max(seq) FROM view_rows GROUP BY who);

-- Those of earlier days are found in ClickHouse. See earlier_rows.py.
INSERT INTO own_last_views
SELECT key, day, greatest(day, previous_day), greatest(if(is_return, day, NULL), previous_return_day),
    is_return, latest_country, latest_region
FROM latest WHERE day >= getvariable('first_own_day');

-- What each has used of the limits of their last UTC day, which may go on past the site's midnight.
-- The rest matters only to those who have an event in that UTC day, or in the batch's last hour.
CREATE OR REPLACE TEMP TABLE used AS
WITH theirs AS (
    SELECT who, max(ts) AS last_ts, any_value(end_ms) AS end_ms
    FROM ordered JOIN bounds USING (site)
    WHERE ts >= least(end_ms - 3600000, end_ms - end_ms % 86400000) GROUP BY who
)
SELECT key, who, last_ts, end_ms,
    sum(text_bytes(ordered)) AS day_bytes,
    count(*) FILTER (seq NOT IN (FROM refused)) AS day_records,
    count(*) FILTER (seq NOT IN (FROM dropped) AND NOT is_report) AS day_events
FROM ordered JOIN theirs USING (who)
WHERE ts // 86400000 = last_ts // 86400000
GROUP BY ALL;

INSERT INTO new_states BY NAME
WITH
recent_ids AS (
    SELECT who, map(list(id), list(ts)) AS ids
    FROM (
        SELECT who, id, max(ts) AS ts
        FROM records JOIN used USING (who)
        WHERE id <> '' AND ts > end_ms - 3600000 AND seq NOT IN (FROM copies) GROUP BY ALL
    )
    GROUP BY who
),
recently_counted AS (
    SELECT who, map(list(what), list(ts)) AS counted
    FROM (
        SELECT who, what_counts(action, path, props) AS what, max(ts) AS ts
        FROM judged JOIN used USING (who)
        WHERE kind <= 1 AND ts > end_ms - 1800000 GROUP BY ALL
    )
    GROUP BY who
),
open_visits AS (
    SELECT who, ts AS last_view_ts, page AS last_page, visit_ts, visit_day, number AS visit_views,
        entry_page, entry_path,
        -- A new dimension of visits needs its name here.
        country, region, referrer, campaign, device, browser, system, source, channel, language, city,
    FROM latest JOIN used USING (who) WHERE ts >= end_ms - 1800000
)
SELECT used.key, used.last_ts, recent_ids.ids, recently_counted.counted,
    used.day_bytes + coalesce(same_day.day_bytes, 0) AS day_bytes,
    used.day_records + coalesce(same_day.day_records, 0) AS day_records,
    used.day_events + coalesce(same_day.day_events, 0) AS day_events,
    open_visits.* EXCLUDE (who)
FROM used
LEFT JOIN carried AS same_day
    ON same_day.who = used.who AND same_day.last_utc_day = used.last_ts // 86400000
LEFT JOIN open_visits ON open_visits.who = used.who
LEFT JOIN recent_ids ON recent_ids.who = used.who
LEFT JOIN recently_counted ON recently_counted.who = used.who;
