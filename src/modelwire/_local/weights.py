"""Downloading the local model's files from Hugging Face."""

import hashlib
import logging
from pathlib import Path
from typing import NamedTuple

from modelwire._local.cache import DownloadError, announce

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"


class RemoteFile(NamedTuple):
    name: str
    size: int
    sha256: str


FILES = (
    RemoteFile("config.json", 846, "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee"),
    RemoteFile(
        "generation_config.json", 132, "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"
    ),
    RemoteFile(
        "special_tokens_map.json", 655, "2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52"
    ),
    RemoteFile(
        "tokenizer_config.json", 3764, "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"
    ),
    RemoteFile("tokenizer.json", 2104556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"),
    RemoteFile(
        "model.safetensors", 723674912, "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e"
    ),
)


def download_weights(folder: Path) -> None:
    """Fetch whatever `folder` still lacks, going on from the byte where an earlier run stopped."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [file for file in FILES if not (folder / file.name).exists()]
    if missing:
        announce(
            f"Downloading {REPOSITORY} ({sum(file.size for file in missing) / 1e6:.0f} MB) into {folder}"
        )
    for file in missing:
        _download(file, folder)


def _download(file: RemoteFile, folder: Path) -> None:
    import httpx2
    from huggingface_hub import hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.file_download import http_get

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It warns of every retry.
    url = hf_hub_url(REPOSITORY, file.name, revision=REVISION)
    partial = folder / f"{file.name}.partial"
    with partial.open("a+b") as sink:
        try:
            if sink.tell() < file.size:
                # hf_hub_download throws a partial file away; http_get, which it is built on, resumes one.
                http_get(url, sink, resume_size=sink.tell(), displayed_filename=file.name)
        except HfHubHTTPError as error:
            raise DownloadError.of(REPOSITORY, f"the server answered {error.response.status_code}") from None
        except httpx2.HTTPError as error:
            raise DownloadError.of(REPOSITORY, str(error) or type(error).__name__) from None
        sink.seek(0)
        digest = hashlib.file_digest(sink, "sha256").hexdigest()
    if digest != file.sha256:
        partial.unlink()
        raise DownloadError.of(REPOSITORY, f"{file.name} arrived damaged")
    partial.replace(folder / file.name)
