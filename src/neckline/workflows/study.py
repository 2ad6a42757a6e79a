"""Any number of sources against a reference, over many patients."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from neckline.anatomy.names import NameMatcher
from neckline.io.tables import write_csv, write_xlsx
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord, recorded_outputs
from neckline.outcome.staging import clear_staging
from neckline.outcome.whole import clear_unfinished, earlier_result, finishing, whole_result
from neckline.parallel.cluster import Cluster
from neckline.parallel.workers import started
from neckline.report.ratings import ratings_section
from neckline.report.study import write_study_report
from neckline.study.cohort import Cohort, study_structures, withheld_structures
from neckline.study.findings import StudyFinding
from neckline.study.inventory import Contour, Inventory, Patient, write_inventory
from neckline.study.layout import find_layout
from neckline.study.measuring import MEASURED_FOLDER
from neckline.study.name_table import NAMES_FILE, NameTable
from neckline.study.plan import DEFAULT_LIMITS, StudyPlan, limit_keys, read_plan, with_standard_names
from neckline.study.private import PRIVATE
from neckline.study.pseudonyms import pseudonyms, write_pseudonyms
from neckline.study.results import Results, results_of, table_of
from neckline.workflows.study_measuring import measure_patients
from neckline.workflows.study_patients import Patients
from neckline.workflows.study_resuming import Recipe, earlier_recipe, plan_sha256, recipes

EXPORT_FOLDER = "export"


@dataclass(frozen=True)
class Studied:
    results: Results
    failed: dict[str, str]  # the cause, by pseudonym
    patients_read: int  # the others had not changed since the last run
    pairs_measured: int
    exported: bool
    kept: bool = False  # nothing had changed, and the earlier result stands as it was


def study(
    path: Path,
    out: Path,
    *,
    export: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress = silent,
    **overrides: Any,
) -> Studied:
    """`path` is a folder of patients or a TOML file, whose settings `overrides` replace, such as `reference`."""
    path, out = Path(path).absolute(), Path(out).absolute()
    plan, home = read_plan(path, overrides)
    clear_staging(out)
    settings, matcher = plan.metric_settings(home), NameMatcher(home / plan.aliases if plan.aliases else None)
    plan = with_standard_names(plan, matcher)
    # An earlier export is part of the result that is replaced, and would otherwise vanish with it.
    export = export or any(file.is_relative_to(out / EXPORT_FOLDER) and file.exists() for file in recorded_outputs(out))
    record = RunRecord("study", {"reference": plan.reference, "limits": plan.limits, "unions": plan.unions})
    record.settings |= {"required_share": plan.required_share, "ignore_frame": plan.ignore_frame, **asdict(settings)}
    inputs, planned = [path, home / plan.folder], plan_sha256(plan, export)
    earlier = None if overwrite else earlier_recipe(out, planned)
    earlier_result(out, True, inputs)  # for its refusals, before the long part
    with finishing(), record.timed("measure"):
        table, layout = NameTable(out / NAMES_FILE, plan, matcher), find_layout(plan, home / plan.folder, out)
        known = pseudonyms(out, (each.name for each in layout.patients))
        files = {known[each.name]: each for each in layout.patients}
        with started(jobs, cluster, out) as workers:
            patients = Patients({key: files[key] for key in known.values() if key in files}, workers)
            measure_patients(patients, layout, plan, settings, matcher, table, out, earlier, part_of(progress, 0, 0.85))
        write_pseudonyms(out, known)
    with finishing(), record.timed("analyse"):
        progress("Audit and statistics", 0.85)
        results = _results(patients, plan, table)
        inventory = _inventory(out, results.cohort, patients)
    recipe = Recipe(planned, recipes(patients.files, patients.measured))
    if recipe != earlier:
        with whole_result(out, overwrite=overwrite or bool(earlier), inputs=inputs) as folder:
            with record.timed("write"):
                progress("Writing the report", 0.9)
                _record(record, results, patients, recipe)
                _write(folder, results, inventory, record, export=export)
            record.write(folder)
    write_inventory(inventory)
    _remove_stale_contours(inventory)
    return Studied(results, patients.failed, len(patients.read), patients.pairs_measured, export, recipe == earlier)


def _results(patients: Patients, plan: StudyPlan, table: NameTable) -> Results:
    structures = study_structures(patients.measured, patients.sources[0], plan, table)
    cohort = Cohort(plan, patients.sources, tuple(structures), patients.measured, table.matched_names())
    # Written before any refusal, since it is the remedy for names that do not match.
    about_names = [*table.findings(), *table.write(), *_unused_settings(cohort, table)]
    if not any((source, name) in cohort.offered for source in cohort.tested for name in structures):
        causes = [each.message for each in about_names if each.code in ("structure-unknown", "names-withheld")]
        unmatched = (
            f"No structure of the reference has a partner in another source. Match their names in {NAMES_FILE} in "
            "the output folder, and run again."
        )
        raise RefusedError(" ".join(causes) or unmatched)
    return results_of(cohort, [*patients.findings(), *(StudyFinding(**vars(each)) for each in about_names)])


def _unused_settings(cohort: Cohort, table: NameTable) -> Iterator[Finding]:
    used = {DEFAULT_LIMITS, *(key for name in cohort.structures for key in limit_keys(name))}
    if unknown := [name for name in cohort.plan.limits if name.casefold() not in used]:
        message = f"The limits for {', '.join(unknown)} apply to no structure. Spell them as the report does."
        yield Finding(Severity.PROBLEM, "limits-unused", message)
    if absent := [name for name in cohort.plan.structures if table.spelt(name) not in cohort.structures]:
        message = (
            f"`structures` lists {', '.join(absent)}, which the reference never has. Correct the spelling in the TOML "
            "file; a paired organ needs its side."
        )
        yield Finding(Severity.PROBLEM, "structure-unknown", message)
    if not cohort.plan.structures:
        yield from _left_out(cohort, table)


def _left_out(cohort: Cohort, table: NameTable) -> Iterator[Finding]:
    if withheld := withheld_structures(cohort.patients, cohort.reference, table):
        message = (
            f"Local names left out, since one patient alone has them and they may name that patient: {len(withheld)}. "
            f"They are in {NAMES_FILE}. To compare one, list it under `structures` in the TOML file."
        )
        yield Finding(Severity.NOTE, "names-withheld", message)
    if left_out := {name for _, name in cohort.offered} - set(cohort.structures) - withheld:
        message = f"Structures left out, for want of a partner: {len(left_out)}. They are listed in {NAMES_FILE}."
        yield Finding(Severity.NOTE, "names-unmatched", message)


def _inventory(out: Path, cohort: Cohort, patients: Patients) -> Inventory:
    listed, scored = [], set(cohort.structures)
    for pseudonym, measured in cohort.patients.items():
        held = {(s, name): cohort.held(pseudonym, s, name) for s in cohort.sources for name in cohort.structures}
        contours = tuple(
            Contour(pseudonym, source, name, each.state, each.sha256, tuple(sorted(scored & set(each.parts) - {name})))
            for (source, name), each in held.items()
        )
        files = patients.files[pseudonym]
        ct = str(files.ct.resolve()) if files.ct else None
        listed.append(Patient(pseudonym, files.name, ct, measured.ct_sha256, measured.contours_file, contours))
    return Inventory(out, cohort.reference, cohort.sources, cohort.structures, tuple(listed))


def _record(record: RunRecord, results: Results, patients: Patients, recipe: Recipe) -> None:
    cohort, record.results = results.cohort, recipe.noted()
    record.settings["sources"] = {source: asdict(cohort.plan.source(source)) for source in cohort.sources}
    record.inputs = {pseudonym: {"sha256": sha256} for pseudonym, sha256 in patients.hashes.items()}
    record.structures = [{"name": name} for name in cohort.structures]
    record.findings = [each for each in results.findings if each.severity is Severity.PROBLEM or not each.patient]


def _write(folder: Path, results: Results, inventory: Inventory, record: RunRecord, *, export: bool) -> None:
    ratings = ratings_section(inventory.folder, inventory, results.rows)
    tables = results.tables() | {name: table_of(rows) for name, rows in ratings.tables.items()}
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)
    write_xlsx(folder / "study.xlsx", tables)
    write_study_report(folder / "report.html", results, inventory, ratings, record)
    if export:
        from neckline.study.export import export_patient

        for patient in inventory.patients:
            export_patient(inventory, patient, folder / EXPORT_FOLDER)


def _remove_stale_contours(inventory: Inventory) -> None:
    private = inventory.folder / PRIVATE
    current = {private / patient.file for patient in inventory.patients}
    for path in set((private / MEASURED_FOLDER).glob("P*.npz")) - current:
        path.unlink()
    clear_unfinished(private / MEASURED_FOLDER)
