import runpy
import sys

import pytest

from ringless_device.storage import locks


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_a_lock_is_seen_only_while_it_is_held(platform, tmp_path, monkeypatch):
    """This runs our code for Windows, but on this system's own locks."""
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        module = runpy.run_path(locks.__file__)
    hold, is_held = module["hold"], module["is_held"]
    assert not is_held(tmp_path / "absent", "camera") and not (tmp_path / "absent").exists()
    with module["FolderLock"](tmp_path).held(shared=True), hold(tmp_path, "camera"):
        assert is_held(tmp_path, "camera") and not is_held(tmp_path, "reader")
    assert not is_held(tmp_path, "camera")
