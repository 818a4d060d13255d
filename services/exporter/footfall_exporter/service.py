"""Runs the exporter's jobs on their schedule, each in a thread, until a signal."""

import gc
import logging
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Event, Thread
from time import sleep
from typing import Final

from footfall_core.archive.catalog import Catalog
from footfall_core.archive.compaction import merge_files
from footfall_core.archive.copying import copy_topic
from footfall_core.archive.daily_export import DAYS_A_RUN, write_days
from footfall_core.archive.store import Archive
from footfall_core.archive.workspace import remove_temporary_folders
from footfall_core.clients.bucket import Bucket, DamagedObjectError
from footfall_core.clients.kafka import use_plain_records
from footfall_core.directory.reading import with_all_sites
from footfall_core.model.errors import FootfallError
from footfall_core.model.times import (
    DAY_MS,
    MINUTE_MS,
    SECOND_MS,
    is_due,
    next_daily_ms,
    now_ms,
    to_date,
)
from footfall_core.runtime.logging import set_up_logging
from footfall_core.runtime.probes import serve_probes
from footfall_core.settings import Settings
from footfall_exporter import metrics
from footfall_exporter.expiry import NightlyExpiry
from footfall_exporter.lag import publish_lag

log = logging.getLogger(__name__)

EXPORT_AT_MS: Final = 15 * MINUTE_MS  # past midnight UTC
RETRY_MS: Final = 5 * MINUTE_MS  # after an export that failed, or left days for later
_COPY_RETRY_MS: Final = 5 * SECOND_MS
_COMPACT_EVERY_MS: Final = 10 * MINUTE_MS
_NICENESS: Final = 5  # on a shared machine, beacons come before copies and exports


class Exporter:
    """Schedules the copy, merge and export jobs. Each method is given the current time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kafka = settings.need_kafka()
        self._archive = Archive(Bucket(settings.need_s3()))
        self._catalog = Catalog()
        self._gaps_logged = 0
        self._errors: dict[str, str] = {}
        self._copied_ms = 0  # start time of the last successful copy
        self._copy_at = self._compact_at = self._export_at = 0
        for job in ("copy", "merge", "export"):
            metrics.FAILURES.labels(job)

    def problem(self) -> str | None:
        return self._errors.get("copy") or (None if self._copied_ms else "starting")

    def copy_if_due(self, at_ms: int) -> None:
        every_ms = self._settings.exporter.copy_every
        if not is_due(self._copy_at, at_ms, every_ms):
            return
        if self._attempt("copy", self._copy):
            self._copied_ms = at_ms
            metrics.LAST_COPY.set(at_ms / 1000)
        else:
            every_ms = min(every_ms, _COPY_RETRY_MS)
        self._copy_at = at_ms + every_ms

    def measure(self, at_ms: int) -> None:
        with suppress(FootfallError):  # the copy reports an outage
            self._catalog = self._archive.catalog()
        with suppress(FootfallError):
            publish_lag(self._kafka, self._catalog, at_ms)

    def export_if_due(self, at_ms: int) -> None:
        """Merge and export if due. An export waits for a fresh copy, so yesterday is complete."""
        if not self._copied_ms:
            return
        if is_due(self._compact_at, at_ms, _COMPACT_EVERY_MS):
            self._attempt("merge", lambda: self._compact(at_ms))
            self._compact_at = at_ms + _COMPACT_EVERY_MS
        if not is_due(self._export_at, at_ms, DAY_MS):
            return
        self._export_at = min(self._export_at, at_ms)
        if self._copied_ms >= self._export_at:
            self._export_at = at_ms + RETRY_MS
            self._attempt("export", lambda: self._export(at_ms))
        elif "copy" not in self._errors:
            self._copy_at = min(self._copy_at, self._export_at)

    def _copy(self) -> None:
        copied = copy_topic(self._settings, self._archive)
        metrics.RECORDS.inc(copied.records)
        self._catalog = self._archive.catalog()
        for gap in self._catalog.gaps[self._gaps_logged :]:
            log.error("%s", gap)
        self._gaps_logged = len(self._catalog.gaps)

    def _compact(self, at_ms: int) -> None:
        try:
            merge_files(self._archive, at_ms)
        finally:
            self._archive.sweep()

    def _export(self, at_ms: int) -> None:
        written = write_days(self._archive, at_ms, with_all_sites(self._settings).rulebook())
        for day, events in written.days.items():
            log.info("Wrote %s, with %d counted events", to_date(day), events)
        metrics.DAYS_WRITTEN.inc(len(written.days))
        metrics.STALE_DAYS.set(written.left)
        if written.damage:
            raise DamagedObjectError(" ".join(written.damage))
        metrics.LAST_EXPORT.set(at_ms / 1000)
        if len(written.days) < DAYS_A_RUN:
            self._export_at = next_daily_ms(at_ms, EXPORT_AT_MS)

    def _attempt(self, job: str, work: Callable[[], None]) -> bool:
        """Run a job, and return whether it worked. Logs only new errors, and recovery."""
        try:
            work()
        except FootfallError as error:
            metrics.FAILURES.labels(job).inc()
            if self._errors.get(job) != str(error):
                log.error("The %s failed, and will be tried again. %s", job, error)
            self._errors[job] = str(error)
            return False
        if self._errors.pop(job, None):
            log.info("The %s works again", job)
        return True


def run(settings: Settings, port: int, expire_command: Sequence[str]) -> None:
    """A signal ends the process at once: every job is safe to kill."""
    exporter, stop, crashed = Exporter(settings), Event(), Event()
    set_up_logging("exporter", settings)
    os.nice(_NICENESS)
    # A copy creates many short-lived objects and no cycles, so run the garbage collector rarely.
    gc.freeze()
    gc.set_threshold(50_000)
    use_plain_records()

    def repeat(job: Callable[[int], None], pause_s: float) -> None:
        try:
            while True:
                job(now_ms())
                sleep(pause_s)
        except BaseException:
            log.exception("A job has crashed")
            crashed.set()
            stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    measure_every_s = min(15, max(1, settings.exporter.copy_every / 1000))
    with serve_probes(settings.exporter.host, port, exporter.problem):
        for job, pause_s in (
            (exporter.copy_if_due, 0.2),
            (exporter.export_if_due, 0.2),
            (NightlyExpiry(expire_command, now_ms()).run_if_due, 5),
            (exporter.measure, measure_every_s),
        ):
            Thread(target=repeat, args=(job, pause_s), daemon=True).start()
        stop.wait()
    remove_temporary_folders()
    os._exit(crashed.is_set())  # a normal exit tears down DuckDB under the running threads
