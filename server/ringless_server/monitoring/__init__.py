"""How the study and its stations are, and what needs attention."""
