"""`date`, `timedelta` and naive `datetime`.

A date is its ordinal, a `timedelta` is a count of microseconds, and a `datetime` is an ordinal and
the microseconds since midnight. Formatting and the rarer methods are called back in Python.
"""

from __future__ import annotations

import operator
from datetime import date, datetime, time, timedelta
from typing import Any

from stgp.compiler.forms import form_of, inline, stands_for
from stgp.compiler.runtime.intrinsics import hand_back, in_python, index, new
from stgp.compiler.scalars import is_scalar

_SECOND = 1_000_000
_MINUTE, _HOUR, _DAY = 60 * _SECOND, 3600 * _SECOND, 86_400 * _SECOND
_MICROSECOND = timedelta(microseconds=1)
_MAX_ORDINAL = date.max.toordinal()

# The calendar is computed in years that start on 1 March, so that a leap day comes last. From March
# on, the months have 153 days in each five.
_DAYS_FROM_MARCH = 305
"""Added to an ordinal, this gives the days since 1 March of the year 0."""
_DAYS_IN_400_YEARS, _DAYS_IN_4_YEARS = 146_097, 1461


def _ordinal_of(year: int, month: int, day: int) -> int:
    """Return a date's ordinal. Raises `ValueError` if there is no such date."""
    if not all(-(2**31) <= number < 2**31 for number in (year, month, day)):
        hand_back("it gives a date a number beyond 32 bits")
    if not (1 <= year <= 9999 and 1 <= month <= 12):
        raise ValueError
    first = _first_of_month(12 * year + month - 3)
    if not 1 <= day <= _first_of_month(12 * year + month - 2) - first:
        raise ValueError
    return first + day - 1


def _first_of_month(months: int) -> int:
    """Return the ordinal of the first day of a month, counted from March of the year 0."""
    year, month = months // 12, months % 12
    leap_days = year // 4 - year // 100 + year // 400
    return 365 * year + leap_days + (153 * month + 2) // 5 - _DAYS_FROM_MARCH


@inline
def _year_month_day(ordinal: int) -> tuple[int, int, int]:
    century, rest = divmod(4 * (ordinal + _DAYS_FROM_MARCH) + 3, _DAYS_IN_400_YEARS)
    year, rest = divmod(rest // 4 * 4 + 3, _DAYS_IN_4_YEARS)
    month, rest = divmod(5 * (rest // 4) + 2, 153)
    return 100 * century + year + (month >= 10), (month + 2) % 12 + 1, rest // 5 + 1


@inline
def _checked_ordinal(ordinal: int) -> int:
    if not 1 <= ordinal <= _MAX_ORDINAL:
        raise OverflowError
    return ordinal


@inline
def _new_date(ordinal: int) -> Any:
    return new(date, _ordinal=_checked_ordinal(ordinal))


@inline
def _new_datetime(microseconds: int) -> Any:
    ordinal, rest = divmod(microseconds, _DAY)
    return new(datetime, _ordinal=_checked_ordinal(ordinal), _time=rest)


@inline
def _new_timedelta(microseconds: int) -> Any:
    return new(timedelta, _microseconds=microseconds)


def _hash_of_bytes(values: Any) -> int:
    """Hash a date's packed bytes, as CPython does. A Latin-1 string of them hashes the same."""
    return hash("".join([chr(value & 0xFF) for value in values]))


def _comparison(op: Any) -> Any:
    """Make the method that compares two values of one class by their `_count()`."""

    @inline
    def compare(self: Any, other: Any) -> Any:
        return op(self._count(), other._count()) if type(other) is type(self) else NotImplemented

    return compare


class _Ordered:
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


@stands_for(date)
class Date(_Ordered):
    _ordinal: int

    @staticmethod
    def _to_fields(value: Any) -> dict[str, object]:
        return {"_ordinal": value.toordinal()}

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        return cls.fromordinal(fields["_ordinal"])

    @inline
    def _native_copy(self, copy_part: Any) -> Any:
        return _new_date(self._ordinal)

    @inline
    def _count(self) -> int:
        return self._ordinal

    @property
    def year(self) -> int:
        return _year_month_day(self._ordinal)[0]

    @property
    def month(self) -> int:
        return _year_month_day(self._ordinal)[1]

    @property
    def day(self) -> int:
        return _year_month_day(self._ordinal)[2]

    def toordinal(self) -> int:
        return self._ordinal

    def weekday(self) -> int:
        return (self._ordinal - 1) % 7

    def isoweekday(self) -> int:
        return self.weekday() + 1

    @inline
    def __add__(self, other: Any) -> Any:
        return _new_date(self._ordinal + other.days) if type(other) is timedelta else NotImplemented

    __radd__ = __add__

    @inline
    def __sub__(self, other: Any) -> Any:
        if type(other) is date:
            return _new_timedelta((self._ordinal - other.toordinal()) * _DAY)
        return _new_date(self._ordinal - other.days) if type(other) is timedelta else NotImplemented

    def __hash__(self) -> int:
        year, month, day = _year_month_day(self._ordinal)
        return _hash_of_bytes((year >> 8, year, month, day))


@stands_for(datetime)
class DateTime(_Ordered):
    """The calendar's properties are found in `Date`, since `datetime` inherits them."""

    _ordinal: int
    _time: int
    """The microseconds since midnight."""

    @staticmethod
    def _accepts(value: Any) -> bool:
        return value.tzinfo is None and not value.fold

    @staticmethod
    def _to_fields(value: Any) -> dict[str, object]:
        since_midnight = value - datetime.combine(value, time())
        return {"_ordinal": value.toordinal(), "_time": since_midnight // _MICROSECOND}

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        return cls.fromordinal(fields["_ordinal"]) + fields["_time"] * _MICROSECOND

    @inline
    def _native_copy(self, copy_part: Any) -> Any:
        return _new_datetime(self._count())

    @inline
    def _count(self) -> int:
        return self._ordinal * _DAY + self._time

    @property
    def hour(self) -> int:
        return self._time // _HOUR

    @property
    def minute(self) -> int:
        return self._time // _MINUTE % 60

    @property
    def second(self) -> int:
        return self._time // _SECOND % 60

    @property
    def microsecond(self) -> int:
        return self._time % _SECOND

    @inline
    def date(self) -> Any:
        return _new_date(self._ordinal)

    @inline
    def __add__(self, other: Any) -> Any:
        if type(other) is not timedelta:
            return NotImplemented
        return _new_datetime(self._count() + _count_of(other))

    __radd__ = __add__

    @inline
    def __sub__(self, other: Any) -> Any:
        if type(other) is datetime:
            return _new_timedelta(self._count() - _count_of(other))
        if type(other) is timedelta:
            return _new_datetime(self._count() - _count_of(other))
        return NotImplemented

    def __hash__(self) -> int:
        (year, month, day), micro = _year_month_day(self._ordinal), self.microsecond
        clock = self.hour, self.minute, self.second, micro >> 16, micro >> 8, micro
        return _hash_of_bytes((year >> 8, year, month, day, *clock))


@inline
def _count_of(value: Any) -> int:
    return int(value._count())


@stands_for(timedelta)
class TimeDelta(_Ordered):
    _microseconds: int

    @staticmethod
    def _accepts(value: Any) -> bool:
        return is_scalar(value // _MICROSECOND)

    @staticmethod
    def _to_fields(value: Any) -> dict[str, object]:
        return {"_microseconds": value // _MICROSECOND}

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        return cls(microseconds=fields["_microseconds"])

    @inline
    def _native_copy(self, copy_part: Any) -> Any:
        return _new_timedelta(self._microseconds)

    @inline
    def _count(self) -> int:
        return self._microseconds

    @property
    def days(self) -> int:
        return self._microseconds // _DAY

    @property
    def seconds(self) -> int:
        return self._microseconds % _DAY // _SECOND

    @property
    def microseconds(self) -> int:
        return self._microseconds % _SECOND

    def total_seconds(self) -> float:
        return self._microseconds / _SECOND

    def __bool__(self) -> bool:
        return self._microseconds != 0

    def __hash__(self) -> int:
        return hash((self.days, self.seconds, self.microseconds))

    @inline
    def __neg__(self) -> Any:
        return _new_timedelta(-self._microseconds)

    @inline
    def __abs__(self) -> Any:
        return _new_timedelta(abs(self._microseconds))

    @inline
    def __add__(self, other: Any) -> Any:
        if type(other) is not timedelta:
            return NotImplemented
        return _new_timedelta(self._microseconds + _count_of(other))

    @inline
    def __sub__(self, other: Any) -> Any:
        if type(other) is not timedelta:
            return NotImplemented
        return _new_timedelta(self._microseconds - _count_of(other))

    @inline
    def __mul__(self, other: Any) -> Any:
        if isinstance(other, int):
            return _new_timedelta(self._microseconds * index(other))
        return in_python(operator.mul, self, other) if type(other) is float else NotImplemented

    __rmul__ = __mul__

    @inline
    def __truediv__(self, other: Any) -> Any:
        if type(other) is timedelta:
            return self._microseconds / _count_of(other)
        if isinstance(other, int | float):
            return in_python(operator.truediv, self, other)
        return NotImplemented

    @inline
    def __floordiv__(self, other: Any) -> Any:
        if type(other) is timedelta:
            return self._microseconds // _count_of(other)
        if isinstance(other, int):
            return _new_timedelta(self._microseconds // index(other))
        return NotImplemented

    @inline
    def __mod__(self, other: Any) -> Any:
        if type(other) is not timedelta:
            return NotImplemented
        return _new_timedelta(self._microseconds % _count_of(other))


@form_of(date)
@inline
def make_date(year: Any, month: Any, day: Any) -> Any:
    return _new_date(_ordinal_of(index(year), index(month), index(day)))


@form_of(date.fromordinal)
@inline
def date_from_ordinal(ordinal: Any, /) -> Any:
    if not 1 <= index(ordinal) <= _MAX_ORDINAL:
        hand_back("it gives `fromordinal` a number that is out of range")
    return _new_date(index(ordinal))


@form_of(datetime)
@inline
def make_datetime(
    year: Any,
    month: Any,
    day: Any,
    hour: Any = 0,
    minute: Any = 0,
    second: Any = 0,
    microsecond: Any = 0,
) -> Any:
    since_midnight = _time_of(index(hour), index(minute), index(second), index(microsecond))
    return _new_datetime(_ordinal_of(index(year), index(month), index(day)) * _DAY + since_midnight)


def _time_of(hour: int, minute: int, second: int, microsecond: int) -> int:
    if not (
        0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and 0 <= microsecond < _SECOND
    ):
        hand_back("it gives a `datetime` a time that is out of range")
    return hour * _HOUR + minute * _MINUTE + second * _SECOND + microsecond


@form_of(timedelta)
@inline
def make_timedelta(
    days: Any = 0,
    seconds: Any = 0,
    microseconds: Any = 0,
    milliseconds: Any = 0,
    minutes: Any = 0,
    hours: Any = 0,
    weeks: Any = 0,
) -> Any:
    """Floats are left to Python, which rounds their sum in its own way."""
    if not _are_integers((days, seconds, microseconds, milliseconds, minutes, hours, weeks)):
        return in_python(
            timedelta, days, seconds, microseconds, milliseconds, minutes, hours, weeks
        )
    clock = index(hours) * _HOUR + index(minutes) * _MINUTE + index(seconds) * _SECOND
    fraction = index(milliseconds) * 1000 + index(microseconds)
    return _new_timedelta((index(weeks) * 7 + index(days)) * _DAY + clock + fraction)


@inline
def _are_integers(values: Any) -> bool:
    return not values or (isinstance(values[0], int) and _are_integers(values[1:]))
