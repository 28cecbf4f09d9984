"""An embedder for search by meaning, which runs on your own CPU. It needs the extra `semantic`."""

from ._base.embedding import LocalEmbedder

__all__ = ["LocalEmbedder"]
