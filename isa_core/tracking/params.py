"""The tuned numbers of tracking. They are arguments, for benchmarks to vary, and not settings.

A `_std` is a standard deviation, in box sizes unless noted. A `_dof` is the degrees of freedom of
Student-t noise, whose heavy tail tolerates outliers. Costs and gains are log odds.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

_T = TypeVar("_T")


@dataclass(frozen=True)
class AppearanceParams:
    core: tuple[float, float] = (0.5, 0.8)  # shares of width and height that are rarely background
    texture_weight: float = 0.5  # squared norm of that part of an embedding
    chroma_gain: float = 3.0  # over brightness, which shade and background also change


@dataclass(frozen=True)
class CameraMotionParams:
    max_residual: float = 0.9  # share of the boxes' motion that compensation may leave
    flow_samples: int = 32  # along the longer side, to which a zoom is fitted
    max_zoom: float = 0.1  # from one frame to the next


@dataclass(frozen=True)
class TubeletParams:
    duplicate_iou: float = 0.75  # above which two boxes are one object, whatever their classes
    min_density: float = 0.5  # share of its frames in which a tubelet is detected
    max_age: int = 15  # frames without a detection
    motion_gate: float = 13.28  # chi-squared at 99% for four degrees of freedom
    appearance_gate: float = 0.8  # appearance distance
    max_cost: float = 1.5  # of a match, where each gate counts 1
    class_change_cost: float = 0.25  # in the same unit
    measurement_std: float = 0.12
    acceleration_std: float = 0.04  # per frame squared
    initial_speed_std: float = 0.35  # per frame
    size_std: float = 0.25  # of the logarithm of a side
    embedding_rate: float = 0.3  # share of a new detection in the moving average


@dataclass(frozen=True)
class SiameseParams:
    template_side: int = 6  # samples along each side of the box
    search_margin: int = 4  # samples beyond each side of the box
    distance_penalty: float = 0.1  # correlation, at a shift of `search_margin`
    max_frames: int = 10  # by which a track is extended in each direction
    min_similarity: float = 0.7  # normalised correlation with the template
    min_similarity_detected: float = 0.5  # the same, where a detection agrees
    min_detection_score: float = 0.5
    same_object_iou: float = 0.5
    min_visible: float = 0.7  # share of the box that is inside the image


@dataclass(frozen=True)
class TrackletParams:
    min_iou: float = 0.5  # of two boxes on consecutive frames
    rival_iou: float = 0.2  # from which another box competes for one of them
    margin: float = 0.35  # in IoU times score, over the best rival


@dataclass(frozen=True)
class LinkParams:
    velocity_frames: int = 6
    appearance_frames: int = 15
    clear_frames: float = 3  # unoccluded ones, for an appearance to count in full
    shift_std: tuple[float, float] = (0.08, 0.7)  # without tracks to fit: a * gap^b
    growth_std: tuple[float, float] = (0.06, 0.3)  # the same, of the logarithm of a side
    min_std: float = 0.04
    abrupt_shift: tuple[float, float] = (0.3, 0.5)  # the same two, of an abrupt move
    abrupt_growth: tuple[float, float] = (0.3, 0.1)
    abrupt: float = 0.1  # its probability, until there are tracks to fit
    min_abrupt: float = 0.005
    prior_pairs: float = 10  # for which those count, at a gap of one frame
    max_pairs: int = 2000  # to which a model is fitted
    growth_weight: float = 0.35
    appearance_gap: int = 12  # frames between the two boxes of a pair
    min_appearance_pairs: int = 30
    appearance_prior: tuple[float, float] = (-1.0, 1.5)  # with fewer: the middle and the slope
    shrinkage: float = 0.15  # of the covariance within tracks
    appearance_trust: float = 0.5  # as it is fitted to the tracks that it is used on
    max_appearance_cost: float = 4.0


@dataclass(frozen=True)
class AssociationParams:
    score_weight: float = 2.5  # per unit of a detection's logit over that of the threshold
    detection_gain: float = 2.0  # at the threshold
    max_gain: float = 6.0  # of one detection
    tracklet_gain: float = 9.0  # for a tracklet that stands alone, which a track should not skip
    alone_iou: float = 0.3  # with a stronger detection, at which that has fallen to 0
    shadow_cost: float = 8.0  # per unit of IoU with a stronger detection
    open_cost: float = 16.0  # of a track that starts or ends in open view
    edge_cost: float = 8.0  # the same, at the image's edge
    exit_frames: float = 4.0  # in which an object would reach the edge, to count as there
    shot_end_cost: float = 3.0  # the same, per unit of log(1 + frames to an end of the shot)
    gap_cost: float = 0.5  # per unit of log(frames) that a link spans
    overlooked_cost: float = 12.0  # of a link across a key frame
    candidates: int = 8  # nearest tracklets that are tried at each gap
    search_sizes: float = 2.0  # box sizes, which count as much as being half the gap off
    search_frames: int = 8  # for which the search follows an object's velocity
    passes: int = 2


@dataclass(frozen=True)
class PropagationParams:
    min_score: float = 0.75  # share of the threshold, for a detection to be linked
    end_score: float = 0.5  # the same, for it to begin or end a track
    covered_iou: float = 0.5  # above which two boxes are of one object
    min_density: float = 0.5  # share of its frames in which an unconfirmed track is confident
    new_track_margin: int = 2  # frames that an unconfirmed track must keep from a key frame
    erratic_frames: int = 8  # within which the probability of an abrupt move is taken
    erratic_range: tuple[float, float] = (0.1, 0.2)  # over which smoothing fades out
    erratic_track_frames: int = 2  # confident detections, for a new track of such a class


@dataclass(frozen=True)
class IdSwitchParams:
    passes: int = 8
    crossing_iou: float = 0.05
    max_occlusion: float = 0.3  # share of a box inside another, for its appearance to count
    max_pause: int = 3  # frames between such boxes, for them to be surely of one object
    appearance_frames: int = 30  # such boxes on each side of a crossing
    motion_weight: float = 0.5
    margin: float = 3.0  # by which exchanged tracks must fit better


@dataclass(frozen=True)
class GapParams:
    """Errors are those of an interpolated box's centre, in box sizes."""

    speed_error: float = 0.15  # per box size that it has moved from the gap's ends
    abrupt_error: float = 1.0  # times the probability of an abrupt move
    max_error: float = 0.06  # in open view, with no detection
    support_error: float = 0.15  # more, times the score of a detection that agrees
    hidden_error: float = 0.25  # more, times the share of it that is hidden
    blind_error: float = 1.0  # more, times the share of its reviewed boxes that are undetected
    hidden_share: float = 0.6  # from which a box is of a hidden object
    min_support: float = 0.3  # score, under which the detector has missed a reviewed box
    overlooked: int = 4  # frames in the longest gap across a key frame that is filled


@dataclass(frozen=True)
class SmoothingParams:
    min_jitter_std: float = 0.06  # of a detection
    bias_std: float = 0.08  # of a detection
    bias_frames: float = 8.0  # in which the autocorrelation of the bias falls to 1 / e
    drawn_std: float = 0.015
    accepted_std: float = 0.1  # of a proposal that a person left alone
    centre_ratio: float = 0.65  # of a centre's error to a side's: it is the mean of two edges
    occlusion_variance: float = 20.0  # relative increase, for a detection that is fully covered
    acceleration_std: tuple[float, float] = (0.01, 0.007)  # of centre and size, per frame squared
    momentum: tuple[float, float] = (0.99, 0.95)  # share of their velocity kept per frame
    agility: tuple[float, float] = (0.15, 0.15)  # more of both, per box size a frame of speed
    flow_std: float = 0.04
    fast_flow_std: float = 2.0  # times the squared speed, since flow loses fast objects
    fit_noise: bool = True  # to each track, among these multiples of the defaults:
    acceleration_scales: tuple[float, ...] = (0.3, 1, 3, 10, 30)
    flow_scales: tuple[float, ...] = (1, 3, 10, 30)
    bias_scales: tuple[float, ...] = (0.5, 1, 2)
    noise_dof: float = 4.0
    iterations: int = 2  # of reweighted least squares
    restore_truncated: bool = True  # boxes that the image's edge cuts
    gap_score: float = 0.5  # of an interpolated box, as a share of its track's mean score


@dataclass(frozen=True)
class SkippingParams:
    """An object's loss in a gap is from 0 to 1. Distances are in box sizes."""

    max_loss: float = 0.02  # the mean over the objects, in a gap that is skipped
    unclear_loss: float = 0.5  # more, times the share of them that are faint or occluded
    unmatched_loss: float = 0.5  # of a box that the other end of the gap lacks
    loss_range: tuple[float, float] = (0.05, 0.5)  # distances over which that of a match grows
    max_distance: float = 1.5  # of a match, from where the flow leads
    growth_weight: float = 0.75  # distance per unit of the logarithm of a side
    speed_weight: float = 0.1  # distance per box size moved
    min_score: float = 0.3  # of a detection that a confident one may be matched with
    clear_score: float = 0.33  # share of the way from the threshold to 1, from which none is faint
    max_occlusion: float = 0.5  # share of a box inside another, from which it is wholly unclear
    dense_frames: int = 33  # around a skipped one
    dense_share: float = 0.6  # of those that are scanned, from which it is scanned too
    scene_distance: float = 0.13  # RMS between two frames' embeddings, from which none is skipped


@dataclass(frozen=True)
class Sam2Params:
    max_frames: int = 12  # from the key frame, in each direction
    same_object_iou: float = 0.5  # where two windows meet
    max_margin: float = 0.5  # box sides between a box and its mask, beyond which the mask is wrong
    min_component: float = 0.1  # share of a mask's largest component, below which one is noise


@dataclass(frozen=True)
class TrackingParams:
    appearance: AppearanceParams = AppearanceParams()
    camera_motion: CameraMotionParams = CameraMotionParams()
    tubelets: TubeletParams = TubeletParams()
    siamese: SiameseParams = SiameseParams()
    tracklets: TrackletParams = TrackletParams()
    links: LinkParams = LinkParams()
    association: AssociationParams = AssociationParams()
    propagation: PropagationParams = PropagationParams()
    id_switches: IdSwitchParams = IdSwitchParams()
    gaps: GapParams = GapParams()
    smoothing: SmoothingParams = SmoothingParams()
    skipping: SkippingParams = SkippingParams()
    sam2: Sam2Params = Sam2Params()

    def at_stride(self, stride: float) -> "TrackingParams":
        """For a tracker that sees one in so many frames: the same durations, in fewer of them."""

        def shortened(section: _T, *names: str) -> _T:
            counts = {name: max(2, round(getattr(section, name) / stride)) for name in names}
            return replace(section, **counts)  # type: ignore[type-var]

        return replace(
            self,
            tubelets=shortened(self.tubelets, "max_age"),
            siamese=shortened(self.siamese, "max_frames"),
            links=shortened(self.links, "appearance_frames", "appearance_gap"),
            propagation=shortened(self.propagation, "erratic_frames"),
            id_switches=shortened(self.id_switches, "appearance_frames"),
        )


DEFAULTS = TrackingParams()
