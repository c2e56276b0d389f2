"""Small ONNX models whose weights are written down instead of learnt, with the pictures and sounds that suit them.

A test of anything but learning uses these, so that its answers are the same on every machine.
"""
