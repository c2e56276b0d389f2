"""What a station writes to its journal and the server stores."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from ringless_shared.frozen import Frozen

UNKNOWN = "unknown"
NOT_OURS = "not ours"
MAX_PICTURE_BYTES = 50_000_000
VISIT_GAP_SECONDS = 5.0
TAG_PRESENCE_SECONDS = 1.0
"""A reader repeats a tag three times a second, so this much silence means that the tag has gone."""

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Tag = Annotated[str, Field(pattern=r"^([0-9A-F]{10}|[0-9]{15})$")]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Seconds = Annotated[float, Field(ge=0, lt=1e10)]
Fraction = Annotated[float, Field(ge=0, le=1)]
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


class Read(Frozen):
    kind: Literal["read"] = "read"
    id: Id
    stamp: Stamp
    tag: Tag


class Picture(Frozen):
    """`tag` is evidence, not a label: the server decides at each retrain whether it is one."""

    kind: Literal["picture"] = "picture"
    id: Id
    stamp: Stamp
    trigger: Literal["tag", "motion", "empty"]
    tag: Tag | None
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


Record = Annotated[Read | Picture | Identification | Visit, Field(discriminator="kind")]
RECORD: TypeAdapter[Record] = TypeAdapter(Record)
