"""One netCDF file, marked with its format, written atomically and read with clear errors."""

import hashlib
import json
import os
import stat
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import xarray as xr

from pmfield import __version__
from pmfield.io.groups import Groups
from pmfield.io.migrations import FORMAT_VERSION
from pmfield.io.records import PathLike

__all__ = ["read_file", "write_file"]

_HEADER = ("pmfield_format", "pmfield_kind", "pmfield_version")
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write_file(path: PathLike, kind: str, groups: Groups) -> None:
    """Replace ``path`` in one step, so that a failure leaves any old file as it was."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path is in {target.parent}, which does not exist. Create it.")
    if target.is_dir():
        raise IsADirectoryError(f"path is the directory {target}. Add a file name, such as fit.nc.")
    if target.exists() and not target.is_file():
        raise OSError(f"path is {target}, which is not a regular file.")
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "pmfield_format": FORMAT_VERSION,
        "pmfield_kind": kind,
        "pmfield_version": __version__,
    }
    tree.attrs["pmfield_checksum"] = _compute_checksum(tree.attrs, _select_groups(tree))
    encoding = {
        f"/{name}": {
            key: {"fletcher32": True}
            for key, array in group.data_vars.items()
            if array.size > 1 and array.dtype.kind in "fiu"
        }
        for name, group in groups.items()
    }
    # HDF5 crashes the process if one of its writes fails, so it writes only to memory.
    _replace_file(target, tree.to_netcdf(engine="h5netcdf", encoding=encoding))


def read_file(path: PathLike) -> tuple[str, int, Groups]:
    """The kind of result in a file, its format version, and the groups that define it."""
    source = Path(path).expanduser()
    damaged = f"{source} is truncated or damaged. Copy it again, or save the result again."
    # Given a name, xarray may reuse its handle on a file that has since been replaced.
    with source.open("rb") as file:
        try:
            header = _read_header(file)
            version = header.get("pmfield_format")
            if version is not None and version <= FORMAT_VERSION:
                return header["pmfield_kind"], version, _read_verified_groups(file, header)
        except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(damaged) from error
    if not header:
        raise ValueError(f"{source} is not a pmfield file. Load only what a result's save wrote.")
    if version is None:
        raise ValueError(damaged)
    raise ValueError(
        f"{source} has format {version}, from pmfield {header.get('pmfield_version')}, but "
        f"pmfield {__version__} reads only up to format {FORMAT_VERSION}. Upgrade pmfield. If "
        "it is up to date, the file is damaged."
    )


def _replace_file(target: Path, content: memoryview) -> None:
    previous = target.stat() if target.exists() else None
    temporary_path = target.with_name(f".pmfield-{uuid.uuid4().hex}.tmp")
    # Owner-only until it has the target's group. A new target gets the umask's default.
    mode = previous.st_mode & 0o600 if previous else 0o666
    try:
        with open(temporary_path, "xb", opener=lambda p, flags: os.open(p, flags, mode)) as file:
            if previous:
                _copy_permissions(previous, file.fileno())
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(previous: os.stat_result, descriptor: int) -> None:
    mode, current = stat.S_IMODE(previous.st_mode), os.fstat(descriptor)
    if current.st_gid != previous.st_gid:
        try:
            os.fchown(descriptor, -1, previous.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # The bits would grant access to a different group.
    if current.st_uid != previous.st_uid and os.geteuid() == 0:
        os.fchown(descriptor, previous.st_uid, -1)
    if stat.S_IMODE(current.st_mode) != mode:
        os.fchmod(descriptor, mode)


def _read_header(file: BinaryIO) -> dict[str, Any]:
    """The root's ``pmfield_`` attributes. A foreign file has none."""
    if not _SIGNATURE.startswith(file.read(len(_SIGNATURE))):
        return {}
    with h5py.File(file) as root:
        header = {key: root.attrs[key] for key in root.attrs if key.startswith("pmfield_")}
    if "pmfield_format" in header:
        header["pmfield_format"] = np.asarray(header["pmfield_format"]).item()
    return header


def _read_verified_groups(file: BinaryIO, header: dict[str, Any]) -> Groups:
    file.seek(0)
    with xr.open_datatree(file, engine="h5netcdf") as tree:
        groups = {name: group.load() for name, group in _select_groups(tree).items()}
    # Either attribute identifies format 2, so damage to one cannot disable the verification.
    is_format_1 = header["pmfield_format"] == 1 and "pmfield_checksum" not in header
    if not is_format_1 and header["pmfield_checksum"] != _compute_checksum(header, groups):
        raise ValueError("pmfield_checksum does not match the file's contents.")
    return groups


def _select_groups(tree: xr.DataTree) -> Groups:
    """The groups that loading reads. Groups that other programs append are ignored."""
    groups = {
        name: node.to_dataset()
        for name, node in tree.children.items()
        if name == "sample_stats" or name.startswith(("pmfield_", "report_"))
    }
    if "posterior" in tree.children and "log_density" in (posterior := tree["posterior"]):
        groups["posterior"] = xr.Dataset({"log_density": posterior["log_density"].variable})
    return groups


def _compute_checksum(header: Mapping[Any, Any], groups: Groups) -> str:
    """SHA-256 of the header and of each group's ``json`` attribute and decoded variables."""
    digest = hashlib.sha256(json.dumps([header[key] for key in _HEADER]).encode())
    for name, group in sorted(groups.items()):
        digest.update(json.dumps([name, group.attrs.get("json")]).encode())
        for key in sorted(map(str, group.variables)):
            values = group.variables[key].values
            digest.update(json.dumps([key, values.shape]).encode())
            if values.dtype.kind in "biuf":
                digest.update(values.dtype.kind.encode())
                digest.update(np.ascontiguousarray(values, values.dtype.newbyteorder("<")))
            else:
                digest.update(json.dumps(values.tolist()).encode())
    return digest.hexdigest()
