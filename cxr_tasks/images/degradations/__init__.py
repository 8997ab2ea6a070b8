"""Synthetic defects of radiographs, seeded by the image's id."""

from cxr_tasks.images.degradations.defects import DEFECTS, MIXTURES, STRENGTHS, VERSION
from cxr_tasks.images.degradations.recipe import Recipe

__all__ = ["DEFECTS", "MIXTURES", "STRENGTHS", "VERSION", "Recipe"]
