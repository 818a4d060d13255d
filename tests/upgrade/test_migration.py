"""Rollups that are run by hand migrate a release's Redis, while the collector goes on."""

import json
import tarfile
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from footfall.local.children import ProcessGroup, answers_ok
from footfall.local.ports import Ports
from footfall.local.servers import LocalServers, kafka_table, redis_table, s3_table
from footfall_core.model.times import MINUTE_MS, now_ms
from footfall_core.state.generations import STATE_FORMAT
from footfall_jobs.rebuild import migrate
from footfall_jobs.rebuild.lock import locked
from footfall_jobs.rebuild.sources import HistoryAtRiskError
from tests.core.archive.killed import run_killed
from tests.core.archive.support import (
    SITE,
    count_live,
    counter,
    generations,
    page_views,
    pass_retention,
    redis_keys,
    served,
    view,
)
from tests.support.figures import served_stats
from tests.support.servers import Servers, programs, start_all
from tests.support.waiting import eventually

RELEASE = Path(__file__).parent / "releases" / "7778e6f"
BLOG = "blog.example"


@pytest.fixture
def release(deploy, servers, tmp_path):
    """A deployment on servers of its own, which hold the release's data."""
    with tarfile.open(RELEASE / "data.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    stored = tomllib.loads((tmp_path / "footfall.toml").read_text())
    password = stored["s3"]["secret_key"]
    with ExitStack() as stack:
        ports = stack.enter_context(closing(Ports()))
        local = LocalServers(tmp_path, programs(), stack.enter_context(closing(ProcessGroup())))
        kafka, controller, redis, minio = (ports.take() for _ in range(4))
        children = [
            local.kafka(kafka, controller),
            local.redis(redis, password),
            local.minio(minio, password),
        ]
        start_all(children, stack)
        tables = {
            "kafka": kafka_table(kafka),
            "redis": redis_table(redis, password),
            "s3": s3_table(minio, password),
        }
        yield deploy(
            Servers(servers.tables | tables),
            kafka={"topic": None, "retention": stored["kafka"]["retention"]},
            redis={"prefix": None},
            s3={"bucket": None},
            clickhouse={"url": None, "password": None, "dir": tmp_path / "warehouse"},
            **{name: stored[name] for name in ("max_lateness", "sites")},
        )


def recorded(start):
    replies = json.loads((RELEASE / "replies.json").read_text())
    return next(reply["body"] for question, reply in replies.items() if question.startswith(start))


def test_a_killed_migration_harms_nothing_and_two_rollups_then_do_it_once(release):
    stack, pages = release, recorded(f"collector GET /api/count?site={BLOG}")["pages"]
    final = {page["path"]: page["count"] for page in pages}

    def counts():
        return {page["path"]: page["count"] for page in stack.count(*final)}

    stack.start_all("warehouse", "collector")
    old, shown = served(stack), counts()
    # The release's rollup had left a view of each of these uncounted.
    assert shown == final | {path: final[path] - 1 for path in ("/pricing", "/waiting")}
    with pytest.raises(HistoryAtRiskError, match=r"imports, erasures or edge figures.*\[s3\]"):
        migrate(stack.settings.model_copy(update={"s3": None}), print)
    for target, when in [
        ("footfall_core.committing.committer:Committer.commit", "after"),
        ("footfall_jobs.rebuild.catching_up:switch", "before"),
    ]:
        run_killed(stack, target, "rollup", when=when)
        stack.redis.delete("footfall:lock")  # as its lease would
        stack.track([{"url": f"https://{BLOG}/new", "visitor": when}])
        assert (served(stack), counts()) == (old, shown)

    with locked(stack.redis, "footfall", "rebuild"):
        rollups = [stack.start("rollup", wait=False) for _ in range(2)]
        eventually(lambda: all("Waiting for it" in rollup.log for rollup in rollups), 120)
        for rollup in rollups:
            assert answers_ok(f"{rollup.url}/healthz")
            assert not answers_ok(f"{rollup.url}/readyz")

    def are_ready():
        if any(not shown[path] <= count <= final[path] for path, count in counts().items()):
            pytest.fail(f"The counters have changed to {counts()}")
        return all(answers_ok(f"{rollup.url}/readyz") for rollup in rollups)

    eventually(are_ready, 180)
    assert sum("Rebuilt the figures" in rollup.log for rollup in rollups) == 1
    assert served(stack).info.format == STATE_FORMAT
    assert generations(stack) == {served(stack).keys.generation}
    stack.settle()
    views = recorded(f"stats GET /api/stats?site={BLOG}")["totals"]["views"]
    assert served_stats(stack)["totals"]["views"] == views + 2
    assert counts() == final


def as_format_1(stack, views):
    """Make the served generation look like the release's, with these page counters."""
    keys = served(stack).keys
    stack.redis.set(keys.info, json.dumps(json.loads(stack.redis.get(keys.info)) | {"format": 1}))
    stack.redis.zadd(keys.site(SITE).format_1_views, views)


def test_with_no_bucket_the_topic_is_the_whole_history(deploy):
    stack, ts = deploy(kafka={"partitions": 2}, s3=None), now_ms() - MINUTE_MS
    stack.produce([view("a", ts), view("b", ts), view("b", ts + 1, "/b")])
    count_live(stack)
    as_format_1(stack, {"/a": 2, "/b": 7})
    rollup = stack.start("rollup")
    assert "Replaying 3 events from the topic." in rollup.log
    assert page_views(stack) == {"/a": 2, "/b": 1}
    assert (counter(stack, "/a"), counter(stack, "/b")) == (2, 7)


@pytest.mark.parametrize("settings", [{}, {"s3": None}], ids=["with a bucket", "with none"])
def test_history_that_only_the_old_figures_have_stops_it(deploy, settings):
    stack = deploy(kafka={"partitions": 1}, **settings)
    stack.produce([view("a", now_ms())])
    count_live(stack)
    as_format_1(stack, {"/a": 1})
    pass_retention(stack)
    keys, before = served(stack).keys, {key: stack.redis.dump(key) for key in redis_keys(stack)}
    rollup = stack.start("rollup", wait=False)
    assert rollup.wait(120) == 1
    assert "may be the only trace of that history" in rollup.log.splitlines()[-1]
    assert b"only trace" in stack.redis.getdel(keys.halted)
    assert {key: stack.redis.dump(key) for key in redis_keys(stack)} == before
    assert generations(stack) == {keys.generation}
