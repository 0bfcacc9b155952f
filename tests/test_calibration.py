"""Probabilities, against the ones that made the labels."""

import csv
import io

import numpy as np
import pytest
from scipy.special import expit, softmax

import rsmdist
from rsmdist.metrics.calibration import calibrate, fine_calibration, probabilities
from tests.cli.test_predict import invoke, printed
from tests.samples import word_model, write_table


def one_class_each(rows=4000):
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((rows, 5))
    return (logits + rng.gumbel(size=logits.shape)).argmax(1), logits


@pytest.mark.parametrize("scale", [1e-3, 1, 300])
def test_a_temperature_undoes_any_scale(scale):
    labels, logits = one_class_each()
    found = probabilities(scale * logits, calibrate(labels, scale * logits))
    assert np.abs(found - softmax(logits, 1)).max() < 0.03


def test_a_bend_undoes_a_scale_that_grows_with_the_lead():
    rng = np.random.default_rng(0)
    logits = rng.uniform(0.5, 3, (4000, 1)) * rng.standard_normal((4000, 20))
    labels, wanted = (logits + rng.gumbel(size=logits.shape)).argmax(1), softmax(logits, 1)
    scores = logits * (logits.max(1) - np.median(logits, 1))[:, None]
    plain, bent = (
        probabilities(scores, calibrate(labels, scores)),
        probabilities(scores, *fine_calibration(labels, scores)),
    )
    assert np.abs(bent - wanted).max(1).mean() < 0.02 < 0.04 < np.abs(plain - wanted).max(1).mean()


def test_rows_of_a_class_that_the_model_never_gives_leave_the_others_sharp():
    labels, logits = one_class_each()
    scores = np.column_stack([logits, np.full(len(logits), -1e4)])
    labels[:20] = 5
    found = probabilities(scores, calibrate(labels, scores))
    assert np.abs(found[:, :5] - softmax(logits, 1)).max() < 0.03


def test_a_few_rows_without_an_error_give_no_certainty():
    scores = np.eye(2)[labels := np.arange(8) % 2]
    assert probabilities(scores, calibrate(labels, scores)).max() == pytest.approx(0.9, abs=1e-3)


def test_each_class_of_a_label_matrix_gets_its_offset():
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((6000, 4)) - [0, 1, 2, 3]
    labels = (rng.random(logits.shape) < expit(logits)).astype(np.int8)
    labels[:500, 0], labels[:, 3] = -1, 0
    scores = 0.2 * logits + [1, -1, 0, -1e4]
    found = probabilities(scores, calibrate(labels, scores))
    assert np.abs(found[:, :3] - expit(logits[:, :3])).max() < 0.04 and found[:, 3].max() < 1e-3


def test_predict_gives_them_as_json_and_csv(tmp_path):
    word_model(calibration=np.log([8.0])).save(folder := tmp_path / "model")
    table = write_table(tmp_path / "new.csv", [["parcel"]], ["text"])
    wanted = {"billing": 0.1, "login": 0.1, "shipping": 0.8}
    assert printed("predict", folder, table)[0]["probabilities"] == pytest.approx(wanted)
    (row,) = csv.DictReader(io.StringIO(invoke("predict", folder, table, "--format", "csv").stdout))
    assert float(row["probability shipping"]) == pytest.approx(0.8) and row["score shipping"] == "1"
    assert rsmdist.load_model(folder).predict_proba("parcel")[0] == pytest.approx([0.1, 0.1, 0.8])


def test_a_model_of_an_earlier_release_says_how_to_get_them():
    with pytest.raises(rsmdist.InputError, match="Export it again"):
        word_model().predict_proba("parcel")


def test_the_top_probability_is_right_on_average_and_humbler_for_a_winner():
    rng = np.random.default_rng(0)
    labels = rng.integers(20, size=300)
    scores = rng.normal(size=(300, 20)) + 4 * np.eye(20)[labels] * (rng.random((300, 1)) < 0.5)
    plain, chosen = (
        probabilities(scores, *fine_calibration(labels, scores, own)).max(1).mean()
        for own in (False, True)
    )
    assert plain == pytest.approx((scores.argmax(1) == labels).mean(), abs=0.002)
    assert plain - chosen == pytest.approx(0.3 * (0.25 / 300) ** 0.5, abs=0.001)
