"""Names of the fusion methods, free of numpy so that profiles and the command line can import them."""

from typing import Literal, get_args

CombinerName = Literal[
    "sum-platt",
    "sum-steady",
    "sum-gaussian",
    "any-wlr",
    "any-z",
    "any-f",
    "any-eer",
    "any-msllr",
    "any-pfa",
    "any-platt",
    "joint-gaussian",
    "independent-gaussian",
    "meta-svm",
]
AccumulatorName = Literal["sum", "mean", "gmm", "relative-entropy"]

COMBINERS: tuple[CombinerName, ...] = get_args(CombinerName)
ACCUMULATORS: tuple[AccumulatorName, ...] = get_args(AccumulatorName)

# The nine rows of the paper's Table 7, in its order and under its names.
PAPER_ROWS: dict[CombinerName, str] = {
    "sum-gaussian": "Prpsd. Gaussian WLR",
    "sum-platt": "Prpsd. Platt WLR",
    "joint-gaussian": "Joint Gaussian",
    "independent-gaussian": "Ind. Gaussian",
    "any-wlr": "AC Gaussian WLR",
    "any-z": "AC Z-norm",
    "any-f": "AC F-norm",
    "any-eer": "AC EER-norm",
    "meta-svm": "Meta-SVM",
}
