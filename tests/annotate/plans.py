from annotate import Settings
from annotate.planning.clips import plan_together


def planned(source, **options):
    """One input's clips and digest. Its error is raised."""
    (outcome,) = plan_together([source], Settings(**options))
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def plan(source, **options):
    return planned(source, **options)[0]


def digest(source):
    return planned(source)[1].current
