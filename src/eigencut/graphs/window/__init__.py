"""The sliding-window graph of an image, a volume or a clip."""
