"""What `ringless.toml` holds."""

from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import field_validator

from ringless_models.training_settings import FinderSettings, SightSettings
from ringless_shared.frozen import Frozen
from ringless_shared.settings import BrokerAccess, Port


class EmbeddedBroker(Frozen):
    """With no `addresses`, stations are given this machine's name and network addresses."""

    listen: str = "0.0.0.0"
    port: Port = 8883
    addresses: list[str] = []


class StudySettings(Frozen):
    format: Literal[1] = 1
    timezone: str
    api_port: Port = 8080
    broker: EmbeddedBroker = EmbeddedBroker()
    external_broker: BrokerAccess | None = None
    finder: FinderSettings = FinderSettings()
    sight: SightSettings = SightSettings()

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None
        return name
