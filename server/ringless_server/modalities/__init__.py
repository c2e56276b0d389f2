"""Sight and voice, as two instances of the one interface that training, the gate and enrolment use."""

from ringless_server.modalities.sight import SightModality
from ringless_server.modalities.voice import VoiceModality

MODALITIES = SightModality, VoiceModality
