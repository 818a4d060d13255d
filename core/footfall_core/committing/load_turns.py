"""Lets one process load the outbox at a time, and spaces the loads out.

Loaders that overlap do no harm, but each repeats the other's work, just when ClickHouse is slow.
"""

import secrets
from contextlib import suppress
from time import monotonic
from typing import Final

from redis import Redis, RedisError

from footfall_core.clients.redis import even_when_full
from footfall_core.state.keys import Keys
from footfall_core.warehouse.loader import Loader

LEASE_MS: Final = 10_000  # how long the others wait for a loader that was killed
# A load costs ClickHouse much the same for one row as for a thousand, so loads are spaced out.
_EVERY_MS: Final = 1000
# On a busy machine they are spaced further, so that they take only this share of the time.
_SHARE: Final = 0.2
_AT_LEAST_EVERY_MS: Final = 2000

# The key holds the loader's token, and is empty in the pause. If it has more than a lease left, it
# was set while Redis's clock was ahead. A load frees memory, so these run when Redis is full.
_TAKE: Final = even_when_full("""
local held = redis.call('GET', KEYS[1])
if held and (held ~= '' or ARGV[2] == '0') then
  if redis.call('PTTL', KEYS[1]) <= tonumber(ARGV[1]) then return 0 end
end
redis.call('SET', KEYS[1], ARGV[3], 'PX', ARGV[1])
return 1
""")
_PAUSE: Final = even_when_full("""
if (redis.call('GET', KEYS[1]) or ARGV[2]) == ARGV[2] then
  redis.call('SET', KEYS[1], '', 'PX', ARGV[1])
end
""")


def load_in_turn(redis: Redis, keys: Keys, loader: Loader, *, hurry: bool) -> float | None:
    """Return the seconds that it took, or None if it is not this process's turn.

    With `hurry`, it does not wait for the pause after the last load.
    """
    token = secrets.token_hex(8)
    if not redis.execute_command("EVAL", _TAKE, 1, keys.next_load, LEASE_MS, int(hurry), token):
        return None
    started, pause_ms = monotonic(), _EVERY_MS
    try:
        loader.load()
        took_ms = 1000 * (monotonic() - started)
        every_ms = min(max(_EVERY_MS, took_ms / _SHARE), _AT_LEAST_EVERY_MS)
        pause_ms = max(1, round(every_ms - took_ms))
        return took_ms / 1000
    finally:
        with suppress(RedisError):
            redis.execute_command("EVAL", _PAUSE, 1, keys.next_load, pause_ms, token)
