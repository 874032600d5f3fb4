"""The names that people give to columns and to files, and how a name is compared with them.

Each list is of normalised names, with the likeliest first.
"""

import re
import unicodedata
from functools import lru_cache

_USER_NOUNS = "user customer reviewer member visitor account profile person rater client buyer shopper listener player"
_ITEM_NOUNS = (
    "item product movie book film anime game song track article recipe business show video content joke beer "
    "album artist"
)


def _each(nouns: str, ending: str) -> str:
    return " ".join(noun + ending for noun in nouns.split())


USER_IDS = f"{_each(_USER_NOUNS, 'id')} uid"
LOGINS = "user username"
EMAILS = f"{_each(_USER_NOUNS, 'email')} email emailaddress billingemail authoremail commentauthoremail"
DISPLAY_NAMES = (
    f"{_USER_NOUNS.removeprefix('user ')} reviewername profilename benutzer nutzer kunde utilisateur usuario "
    "customername displayname reviewerdisplayname nickname commentauthor"
)
REVIEW_AUTHORS = "author authorname name"
"""These name the user only in a file of reviews. Elsewhere they describe the item."""
SESSIONS = "anonymousid userpseudoid distinctid sessionid usersession"
PERSONAL = "age gender sex birthdate birthday birthyear dateofbirth firstname lastname surname"
"""These show that a table describes people."""
REVIEW_MARKS = "body reviewbody reviewtext reviewcontent commentcontent verifiedbuyer verifiedpurchase producthandle"
"""These show that a file holds reviews, in which a title is a headline."""

SKUS = "sku productsku variantsku lineitemsku itemsku linesku"
ITEM_IDS = (
    f"{_each(_ITEM_NOUNS.removesuffix(' album artist'), 'id')} parentasin asin producthandle {SKUS} isbn isbn13 tconst "
    "const imdbid appid iid tmdbid stockcode productcode itemcode variantid movieidsimdb idsimdb"
)
SECOND_ITEM_IDS = f"producthandle handle {SKUS} variantid"
"""Beside the item's column, these can name the product as the catalogue does."""
ITEM_NOUNS = f"{_ITEM_NOUNS} artikel produkt produit producto"
ITEM_LINKS = "handle producturl productlink letterboxduri uri url link"
TITLES = "itemname productname title movietitle booktitle producttitle itemtitle lineitemname linename"
WORKS = "movie book film anime game song track album"
"""These hold a title as often as an id."""
NOT_ITEMS = (
    "review rating comment order invoice transaction event row record message request session list category genre "
    "author brand vendor seller shop store site campaign recommendation parent"
)
"""An id of one of these is not the item's."""
IDENTIFYING = "year releaseyear author authors primaryauthor artist director directors brand vendor"
"""Two rows that have one title and differ in one of these are of two items."""

VAGUE_RATINGS = "value eventvalue"
KINDS = "interaction eventtype feedbacktype interactiontype eventname actiontype behaviortype event action kind"
VAGUE_KINDS = "behavior behaviour activity feedback type"
COUNTS = (
    "quantity qty lineitemquantity productquantity itemquantity quantitypurchased quantityordered units plays "
    "playcount playcnt listens listencount scrobbles playtime count menge anzahl"
)
VAGUE_COUNTS = "amount weight"
VAGUE_TIMES = "date datum fecha"
ORDER_STATUSES = "orderstatus financialstatus paymentstatus cancelledat canceledat"
"""These hold for a whole order, so that only its first line may have them."""

# The names of a site's average rating are left out on purpose.
EVENT_ROLES = {
    "user": f"{USER_IDS} {LOGINS} {EMAILS} {DISPLAY_NAMES} {SESSIONS}",
    "item": f"{ITEM_IDS} {ITEM_NOUNS} {ITEM_LINKS} {TITLES}",
    "rating": "myrating yourrating userrating myscore yourscore rating ratingvalue bookrating movierating "
    "productrating itemrating reviewrating starrating stars reviewscore score overall ratings rate star grade "
    "bewertung sterne calificación valoración",
    "time": "ratedat daterated ratedon ratingdate ratingtime ratingtimestamp timestamp unixreviewtime unixtimestamp "
    "unixtime timestampms reviewedat reviewdate reviewtime reviewcreationdate datetime date time ts epoch eventtime "
    "eventtimestamp eventdate occurredat orderdate orderedat invoicedate purchasedate purchasedat transactiondate "
    "saledate playedat watchedat viewedat updatedat createdat created datecreated dateread dateadded entrydate "
    "at when datum zeitstempel fecha",
    "interaction": f"{KINDS} {VAGUE_KINDS}",
    "amount": f"{COUNTS} {VAGUE_COUNTS}",
    "order": "orderid ordernumber orderno invoiceno invoiceid invoice transactionid basketid",
    "status": "",
}
ITEM_ROLES = {
    "item": f"itemid id {ITEM_IDS} item product movie book artikelnummer handle",
    "title": "title name itemtitle itemname producttitle productname movietitle booktitle primarytitle titel titre",
    "hidden": "hidden",
    "parent": "",
    "status": "",
}
USER_ROLES = {"user": f"{USER_IDS} {LOGINS} id {EMAILS}"}

OWN_NAMES = frozenset({"user_id", "item_id", "rating", "rated_at", "interaction", "amount", "title", "hidden"})
"""The column names that Priorly exports. They win over names that only resemble them."""

BAD_ROW_COLUMNS = ("bad_line", "bad_reason")
"""A list of bad rows has these before the file's own columns. An import passes over them."""

EVENT_FILES = ("ratings", "rating", "u.data", "interactions", ".inter")
USER_FILES = ("users", "customers", ".user")
ITEM_FILES = ("items", "movies", "u.item", ".item")
"""Names of the parts of a zip or a workbook. They match the whole name, its ending, or what is before its first dot."""

LIST_NAMES = frozenset("genre genres tags categories keywords cast actors directors".split())  # noqa: SIM905
"""Features that are lists even where commas or semicolons separate the labels, or no item has two."""


@lru_cache(2**12)
def normalise_name(name: str) -> str:
    """A name as it is compared: `User ID`, `user_id` and `userId` are one."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def stem(name: str) -> str:
    """The normalised name without a remark, as in `Rating (1-5)`, or a type, as in `user_id:token`."""
    return normalise_name(re.sub(r"\s*[(\[（].*|:\w+$", "", name))


def is_among(name: str, *lists: str) -> bool:
    return stem(name) in " ".join(lists).split()
