"""The fast ways of reading numbers agree with Python, or stand aside."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from subdivlab.formats.text.lines import Lines
from subdivlab.formats.text.numbers import plain_integers, plain_reals


def parsed(parser, words):
    lines = Lines.of(" ".join(words).encode() + b"\n")
    return parser(lines.data, lines.word_starts)


def test_whole_numbers_of_every_length_are_read():
    words = ["0", "007", *("9876543"[:length] for length in range(1, 8)), "1000000"]
    assert parsed(plain_integers, words).tolist() == list(map(int, words))
    longer = [*words, "12345678", "123456789012", "-3", "+4"]
    assert Lines.of("\t".join(longer).encode() + b"\n").integers().tolist() == list(map(int, longer))


@pytest.mark.parametrize("word", ["1:", "/1", "1.0", "-1", "1a", "1°", "12345678"])
def test_any_other_word_is_left_to_the_full_parser(word):
    assert parsed(plain_integers, ["1", word, "2"]) is None


@pytest.mark.slow
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[12]?[0-9]{1,2})?", fullmatch=True)))
def test_reals_are_rounded_as_python_does(words):
    words = ["-0", "9007199254740993", "4.9e-324", *(word for word in words if np.isfinite(float(word)))]
    assert parsed(plain_reals, words).tobytes() == np.array(list(map(float, words))).tobytes()


@pytest.mark.parametrize("word", ["true", "false", "null", '"1"', "[1]", "{}", "1,2", "1]", "1-2", ".5", "1e999"])
def test_json_that_is_no_number_is_left_to_the_full_parser(word):
    assert parsed(plain_reals, ["1", word, "2"]) is None
