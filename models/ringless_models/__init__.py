"""Recognition. Everything outside `training` runs without torch."""
