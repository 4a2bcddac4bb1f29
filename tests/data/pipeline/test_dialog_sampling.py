from helpers import dialog


def test_samples_are_seeded_subsets(clean):
    dialogs = [dialog(number) for number in range(300)]
    small, large = (clean(dialogs, max_dialogs=size, partition_mb=0.02) for size in (20, 100))
    assert (len(small.rows), len(large.rows)) == (20, 100)
    assert small.by_id.keys() < large.by_id.keys()
    assert small.rows == clean(dialogs, max_dialogs=20).rows != clean(dialogs, max_dialogs=20, seed=1).rows
    assert small.counts.dropped == {"not_sampled": 4 * 280}
    quarter = clean(dialogs, fractions={"logs": 0.25})
    assert len(quarter.rows) == 72  # 75 in expectation.
    assert small.by_id.keys() < quarter.by_id.keys() < large.by_id.keys()
