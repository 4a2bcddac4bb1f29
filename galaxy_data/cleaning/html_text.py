"""Conversion of an HTML message body to plain text."""

import html
import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from galaxy_data.cleaning.code_spans import CODE_SPAN

ATTACHMENT = "<attachment>"
_INLINE_TAGS = frozenset("a b big br code del em font i img ins mark s small span strike strong sub sup u".split())
_PARAGRAPH_TAGS = frozenset("blockquote h1 h2 h3 h4 h5 h6 ol p pre table ul".split())
_LINE_TAGS = frozenset(
    """address article aside caption center dd div dl dt figcaption figure footer header hr li main nav section
    tr""".split()
)
_HIDDEN_TAGS = frozenset("head script style template title".split())
_OTHER_TAGS = frozenset(
    "abbr audio body button cite col colgroup form html input kbd label link meta q tbody td tfoot th thead "
    "time tt video wbr".split()
)
_TAG_NAMES = "|".join(sorted(_INLINE_TAGS | _PARAGRAPH_TAGS | _LINE_TAGS | _HIDDEN_TAGS | _OTHER_TAGS))
# Mail programs add namespaced tags such as <o:p>. Requiring `name=` keeps "a <b and c> d" out.
_TAG_TAIL = rf"/?({_TAG_NAMES}|[a-z]\w?:[a-z]+)(?:\s*/?>|\s+(?:[\w:-]+\s+){{0,3}}[\w:-]+\s*=[^<>]*>)"
_TAG = re.compile(f"<{_TAG_TAIL}", re.IGNORECASE)
_LITERAL_BRACKET = re.compile(rf"<(?!{_TAG_TAIL}|!--|!doctype|!\[|\?xml)", re.IGNORECASE)
_BODY_START = re.compile(
    r"\s*<(?:!doctype|!--|\?xml|(?:html|head|body|meta|div|p|span|font|table|ul|ol|h\d|pre|blockquote|br)\b)",
    re.IGNORECASE,
)
_MARKUP_EVIDENCE = re.compile(r"</\w+>|\S<br\b|<br ?/?>(?:[^\s.,?]|\n|\Z)|<br />|<img\s[^<>]*src=", re.IGNORECASE)
_MAIL_HISTORY = "blockquote[type=cite], blockquote.gmail_quote, .yahoo_quoted, .protonmail_quote"
_DISPLAY_NONE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_MAX_TAG_COUNT = 20_000
"""The parser's time is quadratic in the nesting depth, so a text with more tags is left unchanged."""

HTML_CANDIDATE_PATTERN = r"(?i)</[a-z][a-z0-9]*>|<(br|img|p|div)\b"
"""An RE2 pattern that matches every text for which `is_html_body` is true."""


def is_html_body(text: str) -> bool:
    """Whether the tags in `text` format the message, as opposed to being code that the message shows."""
    prose = CODE_SPAN.sub("code", text)
    tags = [tag.lower() for tag in _TAG.findall(prose)]
    if not tags:
        return False
    if _BODY_START.match(prose):
        return bool(_MARKUP_EVIDENCE.search(prose)) or not prose.split(">", 1)[-1].startswith(" ")
    formatting_tags = _INLINE_TAGS if "\n" in prose.strip() else _INLINE_TAGS | _PARAGRAPH_TAGS | {"li", "div"}
    return formatting_tags.issuperset(tags) and bool(_MARKUP_EVIDENCE.search(prose))


def convert_html_to_text(body: str) -> str:
    """Return the visible text of `body`, without mail history. Lists, quotations and code become Markdown."""
    if body.count("<") > _MAX_TAG_COUNT:
        return body
    segments = CODE_SPAN.split(body)
    keeps_line_breaks = not _BODY_START.match(body) and "<br" not in body.lower()
    for index, segment in enumerate(segments):
        if index % 2 and not _BODY_START.match(body):
            segments[index] = f"<samp>{html.escape(segment)}</samp>"
        else:
            segment = _LITERAL_BRACKET.sub("&lt;", segment)
            segments[index] = segment.replace("\n", "<br>") if keeps_line_breaks else segment
    document = LexborHTMLParser("".join(segments))
    writer = _TextWriter()
    history_nodes = [] if "forwarded message" in body.lower() else document.css(_MAIL_HISTORY)
    for node, is_start in (
        _walk_tree(document.body, {node.mem_id for node in history_nodes}) if document.body else ()
    ):
        writer.visit(node, is_start)
    return "".join(writer.parts).rstrip()


def _walk_tree(root: LexborNode, skipped_ids: set[int]) -> Iterator[tuple[LexborNode, bool]]:
    """Yield `(node, True)` before each visible node's children and `(node, False)` after them."""
    stack = [(root, True)]
    while stack:
        node, is_start = stack.pop()
        if is_start:
            if node.is_element_node and (
                node.tag in _HIDDEN_TAGS
                or node.mem_id in skipped_ids
                or _DISPLAY_NONE.search(node.attributes.get("style") or "")
            ):
                continue
            stack.append((node, False))
            if node.tag not in ("pre", "code", "samp"):
                stack += [(child, True) for child in node.iter(include_text=True)][::-1]
        yield node, is_start


class _TextWriter:
    """Collects text, deferring separators so that none is leading, trailing or repeated."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self._pending_line_breaks = 0
        self._pending_separator = ""
        self._quote_depth = 0
        self._list_counters: list[int | None] = []
        self._list_marker = ""

    def visit(self, node: LexborNode, is_start: bool) -> None:
        tag = node.tag
        if tag in _PARAGRAPH_TAGS or tag in _LINE_TAGS:
            line_breaks = 2 if tag in _PARAGRAPH_TAGS and not self._list_counters else 1
            self._pending_line_breaks = max(self._pending_line_breaks, line_breaks)
        if tag == "blockquote":
            self._quote_depth += 1 if is_start else -1
        if is_start:
            self._start_node(node)
        elif tag in ("ul", "ol"):
            self._list_counters.pop()
        elif tag == "a":
            url = node.attributes.get("href") or ""
            if url.startswith(("http://", "https://")) and not re.match(r"\s*(http|www\.)", node.text()):
                self._write_words(f" ({url})")

    def _start_node(self, node: LexborNode) -> None:
        match node.tag:
            case "-text":
                self._write_words(node.text())
            case "br":
                self._pending_line_breaks = min(self._pending_line_breaks + 1, 2)
            case "pre":
                code = _get_preformatted_text(node).strip("\n")
                self._write(f"```\n{code}\n```")
            case "code":
                self._write(f"`{node.text()}`")
            case "samp":
                self._write(node.text())
            case "img" | "video" | "audio":
                attributes = node.attributes
                if "emoji" in (attributes.get("class") or ""):
                    self._write_words(attributes.get("alt") or "")
                elif attributes.get("width") not in ("0", "1"):  # Smaller images are tracking pixels.
                    self._write_words(f" {ATTACHMENT} ")
            case "ul" | "ol":
                self._list_counters.append(0 if node.tag == "ol" else None)
            case "li":
                marker = "- "
                if self._list_counters and (count := self._list_counters[-1]) is not None:
                    self._list_counters[-1], marker = count + 1, f"{count + 1}. "
                self._list_marker = "  " * min(len(self._list_counters) - 1, 8) + marker
            case "td" | "th":
                self._pending_separator = " | "

    def _write_words(self, text: str) -> None:
        if text[:1].isspace():
            self._pending_separator = self._pending_separator or " "
        if words := text.split():
            self._write(" ".join(words))
            self._pending_separator = " " if text[-1].isspace() else ""

    def _write(self, text: str) -> None:
        if not self.parts or self._pending_line_breaks:
            line_breaks = "\n" * self._pending_line_breaks if self.parts else ""
            prefix = line_breaks + "> " * bool(self._quote_depth) + self._list_marker
        else:
            prefix = self._pending_separator
        self.parts += [prefix, text]
        self._pending_line_breaks, self._pending_separator, self._list_marker = 0, "", ""


def _get_preformatted_text(node: LexborNode) -> str:
    return "".join(
        "\n" if child.tag == "br" else child.text() if child.is_text_node else ""
        for child in node.traverse(include_text=True)
    )
