"""Reads and changes the archive. Any number of processes may do so at once.

docs/archive.md numbers the same steps of a commit.
"""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Final, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from footfall_core.archive.catalog import (
    CATALOG,
    EVENTS,
    IMPORTS,
    RAW,
    READING,
    SPARES,
    SUMMARIES,
    VISITORS,
    Catalog,
    Entry,
    FileName,
)
from footfall_core.archive.file_index import (
    INDEXES,
    index_key,
    indexed_file,
    make_index,
    write_index,
)
from footfall_core.archive.imports import Import, ImportKind
from footfall_core.archive.schema import (
    COUNTED,
    HIT_FIELDS,
    SPARE,
    STORED,
    check_format,
    write_parquet,
)
from footfall_core.archive.snapshot import Snapshot
from footfall_core.archive.workspace import temporary_folder
from footfall_core.clients.bucket import (
    Bucket,
    BucketError,
    DamagedObjectError,
    MissingObjectError,
    UnsupportedError,
)
from footfall_core.clients.conflicts import retry_conflicts
from footfall_core.clients.transaction import ConflictError
from footfall_core.model.errors import FootfallError
from footfall_core.model.records import visitor_key
from footfall_core.model.times import DAY_MS, to_datetime

FILE_ROWS: Final = 1_000_000  # the approximate maximum for one file
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Staged:
    """A local Parquet file that is ready to be added by a commit."""

    path: Path
    rows: int
    epoch: int
    arrived_ms: int
    days: tuple[int, ...]
    spare: bool

    def entry(self, revision: int) -> Entry:
        imported = SPARES if self.spare else IMPORTS
        folder = f"{RAW}{to_datetime(self.arrived_ms).date()}/" if self.epoch else imported
        key = str(FileName(folder, revision, secrets.token_hex(4)))
        size, sha256 = self.path.stat().st_size, digest(self.path)
        return Entry(
            key, size, sha256, self.rows, self.epoch, self.arrived_ms, self.days, self.spare
        )


def stage(folder: Path, batches: Iterable[pa.RecordBatch]) -> list[Staged]:
    """Write rows of `STORED`, all of one epoch or import, as one file. No rows give no file."""
    path = folder / f"{secrets.token_hex(8)}.parquet"
    if not (rows := write_parquet(path, STORED, batches)):
        return []
    table = pq.ParquetFile(path).read(["ts", "life", "partition", "arrived"])
    days = tuple(sorted(pc.unique(pc.divide(table["ts"], DAY_MS)).to_pylist()))
    epoch, spare = table["life"][0].as_py(), table["partition"][0].as_py() == SPARE
    return [Staged(path, rows, epoch, pc.max(table["arrived"]).as_py(), days, spare)]


def stage_all(folder: Path, batches: Iterable[pa.RecordBatch]) -> list[Staged]:
    """As `stage`, in files of about `FILE_ROWS`."""
    remaining, files = iter(batches), []
    for first in remaining:
        files += stage(folder, _take_batches(FILE_ROWS, chain([first], remaining)))
    return files


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download_checked(
    bucket: Bucket, key: str, sha256: str, columns: pa.Schema, path: Path, advice: str
) -> None:
    """Fetch a Parquet file. If it is missing or damaged, the error ends with `advice`."""
    try:
        bucket.get_file(key, path)
    except MissingObjectError:
        raise DamagedObjectError(f"{bucket.url(key)} is missing. {advice}") from None
    if digest(path) != sha256:
        raise DamagedObjectError(f"{bucket.url(key)} is damaged. {advice}")
    check_format(path, bucket.url(key), columns)


class Archive:
    """Downloads the archive's files, and changes it through atomic commits of the catalog."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket

    def catalog(self) -> Catalog:
        return self._read()[0]

    def fetch(
        self,
        folder: Path,
        wanted: Callable[[Entry], bool] = lambda _: True,
        *,
        with_spares: bool = False,
        known: Catalog | None = None,
    ) -> Snapshot:
        """Download the wanted files of one revision, and verify their checksums.

        A later call with the same folder reuses the files that it also wants, and deletes the rest.
        The revision is the latest, or `known` if its wanted files can all still be had.
        """
        folder = folder / "archive"
        folder.mkdir(parents=True, exist_ok=True)

        def attempt() -> Snapshot:
            nonlocal known
            catalog, known = known or self.catalog(), None
            entries = [e for e in catalog.files if wanted(e) and (with_spares or not e.spare)]
            files = {e: folder / e.key.replace("/", "_") for e in entries}
            for path in set(folder.iterdir()).difference(files.values()):
                path.unlink()
            for entry, path in files.items():
                self._download(entry, path)
            return Snapshot(catalog, files)

        return retry_conflicts(attempt, self.bucket.url(CATALOG))

    def read_each(
        self, folder: Path, read: Callable[[Snapshot], _Result], wanted: Callable[[Entry], bool]
    ) -> tuple[Catalog, dict[Entry, _Result]]:
        """Return one revision, and what `read` gives for each wanted file, spares included.

        Only one file is on disk at a time. `read` may also get files that then leave the catalog.
        """
        results: dict[Entry, _Result] = {}

        def attempt() -> tuple[Catalog, dict[Entry, _Result]]:
            catalog = self.catalog()
            for entry in catalog.files:
                if entry in results or not wanted(entry):
                    continue
                path = folder / entry.key.replace("/", "_")
                self._download(entry, path)
                try:
                    results[entry] = read(Snapshot(catalog, {entry: path}))
                finally:
                    path.unlink()
            return catalog, {entry: results[entry] for entry in catalog.files if entry in results}

        return retry_conflicts(attempt, self.bucket.url(CATALOG))

    def commit(self, change: Callable[[Catalog], bool], files: Sequence[Staged] = ()) -> bool:
        """Add `files` and apply `change` to the catalog, all or nothing.

        `change` edits the next revision in place, or returns False if it no longer applies. It is
        called again each time another writer commits first.
        """
        sent: dict[Path, str] = {}  # the key that each file got in the last try
        return retry_conflicts(
            lambda: self._try_commit(change, files, sent), self.bucket.url(CATALOG)
        )

    def _try_commit(
        self, change: Callable[[Catalog], bool], files: Sequence[Staged], sent: dict[Path, str]
    ) -> bool:
        # 1. Read the catalog.
        catalog, etag = self._read()
        if etag is None:
            self._create()
            raise ConflictError  # start again, from whoever's catalog is there
        catalog.revision += 1
        if not change(catalog):
            return False
        # 2. Upload under new names. After a crash here the files are unlisted, and are swept.
        entries = [file.entry(catalog.revision) for file in files]
        for entry, file in zip(entries, files, strict=True):
            self._put(entry.key, file.path, sent.get(file.path))
            sent[file.path] = entry.key
            write_index(self.bucket, entry, make_index(entry, file.path))
        catalog.files += entries
        # 3. Swap the catalog, if it is still the one read. Files and offsets change together.
        try:
            if not self.bucket.swap_document(CATALOG, catalog, etag):
                raise ConflictError
        except UnsupportedError:  # no later revision will come, so no sweep would delete them
            self._delete(entries)
            raise
        return True

    def _put(self, key: str, path: Path, earlier: str | None) -> None:
        """Copy an earlier upload. One that is slower than the exporter would lose every try."""
        if earlier:
            with suppress(BucketError, MissingObjectError):  # it was swept, or the server cannot
                self.bucket.copy(earlier, key)
                return
        self.bucket.put_file(key, path)

    def replace(
        self, old: Sequence[Entry], new: Sequence[Staged], days: Sequence[int] = ()
    ) -> bool:
        """Replace files, or return False if one is already gone. `days` are those losing events."""

        def change(catalog: Catalog) -> bool:
            kept = [entry for entry in catalog.files if entry not in old]
            if len(kept) + len(old) != len(catalog.files):
                return False
            catalog.files = kept
            catalog.touch(tuple(days))
            return True

        if replaced := self.commit(change, new):
            self._delete(old)
        return replaced

    def _delete(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.bucket.delete(index_key(entry.key), entry.key)

    def sweep(self) -> None:
        """Delete unfinished uploads and files that no revision can list, and check the rest."""
        self._abort_uploads()
        indexed = {indexed_file(item.key) for item in self.bucket.list(INDEXES)}
        before, sizes, catalog = self.catalog(), self._sizes(), self.catalog()
        listed = catalog.keys
        unlisted = [name for key in sizes.keys() - listed if (name := FileName.parse(key))]
        if ahead := [name for name in unlisted if name.revision > catalog.revision + 1]:
            raise DamagedObjectError(
                f"{self.bucket.url(CATALOG)} is older than {ahead[0]}, and does not list it. "
                "Restore the catalog and the files from one backup."
            )
        self.bucket.delete(*(str(name) for name in unlisted if name.revision <= catalog.revision))
        for key in indexed - listed:
            if (name := FileName.parse(key)) and name.revision <= catalog.revision:
                self.bucket.delete(index_key(key))
        for entry in before.files:
            if entry.key in listed and sizes.get(entry.key) != entry.size:
                raise self._damaged(entry, "is damaged" if entry.key in sizes else "is missing")

    def add_import(
        self,
        seen: Catalog,
        batches: Iterable[pa.RecordBatch],
        spares: Iterable[pa.RecordBatch] = (),
        record: Import | None = None,
    ) -> int:
        """Store events, all or none, and return how many. Those of erased visitors are left out.

        A batch has `site`, `visitor` and the fields of `Hit`. `spares` are the events that were
        stored already, as of the catalog `seen`.
        """
        with temporary_folder() as folder:
            counted = stage_all(folder, _import_rows(seen, batches, COUNTED))
            files = counted + stage_all(folder, _import_rows(seen, spares, SPARE))

            def change(catalog: Catalog) -> bool:
                if (catalog.next_number, catalog.erased_until) != (
                    seen.next_number,
                    seen.erased_until,
                ):
                    return False
                catalog.add_import(record or Import(ImportKind.EVENTS), needs_rebuild=bool(counted))
                for file in counted:
                    catalog.touch(file.days)
                return True

            if files and not self.commit(change, files):
                raise FootfallError("Another import or an erasure came between. Import again.")
            return sum(file.rows for file in counted)

    def _abort_uploads(self) -> None:
        """Their parts cost money, and may hold erased events. A live writer starts again."""
        with suppress(BucketError):  # not every server can, and the rest of a sweep must still run
            for upload in self.bucket.uploads():
                if upload.key.startswith(
                    (RAW, IMPORTS, SPARES, SUMMARIES, VISITORS, EVENTS, READING)
                ):
                    self.bucket.abort(upload)

    def _read(self) -> tuple[Catalog, str | None]:
        catalog, etag = self.bucket.read_tagged(CATALOG, Catalog)
        if catalog is None and (key := next(filter(FileName.parse, self._sizes()), None)):
            catalog, etag = self.bucket.read_tagged(CATALOG, Catalog)
            if catalog is None:
                raise DamagedObjectError(
                    f"{self.bucket.url(CATALOG)} is missing, though the bucket holds {key}. "
                    "Restore it from a backup."
                )
        return catalog or Catalog(), etag

    def _create(self) -> None:
        """Create an empty catalog, and check that the server honours conditional writes."""
        empty = Catalog()
        if self.bucket.swap_document(CATALOG, empty, None) and self.bucket.swap_document(
            CATALOG, empty, '"another"'
        ):
            self.bucket.delete(CATALOG)
            raise FootfallError(
                "The server at s3.endpoint ignores If-Match on writes, which the archive needs."
            )

    def _sizes(self) -> dict[str, int]:
        folders = RAW, IMPORTS, SPARES, SUMMARIES, VISITORS
        found = (item for start in folders for item in self.bucket.list(start))
        return {item.key: item.size for item in found}

    def _download(self, entry: Entry, path: Path) -> None:
        """Raises `ConflictError` if the file was compacted or scrubbed meanwhile."""
        if path.exists():
            return
        part = path.with_suffix(".part")
        try:
            self.bucket.get_file(entry.key, part)
        except MissingObjectError:
            if entry in self.catalog().files:
                raise self._damaged(entry, "is missing") from None
            raise ConflictError from None
        if digest(part) != entry.sha256:
            raise self._damaged(entry, "is damaged")
        check_format(part, self.bucket.url(entry.key))
        part.rename(path)

    def _damaged(self, entry: Entry, fault: str) -> DamagedObjectError:
        return DamagedObjectError(
            f"{self.bucket.url(entry.key)} {fault}. It held {entry.rows:,} events. Restore it from "
            f"a backup, or run `footfall export --replace {entry.key}`."
        )


def _import_rows(
    seen: Catalog, batches: Iterable[pa.RecordBatch], kind: int
) -> Iterator[pa.RecordBatch]:
    until = seen.erased_until
    origin = {"life": 0, "partition": kind, "offset": seen.next_number, "arrived": 0}
    for batch in batches:
        keys = list(map(visitor_key, batch["site"].to_pylist(), batch["visitor"].to_pylist()))
        columns = {name: batch[name] for name in ("site", "visitor", *HIT_FIELDS)}
        columns |= {name: pa.repeat(value, len(keys)) for name, value in origin.items()}
        rows = pa.record_batch(columns | {"key": pa.array(keys, pa.binary())}).select(STORED.names)
        kept = [
            ts > until.get(key, 0) for key, ts in zip(keys, batch["ts"].to_pylist(), strict=True)
        ]
        yield rows.filter(pa.array(kept, pa.bool_()))


def _take_batches(rows: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Take batches until they add up to at least `rows`."""
    for batch in batches:
        yield batch
        if (rows := rows - batch.num_rows) <= 0:
            return
