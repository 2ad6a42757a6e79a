"""The same structures in another format."""

from pathlib import Path

from neckline.geometry import StructureSet
from neckline.io.ct import read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import check_writable, default_format, read_structures, structures_sha256, write_structures
from neckline.outcome.findings import Finding, most_urgent_first
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result


def convert(
    structures: Path,
    ct: Path,
    out: Path,
    format: StructureFormat | None = None,
    *,
    overwrite: bool = False,
    series: str | None = None,
    keyhole: bool = False,
    ignore_frame: bool = False,
) -> tuple[StructureSet, tuple[Finding, ...]]:
    """Write the structures into `out`, under their own names, with `run.json`; by default in the CT's format."""
    record = RunRecord("convert")
    with whole_result(out, overwrite=overwrite, inputs=[structures, ct]) as folder:
        with record.timed("read"):
            source = read_ct(ct, series)
            format = StructureFormat(format or default_format(source))
            check_writable(source, format)
            found, read_findings = read_structures(structures, source, ignore_frame=ignore_frame)
        with record.timed("write"):
            write_findings = write_structures(found, source, folder, format, keyhole=keyhole)
        record.settings = {"format": format, "series": series, "keyhole": keyhole, "ignore_frame": ignore_frame}
        record.inputs = {"ct": {"sha256": source.sha256}, "structures": {"sha256": structures_sha256(found)}}
        record.structures = [
            {"name": structure.name, "origin": structure.origin, "volume_cc": round(structure.volume_cc, 3)}
            for structure in found
        ]
        record.findings = [*source.findings, *read_findings, *write_findings]
        record.write(folder)
    return found, most_urgent_first(record.findings)
