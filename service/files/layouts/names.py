"""The names that people give to columns and to files, and how a name is compared with them."""

import re
import unicodedata

_USER_WORDS = "user customer reviewer member visitor account profile person rater client"
_ITEM_WORDS = "item product movie book film anime game song track article recipe business show video content joke beer"


def _ids(nouns: str) -> str:
    return " ".join(f"{noun}id" for noun in nouns.split())


_ITEM_IDS = f"{_ids(_ITEM_WORDS)} parentasin asin sku isbn isbn13 tconst const imdbid appid iid"

# For each role, the likeliest name comes first. Names of a site's average rating are left out on purpose.
RATING_NAMES = {
    "user": f"{_ids(_USER_WORDS)} uid {_USER_WORDS} username reviewername profilename "
    "benutzer nutzer kunde utilisateur usuario",
    "item": f"{_ITEM_IDS} {_ITEM_WORDS} itemname productname artikel produkt produit producto "
    "title movietitle booktitle",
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
"""Names of the parts of a zip or a workbook. They match the whole name, or what comes before its first dot."""

LIST_NAMES = frozenset("genre genres tags categories keywords cast actors directors".split())  # noqa: SIM905
"""Features that are lists even where commas or semicolons separate the labels, or no item has two."""


def normalise_name(name: str) -> str:
    """A name as it is compared: `User ID`, `user_id` and `userId` are one."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())
