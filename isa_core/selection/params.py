"""The tuned numbers of key frame selection. They are arguments, and not settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UncertaintyWeights:
    """Log odds that a box is wrong, rounded from a logistic regression on simulated sessions."""

    intercept: float = -4.5
    smallness: float = 1.2  # per unit of log(`usual_side` / shorter side), within ±1
    usual_side: float = 30.0  # pixels
    max_distance: int = 30  # frames from a reviewed one; the odds grow with its root
    low_score: float = 1.5  # per unit of 1 - score
    at_edge: float = 1.2  # of the image
    end_frames: float = 3.0  # in which the term of 1 at a track's end falls to 1 / e
    size_change: float = 7.0  # per unit of change in the log sides per frame
    max_size_change: float = 0.2
    off_line: float = 2.0  # per unit of 1 - IoU with the line between reviewed boxes
    extrapolated: float = 1.2  # before or after all of the track's reviewed boxes
    unconfirmed: float = 2.5  # for a track without a reviewed box
    unreviewed_clip: float = 1.2  # the same, in a clip without a reviewed frame
    image: float = 2.0  # for a box of an untracked image
    image_low_score: float = 15.0  # there, per unit of 1 - score
    min_reason: float = 0.7  # from which a cause is given as the reason for a frame


@dataclass(frozen=True)
class AdaptiveParams:
    first_per_shot: int = 4  # frames in the first round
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
class SelectionParams:
    uncertainty: UncertaintyWeights = UncertaintyWeights()
    adaptive: AdaptiveParams = AdaptiveParams()
    min_round: int = 3  # frames
    audit_margin: float = 1.3  # factor on the random frames expected to confirm the target


DEFAULTS = SelectionParams()
