"""What a sensor learns of its own site with no labels: its ordinary vehicle, and how common targets are."""

import math

import msgspec
import numpy as np

from passby.arrays import Floats, PassScans, Scans
from passby.fusion.model import Model, Verdict

TRAINING_PASSES = 8.0  # at first, the training sites count for this many passes
REMEMBERED_PASSES = 200.0
TARGET_WEIGHT = 0.1  # a convoy must not become the ordinary vehicle, but a site where all alerts must recover
LARGEST_STEP = 3.0  # 15 dB: no one odd sound can pull further
SHARE_PASSES, PRIOR_PASSES = 500, 4.0
SHARE_LIMITS = (0.002, 0.98)


class SiteStatistics(msgspec.Struct):
    """Plain numbers, so that they can be kept across a restart. They hold for one model."""

    model_id: str = ""
    offset: list[float] = []  # of this site's ordinary passage from the training sites'
    weight: float = 0.0  # of the passes behind that
    llrs: list[float] = []  # of the latest vehicles, calibrated
    target_share: float | None = None

    def follow(self, model: Model) -> None:
        """Start afresh if the model is another."""
        if model.id != self.model_id:
            self.model_id, self.offset, self.weight, self.llrs, self.target_share = (
                model.id,
                [],
                0.0,
                [],
                None,
            )

    def adapted(self, passed: PassScans) -> PassScans:
        """The pass as it would have sounded at the training sites."""
        if not self.offset:
            return passed
        features = passed.scans.features.copy()
        features[:, : len(self.offset)] -= np.array(self.offset, np.float32)
        return passed._replace(scans=Scans(passed.scans.level_db, features))

    def add_passage(self, adapted: PassScans, ordinary: Floats | None, *, is_target: bool) -> None:
        """A running mean of the vehicles that are no targets."""
        if ordinary is not None:
            weight = TARGET_WEIGHT if is_target else 1.0
            self.weight = min(self.weight + weight, REMEMBERED_PASSES)
            step = np.clip(adapted.scans.features[0, : len(ordinary)] - ordinary, -LARGEST_STEP, LARGEST_STEP)
            self.offset = (
                np.array(self.offset or 0.0) + step * weight / (self.weight + TRAINING_PASSES)
            ).tolist()

    def add_vehicle(self, model: Model, adapted: PassScans | None, verdict: Verdict) -> None:
        if adapted:
            self.add_passage(adapted, model.ordinary_passage, is_target=verdict.target)
        self.llrs = [*self.llrs[1 - SHARE_PASSES :], min(max(model.calibrated(verdict.llr), -30), 30)]
        # Two steps of expectation maximization for the mixture of targets and clutter, from the last estimate.
        start, ratios = model.profile.fusion.prior, np.exp(-np.array(self.llrs))
        share = self.target_share or start
        for _ in range(2):
            targets = float((share / (share + (1 - share) * ratios)).sum())
            share = (targets + PRIOR_PASSES * start) / (len(ratios) + PRIOR_PASSES)
        self.target_share = (
            min(max(share, SHARE_LIMITS[0]), SHARE_LIMITS[1]) if math.isfinite(share) else start
        )
