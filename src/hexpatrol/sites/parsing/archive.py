"""Zip archives: a KMZ, or zipped shapefiles. No name in one becomes a path."""

import io
import lzma
import zipfile
import zlib
from pathlib import PurePosixPath

from hexpatrol.errors import UserError
from hexpatrol.files import MEGABYTE
from hexpatrol.sites.geometry.shapes import MAX_FILE_BYTES, clean_name

_READ = (".kml", ".shp", ".shx", ".dbf", ".prj", ".cpg")
# These may hold zones, so they cannot be passed over as icons and notes are.
_NOT_READ = (
    *(".geojson", ".json", ".gpkg", ".gpx", ".gml", ".csv", ".plan", ".kmz", ".zip"),
    *(".poly", ".fen", ".waypoints", ".dxf", ".tab", ".mif", ".gdbtable"),
)


def unpack(content: bytes) -> dict[str, bytes]:
    """The KML documents and the parts of shapefiles, by name."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _members(archive)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError) as error:
        raise UserError(f"a damaged archive: {error}") from None
    except RuntimeError:
        raise UserError("the archive is encrypted, or packed otherwise than by deflate") from None


def _members(archive: zipfile.ZipFile) -> dict[str, bytes]:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
        raise UserError(f"it unpacks past the limit of {MAX_FILE_BYTES / MEGABYTE:g} MB")
    members: dict[str, bytes] = {}
    for entry in archive.infolist():
        path, shown = PurePosixPath(entry.filename), clean_name(entry.filename)
        if path.name.startswith("._"):  # macOS's side files
            continue
        if path.suffix.lower() in _NOT_READ:
            raise UserError(
                f"it holds '{shown}', and only KML and shapefiles are read from an archive. "
                "Unpack it."
            )
        if path.suffix.lower() in _READ:
            if entry.filename in members:
                raise UserError(f"it holds two files named '{shown}'")
            # Only deflate unpacks piecemeal, so that a false size cannot get past the limit.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise NotImplementedError
            with archive.open(entry) as file:
                members[entry.filename] = file.read(entry.file_size + 1)
    return members
