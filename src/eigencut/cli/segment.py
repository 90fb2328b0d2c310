"""`eigencut segment`."""

import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from eigencut._core.errors import InputError
from eigencut.cli import console
from eigencut.cli import options as shared

if TYPE_CHECKING:
    from eigencut.io.images.clips import Movie
    from eigencut.segmentation.strokes import Strokes

_LISTED = 12


def _path(*names: str, help: str) -> Any:
    return Option(*names, metavar="FILE", help=help)


def segment(
    source: Annotated[
        Path, Argument(metavar="FILE", help="PNG, JPEG, TIFF, GIF, .npy, a video, or a folder of frames.")
    ],
    k: Annotated[
        str | None,
        Option("-k", "--segments", metavar="N", help="How many. By default 4, and 6 for a clip."),
    ] = None,
    output: Annotated[
        Path | None, _path("-o", "--output", help="The labels: .png, .tif or .npy; .npy for a clip.")
    ] = None,
    overlay: Annotated[
        Path | None, _path("--overlay", help="The segments drawn on the picture; .mp4 or .gif for a clip.")
    ] = None,
    scribbles: Annotated[
        Path | None,
        _path("--scribbles", help="Strokes, a colour for each segment, on the picture or on a blank layer."),
    ] = None,
    scribbles_frame: Annotated[
        int | None,
        Option(min=0, metavar="N", help="The frame that they were drawn on. By default the one they match."),
    ] = None,
    box: Annotated[
        str | None,
        Option(metavar="T,L,B,R", help="Top, left, bottom and right of a box round an object, in pixels."),
    ] = None,
    cutout: Annotated[
        Path | None, _path("--cutout", help="The boxed or scribbled object, as a PNG with a soft edge.")
    ] = None,
    features: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Follow meaning: dinov2, a folder that holds that model, or a .npy file."
        ),
    ] = None,
    mask: Annotated[
        Path | None, _path("--mask", help="Black or transparent where pixels are left out.")
    ] = None,
    resize: Annotated[
        str | None, Option(metavar="SIZE", help="The longest side (640), WIDTHxHEIGHT, or a share (50%).")
    ] = None,
    frames: Annotated[
        str | None, Option(metavar="A:B[:STEP]", help="Frames from A up to but not B, counted from 0.")
    ] = None,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    device: shared.Device = None,
    scheduler: shared.Scheduler = None,
    quiet: shared.Quiet = False,
) -> None:
    """Divide a picture or a clip into segments."""
    outputs = [output, overlay, cutout]
    if not any(outputs):
        raise InputError(
            "Say where the result goes: -o for the labels, --overlay for a view of them, "
            "or --cutout for an object."
        )
    if cutout and box is None and scribbles is None:
        raise InputError("--cutout needs to know the object. Give --box, --scribbles or both.")
    patches = Path(features) if features and features.lower().endswith(".npy") else None
    wanted, picked, sides, start = _count(k), _picked(frames), _sides(box), time.perf_counter()
    with console.working(quiet, jobs), shared.on_device(device, jobs), ExitStack() as stack:
        from eigencut.cli import segment_files as files
        from eigencut.cli.scheduler import connected
        from eigencut.io.arrays import read_npy
        from eigencut.io.images.clips import is_frame, label_file, open_movie
        from eigencut.segmentation import segment_image, segment_video

        console.check_paths([source, scribbles, mask, patches], outputs, is_frame)
        original = open_movie(source, picked)
        movie = original.resized(_size(resize, original.shape[1], original.shape[2]))
        is_clip = movie.shape[0] > 1
        if scheduler and not is_clip:
            raise InputError("--scheduler is for clips. One picture is segmented on this machine.")
        if is_clip and (sides or cutout):
            raise InputError(
                f"--box and --cutout are for one picture, and {source} has {movie.shape[0]:,} frames. "
                "Pick one with --frames."
            )
        files.check_outputs(movie, output, overlay, cutout)
        strokes = files.read_strokes(scribbles, scribbles_frame, original, movie, sides is not None)
        inside = files.read_mask(mask, original, movie)
        strokes = strokes if sides is None else files.with_box(strokes, sides, original, movie, inside)
        if strokes is not None and wanted not in (None, len(strokes.values)):
            marks = "the scribbles mark" if scribbles else "a box makes"
            console.say(f"Warning: {marks} {len(strokes.values)} segments, so -k {k} is not used.")
        count = wanted or (6 if is_clip else 4)
        settings: dict[str, Any] = {"mask": inside, "random_state": seed, "n_jobs": jobs}
        settings["features"] = read_npy(patches) if patches else features
        if is_clip:
            if scheduler:
                stack.enter_context(connected(scheduler, jobs))
            labels = stack.enter_context(label_file(output, movie.shape[:3]))
            segment_video(movie.on_dask() if scheduler else movie, count, strokes, out=labels, **settings)
            sizes = files.finish_clip(movie, labels, strokes, count, overlay)
        else:
            pixels = movie[:1][0]
            found = segment_image(pixels, count, strokes, **settings)
            sizes = files.finish_picture(pixels, found, strokes, count, output, overlay, cutout)
    if not quiet:
        console.say(_summary(movie, sizes, strokes, time.perf_counter() - start))
        console.say(f"Wrote {' and '.join(str(path) for path in outputs if path)}.")


def _count(text: str | None) -> int | None:
    if text is not None and not (text.strip().isdecimal() and int(text)):
        raise InputError(
            f"-k takes a whole number of at least 1, not {text!r}. Segments have no auto: a picture can be "
            "divided at any level of detail. Try a few numbers, or mark what you want with --scribbles."
        )
    return None if text is None else int(text)


def _picked(text: str | None) -> slice:
    if text is None:
        return slice(None)
    if re.fullmatch(r"\s*\d+\s*", text):
        return slice(int(text), int(text) + 1)
    match = re.fullmatch(r"(-?\d+)?:(-?\d+)?(?::(0*[1-9]\d*)?)?", text.replace(" ", ""))
    if not match:
        raise InputError(
            f"--frames takes a frame (7), a range (0:100) or one with a step (::5), not {text!r}."
        )
    return slice(*(None if part is None else int(part) for part in match.groups()))


def _sides(text: str | None) -> list[float] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\W*?-?\d+(\.\d+)?([,\s]+-?\d+(\.\d+)?){3}\W*", text):
        raise InputError(f"--box takes top, left, bottom and right in pixels (40,60,300,420), not {text!r}.")
    return [float(side) for side in re.findall(r"-?\d+(?:\.\d+)?", text)]


def _size(text: str | None, rows: int, columns: int) -> tuple[int, int]:
    if text is None:
        return rows, columns
    plain = text.replace(" ", "").lower()
    if match := re.fullmatch(r"([1-9]\d{0,8})[x×]([1-9]\d{0,8})", plain):
        return int(match[2]), int(match[1])
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)%|([1-9]\d{0,8})", plain)
    if not match or not float(match[1] or match[2]):
        raise InputError(f"--resize takes the longest side (640), a size (640x480) or 50%, not {text!r}.")
    scale = float(match[1]) / 100 if match[1] else int(match[2]) / max(rows, columns)
    return max(1, round(rows * scale)), max(1, round(columns * scale))


def _summary(movie: "Movie", sizes: Any, strokes: "Strokes | None", seconds: float) -> str:
    frames, rows, columns = movie.shape[:3]
    what = f"{columns:,} × {rows:,} pixels" + (f" and {frames:,} frames" if frames > 1 else "")
    lines = [f"Found {len(sizes)} segment{'s' * (len(sizes) > 1)} in {what} in {seconds:.1f} s."]
    for place, size in enumerate(sizes[:_LISTED]):
        label = place if strokes is None else strokes.values[place]
        paint = (
            "" if strokes is None or strokes.colours is None else f"  #{bytes(strokes.colours[place]).hex()}"
        )
        lines.append(f"  {label:>3}  {size / sizes.sum():6.1%}{paint}")
    return "\n".join(lines + ["    …"] * (len(sizes) > _LISTED))
