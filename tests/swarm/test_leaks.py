"""No part of a credential is kept, wherever a limit on size would cut it."""

import json
from base64 import b64encode, urlsafe_b64encode
from random import Random
from textwrap import wrap

import pytest
from hypothesis import given, strategies as st

from swarmscribe import ModelCurator, Run
from swarmscribe.reflex import Reflex

from ..base.test_redaction import KEY_END, KEY_START
from ..observing import MISSING, fixing, observe, play, shell
from ..strategies import fewer
from ..support import files_under, scratch


def private_key(size):
    return "\n".join([KEY_START, *wrap(b64encode(Random(1).randbytes(size)).decode(), 64), KEY_END])


def jwt(size):
    parts = b'{"alg":"RS256"}', b'{"sub":"' + Random(2).randbytes(size), Random(3).randbytes(64)
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


secrets = st.builds(
    lambda make, n: make(n), st.sampled_from([private_key, jwt]), st.integers(300, 5000)
)
fillers = st.integers(0, 1100).map(lambda words: "an " * words)


def shows(secret, text):
    pieces = (line[n : n + 20] for line in secret.split() for n in range(0, len(line) - 20, 10))
    return any(piece in text for piece in pieces)


@fewer(25)
@given(secrets, fillers, fillers)
def test_neither_a_tasks_state_nor_its_lessons_hold_a_part(repo, secret, before, after):
    text = f"{before}{secret} {after}"
    with scratch() as root:
        run = Run(root, repo=repo, fingerprint="fp", learn=True, trials=True)
        run.scribe.propose(proposed_by="a", trigger=MISSING, body="Set PYTHONPATH=src.")
        run.scribe.propose(proposed_by="a", trigger=f"the server refuses {text}", body=text)
        run.curate()
        task = run.task(text, agent="a")
        observe(task, shell(f"deploy {text}", f"{MISSING}\nError: refused {text}", error=True))
        observe(task, shell("deploy --show", text))
        task.observe("fetch", {"url": f"https://h/?q={text}"}, MISSING, error=True)
        assert not shows(secret, task.export())
        for name in ("cart", "orders"):
            play(run, fixing(name, error=f"Error: the gateway refused {secret} {after}"))
        run.end_wave(1, objective=text)
        assert not shows(secret, str(files_under(root)))


@fewer(25)
@given(secrets, fillers, fillers)
def test_neither_a_signal_nor_a_models_prompt_holds_a_part(repo, secret, before, after):
    reflex, text, prompts = Reflex(), f"{before * 5}{secret} {after[:100]}", []
    signals = [reflex.observe("shell", {"command": "make"}, text, error=True) for _ in range(3)]
    assert signals[-1].result
    with scratch() as root:
        run = Run(root, repo=repo, fingerprint="fp")
        run.scribe.propose(proposed_by="a", trigger="the deploy fails", body="Renew the key.")
        [file] = root.glob("fp/candidates/*")
        file.write_text(f"{file.read_text()}\n{text[-14_000:]}")
        run.library.curate(ModelCurator(lambda prompt: prompts.append(prompt) or json.dumps([])))
    assert not shows(secret, f"{signals}{prompts}")


def learned(root, repo, way, error="Error: the daemon is not reachable"):
    run = Run(root, repo=repo, fingerprint="fp", learn=True)
    for name in ("cart", "orders"):
        play(run, fixing(name, way, error))
    run.library.curate()
    return run.library


@pytest.mark.parametrize(
    "way",
    [
        "sqlcmd -S db -U sa -P {} -i reset.sql ;; pytest {{test}}",
        "echo {} | sudo -S systemctl start db ;; pytest {{test}}",
        "PGPASSWORD={} pytest {{test}}",
    ],
)
@fewer(20)
@given(st.from_regex(r"[A-Za-z0-9_!@#%]{0,8}", fullmatch=True), st.sampled_from(["", "'", '"']))
def test_a_password_in_a_fix_is_stored_nowhere(repo, way, ending, quote):
    with scratch() as root:
        library = learned(root, repo, way.format(f"{quote}walnut{ending}{quote}"))
        [entry] = library.entries() + library.awaiting()
        assert "[REDACTED]" in entry.body
        assert "walnut" not in str(files_under(root))


@pytest.mark.parametrize(
    ("way", "error", "waits"),
    [
        ("shopctl start -u admin -p walnut ;; pytest {test}", "Error: no daemon runs", True),
        ("shopctl start --as xK9mQ2vLp7Zr ;; pytest {test}", "Error: no daemon runs", True),
        ("shopctl unlock walnut ;; pytest {test}", "Error: authentication is required", True),
        ("PGPASSWORD=postgres pytest {test}", "Error: no daemon runs", True),
        ("shopctl start -p 8080 --profile dev ;; pytest {test}", "Error: no daemon runs", False),
        ("shopctl start -u admin -pwalnut77 ;; pytest {test}", "Error: no daemon runs", True),
        ("shopctl start --creds admin:walnut ;; pytest {test}", "Error: no daemon runs", True),
        ("PYTHONPATH=src pytest {test}", MISSING.replace("shop", "shop.auth"), False),
        ("make migrate ;; pytest {test}", "OperationalError: no such table: credentials", False),
        ("TZ=Etc/GMT+5 pytest {test}", "Error: no daemon runs", False),
        ("LANG=en_US.UTF-8 TZ=UTC pytest {test}", "Error: no daemon runs", False),
    ],
)
def test_a_fix_that_may_hold_a_secret_waits(root, repo, way, error, waits):
    library = learned(root, repo, way, error)
    assert (len(library.awaiting()), len(library.entries())) == (waits, not waits)
    assert ("may hold a secret" in library.log()[-1].why) == waits
