"""Files of pixels: pictures, animations and video."""
