"""The tuned numbers of training. They are arguments, not settings. This module imports no torch.

A cell is one position of a head's finest feature map, and heat is the head's sigmoid output.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeadParams:
    """The dense head, and how its heat map is decoded into boxes."""

    width: int = 64  # channels
    min_heat: float = 0.04
    top_cells: int = 3000  # kept per frame before NMS, however low their heat
    top_boxes: int = 100  # the same, after NMS
    crowd_heat: float = 0.12  # needed beyond those two counts
    nms_iou: float = 0.5
    vote_iou: float = 0.65  # of a cell's box with a peak's, to be averaged into it
    score_exponent: float = 2.5  # maps about half of the typical heat to a score of 0.85
    typical_heat_boxes: int = 40  # per class, on which the typical heat is measured
    min_typical_heat: float = 0.3


@dataclass(frozen=True)
class TargetParams:
    sigma: float = 1 / 6  # of an object's Gaussian, as a fraction of its width or height
    min_sigma: float = 0.6  # cells
    min_box_heat: float = 0.2  # from which a cell regresses its object's box
    unignored_heat: float = 0.1  # above which a cell counts even inside an ignore region


@dataclass(frozen=True)
class SamplerParams:
    batch: int = 8  # crops
    max_crop: int = 28  # cells along a side
    class_exponent: float = -0.5  # an object is drawn with p ~ (boxes of its class)^exponent
    placement: tuple[float, float] = (0.2, 0.8)  # of the drawn point, as fractions of the crop


@dataclass(frozen=True)
class OptimisationParams:
    """The head's loss, and AdamW with a one-cycle schedule."""

    heat_loss_weight: float = 4
    box_loss_weight: float = 2.0
    min_heat_sum: float = 8  # floor of the heat loss's normaliser, for batches with few objects
    peak_rate: float = 2e-3
    warm_up: float = 0.15  # fraction of the steps
    weight_decay: float = 0.05
    max_grad_norm: float = 5.0
    min_steps: int = 50  # of a partial training
    clip_dropout: float = 0.1  # of channels; low, as unseen frames resemble the training frames
    image_dropout: float = 0.25


@dataclass(frozen=True)
class MultiscaleParams:
    enabled: bool = True  # otherwise unrelated images get only the finest head, as clips do
    object_cells: tuple[float, float] = (2.5, 16)  # longer sides at which a head has full weight
    min_level_weight: float = 0.3  # on some training box, for a further head to be trained
    merge_iou: float = 0.4
    min_heat: float = 0.12
    decision_heat: float = 0.45  # is mapped to a score of 0.85


@dataclass(frozen=True)
class FusionParams:
    """The ensemble of the pretrained detector and the trained model."""

    max_detector_weight: float = 0.5
    detector_nms_iou: float = 0.7
    pair_iou: float = 0.4  # from which a detector's box and a model's are one object
    nms_iou: float = 0.6
    min_score: float = 0.1
    match_iou: float = 0.5  # with a reviewed or imported box
    threshold_grid: tuple[float, float, float] = (0.4, 0.91, 0.05)  # start, stop, step
    min_relative_f1: float = 0.8  # out of domain, as a fraction of the detector's reviewed F1
    # RMS between embeddings, in standard deviations. One camera stays within 0.1; two are at 0.19.
    in_domain_distance: float = 0.13


@dataclass(frozen=True)
class CalibrationParams:
    """Fitting weights and thresholds to holdout predictions, for unrelated images."""

    detector_weights: tuple[float, ...] = (1.0, 0.75, 0.5, 0.25, 0.0)  # candidates
    match_iou: float = 0.5
    half_life: float = 100  # images, after which a prediction counts half
    prior: tuple[float, float] = (0.0, 1.5)  # intercept and slope, in logits
    prior_precision: tuple[float, float] = (2.0, 5.0)
    doubt: float = 2.0  # logits on the threshold of a class that the model has barely seen
    doubt_boxes: float = 12  # of the class, with which that falls by a factor e
    min_saved: float = 3  # edits on the holdout, until which classes with fewer have no proposals
    min_slope: float = 0.25
    threshold_range: tuple[float, float] = (0.15, 0.995)


@dataclass(frozen=True)
class ViewParams:
    """The augmented views of key frames, for training heads."""

    per_frame: int = 3
    max_frames: int = 200  # the newest, which have views
    waited_for: int = 4  # frames whose views the first training waits for, at most
    sides: tuple[int, int] = (448, 768)  # of a view, in pixels of the working size
    context: float = 2.5  # sides of its object that a view spans, within those
    max_zoom: float = 1.3  # factor, in or out
    colour_jitter: float = 0.2  # relative change of contrast and of brightness
    min_visible: float = 0.7  # fraction of a box's area
    max_checked: int = 300  # objects on which an orientation is checked for changing classes


@dataclass(frozen=True)
class BoxRegressionParams:
    """The second stage that tightens boxes."""

    examples_per_step: int = 10  # jittered boxes that it is fitted to
    max_examples: int = 3000
    jitter: float = 0.07  # standard deviation of each edge, in box sides
    ridge: float = 3.0  # relative to the mean variance of a feature
    max_shift: float = 0.2  # box sides
    min_score: float = 0.5  # of a box that is worth the time


@dataclass(frozen=True)
class CropParams:
    """The second stage that classifies crops."""

    side: int = 128  # pixels
    margin: float = 1.05  # sides of its object that a crop spans
    same_iou: float = 0.7  # from which a box takes another's descriptor
    shares: tuple[float, float] = (0.2, 0.8)  # in the kernel: as it is, and over its turns
    ridge: float = 0.03
    max_boxes: int = 1800  # that it is fitted to
    merge_iou: float = 0.5  # of the heads' boxes of different classes, to be of one object
    min_heat: float = 0.25  # of all classes together, for an object to be classified
    max_per_image: int = 100
    head_weight: float = 0.5  # of the logarithm of a class's heat, in the logits
    judged_images: int = 60  # the latest with holdout predictions, which show any confusion
    min_confusions: int = 3
    min_confused_share: float = 0.08  # of the boxes that are in the right place


@dataclass(frozen=True)
class AugmentationParams:
    """For fine-tuning a whole detector. Its optimiser's numbers are the network's `Recipe`."""

    max_zoom: float = 1.3  # factor, in or out
    flip_probability: float = 0.5
    colour_jitter: float = 0.2  # relative change of contrast and of brightness
    min_visible: float = 0.4  # fraction of a box's area
    min_side: float = 1.0  # pixels


@dataclass(frozen=True)
class SelfTrainingParams:
    converged_f1: float = 0.99  # between two iterations' labels at IoU 0.5, which ends it
    ignore_score: float = 0.5  # from which a detection in no track is not taken for background


@dataclass(frozen=True)
class CheckParams:
    """Finding careless reviews. A suggestion's score is relative to the model's threshold."""

    min_frames: int = 6  # reviewed, for there to be others to learn from
    max_frames: int = 120
    max_boxes: int = 40  # of each kind on a frame
    channels: int = 48  # the first, and so the principal ones, of each of the two finer maps
    points: int = 3  # along each side of a box's window
    context: float = 1.4  # sides of its box that the window spans
    ridge: float = 0.1
    shift: float = 0.5  # box sides: the standard deviation of the background examples near objects
    background_iou: float = 0.4
    match_iou: float = 0.5
    nms_iou: float = 0.3
    min_suggestion: float = 0.3  # to be an example of background
    likely_suggestion: float = 0.8  # to be a missing object
    missing_score: float = 0.35  # of the classifier, from which a likely suggestion is an object
    wrong_score: float = 0.2  # under which a reviewed box is wrong
    class_margin: float = 0.4  # by which another class must lead for its class to be wrong
    min_share: float = 0.35  # of a frame's objects that are wrong, or missing, above the median's
    passes: int = 2


@dataclass(frozen=True)
class TrainingParams:
    head: HeadParams = HeadParams()
    targets: TargetParams = TargetParams()
    sampler: SamplerParams = SamplerParams()
    optimisation: OptimisationParams = OptimisationParams()
    multiscale: MultiscaleParams = MultiscaleParams()
    fusion: FusionParams = FusionParams()
    calibration: CalibrationParams = CalibrationParams()
    views: ViewParams = ViewParams()
    check: CheckParams = CheckParams()
    box_regression: BoxRegressionParams = BoxRegressionParams()
    crops: CropParams = CropParams()
    augmentation: AugmentationParams = AugmentationParams()
    self_training: SelfTrainingParams = SelfTrainingParams()


DEFAULTS = TrainingParams()
