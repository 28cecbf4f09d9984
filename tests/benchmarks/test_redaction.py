"""How many credentials redaction finds, and how much harmless text it changes."""

import random
import string

import pytest

from swarmscribe._base.redaction import redact
from swarmscribe.screening.passwords import may_hold_secret

from ..observing import loaded
from .measure import report


@pytest.mark.parametrize("name", ["passwords-tuning", "passwords-unseen"])
def test_passwords_in_commands(name):
    secret, harmless = loaded(name)["secret"], [case["text"] for case in loaded(name)["harmless"]]
    masked = [(redact(case["text"]), case["secrets"]) for case in secret]
    missed = [text for text, secrets in masked if any(one in text for one in secrets)]
    held, changed = sum(map(may_hold_secret, missed)), sum(redact(t) != t for t in harmless)
    report(name, f"{len(secret) - len(missed)} of {len(secret)} masked, {held} more held;")
    report(
        "harmless",
        f"{changed} of {len(harmless)} changed, {sum(map(may_hold_secret, harmless))} held",
    )
    assert len(missed) - held <= len(secret) / 20
    assert changed <= 1


def test_unquoted_values_with_punctuation():
    luck, marks = random.Random(28), [c for c in string.punctuation if c not in "'\"`\\"]
    forms = ["DB_PASSWORD={} go", "password: {}", "API_TOKEN={}", "secret = {}", "x --password {}"]
    leaks, trials = 0, 20_000
    for _ in range(trials):
        value = "".join(luck.choices([*string.ascii_letters, *string.digits, *marks], k=16))
        shown = redact(luck.choice(forms).format(value))
        leaks += any(value[n : n + 5] in shown for n in range(12))
    report("unquoted values of which 5 characters stay", f"{leaks / trials:.2%}")
    assert leaks / trials <= 0.005
