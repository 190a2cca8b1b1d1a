"""The first import of the process that pixel processes are forked from, which can be told nothing but imports."""

from photomill.domain.collector import collect_rarely

collect_rarely()
