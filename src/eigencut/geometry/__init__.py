"""Coordinates, and who is near whom."""
