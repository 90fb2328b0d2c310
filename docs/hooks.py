"""What MkDocs adds to the pages, which stay readable as plain Markdown."""

import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File
from typer.testing import CliRunner

from eigencut.cli import build_app

ROOT = Path(__file__).parent.parent
TOP_PAGES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")


def on_files(files, config):
    """The pages at the top of the repository join those in docs/."""
    for name in TOP_PAGES:
        text = (ROOT / name).read_text("utf-8")
        files.append(File.generated(config, name, content=text.replace("](docs/", "](")))
    return files


def _help(match):
    shown = CliRunner().invoke(build_app(), [match[1], "--help"], prog_name="eigencut", terminal_width=92)
    if shown.exit_code:
        raise ValueError(f"eigencut {match[1]} --help failed: {shown.output}")
    return f"```text\n{shown.output}```\n"


def on_page_markdown(markdown, **_):
    """Fill in each command's help, and turn formulas into MathML, which needs no script or font."""
    markdown = re.sub(r"^<!-- eigencut (\w+) --help -->$", _help, markdown, flags=re.M)
    markdown = re.sub(r"^\$\$(.+)\$\$$", lambda x: convert(x[1], display="block"), markdown, flags=re.M)
    return markdown.replace("](../", "](")
