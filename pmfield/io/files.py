"""Write and read the record of a result."""

from pmfield.io.inference_data import build_data_groups, to_datatree
from pmfield.io.migrations import migrate_groups
from pmfield.io.netcdf import read_file, write_file
from pmfield.io.records import ExportSource, FileRecord, PathLike
from pmfield.io.schema import decode_record, encode_record
from pmfield.io.surface_record import SurfaceRecord
from pmfield.io.surface_schema import SURFACE_KINDS, decode_surface

__all__ = ["read_record", "write_record"]


def write_record(path: PathLike, record: FileRecord, source: ExportSource) -> None:
    """Write ``record`` with the ArviZ groups of ``source``, the result that owns its draws."""
    if record.draws is None:
        groups = build_data_groups(source)
    else:
        groups = {name: node.to_dataset() for name, node in to_datatree(source).children.items()}
    write_file(path, record.kind, encode_record(record, groups))


def read_record(path: PathLike) -> FileRecord | SurfaceRecord:
    """Read a file of the current format or of any older one."""
    kind, version, groups = read_file(path)
    try:
        decode = decode_surface if kind in SURFACE_KINDS else decode_record
        return decode(kind, migrate_groups(groups, version))
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged: part of its {kind} is missing or altered. Save the result again."
        ) from error
