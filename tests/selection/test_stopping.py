"""The error model, and the end of a session that has no target."""

import numpy as np
import pytest

from isa_core.selection.error_model import Forecast, Observation, Tally, forecast
from isa_core.selection.stopping import class_weights, frames_worth_asking, poor_classes


def seen(count, risk, false, missed, reviews=20):
    return [Observation(reviews, *map(np.atleast_1d, (risk, false, missed)))] * count


def tally(boxes, risk, reviews=20, unreviewed=980):
    boxes, risk = np.atleast_1d(boxes), np.atleast_1d(risk)
    return Tally(reviews, unreviewed, boxes * reviews, boxes * unreviewed, risk * unreviewed)


def f1(found):
    return found.estimate(["a", "b"]).f1


def test_there_is_no_forecast_from_too_few_frames_or_without_boxes():
    assert forecast(tally(10, 0.5), seen(3, 0.5, 0, 0)) is None
    assert forecast(tally(0, 0), seen(30, 0, 0, 0)) is None


def test_frames_that_were_chosen_for_their_risk_do_not_bias_it():
    usual, risky = (forecast(tally(10, 0.2), seen(60, r, 2 * r, 2 * r)) for r in (0.2, 2.0))
    assert f1(usual).value == pytest.approx(f1(risky).value, abs=0.003)
    assert f1(risky).value == pytest.approx(1 - 0.98 * 0.04, abs=0.003)


def test_it_follows_the_risks_of_the_labels_as_they_are_now():
    before, after = (forecast(tally(10, risk), seen(40, 1, 1, 1)) for risk in (1.0, 0.1))
    assert f1(before).value < 0.91 and f1(after).value > 0.985


def test_objects_that_have_no_box_count_although_they_have_no_risk():
    found = forecast(tally(10, 0.01), seen(20, 0.01, 0, 3)).estimate(["a"])
    assert found.recall.value == pytest.approx(10 / 13, abs=0.02) and found.precision.value > 0.99


def test_each_class_has_its_own_estimate():
    found = forecast(tally([20, 1], [0.2, 0.01]), seen(20, [0.2, 0.01], [0, 0.5], [0, 0.5]))
    classes = found.estimate(["common", "rare"]).classes
    assert classes["common"].value > 0.99 and 0.4 < classes["rare"].value < 0.65


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.2])
def test_the_interval_holds_the_truth(rate):
    rng, held = np.random.default_rng(0), 0
    for _ in range(100):
        errors = rng.binomial(8, rate * rng.gamma(4, 0.25, 12).clip(max=3))
        observations = [seen(1, 0.3, n, n)[0] for n in errors]
        interval = f1(forecast(tally(8, 0.3), observations))
        held += interval.low <= 1 - 0.98 * rate <= interval.high
    assert held >= 90


def expected(reviews, error_rates, boxes=(10,), frames=1000):
    boxes, left = np.array(boxes), frames - reviews
    errors = (left * boxes * error_rates).tolist()
    known = (reviews * boxes).tolist(), (left * boxes).tolist()
    return Forecast(reviews, left, reviews, *known, errors, errors, [5] * len(boxes))


def test_good_labels_end_it_and_poorer_ones_need_more_frames():
    left = [frames_worth_asking(expected(30, rate)) for rate in (0.002, 0.02, 0.04, 0.2)]
    assert left[0] == 0 < left[1] < left[2] < left[3] < 500


@pytest.mark.parametrize(
    ("reviews", "boxes", "ends"), [(10, 1, False), (30, 1, True), (10, 20, True)]
)
def test_a_few_clean_boxes_neither_end_it_nor_give_a_narrow_interval(reviews, boxes, ends):
    clean = expected(reviews, 0.001, [boxes], frames=300)
    assert (frames_worth_asking(clean) == 0) == ends
    assert (clean.estimate(["bag"]).f1.low > 0.9) == ends


def test_it_ends_near_the_least_work():
    now = expected(20, 0.03)
    more = np.arange(500)
    unreviewed_errors = np.array([now.counts(n)[1:].sum() for n in more])
    edits = np.cumsum(unreviewed_errors / (now.unreviewed - more))
    work = unreviewed_errors + edits + (20 + more) * 10 / 4
    assert work[frames_worth_asking(now)] < 1.01 * work.min()


def test_it_goes_on_to_an_f1_of_095_even_where_that_saves_no_work():
    now = expected(500, 0.15)
    right, false, missed = now.counts(frames_worth_asking(now)).sum(axis=1)
    assert 2 * right / (2 * right + false + missed) == pytest.approx(0.95, abs=0.001)


def test_a_rare_class_that_is_poor_keeps_it_going_and_counts_more():
    good, poor = (expected(100, [0.001, rate], (50, 0.5)) for rate in (0.1, 0.6))
    assert f1(poor).value > 0.99 and poor_classes(poor).tolist() == [False, True]
    assert frames_worth_asking(good) == 0 < frames_worth_asking(poor)
    assert class_weights(poor) == pytest.approx([1, 101])
