import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passby.labels import escape_cell, tidy_label, unescape_cell


@settings(max_examples=300)
@given(st.text("'=+-@\t\r\n a"))
def test_escaping_round_trips_and_leaves_no_formula(text):
    assert unescape_cell(escape_cell(text)) == text
    assert not escape_cell(text).startswith(("\t", "\r"))
    assert not escape_cell(text).lstrip().startswith(("=", "+", "-", "@"))


@pytest.mark.parametrize("text", ["bus", "'til dawn", "a=b", ""])
def test_ordinary_text_is_left_alone(text):
    assert escape_cell(text) == text == unescape_cell(text)


def test_case_spaces_and_accents_have_one_spelling():
    assert tidy_label(" Ve\u0301lo\u00a0 Cargo ") == tidy_label("vélo cargo") == "vélo cargo"
