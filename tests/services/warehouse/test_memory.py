"""What the warehouse can do under the smallest memory limit."""

from types import SimpleNamespace

import pytest

from footfall_core.state.outbox import read_loaded
from footfall_core.warehouse.loader import MAX_LOAD_BYTES
from tests.services.warehouse.test_server import started
from tests.support.partition import Partition, event


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory):
    with started(tmp_path_factory.mktemp("memory") / "folder") as child, child.client() as client:
        yield client


def test_a_query_can_use_two_cores(clickhouse):
    explain = "EXPLAIN PIPELINE SELECT sum(number) FROM numbers_mt(1e9)"
    assert any(step.endswith(" 2") for (step,) in clickhouse.rows(explain, max_threads=2))


def test_the_largest_load_fits_though_every_row_is_short_and_has_its_own_page(deploy, clickhouse):
    stack = deploy(limits={"paths": 1_000_000})
    partition = Partition(
        SimpleNamespace(redis=stack.redis, settings=stack.settings, clickhouse=clickhouse)
    )
    views = MAX_LOAD_BYTES // 116
    partition.commit(*(event(f"v{n}", path=f"/{n}") for n in range(views)))
    assert 0.95 * MAX_LOAD_BYTES < partition.committer.outbox_bytes() <= MAX_LOAD_BYTES
    assert partition.table("views") == {"": views}
    assert read_loaded(stack.redis, partition.keys).load == 1
