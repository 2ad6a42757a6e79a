"""Shapes whose agreement is known by hand."""

import numpy as np

from neckline.geometry import Grid, Structure
from neckline.geometry.filling import structure_from_outlines
from neckline.metrics.settings import MetricSettings, Tolerances

SPACE = Grid.axial((20, 48, 56), (2.5, 0.8, 1.1), (-30.0, -20.0, -100.0))


def within(tolerance_mm, **settings):
    return MetricSettings(Tolerances(1, tolerance_mm), **settings)


def block(name, slices, rows=(10, 30), columns=(10, 30), grid=SPACE):
    mask = np.zeros(grid.shape, dtype=bool)
    mask[slice(*slices), slice(*rows), slice(*columns)] = True
    return Structure.from_mask(name, grid, mask)


def blob(seed, name="Blob", grid=SPACE):
    """Three overlapping ellipsoids, with no symmetry."""
    random = np.random.default_rng(seed)
    places = np.moveaxis(np.indices(grid.shape), 0, -1) / grid.shape
    reaches = [((places - random.uniform(0.4, 0.6, 3)) / random.uniform(0.12, 0.3, 3)) ** 2 for _ in range(3)]
    return Structure.from_mask(name, grid, np.min(np.sum(reaches, axis=-1), axis=0) < 1)


def square(x, y, z, side):
    return np.array([[x, y, z], [x + side, y, z], [x + side, y + side, z], [x, y + side, z]], dtype=float)


def prism(name, slices, x=-10.3, y=-8.1, side=15.0, grid=SPACE):
    outlines = [square(x, y, grid.slice_origins_mm[number, 2], side) for number in slices]
    return structure_from_outlines(name, grid, outlines)
