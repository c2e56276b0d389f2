"""Telling a webhook when an alert begins and when it ends."""

import json
import urllib.request

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.db.store import add_new
from ringless_server.monitoring.alerts import Alert
from ringless_server.study.folder import Study

_LONGEST_TEXT = 1900
"""Discord takes 2,000 characters."""


def _inert(text: str) -> str:
    """Stations write some of these words, and chat services would act on a mention or a link in them."""
    return text.translate(str.maketrans("<>@[]`", "‹›＠()'"))


def tell(study: Study, url: str, alerts: list[Alert]) -> None:
    """Raises OSError if it was not taken, and then says the same again next time."""
    now = {f"{alert.station or 'study'}: {alert.about}": alert for alert in alerts}
    with study.store.connect() as connection:
        told = set(connection.scalars(select(schema.alerted.c.key)))
    new, over = [key for key in now if key not in told], sorted(told - set(now))
    if not new and not over:
        return
    text = _inert("\n".join([*(f"{key}. {now[key].text}" for key in new), *(f"{key} is well again." for key in over)]))
    body = {
        "text": text,
        "content": text[:_LONGEST_TEXT],
        "alerts": [now[key].model_dump() for key in new],
        "ended": over,
    }
    headers = {"Content-Type": "application/json", "User-Agent": "Ringless"}
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=15).close()
    with study.store.begin() as connection:
        connection.execute(schema.alerted.delete().where(schema.alerted.c.key.in_(over)))
        add_new(connection, schema.alerted, [{"key": key, "text": now[key].text} for key in new])
