"""Plans and profiles, as plain data."""

from dataclasses import dataclass, field

from weft._drawing import draw
from weft._library import create, decode, lib, take_string


@dataclass(frozen=True)
class Step:
    op: str
    library: str
    label: str
    """The op, and the names of the nodes that it computes."""
    lane: int
    dependencies: tuple[int, ...]
    critical: bool
    cost_ns: float


@dataclass(frozen=True)
class Plan:
    """A graph compiled for one set of shapes. For a graph in stages, it is the last."""

    steps: tuple[Step, ...]
    lanes: int
    arena_bytes: int
    constant_bytes: int
    critical_ns: float
    dot: str = field(repr=False)

    def __str__(self) -> str:
        rows = (f"{i:5} {step.lane:4}  {step.library:9} {step.label}" for i, step in enumerate(self.steps))
        return "\n".join([" step lane  library   op and nodes", *rows])

    def _repr_svg_(self) -> str | None:
        return draw(self.dot)


@dataclass(frozen=True)
class StepTime:
    step: Step
    time_ns: float
    gap_ns: float
    critical_share: float
    roofline_ns: float
    """What its bytes and arithmetic take at the GPU's peaks. 0 on the CPU."""


@dataclass(frozen=True)
class Profile:
    """Medians over the replays."""

    steps: tuple[StepTime, ...]
    replay_ns: float

    def __str__(self) -> str:
        rows = (
            f"{i:5} {row.time_ns / 1e3:10.2f} {row.critical_share:8.1%}  {row.step.label}"
            for i, row in enumerate(self.steps)
        )
        heading = " step    time us critical  op and nodes"
        return "\n".join([heading, *rows, f"replay {self.replay_ns / 1e3:.2f} us"])


def _read_steps(plan: int) -> tuple[Step, ...]:
    steps = (lib.plan_step(plan, i).contents for i in range(lib.plan_info(plan).contents.step_count))
    return tuple(
        Step(
            decode(step.op),
            decode(step.library),
            decode(step.label),
            step.lane,
            tuple(step.dependencies[: step.dependency_count]),
            step.critical,
            step.cost_ns,
        )
        for step in steps
    )


def read_plan(plan: int) -> Plan:
    info, dot = lib.plan_info(plan).contents, take_string(create(lib.plan_to_dot, plan))
    return Plan(
        _read_steps(plan), info.lane_count, info.arena_bytes, info.constant_bytes, info.critical_ns, dot
    )


def read_profile(session: int, iterations: int) -> Profile:
    profile = create(lib.session_profile, session, iterations)
    try:
        times = []
        for index, step in enumerate(_read_steps(lib.session_plan(session))):
            row = lib.profile_step(profile, index).contents
            times.append(StepTime(step, row.time_ns, row.gap_ns, row.critical_share, row.roofline_ns))
        return Profile(tuple(times), lib.profile_info(profile).contents.replay_ns)
    finally:
        lib.profile_destroy(profile)
