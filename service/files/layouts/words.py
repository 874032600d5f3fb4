"""The words that files have in their cells: for a kind of interaction, for a row's status, and for nobody."""

from typing import NamedTuple

from priorly.service.files.cells.text import is_no_date
from priorly.service.files.layouts.names import normalise_name

SKIP, RATING, CANCELLED = "-", "rating", "cancelled"

_MEANINGS = {
    "viewed": "viewed view views pv pageview pageviewed viewitem viewproduct viewcontent productview productviewed "
    "itemview detail detailview detailpageview click clicked clicks productclicked selectitem open opened read browse "
    "visit visited",
    "wanted": "wanted want addtocart addedtocart cart cartadd addcart addtobasket basket productadded "
    "productaddedtocart wishlist wish addtowishlist addedtowishlist productaddedtowishlist watchlist addtolist like "
    "liked love star starred fav favorite favourite favorited bookmark bookmarked save saved share shared follow "
    "thumbsup upvote checkout begincheckout startcheckout checkoutstarted viewcart",
    "consumed": "consumed consume purchase purchased purchases buy bought order ordered ordercompleted "
    "orderedproduct purchasecomplete checkoutcompleted transaction sale conversion booking booked watch watched play "
    "played listen listened stream download downloaded install installed complete completed finished checkin",
    "dismissed": "dismissed dismiss dislike disliked thumbsdown downvote notinterested hide",
    RATING: "rating rate rated review reviewed",
    CANCELLED: "cancel cancelled canceled refund refunded return returned",
    SKIP: "removefromcart productremoved removefromwishlist unlike impression viewitemlist search scroll login "
    "sessionstart firstvisit userengagement signup formstart formsubmit viewsearchresults viewpromotion "
    "selectpromotion addshippinginfo addpaymentinfo",
}
KIND_WORDS = {word: meaning for meaning, words in _MEANINGS.items() for word in words.split()}
"""What a word in a column of kinds means: a kind of interaction, a rating, or a row to leave out."""

NOBODY = frozenset(
    "anonymous anon anonym anonyme anonimo guest gast unknown customer acustomer amazoncustomer kindlecustomer "  # noqa: SIM905
    "verifiedbuyer verifiedcustomer shopper deleted noreply none null na undefined".split()
)
"""What stands in for a name, or for the first part of an email address, where the real one is not known."""


def normalise_word(text: str) -> str:
    """As a name is compared, but -1 is not 1, and 1.0 is."""
    text = text.strip().removesuffix(".0")
    return text if text.removeprefix("-").isdigit() else normalise_name(text)


def is_placeholder(id_: str | None) -> bool:
    """Whether a program may have written this where it had no id."""
    return id_ is not None and normalise_word(id_) in NOBODY | {"0", "-1", ""}


class StatusRule(NamedTuple):
    """Singles out the rows that have one of `words` in one of `columns`: with `is_not`, anything else but a blank."""

    reason: str
    columns: str
    """Their names, with `|` between them."""
    words: str
    is_not: bool = False

    def matches(self, text: str | None) -> bool:
        return not is_no_date(text or "") and (normalise_word(text or "") in self.words.split()) != self.is_not


# A spreadsheet saves TRUE and FALSE in its own language.
YES, NO = "1 true yes y t wahr vrai verdadero vero waar", "0 false no n f falsch faux falso onwaar"

STATUS_RULES = (
    StatusRule(
        "unapproved",
        "status|state|review status|moderation status|curated|comment_approved|approved",
        "spam trash trashed posttrashed pending hold unapproved notapproved disapproved unpublished rejected declined "
        "hidden deleted escalated",
    ),
    StatusRule("unapproved", "approved|is_approved|comment_approved|published|is_published", NO),
    StatusRule("unapproved", "spam|is_spam|deleted|is_deleted", YES),
    StatusRule(
        "cancelled",
        "status|state|order status|financial status|payment status|line status|lineitem fulfillment status",
        "cancelled canceled refunded returned restocked voided expired failed trash draft checkoutdraft pendingpayment "
        "wccancelled wcrefunded wcfailed wcpending wccheckoutdraft",
    ),
    StatusRule("cancelled", "cancelled|canceled|is_cancelled|refunded|is_refunded|returned|is_returned", YES),
    StatusRule("cancelled", "cancelled at|canceled at", "", is_not=True),
    # A log of what was shown marks in this way what was not chosen.
    StatusRule("ignored", "label:float|label|clicked|is_click|liked|purchased|bought", f"-1 {NO}"),
)
"""These hold in any file of ratings or interactions: `unapproved` for its ratings, the others for its interactions."""

DRAFT_RULE = StatusRule(
    "hidden", "status|post_status", "draft pending private archived unlisted unpublished inactive trash"
)
