import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigencut import InputError
from eigencut.data.tables.values import parse_categories, parse_dates, parse_numbers


def column(*cells):
    return pd.Series(cells, range(2, 2 + len(cells)), dtype=object, name="x")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1\xa0234,5", "1'234.5", "12,34,567.5"], [1234.5, 1234.5, 1234567.5]),
        (["(12.5)", "12.5-", "−12.5", "+3", "１２"], [-12.5, -12.5, -12.5, 3, 12]),
        (["$1,200.00", "-$5", "$-5", "($5)", "3"], [1200, -5, -5, -5, 3]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.5%", "0", "100 %"], [0.125, 0, 1]),
        (["70 kg", "80kg"], [70, 80]),
        (["1.5E+3", ".5", "5.", 1.234], [1500, 0.5, 5, 1.234]),
        (["", "n/a", "#DIV/0!", " NULL ", None, "1"], [np.nan] * 5 + [1]),
    ],
)
def test_numbers_as_people_type_them(cells, values):
    parsed = parse_numbers(column(*cells), None)
    np.testing.assert_allclose(parsed.values, values)
    assert not parsed.unreadable.any()


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "about 2"],
        ["1", "inf"],
        ["1", "1e999"],
        ["1", "1,2,3"],
        ["1", "<5"],
        ["$1", "$1", "€1"],
        ["5%", "5"],
    ],
)
def test_what_is_no_number_is_flagged(cells):
    assert parse_numbers(column(*cells), ".").unreadable.tolist() == [False] * (len(cells) - 1) + [True]


def test_an_ambiguous_number_needs_the_decimal_mark():
    with pytest.raises(InputError, match=r"'1,234' in row 3 of column 'x'.*`decimal=','`"):
        parse_numbers(column("7", "1,234"), None)
    assert parse_numbers(column("1,234"), ".").values == [1234]
    assert parse_numbers(column("1,234"), ",").values == [1.234]


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_formatted_amounts_come_back(cents, marks):
    typed = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    np.testing.assert_array_equal(parse_numbers(column(*typed), None).values, np.array(cents) / 100)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]
)
def test_dates_in_any_usual_form(form):
    dates = pd.to_datetime(["2024-01-31", "2024-02-01", "1999-12-05"])
    parsed = parse_dates(column(*dates.strftime(form), "n/a"), None)
    np.testing.assert_array_equal(parsed.values, [19753, 19754, 10930, np.nan])
    assert not parsed.unreadable.any()


def test_times_and_zones_count():
    parsed = parse_dates(column("1970-01-02T12:00:00+06:00", "13/01/1970 6:00 PM", "31/02/2024"), None)
    np.testing.assert_array_equal(parsed.values, [1.25, 12.75, np.nan])
    assert parsed.unreadable.tolist() == [False, False, True]


def test_an_ambiguous_date_needs_its_order():
    with pytest.raises(InputError, match=r"'01/02/1970' in row 2.*`day_first=True`"):
        parse_dates(column("01/02/1970"), None)
    assert parse_dates(column("01/02/1970"), True).values == [31]
    assert parse_dates(column("01/02/1970"), False).values == [1]


def test_spellings_of_one_category_are_one():
    names = parse_categories(
        column("Köln", " KÖLN", "Ko\u0308ln.", "TRUE", True, "yes", "", None, "NA", 3.0, "3")
    )
    assert names.categories.tolist() == ["3", "köln", "na", "yes"]
    assert names.codes.tolist() == [1, 1, 1, 3, 3, 3, -1, -1, 2, 0, 0]
