"""Start-up and very large files."""

from functools import partial

from benchmarks.timing import PHOTOMILL, table, timed


def main(bench):
    huge = bench.folder("huge", [bench.resized(16320, 12240)], 2)

    def rows():
        yield "`photomill --help`", *bench.medians(partial(timed, [PHOTOMILL, "--help"]))
        for recipe in ("web", "compress", "cutout", "marketplace"):
            yield f"`{recipe}` on two JPEGs of 200 MP", bench.photomill(huge, recipe)

    table(["Work", "Time and memory"], rows())
