import hashlib
import os
import pickle

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Run, repo_fingerprint
from swarmscribe._base.git import normalise_url

from ..strategies import fewer, in_any_case, joined
from ..support import git, make_repo, scratch, skill

URL = "https://github.com/owner/repo.git"


def digest(text):
    return hashlib.sha256(str(text).encode()).hexdigest()[:12]


REMOTES = [
    "https://{host}/{path}",
    "http://{host}/{path}/",
    "https://x-access-token:{password}@{host}:{port}/{path}?token=1",
    "git@{host}:{path}",
    "{host}:/{path}",
    "ssh://git@{host}:{port}/{path}",
    "git+ssh://git@{host}//{path}",
    "git://{host}/{path}",
]
_parts = st.text("abXY09_-", min_size=1, max_size=6)
_paths = joined(_parts, "/", min_size=2, max_size=4)


@given(
    st.sampled_from(["github.com", "git.example.org", "[::1]"]).flatmap(in_any_case),
    _paths,
    st.integers(1, 65535),
    st.text("ab1@/:", max_size=8).map("s{}".format),
)
@example("GitHub.com", "owner/repo", 443, "s3cr@t/x")
def test_a_remote_is_spelled_one_way_without_its_credentials(host, path, port, password):
    expected = f"https://{host.lower()}/{path}.git"
    for form in REMOTES:
        for end in ("", ".git"):
            remote = form.format(host=host, path=path + end, port=port, password=password)
            assert normalise_url(remote) == expected, remote


@given(_parts, _parts, _parts)
def test_a_hosts_ssh_address_and_web_address_agree(owner, project, name):
    for ssh, web in {
        "ssh://git@ssh.github.com:443/{0}/{2}.git": "github.com/{0}/{2}",
        "git@altssh.gitlab.com:{0}/{1}/{2}": "gitlab.com/{0}/{1}/{2}",
        "git@example.com:%40{0}/{2}": "example.com/@{0}/{2}",
        "git@ssh.dev.azure.com:v3/{0}/{1}/{2}": "dev.azure.com/{0}/{1}/_git/{2}",
    }.items():
        ssh, web = (form.format(owner, project, name) for form in (ssh, web))
        assert normalise_url(ssh) == normalise_url(f"https://{web}") == f"https://{web}.git"


@given(_paths)
def test_a_local_path_is_no_remote(path):
    for form in ("/{}.git", "../{}:b", "C:\\{}", "C:/{}", "file:///{}", "{}"):
        assert normalise_url(form.format(path)) is None


_WAYS = ["clone", "clone by URL", "relative clone", "work tree", "link"]


@fewer(12)
@given(st.lists(st.sampled_from(_WAYS), min_size=1, max_size=3), st.booleans())
@example(["clone by URL", "relative clone"], True)
@example(["work tree", "link", "clone"], False)
def test_clones_work_trees_links_and_their_subfolders_agree_with_their_source(ways, has_origin):
    with scratch() as top:
        last = make_repo(top / "the source", "git@github.com:owner/repo.git" * has_origin)
        expected = digest(URL if has_origin else last.resolve())
        for number, way in enumerate(ways):
            new = top / str(number)
            if way == "link":
                new.symlink_to(last)
            elif way == "work tree":
                git(last, "worktree", "add", new)
            else:
                git(top, "clone", last.as_uri() if way == "clone by URL" else last, new)
            if way == "relative clone":
                inside = "/.git" * (last / ".git").is_dir()
                git(new, "remote", "set-url", "origin", f"../{last.name}{inside}")
            (new / "sub").mkdir(exist_ok=True)
            assert {repo_fingerprint(folder) for folder in (last, new, new / "sub")} == {expected}
            last = new


def test_a_submodule_without_a_remote_is_its_own_work_tree(repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repo(tmp_path / "lib"))
    git(repo / "lib", "remote", "remove", "origin")
    assert repo_fingerprint(repo / "lib") == digest(repo.resolve() / "lib")


def test_clones_that_name_each_other_do_not_loop(tmp_path):
    one = make_repo(tmp_path / "one", tmp_path / "two")
    make_repo(tmp_path / "two", one)
    assert repo_fingerprint(one) == digest(one.resolve())


def test_an_alias_is_expanded_and_a_mirror_is_not(tmp_path):
    git(tmp_path, "config", "--global", "url.https://github.com/.insteadOf", "gh:")
    assert repo_fingerprint(make_repo(tmp_path / "alias", "gh:owner/repo")) == digest(URL)
    git(
        tmp_path,
        "config",
        "--global",
        "url.https://mirror.example/.insteadOf",
        "https://github.com/",
    )
    assert repo_fingerprint(make_repo(tmp_path / "mirrored", URL)) == digest(URL)


def test_outside_a_repository_or_without_git_it_is_the_real_path(tmp_path, monkeypatch):
    repo = make_repo(tmp_path / "repo", URL)
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))  # As inside a hook.
    assert repo_fingerprint(tmp_path) == digest(tmp_path.resolve())
    monkeypatch.setenv("PATH", "")
    assert repo_fingerprint(repo) == digest(repo.resolve())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_checkout_with_another_owner_has_the_same_fingerprint(tmp_path):
    repo = make_repo(tmp_path / "repo", URL)
    os.chown(repo, 12345, 12345)
    assert repo_fingerprint(repo) == digest(URL)


@fewer(4)
@given(st.from_regex("[ab0][ab0_-]{0,63}", fullmatch=True), st.sampled_from(["../", "/", "a\\"]))
def test_the_variable_overrides_it_but_cannot_leave_the_root(repo, monkeypatch, name, way_out):
    monkeypatch.setenv("SWARMSCRIBE_FINGERPRINT", name)
    assert repo_fingerprint(repo) == name
    monkeypatch.setenv("SWARMSCRIBE_FINGERPRINT", way_out + name)
    with pytest.raises(ValueError, match="SWARMSCRIBE_FINGERPRINT"):
        Run(repo=repo)


def test_it_is_computed_once_per_run(root, repo):
    run = Run(root, repo=repo)
    git(repo, "remote", "add", "origin", URL)
    assert pickle.loads(pickle.dumps(run)).scribe.write(skill())
    assert (root / digest(repo.resolve())).is_dir()
