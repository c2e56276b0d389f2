"""The study's data in the formats that ecologists work with."""
