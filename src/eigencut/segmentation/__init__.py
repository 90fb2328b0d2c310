"""Segment images and video."""

from eigencut.segmentation.segmenter import Segmenter, segment_image, segment_video

__all__ = ["Segmenter", "segment_image", "segment_video"]
