"""Speed beside the alternatives."""
