"""Pictures of slices with millimetre axes and labels, for placing and checking outlines.

python scripts/atlas/view.py CT OUT.png axial --at=-30,-20,-10 --u=0,90 --v=-80,40 [--labels FILE]
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator
from shapes import AXES, as_structures, read_labels

from neckline.geometry.warp import axes_mm
from neckline.io.ct import read_ct


def draw(path, scan, structures, plane, places, u, v, window=(-160, 240), columns=3):
    """`scan` has an axial grid. `u` and `v` are the ranges of the two coordinates in the plane."""
    along, first, second = AXES[plane]
    axes = axes_mm(scan.grid)
    rows, ratio = -(-len(places) // columns), abs((v[1] - v[0]) / (u[1] - u[0]))
    figure = Figure(figsize=(13, 13 / columns * ratio * rows), layout="constrained")
    for place, panel in zip(places, figure.subplots(rows, columns, squeeze=False).flat, strict=False):
        index = int(np.abs(axes[along] - place).argmin())
        box = tuple(slice(index, index + 1) if axis == along else scan.grid.whole[axis] for axis in range(3))
        halves = scan.grid.spacing_mm / 2
        extent = [axes[axis][end] + sign * halves[axis] for axis in (first, second) for end, sign in ((0, -1), (-1, 1))]
        image = scan.hu[box].squeeze(along)
        panel.imshow(
            image, "gray", vmin=window[0], vmax=window[1], origin="lower", extent=extent, interpolation="bicubic"
        )
        for number, structure in enumerate(structures):
            if (mask := structure.mask_in(box).squeeze(along)).any():
                colour = colormaps["hsv"](number * 0.382 % 1)
                panel.contour(axes[first], axes[second], mask, [0.5], colors=[colour], linewidths=0.9)
                row, column = np.argwhere(mask)[mask.sum() // 2]
                name = structure.name.removeprefix("LN_Neck_")
                panel.text(axes[first][column], axes[second][row], name, color=colour, size=7, clip_on=True)
        panel.set(xlim=u, ylim=v[::-1] if plane == "axial" else v)
        panel.text(0.02, 0.95, f"{'zyx'[along]}={axes[along][index]:.1f}", color="yellow", transform=panel.transAxes)
        for ruler in (panel.xaxis, panel.yaxis):
            ruler.set_major_locator(MultipleLocator(10 if u[1] - u[0] < 170 else 20))
        panel.tick_params(labelsize=8)
        panel.grid(color="cyan", alpha=0.2, linewidth=0.5)
    figure.savefig(path, dpi=100)


def _numbers(text):
    return [float(part) for part in text.split(",")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("ct", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("plane", choices=AXES)
    for option in ("--at", "--u", "--v"):
        parser.add_argument(option, type=_numbers, required=True)
    parser.add_argument("--window", type=_numbers, default=[-160, 240])
    parser.add_argument("--columns", type=int, default=3)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--symmetric", action="store_true")
    given = parser.parse_args()
    ct = read_ct(given.ct).scan
    drawn = as_structures(read_labels(given.labels, ct, symmetric=given.symmetric), ct) if given.labels else {}
    draw(given.out, ct, drawn.values(), given.plane, given.at, given.u, given.v, given.window, given.columns)
