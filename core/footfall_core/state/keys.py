"""The name and meaning of every Redis key.

`<prefix>:generation` names the generation being served, and `<prefix>:lock` the rebuild or erasure
that is running. All others are under `<prefix>:<generation>:`, so a rebuild can fill a new one
beside the old.

A day is a day number (see `times`) in the site's time zone, unless it says UTC.
"""

import secrets
from dataclasses import dataclass
from typing import Final

from footfall_core.model.times import to_date

ANY_GENERATION: Final = "g" + "[0-9a-f]" * 6  # as a glob, and as a regular expression
NO_GENERATION: Final = "none"  # a placeholder while none is served; its only key is `halted`
LIVE_MINUTES: Final = 30
READING_MINUTES: Final = 5


def day_period(day: int) -> str:
    return to_date(day).isoformat()


def page_field(page: int) -> bytes:
    """How a `pages.page_id` is written in Redis, so that a page's cost is not its path's length."""
    return page.to_bytes(8)


def new_generation_name() -> str:
    return "g" + secrets.token_hex(3)


def generation_of(key: bytes) -> str:
    """The name of the generation that a key is under."""
    return key.split(b":", 2)[1].decode()


def generation_pointer(prefix: str) -> str:
    return f"{prefix}:generation"


def lock_key(prefix: str) -> str:
    return f"{prefix}:lock"


def directory_key(prefix: str) -> str:
    """Hash: a copy of the bucket's directory, and its age. See `directory.redis_copy`."""
    return f"{prefix}:directory"


def session_key(prefix: str, cookie_hash: str) -> str:
    """String: the JSON of `sessions.Session`. It expires."""
    return f"{prefix}:session:{cookie_hash}"


def sign_ins_key(prefix: str, source_hash: str) -> str:
    """String: the failed sign-ins from an address, or for an account. It expires."""
    return f"{prefix}:sign-ins:{source_hash}"


def warehouse_key(prefix: str) -> str:
    """String: the JSON of `registration.Registration`, by which the warehouse is found."""
    return f"{prefix}:warehouse"


def warehouse_lease_key(prefix: str) -> str:
    """Exists while the warehouse keeps renewing it, so not in a copy of this Redis."""
    return f"{prefix}:warehouse:lease"


def refusals_key(prefix: str, host: str, hour: int) -> str:
    """Hash: why a site's beacons were refused in one Unix hour. See `refusals`."""
    return f"{prefix}:refusals:{host}:{hour}"


def heartbeat_key(prefix: str) -> str:
    """String: renewed by each collector while it is ready. See `heartbeat`."""
    return f"{prefix}:collecting"


def replication_key(prefix: str) -> str:
    """String: written before a wait for Redis's replicas. It expires within a second."""
    return f"{prefix}:replication"


def doctor_key(prefix: str) -> str:
    """String: written by `footfall doctor` to test write access. It expires at once."""
    return f"{prefix}:doctor"


def roll_call_channel(prefix: str, database: int) -> str:
    """Not a key, but the channel of `roll_call`. All of a Redis's databases share its channels."""
    return f"{prefix}:roll_call:{database}"


@dataclass(frozen=True)
class Keys:
    """The keys of one generation."""

    prefix: str
    generation: str

    @property
    def root(self) -> str:
        return f"{self.prefix}:{self.generation}:"

    @property
    def info(self) -> str:
        """String: the JSON of `generations.GenerationInfo`."""
        return self.root + "basis"

    @property
    def rules(self) -> str:
        """String: the JSON of `site_rules.Rulebook`. It never changes."""
        return self.root + "rules"

    @property
    def paused(self) -> str:
        """String: a rebuild's lock token. Counting is paused while the lock holds that token."""
        return self.root + "paused"

    @property
    def timezones(self) -> str:
        """Hash: for each site with events, the time zone that its days were counted in."""
        return self.root + "timezones"

    @property
    def as_of(self) -> str:
        """Sorted set: for each partition, the arrival time up to which everything is counted."""
        return self.root + "as_of"

    @property
    def uncounted(self) -> str:
        """Hash: by reason, how many records were set aside. See `batch.SetAside`."""
        return self.root + "uncounted"

    @property
    def undecodable_lately(self) -> str:
        """Exists for a while after the rollup has met a record that is not footfall's."""
        return self.root + "undecodable_lately"

    @property
    def halted(self) -> str:
        """String: why the rollup has halted, if it has."""
        return self.root + "halted"

    @property
    def erasures_done(self) -> str:
        """Set: the erasures whose events were subtracted from the figures, or never counted."""
        return self.root + "erasures_done"

    @property
    def imports(self) -> str:
        """Integer: how many of the archive's imports are in the figures."""
        return self.root + "imports"

    @property
    def summary_days(self) -> str:
        """Hash: for each site that has any, a JSON list of `SummaryDays`."""
        return self.root + "summary_days"

    @property
    def archive_gaps(self) -> str:
        """Integer: how many gaps the archive had at the rebuild that made the generation."""
        return self.root + "archive_gaps"

    @property
    def checkpoint(self) -> str:
        """Hash: the `owner` of a rebuild that is under way, and the `state` to resume it from."""
        return self.root + "checkpoint"

    @property
    def rebuilt_at(self) -> str:
        """Integer: when a rebuild filled this generation. Used until `as_of` passes it."""
        return self.root + "edge:restored"

    @property
    def counters_held(self) -> str:
        """Exists while a rebuild is about to replace this generation. It blocks reconcilers."""
        return self.root + "edge:held"

    @property
    def outbox(self) -> str:
        """List: blocks of rows that wait to be loaded into ClickHouse. See `outbox`."""
        return self.root + "outbox"

    @property
    def outbox_bytes(self) -> str:
        """Integer: the size of the rows in `outbox`, before compression."""
        return self.root + "outbox_bytes"

    @property
    def loaded(self) -> str:
        """String: the JSON of `outbox.Loaded`, which is how far the figures in ClickHouse reach."""
        return self.root + "loaded"

    @property
    def next_load(self) -> str:
        """Exists during a load and for a moment after it. See `committing.load_turns`."""
        return self.root + "next_load"

    @property
    def loads_held(self) -> str:
        """Exists while `footfall verify` reads the latest days. Loads wait, until it expires."""
        return self.root + "loads_held"

    @property
    def name_sets(self) -> str:
        """Sorted set: the key of each `SiteKeys.names`, by its day."""
        return self.root + "name_sets"

    def flooded(self, partition: int) -> str:
        """Hash: visitor key to the time after which their UTC day takes no more events."""
        return f"{self.root}flooded:{partition}"

    def progress(self, partition: int) -> str:
        """String: the JSON of `progress.Progress`. Every commit watches and rewrites it."""
        return f"{self.root}progress:{partition}"

    def visitors(self, partition: int) -> str:
        """Hash: `records.visitor_key` to the packed `History` of a visitor who is not closed."""
        return f"{self.root}visitors:{partition}"

    def open_tails(self, partition: int, hour: int) -> str:
        """List: visitors to trim once this Unix hour has closed. See `open_tails`."""
        return f"{self.root}open:{partition}:{hour}"

    def site(self, host: str) -> "SiteKeys":
        return SiteKeys(f"{self.root}site:{host}:")


@dataclass(frozen=True)
class SiteKeys:
    """The keys of one site within a generation."""

    root: str

    @property
    def views(self) -> str:
        """Hash: `page_field` to the page's counted views. See `page_counters.formula`."""
        return self.root + "views"

    @property
    def format_1_views(self) -> str:
        """Sorted set: `views` as format 1 had it, by path. See `page_counters.format_1`."""
        return self.root + "pages:all"

    def names(self, table: str, day: int) -> str:
        """Set: hashes of the names that a day's table has taken. See `committing.name_limits`."""
        return f"{self.root}names:{table}:{day_period(day)}"

    def live_pages(self, minute: int) -> str:
        """Sorted set: views by path in one Unix minute. Expires after `LIVE_MINUTES`."""
        return f"{self.root}live:pages:{minute}"

    def live_views(self, minute: int) -> str:
        """Integer: views in one Unix minute. Expires likewise."""
        return f"{self.root}live:views:{minute}"

    @property
    def live_visitors(self) -> str:
        """Hash: a Unix second to the visitors whose latest view was then. Read only recent ones."""
        return self.root + "live:seconds"

    @property
    def settled(self) -> str:
        """Hash: `page_field` to "<figure> <views>". See `page_counters.formula`."""
        return self.root + "settled"

    @property
    def floors(self) -> str:
        """Hash: `page_field` to its counter's minimum value. See `page_counters.formula`."""
        return self.root + "floors"

    @property
    def ruled_pages(self) -> str:
        """Set: during a rebuild, the `page_field` of pages that new rules touch."""
        return self.root + "ruled_pages"

    @property
    def settled_version(self) -> str:
        """Integer: the version of ClickHouse's `counter_parts` that `settled` has caught up to."""
        return self.root + "edge:version"

    @property
    def edge_revision(self) -> str:
        """String: random. Each commit of a `page_counters.writer` watches and replaces it."""
        return self.root + "edge:revision"
