"""`--best`: the most accurate answer that the server can give for a picture."""

BEST = "+best"
"""After a bundle's name, wherever an answer is the best one and not the bundle's own."""
