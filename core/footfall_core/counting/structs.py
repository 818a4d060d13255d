"""Speeds up the structs whose fields are set for every event."""

from typing import TypeVar

import msgspec

_Struct = TypeVar("_Struct", bound=type[msgspec.Struct])


def plain_setattr(struct: _Struct) -> _Struct:
    """msgspec's own way to set a field takes three times as long as Python's.

    It also tells the garbage collector of the value, which a struct with `gc=False` never needs.
    """
    assert not struct.__struct_config__.gc
    for name in ("__setattr__", "__delattr__"):
        setattr(struct, name, getattr(object, name))
    return struct
