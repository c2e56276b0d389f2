"""The journal and the card that it lies on."""
