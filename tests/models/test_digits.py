"""The training example, on real data."""

from train_digits import held_out_accuracy


def test_the_example_reads_95_percent_of_held_out_digits():
    assert held_out_accuracy() >= 0.95
