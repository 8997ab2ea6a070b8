"""LRRG: one frontal image of a given quality in, with nothing else, and the Findings out."""

import logging
from dataclasses import dataclass, field, replace
from typing import Self

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Image, Question, Study, View
from cxr_tasks.files.columns import shown
from cxr_tasks.tasks import tiers
from cxr_tasks.tasks.protocols.base import Funnel, TaskProtocol, question_on
from cxr_tasks.tasks.tiers import Tier, TierFile
from cxr_tasks.text.characters import one_line

logger = logging.getLogger(__name__)

_PUBLISHED_SIZES = {Tier.STANDARD: 1780, Tier.MILD: 515, Tier.SEVERE: 514, Tier.AUXILIARY: 669}


@dataclass(frozen=True)
class Tiered(TaskProtocol):
    tier: Tier = Tier.STANDARD
    estimated: bool = False
    _file: TierFile | None = field(default=None, hash=False)

    parser = "report"

    @property
    def identity(self) -> str:
        return "estimated-tiers.1" if self.estimated else "lrrg.1"

    @property
    def condition(self) -> dict[str, str]:
        return {"tier": str(self.tier)}

    @property
    def image_ids(self) -> frozenset[str]:
        assert self._file
        return frozenset(each for name in self._file.entries for each in tiers.spellings(name))

    def with_options(self, options: Options) -> Self:
        if options.tiers is None:
            raise SetupError(
                "This task needs a file that puts each image in a tier: --metadata "
                "cxr_tiers=tiers.csv, with the columns image and tier. There are two ways to get "
                "one.\n1. LRRG's own lists (arXiv 2604.10188) were not public at this release. "
                "Get them from its authors, for cxr_lrrg.\n"
                "2. `cxr-tasks tiers mimic --output tiers.csv` estimates tiers from the pixels, "
                "for cxr_estimated_mimic, and likewise for openi and custom. Those are not "
                "LRRG's tiers."
            )
        file = tiers.read(options.tiers)
        if file.is_estimated and not self.estimated:
            raise SetupError(
                f"{file.path} holds estimated tiers, which must not be scored as LRRG's. "
                "Use --tasks cxr_estimated_mimic."
            )
        return replace(self, _file=file)

    def questions(self, release: Release, funnel: Funnel) -> list[Question]:
        listed = self._listed(release)
        funnel.counts["images in the tier file"] = len(listed)
        chosen = funnel.keep(f"in the {self.tier} tier", listed, lambda row: row[0] == self.tier)
        chosen = funnel.keep("with Findings", chosen, lambda row: row[1].findings.strip())
        if not self.estimated and len(chosen) != (size := _PUBLISHED_SIZES[self.tier]):
            logger.warning(
                f"The {self.tier} tier has {len(chosen):,} images with Findings, and LRRG's has "
                f"{size:,}. Its scores are not comparable with the paper's."
            )
        # The template is given no field, so no replacement of it can add a history.
        questions = (
            question_on(study, "image-only", [image], one_line(study.findings), part=image.id)
            for _, study, image in chosen
        )
        return sorted(questions, key=lambda question: question.id)

    def _listed(self, release: Release) -> list[tuple[Tier, Study, Image]]:
        assert self._file
        known = {image.id: (study, image) for study in release.studies for image in study.images}
        listed: dict[str, tuple[Tier, Study, Image]] = {}
        for name, entry in self._file.entries.items():
            image_id = next((each for each in tiers.spellings(name) if each in known), None)
            if image_id is None:
                raise SetupError(
                    f"{entry.where}: {release.source} has no image {shown(name)}. Correct the "
                    "id, or remove the row."
                )
            study, image = known[image_id]
            if image.view is not View.FRONTAL:
                what = "a lateral" if image.view is View.LATERAL else "of an unknown view"
                raise SetupError(
                    f"{entry.where}: {shown(name)} is {what}, and only frontal images may be "
                    "shown. Remove the row."
                )
            if image_id in listed:
                raise SetupError(f"{entry.where}: {shown(image_id)} is repeated. Keep one row.")
            listed[image_id] = entry.tier, study, image
        return list(listed.values())


PROTOCOLS = {"tiered": Tiered()}
