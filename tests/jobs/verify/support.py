import secrets
from contextlib import contextmanager

from footfall_core.state.generations import current_generation
from footfall_core.state.progress import record_as_of
from footfall_core.warehouse.databases import database_of
from footfall_core.warehouse.loader import Loader


def served_keys(stack):
    return current_generation(stack.redis, stack.settings.redis.prefix).keys


def caught_up_at(stack, at_ms):
    """Say so as a rollup would, which closes the days that late events cannot reach from then."""
    generation = current_generation(stack.redis, stack.settings.redis.prefix)
    partitions = range(generation.info.partitions)
    record_as_of(stack.redis, generation.keys, dict.fromkeys(partitions, at_ms))
    Loader(stack.redis, stack.clickhouse, generation).load()


@contextmanager
def changed_by_hand(stack, command, key, *words):
    before = stack.redis.dump(key)
    stack.redis.execute_command(command, key, *words)
    try:
        yield
    finally:
        stack.redis.delete(key)
        if before:
            stack.redis.restore(key, 0, before)


def served_database(stack):
    return database_of(stack.clickhouse, served_keys(stack))


@contextmanager
def added_by_hand(stack, table, select):
    """Insert rows into ClickHouse, and then their negatives. `select` has `{sign}` in it."""
    database, insert = served_database(stack), f"INSERT INTO {table} {select}"
    database.execute(insert.format(sign=1), insert_deduplication_token=secrets.token_hex(8))
    try:
        yield
    finally:
        database.execute(insert.format(sign=-1), insert_deduplication_token=secrets.token_hex(8))
