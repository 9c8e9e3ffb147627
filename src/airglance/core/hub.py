"""Published weights, pinned by checksum."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from airglance.core.errors import FormatError, StorageError

WEIGHTS_FILE = "model.safetensors"


class Weights(NamedTuple):
    """One revision of a model on the Hugging Face hub."""

    repository: str
    revision: str
    sha256: str

    def download(self, then: str) -> Path:
        """Return their file, from the cache once it is there. `then` says how to supply a copy."""
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(self.repository, WEIGHTS_FILE, revision=self.revision))
        except Exception as error:  # Its HTTP client's errors are no part of its interface.
            raise StorageError(
                f"cannot download {self.repository} ({type(error).__name__}): copy {WEIGHTS_FILE} "
                f"from https://huggingface.co/{self.repository} into a folder, and {then}"
            ) from error
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256:
                raise FormatError(f"{path.resolve()} fails its checksum: delete it and try again")
        return path
