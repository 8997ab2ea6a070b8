"""The lateral picture, with the breastbone on the left. It shows the same lesions, unboxed."""

from itertools import pairwise

from PIL import Image

from cxr_tasks.datasets.demo.anatomy import UNIT_MM, Chest, Frame, wedge
from cxr_tasks.datasets.demo.cases import Case, Kind, Lesion, Side
from cxr_tasks.datasets.demo.curves import Curve, SeededRandom, moved, oval, smooth, x_at
from cxr_tasks.datasets.demo.film import Film, Layer, ramp, vessel_tree
from cxr_tasks.datasets.demo.frontal import pacemaker, patchy

_FRONT = smooth((0.03, 0.11), (-0.06, 0.12), (-0.19, 0.27), (-0.275, 0.52), (-0.29, 0.95))
_BACK = smooth((0.03, 0.11), (0.13, 0.12), (0.24, 0.28), (0.285, 0.58), (0.265, 0.95))
_SPINE = smooth((0.02, -0.15), (0.06, 0.08), (0.17, 0.3), (0.2, 0.6), (0.16, 0.9), (0.11, 1.25))
_AORTA = smooth((-0.1, 0.55), (-0.115, 0.36), (-0.02, 0.28), (0.1, 0.34), (0.12, 0.6), (0.1, 0.85))
_TRACHEA = smooth((-0.06, -0.05), (-0.01, 0.2), (0.025, 0.44))
_ARMS = smooth((0.16, 0.3), (0.14, 0.05), (-0.4, -0.25), (-0.55, -0.05), (-0.1, 0.24), closed=True)
_HILUM = (0.01, 0.46)


def draw_lateral(case: Case) -> Image.Image:
    seed = f"{case.id} lateral"
    film, chest = Film(Frame.of(seed, case.patient), seed), Chest.of(case.patient)
    density = _soft_tissue(film, chest) * (1 - 0.76 * _lung_air(film, chest, case))
    density += _bones(film, chest)
    if case.lesion(Kind.PACEMAKER):
        floor = chest.dome_y
        lead = smooth((-0.22, 0.29), (-0.12, 0.2), (-0.04, 0.3), (-0.03, floor), (-0.22, floor))
        density += pacemaker(film, oval((-0.235, 0.32), 0.016, 0.046), lead)
    return film.expose(density, marker="L")


def _soft_tissue(film: Film, chest: Chest) -> Layer:
    front, back = -0.34 - chest.fat, 0.35 + chest.fat
    trunk = smooth(
        (-0.14, -0.3), (-0.11, 0.08), (-0.28, 0.26), (front - 0.01, 0.55), (front, 1.4),
        (back - 0.07, 1.4), (back + 0.01, 0.6), (0.3, 0.22), (0.15, 0.04), (0.12, -0.3),
    )  # fmt: skip
    depth = film.fill(trunk, soft=0.004) * (0.16 + 0.8 * film.cloud(trunk, 0.05))
    depth *= 1 + 0.2 * ramp(film.y, 0.6, 0.95) + 0.025 * film.mottle(40)
    stomach = film.fill(oval((-0.08, chest.dome_y + 0.095), 0.06, 0.028), soft=0.013)
    trachea = film.lines([(_TRACHEA, 0.034)], soft=0.004)
    return depth * (1 - 0.24 * stomach - 0.22 * trachea) + 0.2 * film.fill(_ARMS, soft=0.02)


def _lung_air(film: Film, chest: Chest, case: Case) -> Layer:
    lungs = _FRONT[::-1] + _BACK
    air = film.fill(lungs, soft=0.005) * (0.45 + 0.55 * film.fill(lungs, soft=0.04))
    air *= 0.35 + 0.65 * ramp(film.y, 0.1, 0.42)
    for side in Side:
        arch = smooth((-0.4, 0.06), (-0.1, -0.03), (0.15, 0.02), (0.29, 0.17))
        abdomen = [*moved(arch, down=chest.dome(side)), (0.4, 2), (-0.4, 2)]
        air *= 1 - (0.55 if side is Side.RIGHT else 1) * film.fill(abdomen, soft=0.003)

    enlarged = case.lesion(Kind.CARDIOMEGALY)
    back = 0.08 + 0.025 * enlarged.size if enlarged else 0.035
    floor = chest.dome_y + 0.1
    heart = smooth(
        (-0.1, 0.4), (-0.18 - back / 2, 0.5), (-0.3, 0.64), (-0.28, floor), (back - 0.04, floor),
        (back + 0.02, 0.62), (back - 0.03, 0.47), closed=True,
    )  # fmt: skip
    air *= 1 - 0.55 * film.fill(heart, soft=0.008)
    air *= 1 - 0.2 * film.lines([(_AORTA, 0.062)], soft=0.007) * ramp(film.y, 0.75, 0.35)
    air *= 1 - _markings(film, case.patient)
    for lesion in case.lesions:
        air *= 1 - _airless(film, chest, lesion)
    return air


def _markings(film: Film, patient: str) -> Layer:
    rng = SeededRandom(f"{patient} lateral vessels")
    markings = 0.25 * film.fill(oval(_HILUM, 0.04, 0.055), soft=0.016) + 0.035 * film.mottle(5)
    for _ in range(3):
        angles = [rng.between(-0.3, 0.3) + angle for angle in (-2.3, -1, 0.2, 0.8, 1.2, 2.2, 2.9)]
        trees = [stroke for angle in angles for stroke in vessel_tree(rng, _HILUM, angle, 0.011)]
        markings += 0.075 * film.lines(trees, soft=0.003)
    return markings


def _airless(film: Film, chest: Chest, lesion: Lesion) -> Layer | float:
    """Return the share of air that a lesion replaces: less here, as rays cross both lungs."""
    size, dome = lesion.size, chest.dome(lesion.side)
    centre = ((-0.07, 0.3), (-0.13, 0.46), (0.15, 0.62))[lesion.zone]
    match lesion.kind:
        case Kind.EFFUSION:
            level = dome - (-0.03, 0.07, 0.19)[size]
            meniscus = smooth(
                (-0.3, level - 0.02), (0, level), (0.23, level + 0.01), (0.3, level - 0.11)
            )
            return 0.7 * film.fill([*meniscus, (0.3, 1), (-0.3, 1)], soft=0.008)
        case Kind.CONSOLIDATION:
            return 0.85 * patchy(film, wedge(centre, 1 if centre[0] > 0 else -1, size))
        case Kind.EDEMA:
            haze = film.cloud(oval(_HILUM, 0.2, 0.22), 0.05) * (1 + 0.3 * film.mottle(7))
            return haze * (0.3 + 0.14 * size)
        case Kind.NODULE:
            radius = lesion.diameter_mm / UNIT_MM / 2
            return 0.45 * film.fill(oval(centre, radius, radius), soft=0.003)
        case Kind.ATELECTASIS:
            return 0.45 * film.fill(oval((0.1, dome - 0.075), 0.085, 0.008), soft=0.003)
        case Kind.PNEUMOTHORAX:
            edge = [(x, y) for x, y in moved(_FRONT, 0.025, 0.03 + 0.03 * size) if y < 0.45]
            return 0.14 * film.lines([(edge, 0.003)])
    return 0.0


def _bones(film: Film, chest: Chest) -> Layer:
    tops = [-0.1 + 0.043 * level + 0.0005 * level * level for level in range(24)]
    bodies = [_vertebra(top, 0.8 * (below - top)) for top, below in pairwise(tops)]
    arches = film.lines([(moved(_SPINE, 0.075), 0.04)], soft=0.008) * (1 + 0.3 * film.mottle(14))
    sternum = [(x - 0.02, y) for x, y in _FRONT if 0.2 < y < 0.66]
    bones = 0.17 * film.bone(film.fill(*bodies)) + 0.09 * arches
    bones += 0.12 * film.bone(film.lines([(sternum, 0.024)], soft=0.003))
    for shift in (0, 0.016):  # the ribs of the two sides do not quite overlap
        ribs = [(moved(_rib(number, chest), shift / 2, shift), 0.022) for number in range(1, 11)]
        bones += film.bone(film.lines(ribs, 0.003)) * (0.015 + 0.06 * ramp(film.x, -0.25, 0.25))
    return bones * (1 + 0.1 * film.mottle(5))


def _vertebra(top: float, height: float) -> Curve:
    bottom, half = top + height, 0.028 + 0.016 * top
    upper, lower = x_at(_SPINE, top), x_at(_SPINE, bottom)
    tilt = half * (lower - upper) / height
    waist = (upper + lower) / 2, top + height / 2
    front = smooth(
        (upper - half, top + tilt),
        (waist[0] - 0.75 * half, waist[1] + tilt),
        (lower - half, bottom + tilt),
    )
    return [*front, (lower + half, bottom - tilt), (upper + half, top - tilt)]


def _rib(number: int, chest: Chest) -> Curve:
    root = 0.085 + number * chest.rib_spacing
    back, front = x_at(_BACK, root + 0.03), x_at(_FRONT, root + 0.2)
    return smooth(
        (back - 0.05, root - 0.01), (back + 0.035, root + 0.015), (back - 0.06, root + 0.09),
        (front / 3, root + 0.19), (front + 0.05, root + 0.22),
    )  # fmt: skip
