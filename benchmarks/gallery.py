"""The pictures in docs/images.md, from scikit-image's free photographs. It needs the `features` extra."""

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from benchmarks.harness import OUT
from eigencut import segment_image
from eigencut._core.overlay import overlay_pixels
from eigencut.segmentation.matte import cut_out

_HEIGHT = 240


def marked_and_cut(image, box=None, lines=None, features=None):
    """The picture with its marks, and the object on a chequered ground. The second line is on the object."""
    marked, layer = Image.fromarray(image), Image.new("L", image.shape[1::-1])
    for label, line in enumerate(lines or [], 1):
        ImageDraw.Draw(layer).line(line, label, 7)
        ImageDraw.Draw(marked).line(line, ["blue", "lime"][label - 1], 7)
    if box:
        ImageDraw.Draw(marked).rectangle([box[1], box[0], box[3], box[2]], outline="lime", width=4)
    labels = segment_image(image, scribbles=np.array(layer) if lines else None, box=box, features=features)
    squares = (np.indices(labels.shape) // 16).sum(axis=0) % 2
    ground = Image.fromarray(np.uint8([200, 240])[squares]).convert("RGBA")
    return marked, Image.alpha_composite(ground, Image.fromarray(cut_out(image, labels == labels.max())))


def plain_and_learned(image, count):
    found = (segment_image(image, count, features=features) for features in (None, "dinov2"))
    return [Image.fromarray(overlay_pixels(image, labels)) for labels in found]


def save(name, panels):
    sized = [x.convert("RGB").resize((_HEIGHT * x.width // x.height, _HEIGHT)) for x in panels]
    row = np.hstack([np.pad(x, ((0, 0), (0, 4), (0, 0)), constant_values=255) for x in sized])
    OUT.mkdir(exist_ok=True)
    Image.fromarray(row[:, :-4]).save(OUT / f"{name}.jpg", quality=85)


if __name__ == "__main__":
    astronaut, coffee = data.astronaut(), data.coffee()
    ground = [(30, 220), (60, 20), (400, 15), (410, 220), (490, 300), (440, 450)]
    person = [(225, 40), (225, 200), (130, 330), (190, 480)]
    cup = marked_and_cut(coffee, box=(0, 40, 400, 520))
    save("cutouts", [*cup, *marked_and_cut(astronaut, lines=[ground, person], features="dinov2")])
    save("features", [*plain_and_learned(astronaut, 7), *plain_and_learned(coffee, 4)])
