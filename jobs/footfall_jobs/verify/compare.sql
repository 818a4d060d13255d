-- Adds up the periods that are complete into `expected`, compares them with `stored`, and drops them
-- from every table. All that is before the day `stop` has been recounted or, if it is NULL, all.

CREATE OR REPLACE TEMP MACRO month_of(day) AS (day + 1 - dayofmonth(date_of(day)))::INTEGER;

-- A visit that is still open can yet add to the day on which it began.
SET VARIABLE open_days = (SELECT coalesce(list(DISTINCT visit_day), []) FROM states WHERE visit_ts > 0);

CREATE OR REPLACE TEMP MACRO is_complete(period, day) AS getvariable('stop') IS NULL OR CASE period
    WHEN 'day' THEN day < getvariable('stop') AND NOT list_contains(getvariable('open_days'), day)
    WHEN 'month' THEN day < month_of(getvariable('stop'))
        AND NOT list_contains([month_of(one) FOR one IN getvariable('open_days')], day)
    ELSE false
END;

-- A run with a range of days cannot tell months, or what covers all time.
CREATE OR REPLACE TEMP MACRO is_compared(period, day) AS getvariable('first_day') IS NULL
    OR period = 'day' AND day BETWEEN getvariable('first_day') AND getvariable('last_day');

CREATE OR REPLACE TEMP VIEW found AS
FROM stored WHERE is_complete(period, day) AND is_compared(period, day);

-- Which names went past a day's limit depends on the order of arrival, so the marks on ClickHouse's
-- rows are taken at their word. The `over:` figures move what they mark from its name to `(other)`.
-- A version of `about` that they mark is left out.
CREATE OR REPLACE TEMP VIEW marked AS
SELECT site, day, name AS version FROM stored WHERE figure = 'over:about';

CREATE OR REPLACE TEMP TABLE by_day AS
SELECT site, figure, day, utc_day, name, sum(value)::BIGINT AS value
FROM (
    FROM (FROM parts WHERE is_complete('day', day) AND is_compared('day', day)) AS own
    ANTI JOIN marked ON (marked.site, marked.day, version)
        = (own.site, own.day, if(figure = 'about_versions', split_part(name, ' ', 2), ''))
    UNION ALL
    SELECT site, figure[6:], day, utc_day, name, value FROM found
    WHERE figure LIKE 'over:%' AND figure <> 'over:about'
)
GROUP BY ALL HAVING sum(value) <> 0;

CREATE OR REPLACE TEMP TABLE longer_sums AS
SELECT site, figure, period, day, name, sum(value)::BIGINT AS value
FROM (
    FROM longer_sums
    UNION ALL
    SELECT site, figure, 'month', month_of(day), name, value FROM by_day
    WHERE figure NOT IN ('rows', 'checksum', 'slot_views', 'slot_visits', 'about_versions')
    UNION ALL
    SELECT site, 'counter_views', 'all', 0, name, value FROM by_day WHERE figure = 'pages'
)
WHERE is_compared(period, day) GROUP BY ALL HAVING sum(value) <> 0;

CREATE OR REPLACE TEMP TABLE expected AS
SELECT site, figure, 'day' AS period, day, utc_day, name,
    if(figure = 'checksum', value % 4294967296, value) AS value
FROM by_day
UNION ALL
SELECT site, figure, period, day, 0, name, value FROM longer_sums WHERE is_complete(period, day);

-- A page's name is its id, until pages.sql.
INSERT INTO wrong_sums
SELECT site, figure, period, day, utc_day, name, expected.value, found.value
FROM expected
FULL JOIN (FROM found WHERE figure NOT LIKE 'over:%') AS found
    USING (site, figure, period, day, utc_day, name)
WHERE coalesce(expected.value, 0) <> coalesce(found.value, 0);

-- For the report.
CREATE OR REPLACE TEMP TABLE compared AS
SELECT site, sum(days)::BIGINT AS days, min(first_day) AS first_day, max(last_day) AS last_day,
    sum(rows)::BIGINT AS rows, sum(figures)::BIGINT AS figures, bool_or(is_stored) AS is_stored
FROM (
    FROM compared
    UNION ALL SELECT site, 1, day, day, value, 0, false FROM expected WHERE figure = 'rows'
    UNION ALL SELECT site, 0, NULL, NULL, 0, 1, false FROM expected
    WHERE period <> 'all' AND figure NOT LIKE 'summary:%'
    UNION ALL SELECT site, 0, NULL, NULL, 0, 0, true FROM found WHERE figure = 'rows'
)
GROUP BY site;

-- Only a page's last seven days with any `about` decide it. The marks of later days are yet to come.
CREATE OR REPLACE TEMP TABLE votes AS
SELECT site, page, about_id, about, day, sum(visitors)::BIGINT AS visitors
FROM (
    FROM votes ANTI JOIN marked
        ON (marked.site, marked.day, version) = (votes.site, votes.day, about_id::TEXT)
    QUALIFY day >= getvariable('stop')
        OR dense_rank() OVER (PARTITION BY site, page, day >= getvariable('stop') ORDER BY day DESC) <= 7
)
GROUP BY ALL;

-- DuckDB would not free the rows that a DELETE removes.
CREATE OR REPLACE TEMP TABLE parts AS FROM parts WHERE NOT is_complete('day', day);
CREATE OR REPLACE TEMP TABLE stored AS FROM stored WHERE NOT is_complete(period, day);
CREATE OR REPLACE TEMP TABLE longer_sums AS FROM longer_sums WHERE NOT is_complete(period, day);
CREATE OR REPLACE TEMP TABLE pages AS SELECT DISTINCT * FROM pages;
CREATE OR REPLACE TEMP TABLE sent_views AS
SELECT site, page, sum(times)::BIGINT AS times FROM sent_views GROUP BY ALL;
