"""Checks the variables that a manifest gives a server, which would ignore a misspelt one."""

from poolhouse_service.settings import GIB, ServerSettings


def parse_settings(variables):
    ours = {name: value for name, value in variables.items() if name.startswith("POOLHOUSE_")}
    return ServerSettings(**{name.removeprefix("POOLHOUSE_").lower(): value for name, value in ours.items()})


def assert_fits(settings, memory_limit):
    """The budgets leave room for the process and its idle buffers. A GPU holds resident tensors itself."""
    budgets = {"max_inflight_bytes"} | (set() if settings.device == "gpu" else {"max_resident_bytes"})
    assert budgets <= settings.model_fields_set, "the defaults follow the machine's memory, not the container's"
    assert sum(getattr(settings, name) for name in budgets) + 3 * GIB <= memory_limit
