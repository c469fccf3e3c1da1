"""The one loop that advances worlds side by side: a world and its control, or matched worlds."""

from collections.abc import Iterator, Sequence

import numpy as np

from abm_recourse.simulation.model import RecourseModel


def run(worlds: Sequence[RecourseModel], matched: bool = False) -> Iterator[int]:
    """Advance until a world ends. Gives the step before the first and after each one."""
    yield worlds[0].now
    while all(world.running for world in worlds):
        advance(worlds, matched)
        yield worlds[0].now


def advance(worlds: Sequence[RecourseModel], matched: bool = False) -> None:
    """One step of each world.

    In `matched` worlds, which share a seed, only those may ask who are free to in every one but
    the controls. If nobody is left and nothing can change that, all of them stop.
    """
    if not matched:
        for world in worlds:
            world.step()
        return
    free = []
    for world in worlds:
        with world.working():
            free.append(world.begin_step())
    advising = [world for world in worlds if not world.control]
    # Nobody is free in a control, so it casts no vote.
    free_everywhere = np.flatnonzero(np.bincount(np.concatenate(free)) == len(advising))
    over = not len(free_everywhere) and not any(map(_may_change, advising))
    for world, own in zip(worlds, free, strict=True):
        with world.working():
            if over:
                world.stop_early()
            else:
                world.finish_step(np.intersect1d(own, free_everywhere))


def _may_change(world: RecourseModel) -> bool:
    """Whether someone could yet become free to ask, although nobody is now."""
    population = world.config_now.population
    return bool(
        population.entrants
        or population.leave_accepted
        or population.leave_rejected
        or world.people.change_unasked
        or world.dataset.schema.histories
        or world.config_now.institution.label_delay
        or any(change["step"] > world.now for change in world.config.changes)
        or world.moves.busy.any()
        or (world.institution.decisions.guaranteed_until >= world.now).any()
    )
