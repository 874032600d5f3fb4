"""The search of the catalogue, against a plain one."""

import random
import re

import numpy as np
import pytest

from priorly.service.serving import search
from priorly.service.serving.catalogue import Catalogue
from priorly.service.serving.search import SearchIndex, search_form
from priorly.service.serving.versioned import VersionedArray

WORDS = ["it", "It", "with", "its", "Amélie", "AMELIE", "Straße", "100%", "a.b", "(it)", "ガス", "カス", "7"]


def plain_search(catalogue, text, allowed):
    words, found = search_form(text).split(), []
    for id_ in np.flatnonzero(allowed):
        texts = [search_form(catalogue.titles[id_] or ""), search_form(catalogue.names[id_])]
        if all(word in " ".join(texts) for word in words):
            is_whole = all(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", " ".join(texts)) for word in words)
            found.append((0 if " ".join(words) in texts or not words else 1 if is_whole else 2, id_))
    return sorted(found)


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("Amélie", "amelie"),
        ("İSTANBUL", "istanbul"),
        (" Łódź\xa0 Straße", "lodz strasse"),
        ("ｶﾞｽ", "ガス"),
        ("한", "한"),
    ],
)
def test_text_loses_its_case_and_accents_but_no_letter(text, form):
    assert search_form(text) == form


def test_it_finds_what_a_plain_search_does_as_the_catalogue_changes(monkeypatch):
    monkeypatch.setattr(search, "_BLOCK", 16)
    rng, index, names, titles = random.Random(0), SearchIndex(), [""], [None]

    def phrase():
        return " ".join(rng.choices(WORDS, k=rng.randrange(4)))

    for revision in range(8):
        names += [rng.choice(WORDS) + rng.choice(["", f"-{n}"]) for n in range(13)]
        titles += [phrase() or None for _ in range(13)]
        titles[rng.randrange(1, len(titles))] = phrase()
        allowed = np.array([False, *(rng.random() < 0.8 for _ in names[1:])])
        catalogue = Catalogue(revision, names=names, titles=titles, states=VersionedArray.of(allowed.astype(np.uint8)))
        for text in ["i", "nothing", *(phrase() for _ in range(20))]:
            expected = plain_search(catalogue, text, allowed)
            assert list(index.find(catalogue, text, allowed)) == expected, text
            if expected:
                place = rng.randrange(len(expected))
                assert list(index.find(catalogue, text, allowed, expected[place])) == expected[place + 1 :]
