"""Reads the files of earlier imports one at a time, so that the disk holds no more than that."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from footfall_core.archive.catalog import Catalog, Entry
from footfall_core.archive.day_reader import ArchiveChangedError
from footfall_core.archive.store import Archive
from footfall_jobs.scratch import Scratch


def imported_on(catalog: Catalog, days: Container[int] | None) -> list[Entry]:
    """The files of imported rows, spares included, that have any of these days, or all."""
    imported = (entry for entry in catalog.files if not entry.epoch)
    return [e for e in imported if days is None or any(day in days for day in e.days)]


def each_file(
    archive: Archive,
    catalog: Catalog,
    work: Scratch,
    entries: Iterable[Entry],
    *,
    days: range | None = None,
    with_erased: bool = False,
) -> Iterator[tuple[Entry, Path]]:
    """Make each in turn the view `file`. The options are those of `Snapshot.create_view`.

    Unlike `Archive.read_each`, it keeps the given order, and fails if a file has left `catalog`.
    Callers gather rows of several files in one table, where a replacement would double them.
    """
    for entry in entries:
        found = archive.fetch(work.folder, entry.__eq__, with_spares=True, known=catalog)
        if found.catalog is not catalog:
            raise ArchiveChangedError
        found.create_view(work.db, "file", days=days, with_erased=with_erased)
        yield entry, found.files[entry]
