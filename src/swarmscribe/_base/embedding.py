"""A small ONNX model that turns texts into vectors on the CPU."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from .extras import needing
from .failures import ModelError, describe
from .files import StrPath
from .forks import hold_across_forks
from .text import normalise

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_MAX_CHARACTERS = 40 * MAX_TOKENS

_loading = threading.Lock()
hold_across_forks(_loading)


class LocalEmbedder:
    """Turns texts into vectors with a sentence-embedding model in ONNX form, on one CPU core.

    The constructor downloads the model, unless it is on this machine, and nothing else does. An
    embedder is safe to share among threads, and to pickle to another process on this machine.

    Args:
        model: The name of a model on Hugging Face, or a folder. It must hold `tokenizer.json`, and
            `model_quantized.onnx` or `model.onnx`, which may be in a subfolder `onnx`.

    Raises:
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
        """One vector of length 1 for each text, of which the first 256 tokens count."""
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        # One at a time, since a quantized model's numbers depend on the rest of a batch.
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
    """Whether this is no name on Hugging Face, which has the form `owner/name`."""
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
        return Path(hf_hub_download(name, _TOKENIZER)).parent  # Last, as it marks the model whole.
    except Exception as error:
        raise ModelError(f"could not download the model {name}: {describe(error)}") from error


def _weights(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def _load(folder: Path) -> Callable[[str], list[float]]:
    with _loading:
        return _loaded(folder)


def _tokenizer(tokenizers: Any, file: Path) -> Any:
    """Both versions of the library are served, since many other packages still require 0.x."""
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
