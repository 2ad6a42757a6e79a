"""What each address of the status page shows or does."""

from datetime import datetime
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from neckline.io.tables import Table, write_rows
from neckline.node.config import Config
from neckline.node.history import COLUMNS, History
from neckline.node.jobs import Job, Kind, State
from neckline.node.queue import WAITING, Queue
from neckline.node.status.form import CHOICES, Answers, form_for
from neckline.node.status.patients import patient_of
from neckline.node.store import Store
from neckline.outcome.errors import RefusedError
from neckline.report.page import templates_with

if TYPE_CHECKING:
    from neckline.node.status.trends import Trends

PAGE_SIZE = 50
_TEMPLATES = templates_with(Path(__file__).parent / "templates")
_TEMPLATES.filters["time"] = lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
_VIEWS = {"waiting": WAITING, **{state.value: (state,) for state in State}}


class Pages:
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._queue, self._history = config, Queue(store), History(store)

    def page(self, request: Request, template: str, status: int = 200, **values: Any) -> Response:
        common = {"root": request.scope["root_path"], "node": self._config.ae_title, "patient_of": patient_of}
        return HTMLResponse(_TEMPLATES.get_template(template).render(**common, **values), status)

    def style(self, request: Request, answers: Answers) -> Response:
        return Response(_TEMPLATES.get_template("status.css").render(), media_type="text/css")

    def queue(self, request: Request, answers: Answers) -> Response:
        view, below = request.query_params.get("show", ""), request.query_params.get("below", "0")
        if (view and view not in _VIEWS) or not (below.isdecimal() and len(below) < 18):
            raise HTTPException(404)
        jobs = self._queue.jobs(*_VIEWS.get(view, ()), most=PAGE_SIZE + 1, below=int(below))
        counts, is_front = self._queue.counts(), not (view or int(below))
        return self.page(
            request,
            "queue.html",
            view=view,
            jobs=jobs[:PAGE_SIZE],
            has_more=len(jobs) > PAGE_SIZE,
            counts={name: sum(counts.get(state, 0) for state in states) for name, states in _VIEWS.items()},
            waiting=self._queue.jobs(*WAITING, most=PAGE_SIZE // 2) if is_front else [],
            stuck=[job for job in self._queue.jobs(State.SENDING, most=PAGE_SIZE // 2) if job.undelivered and is_front],
            arrivals=self._queue.arrivals()[:PAGE_SIZE] if is_front else [],
        )

    def job(self, request: Request, answers: Answers, fault: str = "") -> Response:
        job, form = self._job(request), None
        if job.kind is Kind.TARGETS and job.state in WAITING:
            try:
                form = form_for(job, self._config, self._queue)
            except RefusedError as refusal:
                fault = str(refusal)
        values: dict[str, Any] = {"form": form, "answers": answers or (form and form.known), "fault": fault}
        values |= {"can_retry": job.state in (State.FAILED, State.HELD, State.SENDING)}
        values |= {"can_dismiss": job.state in (*WAITING, State.SENDING)}
        return self.page(request, "job.html", 400 if answers else 200, job=job, choices=CHOICES, **values)

    def act(self, request: Request, answers: Answers) -> Response:
        job, action = self._job(request), request.path_params["action"]
        if action not in ("retry", "dismiss", "case"):
            raise HTTPException(404)
        seen, case = "".join(answers.get("seen", ())), None
        if action == "case" and seen == job.stamp:
            try:
                case = form_for(job, self._config, self._queue).case(answers)
            except RefusedError as refusal:
                return self.job(request, answers, str(refusal))
        with self._queue.as_seen(job.id, seen):
            if case:
                self._queue.state_case(job.id, case)
            else:
                {"retry": self._queue.retry, "dismiss": self._queue.dismiss}[action](job.id)
        return RedirectResponse(f"{request.scope['root_path']}/jobs/{job.id}", 303)

    def report(self, request: Request, answers: Answers) -> Response:
        if not (report := self._job(request).report):
            raise HTTPException(404, "This job has no report.")
        return HTMLResponse(report.read_bytes(), headers={"Content-Security-Policy": _REPORT_POLICY})

    def edits(self, request: Request, answers: Answers) -> Response:
        from neckline.report.charts import series_colours

        periods, structure = self._trends.periods(), request.query_params.get("structure")
        if structure is None:
            return self.page(request, "edits.html", periods=periods)
        if not (periods := [each for each in periods if each.structure == structure]):
            raise HTTPException(404)
        versions = [each.version for each in periods]
        chart, colours = self._trends.chart(structure, versions), series_colours(versions)
        return self.page(request, "trend.html", structure=structure, periods=periods, chart=chart, colours=colours)

    def csv(self, request: Request, answers: Answers) -> Response:
        write_rows(stream := StringIO(newline=""), Table(COLUMNS, self._history.rows()))
        headers = {"Content-Disposition": 'attachment; filename="edits.csv"'}
        return Response(stream.getvalue(), media_type="text/csv", headers=headers)

    @cached_property
    def _trends(self) -> "Trends":
        from neckline.node.status.trends import Trends  # SciPy's statistics and Matplotlib take seconds to load

        return Trends(self._history)

    def _job(self, request: Request) -> Job:
        try:
            return self._queue.job(request.path_params["number"])
        except RefusedError as refusal:
            raise HTTPException(404, str(refusal)) from refusal
