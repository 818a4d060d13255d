-- Adds the versions of `about` in `rows` to `parts`, `votes` and `voters`, for abouts.sql.

CREATE OR REPLACE TEMP TABLE sent AS
SELECT site, page, about_id, day, count(*) AS times FROM rows WHERE about_id IS NOT NULL GROUP BY ALL;

INSERT INTO parts
SELECT site, 'about_versions', day, 0, concat_ws(' ', page, about_id, md5(about)), times
FROM sent JOIN about_ids USING (about_id);

-- Their visitors are counted at the end, when each page's last seven days are known.
INSERT INTO votes SELECT site, page, about_id, about, day, 0 FROM sent JOIN about_ids USING (about_id);

INSERT INTO voters
SELECT DISTINCT key, site, page, about_id, day FROM rows
WHERE about_id IS NOT NULL AND day >= getvariable('first_own_day');
