"""Native dates, times and durations, against the `datetime` module."""

import copy
import random
from datetime import UTC, date, datetime, timedelta

import pytest

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.function import HandedBackError, NativeFunction

pytest.importorskip("llvmlite")


def outcome(function, *args):
    try:
        return repr(function(*args))
    except (ValueError, ArithmeticError) as error:
        return type(error)


def check(function, cases):
    native = NativeFunction(function, *cases[0])
    for args in cases:
        assert outcome(native, *args) == outcome(function, *args), args


def random_duration(rng):
    return timedelta(
        microseconds=rng.randint(-(10 ** rng.randint(0, 15)), 10 ** rng.randint(0, 15))
    )


def test_the_calendar():
    def first_mismatch(first, last):
        """Walk the days by the rules of the calendar, and compare each with its ordinal."""
        year, month, day = first.year, first.month, first.day
        for ordinal in range(first.toordinal(), last.toordinal() + 1):
            found = date.fromordinal(ordinal)
            if (found.year, found.month, found.day) != (year, month, day):
                return ordinal
            if date(year, month, day) != found:
                return ordinal
            is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
            day += 1
            if day > (28 + is_leap if month == 2 else 30 if month in (4, 6, 9, 11) else 31):
                year, month, day = year + month // 12, month % 12 + 1, 1
        return None

    assert NativeFunction(first_mismatch, date.min, date.max)(date.min, date.max) is None


def test_only_real_dates_can_be_made():
    years, months, days = (0, 1, 1900, 2000, 2023, 9999, 10_000), (0, 2, 4, 12, 13), (0, 1, 29, 31)
    check(
        lambda y, m, d: date(y, m, day=d), [(y, m, d) for y in years for m in months for d in days]
    )


def test_dates():
    def compute(a, b, gap):
        return (
            (a - b, a + gap, gap + a, a - gap, a < b, a >= b, a == b, a != b, a == gap, min(a, b)),
            (a.year, a.month, a.day, a.weekday(), a.isoweekday(), hash(a), list({a, b, date.min})),
            (copy.deepcopy(a), a.isoformat(), f"{a:%d %m}", a.replace(day=1), bool(a)),
        )

    rng = random.Random(0)
    days = [date.fromordinal(rng.randint(1, date.max.toordinal())) for _ in range(100)]
    cases = [(a, rng.choice([a, *days[:2]]), random_duration(rng)) for a in days]
    check(compute, [*cases, (date.max, date.min, timedelta(1)), (date.min, date.min, timedelta(1))])


def test_datetimes():
    def compute(a, b, gap):
        return (
            (
                a - b,
                a + gap,
                gap + a,
                a - gap,
                a <= b,
                a == b,
                a == a.date(),
                hash(a),
                copy.copy(a),
            ),
            (a.year, a.day, a.weekday(), a.hour, a.minute, a.second, a.microsecond, a.date()),
            datetime(a.year, a.month, 1, a.hour, second=a.second, microsecond=a.microsecond),
        )

    rng = random.Random(0)
    times = [datetime(2024, 2, 29) + random_duration(rng) for _ in range(100)]
    cases = [(a, rng.choice([a, *times[:2]]), random_duration(rng)) for a in times]
    check(compute, [*cases, (datetime.max, datetime.min, timedelta(microseconds=1))])


def test_durations():
    def compute(a, b, n):
        return (
            (a + b, a - b, -a, abs(a), a * n, n * a, a * 0.5, a < b, a == b, bool(a), hash(a)),
            (a.days, a.seconds, a.microseconds, a.total_seconds(), sum([a, b], timedelta())),
            (timedelta(n, 2, n, n, n, hours=n, weeks=-n), timedelta(hours=n / 7)),
            (a / b, a // b, divmod(a, b), a // n, a / n),
        )

    rng = random.Random(0)
    check(
        compute,
        [(random_duration(rng), random_duration(rng), rng.randint(-9, 9)) for _ in range(100)],
    )


HOLIDAYS = {date(2024, 12, 25): "Christmas", date(2024, 1, 1): "New Year"}


def test_dates_as_keys_of_a_global_and_in_a_sort():
    def holidays(start):
        days = sorted(start - timedelta(days=n % 3) for n in range(2000))
        return days[0], days[-1], {day: HOLIDAYS[day] for day in days if day in HOLIDAYS}

    check(holidays, [(date(2024, 1, 2),), (date(2024, 6, 1),)])


def test_a_date_and_a_datetime_are_not_ordered():
    args = date.min, datetime.min
    with pytest.raises(HandedBackError, match="applies `lt`"):
        NativeFunction(lambda a, b: a < b, *args)(*args)


@pytest.mark.parametrize(
    ("function", "value"),
    [
        (lambda a: a.hour, datetime(2024, 1, 1, tzinfo=UTC)),
        (lambda a: a.days, timedelta.max),
        (lambda a: date.today() - a, date.min),
        (lambda a: a.today(), date.min),
        (lambda a: datetime.now() - a, datetime.min),
    ],
)
def test_time_zones_huge_durations_and_clocks_are_refused(function, value):
    with pytest.raises(UnsupportedError, match="no native form"):
        NativeFunction(function, value)
