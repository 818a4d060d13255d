"""What the topic holds: events and erasure markers, as MessagePack arrays.

A record starts with its kind and its format version. Fields are positional, so a new one goes at
the end, with a default; any other change needs a new version, and a reader for the old one.
"""

import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import Annotated, Final, Literal, NamedTuple

import msgspec

from footfall_core.model.formats import refuse_extra_fields, refuse_newer
from footfall_core.model.money import MAX_AMOUNT
from footfall_core.model.sources import classify

RECORD_FORMAT: Final = 1
VIEW: Final = "view"
KEY_BYTES: Final = 12

# Lengths in characters.
MAX_VISITOR: Final = 64
MAX_ID: Final = 32
MAX_TYPE: Final = 64
MAX_PATH: Final = 2048
MAX_HOST: Final = 253
MAX_CAMPAIGN_PART: Final = 200
MAX_NAME: Final = 100  # of a city, an author or a section
MAX_TITLE: Final = 300
MAX_PROP_NAME: Final = 64

MAX_PROP_BYTES: Final = 256  # of a value
MAX_PROPS: Final = 30
MAX_AUTHORS: Final = 10
MAX_ENGAGED_MS: Final = 30 * 60 * 1000
NOT_GIVEN: Final = -1  # for a number of which 0 is a value

NOT_TEXT: Final = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # what no field may hold

EARLIEST_MS: Final = 631_152_000_000  # 1990-01-01
LATEST_MS: Final = 7_258_118_400_000  # 2200-01-01

Instant = Annotated[int, msgspec.Meta(ge=EARLIEST_MS, lt=LATEST_MS)]
Site = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_HOST)]
# In a list of names in `dimensions`. A newer collector's list may be longer than this reader's.
_Position = Annotated[int, msgspec.Meta(ge=0, lt=2**15)]
_Code = Annotated[str, msgspec.Meta(max_length=2)]
_MAX_PACKED_PROPS: Final = MAX_PROPS * (MAX_PROP_NAME + MAX_PROP_BYTES + 2)
_MAX_PACKED_ABOUT: Final = 2048


class Hit(
    msgspec.Struct, array_like=True, frozen=True, order=True, gc=False, forbid_unknown_fields=True
):
    """One thing that a visitor did. An empty string or a 0 means unknown.

    Hits sort field by field: by time, with ties broken by content. Redis holds a day of them, so
    the usual values are the short ones.
    """

    ts: Instant
    id: Annotated[str, msgspec.Meta(max_length=MAX_ID)]
    path: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_PATH)]
    device: _Position = 0
    browser: _Position = 0
    country: _Code = ""
    region: _Code = ""  # a US state, as "CA"
    referrer: Annotated[str, msgspec.Meta(max_length=MAX_HOST)] = ""
    action: Annotated[str, msgspec.Meta(max_length=MAX_TYPE)] = ""  # the type, unless it is a view
    campaign: Annotated[str, msgspec.Meta(max_length=3 * MAX_CAMPAIGN_PART + 2)] = ""
    system: _Position = 0
    host: Annotated[str, msgspec.Meta(max_length=MAX_HOST)] = ""
    language: Annotated[str, msgspec.Meta(max_length=3)] = ""  # as "de"
    city: Annotated[str, msgspec.Meta(max_length=MAX_NAME)] = ""
    # The URL's `ref` or `source` parameter, and the name of a parameter that held an ad's click id.
    ref: Annotated[str, msgspec.Meta(max_length=MAX_CAMPAIGN_PART)] = ""
    click_param: Annotated[str, msgspec.Meta(max_length=MAX_ID)] = ""
    props: Annotated[str, msgspec.Meta(max_length=_MAX_PACKED_PROPS)] = ""  # see `pack_props`
    about: Annotated[str, msgspec.Meta(max_length=_MAX_PACKED_ABOUT)] = ""  # see `About.pack`
    # A named event has revenue if it has a currency. The amount is in millionths.
    amount: Annotated[int, msgspec.Meta(ge=-MAX_AMOUNT, le=MAX_AMOUNT)] = 0
    currency: Annotated[str, msgspec.Meta(max_length=3)] = ""
    # A hit with `engaged_ms` is a reading report, and has no `action`.
    engaged_ms: Annotated[int, msgspec.Meta(ge=NOT_GIVEN, le=MAX_ENGAGED_MS)] = NOT_GIVEN
    scroll: Annotated[int, msgspec.Meta(ge=NOT_GIVEN, le=100)] = NOT_GIVEN

    # These are not stored, so a rebuild gives old events the names of today's lists.
    @property
    def source(self) -> str:
        return classify(self.referrer, self.campaign, self.ref, self.click_param)[0]

    @property
    def channel(self) -> int:
        return classify(self.referrer, self.campaign, self.ref, self.click_param)[1]


# The fields that every release has had.
FIRST_HIT_FIELDS: Final = Hit.__struct_fields__[:10]


class Event(
    msgspec.Struct, tag="event", array_like=True, frozen=True, gc=False, forbid_unknown_fields=True
):
    version: Literal[1]
    site: Site
    visitor: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_VISITOR)]
    hit: Hit


class Erasure(
    msgspec.Struct,
    tag="erasure",
    array_like=True,
    frozen=True,
    gc=False,
    forbid_unknown_fields=True,
):
    """Asks every reader to drop the events of the visitor with this key, up to and at `ts`."""

    version: Literal[1]
    site: Site
    key: Annotated[bytes, msgspec.Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]
    ts: Instant


class _Head(msgspec.Struct, array_like=True):
    kind: Literal["event", "erasure"]
    version: int


Record = Event | Erasure
_UNREADABLE: Final = (ValueError, RecursionError, msgspec.DecodeError)
_IN_KAFKA: Final = "A record in Kafka"
_new_key: Final = blake2b(digest_size=KEY_BYTES).copy  # quicker than to set one up each time

encode: Final = msgspec.msgpack.Encoder().encode
_decode: Final = msgspec.msgpack.Decoder(Record).decode


def decode(value: bytes | None) -> Record | None:
    """Return the record, or None for bytes that are not one.

    Raises `NewerFormatError` for a record that only a newer footfall can read whole.
    """
    try:
        record: Record = _decode(value or b"")
    except _UNREADABLE as error:
        refuse_newer(_version_of(value or b""), RECORD_FORMAT, _IN_KAFKA)
        refuse_extra_fields(error, _IN_KAFKA)
        return None
    return record


def _version_of(value: bytes) -> int:
    """The version in a record's first two elements, or 0 if they are not footfall's."""
    try:
        return msgspec.msgpack.decode(value, type=_Head).version
    except _UNREADABLE:
        return 0


def join_campaign(source: str, medium: str, name: str) -> str:
    """Pack a campaign into `Hit.campaign`. The parts hold no control characters."""
    return f"{source}\t{medium}\t{name}" if source or medium or name else ""


def pack_props(props: Mapping[str, str]) -> str:
    """Pack properties into `Hit.props`. Names and values hold no control characters."""
    return "".join(f"\n{name}\t{value}" for name, value in sorted(props.items()) if value)


def unpack_props(packed: str) -> dict[str, str]:
    return dict(pair.partition("\t")[::2] for pair in packed.split("\n")[1:])


class About(NamedTuple):
    """What a page says of itself. The texts hold no control characters."""

    title: str = ""
    authors: tuple[str, ...] = ()  # each once
    section: str = ""
    published: str = ""  # a day, or a time in RFC 3339

    def pack(self) -> str:
        """For `Hit.about`."""
        lines = self.title, "\t".join(self.authors), self.section, self.published
        return "\n".join(lines).rstrip("\n")

    @classmethod
    def unpack(cls, packed: str) -> "About":
        title, authors, section, published, *_ = (packed + "\n" * 3).split("\n")
        return cls(title, tuple(filter(None, authors.split("\t"))), section, published)


def visitor_key(site: str, visitor: str) -> bytes:
    """Name a visitor in Kafka keys, Redis and erasure markers."""
    key = _new_key()
    key.update(f"{site} {visitor}".encode())
    return key.digest()


def partition_of(key: bytes, partitions: int) -> int:
    return int.from_bytes(key[:4]) % partitions
