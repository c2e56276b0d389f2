"""What a station writes to its journal and the server stores."""

import re
import secrets
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, TypeAdapter, model_validator

from ringless_shared.frozen import Frozen

UNKNOWN = "unknown"
NOT_OURS = "not ours"
DUET = "duet"
ANY_CALL = "call"
"""The kind of calls that were imported without one."""

STATION_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
MAX_PICTURE_BYTES = 50_000_000
MAX_SOUND_BYTES = 200_000_000
VISIT_GAP_SECONDS = 5.0
TAG_PRESENCE_SECONDS = 1.0
"""A reader repeats a tag three times a second, so this much silence means that the tag has gone."""

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Tag = Annotated[str, Field(pattern=r"^([0-9A-F]{10}|[0-9]{15})$")]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Seconds = Annotated[float, Field(ge=0, lt=1e10)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Trigger = Literal["tag", "timer", "sensor", "motion", "empty"]
TimeSource = Literal["network", "server", "phone", "rtc"]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

Region = tuple[Fraction, Fraction, Fraction, Fraction]
"""Left, top, width and height as fractions of the picture."""

WHOLE_PICTURE: Region = (0, 0, 1, 1)


class Stamp(Frozen):
    """A moment on a machine with no clock battery: `utc` may be wrong, the order within a boot is not."""

    utc: Seconds
    boot: Id
    monotonic: Seconds
    synchronised: bool

    def after(self, seconds: float) -> "Stamp":
        return self.model_copy(update={"utc": self.utc + seconds, "monotonic": max(0, self.monotonic + seconds)})


def read_id(stamp: Stamp) -> str:
    """A boot's reads sort together, so storing a batch touches a few pages of a large study's index and not 200."""
    return f"{stamp.boot[:10]}{round(stamp.monotonic):08x}{secrets.token_hex(7)}"


class Read(Frozen):
    kind: Literal["read"] = "read"
    id: Id
    stamp: Stamp
    tag: Tag
    reader: Name | None = None
    in_view: bool = True
    """Whether the camera faces this reader's perch."""


class ClockFix(Frozen):
    """The station has learnt the time, or found its clock to be wrong. It was `step` seconds behind.

    Everything earlier in that boot gets its true time from this.
    """

    kind: Literal["clock"] = "clock"
    id: Id
    stamp: Stamp
    source: TimeSource
    step: float


class Picture(Frozen):
    """`tag` is evidence, not a label: the server decides at each retrain whether it is one.

    `individual` is the bird that lives in an enclosure.
    """

    kind: Literal["picture"] = "picture"
    id: Id
    stamp: Stamp
    trigger: Trigger
    tag: Tag | None
    individual: Name | None = None
    cropped: bool
    perch: Region
    sha256: Sha256
    size: int = Field(gt=0, le=MAX_PICTURE_BYTES)


class Verdict(Frozen):
    individual: Name
    nearest: Name
    score: float


class Bird(Frozen):
    """A bird in a picture; `verdict` is None when the bundle has a finder and no sight model."""

    box: Box
    found: float
    verdict: Verdict | None


class Identification(Frozen):
    kind: Literal["identification"] = "identification"
    id: Id
    picture: Id
    bundle: Name
    birds: tuple[Bird, ...] = Field(max_length=100)


class Visit(Frozen):
    kind: Literal["visit"] = "visit"
    id: Id
    start: Stamp
    seconds: Seconds
    gap: Seconds
    pictures: int = Field(gt=0, lt=2**31)
    bundle: Name
    verdict: Verdict


class Heard(Frozen):
    """A call, between two times in its sound. `verdict` is None when no voice model knows its kind."""

    kind: Name
    start: Seconds
    end: Seconds
    score: float
    snr: float
    bundle: Name
    verdict: Verdict | None
    replaces: tuple[Id, ...] = Field((), max_length=20)
    """Calls that an earlier detector made of the same stretch."""


class Sound(Frozen):
    """A FLAC file, `offset` seconds into a take, which is a stretch that the microphone heard without a break.

    A recording is a minute of the night. The others are cut from recordings: a call, background that holds none,
    or a loud event for a person to label while there is no detector.
    """

    kind: Literal["sound"] = "sound"
    id: Id
    stamp: Stamp
    purpose: Literal["recording", "call", "background", "event"]
    take: Id
    offset: Seconds
    seconds: Seconds
    call: Heard | None = None
    sha256: Sha256
    size: int = Field(gt=0, le=MAX_SOUND_BYTES)

    @model_validator(mode="after")
    def _says_what_it_heard(self) -> Self:
        if (self.purpose == "call") != (self.call is not None):
            raise ValueError("a call, and no other sound, says what was heard")
        return self


Record = Annotated[Read | Picture | Identification | Visit | Sound | ClockFix, Field(discriminator="kind")]
RECORD: TypeAdapter[Record] = TypeAdapter(Record, config=ConfigDict(defer_build=True))
