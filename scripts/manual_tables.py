"""Markdown tables, and their places in the manual."""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The lines of a table."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def publish(page: str, name: str, text: str) -> None:
    """Put `text` between the marks `<!-- name -->` and `<!-- /name -->` of a page in docs/."""
    path, opening, closing = DOCS / page, f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = path.read_text(encoding="utf-8").split(opening)
    after = rest.split(closing)[1]
    path.write_text(f"{before}{opening}\n\n{text.strip()}\n\n{closing}{after}", encoding="utf-8")


def publish_chosen(page: str, tables: Mapping[str, Callable[[], str]], about: str | None) -> None:
    """A script's command line: make, print and publish all its tables, or those after `--only`."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--only", choices=tables, action="append", help="a table; repeatable")
    for name in parser.parse_args().only or tables:
        print(text := tables[name](), flush=True)
        publish(page, name, text)
