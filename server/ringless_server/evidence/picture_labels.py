"""The labels that training may use, from the same evidence as the visits."""

from datetime import date

from sqlalchemy import Connection

from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evidence.day import Day
from ringless_server.evidence.names import Identity, Names
from ringless_server.evidence.observations import Picture
from ringless_server.study.folder import Study


class PictureLabels:
    """It holds one date's evidence at a time, so ask in the order of the days."""

    def __init__(self, study: Study, connection: Connection) -> None:
        self._study, self._connection, self._names = study, connection, Names(connection)
        self._date = UNDATED
        self._days: dict[str, tuple[Day, dict[str, Picture]]] = {}

    def of(self, station: str | None, day: date | None, picture_id: str) -> Identity | str:
        """Who a picture with a label or a tag shows, or the reason why that is not known."""
        station, day = station or NOWHERE, day or UNDATED
        if day != self._date:
            self._date, self._days = day, {}
        if station not in self._days:
            evidence = Day(self._study, self._connection, self._names, station, day)
            self._days[station] = evidence, {picture.id: picture for picture in evidence.pictures}
        evidence, pictures = self._days[station]
        if (picture := pictures.get(picture_id)) is None:
            return "its time was corrected just now"
        if (who := evidence.label_of(picture)) is None:
            return evidence.against_tag(picture) or "its label was taken back just now"
        return f"it is flagged ({who.flag})" if who.flag else who
