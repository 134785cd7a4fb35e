import numpy as np
import pytest

from benchkit import Prediction, RecipeSpec
from benchkit.data.sources.phantom import SITES, make_case
from benchkit.training.confidence import confidence
from benchkit.training.prediction import averaged, segment

SCAN, LABELS = make_case(SITES[0], 0)
GLAND, PLAIN = LABELS.array > 0, RecipeSpec()


def found(gland, zones=None, recipe=PLAIN):
    structures = np.stack([gland] if zones is None else [gland * zones, gland * (1 - zones)]).astype(np.float32)
    probabilities = np.concatenate([1 - structures.sum(axis=0, keepdims=True), structures])
    return segment(lambda scan: Prediction(probabilities=probabilities), SCAN, len(probabilities), recipe)


def sureness(segmentation):
    return confidence(segmentation, SCAN, ("gland",))["gland"]


def test_the_mean_is_of_probabilities_and_decides_the_gland_before_its_zone():
    assert np.array_equal(averaged([found(GLAND * p) for p in (0.95, 0.4, 0.4)], [PLAIN]).labels, GLAND)
    assert not averaged([found(GLAND * p) for p in (0.05, 0.6, 0.6)], [PLAIN]).labels.any()
    assert np.array_equal(averaged([found(GLAND * 0.6, 0.5), found(GLAND * 0.6, 0.4)], [PLAIN]).labels, GLAND * 2)


def test_confidence_is_the_soft_dice_and_falls_where_fits_disagree():
    assert sureness(found(GLAND * 0.8)) == pytest.approx(2 * 0.8 / 1.8)
    agreeing, differing = (averaged([found(GLAND * 0.9), found(np.roll(GLAND, n, 2) * 0.9)], [PLAIN]) for n in (0, 6))
    assert sureness(differing) < sureness(agreeing) - 0.1


def test_no_gland_or_a_small_sure_blob_has_a_low_confidence():
    blob = np.zeros(SCAN.shape)
    assert sureness(found(blob)) == 0
    blob[5:7, 10:16, 10:16] = 0.99
    assert 0 < sureness(found(blob)) < 0.2


def test_a_plain_label_map_is_judged_by_its_shape():
    ragged = GLAND & (np.random.default_rng(0).random(SCAN.shape) < 0.7)
    smooth, rough = (sureness(segment(lambda scan, mask=mask: mask, SCAN, 2, PLAIN)) for mask in (GLAND, ragged))
    assert rough + 0.05 < smooth < 1


@pytest.mark.parametrize(
    "values", [np.ones((2, *SCAN.shape)), np.ones((1, *SCAN.shape)), np.full((2, *SCAN.shape), np.nan)]
)
def test_what_is_no_probability_is_refused(values):
    with pytest.raises(ValueError, match="the probabilities"):
        segment(lambda scan: Prediction(probabilities=values), SCAN, 2, PLAIN)


def test_a_larger_but_doubtful_part_loses_when_parts_count_by_certainty():
    shares = np.zeros(SCAN.shape)
    shares[:4], shares[6:9] = 0.8, 0.97
    kept = [
        found(shares, recipe=RecipeSpec(by_certainty=sure)).labels.any(axis=(1, 2)).argmax() for sure in (False, True)
    ]
    assert kept == [0, 6]
