from hypothesis import given, strategies as st

from swarmscribe._base.disk import is_inside

from ..support import scratch


@given(st.sampled_from(["repo", "repo/a", "repo-2", "other", "repo/../other"]), st.integers(1, 4))
def test_only_the_end_of_a_chain_of_links_counts(target, links):
    with scratch() as top:
        (repo := top / "repo").mkdir()
        (alias := top / "alias").symlink_to(repo)
        path = top / target
        for number in range(links):
            (link := repo / str(number)).symlink_to(path)
            path = link
        expected = target in ("repo", "repo/a")
        assert is_inside(path, repo) == is_inside(path / "new", alias) == expected


def test_a_circle_of_links_does_not_raise(tmp_path):
    (tmp_path / "circle").symlink_to("circle")
    assert is_inside(tmp_path / "circle", tmp_path)
