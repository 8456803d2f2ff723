import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.core.cpulist import format_cpulist, parse_cpulist, parse_cpumap


@pytest.mark.parametrize(
    ("text", "ids"),
    [("", set()), ("0", {0}), ("0-1", {0, 1}), ("0-2,8,10-11", {0, 1, 2, 8, 10, 11})],
)
def test_both_directions(text, ids):
    assert parse_cpulist(text + "\n") == ids
    assert format_cpulist(ids) == text


@pytest.mark.parametrize("text", ["a", "1,,2", "-1", "3-1", "1-2-3", "1 2", "0-4294967295"])
def test_nonsense_is_refused(text):
    with pytest.raises(ValueError, match="range"):
        parse_cpulist(text)


def test_masks_are_big_endian_words():
    assert parse_cpumap("1,00000000,80000005\n") == {0, 2, 31, 64}
    assert parse_cpumap("00000000") == set()


@settings(derandomize=True, database=None, deadline=None)
@given(st.frozensets(st.integers(0, 80)))
def test_formatting_loses_nothing(ids):
    assert parse_cpulist(format_cpulist(ids)) == ids
