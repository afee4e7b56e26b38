from dataclasses import replace
from datetime import timedelta, timezone

import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from builders import hour, index_of, seen
from pipewhy.errors import PipewhyError
from pipewhy.lineage import (
    IncidentGroup,
    IncidentObservation,
    IncidentPolicy,
    IncidentRegistry,
    RegistryError,
    divergence_candidates,
    incident_observations,
    observed_windows,
    rank_earliest,
)

GROUP = IncidentGroup("ns", "", "a", "changed", "utc", IncidentPolicy(window=timedelta(hours=10)))


def sighting(start, end, **group):
    names = f"c{start}", f"c{end}", "old", "new"
    return IncidentObservation(replace(GROUP, **group), *names, hour(start), hour(end))


def outcomes(*batches):
    registry, found = IncidentRegistry(), []
    for batch in batches:
        registry, assignments = registry.register(batch if isinstance(batch, list) else [batch])
        found += [(each.outcome, each.incident) for each in assignments]
    return found


def test_the_anchor_does_not_slide_and_its_window_is_closed():
    windows = [(0, 1), (8, 9), (9, 10), (10, 11), (0, 1), (19, 20)]
    assert outcomes(*(sighting(*window) for window in windows)) == [
        ("new", "INC-1"),
        ("recurrence", "INC-1"),
        ("recurrence", "INC-1"),
        ("new", "INC-2"),
        ("repeat", "INC-1"),
        ("recurrence", "INC-2"),
    ]


def test_a_late_one_stands_alone_and_leaves_the_anchor():
    assert outcomes(sighting(5, 6), sighting(4, 6), sighting(4, 5), sighting(14, 15)) == [
        ("new", "INC-1"),
        ("late", "INC-2"),
        ("late", "INC-3"),
        ("recurrence", "INC-1"),
    ]


def test_a_late_incident_has_no_anchor_of_its_own():
    registry, _ = IncidentRegistry([sighting(5, 6)]).register([sighting(4, 5)])
    assert [each.anchor for each in registry.incidents] == [hour(5), None]


def test_a_batch_is_taken_in_the_order_of_its_windows_and_not_of_its_names():
    assert outcomes([sighting(10, 11), sighting(9, 10)]) == [
        ("new", "INC-1"),
        ("recurrence", "INC-1"),
    ]


def test_untimed_ones_take_no_recurrences_and_still_repeat():
    untimed = [sighting(None, None), sighting(0, 1, clock=None), sighting(1, 2, clock=None)]
    assert [each.ineligible for each in untimed] == ["no_window", "unknown_clock", "unknown_clock"]
    assert outcomes(*untimed, untimed[0], sighting(0, 1)) == [
        *(("untimed", f"INC-{number}") for number in (1, 2, 3)),
        ("repeat", "INC-1"),
        ("new", "INC-4"),
    ]


@pytest.mark.parametrize(
    "other",
    [
        {"namespace": "n", "scope": "s"},
        {"scope": "x"},
        {"artifact": "b"},
        {"kind": "appeared"},
        {"clock": "erp"},
        {"policy": replace(GROUP.policy, version=2)},
    ],
)
def test_every_part_of_the_group_separates(other):
    assert outcomes(sighting(0, 1), sighting(1, 2, **other))[1] == ("new", "INC-2")


def test_identity_is_the_instant_and_both_fingerprints():
    first = sighting(0, 1)
    elsewhere = replace(first, start=first.start.astimezone(timezone(timedelta(hours=9))))
    found = outcomes(first, elsewhere, replace(first, after_fingerprint="newer"))
    assert [outcome for outcome, _ in found] == ["new", "repeat", "recurrence"]


def test_registering_leaves_the_old_registry_as_it_was():
    empty = IncidentRegistry()
    one, _ = empty.register([sighting(0, 1)])
    one.register([sighting(1, 2), sighting(0, 1, artifact="b")])
    one.export_arrays()["incident"][0] = "edited"
    assert (len(empty), [(i.id, len(i.assignments)) for i in one.incidents]) == (0, [("INC-1", 1)])


def test_an_old_registry_judges_as_if_nothing_had_grown_from_it():
    one = IncidentRegistry([sighting(0, 1)])
    one.register([sighting(1, 2), sighting(20, 21)])
    _, (again,) = one.register([sighting(1, 2)])
    assert (again.outcome, again.incident) == ("recurrence", "INC-1")


def test_observations_carry_the_policy_that_was_asked_for():
    path = [seen("1", {"a": "x"}, 0), seen("2", {"a": "y"}, 1)]
    divergence = divergence_candidates(index_of([], ["a"]), *path)
    ranking = rank_earliest(divergence, observed_windows(divergence, path))
    policy = IncidentPolicy(2, timedelta(days=1))
    assert [each.group.policy for each in incident_observations(ranking, policy)] == [policy]


def test_observations_come_from_a_ranking_with_the_reason_they_are_untimed():
    path = [
        seen("1", {"a": "x", "b": "absent", "c": "x"}, 0),
        seen("2", {"a": "y", "b": "y", "c": "x"}, 1),
    ]
    divergence = divergence_candidates(index_of([("a", "b")]), *path)
    a, b = incident_observations(rank_earliest(divergence, observed_windows(divergence, path)))
    assert (a.before_fingerprint, a.after_fingerprint, a.start, a.end) == (
        "x",
        "y",
        hour(0),
        hour(1),
    )
    assert (a.eligible, a.group.policy.window, b.group.kind) == (
        True,
        timedelta(days=7),
        "appeared",
    )
    path[1] = seen("2", {"a": "y"}, 0)
    divergence = divergence_candidates(index_of([("a", "b")]), *path)
    (a,) = incident_observations(rank_earliest(divergence, observed_windows(divergence, path)))
    assert a.ineligible == "no_window"


@pytest.mark.parametrize("policy", [{"version": 0}, {"version": True}, {"window": timedelta()}])
def test_a_policy_must_make_sense(policy):
    with pytest.raises(PipewhyError):
        IncidentPolicy(**policy)


any_observation = st.builds(
    lambda start, length, artifact, clock: sighting(
        start, None if start is None else start + length, artifact=artifact, clock=clock
    ),
    st.none() | st.integers(0, 30),
    st.integers(1, 12),
    st.sampled_from("ab"),
    st.sampled_from(["utc", "utc", None]),
)
histories = st.lists(st.lists(any_observation, max_size=5), max_size=5)


def registry_of(batches):
    registry = IncidentRegistry()
    for batch in batches:
        registry, _ = registry.register(batch)
    return registry


@given(histories, st.randoms())
def test_the_order_within_a_batch_changes_nothing(batches, random):
    assert outcomes(*batches) == outcomes(*(random.sample(each, len(each)) for each in batches))


@given(histories, st.lists(any_observation))
def test_ids_survive_export_and_restore(batches, more):
    registry = registry_of(batches)
    restored = IncidentRegistry.from_arrays(registry.export_arrays())
    assert restored.incidents == registry.incidents
    assert restored.register(more)[1] == registry.register(more)[1]


def edited(values, position):
    value = values[position]
    if values.dtype == pl.String:
        return values.clone().scatter(position, (value or "") + "0")
    shifted = values.to_physical().fill_null(0)[position] + 1
    return values.to_physical().clone().scatter(position, shifted).cast(values.dtype)


@given(histories, st.data())
def test_any_tampering_is_refused(batches, data):
    arrays = registry_of(batches).export_arrays()
    count = len(arrays["batch"])
    assume(count > 1)
    name = data.draw(st.sampled_from(sorted(arrays)))
    row = data.draw(st.integers(0, count - 1))
    order = [n for n in range(count) if n != row]

    def each_row_array(rows):
        return {k: v if k in ("version", "digest") else v.gather(rows) for k, v in arrays.items()}

    for tampered in (
        arrays | {name: edited(arrays[name], row % len(arrays[name]))},
        arrays | {name: arrays[name][1:]},
        arrays | {name: pl.Series([1.0] * len(arrays[name]))},
        {key: values for key, values in arrays.items() if key != name},
        each_row_array(order),
        each_row_array([*order, row] if row < count - 1 else [row, *order]),
    ):
        with pytest.raises(RegistryError):
            IncidentRegistry.from_arrays(tampered)
