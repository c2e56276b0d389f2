"""The clock, camera, microphone, sensor and tag readers, each behind a small protocol."""
