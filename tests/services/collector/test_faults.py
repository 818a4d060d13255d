"""Kafka and Redis go away, and the collector is stopped. The tests break servers of their own."""

import signal
from collections import Counter
from contextlib import ExitStack

import psutil
import pytest

from footfall_collector.limits import MAX_BATCH, MAX_PENDING_BYTES
from footfall_core.state.heartbeat import seconds_since_beat
from tests.services.collector.support import (
    VIEW,
    connect,
    events,
    metric,
    post,
    raw_beacon,
    read_reply,
)
from tests.support.waiting import eventually


@pytest.fixture
def made(deploy, module_own_servers):
    yield deploy(module_own_servers)
    module_own_servers.kafka.resume()


def readiness(made, collector):
    return made.http.get(collector.url + "/readyz").status_code


def test_a_stalled_kafka_means_503_in_bounded_memory(made, module_own_servers):
    collector = made.start("collector")
    process = psutil.Process(collector.pid)
    before = process.memory_info().rss
    flood = raw_beacon([{"url": "https://example.com/" + "x" * 2000, "visitor": "v"}] * MAX_BATCH)
    module_own_servers.kafka.pause()
    with ExitStack() as stack:
        sockets = [stack.enter_context(connect(collector)) for _ in range(120)]
        for sock in sockets:
            sock.sendall(flood)
        assert metric(made, collector, "pending_bytes") < MAX_PENDING_BYTES + 2 * len(flood)
        assert {read_reply(sock)[0] for sock in sockets} == {503}
    assert process.memory_info().rss - before < 80 * len(flood)
    eventually(lambda: readiness(made, collector) == 503)
    reply = post(made, VIEW)
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "5")
    assert metric(made, collector, "events_accepted_total") == 0
    assert metric(made, collector, "events_unconfirmed_total") == 120 * MAX_BATCH + 1
    module_own_servers.kafka.resume()
    eventually(lambda: post(made, VIEW).status_code == 202)
    assert "Traceback" not in collector.log


def test_collectors_outlast_kafka_and_can_start_before_it(made, module_own_servers):
    old = made.start("collector")
    assert post(made, VIEW | {"id": "before"}).status_code == 202
    eventually(lambda: seconds_since_beat(made.redis, made.settings.redis.prefix) == 0)
    module_own_servers.kafka.kill()
    new, stopped = made.start("collector", wait=False), made.start("collector", wait=False)
    eventually(lambda: readiness(made, old) == 503)  # though no beacon has failed
    for service in (new, stopped):
        eventually(lambda service=service: "Kafka is away" in service.log)
    assert made.http.get(new.url + "/healthz").status_code == 200
    assert post(made, VIEW | {"id": "away"}, url=new.url + "/api/track").status_code == 503
    assert stopped.stop() == 0
    eventually(lambda: seconds_since_beat(made.redis, made.settings.redis.prefix) >= 2)
    module_own_servers.kafka.start()
    for name, service in (("old", old), ("new", new)):
        service.wait_ready()
        assert post(made, VIEW | {"id": name}, url=service.url + "/api/track").status_code == 202
        assert "Traceback" not in service.log
    assert Counter(event.hit.id for event in events(made)) == {"before": 1, "old": 1, "new": 1}


def test_beacons_are_accepted_while_redis_is_down(made, module_own_servers):
    collector = made.start("collector")
    count = collector.url + "/api/count?site=example.com&path=/a"
    assert made.http.get(count).json()["pages"][0]["count"] == 0
    module_own_servers.redis.kill()
    assert post(made, [VIEW, {}]).status_code == 202
    reply = made.http.get(count)
    assert (reply.status_code, reply.json()) == (503, {"detail": "Redis is away"})
    assert "cache-control" not in reply.headers
    assert readiness(made, collector) == 200
    module_own_servers.redis.start()
    eventually(lambda: made.http.get(count).status_code == 200)


def test_sigterm_turns_unready_and_serves_on_for_the_delay(made):
    made.reconfigure(collector={"drain_delay": "1h"})
    collector = made.start("collector")
    assert readiness(made, collector) == 200
    collector.send(signal.SIGTERM)
    eventually(lambda: readiness(made, collector) == 503)
    eventually(lambda: post(made, VIEW).headers.get("connection") == "close")
    assert post(made, VIEW).status_code == 202
    collector.kill()
    assert len(events(made)) >= 2


def test_after_the_delay_it_answers_what_is_in_flight_and_exits(made):
    made.reconfigure(collector={"drain_delay": "100ms"})
    collector = made.start("collector")
    with connect(collector) as unfinished, connect(collector) as idle:
        unfinished.sendall(raw_beacon()[:-1])
        idle.sendall(raw_beacon())
        assert read_reply(idle)[0] == 202  # so the collector has read from both
        collector.send(signal.SIGTERM)
        assert idle.recv(1) == b""  # the delay is over
        unfinished.sendall(b"}")
        assert read_reply(unfinished)[0] == 202
    assert collector.wait(60) == 0
    assert len(events(made)) == 2


def test_a_missing_secret_or_a_busy_port_is_one_line(made):
    collector = made.start("collector")
    busy = made.run("collector", check=False)
    assert (busy.returncode, len(busy.stderr.splitlines())) == (1, 1)
    assert "in use" in busy.stderr
    collector.kill()
    made.reconfigure(visitor_secret=None)
    assert "visitor_secret is missing" in made.run("collector", check=False).stderr
