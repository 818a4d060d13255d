"""A local stand-in for Cloudflare's GraphQL Analytics API, written from its documentation."""

import json
import operator
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, now_ms, rfc3339, to_ms

ZONE = "0123456789abcdef0123456789abcdef"
TOKEN = "stand-in-token-7f3a9c1e5b"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
USUAL = {
    "clientRequestPath": "/a",
    "clientRequestQuery": "",
    "clientRequestHTTPHost": "example.com",
    "clientRequestHTTPMethodName": "GET",
    "edgeResponseStatus": 200,
    "edgeResponseContentTypeName": "html",
    "requestSource": "eyeball",
    "botManagementDecision": "likely_human",
    "verifiedBotCategory": "",
    "userAgent": BROWSER,
}
FIELDS = frozenset({"datetime", *USUAL})
FREE = FIELDS - {"botManagementDecision", "clientRequestQuery"}
NO_CONTENT_TYPE = FIELDS - {"edgeResponseContentTypeName"}


def _like(value, pattern):
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("%"))), value))


_SUFFIXES = {
    "": operator.eq,
    "neq": operator.ne,
    "gt": operator.gt,
    "geq": operator.ge,
    "lt": operator.lt,
    "leq": operator.le,
    "in": lambda value, values: value in values,
    "notin": lambda value, values: value not in values,
    "like": _like,
    "notlike": lambda value, pattern: not _like(value, pattern),
}


@dataclass
class Reply:
    status: int = 200
    body: object = None  # bytes go as they are
    headers: dict = field(default_factory=dict)
    hangs: bool = False  # until the client gives up


def error(status, message, **headers):
    return Reply(status, {"data": None, "errors": [{"message": message, "path": None}]}, headers)


def zones(*found):
    return Reply(200, {"data": {"viewer": {"zones": list(found)}}, "errors": None})


class _RefusedError(Exception):
    pass


class StandIn:
    """Holds single requests. Change any attribute between queries.

    `faults` answers the next queries for hits, one each; a None lets that query through.
    """

    def __init__(self):
        self.clock = now_ms
        self.events = []
        self.fields = FIELDS
        self.advertised = None  # what `settings` lists, if not `fields`
        self.page_size = 10_000
        self.max_duration_s = 30 * 86_400
        self.kept_s = 4 * 86_400
        self.delay_ms = 5 * MINUTE_MS
        self.errors_with_200 = False
        self.faults = []
        self.queried_at = []
        self._lock = Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def source(self):
        url = f"http://127.0.0.1:{self._server.server_port}/client/v4/graphql"
        return {"zone": ZONE, "token": TOKEN, "api_url": url}

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, day, count=1, path="/a", *, ms=12 * HOUR_MS, interval=1, **fields):
        """Add `count` sampled requests, each of which stands for `interval`."""
        at = day * DAY_MS + ms
        event = USUAL | {"clientRequestPath": path, "datetime": rfc3339(at)} | fields
        self.events += [event | {"at": at, "interval": interval}] * count

    def drop(self, day, path, count=None):
        """Lose some of a page's requests, or all, as a coarser sample does."""
        same = [
            e for e in self.events if (e["at"] // DAY_MS, e["clientRequestPath"]) == (day, path)
        ]
        for event in same[:count]:
            self.events.remove(event)

    def _handler(self):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                reply = answer(self.headers, json.loads(body))
                if reply.hangs:
                    self.rfile.read()
                    return
                raw = isinstance(reply.body, bytes)
                content = reply.body if raw else json.dumps(reply.body).encode()
                self.send_response(reply.status)
                for name, value in {"Content-Length": len(content), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *args):
                pass

        return Handler

    def _answer(self, headers, body):
        query, variables = body["query"], body["variables"]
        try:
            with self._lock:
                self._admit(headers, variables["zoneTag"])
                if "settings" in query:
                    return zones({"settings": {"httpRequestsAdaptiveGroups": self._plan(query)}})
                if self.faults and (fault := self.faults.pop(0)):
                    return fault
                return zones({"httpRequestsAdaptiveGroups": self._groups(query, variables)})
        except _RefusedError as refusal:
            status, message = refusal.args
            return error(200 if self.errors_with_200 else status, message)

    def _admit(self, headers, zone):
        if headers["Content-Type"] != "application/json":
            raise _RefusedError(400, "error parsing args")
        if headers["Authorization"] != f"Bearer {TOKEN}":
            raise _RefusedError(401, "Unauthorized")
        if zone != ZONE:
            raise _RefusedError(403, f"zones ['{zone}'] are not authorized")
        if sum(at > self.clock() - 5 * MINUTE_MS for at in self.queried_at) >= 300:
            raise _RefusedError(429, "rate limiter budget depleted, try again after 5 minutes")
        self.queried_at.append(self.clock())

    def _plan(self, query):
        listed = [f"dimensions_{name}" for name in sorted(self.advertised or self.fields)]
        plan = {
            "enabled": True,
            "availableFields": ["count", "avg_sampleInterval", *listed],
            "maxDuration": self.max_duration_s,
            "maxNumberOfFields": 30,
            "maxPageSize": self.page_size,
            "notOlderThan": self.kept_s,
        }
        return {name: value for name, value in plan.items() if name in query}

    def _groups(self, query, variables):
        wanted, limit = variables["filter"], variables["limit"]
        selected = re.search(r"dimensions \{(.*?)\}", query, re.S)[1].split()
        order = re.findall(r"(\w+)_(ASC|DESC)", query)
        self._check_fields([*selected, *(name for name, _ in order), *_names(wanted)])
        self._check_limits(wanted, limit)
        groups = defaultdict(list)
        for event in self.events:
            if event["at"] <= self.clock() - self.delay_ms and _matches(event, wanted):
                groups[tuple(event[name] for name in selected)].append(event["interval"])
        keys = sorted(groups)
        for name, direction in reversed(order):
            keys.sort(key=operator.itemgetter(selected.index(name)), reverse=direction == "DESC")
        rows = []
        for key in keys[:limit]:
            intervals = groups[key]
            row = {
                "count": round(sum(intervals)),
                "avg": {"sampleInterval": sum(intervals) / len(intervals)},
                "dimensions": dict(zip(selected, key, strict=True)),
            }
            rows.append({name: value for name, value in row.items() if name in query})
        return rows

    def _check_fields(self, names):
        if len(set(names)) > 30:
            raise _RefusedError(400, "number of fields can't be more than 30")
        for name in names:
            if name not in FIELDS:
                raise _RefusedError(400, f"unknown field {name}")
            if name not in self.fields:
                lacks = f"does not have access to the field '{name.lower()}' from the path"
                raise _RefusedError(403, f"zone '{ZONE}' {lacks}")

    def _check_limits(self, wanted, limit):
        if not 0 < limit <= self.page_size:
            message = f"limit must be positive number and not greater than {self.page_size}"
            raise _RefusedError(400, message)
        start, end = (
            datetime.fromisoformat(wanted[name]) for name in ("datetime_geq", "datetime_lt")
        )
        if to_ms(start) < self.clock() - self.kept_s * SECOND_MS:
            raise _RefusedError(400, f"cannot request data older than {self.kept_s}s")
        if (end - start).total_seconds() > self.max_duration_s:
            raise _RefusedError(400, "query time range is too large")


def _names(wanted):
    for key, value in wanted.items():
        if key in ("AND", "OR"):
            yield from (name for part in value for name in _names(part))
        else:
            yield key.partition("_")[0]


def _matches(event, wanted):
    def holds(key, value):
        if key in ("AND", "OR"):
            return (all if key == "AND" else any)(_matches(event, part) for part in value)
        name, _, suffix = key.partition("_")
        return _SUFFIXES[suffix](event[name], value)

    return all(holds(key, value) for key, value in wanted.items())
