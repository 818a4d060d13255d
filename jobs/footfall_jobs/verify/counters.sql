-- Compares page counters with `counter_sums`, which is what their parts add up to, into
-- `wrong_counters`. A page's counter is that figure, plus the views that it does not stand for.

CREATE OR REPLACE TEMP TABLE wrong_counters AS
WITH
-- Redis has each page's sum too, unless a run stopped after it had written to ClickHouse.
in_redis AS (
    SELECT site, page, sums.figure, sums.views,
        settled.figure AS found_figure, settled.views AS found_views
    FROM counter_sums AS sums FULL JOIN settled USING (site, page)
    ANTI JOIN (FROM totals WHERE NOT is_settled) USING (site, page)
),
-- The most that the rollup can have shown: every view that was sent, even if it is a repeat now.
ceilings AS (
    SELECT floors.*,
        coalesce(figure, 0) + greatest(0, coalesce(times, 0) - coalesce(views, 0)) AS ceiling
    FROM floors LEFT JOIN counter_sums USING (site, page) LEFT JOIN sent_views USING (site, page)
)
SELECT site, kind, period, coalesce(edge_paths.path, path_of.path, '#' || own.page), expected, found
FROM (
    FROM wrong_parts
    UNION ALL
    SELECT site, 'total', 'all', page, coalesce(sums.figure, 0), coalesce(totals.figure, 0)
    FROM counter_sums AS sums FULL JOIN totals USING (site, page)
    UNION ALL
    SELECT site, 'total_views', 'all', page, coalesce(sums.views, 0), coalesce(totals.views, 0)
    FROM counter_sums AS sums FULL JOIN totals USING (site, page)
    UNION ALL
    SELECT site, 'settled', 'all', page, coalesce(figure, 0), coalesce(found_figure, 0)
    FROM in_redis
    UNION ALL
    SELECT site, 'settled_views', 'all', page, coalesce(views, 0), coalesce(found_views, 0)
    FROM in_redis
    UNION ALL
    SELECT site, 'floor', 'all', page, stored, held FROM ceilings
    WHERE shown < stored OR held > greatest(stored, ceiling)
) AS own
LEFT JOIN edge_paths USING (site, page)
LEFT JOIN path_of ON path_of.page = own.page::TEXT
WHERE expected <> found;
