"""Read what a report holds for its script, which is zipped and so hidden from a plain search."""

import base64
import gzip
import html
import json
import re


def _unzipped(packed):
    return gzip.decompress(base64.b64decode(packed)).decode()


def unpacked(text):
    """Any text, with every zipped part in the clear."""
    return re.sub(r"H4sI[A-Za-z0-9+/]+=*", lambda found: _unzipped(found[0]), text)


def given(page):
    """The script's data, with its lists unpacked."""

    def opened(fields):
        return {x: json.loads(_unzipped(y)) if str(y)[:4] == "H4sI" else y for x, y in fields.items()}

    return json.loads(html.unescape(re.search(r'data-given="([^"]*)"', page)[1]), object_hook=opened)


def page_of(explanation, folder, **options):
    explanation.save(folder / "report.html", **options)
    return (folder / "report.html").read_text("utf-8")
