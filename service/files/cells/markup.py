"""HTML, links and lists, as shops write them into cells."""

import html
import re
from html.parser import HTMLParser

_INLINE = "a abbr b big code em font i mark s small span strike strong sub sup u"
_BLOCKS = "article blockquote body br center div dl figure h[1-6] hr html iframe img li meta ol p section table ul"
_UNSEEN = ("script", "style")
_TAG = re.compile(rf"</?(?:{'|'.join([*_INLINE.split(), *_BLOCKS.split(), *_UNSEEN])})(?:\s[^<>]*=[^<>]*)?\s*/?>", re.I)
_LINK = re.compile(r"(?:https?://|//\w|www\.)\S+|\S+\.(?:jpe?g|png|gif|webp|avif|svg)(?:\?\S*)?", re.I)
_SHORTCODE = re.compile(r"\[/?(?:caption|gallery|embed|video|audio|[a-z]+_[a-z_]+)\b[^\[\]]*\]")


class _TextCollector(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_seen = True

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._is_seen = tag not in _UNSEEN

    def handle_endtag(self, tag: str) -> None:
        self._is_seen = True
        if tag not in _INLINE.split():
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self._is_seen:
            self.pieces.append(data)


def has_tags(text: str) -> bool:
    """Only the usual tags count, so that `a < b` and `<unknown>` stay what they are."""
    return "<" in text and bool(_TAG.search(text))


def html_to_text(text: str) -> str:
    collector = _TextCollector()
    # Some versions of the parser raise an error on a `<![` that opens no section they know.
    collector.feed(text.replace("<![", "<! ["))
    collector.close()
    return " ".join("".join(collector.pieces).split())


def wordpress_to_text(text: str) -> str:
    """WooCommerce's export spells a line end as `\\n`, and leaves in the [shortcodes] of page builders."""
    return html_to_text(_SHORTCODE.sub(" ", text.replace("\\n", " ")))


def is_link(text: str) -> bool:
    """Whether it is the address of a page or an image, or a list of them."""
    return all(_LINK.fullmatch(piece) for piece in re.split(r"[,;]\s+|\|", text))


def comma_list(text: str) -> list[str]:
    """WooCommerce puts a backslash before a comma that is part of a label."""
    pieces = (html.unescape(piece.replace("\\,", ",")).strip() for piece in re.split(r"(?<!\\),", text))
    return [piece for piece in pieces if piece]


def category_path(text: str) -> list[str]:
    """`Home > Kitchen` and what lies above it, so that a condition on `Home` finds it too."""
    levels = [level.strip() for level in text.split(">")]
    return [" > ".join(levels[: depth + 1]) for depth in range(len(levels))]


def category_paths(text: str) -> list[str]:
    return [path for piece in comma_list(text) for path in category_path(piece)]
