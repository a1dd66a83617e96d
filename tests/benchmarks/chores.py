"""Everyday string chores: `synthesize` sees four examples, and is judged on 200 fresh inputs.

python -m tests.benchmarks.chores [--held-out] [--examples 4] [--seed 1] [--only NAME ...]

The chores and their words are model-made.
"""

import argparse
import random
import re
import time

from stgp.synthesis import synthesize

FIRST = "Ada Bo Carlos Dmitri Eve Fatima Grace Hiro Ingrid Jo Kwame Li Margaret Nia Omar Priyanka"
LAST = "Ng Okafor Silva Petrov Yamamoto Cohen Diaz Larsen Wu Fitzgerald Haddad Novak Rao Kim Moreau"
WORDS = "red maple river stone quiet market winter garden a light open harbour north old tea bridge"
PLACES = "Springfield,San Luis Obispo,Reno,New Haven,Austin,Salt Lake City,Boise,El Paso,Tulsa"
ALLOWED, LIMIT = 5, 20
"""Seconds of processor time in which a chore counts as done, and seconds after which it is given up."""
MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"


def pick(rng, choices):
    return rng.choice(choices.split("," if "," in choices else " "))


def digits(rng, count):
    return "".join(rng.choices("0123456789", k=count))


def several(rng, least, most):
    return [pick(rng, WORDS) for _ in range(rng.randint(least, most))]


def name(rng):
    return f"{pick(rng, FIRST)} {pick(rng, LAST)}"


def long_name(rng):
    return " ".join([*(pick(rng, FIRST) for _ in range(rng.randint(1, 3))), pick(rng, LAST)])


def iso_date(rng):
    return f"{rng.randint(1950, 2035)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def short_date(rng):
    return f"{rng.randint(1, 12)}/{rng.randint(1, 28)}/{rng.randint(1950, 2035)}"


def timestamp(rng):
    return (
        f"{iso_date(rng)}T{rng.randint(0, 23):02}:{rng.randint(0, 59):02}:{rng.randint(0, 59):02}Z"
    )


def phone(rng):
    form = rng.choice(["({}) {}-{}", "{}-{}-{}", "{}.{}.{}", "{} {} {}"])
    return form.format(digits(rng, 3), digits(rng, 3), digits(rng, 4))


def host(rng):
    return f"{pick(rng, WORDS)}.{pick(rng, 'com org net io example')}"


def email(rng):
    return f"{pick(rng, FIRST)}.{pick(rng, LAST)}@{host(rng)}".lower()


def file_name(rng):
    return f"{'.'.join(several(rng, 1, 2))}.{pick(rng, 'py txt jpeg csv c html')}"


def path(rng):
    return "/".join(["", *several(rng, 1, 4), file_name(rng)])


def url(rng):
    return f"{pick(rng, 'http https')}://{host(rng)}/{'/'.join(several(rng, 1, 3))}"


def phrase(rng):
    return " ".join(several(rng, 2, 5))


def address(rng):
    street = (
        f"{rng.randint(1, 3000)} {' '.join(several(rng, 1, 2)).title()} {pick(rng, 'St Ave Road')}"
    )
    return f"{street}, {pick(rng, PLACES)}, {pick(rng, 'CA NV TX UT ID OK')} {digits(rng, 5)}"


def order(rng):
    return f"{' '.join(several(rng, 1, 3))} #{rng.randint(1, 99999)} {pick(rng, 'sent,held,on its way')}"


def log_line(rng):
    return f"{iso_date(rng)} [{pick(rng, 'INFO WARNING ERROR DEBUG')}] {phrase(rng)}"


def untidy(rng):
    return "".join(
        " " * rng.randint(1, 3) + word for word in several(rng, 2, 4)
    ) + " " * rng.randint(0, 2)


def camel_case(rng):
    return pick(rng, WORDS) + "".join(word.title() for word in several(rng, 1, 3))


CHORES = {
    "surname": (long_name, lambda s: s.split()[-1]),
    "surname-first": (name, lambda s: f"{s.split()[1]}, {s.split()[0]}"),
    "initial-and-surname": (long_name, lambda s: f"{s[0]}. {s.split()[-1]}"),
    "all-initials": (long_name, lambda s: "".join(word[0] for word in s.split())),
    "user-name": (name, lambda s: (s[0] + s.split()[1]).lower()),
    "name-from-email": (email, lambda s: s.split("@")[0].replace(".", " ").title()),
    "email-from-names": (
        lambda rng: (pick(rng, FIRST), pick(rng, LAST)),
        lambda first, last: f"{first}.{last}@example.org".lower(),
    ),
    "email-domain": (email, lambda s: s.split("@")[1]),
    "masked-email": (email, lambda s: f"{s[0]}***@{s.split('@')[1]}"),
    "day-first": (iso_date, lambda s: f"{s[8:]}.{s[5:7]}.{s[:4]}"),
    "date-to-iso": (short_date, lambda s: "{2}-{0:0>2}-{1:0>2}".format(*s.split("/"))),
    "card-expiry": (iso_date, lambda s: f"{s[5:7]}/{s[2:4]}"),
    "month-name": (iso_date, lambda s: f"{MONTHS.split()[int(s[5:7]) - 1]} {s[:4]}"),
    "hours-and-minutes": (timestamp, lambda s: s[11:16]),
    "phone-digits": (phone, lambda s: re.sub(r"\D", "", s)),
    "phone-international": (phone, lambda s: "+1 " + "-".join(re.findall(r"\d+", s))),
    "masked-card": (lambda rng: digits(rng, rng.randint(14, 16)), lambda s: f"**** {s[-4:]}"),
    "extension": (path, lambda s: s.rsplit(".", 1)[1]),
    "file-stem": (path, lambda s: s.rsplit("/", 1)[1].rsplit(".", 1)[0]),
    "parent-folder": (path, lambda s: s.split("/")[-2]),
    "new-extension": (file_name, lambda s: s.rsplit(".", 1)[0] + ".bak"),
    "url-host": (url, lambda s: s.split("/")[2]),
    "slug": (lambda rng: phrase(rng).title(), lambda s: s.lower().replace(" ", "-")),
    "camel-to-snake": (camel_case, lambda s: re.sub("([A-Z])", r"_\1", s).lower()),
    "tidy-spaces": (untidy, lambda s: " ".join(s.split())),
    "city": (address, lambda s: s.split(", ")[1]),
    "state": (address, lambda s: s.split()[-2]),
    "order-number": (order, lambda s: "ORD-" + re.search(r"\d+", s)[0].zfill(6)),
    "log-level": (log_line, lambda s: s.split("[")[1].split("]")[0].lower()),
    "log-message": (log_line, lambda s: f"{s.split('] ')[1].capitalize()} ({s[:10]})"),
}
"""For each, what draws an input or a tuple of inputs, and the right function."""

HELD_OUT = {
    "letter-greeting": (
        lambda rng: f"{pick(rng, 'Dr. Ms. Mr. Prof.')} {long_name(rng)}",
        lambda s: f"Dear {s.split()[0]} {s.split()[-1]},",
    ),
    "mac-address": (
        lambda rng: "".join(rng.choices("0123456789abcdef", k=12)),
        lambda s: ":".join(s[at : at + 2] for at in range(0, 12, 2)).upper(),
    ),
    "repository-name": (
        lambda rng: f"git@{host(rng)}:{pick(rng, LAST).lower()}/{'-'.join(several(rng, 1, 3))}.git",
        lambda s: s.split(":")[1].removesuffix(".git"),
    ),
    "duration": (
        lambda rng: f"{rng.randint(0, 12)}h {rng.randint(0, 59)}m",
        lambda s: "{}:{:0>2}".format(*re.findall(r"\d+", s)),
    ),
    "twelve-hour-clock": (
        lambda rng: f"{rng.randint(0, 23):02}:{rng.randint(0, 59):02}",
        lambda s: f"{(int(s[:2]) - 1) % 12 + 1}:{s[3:]} {'AM' if s < '12' else 'PM'}",
    ),
    "environment-variable": (
        lambda rng: "--" + "-".join(several(rng, 1, 4)),
        lambda s: "APP_" + s[2:].upper().replace("-", "_"),
    ),
    "module-name": (
        lambda rng: "src/" + "/".join(several(rng, 1, 4)) + ".py",
        lambda s: s[4:-3].replace("/", "."),
    ),
    "citation": (
        lambda rng: (
            f"{pick(rng, LAST)}, {pick(rng, FIRST)[0]}. ({rng.randint(1950, 2030)}). {phrase(rng).capitalize()}."
        ),
        lambda s: s.split(",")[0].lower() + s.split("(")[1][:4],
    ),
    "european-amount": (
        lambda rng: f"{rng.randint(1, 10 ** rng.randint(3, 8)):,}.{digits(rng, 2)}",
        lambda s: s.replace(",", " ").replace(".", ",") + " EUR",
    ),
    "title-without-year": (
        lambda rng: f"{phrase(rng).title()} ({rng.randint(1930, 2030)})",
        lambda s: f"{s[-5:-1]} - {s[:-7]}",
    ),
}
"""More of the same. They were written after the search was tuned, and must never guide it."""


def drawn(draw, rng, count):
    """So many different tuples of arguments."""
    found = {}
    while len(found) < count:
        args = draw(rng)
        found[args if isinstance(args, tuple) else (args,)] = None
    return list(found)


def is_right(source, right, fresh):
    scope = {}
    exec(source, scope)
    try:
        return all(scope["solution"](*args) == right(*args) for args in fresh)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--examples", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="*")
    args = parser.parse_args()
    chores, passed = HELD_OUT if args.held_out else CHORES, 0
    for title in (titles := args.only or list(chores)):
        draw, right = chores[title]
        rng = random.Random(f"{title} {args.seed}")
        examples = [
            {**{f"text{at or ''}": arg for at, arg in enumerate(row)}, "output": right(*row)}
            for row in drawn(draw, rng, args.examples)
        ]
        started = time.process_time()
        found = synthesize(examples, seed=args.seed, seconds=LIMIT, workers=1)
        seconds = time.process_time() - started
        fresh = [row for _ in range(200) for row in drawn(draw, rng, 1)]
        is_good = found.solved and is_right(found.source, right, fresh)
        passed += is_good and seconds <= ALLOWED
        verdict = "right" if is_good else "fits" if found.solved else "none"
        print(f"{title:22} {verdict:5} {seconds:4.1f} s  {found.exprs[0]}", flush=True)
    print(f"{passed} of {len(titles)} are right on fresh inputs, within {ALLOWED} s each.")


if __name__ == "__main__":
    main()
