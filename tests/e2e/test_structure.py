"""The layout of the C source: what may include what. It needs no build."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ["cli", "common", "core", "proto", "record", "server"]
GENERATED = {
    "openapi_json.h",
    "review_html.h",
    "status_html.h",
    "inference.pb-c.h",
    "health.pb-c.h",
}
FROZEN = [
    "qipf_rows(_count|_slice)?",
    "qipf_result(s_size|s_init|s_new)?",
    "qipf_(score|check_rows|stream_push|field_names)",
    "QIPF_FIELD_[A-Z_]{2,}",  # but not the include guard QIPF_FIELD_H
]
COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
SOURCES = {
    path.relative_to(ROOT): path.read_text()
    for folder in FOLDERS
    for path in sorted((ROOT / folder).rglob("*.[ch]"))
}


def resolve(source, name):
    """The file that `#include "name"` means, searched for as the build's -I flags have it."""
    for folder in [source.parent, source.parts[0], "core", "core/include", "."]:
        if Path(folder, name) in SOURCES:
            return Path(folder, name)
    raise AssertionError(f"{source} includes {name}, which is not in {FOLDERS}")


def includes():
    return [
        (source, resolve(source, name))
        for source, text in SOURCES.items()
        for name in re.findall(r'^#include "(.+?)"', text, re.MULTILINE)
        if Path(name).name not in GENERATED
    ]


def circle_among(edges, group_of):
    graph = graphlib.TopologicalSorter()
    for source, header in edges:
        if group_of(source) != group_of(header):
            graph.add(group_of(source), group_of(header))
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        return " includes ".join(map(str, reversed(error.args[1])))
    return None


def users_of(pattern):
    return [
        str(source)
        for source, text in SOURCES.items()
        if re.search(pattern, COMMENT_OR_STRING.sub("", text))
    ]


GROUPS = {
    "modules": lambda path: path.with_suffix(""),  # x.c and x.h are one module
    "folders": lambda path: path.parent,
    "top folders": lambda path: path.parts[0],
}


@pytest.mark.parametrize("level", GROUPS)
def test_includes_form_no_circle(level):
    edges = includes()
    assert circle_among(edges, GROUPS[level]) is None
    # The check can fail: the program includes the core, so the core may not include the program.
    backwards = (Path("core/error.c"), Path("cli/report/console.h"))
    assert circle_among([*edges, backwards], GROUPS[level])


def test_only_the_http_folder_knows_libmicrohttpd():
    users = users_of(r"<microhttpd\.h>|\bMHD_")
    assert users and not [user for user in users if not user.startswith("server/http/")]


def test_only_the_compatibility_layer_uses_the_frozen_interface():
    users = users_of(rf"\b({'|'.join(FROZEN)})\b")
    assert [user for user in users if not user.startswith("core/compat/")] == [
        "core/include/qipf.h"
    ]
