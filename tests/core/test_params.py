import pytest

from simicl.core.errors import InputError
from simicl.core.params import dataset_root, read_params


@pytest.mark.parametrize(
    ("tracked", "used"), [("null", "mine"), ("hers", "mine"), ("ours", "ours")]
)
def test_a_local_folder_stands_in_for_one_that_this_machine_lacks(tmp_path, capsys, tracked, used):
    for name in ("mine", "ours"):
        (tmp_path / name).mkdir()
    (tmp_path / "params.yaml").write_text(f"datasets: {{own: {{root: {tracked}}}}}")
    (tmp_path / "params.local.yaml").write_text("datasets: {own: {root: mine}, gone: {root: x}}")
    assert dataset_root("own", tmp_path) == tmp_path / used
    read_params(tmp_path, announce=True)
    assert ("hers is not here" in capsys.readouterr().err) == (tracked == "hers")


def test_the_local_file_holds_paths_alone(tmp_path):
    (tmp_path / "params.yaml").write_text("datasets: {own: {root: null}}")
    with pytest.raises(InputError, match=r"(?s)root is not set.*params.local.yaml.*own:"):
        dataset_root("own", tmp_path)
    (tmp_path / "params.local.yaml").write_text("datasets: {own: {seed: 3}}")
    with pytest.raises(InputError, match=r"(?s)params.local.yaml is not valid.*unknown key 'seed'"):
        read_params(tmp_path)
