"""What `ringless.toml` holds."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ringless_models.training_settings import (
    AUTO,
    DetectorSettings,
    FinderSettings,
    SightSettings,
    SoundSettings,
    VoiceSettings,
)
from ringless_shared.frozen import Frozen
from ringless_shared.records import VISIT_GAP_SECONDS
from ringless_shared.settings.files import BrokerAccess, Limits, Port, Zone, is_loopback


class EmbeddedBroker(Frozen):
    """With no `addresses`, stations are given this machine's name and network addresses."""

    listen: str = "0.0.0.0"
    port: Port = 8883
    addresses: list[str] = []


class WebSettings(Frozen):
    """Beyond loopback the pages have TLS and a login. With no `certificate`, they use the study's own."""

    listen: str = "127.0.0.1"
    certificate: str | None = None
    key: str | None = None
    import_folders: list[str] = []
    backup_folder: str | None = None

    @property
    def is_local(self) -> bool:
        return self.listen == "localhost" or (self.listen.startswith(("127.", "::1")) and is_loopback(self.listen))

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        return self


class RolloutSettings(Limits):
    canaries: list[str] = []
    settings_trial_minutes: float = Field(10, gt=0)


class AlertSettings(Frozen):
    webhook: str | None = Field(None, pattern=r"^https?://\S+$", repr=False)
    notify: list[str] = Field([], repr=False)
    silent_minutes: float = Field(60, gt=0)
    no_reads_hours: float = Field(24, gt=0)
    fewest_days: float = Field(14, ge=0)


class StudySettings(Frozen):
    format: Literal[1, 2, 3] = 3
    timezone: Zone
    api_port: Port = 8080
    database: str | None = Field(None, pattern=r"^postgres(ql)?(\+psycopg)?://", repr=False)
    visit_gap: float = Field(VISIT_GAP_SECONDS, gt=0, le=3600)
    flock_gap: float = Field(60, gt=0)
    alerts: AlertSettings = AlertSettings()
    web: WebSettings = WebSettings()
    rollout: RolloutSettings = RolloutSettings()
    broker: EmbeddedBroker = EmbeddedBroker()
    external_broker: BrokerAccess | None = None
    finder: FinderSettings = FinderSettings()
    sight: SightSettings = SightSettings()
    sound: SoundSettings = SoundSettings()
    detector: DetectorSettings = DetectorSettings()
    voice: VoiceSettings = VoiceSettings()

    @model_validator(mode="after")
    def _upgraded(self) -> Self:
        """Formats 1 and 2 wrote out the defaults of their time, for what a retrain now finds from the data."""
        if self.format < 3:
            sight, voice = ({"recipe": AUTO} if own.recipe == "compact" else {} for own in (self.sight, self.voice))
            sight_now = self.sight.model_copy(update={**sight, "side_view": self.sight.side_view or None})
            vars(self).update(format=3, sight=sight_now, voice=self.voice.model_copy(update=voice))
        return self
