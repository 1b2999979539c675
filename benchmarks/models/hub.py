"""Files from the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

CACHE = Path(__file__).resolve().parents[2] / ".cache"


def download(repository: str, filename: str) -> Path:
    """Returns a file of a hub repository, and uses the network only the first time."""
    cached = try_to_load_from_cache(repository, filename, cache_dir=CACHE / "hub")
    if isinstance(cached, str):
        return Path(cached)
    return Path(hf_hub_download(repository, filename, cache_dir=CACHE / "hub"))
