"""`nox` runs the linters and the tests. CONTRIBUTING.md explains the other sessions."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "venv"

ROOT = Path(__file__).parent
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
PYTHONS = nox.project.python_versions(PROJECT)
RUNNING = f"{sys.version_info.major}.{sys.version_info.minor}"
CORE = ".[comprehension,github,testing]"
EVERYTHING = f".[{','.join(PROJECT['project']['optional-dependencies'])}]"
CLIENTS = (
    "@openai/codex@0.177.4",
    "@google/gemini-cli@0.72.0",
    "@opencode/cli@2.2.5",
    "@github/copilot@1.0.102",
)


def installed(version: str) -> str | None:
    """An interpreter of this version that starts. pyenv's shims exist even where they do not."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    for path in (shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")):
        if path and not subprocess.run([path, "-V"], capture_output=True, check=False).returncode:
            return str(path)
    return None


# With no other Python, this one serves, so that coverage is still measured.
OTHERS = {v: path for v in PYTHONS if v != RUNNING and (path := installed(v))} or {
    RUNNING: sys.executable
}


def install(session: nox.Session, group: str, project: str = CORE) -> None:
    session.install("-e", project, *nox.project.dependency_groups(PROJECT, group))


def download_the_model(session: nox.Session) -> None:
    """Into the session's own folder, so that the tests need no outside host and no home folder."""
    session.env["HF_HOME"] = str(Path(session.virtualenv.location).resolve() / "huggingface")
    session.run("python", "-c", "from swarmscribe.semantic import LocalEmbedder; LocalEmbedder()")


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on everything, and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")


@nox.session(default=False)
def types(session: nox.Session) -> None:
    """mypy --strict on the source, and on the public API as a user calls it."""
    install(session, "types", EVERYTHING)
    session.run("mypy", "--strict", "src")
    session.run("mypy", "--strict", "tests/typing")


@nox.session
def tests(session: nox.Session) -> None:
    """The suite, on the Python that runs nox."""
    install(session, "tests")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session(default=False)
@nox.parametrize("python", [nox.param(path, id=version) for version, path in OTHERS.items()])
def pythons(session: nox.Session) -> None:
    """The suite on each other supported Python that is installed. The last measures coverage."""
    install(session, "tests")
    if session.python != list(OTHERS.values())[-1]:
        session.run("pytest", "-n", "auto", *session.posargs)
        return
    session.env["COVERAGE_FILE"] = str(Path(session.virtualenv.location).resolve() / "coverage")
    session.run("coverage", "erase")
    session.run("coverage", "run", "-m", "pytest", "-n", "auto", *session.posargs)
    session.run("coverage", "combine", "--quiet")
    session.run("coverage", "report", *(["--fail-under=0"] if session.posargs else []))


@nox.session(default=False)
def frameworks(session: nox.Session) -> None:
    """Each integration, with its real framework and a scripted model, and the real embedder."""
    install(session, "tests", EVERYTHING)
    download_the_model(session)
    session.run("pytest", "tests/integrations/frameworks", *session.posargs)


@nox.session(default=False)
def clients(session: nox.Session) -> None:
    """The real Codex, Gemini CLI, OpenCode and Copilot CLI, with a scripted model and no network.

    It needs Linux, iproute2, PowerShell, and Node.js 20 or later.
    """
    install(session, "tests", ".[mcp]")
    with tempfile.TemporaryDirectory() as folder:
        options = ("--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")
        session.run("npm", "install", *options, *CLIENTS, external=True)
        # This links the program for this platform. The other packages' scripts are not needed.
        session.run("node", f"{folder}/node_modules/@opencode/cli/postinstall.mjs", external=True)
        session.run(
            *("unshare", "--net", *(["--map-root-user"] if os.getuid() else [])),
            *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
            *("pytest", "-n", "auto", "tests/clients", *session.posargs),
            env={"CLIENTS": f"{folder}/node_modules/.bin"},
            external=True,
        )


@nox.session(default=False)
def docs(session: nox.Session) -> None:
    """Run every example, and check the public docstrings."""
    install(session, "tests", EVERYTHING)
    download_the_model(session)
    session.run("pytest", "tests/usage", *session.posargs)


@nox.session(default=False)
def site(session: nox.Session) -> None:
    """Build the manual into docs/_build, with warnings as errors."""
    install(session, "site", EVERYTHING)
    session.run("sphinx-build", "--fail-on-warning", "--fresh-env", "docs", "docs/_build")


@nox.session(default=False)
def package(session: nox.Session) -> None:
    """Install the wheel, then the last commit by git URL, elsewhere, and run the main job."""
    session.install("build")
    with tempfile.TemporaryDirectory() as scratch:
        session.run("python", "-m", "build", "--outdir", scratch, silent=True)
        [wheel] = Path(scratch).glob("*.whl")
        example = shutil.copy(ROOT / "docs/examples/swarm.py", scratch)
        for name, source in (("wheel", str(wheel)), ("git", f"git+{ROOT.as_uri()}")):
            scripts = Path(scratch, name, "Scripts" if os.name == "nt" else "bin")
            session.run("python", "-m", "venv", str(scripts.parent))
            with session.chdir(scratch):
                for program, *arguments in (
                    ["python", "-m", "pip", "install", "--quiet", source],
                    ["python", example],
                    ["swarmscribe", "queue", "--root", "empty"],
                    ["swarmscribe", "install", "opencode", "--dry-run"],
                ):
                    session.run(str(scripts / program), *arguments, external=True)


@nox.session(default=False)
def compat(session: nox.Session) -> None:
    """Hold the code against each release: its public names, its examples and its stored roots."""
    install(session, "tests", EVERYTHING)
    session.install("tree-sitter-bash")  # Release 0.2.0 needs it.
    session.run("pytest", "-n", "auto", "tests/compat", *session.posargs)


@nox.session(default=False)
def postgres(session: nox.Session) -> None:
    """The store's contract and the outages, on a real server in a temporary folder."""
    install(session, "tests", ".[postgres]")
    session.run(
        "pytest",
        "--postgres",
        "tests/fixes/test_together.py",
        "tests/store/test_contract.py",
        "tests/store/postgres",
        *session.posargs,
    )


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Speed, scale and quality, as ratios within one run."""
    install(session, "bench", ".[comprehension,postgres,semantic]")
    download_the_model(session)
    session.run("pytest", "-s", "-q", "tests/benchmarks", *session.posargs)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """The properties, on many more examples, newly drawn each time."""
    install(session, "tests")
    session.run(
        "pytest", "-n", "auto", "-m", "hypothesis", "--hypothesis-profile=fuzz", *session.posargs
    )


@nox.session(default=False)
def references(session: nox.Session) -> None:
    """Write the references of the commands and the settings, from the code."""
    session.install("-e", CORE)
    session.run("python", "docs/tools/references.py")


@nox.session(default=False)
def picture(session: nox.Session) -> None:
    """Make the README's picture of the report. It needs Chromium or Chrome."""
    session.install("-e", ".")
    session.run("python", "docs/tools/picture.py")
