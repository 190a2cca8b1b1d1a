"""What a run says when it ends, and its exit status."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from photomill.cli.exits import Exit
from photomill.cli.terminal import duration, plural, printable
from photomill.domain.shapes import Batch
from photomill.domain.states import BatchState
from photomill.folder.names import NEEDS_A_LOOK
from photomill.folder.reports import Reports


@dataclass(frozen=True)
class Ending:
    root: Path
    batch: Batch
    reports: Reports
    seconds: float
    done_before: int
    skipped: int
    diverted: list[tuple[str, str]]
    interrupted: bool = False
    server: str | None = None

    def tell(self) -> Exit:
        for line in self._lines():
            print(printable(line), flush=True)
        if self.interrupted or self.batch.state is BatchState.CANCELLED:
            return Exit.INTERRUPTED
        if self.batch.counts.awaiting_review:
            return Exit.WAITING_FOR_REVIEW
        return Exit.SOME_FAILED if self.batch.counts.failed else Exit.SUCCEEDED

    def _lines(self) -> Iterator[str]:
        counts, root = self.batch.counts, self.root
        out = shlex.quote(_shown(root))
        headline = f"{counts.succeeded:,} of {plural(counts.total, 'photo')} succeeded"
        if counts.failed:
            headline += f", {counts.failed:,} failed"
        if self.done_before:
            headline += f" ({self.done_before:,} done before)"
        yield f"{headline} in {duration(self.seconds)}."
        yield from (f"  {error.name}: {error.message} [{error.code}]" for error in self.reports.errors)
        if doubtful := self.reports.set_aside:
            need = "needs" if doubtful == 1 else "need"
            yield f"{plural(doubtful, 'cutout')} {need} a look: {_shown(root / NEEDS_A_LOOK)}"
            if (
                isinstance(cutout := self.batch.recipe["cutout"], dict)
                and cutout["effort"] != "best"
                and not self.server
            ):
                yield f"  To try harder on those: photomill retry {out} --doubtful"
        if counts.rejected:
            yield f"{plural(counts.rejected, 'photo')} blocked by policy."
        if counts.awaiting_review:
            where = f"{self.server}/review" if self.server else f"photomill review {out}"
            yield f"{plural(counts.awaiting_review, 'photo')} not written until reviewed: {where}"
        for wanted, used in dict.fromkeys(self.diverted):
            yield f"Wrote {used}, because {wanted} was edited or is not this photo's output."
        if skipped := self.skipped:
            yield f"Skipped {plural(skipped, 'file')} that {'is no picture' if skipped == 1 else 'are not pictures'}."
        if self.batch.state is BatchState.CANCELLED:
            yield f"The batch was cancelled with {plural(counts.cancelled, 'photo')} to do."
        elif left := counts.queued + counts.running:
            yield f"Stopped with {plural(left, 'photo')} to do. The same command resumes."
        yield f"Report: {_shown(root / self.reports.sheet)}"


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
