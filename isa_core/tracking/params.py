"""The tuned numbers of tracking. They are arguments, for benchmarks to vary, and not settings.

A `_std` is a standard deviation, in box sizes unless noted. A `_dof` is the degrees of freedom of
Student-t noise, whose heavy tail tolerates outliers. Costs and gains are log odds.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class AppearanceParams:
    core: tuple[float, float] = (0.5, 0.8)  # shares of width and height that are rarely background
    texture_weight: float = 0.5  # squared norm of that part of an embedding
    chroma_gain: float = 3.0  # over brightness, which shade and background also change


@dataclass(frozen=True)
class CameraMotionParams:
    max_residual: float = 0.9  # share of the boxes' motion that compensation may leave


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
class BeamSearchParams:
    width: int = 6  # hypotheses per path
    detection_gain: float = 6.0
    score_weight: float = 2.0  # per unit of a detection's log score
    appearance_weight: float = 4.0  # per unit of appearance distance
    max_appearance_distance: float = 0.7  # a turned or occluded object may look like any other
    skip_cost: float = 1.0  # per frame without a detection, on a path without a goal
    stop_margin: float = 25.0  # below their best score, at which such paths are abandoned
    position_std: float = 0.12
    size_std: float = 0.2  # of the logarithm of a side
    walk_std: tuple[float, float] = (0.04, 0.6)  # per frame: a + b * typical speed
    size_walk: float = 0.1  # share of that variance which applies to the size
    flow_std: tuple[float, float, float] = (0.05, 0.2, 0.3)  # norm of a, b / gap, c * speed
    use_flow: bool = True
    velocity_rate: float = 0.4  # share of the last step in the moving average
    noise_dof: float = 4.0
    default_speed: float = 0.1  # box sizes per frame, where nothing is detected
    max_speed: float = 2.0  # box sizes per frame


@dataclass(frozen=True)
class AssociationParams:
    survival_gain: float = 18.0  # that an object persists, against one leaving and one arriving
    hint_gain: float = 30.0  # for two boxes that a person gave one track id
    path_weight: float = 0.5  # of a path's own score, among the pairs that are plausible
    shift_weight: float = 3.0
    growth_weight: float = 2.0
    appearance_weight: float = 5.0  # per unit of appearance distance
    shift_std: float = 0.5  # plus the typical displacement over the interval
    growth_std: tuple[float, float] = (0.3, 0.05)  # of a log side: a + b * that displacement
    momentum: float = 0.8  # share of its velocity that an object keeps in the next interval
    candidates: int = 5  # objects of the other key frame to which a path is searched


@dataclass(frozen=True)
class PropagationParams:
    covered_iou: float = 0.5  # above which a track's box accounts for a detection
    embedding_memory: float = 0.5  # share kept past a key frame, where it may be occluded
    overlooked_frames: int = 2  # from a key frame, within which tracks are joined across it
    overlooked_iou: float = 0.2  # between the two ends
    new_track_margin: int = 2  # frames that an unconfirmed track must keep from a key frame
    end_halfway: bool = True


@dataclass(frozen=True)
class IdSwitchParams:
    enabled: bool = True
    crossing_iou: float = 0.1
    max_pause: int = 3  # frames without overlap within one crossing
    max_occlusion: float = 0.15  # share of a box inside another, for its appearance to count
    appearance_boxes: int = 20  # on each side of a crossing
    velocity_boxes: int = 6  # on each side of a crossing
    cue_weights: tuple[float, ...] = (1.0, 0.5, 0.5)  # of texture, colour and velocity
    cue_noise: tuple[float, ...] = (0.1, 0.2, 0.01)  # squared differences that mean nothing
    swap_margin: float = 0.15  # weighted cosine below 0


@dataclass(frozen=True)
class SmoothingParams:
    min_jitter_std: float = 0.06  # of a detection
    bias_std: float = 0.08  # of a detection
    bias_frames: float = 8.0  # in which the autocorrelation of the bias falls to 1 / e
    drawn_std: float = 0.015
    accepted_std: float = 0.1  # of a proposal that a person left alone
    centre_ratio: float = 0.65  # of a centre's error to a side's: it is the mean of two edges
    occlusion_variance: float = 5.0  # relative increase, for a detection that is fully covered
    acceleration_std: tuple[float, float] = (0.01, 0.004)  # of centre and size, per frame squared
    momentum: tuple[float, float] = (0.99, 0.95)  # share of their velocity kept per frame
    flow_std: float = 0.04
    fast_flow_std: float = 2.0  # times the squared speed, since flow loses fast objects
    fit_noise: bool = True  # to each track, among these multiples of the defaults:
    acceleration_scales: tuple[float, ...] = (0.3, 1, 3, 10, 30)
    flow_scales: tuple[float, ...] = (1, 3, 10, 30)
    bias_scales: tuple[float, ...] = (0.5, 1, 2)
    noise_dof: float = 4.0
    iterations: int = 4  # of reweighted least squares
    restore_truncated: bool = True  # boxes that the image's edge cuts
    gap_score: float = 0.5  # of an interpolated box, as a share of its track's mean score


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
    beam_search: BeamSearchParams = BeamSearchParams()
    association: AssociationParams = AssociationParams()
    propagation: PropagationParams = PropagationParams()
    id_switches: IdSwitchParams = IdSwitchParams()
    smoothing: SmoothingParams = SmoothingParams()
    sam2: Sam2Params = Sam2Params()


DEFAULTS = TrackingParams()
