-- Once all sums are compared, puts the wrong ones in `differences`, and compares the pages' paths.

-- A page that the archive does not know is shown by ClickHouse's text for it, if there is any.
CREATE OR REPLACE TEMP TABLE path_of AS
SELECT page, arg_min(path, rank) AS path
FROM (
    SELECT getvariable('other_page') AS page, '(other)' AS path, 0 AS rank
    UNION ALL SELECT page, path, 1 FROM pages
    UNION ALL SELECT page, path, 2 FROM stored_paths
)
GROUP BY page;

INSERT INTO differences
SELECT site,
    if(figure = 'pages' AND period = 'day', 'pages:' || date_of(utc_day), figure),
    CASE period WHEN 'all' THEN 'all' ELSE left(date_of(day)::TEXT, if(period = 'day', 10, 7)) END,
    if(id IS NULL, name, coalesce(path, '#' || id)),
    expected, found
FROM (
    SELECT *, CASE WHEN regexp_matches(figure, 'pages$|(^|:)page_|^counter_views|^about_versions')
        THEN split_part(name, ' ', 1) END AS id
    FROM wrong_sums
)
LEFT JOIN path_of ON page = id;

-- ClickHouse keeps the paths of rows that were taken back, so one too many is no difference.
INSERT INTO differences
SELECT site, if(found.path IS NULL, 'path_missing', 'path_wrong'), 'all', pages.path, NULL, NULL
FROM pages LEFT JOIN stored_paths AS found USING (site, page)
WHERE pages.path IS DISTINCT FROM found.path AND is_compared('all', 0)
GROUP BY ALL;
