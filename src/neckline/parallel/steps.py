"""What is done to each case, and what comes of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from neckline.outcome.errors import RefusedError

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    cause: str


@dataclass(frozen=True, repr=False)
class Step(Generic[Job, Result]):
    """A worker unpickles it once, so what `run` loads stays loaded. A job may be run again after its worker is lost."""

    activity: str  # for the progress report; it may hold {done} and {total}
    run: Callable[[Job], Result]
    files: Callable[[Job], Iterable[Path]]  # the files and folders that a job reads
    needs: Callable[[], dict[str, str]] = dict  # what else must be the same on every machine, by its name in a message
    advice: str = ""  # after an unexpected error

    def attempt(self, job: Job) -> Result | Failure:
        """An error's own text and traceback may quote a patient's folder, so they end here."""
        try:
            return self.run(job)
        except RefusedError as error:
            return Failure(str(error))
        except MemoryError:
            return Failure("It is too large for the free memory. Run again with fewer --jobs.")
        except OSError as error:  # readers refuse, so this is about the output, and would be the same for every job
            raise OSError(error.errno, error.strerror) from None
        except Exception as error:
            return Failure(f"Unexpected {type(error).__name__}. {self.advice}".strip())
