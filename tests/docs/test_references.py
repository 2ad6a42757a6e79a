"""Every command, option, link and Python name in the manual exists."""

import ast
import inspect
import re
from pkgutil import resolve_name
from urllib.parse import unquote, urlsplit

import pytest
from manual import PAGES, ROOT, anchors, blocks, commands, links, page_id, spans
from typer.main import get_command

from neckline.cli.app import app

NECKLINE = get_command(app)
OF_OTHER_PROGRAMS = {"--memory-limit", "--nthreads", "--xor-contours"}
every_page = pytest.mark.parametrize("page", PAGES, ids=page_id)


def subcommand(words):
    command = NECKLINE
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def all_commands(command=NECKLINE, name="neckline"):
    yield name, command
    for word, each in getattr(command, "commands", {}).items():
        yield from all_commands(each, f"{name} {word}")


def options_of(command):
    return {"--help", *(name for each in command.params for name in (*each.opts, *each.secondary_opts))}


def options_in(text):
    return set(re.findall(r"(?<![\w-])(?:--[a-z][\w-]*|-[a-z]\b)", text))


def arguments_of_neckline(page):
    for words in commands(page):
        for at, word in enumerate(words):
            if word == "neckline" and (at == 0 or words[at - 1] == "-m"):
                yield words[at + 1 :]


def parse(words):
    """As far as the command line gets before it does any work. Of a synopsis, every optional part is taken."""
    command, rest = subcommand(words)
    command.make_context("neckline", [re.sub(r"^\[|\](\.\.\.)?$|\|.*", "", word) for word in rest])


@pytest.mark.parametrize("line", ["contuor ct", "train organ data", "contour ct", "demo --out", "demo --overwite"])
def test_a_wrong_command_is_noticed(line):
    with pytest.raises(Exception, match=r"contuor|organ|out|overwite"):
        parse(line.split())


@every_page
def test_commands_parse(page):
    for words in arguments_of_neckline(page):
        parse(words)


def test_every_command_is_shown():
    shown = {subcommand(words)[0].name for page in PAGES for words in arguments_of_neckline(page)}
    assert {command.name for _, command in all_commands() if not hasattr(command, "commands")} <= shown


@every_page
def test_commands_and_options_in_the_text_exist(page):
    known = OF_OTHER_PROGRAMS.union(*(options_of(command) for _, command in all_commands()))
    for span in spans(page):
        first, *rest = span.split() or [""]
        if first == "neckline" or (first in NECKLINE.commands and options_in(span)):
            command, _ = subcommand(rest if first == "neckline" else span.split())
            assert options_in(span) <= options_of(command), span
        elif first.startswith("--") and page.parent.name == "docs" and page.name != "benchmarks.md":
            assert options_in(span) <= known, span


@every_page
def test_scripts_exist(page):
    named = re.findall(r"\b(?:benchmarks|scripts|tests)/[\w/]+\.py", page.read_text(encoding="utf-8"))
    assert not [name for name in named if not (ROOT / name).is_file()]


@every_page
def test_links_resolve(page):
    for link in map(urlsplit, links(page)):
        if not link.scheme:
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            assert target.exists(), link.path
            assert not link.fragment or unquote(link.fragment) in anchors(target), link.geturl()


def test_the_readme_links_every_page():
    assert {page_id(page) for page in (ROOT / "docs").glob("*.md")} <= set(links(ROOT / "README.md"))


@every_page
def test_python_names_exist_and_calls_fit_them(page):
    for span in spans(page):
        if re.fullmatch(r"neckline(\.\w+)+", span) and span != "neckline.service":
            resolve_name(span)
    for block in blocks(page, "python"):
        nodes = list(ast.walk(ast.parse(block)))
        imported = {
            alias.asname or alias.name: resolve_name(f"{node.module}:{alias.name}")
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for node in nodes:
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in imported:
                keywords = {keyword.arg: keyword.value for keyword in node.keywords}
                inspect.signature(imported[node.func.id]).bind(*node.args, **keywords)
