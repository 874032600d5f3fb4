"""What is known of files before they are read: the usual names of columns, and the exports that people hold.

Names are compared in lower case, by their letters and digits alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from priorly.model.data import FeatureType, Scale

_WHO = "user customer reviewer member visitor account profile person rater client"
_WHAT = "item product movie book film anime game song track article recipe business show video content joke beer"


def _ids(nouns: str) -> str:
    return " ".join(f"{noun}id" for noun in nouns.split())


_ITEM_IDS = f"{_ids(_WHAT)} parentasin asin sku isbn isbn13 tconst const imdbid appid iid"

# For each role, the likeliest name comes first. A site's average is never among them.
RATING_NAMES = {
    "user": f"{_ids(_WHO)} uid {_WHO} username reviewername profilename benutzer nutzer kunde utilisateur usuario",
    "item": f"{_ITEM_IDS} {_WHAT} itemname productname artikel produkt produit producto title movietitle booktitle",
    "rating": "myrating yourrating userrating myscore yourscore rating ratingvalue bookrating movierating "
    "productrating itemrating reviewrating starrating stars reviewscore score overall ratings rate star grade "
    "bewertung sterne calificación valoración value",
    "time": "ratedat daterated ratedon ratingdate ratingtime ratingtimestamp timestamp unixreviewtime unixtimestamp "
    "unixtime timestampms reviewedat reviewdate reviewtime datetime date time ts epoch eventtime updatedat createdat "
    "created datecreated when datum zeitstempel fecha",
    "interaction": "interaction",
}
ITEM_NAMES = {
    "item": f"itemid id {_ITEM_IDS} item product movie book artikelnummer productcode itemcode",
    "title": "title name itemtitle itemname producttitle productname movietitle booktitle primarytitle titel titre",
    "hidden": "hidden",
}

RATING_FILES = ("ratings", "rating", "u.data")
ITEM_FILES = ("items", "movies", "u.item")
"""In a zip or a workbook: by the whole name, or by the part before the first point."""

LIST_NAMES = frozenset("genre genres tags categories keywords cast actors directors".split())  # noqa: SIM905
"""Features that are lists even where commas or semicolons separate the labels, or no item has two."""


@dataclass(frozen=True, kw_only=True)
class Export:
    """A file that a site or a data set gives out."""

    name: str
    roles: Mapping[str, str]
    """The column of each role. `fallback_time` serves where `time` is blank."""
    marks: tuple[str, ...] = ()
    """More columns by which it is recognised."""
    scale: Scale | None = None
    unrated: str | None = None
    features: Mapping[str, tuple[str, FeatureType]] = field(default_factory=dict)
    """For a column: its feature's name and type."""
    refusal: str | None = None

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
    Export(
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
    Export(
        name="IMDb",
        roles={"item": "Const", "rating": "Your Rating", "time": "Date Rated", "title": "Title"},
        scale=Scale(1, 10),
        features={**_YEAR, "Genres": ("genres", FeatureType.LABELS), "Directors": ("directors", FeatureType.LABELS)},
    ),
    Export(
        name="Letterboxd",
        roles=_LETTERBOXD,
        marks=("Rewatch",),
        refusal="its links name diary entries, not films. Import the whole zip, or its ratings.csv",
    ),
    Export(name="Letterboxd", roles=_LETTERBOXD, scale=Scale(0.5, 5), features=_YEAR),
    Export(
        name="Amazon",
        roles={"user": "user_id", "item": "parent_asin", "rating": "rating", "time": "timestamp"},
        scale=_FIVE_STARS,
    ),
    Export(
        name="Amazon",
        roles={"user": "reviewerID", "item": "asin", "rating": "overall", "time": "unixReviewTime"},
        scale=_FIVE_STARS,
    ),
    Export(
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
    Export(
        name="Amazon",
        roles={"user": "user", "item": "item", "rating": "rating", "time": "time"},
        header=("item", "user", "rating", "time"),
        first_row=r"(B[0-9A-Z]{9}|\d{9}[\dX]),A[0-9A-Z]{8,},\d(\.0)?,\d+",
        scale=_FIVE_STARS,
    ),
    Export(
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
    Export(name="MovieLens", roles=_MOVIELENS, marks=("title", "genres"), year_in_title=True),
    Export(
        name="MovieLens",
        roles=_MOVIELENS,
        header=("movieId", "title", "genres"),
        first_row=r"\d+::.*",
        year_in_title=True,
    ),
    Export(
        name="MovieLens",
        roles=_MOVIELENS,
        header=("movieId", "title", "", "", "", "", *_FLAGS),
        first_row=r"\d+\|.*(\|[01]){19}",
        flags=_FLAGS,
        year_in_title=True,
    ),
)
