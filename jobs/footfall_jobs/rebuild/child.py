"""The program of a rebuild's other processes. It runs the tasks that `workers` sends it."""

import os
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import Thread

from footfall_core.clients.redis import connect
from footfall_core.committing.tuning import tune_for_batches
from footfall_core.state.generations import Generation, parse_rules
from footfall_core.warehouse.location import open_warehouse
from footfall_jobs.rebuild.worker import Worker


def main(parent: Connection) -> None:
    Thread(target=_end_with_parent, daemon=True).start()
    tune_for_batches()
    settings, keys, info, rules, old_rules = parent.recv()
    redis = connect(settings.need_redis(), follow=False)
    clickhouse = open_warehouse(settings, start=False)
    generation = Generation(keys, info, parse_rules(rules))
    with Worker(redis, clickhouse, settings, generation, parse_rules(old_rules)) as worker:
        while True:
            task, partitions = parent.recv()
            try:
                task(worker, partitions, lambda: None)
            except Exception as error:
                notes = {"__notes__": [traceback.format_exc()]}
                parent.send((type(error), error.args, vars(error) | notes))
            else:
                parent.send(None)


def _end_with_parent() -> None:
    """The parent writes nothing to this pipe, which closes however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the parent is gone
        main(Connection(int(sys.argv[1])))
