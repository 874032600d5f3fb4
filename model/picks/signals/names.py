"""The names of the signals. Those of the features are stored with a model."""

from enum import IntEnum, auto


class _Places(IntEnum):
    """Members are numbered from 0, so that they index an array."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class Weighting(_Places):
    """Ways to weigh a user's picks."""

    ALL = auto()
    LIKING = auto()  # how far the rating, or the log of the amount, lies from the user's mean
    TIME = auto()  # falls with the time before the user's last pick
    RECENT = auto()  # falls by a factor of e every ten picks back
    LATEST = auto()  # the same, every two
    LAST = auto()
    SECOND_LAST = auto()
    THIRD_LAST = auto()


class Source(_Places):
    """Ways to say how much picking one item speaks for another. The first four are sparse graphs."""

    TOGETHER = auto()  # picked by the same users
    AFTER = auto()  # picked within a few places after it
    BEFORE = auto()
    NEXT = auto()  # picked straight after it
    EASE = auto()
    RIDGE = auto()  # a regression from the last few picks to the next
    WORDS = auto()  # the cosine of the words of texts
    LABELS = auto()  # the same, of all other features
    AUDIENCE = auto()  # an embedding of who picks it
    SEQUENCE = auto()  # an embedding of what is picked around it


class ItemSignal(_Places):
    """Of a candidate, beside the sources' scores."""

    FIRST_STAGE = auto()
    FIRST_STAGE_RANK = auto()
    POPULARITY = auto()
    UNPICKED = auto()
    IN_HEAD = auto()
    QUICK_TREND = auto()
    MIDDLE_TREND = auto()
    SLOW_TREND = auto()
    TREND_THEN = auto()  # its trend around the user's last pick
    TREND_MIDWAY = auto()  # the same, around their middle one
    REPEAT_RATE = auto()
    AUDIENCE_ACTIVITY = auto()
    SPECTRAL = auto()  # the audience embedding's score with the item's weight in it, where the source is a cosine
    TWO_HOPS = auto()  # the first stage's scores of its own neighbours


class OwnSignal(_Places):
    """Of a candidate that the user has picked before."""

    COUNT = auto()
    SHARE = auto()  # of the user's visits
    AMOUNT = auto()
    IN_WEEK = auto()
    IN_MONTH = auto()
    IN_SEASON = auto()
    PICKS_BACK = auto()
    AGE = auto()
    DUE = auto()  # the time since it was last picked, over the usual time between
    RATED = auto()
    VIEWED = auto()
    WANTED = auto()
    CONSUMED = auto()


class UserSignal(_Places):
    ITEMS = auto()
    POPULARITY = auto()
    LAST_POPULARITY = auto()
    IDLE = auto()
    FRESHNESS = auto()
    LAST_GAP = auto()
    BASKET = auto()  # the picks of the last instant
    SESSION = auto()  # the picks of the last hour
    REPEAT_SHARE = auto()


class TailSignal(_Places):
    """Of an item that is no candidate."""

    POPULARITY = auto()
    FIRST_STAGE = auto()
    CONTENT = auto()
    AUDIENCE = auto()


def _scores(table: str) -> tuple[tuple[int, int], ...]:
    rows = (line.upper().split() for line in table.strip().splitlines())
    return tuple((int(Source[source]), int(Weighting[name])) for source, *names in rows for name in names)


SCORES = _scores("""
    together  all liking time recent latest last second_last
    after     all recent latest last second_last
    before    all recent latest last
    next      latest last
    ease      all liking time recent latest last
    ridge     recent latest last second_last third_last
    words     all recent latest last second_last
    labels    all liking recent latest last
    audience  all liking time recent latest last
    sequence  all recent latest last second_last third_last
""")
"""The sources and weightings whose scores the ranker reads."""
SHARES = _scores("""
    together  all time latest
    after     latest
    ease      all time recent
    ridge     recent latest
    words     all latest
    audience  all
    sequence  latest
""")
"""Those that it also reads as a share of the best candidate's."""


def _named(prefix: str, members: type[IntEnum]) -> tuple[str, ...]:
    return tuple(f"{prefix}/{member.name.lower()}" for member in members)


def _score_names(scores: tuple[tuple[int, int], ...], suffix: str = "") -> tuple[str, ...]:
    return tuple(f"{Source(source).name}/{Weighting(weighting).name}{suffix}".lower() for source, weighting in scores)


ITEM_FEATURES = (
    *_named("item", ItemSignal),
    *_named("own", OwnSignal),
    *_score_names(SCORES),
    *_score_names(SHARES, "/share"),
)
FEATURES = ITEM_FEATURES + _named("user", UserSignal)
TAIL_FEATURES = _named("tail", TailSignal)

# Kernels cannot take the length of an enumeration.
WEIGHTINGS, SOURCES, GRAPHS = len(Weighting), len(Source), Source.NEXT + 1
ITEM_SIGNALS, OWN_SIGNALS, USER_SIGNALS, TAIL_SIGNALS = map(len, (ItemSignal, OwnSignal, UserSignal, TailSignal))
