"""Noticing a visitor that has no tag."""

import numpy as np

from ringless_shared.records import Region

_LEVELS = 20
_SHARE = 0.01
_SETTLE_SECONDS = 10
_LIVELY_SECONDS = 5


class Motion:
    """A visitor is where the view differs from the background and has lately changed.

    A pixel becomes background once it has held still for ten seconds, so new light is soon forgotten.
    """

    def __init__(self, region: Region) -> None:
        self._region = region
        self._background: np.ndarray | None = None
        self.calm_since = 0.0

    def visitor(self, view: np.ndarray, now: float) -> bool:
        left, top, width, height = (np.array(self._region) * (view.shape[::-1] * 2)).astype(int)
        view = view[top : top + height + 1, left : left + width + 1].astype(np.int16)
        if self._background is None:
            self._background, self._held, self._changed = view.copy(), view.copy(), np.full(view.shape, now)
            self.calm_since = now
        changed = np.abs(view - self._held) > _LEVELS
        self._held[changed], self._changed[changed] = view[changed], now
        still = now - self._changed
        np.copyto(self._background, view, where=still >= _SETTLE_SECONDS)
        present = ((np.abs(view - self._background) > _LEVELS) & (still < _LIVELY_SECONDS)).mean() > _SHARE
        if present:
            self.calm_since = now
        return bool(present)
