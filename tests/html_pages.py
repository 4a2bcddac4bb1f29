"""Parses the HTML report."""

from html.parser import HTMLParser

MARKUP = 'Say <marquee onstart=alert(1)>this & {{ 7 * 7 }} [bold]"that" \\ now'


class ParsedPage(HTMLParser):
    """The text of an HTML file, and the names of its tags and attributes."""

    def __init__(self, path):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data
