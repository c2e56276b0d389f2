"""A motion sensor or light barrier on a GPIO pin."""

from gpiozero import DigitalInputDevice, GPIOZeroError

from ringless_shared.errors import RinglessError
from ringless_shared.settings.station import PinSettings


class Sensor:
    def __init__(self, pins: PinSettings) -> None:
        try:
            self._input = DigitalInputDevice(pins.sensor, pull_up=pins.sensor_active_low)
        except GPIOZeroError as error:
            raise RinglessError(f"the sensor's pin cannot be used: {error}") from None
        self._fired = False
        self._input.when_activated = self._fire

    def _fire(self) -> None:
        self._fired = True

    def senses(self) -> bool:
        """Now, or since the last call: a bird may break a beam for only a moment."""
        fired, self._fired = self._fired, False
        return fired or bool(self._input.is_active)
