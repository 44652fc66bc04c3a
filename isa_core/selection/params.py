"""The tuned numbers of key frame selection. They are arguments, and not settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UncertaintyWeights:
    """Log odds that a box is wrong, as `python -m benchmarks.risks` fits them."""

    intercept: float = -5.6
    distance: float = 0.2  # per unit of log(frames to a reviewed one)
    smallness: float = 1.7  # per unit of log(30 pixels / shorter side), within ±1
    low_score: float = 3.8  # per unit of 1 - score
    at_edge: float = 0.7  # of the image
    overlap: float = 1.2  # per share of the box that lies in another
    near_end: float = 1.0  # at an unreviewed start or end of its track
    size_change: float = 6.1  # per unit of change in the log sides per frame
    speed: float = 0.7  # per box size a frame
    off_line: float = 3.0  # per unit of 1 - IoU with the line between reviewed boxes
    extrapolated: float = 2.5  # before or after all of the track's reviewed boxes
    unconfirmed: float = 2.5  # for a track without a reviewed box
    image: float = -2.6  # the intercept for a box of an untracked image
    image_low_score: float = 17.0
    image_few_reviews: float = 0.4  # per unit of log(20 / reviewed frames)


@dataclass(frozen=True)
class AdaptiveParams:
    first_per_shot: int = 4  # frames in the first round
    first_drawn: int = 2  # the same, where some class has no proposals
    max_first: int = 40  # frames in the first round, whose proposals are the worst
    growth: float = 1.6  # factor on the frames asked for so far, per round
    image_round: int = 40  # images in a round, above which rounds grow only by `image_growth`
    image_growth: float = 0.2  # share of those asked for: unlike frames, each adds to the model
    random_share: float = 1 / 3  # of a round, for the quality estimate
    missed_errors: float = 0.01  # per frame, for objects that have no label
    distance_power: float = 0.7  # errors grow as this power of the distance from a key frame
    gap_candidates: int = 48  # positions tried in each gap
    use_diversity: bool = True  # otherwise images are picked evenly
    image_block: int = 1000  # images that compete on diversity, which keeps the time linear
    max_compared: int = 2000  # reviewed images that they are compared with
    image_candidates: int = 12  # tried for each pick


@dataclass(frozen=True)
class ErrorModelParams:
    min_frames: int = 4  # corrected ones with proposals, for a first forecast
    learning_exponent: float = 0.5  # the error rate falls as this power of the reviewed frames
    recency: float = 1.5  # a frame counts by this power of the share of reviews that preceded it
    risk_std: float = 1.3  # of the logarithm of errors over risks, between sessions
    miss_std: float = 2.0  # the same, for the `miss_rate`
    misplaced_share: float = 0.6  # of wrong boxes, before any is seen
    miss_rate: float = 0.03  # of objects with no box near them, after one reviewed frame
    miss_exponent: float = 0.7  # it falls as this power of the reviewed frames
    unseen_errors: float = 0.3  # that are assumed among the checked boxes of a class, at least
    prior_errors: float = 2.0  # that the interval counts beside those found
    dispersion: float = 1.5  # variance of a count of errors, over its mean
    model_variance: float = 0.15  # relative, of the expected errors, however many were found


@dataclass(frozen=True)
class StoppingParams:
    min_f1: float = 0.95
    min_class_f1: float = 0.7
    min_class_errors: float = 3  # that were found in a class, for it to count as poor
    min_growth: float = 0.15  # share of the reviewed frames that a round adds, at least


@dataclass(frozen=True)
class SelectionParams:
    uncertainty: UncertaintyWeights = UncertaintyWeights()
    adaptive: AdaptiveParams = AdaptiveParams()
    errors: ErrorModelParams = ErrorModelParams()
    stopping: StoppingParams = StoppingParams()
    min_round: int = 3  # frames
    audit_margin: float = 1.3  # factor on the random frames expected to confirm the target


DEFAULTS = SelectionParams()
