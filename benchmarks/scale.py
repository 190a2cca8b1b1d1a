"""Start-up, very many files and very large ones."""

from functools import partial

from benchmarks.timing import PHOTOMILL, table, timed


def main(bench):
    huge = bench.folder("huge", [bench.resized(16320, 12240)], 2)

    def rows():
        yield "`photomill --help`", *bench.medians(partial(timed, [PHOTOMILL, "--help"]))
        for count in (1_000, 10_000, 100_000):
            tiny = bench.folder(str(count), [bench.resized(32, 24)], count)
            yield f"`web` on {count:,} files of 32 px", bench.photomill(tiny, "web")
        again = [PHOTOMILL, "run", tiny, "--recipe", "web", "--out", bench.scratch / "photomill"]
        yield "The same again, with nothing to do", timed(again)
        for recipe in ("web", "compress", "cutout", "marketplace"):
            yield f"`{recipe}` on two JPEGs of 200 MP", bench.photomill(huge, recipe)

    table(["Work", "Time and memory"], rows())
