import pytest

STARS = "user,item,rating\nann,a,5\nann,b,1\n"
POINTS = list(range(1, 11))


def rated(values):
    return "user,item,rating\n" + "".join(f"bo,i{row},{value}\n" for row, value in enumerate(values))


@pytest.mark.parametrize(
    ("values", "advised", "not_advised"),
    [
        ([8, 7, 3, 6], ["--scale 1:10", "--from-scale 1:10"], ["1:8", "--unrated"]),
        ([0, 0, 0, 8, 7, 6], ["--scale 1:10", "--unrated 0"], ["0:8"]),
        ([0, 1, 1, 8, 7, 6], ["--scale 0:10"], ["probably means no rating"]),
        ([0, 0, 4, 5, 3], ["--unrated 0"], [":10"]),
        ([-1, -1, 8, 9, 10], ["--scale 1:10", "--unrated -1"], ["-1:"]),
        ([4, 5, 3, 45], ["mistyped", "--skip-bad"], ["--scale"]),
        ([*POINTS, 45], ["--scale 1:10"], ["1:45", "1:100"]),
        ([85, 60, 72, 95], ["--scale 1:100"], ["--kind"]),
        ([-9.5, 3, 8.2, 99, 99], ["--scale -10:10", "--unrated 99"], ["--kind"]),
        ([1, 1, 2, 1, 3, 14, 60, 2, 31], ["--kind consumed"], ["--scale 1", "--skip-bad"]),
        ([int(1.09**n) for n in range(95)], ["--kind consumed"], ["--scale 1"]),
    ],
)
def test_the_advice_is_a_usual_scale(service, values, advised, not_advised):
    message = service.refusal(rated(values))
    assert [part for part in advised + not_advised if part in message] == advised


def test_beside_stored_ratings_the_advice_is_to_convert(service):
    service.load(STARS)
    message = service.refusal(rated(POINTS))
    assert "--from-scale 1:10" in message
    assert "--scale" not in message
    service.load(rated(POINTS), from_scale="1:10")
    assert [value for (user, _), (value, _) in service.ratings().items() if user == "bo"] == [n / 2 for n in POINTS]
    assert "outside the scale, 1 to 10" in service.refusal(rated([11]), from_scale="1:10")


def test_skipping_drops_a_slip_but_not_the_top_of_a_scale(service):
    assert "top of the file's scale" in service.refusal(rated(POINTS), skip_bad=True)
    assert service.load(rated([4, 5, 3, 45, 0]), skip_bad=True).bad == 2


def test_a_new_scale_says_what_becomes_of_stored_ratings(service):
    assert "meaning" not in " ".join(service.load(STARS, scale="1:5").notes)
    notes = " ".join(service.load(rated(POINTS), scale="1:10", dry_run=True).notes)
    assert all(part in notes for part in ("now means 5 on 1 to 10", "--from-scale 1:10"))
