"""How the bundle's check judges GoogleTest's output."""

from gpu_check import Job, Outcome, judge_tests, left_after

PASSED = "[ RUN      ] gpu.a\n[       OK ] gpu.a (1 ms)\n"


def skipped(reason):
    return f"[ RUN      ] gpu.b\ntests/support/shim.cpp:54: Skipped\n{reason}\n\n[  SKIPPED ] gpu.b (0 ms)\n"


def judge(text, status=0):
    return judge_tests(["gpu.a", "gpu.b"], [Outcome(Job("tests.0", [], 1), status, text)])


def test_a_skip_for_want_of_a_second_gpu_is_no_failure():
    assert judge(PASSED + skipped("one GPU")) == (True, "1 of 2 passed, 1 skipped for want of a second GPU")


def test_any_other_skip_is_a_failure():
    assert judge(PASSED + skipped("no GPU")) == (False, "1 of 2 passed\n  gpu.b")


def test_a_test_that_never_ends_or_a_bad_status_is_a_failure():
    assert not judge(PASSED + "[ RUN      ] gpu.b\n")[0]
    assert not judge(PASSED + skipped("one GPU"), status=1)[0]


def test_the_tests_after_a_failure_or_a_crash_are_left_to_run():
    def left(text):
        return left_after(["gpu.a", "gpu.b", "gpu.c"], Outcome(Job("tests.0", [], 1), 1, text))

    dropped = "[ RUN      ] gpu.c\n[  SKIPPED ] gpu.c (0 ms)\n"
    assert left(PASSED + "[ RUN      ] gpu.b\n[  FAILED  ] gpu.b (2 ms)\n" + dropped) == ["gpu.c"]
    assert left("[ RUN      ] gpu.a\n") == ["gpu.b", "gpu.c"]
    assert left(PASSED + skipped("one GPU") + "[ RUN      ] gpu.c\n[       OK ] gpu.c (1 ms)\n") == []
    assert left("error while loading shared libraries\n") == []
