"""Networks in one safetensors file, which holds no code, with a JSON header that says how to rebuild them."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from watchgym.core.errors import UsageError, import_extra
from watchgym.core.files import refuse_newer, write_whole

_FORMAT = 1


@dataclass(frozen=True)
class WeightFile:
    """One kind of such file. `key` marks it, and `command` makes it."""

    key: str
    what: str
    command: str
    extra: str

    def check_destination(self, path: str | os.PathLike[str]) -> None:
        """Only another file of this kind is overwritten. Ask before a training, or it would be lost."""
        target = Path(path).expanduser()
        folder = next((each for each in target.absolute().parents if each.exists()), target)
        if target.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UsageError(f"cannot write the file {target}")
        if target.exists():
            safetensors = import_extra("safetensors", self.extra)
            try:
                with self._opened(safetensors, target, "numpy"):
                    pass
            except UsageError as error:
                raise UsageError(f"{error}; it is not overwritten") from None

    def save(
        self, path: str | os.PathLike[str], networks: Mapping[str, Any], header: Mapping[str, Any]
    ) -> None:
        self.check_destination(path)
        weights = {
            f"{variant}/{name}": tensor.contiguous()
            for variant, network in networks.items()
            for name, tensor in network.state_dict().items()
        }
        metadata = {self.key: json.dumps({"format": _FORMAT, "variants": list(networks), **header})}
        write_whole(path, import_extra("safetensors.torch", self.extra).save(weights, metadata))

    @contextlib.contextmanager
    def read(
        self, path: str | os.PathLike[str], build: Callable[[str, dict[str, Any]], Any]
    ) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Yields the networks and the header. `build` makes an untrained network of a variant.

        A header that the block finds lacking is reported as damage too.
        """
        source = Path(path).expanduser()
        if not source.is_file():
            raise UsageError(f"there is no {self.what} {source}; `{self.command}` makes one")
        import_extra("torch", self.extra)
        with self._opened(import_extra("safetensors", self.extra), source, "pt") as (file, header):
            networks = {variant: build(variant, header) for variant in header["variants"]}
            for variant, network in networks.items():
                names = network.state_dict()
                network.load_state_dict({name: file.get_tensor(f"{variant}/{name}") for name in names})
            yield networks, header

    @contextlib.contextmanager
    def _opened(self, safetensors: Any, path: Path, framework: str) -> Iterator[tuple[Any, dict[str, Any]]]:
        try:
            with safetensors.safe_open(path, framework) as file:
                header = json.loads(file.metadata()[self.key])
                refuse_newer(path, header["format"], _FORMAT)
                yield file, header
        except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError, RuntimeError):
            raise UsageError(f"{path} is not a {self.what}, or is damaged") from None
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error}") from None
