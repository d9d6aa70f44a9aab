import pytest

from simicl.core.errors import InputError, plain_errors


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InputError("a.csv: row 3\x1b[2J\n  is empty"), "a.csv: row 3 [2J\n  is empty"),
        (OSError(28, "No space left"), "[Errno 28] No space left"),
        (
            RuntimeError("CUDA out of memory\nSee the docs"),
            "The memory ran out. CUDA out of memory",
        ),
        (MemoryError(), "The memory ran out. MemoryError"),
    ],
)
def test_what_a_user_can_mend_ends_in_a_message(error, message, capsys):
    with pytest.raises(SystemExit, match="1"), plain_errors():
        raise error
    assert capsys.readouterr().err == f"Error: {message}\n"


def test_a_fault_of_the_code_keeps_its_traceback():
    with pytest.raises(RuntimeError, match="shapes"), plain_errors():
        raise RuntimeError("shapes differ")
