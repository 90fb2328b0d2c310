"""Landmarks, and points written in terms of them."""
