"""The headings under which `ringless --help` sorts the commands."""

START = "Start here"
STATIONS = "Stations"
DATA = "Data in and out"
MODELS = "Models"
NAMING = "Naming and counting"
SERVER = "The server"
