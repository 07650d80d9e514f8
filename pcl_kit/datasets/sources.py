"""From a download, archives or a folder to a folder that can be read."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pcl_kit.cache import cache_dir
from pcl_kit.errors import InputError
from pcl_kit.files.archives import extract
from pcl_kit.files.limits import reason
from pcl_kit.fingerprints import fingerprint

STANFORD = "https://shapenet.cs.stanford.edu/media"
TIMEOUT_SECONDS = 30  # to connect, and between two packets


@dataclass(frozen=True)
class Gate:
    """A data set whose owners hand it out themselves."""

    name: str
    how_to_apply: str

    def fetch(self) -> Path:
        raise InputError(
            f"{self.name} has terms of use: {self.how_to_apply}, then pass your copy with --source"
        )


@dataclass(frozen=True)
class Download:
    """An open archive, with its SHA-256 where one is published."""

    url: str
    sha256: str | None = None
    mirror: str | None = None  # another address of the same file

    def instead(self, mirror: str | None, sha256: str | None) -> Download:
        return Download(self.url, sha256 or self.sha256, mirror)

    def fetch(self) -> Path:
        """The archive, from the cache if it is already there."""
        import pooch

        url = self.mirror or self.url
        pooch.get_logger().setLevel("WARNING")
        try:
            archive = pooch.retrieve(
                url,
                self.sha256 and f"sha256:{self.sha256}",
                fname=f"{fingerprint(url)[:8]}-{self.url.rpartition('/')[2]}",
                path=cache_dir() / "downloads",
                downloader=pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS),
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot download {url} (try --url or --source): {error}") from error
        if self.sha256 is None:
            print(f"Not verified. To insist on this file: --sha256 {pooch.file_hash(archive)}")
        return Path(archive)


def obtain(sources: Sequence[Path] | None, origin: Download | Gate) -> Path:
    """The user's folder, or one with their archives unpacked, or else with the download."""
    sources = [source.expanduser() for source in sources or [origin.fetch()]]
    if len(sources) == 1 and sources[0].is_dir():
        return sources[0]
    for source in sources:
        if not source.is_file():
            cause = "give one folder, or only archives" if source.exists() else "not found"
            raise InputError(f"{source}: {cause}")
    return unpack(sources)


def unpack(archives: Sequence[Path]) -> Path:
    """Unpack archives side by side into the cache, once."""
    stamps = [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in archives]
    folder = cache_dir().resolve() / "unpacked" / fingerprint(stamps)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            for archive in archives:
                try:
                    extract(archive, Path(scratch, "files"))
                except Exception as error:
                    raise InputError(f"{archive}: cannot unpack: {reason(error)}") from error
            Path(scratch, "files").replace(folder)
    print(f"Unpacked in {folder}")
    return folder
