"""The station: drivers, daemons, journal, updater and simulated hardware."""
