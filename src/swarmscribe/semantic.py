"""An embedder for search by meaning, which runs on your own CPU. It needs the extra `semantic`."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ._base.disk import StrPath
from ._base.failures import ModelError, describe, needing
from ._base.text import normalise
from ._base.threads import hold_across_forks

__all__ = ["LocalEmbedder"]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_MAX_CHARACTERS = 40 * MAX_TOKENS

_loading = threading.Lock()
hold_across_forks(_loading)


class LocalEmbedder:
    """Turns texts into vectors with a sentence-embedding model in ONNX form, on one CPU core.

    Pass one as the `embedder` of a `Run` or a `Library`, so that they search by meaning too.

    The constructor downloads the model, unless it is a folder or is already in Hugging Face's
    cache. No later call downloads anything. An embedder is safe to share among threads, and to
    pickle to another process on the same machine.

    Args:
        model: The name of a model on Hugging Face, or a folder. It must hold `tokenizer.json`, and
            `model_quantized.onnx` or `model.onnx`, which may be in a subfolder `onnx`. The
            default model is for English, and its size is 23 MB.

    Raises:
        TypeError: If `model` is neither a name nor a path.
        MissingExtraError: If the extra `semantic` is not installed.
        ModelError: If the model cannot be found, downloaded or loaded.
    """

    def __init__(self, model: StrPath = DEFAULT_MODEL) -> None:
        if not isinstance(model, str | os.PathLike):
            raise TypeError(f"model must be a name or a folder, not {type(model).__name__}")
        self._model = model
        place = Path(model) if os.path.isdir(model) else model
        self._folder = _on_this_machine(place) or _download(os.fspath(model))
        _load(self._folder)

    def __repr__(self) -> str:
        return f"LocalEmbedder({self._model!r})"

    def __call__(self, texts: Sequence[str]) -> list[list[float]]:
        """Turn each text into a vector that represents its meaning.

        Args:
            texts: The texts to embed. Only the first 256 tokens of each one are read.

        Returns:
            One unit vector for each text, in the same order. The dot product of two vectors is
            therefore their cosine.

        Raises:
            TypeError: If `texts` is a single string.
            ModelError: If the model has to be loaded again, as in another process, and that fails.
        """
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        # Texts are not batched, since a quantized model's output depends on the rest of a batch.
        return list(map(_load(self._folder), texts))


class SettingsEmbedder(LocalEmbedder):
    """The embedder that a user's settings name. It loads on first use, and never downloads."""

    def __init__(self, model: StrPath) -> None:
        self._model = model

    def __call__(self, texts: Sequence[str]) -> list[list[float]]:
        if not hasattr(self, "_folder"):
            self._folder = self.find()
        return super().__call__(texts)

    def find(self) -> Path:
        if (folder := _on_this_machine(self._model)) is None:
            raise ModelError(
                f"the model {self._model} is not downloaded yet: run `swarmscribe reindex`"
            )
        return folder

    def download(self) -> None:
        _load(_on_this_machine(self._model) or _download(os.fspath(self._model)))


def is_folder(model: StrPath) -> bool:
    """Whether `model` is a path, and not a Hugging Face name of the form `owner/name`."""
    return not isinstance(model, str) or model[:1] in "./~" or len(Path(model).parts) > 2


def _on_this_machine(model: StrPath) -> Path | None:
    if is_folder(model):
        return Path(os.path.abspath(os.path.expanduser(model)))
    with needing("semantic"):
        from huggingface_hub import try_to_load_from_cache

    try:
        tokenizer = try_to_load_from_cache(str(model), _TOKENIZER)
    except ValueError as error:
        raise ModelError(f"{model!r:.120} is no folder or model: {describe(error)}") from None
    folder = Path(tokenizer).parent if isinstance(tokenizer, str) else None
    return folder if folder and _weights(folder) else None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    try:
        files = list_repo_files(name)
        weights = [file for file in _WEIGHTS if file in files][:1]
        if not (weights and _TOKENIZER in files):
            raise ModelError(f"it lacks {_TOKENIZER} or weights in ONNX form")
        for file in weights + [_POOLING] * (_POOLING in files):
            hf_hub_download(name, file)
        # The tokenizer is fetched last, since its presence shows that the download is complete.
        return Path(hf_hub_download(name, _TOKENIZER)).parent
    except Exception as error:
        raise ModelError(f"could not download the model {name}: {describe(error)}") from error


def _weights(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def _load(folder: Path) -> Callable[[str], list[float]]:
    with _loading:
        return _loaded(folder)


def _tokenizer(tokenizers: Any, file: Path) -> Any:
    """Load a tokenizer with version 1 of `tokenizers`, or with 0.x, which many packages pin."""
    tokenizer = tokenizers.Tokenizer.from_file(str(file))
    if tokenizers.__version__.startswith("0."):
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        return tokenizer
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=MAX_TOKENS)
    return tokenizer.compile()


@lru_cache(maxsize=4)
def _loaded(folder: Path) -> Callable[[str], list[float]]:
    with needing("semantic"):
        import numpy
        import onnxruntime
        import tokenizers

    if not ((weights := _weights(folder)) and (folder / _TOKENIZER).is_file()):
        raise ModelError(f"{folder} is not a folder with {_TOKENIZER} and a model.onnx")
    options = onnxruntime.SessionOptions()
    # Agents need the other cores, and a pool of threads would not survive a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        tokenizer = _tokenizer(tokenizers, folder / _TOKENIZER)
        session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        pooling = (
            json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        )
    except Exception as error:
        raise ModelError(f"could not load the model in {folder}: {describe(error)}") from error
    wanted = [given.name for given in session.get_inputs()]

    def embed(text: str) -> list[float]:
        tokens = tokenizer.encode(normalise(text[:_MAX_CHARACTERS]))
        inputs = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        vector = session.run(None, {n: numpy.array([inputs[n]], numpy.int64) for n in wanted})[0][0]
        if vector.ndim == 2:  # It has a row for each token.
            vector = vector[0] if pooling.get("pooling_mode_cls_token") else vector.mean(axis=0)
        return list((vector / numpy.linalg.norm(vector)).tolist())

    return embed
