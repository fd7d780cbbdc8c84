"""Find, pull or build the image that a workspace runs in."""

import io
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from watchgym.core.errors import UsageError
from watchgym.core.hashing import digest_of
from watchgym.simulators.docker.engine import engine_errors, one_line

if TYPE_CHECKING:
    from docker import APIClient

_FETCHING = threading.Lock()  # episodes that start together wait for one pull or build


@dataclass(frozen=True, slots=True)
class Image:
    name: str
    dockerfile: str | None = None

    @classmethod
    def chosen(cls, name: str | None, dockerfile: str | None) -> "Image":
        if name is None and dockerfile and dockerfile.strip():
            return cls(f"watchgym-workspace:{digest_of(dockerfile)}", dockerfile)
        if dockerfile is None and name and name.strip():
            return cls(name)
        raise UsageError("a Docker workspace needs either an image or a dockerfile")

    def inspect(self, client: "APIClient") -> dict[str, Any]:
        """The engine's description of the image, which is fetched first if the engine lacks it."""
        from docker.errors import APIError, InvalidRepository, NotFound

        describe: Callable[[str], dict[str, Any]] = client.inspect_image
        with engine_errors(), _FETCHING:
            try:
                try:
                    return describe(self.name)
                except NotFound:
                    self._fetch(client)
                    return describe(self.name)
            except APIError as error:
                raise self._unavailable(error.explanation) from error
            except InvalidRepository as error:
                raise self._unavailable(error) from error

    def _fetch(self, client: "APIClient") -> None:
        progress: Iterable[Any]
        if self.dockerfile is None:
            progress = client.pull(self.name, stream=True, decode=True)
        else:
            progress = client.build(
                fileobj=io.BytesIO(self.dockerfile.encode()),
                tag=self.name,
                rm=True,
                forcerm=True,
                decode=True,
                use_config_proxy=False,  # a proxy's address can hold a password
            )
        for event in progress:
            if problem := event.get("errorDetail", {}).get("message") or event.get("error"):
                raise self._unavailable(problem)

    def _unavailable(self, reason: object) -> UsageError:
        action = f"pull the image {self.name!r}" if self.dockerfile is None else "build the Dockerfile"
        return UsageError(f"cannot {action}: {one_line(reason)}")
