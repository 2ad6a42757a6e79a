"""One patient's contours against a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.geometry import Dose, Structure, StructureSet
from neckline.io.ct import Ct, read_ct
from neckline.io.formats import is_volume, stem
from neckline.io.identifiers import identifiers, scrubbed
from neckline.io.names import name_of_file
from neckline.io.sources import Source, dose_pairing, on_common_grid, read_each
from neckline.io.stored import Stored
from neckline.io.structures import structures_sha256
from neckline.io.tables import Table, write_csv
from neckline.metrics.agreement import COLUMNS
from neckline.metrics.comparison import Row, findings_of, lost_structures, row_of
from neckline.metrics.dose import DOSE_COLUMNS
from neckline.metrics.matching import Match, matches
from neckline.metrics.settings import MetricSettings
from neckline.outcome.findings import Finding, most_urgent_first
from neckline.outcome.record import RunRecord
from neckline.outcome.threads import in_threads
from neckline.outcome.whole import whole_result
from neckline.report.compare import write_compare_report

UNNAMED_MASK = "Mask"


def compare(
    reference: Path,
    test: Path,
    out: Path,
    settings: MetricSettings | None = None,
    *,
    ct: Path | None = None,
    dose: Path | None = None,
    aliases: Path | None = None,
    pairs: Sequence[tuple[str, str]] = (),
    overwrite: bool = False,
    series: str | None = None,
    ignore_frame: bool = False,
) -> tuple[list[Row], tuple[Finding, ...]]:
    """Write `metrics.csv`, `report.html` and `run.json` into `out`, and `dvh.csv` if there is a dose."""
    settings = settings or MetricSettings()
    record = RunRecord("compare", {**asdict(settings), "series": series, "ignore_frame": ignore_frame})
    matcher = NameMatcher(aliases)
    inputs = [path for path in (reference, test, ct, dose, aliases) if path]
    with whole_result(out, overwrite=overwrite, inputs=inputs) as folder:
        with record.timed("read"):
            scan = read_ct(ct, series) if ct else None
            paths = {"Reference": reference, "Test": test}
            stored = _without_file_names(read_each(paths, scan), paths, matcher, pairs)
            sources = on_common_grid(stored, scan, ignore_frame=ignore_frame)
            _record_inputs(record, sources, scan)
            planned = _read_dose(dose, sources, scan, ignore_frame, record) if dose else None
        with record.timed("measure"):
            rows = _rows(list(sources.values()), matcher, pairs, settings, planned)
        words = identifiers(identities=[each.identity for each in sources.values()], ct=scan)
        names = {name for each in stored.values() for name in each.names}
        rows, record.findings = _without_patient(rows, record.findings, names, words, matcher)
        record.findings += findings_of(rows)
        shown = ("structure", "reference_name", "test_name", "status")
        record.structures = [{key: cells[key] for key in shown} for cells in map(Row.cells, rows)]
        with record.timed("write"):
            _write_tables(folder, rows, with_dose=planned is not None)
            grid = sources["Reference"].structures.grid
            write_compare_report(folder / "report.html", rows, grid, scan.scan if scan else None, settings, record)
        record.write(folder)
    return rows, most_urgent_first(record.findings)


def _without_file_names(
    stored: dict[str, Stored], paths: Mapping[str, Path], matcher: NameMatcher, pairs: Sequence[tuple[str, str]]
) -> dict[str, Stored]:
    """A lone mask is named after its file, which may be named after the patient. Such a name is not passed on."""
    lone = {
        label: each.masks[0].name
        for label, each in stored.items()
        if is_volume(paths[label]) and each.names == [name_of_file(stem(paths[label]))]
    }
    known = [name for label, each in stored.items() if label not in lone for name in each.names]
    keys = {alias_key(name) for name in [*known, *(name for pair in pairs for name in pair)]}
    return stored | {
        label: replace(stored[label], masks=(replace(stored[label].masks[0], name=UNNAMED_MASK),))
        for label, name in lone.items()
        if not matcher.match(name) and alias_key(name) not in keys
    }


def _without_patient(
    rows: Sequence[Row], findings: Sequence[Finding], names: set[str], words: set[str], matcher: NameMatcher
) -> tuple[list[Row], list[Finding]]:
    """After pairing, which goes by the names as they were written."""

    def shown(name: str) -> str:
        return scrubbed(name, words, matcher)

    def renamed(match: Match) -> Match:
        ours, theirs = (each and replace(each, name=shown(each.name)) for each in (match.reference, match.test))
        return replace(match, name=shown(match.name), reference=ours, test=theirs)

    def reworded(finding: Finding) -> Finding:
        message = finding.message
        for name in sorted(names, key=len, reverse=True):
            message = message.replace(name, shown(name))
        return replace(finding, message=message, structure=finding.structure and shown(finding.structure))

    return [replace(row, match=renamed(row.match)) for row in rows], list(map(reworded, findings))


def _record_inputs(record: RunRecord, sources: Mapping[str, Source], ct: Ct | None) -> None:
    if ct:
        record.inputs["ct"] = {"sha256": ct.sha256}
        record.findings += ct.findings
    for label, source in sources.items():
        record.inputs[label.lower()] = {"sha256": structures_sha256(source.structures)}
        record.findings += [replace(each, message=f"{label}: {each.message}") for each in source.findings]


def _read_dose(path: Path, sources: Mapping[str, Source], ct: Ct | None, ignore_frame: bool, record: RunRecord) -> Dose:
    from neckline.io.dose import read_dose

    found = read_dose(path)
    record.findings += [*found.findings, *dose_pairing(found.identity, ct, sources.values(), ignore_frame)]
    record.inputs["dose"] = {"sha256": found.sha256}
    return found.dose


def _rows(
    sources: Sequence[Source],
    matcher: NameMatcher,
    pairs: Sequence[tuple[str, str]],
    settings: MetricSettings,
    dose: Dose | None,
) -> list[Row]:
    lost = [lost_structures(source.findings) for source in sources]
    reference, test = map(_with_left_out, sources, lost)
    found = matches(reference, test, matcher, pairs)
    large_first = sorted(found, key=lambda match: -(match.reference.mask.size if match.reference else 0))
    rows = {row.match: row for row in in_threads(lambda match: row_of(match, lost, settings, dose), large_first)}
    return [rows[match] for match in found]


def _with_left_out(source: Source, lost: Mapping[str, object]) -> StructureSet:
    """A structure that the reader could not place still gets its row."""
    found = source.structures
    absent = (Structure.empty(name, found.grid) for name in lost if name not in found)
    return replace(found, structures=(*found, *absent))


def _write_tables(folder: Path, rows: Sequence[Row], *, with_dose: bool) -> None:
    columns = ["structure", *COLUMNS, *DOSE_COLUMNS * with_dose, "reference_name", "test_name"]
    write_csv(folder / "metrics.csv", Table(columns, [row.cells() for row in rows]))
    if with_dose:
        points = [
            {"structure": row.match.name, "source": source, "dose_gy": dose_gy, "volume_percent": percent}
            for row in rows
            if row.dose
            for source, dvh in (("reference", row.dose.reference), ("test", row.dose.test))
            if dvh
            for dose_gy, percent in zip(dvh.doses_gy, dvh.percent, strict=True)
        ]
        write_csv(folder / "dvh.csv", Table(["structure", "source", "dose_gy", "volume_percent"], points))
