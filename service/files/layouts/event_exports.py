"""The exports of well-known sites and data sets: how each is recognised, and what its columns hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from priorly.model.data import FeatureType, Scale


@dataclass(frozen=True, kw_only=True)
class KnownExport:
    """A file that a site or a data set gives out."""

    name: str
    roles: Mapping[str, str]
    """The column of each role. `fallback_time` serves where `time` is blank."""
    marks: tuple[str, ...] = ()
    """More columns by which it is recognised."""
    scale: Scale | None = None
    unrated: str | None = None
    """The value that means no rating."""
    features: Mapping[str, tuple[str, FeatureType]] = field(default_factory=dict)
    """For a column: its feature's name and type."""
    refusal: str | None = None
    """Why this file cannot be imported, if it cannot."""

    header: tuple[str, ...] = ()
    """The names of the columns, for a file that has none. Then it is recognised by `first_row`."""
    first_row: str = ""
    """A pattern for the filled cells of the first row, joined by the separator."""
    flags: tuple[str, ...] = ()
    """Columns of 0 and 1 that together make the list `genres`."""
    year_in_title: bool = False


_FIVE_STARS = Scale(1, 5)
_LETTERBOXD = {"item": "Letterboxd URI", "rating": "Rating", "time": "Date", "title": "Name"}
_YEAR = {"Year": ("year", FeatureType.NUMBER)}

RATING_EXPORTS = (
    KnownExport(
        name="Goodreads",
        roles={
            "item": "Book Id",
            "rating": "My Rating",
            "time": "Date Read",
            "fallback_time": "Date Added",
            "title": "Title",
        },
        scale=_FIVE_STARS,
        unrated="0",
        features={"Author": ("author", FeatureType.LABEL), "Original Publication Year": ("year", FeatureType.NUMBER)},
    ),
    KnownExport(
        name="IMDb",
        roles={"item": "Const", "rating": "Your Rating", "time": "Date Rated", "title": "Title"},
        scale=Scale(1, 10),
        features={**_YEAR, "Genres": ("genres", FeatureType.LABELS), "Directors": ("directors", FeatureType.LABELS)},
    ),
    KnownExport(
        name="Letterboxd",
        roles=_LETTERBOXD,
        marks=("Rewatch",),
        refusal="its links name diary entries, not films. Import the whole zip, or its ratings.csv",
    ),
    KnownExport(name="Letterboxd", roles=_LETTERBOXD, scale=Scale(0.5, 5), features=_YEAR),
    KnownExport(
        name="Amazon",
        roles={"user": "user_id", "item": "parent_asin", "rating": "rating", "time": "timestamp"},
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Amazon",
        roles={"user": "reviewerID", "item": "asin", "rating": "overall", "time": "unixReviewTime"},
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Amazon",
        roles={
            "user": "customer_id",
            "item": "product_id",
            "rating": "star_rating",
            "time": "review_date",
            "title": "product_title",
        },
        marks=("marketplace",),
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Amazon",
        roles={"user": "user", "item": "item", "rating": "rating", "time": "time"},
        header=("item", "user", "rating", "time"),
        first_row=r"(B[0-9A-Z]{9}|\d{9}[\dX]),A[0-9A-Z]{8,},\d(\.0)?,\d+",
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Amazon",
        roles={"user": "user", "item": "item", "rating": "rating", "time": "time"},
        header=("user", "item", "rating", "time"),
        first_row=r"A[0-9A-Z]{8,},(B[0-9A-Z]{9}|\d{9}[\dX]),\d(\.0)?,\d+",
        scale=_FIVE_STARS,
    ),
)

_MOVIELENS = {"item": "movieId", "title": "title"}
_FLAGS = (
    "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama", "Fantasy",
    "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western",
)  # fmt: skip
NO_LABELS = "(no genres listed)"

ITEM_EXPORTS = (
    KnownExport(name="MovieLens", roles=_MOVIELENS, marks=("title", "genres"), year_in_title=True),
    KnownExport(
        name="MovieLens",
        roles=_MOVIELENS,
        header=("movieId", "title", "genres"),
        first_row=r"\d+::.*",
        year_in_title=True,
    ),
    KnownExport(
        name="MovieLens",
        roles=_MOVIELENS,
        header=("movieId", "title", "", "", "", "", *_FLAGS),
        first_row=r"\d+\|.*(\|[01]){19}",
        flags=_FLAGS,
        year_in_title=True,
    ),
)
