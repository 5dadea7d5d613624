import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from segtool.cli.profiles import command
from segtool.errors import ProfileError
from segtool.profiles.fields import PIPELINES, setting_types
from segtool.profiles.load import (
    builtin_names,
    load_profile,
    parse_override,
    profile_digest,
    profile_settings,
    profile_yaml,
)


@pytest.fixture
def write(tmp_path):
    def write(text, name="night.yaml", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("name", builtin_names())
def test_a_printed_or_stored_profile_loads_as_the_same_profile(name, write):
    profile = load_profile(name)
    printed = CliRunner().invoke(command, [name]).output
    assert "extends" not in printed
    assert re.search(r"min_size: (\d+|auto) +# \w", printed)
    assert load_profile(write(printed)) == profile
    assert load_profile(write(profile_yaml(profile))) == profile
    assert load_profile(name, json.loads(json.dumps(profile_settings(profile)))) == profile


def test_the_listing_says_what_each_profile_is_for():
    rows = [line.split(maxsplit=1) for line in CliRunner().invoke(command).output.splitlines()]
    assert [name for name, _ in rows] == builtin_names()
    assert rows[0][0] == "default"


def test_overrides_beat_the_profile_which_beats_what_it_extends(write):
    write("extends: merge-c2\nmin_size: 7\nmerge: {t0: 0.6, alpha: 0.3}\n", "base.yaml")
    path = write("extends: ../base.yaml\nmin_size: 8\nmerge:\n  t0: 0.7\n", "sub/night.yaml")
    profile = load_profile(path, {"min_size": 9})
    assert (profile.min_size, profile.merge.t0, profile.merge.alpha) == (9, 0.7, 0.3)
    assert profile.watershed == load_profile("merge-c2").watershed


def test_missing_settings_come_from_the_pipelines_own_profile(write):
    assert load_profile(write("pipeline: graph-srm\n")) == load_profile("graph-srm")
    assert load_profile(write("min_size: 3\n")) == load_profile("default", {"min_size": 3})
    assert load_profile("merge-c2", {"pipeline": "graph"}).graph == load_profile("graph").graph


def test_a_later_count_or_size_clears_the_other():
    counted = load_profile("landcover", {"regions": 5})
    assert (counted.regions, counted.region_size) == (5, None)
    assert load_profile("landcover", {"regions": None}) == load_profile("landcover")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_is_read_as_people_type_it(write, encoding):
    text = (
        "# Für die Nacht\nextends: merge-c2\nmin_size: 010\nregions: 1e2\nwatershed:\n"
        "merge.t0: Auto\nmerge:\n  alpha: 1e-3\n  lambda: '.5'\ninput:\n  bands: 4, 3\n"
    )
    profile = load_profile(write(text.replace("\n", "\r\n"), encoding=encoding))
    assert (profile.min_size, profile.regions, profile.input.bands) == (10, 100, (4, 3))
    assert (profile.merge.t0, profile.merge.alpha, profile.merge.lambda_) == ("auto", 0.001, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pipeline: merge-c2\nmerge:\n  aplha: 1", "line 3: unknown .*Did you mean 'merge.alpha'"),
        ("detail: 0.2", "line 1: .*Did you mean 'merge.detail'"),
        ("graph:\n  k: 3", "line 2: .*would ignore 'graph.k'"),
        ("min_size: 1\nmin_size: 2", "line 2: 'min_size' is given twice"),
        ("merge.detail: 1\nmerge:\n  detail: 0", "line 3: 'merge.detail' is given twice"),
        ("min_size: 0", "line 1: 'min_size' must be auto or a whole number from 1"),
        ("min_size: 2.5", "whole number"),
        ("min_size: true", "whole number"),
        ("min_size: 2024-13-45", "whole number"),
        ("min_size:", "not nothing"),
        ("merge:\n  detail: 0,5", "line 2: .*decimal point"),
        ("merge: 3", "'merge' is a section"),
        ("merge:\n\tdetail: 1", "line 2: .*not tabs"),
        ("min_size:\xa05\nregions: 2", "no-break spaces"),
        ("min_size:5", "space after the colon"),
        ("", "no settings"),
        ("pipeline: grahp", "'pipeline' must be .*graph"),
        ("input:\n  range: [5, 5]", "line 2: .*low below high"),
        ("input:\n  range: [0, 1e999]", "finite"),
        ("input:\n  range: [0, .nan]", "finite"),
        ("regions: 2\nregion_size: 3", "both set"),
        ("pipeline: merge-c1\nmerge: {alpha: 0, lambda: 0}", "both 0"),
        ("extends: night.yaml", "circle"),
        ("extends: defualt", "Did you mean 'default'"),
        ("format_version: 2", "Upgrade"),
        ("min_size: !!python/object/apply:int [3]", "plain values"),
        ("merge: &loop {detail: *loop}", "aliases"),
    ],
)
def test_a_mistake_is_named_with_its_place(write, text, message):
    with pytest.raises(ProfileError, match=f"night.yaml.*{message}"):
        load_profile(write(text))


def test_python_overrides_may_hold_numpy_values_tuples_and_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overrides = {
        "min_size": np.int64(4),
        "merge": {"detail": np.float32(0.25), "model": Path("model.npz")},
        "input.range": (np.uint8(1), 9.5),
        "input.bands": np.array([2, 1]),
    }
    profile = load_profile("default", overrides)
    assert (profile.min_size, profile.merge.detail) == (4, 0.25)
    assert (profile.input.range, profile.input.bands) == ((1, 9.5), (2, 1))
    assert profile.merge.model == str(tmp_path / "model.npz")


@pytest.mark.parametrize("text", ["[4,3]", "4,3", " [4, 3] "])
def test_a_list_on_the_command_line_needs_no_brackets(text):
    assert load_profile("graph", dict([parse_override(f"input.bands={text}")])).input.bands == (
        4,
        3,
    )


def test_an_override_needs_an_equals_sign():
    with pytest.raises(ProfileError, match="KEY=VALUE"):
        parse_override("min_size")


def test_the_digest_follows_a_models_content_and_not_its_path(write):
    def digest(folder, content, **overrides):
        write(content, f"{folder}/model.npz")
        path = write("merge:\n  model: model.npz\n", f"{folder}/profile.yaml")
        return profile_digest(load_profile(path.parent, overrides))

    first = digest("a", "one")
    assert first == digest("b", "one") == digest("a", "one", input={"max_megapixels": 1})
    assert first not in (digest("a", "two"), digest("a", "one", min_size=12345))


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "profiles.md").read_text(encoding="utf-8")
    keys = {key for pipeline in PIPELINES for key in setting_types(pipeline)}
    assert {key for key in keys if f"`{key}`" not in page} == set()


@pytest.mark.parametrize(
    "lines",
    [
        [
            f"list: &list [{'1,' * 1000}]",
            "section: &section {" + ", ".join(f"k{n}: *list" for n in range(1000)) + "}",
            *(f"s{n}: *section" for n in range(1000)),
        ],
        ["a0: &a0 [x, x]", *(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(60))],
    ],
    ids=["wide", "deep"],
)
def test_aliases_that_stand_for_a_vast_file_are_refused(write, lines):
    with pytest.raises(ProfileError, match="aliases"):
        load_profile(write("\n".join(lines)))


def test_a_plain_alias_works_and_a_huge_file_is_not_read(write):
    path = write("min_size: &size 7\nregions: *size\n")
    assert load_profile(path).regions == 7
    with Path(path).open("ab") as file:
        file.truncate(2**36)
    with pytest.raises(ProfileError, match="too long"):
        load_profile(path)
