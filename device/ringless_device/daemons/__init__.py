"""The station's processes, and the decisions that they make."""
