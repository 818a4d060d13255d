"""Creates the tables of one generation. docs/architecture.md says how they fit together.

A load is recorded in `journal`, and then inserted into `incoming`, which keeps nothing itself. Its
materialised views fill `events`, `paths`, `sums`, `page_sums`, `page_visitors` and
`about_versions`.
"""

from typing import Final

from footfall_core.clients.clickhouse import ClickHouse
from footfall_core.model.times import DAY_MS
from footfall_core.warehouse.schema import (
    ABOUT_COLUMNS,
    ALL_PERIODS,
    CLOSED_TYPE,
    COLUMNS,
    COUNTED_PAGE,
    EVENT_COLUMNS,
    HAS_ABOUT,
    IS_VIEW,
    LOADS_A_PARTITION,
    PERIODS_OF_FIGURE,
    ROWS_TYPE,
    STEP,
    Period,
    declared,
    first_day,
)
from footfall_core.warehouse.sums import select_sums

# The last two make merging cheaper: new parts wait until there are about ten, so that a row is
# merged fewer times, and only a large merge goes column by column to save memory.
_SETTINGS: Final = """SETTINGS
    non_replicated_deduplication_window = 1000, remove_empty_parts = 0,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1, finished_mutations_to_keep = 1, auto_statistics_types = '',
    merge_selector_base = 10, vertical_merge_algorithm_min_rows_to_activate = 2000000
"""
_BY_YEAR: Final = "PARTITION BY intDiv(day, 366)"


def _stored(name: str, kind: str) -> str:
    if name == "props":  # too many values for a dictionary
        return f"{name} {kind}"
    if kind == "String":
        return f"{name} LowCardinality(String)"
    if kind in ("Int64", "Int32", "UInt32"):
        return f"{name} {kind} CODEC(T64, LZ4)"
    if name == "visitor":  # a hash, which does not compress
        return f"{name} {kind} CODEC(NONE)"
    return f"{name} {kind}"


_STATEMENTS: Final = (
    # One row for each block of a load. Load 0 is empty, and marks the start.
    f"""CREATE TABLE journal (
        load UInt64, position UInt32, block UInt64, sign Int8,
        rows {ROWS_TYPE}, closed {CLOSED_TYPE}
    ) ENGINE = MergeTree PARTITION BY intDiv(load, {LOADS_A_PARTITION}) ORDER BY load
    {_SETTINGS}, max_bytes_to_merge_at_max_space_in_pool = 65536,
    min_bytes_for_wide_part = 1000000000""",
    "INSERT INTO journal (load) SELECT 0",
    """CREATE TABLE closed_visitors (visitor FixedString(12), summary String)
    ENGINE = EmbeddedRocksDB PRIMARY KEY visitor""",
    f"CREATE TABLE incoming ({declared(COLUMNS)}) ENGINE = Null",
    # A filter on one country reads about a sixteenth of the others' rows. With the country itself
    # in the key, a filter on one page would have to read a block for every country.
    f"""CREATE TABLE events ({", ".join(_stored(*column) for column in EVENT_COLUMNS.items())})
    ENGINE = MergeTree PARTITION BY intDiv(day, 32)
    ORDER BY (site, kind, day, {STEP}, cityHash64(country) % 16, page)
    {_SETTINGS}, index_granularity = 1024, min_compress_block_size = 8192""",
    f"""CREATE MATERIALIZED VIEW to_events TO events AS
    SELECT {", ".join(EVENT_COLUMNS)} FROM incoming""",
    f"""CREATE TABLE paths (site LowCardinality(String), page UInt64, path String)
    ENGINE = ReplacingMergeTree ORDER BY (site, page) {_SETTINGS}, index_granularity = 256""",
    """CREATE MATERIALIZED VIEW to_paths TO paths AS
    SELECT site, page, any(path) AS path FROM incoming WHERE sign > 0 GROUP BY site, page""",
    f"""CREATE TABLE sums (
        site LowCardinality(String), figure LowCardinality(String), period UInt8, day Int32,
        name String, value Int64
    ) ENGINE = SummingMergeTree {_BY_YEAR} ORDER BY (site, period, figure, day, name)
    {_SETTINGS}""",
    f"""CREATE MATERIALIZED VIEW to_sums TO sums AS
    SELECT site, figure, period, {first_day("of_day")} AS day, name, value
    FROM ({select_sums("incoming")})
    ARRAY JOIN {PERIODS_OF_FIGURE} AS period""",
    # Kept apart from `sums` and `page_sums`, which page counters and erasures work on.
    "CREATE TABLE summary_sums AS sums",
    # A day's views are split by UTC day, which page counters go by. A month's `utc_day` is 0.
    f"""CREATE TABLE page_sums (
        site LowCardinality(String), period UInt8, day Int32, page UInt64, utc_day Int32,
        views Int64
    ) ENGINE = SummingMergeTree {_BY_YEAR} ORDER BY (site, period, day, page, utc_day)
    {_SETTINGS}""",
    f"""CREATE MATERIALIZED VIEW to_page_sums TO page_sums AS
    SELECT site, period, {first_day("of_day")} AS day, counted AS page,
        if(period = {Period.DAY:d}, of_utc_day, 0) AS utc_day, views
    FROM (
        SELECT site, day AS of_day, {COUNTED_PAGE} AS counted, intDiv(ts, {DAY_MS}) AS of_utc_day,
            sum(sign) AS views
        FROM incoming WHERE {IS_VIEW} GROUP BY ALL HAVING views != 0
    ) ARRAY JOIN {ALL_PERIODS} AS period""",
    # An estimate cannot take a visitor back, so `footfall erase` makes those of their pages again.
    f"""CREATE TABLE page_visitors (
        site LowCardinality(String), period UInt8, day Int32, page UInt64,
        visitors AggregateFunction(uniqCombined(14), FixedString(12))
    ) ENGINE = AggregatingMergeTree {_BY_YEAR} ORDER BY (site, period, page, day)
    {_SETTINGS}, index_granularity = 256""",
    f"""CREATE MATERIALIZED VIEW to_page_visitors TO page_visitors AS
    SELECT site, period, {first_day("of_day")} AS day, counted AS page, visitors
    FROM (
        SELECT site, day AS of_day, {COUNTED_PAGE} AS counted,
            uniqCombinedState(14)(visitor) AS visitors
        FROM incoming WHERE {IS_VIEW} AND sign > 0 GROUP BY ALL
    ) ARRAY JOIN {ALL_PERIODS} AS period""",
    # See `abouts`.
    f"""CREATE TABLE about_versions (
        site LowCardinality(String), page UInt64, day Int32, about_id UInt64, sent Int64,
        about String
    ) ENGINE = SummingMergeTree ORDER BY (site, page, day, about_id)
    {_SETTINGS}, index_granularity = 256""",
    f"""CREATE MATERIALIZED VIEW to_about_versions TO about_versions AS
    SELECT site, page, day, about_id, sum(sign) AS sent, max(about) AS about
    FROM incoming WHERE {HAS_ABOUT} GROUP BY site, page, day, about_id""",
    f"""CREATE TABLE abouts ({declared(ABOUT_COLUMNS)})
    ENGINE = ReplacingMergeTree(load) ORDER BY (site, page) {_SETTINGS}, index_granularity = 256""",
    # What the reconciler has merged into page counters. See `page_counters.counter_table`.
    f"""CREATE TABLE counter_parts (
        site LowCardinality(String), version UInt64, kind UInt8, day Int32, page UInt64,
        figure Int64, views Int64, through Int32, path String, details String,
        INDEX by_version version TYPE minmax
    ) ENGINE = ReplacingMergeTree(version) ORDER BY (site, kind, day, page) {_SETTINGS}""",
)


def create_tables(database: ClickHouse) -> None:
    for statement in _STATEMENTS:
        database.execute(statement)
