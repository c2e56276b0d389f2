"""The microphone, through sounddevice."""

import faulthandler
import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ringless_device.hardware.clock import Clock
from ringless_shared.errors import RinglessError
from ringless_shared.records import Stamp
from ringless_shared.settings.station import MicrophoneSettings

STALL_SECONDS = 5.0
DEAD_LEVEL = 1 / 32_768
"""A live microphone's own noise spans more than one step of 16 bits."""

_BLOCKS_A_SECOND = 4
_BUFFER_SECONDS = 120
_HANG_SECONDS = 60


class MicrophoneFault(Exception):
    """It is absent, or has stopped."""


@dataclass(frozen=True)
class Block:
    """`stamp` is its first sample's. With `overrun`, sound was lost just before it."""

    samples: np.ndarray
    stamp: Stamp
    overrun: bool = False


class Microphone(Protocol):
    def open(self) -> int:
        """Start the stream, and give its sample rate."""

    def read(self) -> Block: ...

    def close(self) -> None: ...


class _StreamStatus(Protocol):
    input_overflow: bool


@contextmanager
def _no_hanging() -> Iterator[None]:
    """ALSA can block for good on a device that was pulled out. The daemon then ends, and systemd starts another."""
    faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


class SoundCard:
    """PortAudio's thread only queues blocks, so a slow card or a busy processor loses nothing."""

    def __init__(self, settings: MicrophoneSettings, clock: Clock) -> None:
        try:
            import sounddevice
        except OSError:
            raise RinglessError("recording needs PortAudio: sudo apt install libportaudio2") from None
        self._portaudio, self._settings, self._clock = sounddevice, settings, clock
        self._stream: Any = None
        self._blocks: queue.Queue[Block] = queue.Queue(_BUFFER_SECONDS * _BLOCKS_A_SECOND)
        self._rate, self._lost = 0, False

    def open(self) -> int:
        portaudio = self._portaudio
        try:
            with _no_hanging():
                # PortAudio lists devices only when it starts, and the microphone may have been plugged in since.
                with suppress(portaudio.PortAudioError):  # Its last start may have failed.
                    portaudio._terminate()
                portaudio._initialize()
                device = self._device()
                # The device's own rate, since ALSA's resampler is poor and many microphones offer no other.
                self._rate = round(device["default_samplerate"])
                self._blocks = queue.Queue(self._blocks.maxsize)
                self._stream = portaudio.InputStream(
                    self._rate, self._rate // _BLOCKS_A_SECOND, device["index"], 1, "float32", 0.5, callback=self._take
                )
                self._stream.start()
        except (portaudio.PortAudioError, ValueError) as error:
            raise MicrophoneFault(f"no microphone: {error}") from None
        return self._rate

    def _device(self) -> dict[str, Any]:
        if self._settings.device or self._portaudio.default.device[0] >= 0:
            return self._portaudio.query_devices(self._settings.device, "input")
        # A Pi's default device is its HDMI or headphone output, which cannot record.
        for device in self._portaudio.query_devices():
            if device["max_input_channels"]:
                return device
        raise ValueError("none is plugged in")

    def _take(self, samples: np.ndarray, count: int, _times: object, status: _StreamStatus) -> None:
        stamp = self._clock.now().after(-count / self._rate)
        try:
            self._blocks.put_nowait(Block(samples[:, 0].copy(), stamp, self._lost or status.input_overflow))
            self._lost = False
        except queue.Full:
            self._lost = True

    def read(self) -> Block:
        try:
            return self._blocks.get(timeout=STALL_SECONDS)
        except queue.Empty:
            raise MicrophoneFault("the microphone stopped sending sound") from None

    def close(self) -> None:
        if self._stream is not None:
            with _no_hanging():
                self._stream.close()
            self._stream = None
