"""Telling a webhook, and any of Apprise's services, when an alert begins and when it ends."""

import hashlib
import json
import logging
import textwrap
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPException

from apprise import Apprise, NotifyFormat
from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.db.store import add_new
from ringless_server.fleet.roster import Station
from ringless_server.monitoring.alerts import Alert, ending_of
from ringless_server.study.folder import Study

log = logging.getLogger(__name__)

_LONGEST_POST = 1900
"""Discord takes 2,000 characters."""

_TIMEOUT_SECONDS, _RETRY_SECONDS = 15, 60


@dataclass
class Message:
    """With the alerts that it announces, and the keys of those whose end it announces."""

    text: str = ""
    begun: list[Alert] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)


@dataclass
class Destination:
    """`send` raises OSError. `prefix` sets its rows apart among those of alerts that have been told."""

    name: str
    prefix: str
    longest: int
    send: Callable[[Message], None]
    fault: str | None = None
    retry_at: float = 0


def _post(url: str, message: Message) -> None:
    alerts = [alert.model_dump() for alert in message.begun]
    body = {"text": message.text, "content": message.text, "alerts": alerts, "ended": message.ended}
    headers = {"Content-Type": "application/json", "User-Agent": "Ringless"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS).close()
    except (HTTPException, ValueError) as error:  # Their text may hold the address, which is a secret.
        raise OSError(type(error).__name__) from None


def _notify(service: Apprise, title: str, message: Message) -> None:
    if not len(service):
        raise OSError("Apprise knows no such address")
    result = service.notify(message.text, title, body_format=NotifyFormat.TEXT, timeout=2 * _TIMEOUT_SECONDS)
    if not result:
        raise OSError("the service did not take the message")


def destinations_of(study: Study) -> Iterator[Destination]:
    settings, title = study.settings.alerts, _inert(f"Ringless: {study.folder.resolve().name}"[:60])
    if settings.webhook:
        yield Destination("alerts.webhook", "", _LONGEST_POST, partial(_post, settings.webhook))
    for number, url in enumerate(settings.notify, 1):
        service = Apprise(url)
        # Some services have no title, and Apprise then puts it before the text.
        longest = min([_LONGEST_POST, *(plugin.body_maxlen - len(title) - 4 for plugin in service)])
        prefix = f"{hashlib.sha256(url.encode()).hexdigest()[:12]}|"
        yield Destination(f"address {number} of alerts.notify", prefix, longest, partial(_notify, service, title))


def _inert(text: str) -> str:
    """Stations write some of these words, and chat services would act on a mention or a link in them."""
    return text.translate(str.maketrans("<>@[]`", "‹›＠()'"))


def packed(news: Sequence[Message], longest: int) -> list[Message]:
    """As few messages as fit, with every word. Only a line that is too long for a message of its own is broken."""
    messages: list[Message] = []
    for item in news:
        for line in textwrap.wrap(_inert(item.text), longest):
            if messages and len(messages[-1].text) + 1 + len(line) <= longest:
                messages[-1].text += f"\n{line}"
            else:
                messages.append(Message(line))
        messages[-1].begun += item.begun
        messages[-1].ended += item.ended
    return messages


class Notifier:
    """Each destination hears of an alert once. What one did not take is said again later, to that one alone."""

    def __init__(self, study: Study) -> None:
        self._study, self.destinations = study, list(destinations_of(study))

    def faults(self) -> list[Alert]:
        return [
            Alert(station=None, about=place.name, text=f"Alerts are not getting through: {place.fault}.", urgent=False)
            for place in self.destinations
            if place.fault
        ]

    def _send(self, place: Destination, message: Message) -> bool:
        try:
            place.send(message)
        except OSError as error:
            log.warning("%s did not take the alerts: %s", place.name, error)
            place.fault = str(error)
            place.retry_at = time.monotonic() + min(_RETRY_SECONDS, 60 * self._study.settings.alerts.silent_minutes)
            return False
        place.fault = None
        return True

    def test(self, author: str) -> None:
        for place in self.destinations:
            self._send(place, Message(_inert(f"This is a test from {author}. Alerts will arrive here.")))

    def tell(self, alerts: list[Alert], stations: list[Station]) -> None:
        table, by_name = schema.alerted, {station.name: station for station in stations}
        with self._study.store.connect() as connection:
            keys = [key.rpartition("|") for key in connection.scalars(select(table.c.key))]
        for place in self.destinations:
            told = {key for mark, bar, key in keys if mark + bar == place.prefix}
            news = [Message(f"{alert.key}. {alert.text}", begun=[alert]) for alert in alerts if alert.key not in told]
            for key in sorted(told - {alert.key for alert in alerts}):
                if ending := ending_of(key, by_name):
                    news.append(Message(ending, ended=[key]))
            for message in packed(news, place.longest) if time.monotonic() >= place.retry_at else []:
                if not self._send(place, message):
                    break
                with self._study.store.begin() as connection:
                    connection.execute(
                        table.delete().where(table.c.key.in_([place.prefix + key for key in message.ended]))
                    )
                    add_new(
                        connection,
                        table,
                        [{"key": place.prefix + alert.key, "text": alert.text} for alert in message.begun],
                    )
