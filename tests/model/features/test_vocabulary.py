import numpy as np
import pytest
from numpy.testing import assert_allclose

from priorly.model.data import FeatureType
from priorly.model.features import vocabulary as content
from priorly.model.features.vocabulary import Vocabulary


def likeness(kind, values, asked):
    tokens = Vocabulary.of([{"x": value} for value in values * 2], {"x": kind}).encode([{"x": x} for x in asked])
    return (tokens @ tokens.T).toarray()[0]


def test_nearer_numbers_are_more_alike_whatever_the_unit_and_outliers():
    for unit in (1e-9, 1, 1e12):
        values = [unit * number for number in (*range(100), 1e9)]
        same, near, further, far = likeness(FeatureType.NUMBER, values, [unit * x for x in (10, 14, 35, 95)])
        assert same == pytest.approx(1)
        assert near > further > far


def test_a_label_is_whole_but_a_text_is_its_words_in_any_case():
    values = ["red wine", "red car", "blue car"]
    assert_allclose(likeness(FeatureType.LABEL, values, values), [1, 0, 0])
    same, sharing, apart = likeness(FeatureType.TEXT, values, ["Red WINE!", "red car", "blue car"])
    assert (same, apart) == (pytest.approx(1), 0)
    assert 0 < sharing < 0.5


def test_lists_of_labels_are_alike_by_their_cosine():
    assert_allclose(
        likeness(FeatureType.LABELS, [["a", "b"], ["c"]], [["a", "b", "a"], ["a"], ["c"]]), [1, 0.5**0.5, 0]
    )


def test_what_was_not_seen_in_training_is_ignored():
    vocabulary = Vocabulary.of([{"tags": ["a"]}] * 2, {})
    tokens = vocabulary.encode([{"tags": ["a"]}, {"tags": ["a", "new"], "other": 1.0}, {"tags": 4.0}, {}]).toarray()
    assert tokens.tolist() == [[1], [1], [0], [0]]


def test_the_vocabulary_and_the_number_of_weights_are_bounded(monkeypatch):
    monkeypatch.setattr(content, "MAX_TOKENS", 30)
    vocabulary = Vocabulary.of([{f"flag {number}": "yes" for number in range(50)}] * 2, {})
    groups = dict(vocabulary.groups())
    assert len(groups) == content.MAX_GROUPS
    assert sorted(np.concatenate(list(groups.values()))) == list(range(30))


def test_dates_are_learnt_from_as_their_seconds_would_be():
    days = np.arange("2020-01-01", "2020-04-10", dtype="datetime64[D]")
    texts, seconds = days.astype(str).tolist(), days.astype("datetime64[s]").astype(float).tolist()
    asked = [10, 14, 35, 95]
    same, near, further, far = found = likeness(FeatureType.DATE, texts, [texts[day] for day in asked])
    assert same > near > further > far
    assert_allclose(found, likeness(FeatureType.NUMBER, seconds, [seconds[day] for day in asked]), rtol=1e-6)
