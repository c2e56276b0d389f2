"""Stations, the server and the commands under load."""
