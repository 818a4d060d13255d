-- Chooses each page's version of `about` from `votes`, and compares it with `stored_abouts`.

CREATE OR REPLACE TEMP TABLE standing AS
SELECT site, page, about
FROM (
    SELECT site, page, any_value(about) AS about, sum(visitors) AS visitors
    FROM votes GROUP BY site, page, about_id
)
QUALIFY row_number() OVER (PARTITION BY site, page ORDER BY visitors DESC, about) = 1;

INSERT INTO differences
SELECT site, 'about', 'all', json_array(field, coalesce(path, '#' || id), expected, found), NULL, NULL
FROM (
    SELECT site, page::TEXT AS id,
        unnest(['title', 'authors', 'section', 'date']) AS field,
        unnest([split_part(coalesce(about, ''), chr(10), line) FOR line IN [1, 2, 3, 4]]) AS expected,
        coalesce(unnest([title, array_to_string(authors, chr(9)), section, published]), '') AS found
    FROM standing FULL JOIN stored_abouts USING (site, page)
)
LEFT JOIN path_of ON path_of.page = id
WHERE expected <> found;
