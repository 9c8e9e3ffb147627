"""Reading the manual: its examples, the code in its sentences, its links and its anchors."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
LANGUAGES = {"sh": "sh", "bash": "sh", "shell": "sh", "python": "python", "toml": "toml"}
MARK = re.compile(r"<!-- not run: \S.*-->")


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    marked: bool
    """Whether `<!-- not run: REASON -->` stands before it."""


class Page:
    def __init__(self, path):
        self.path = path

    @cached_property
    def _tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text())

    @cached_property
    def _inlines(self):
        return [child for token in self._tokens for child in token.children or ()]

    @property
    def blocks(self):
        return [
            Block(language, token.content, token.map[0] + 1, bool(MARK.match(before.content)))
            for before, token in pairwise(self._tokens)
            if token.type == "fence" and (language := LANGUAGES.get(token.info))
        ]

    @property
    def spans(self):
        """The code in sentences and tables, and each line of the blocks that name no language."""
        plain = [t for t in self._tokens if t.type in ("code_block", "fence") and not t.info]
        spans = [token.content for token in self._inlines if token.type == "code_inline"]
        return spans + [line for token in plain for line in lines_of(token.content)]

    @property
    def links(self):
        places = (token.attrGet("href") or token.attrGet("src") for token in self._inlines)
        return [place for place in places if place]

    @property
    def anchors(self):
        """Those of its headings, as GitHub makes them."""
        names = Counter(
            re.sub(r"[^\w -]", "", "".join(part.content for part in title.children).lower())
            for opening, title in pairwise(self._tokens)
            if opening.type == "heading_open"
        )
        return {
            name.replace(" ", "-") + f"-{n}" * bool(n) for name in names for n in range(names[name])
        }


def lines_of(text):
    return [line.strip() for line in text.replace("\\\n", " ").splitlines()]


def commands_of(text):
    """Return the words of each command in shell text, without its variables and redirections."""
    commands = []
    for line in lines_of(text):
        words = shlex.split(re.sub(r" [<>]+ \S+", "", line), comments=True)
        for parts, own in groupby(words, lambda word: word in ("&&", "||", "|", ";", "&")):
            command = list(own)
            while command and re.match(r"[A-Z_]+=", command[0]):
                command.pop(0)
            commands += [command] * bool(command and not parts)
    return commands


PAGES = {
    path.relative_to(ROOT).as_posix(): Page(path)
    for pattern in ("*.md", "docs/**/*.md", "examples/**/*.md")
    for path in sorted(ROOT.glob(pattern))
}
