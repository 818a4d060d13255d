"""Choosing the titles of many pages in one load."""

from footfall_core.model.times import DAY_MS
from footfall_core.warehouse.abouts import _PAGES_AT_ONCE
from tests.support.partition import NOON, Partition, event


def test_every_page_of_a_site_can_have_rival_titles_for_a_week(deploy):
    partition, pages = Partition(deploy()), range(_PAGES_AT_ONCE + 1)
    partition.commit(
        *(event(f"w{page}", NOON, f"/{page}", about="Before") for page in pages),
        *(
            event(f"v{page}-{day}", NOON + day * DAY_MS, f"/{page}", about="Now")
            for page in pages
            for day in range(7)
        ),
    )
    partition.loader.load()
    titles = "SELECT title, has_rivals, count() FROM abouts FINAL GROUP BY ALL"
    assert partition.database.rows(titles) == [["Now", 1, len(pages)]]
