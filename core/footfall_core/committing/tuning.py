"""Sets Python up for a process that counts batches."""

import gc
import sys


def tune_for_batches() -> None:
    # A batch makes many short-lived objects and no cycles, so run the garbage collector rarely.
    gc.set_threshold(200_000)
    # A thread that has waited for a server must then wait this long for one that is computing.
    # A commit or a load does so dozens of times, which adds up at the default of 5 ms.
    sys.setswitchinterval(0.0005)
