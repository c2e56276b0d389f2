"""What `ringless.toml` holds."""

from typing import Literal

from ringless_models.training_settings import (
    DetectorSettings,
    FinderSettings,
    SightSettings,
    SoundSettings,
    VoiceSettings,
)
from ringless_shared.frozen import Frozen
from ringless_shared.settings import BrokerAccess, Port, Zone


class EmbeddedBroker(Frozen):
    """With no `addresses`, stations are given this machine's name and network addresses."""

    listen: str = "0.0.0.0"
    port: Port = 8883
    addresses: list[str] = []


class StudySettings(Frozen):
    format: Literal[1] = 1
    timezone: Zone
    api_port: Port = 8080
    broker: EmbeddedBroker = EmbeddedBroker()
    external_broker: BrokerAccess | None = None
    finder: FinderSettings = FinderSettings()
    sight: SightSettings = SightSettings()
    sound: SoundSettings = SoundSettings()
    detector: DetectorSettings = DetectorSettings()
    voice: VoiceSettings = VoiceSettings()
