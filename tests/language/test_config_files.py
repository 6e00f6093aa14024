"""Configs as people type them."""

import pytest

from flowtool.language.settings.config import read_config
from flowtool.language.text.issues import Invalid


def users(folder, text):
    (folder / "config.yaml").write_text(text)
    return read_config(folder / "flowtool.yaml", folder / "config.yaml")


def test_a_key_whose_lines_are_all_commented_out_counts_as_absent(tmp_path):
    config = users(
        tmp_path,
        "mcp_servers:\n  git:\n    command: git\n    env:\n      # A: b\npolicy:\n  deny:\n    # - script\nmodels:\n",
    )
    assert (config.servers["git"].env, config.deny, config.models) == ({}, [], {})


@pytest.mark.parametrize(("size", "count"), [("64MiB", 64 * 2**20), ("1.5 kb", 1500), ("1000", 1000)])
def test_a_size_may_have_a_unit(tmp_path, size, count):
    assert users(tmp_path, f"limits: {{read_bytes: {size}}}").limits.read_bytes == count


@pytest.mark.parametrize(
    ("limit", "said"),
    [("read_bytes: lots", "a size such as 64MiB"), ("read_bytes: 0", "greater than 0"), ("steps: 2kb", "whole number")],
)
def test_a_limit_that_makes_no_sense_is_refused(tmp_path, limit, said):
    with pytest.raises(Invalid, match=said):
        users(tmp_path, f"limits: {{{limit}}}")
