"""Whether more cases would help, judged by what the last doubling gained."""

import numpy as np

from neckline.study.statistics import hodges_lehmann
from neckline.train.figures import CurvePoint, case_means, mean_dice

SHARES = (0.25, 0.5)  # beside the model itself
_WORTHWHILE_DICE = 0.01
_LEARNED_DICE = 0.5


def advice(curve: list[CurvePoint]) -> str:
    if len(curve) < 2:
        return "Cannot tell whether more cases would help: there are too few patients to train on a share of them."
    if mean_dice(curve[-1].scores) < _LEARNED_DICE:
        return "Cannot tell whether more cases would help: the model has not learned the task yet. Train for longer."
    fewer, more = (case_means(point.scores) for point in curve[-2:])
    gain = hodges_lehmann(np.array([more[case] - fewer[case] for case in more]))
    if not np.isfinite(gain.low):
        return f"Cannot tell whether more cases would help: that takes 6 held-out patients, and there are {len(more)}."
    seen = (
        f"From {curve[-2].patients} to {curve[-1].patients} patients, Dice changed by {gain.value:+.3f} (95% interval "
        f"{gain.low:+.3f} to {gain.high:+.3f}; one run each, so chance in training is not in it)."
    )
    means = [np.mean(list(case_means(point.scores).values())) for point in curve]
    if gain.value >= _WORTHWHILE_DICE and np.diff(means).min() < 0:  # a rise after a fall is the chance of training
        return f"Cannot tell whether more cases would help: the curve falls as well as rises. {seen}"
    if gain.low > 0 and gain.value >= _WORTHWHILE_DICE:
        return f"More cases would probably help. {seen}"
    if gain.high < _WORTHWHILE_DICE:
        return f"More cases would probably not help at this training time; with more time they might. {seen}"
    return f"Cannot tell whether more cases would help. {seen} Holding out more patients would narrow it."
