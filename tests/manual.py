"""The manual's pages, as a Markdown parser sees them."""

import re
import shlex
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(page for top in ("docs", "scripts", "src") for page in (ROOT / top).rglob("*.md"))]


def page_id(page):
    return page.relative_to(ROOT).as_posix()


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def spans(page):
    return [token.content for token in inline(page, "code_inline")]


def links(page):
    return [token.attrGet("href") or token.attrGet("src") for token in inline(page, "link_open", "image")]


def sections(page):
    """Each token, with the heading that it stands under."""
    heading = ""
    for number, token in enumerate(tokens(page)):
        if token.type == "heading_open":
            heading = "".join(child.content for child in tokens(page)[number + 1].children)
        yield heading, token


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading, _ in sections(page)}


def blocks(page, *languages, under=None):
    fences = (token for heading, token in sections(page) if token.type == "fence" and under in (None, heading))
    return [token.content for token in fences if token.info in languages]


def commands(page, under=None):
    """The words of each command in the page's shell blocks. In a console block, the other lines are output."""
    text = "".join(blocks(page, "sh", "", under=under))
    lines = re.split(r"\n|&&", re.sub(r"\\\n|\n +(?=\[)", " ", text))
    lines += re.findall(r"^\$ (.*)", "".join(blocks(page, "console", under=under)), re.MULTILINE)
    return [words for line in lines if (words := shlex.split(line.partition(" > ")[0], comments=True))]
