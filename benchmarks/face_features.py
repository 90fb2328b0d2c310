"""The three descriptions of a face in the affinity-aggregation experiment."""

import numpy as np
import scipy.fft
from scipy.ndimage import gaussian_filter
from skimage.feature import local_binary_pattern
from sklearn.decomposition import PCA

_PATTERNS = 59  # Uniform patterns of 8 neighbours, and one bin for the rest.


def lbp(faces, cells=4):
    """Square roots of the histograms of uniform LBP (8, 1) in a grid of cells."""
    n, side, _ = faces.shape
    framed = np.pad(faces.astype(np.uint8), ((0, 0), (1, 1), (1, 1)), mode="edge")
    codes = local_binary_pattern(framed.reshape(-1, side + 2), 8, 1, "nri_uniform").reshape(framed.shape)
    band = np.arange(side) * cells // side
    bins = (band[:, None] * cells + band) * _PATTERNS + codes[:, 1:-1, 1:-1].astype(int)
    width = cells * cells * _PATTERNS
    counts = np.bincount((bins + width * np.arange(n)[:, None, None]).ravel(), minlength=n * width)
    return np.sqrt(counts.reshape(n, width), dtype=np.float32)


def gabor(faces, step=4):
    """Magnitudes at 5 scales and 8 orientations, on every `step`-th pixel, each response at unit length."""
    n, side, _ = faces.shape
    spectra = scipy.fft.fft2(faces - faces.mean(axis=(1, 2), keepdims=True))
    u, v = np.meshgrid(*[2 * np.pi * scipy.fft.fftfreq(side)] * 2)
    responses = []
    for frequency in np.pi / 2 / np.sqrt(2) ** np.arange(5):
        for angle in np.pi * np.arange(8) / 8:
            offsets = (u - frequency * np.cos(angle)) ** 2 + (v - frequency * np.sin(angle)) ** 2
            filtered = spectra * np.exp(-0.5 * offsets * (np.pi / frequency) ** 2).astype(np.float32)
            # Folding the spectrum is the same as taking every step-th pixel afterwards.
            folded = filtered.reshape(n, step, side // step, step, side // step).sum(axis=(1, 3))
            responses.append(_unit(np.abs(scipy.fft.ifft2(folded)).reshape(n, -1)))
    return np.hstack(responses)


def evenly_lit(faces):
    """The logarithm, less its local mean and over its local contrast. Else eigenfaces describe the lamps."""
    faces = np.log(faces + 8)
    faces -= gaussian_filter(faces, (0, 2, 2))
    return faces / (np.sqrt(gaussian_filter(faces**2, (0, 3, 3))) + 0.02)


def whitened(rows, count=136):
    """The leading principal components, at equal variance, as unit rows."""
    analysis = PCA(count, whiten=True, svd_solver="randomized", iterated_power=2, random_state=0)
    return _unit(analysis.fit(rows[::3]).transform(rows)).astype(np.float32)


def _unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def features(X):
    faces = X.reshape(len(X), *[int(np.sqrt(X.shape[1]))] * 2)
    pixels = _unit(evenly_lit(faces).reshape(len(X), -1))
    return {"LBP": whitened(lbp(faces)), "Gabor": whitened(gabor(faces)), "eigenfaces": whitened(pixels)}
