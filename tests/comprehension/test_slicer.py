import subprocess
import sys
from itertools import cycle
from pathlib import Path

import attrs
import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import SwarmscribeError
from swarmscribe.comprehension import Config, slice_diff

from ..strategies import fewer
from ..support import TOKEN, files_under, git, write
from .conftest import SHOP, commit

PROJECT = Path(__file__).parents[2]
LOCK = "".join(f'"package-{n}": "1.0.{n}"\n' for n in range(5000))


def sliced(repo, before, after, **caps):
    commit(repo, before)
    commit(repo, after)
    config = Config(context=attrs.evolve(Config().context, **caps))
    return slice_diff(repo, "HEAD~1", "HEAD", config=config)


@pytest.mark.parametrize(
    ("name", "source", "symbol"),
    [
        ("a.py", "class A:\n    @cached\n    def b(self):\n        return 1\n", "A.b"),
        ("a.js", "export const b = async () => {\n  const c = 2;\n  return 1;\n};\n", "b"),
        ("a.tsx", "class A<T> {\n  b(): number {\n    return 1;\n  }\n}\n", "A.b"),
        ("a.go", "package a\n\nfunc (a *A) B() int {\n\treturn 1\n}\n", "A.B"),
        ("a.rs", "impl<T> A<T> {\n    fn b() -> u8 {\n        return 1;\n    }\n}\n", "A.b"),
        ("A.java", "class A {\n  int b() {\n    return 1;\n  }\n}\n", "A.b"),
        ("a.c", "static int b(void)\n{\n    return 1;\n}\n", "b"),
        ('é "q"\t-.py', "def b():\r\n    return 1\r\n", "b"),
    ],
)
def test_one_line_beside_a_huge_lock_file_is_in_the_slice_with_its_symbol(
    repo, name, source, symbol
):
    after = {
        name: source.replace("return 1", "return 7"),
        "package-lock.json": LOCK,
        "b.png": b"\0",
    }
    cut = sliced(repo, {name: source}, after)
    assert (cut.symbols, cut.level) == ((symbol,), "LIGHT")
    assert "return 7" in cut.text
    assert f"@@ {symbol}\n" in cut.text
    assert cut.text.endswith("changed lines of package-lock.json (5,000), b.png (1)]")


@pytest.fixture
def bulky(repo):
    bulk = {f"data{n}.py": "".join(f"V{i} = {i}\n" for i in range(200)) for n in range(15)}
    bulk["tests/test_a.py"] = "def test():\n" + "    assert 1 == 1 or 2\n" * 400
    commit(repo, {"shop.py": SHOP})
    commit(repo, bulk | {"shop.py": SHOP.replace("total - fee", "total + fee")})
    return repo


@fewer(15)
@given(st.integers(1, 400))
@example(4)
@example(10)
@example(60)
def test_the_hot_spot_outlasts_bulk_within_any_cap(bulky, cap):
    config = Config(context=attrs.evolve(Config().context, maxDiffLines=cap))
    cut = slice_diff(bulky, "HEAD~1", "HEAD", config=config)
    assert len(cut.text.splitlines()) <= cap
    assert "[left out: " in cut.text.splitlines()[-1]
    assert cap < 10 or (cut.symbols[0] == "refund" and "total + fee" in cut.text)
    assert cap < 60 or cut.related == ("fee",)
    assert "zanzibar" not in cut.text


def test_a_small_change_passes_whole_with_renames_deletions_and_no_credential(repo):
    before = {"shop.py": SHOP, "gone.py": "def old():\n    pass\n"}
    cut = sliced(
        repo, before, {"shop.py": None, "store.py": SHOP, "gone.py": None, "k.sh": f"K={TOKEN}"}
    )
    for part in (
        "store.py (renamed from shop.py)",
        "gone.py (deleted)",
        "-def old():",
        "+K=[REDACTED]",
    ):
        assert part in cut.text
    assert ("old" in cut.symbols, "left out" in cut.text) == (True, False)


@pytest.mark.parametrize("ignored", ["", ".context/"])
def test_uncommitted_work_counts_and_reading_it_writes_nothing(shop, ignored):
    write(shop / ".git/info/exclude", ignored)
    write(shop / "sub/new.py", "def fresh():\n    return 1\n")
    write(shop / ".context/progress.md", "ours")
    before = files_under(shop)
    cut = slice_diff(shop / "sub", "HEAD", None)
    assert (set(cut.symbols), cut.files) == ({"refund", "fresh"}, ("shop.py", "sub/new.py"))
    assert files_under(shop) == before


def test_a_repository_with_no_commit_yet_can_be_sliced(tmp_path):
    git(tmp_path, "init", "--quiet")
    write(tmp_path / "a.py", "def a():\n    pass\n")
    assert slice_diff(tmp_path, "HEAD").symbols == ("a",)
    with pytest.raises(SwarmscribeError, match="'nowhere' is not a commit"):
        slice_diff(tmp_path, "nowhere")


@pytest.mark.parametrize(
    ("name", "old", "new", "level"),
    [
        ("README.md", "a", "if password: b", "NONE"),
        ("a.py", SHOP, SHOP.replace("is kept", "stays").replace("A shop", "Shops"), "NONE"),
        ("a.py", "f('a',b)\n", 'f(\n    "a",\n    (b),\n)\r\n', "NONE"),
        ("a.js", "const a = f('x')", 'const a = f("x"); /* why */\n', "NONE"),
        ("a.c", "int a(){return 1;}\n", "// One.\nint a() {\n  return 1;\n}\n", "NONE"),
        ("a.yml", "a: 1\n", "# One.\na: 1\n", "NONE"),
        ("a.yml", "a:\n  b: 1\n", "a:\nb: 1\n", "LIGHT"),
        ("a.c", "#define A 1\n", "#define A 2\n", "LIGHT"),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", "LIGHT"),
        ("a.py", "x = 'a b'\n", "x = 'a  b'\n", "LIGHT"),
        ("a.py", "x = (a + b) * c\n", "x = a + b * c\n", "LIGHT"),
        ("a.py", 'f"{x:.2f}"\n', 'f"{x:.0%}"\n', "LIGHT"),
        ("a.js", "const [, a] = x;\n", "const [a] = x;\n", "LIGHT"),
        ("a.rs", "const A: V = vec![0; 5];\n", "const A: V = vec![0, 5];\n", "LIGHT"),
        ("a.sh", "rm -r $D/build\n", "rm -r $D /build\n", "LIGHT"),
        ("a.c", "/* a */ g(1\n * b);\n", "/* a */ g(1\n * c);\n", "LIGHT"),
        ("a.c", 'g("//a");\n', 'g("//b");\n', "LIGHT"),
        ("a.c", "g(1); // a\n", "g(1); // b\n", "NONE"),
        ("a.ts", "export const PAGE = 20;\n", "export const PAGE = 25;\n", "LIGHT"),
        ("a.py", "def f(\n    a,\n): ...\n", "def f(\n    a,\n    b,\n): ...\n", "DEEP"),
        ("a.py", "get(u, verify=True)\n", "get(u, verify=False)\n", "DEEP"),
        ("requirements.txt", "a==1\n", "a==2\n", "LIGHT"),
        ("a.py", "def f(a):\n    pass\n", "def f(a, b):\n    pass\n", "DEEP"),
        (
            "a.py",
            "def checkPassword():\n    return 1\n",
            "def checkPassword():\n    return 2\n",
            "DEEP",
        ),
        ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f() { mu.Lock() }\n", "DEEP"),
        ("a.py", "f()\n", "f('DELETE FROM t')\n", "DEEP"),
    ],
)
def test_a_change_is_classified_by_what_it_does(repo, name, old, new, level):
    assert sliced(repo, {name: old}, {name: new}).level == level


@fewer(6)
@given(
    st.lists(st.sampled_from(["", "  ", "  # Why.", "\n"]), min_size=9, max_size=9),
    st.booleans(),
)
def test_comments_and_blank_space_neither_make_a_change_nor_hide_one(shop, endings, changed):
    lines = SHOP.replace("total - fee", "total + fee" if changed else "total - fee").splitlines()
    write(shop / "shop.py", "".join(f"{line}{end}\n" for line, end in zip(lines, cycle(endings))))
    assert slice_diff(shop, "HEAD").level == ("LIGHT" if changed else "NONE")


def test_logic_in_two_files_is_deep_and_a_test_beside_it_is_not(repo):
    assert sliced(repo, {}, {"a.py": "x = 1\n", "tests/test_a.py": "x = 1\n"}).level == "LIGHT"
    assert sliced(repo, {}, {"a.py": "x = 2\n", "b.py": "x = 1\n"}).level == "DEEP"


def test_without_the_extra_hunk_headers_serve_and_one_line_says_so(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter", None)
    cut = slice_diff(shop, "HEAD")
    assert (cut.symbols, ["[comprehension]" in line for line in cut.warnings]) == (
        ("refund",),
        [True],
    )


def test_no_slice_of_this_projects_recent_history_passes_its_cap():
    listing = ["git", "-C", PROJECT, "rev-list", "--min-parents=1", "--max-count=4", "HEAD"]
    if not (commits := subprocess.run(listing, capture_output=True, text=True).stdout.split()):
        pytest.skip("this copy of the project has no history")
    for sha in commits:
        assert len(slice_diff(PROJECT, f"{sha}^", sha).text.splitlines()) <= 300


def test_a_long_rewrite_shows_both_sides(repo):
    old, new = (
        "def f(x):\n" + "".join(f"    x = {name}(x, {n})\n" for n in range(300)) for name in "ab"
    )
    signs = [line[0] for line in sliced(repo, {"a.py": old}, {"a.py": new}).text.splitlines()]
    assert signs.count("+") > signs.count("-") > 40
