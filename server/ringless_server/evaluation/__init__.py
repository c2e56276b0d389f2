"""How well a bundle does: at the gate, in a replay and in the field."""
