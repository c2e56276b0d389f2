"""The embedded MQTT broker: TLS, a password per station, and each station kept to its own topics."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.errors import BrokerError
from amqtt.plugins.base import BaseAuthPlugin, BaseTopicPlugin

from ringless_server.stations import password_is_right
from ringless_server.study import Study
from ringless_shared import messages
from ringless_shared.errors import RinglessError


class Passwords(BaseAuthPlugin):
    """Asks the store each time, so that a new station can connect without a restart."""

    @dataclass
    class Config:
        study: str = ""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self._study = Study(Path(self.config.study))

    async def authenticate(self, *, session: Any) -> bool:
        return password_is_right(self._study, session.username or "", session.password or "")


class OwnTopics(BaseTopicPlugin):
    async def topic_filtering(self, *, session: Any = None, topic: str | None = None, action: Any = None) -> bool:
        if session is None or topic is None or not session.username:
            return False
        own = (messages.up if action == Action.PUBLISH else messages.down)(session.username, "+")
        return session.username == messages.SERVER_USER or topic.rpartition("/")[0] == own.rpartition("/")[0]


class _Broker(Broker):
    async def _broadcast_message(self, session: Any, topic: str | None, *more: Any, **options: Any) -> None:
        # amqtt sends a client's last will to any topic that it named, unchecked.
        if session is None or await self._topic_filtering(session, topic=topic, action=Action.PUBLISH):
            await super()._broadcast_message(session, topic, *more, **options)

    async def retain_message(self, *_message: Any, **_options: Any) -> None:
        """Ringless retains nothing, and a retained will would get round the topic check."""


@asynccontextmanager
async def embedded_broker(study: Study) -> AsyncIterator[None]:
    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    address = f"{study.settings.broker.listen}:{study.settings.broker.port}"
    listener = {"bind": address, "ssl": True, "certfile": study.keys.certificate, "keyfile": study.keys.certificate_key}
    broker = _Broker(
        {
            "listeners": {"default": listener},
            "session_expiry_interval": 60,
            "timeout_disconnect_delay": 60,
            "plugins": {f"{__name__}.Passwords": {"study": str(study.folder)}, f"{__name__}.OwnTopics": {}},
        }
    )
    try:
        await broker.start()
    except BrokerError as error:
        raise RinglessError(f"the broker cannot listen on {address}: {error.__cause__}") from None
    try:
        yield
    finally:
        await broker.shutdown()
