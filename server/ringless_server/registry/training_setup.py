"""What a model came from, besides its data: the code, the libraries, the settings and the seed."""

from pydantic import JsonValue

from ringless_shared.frozen import Frozen


class TrainingSetup(Frozen):
    """`code` is a digest of Ringless's source, which tells a changed checkout from the release that it began as."""

    versions: dict[str, str]
    code: str
    settings: dict[str, dict[str, JsonValue]]
    seed: int
    steps: int | None
    weights: str | None
    processes: int
    data_until: str
