"""The real dvc.yaml in a fresh repository, with a tiny encoder."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from ruamel.yaml import YAML

pytestmark = pytest.mark.slow
PROJECT = Path(__file__).parents[2]
METHODS = ["vanilla", "simi", "bootstrap"]
RETRIEVAL = {"train_retrieval", "evaluate_retrieval"}
EVERY_STAGE = {
    *("fingerprint", "prepare", "noise", "features", "test_sets", "findings", "budget"),
    *("evaluate", "report", *RETRIEVAL),
    *(f"{stage}@{method}" for stage in ("score", "curriculum", "train") for method in METHODS),
}


def stages_run(output):
    return set(re.findall(r"Running stage '(.+)'", output))


def trained(output):
    """The methods of which a run was made."""
    return set(re.findall(r"(\S+): [1-9]\d* run\(s\) to make", output))


@pytest.fixture(scope="module")
def study(new_study):
    """A finished and committed study."""
    study = new_study()
    study.first_output = study.run("dvc", "repro")
    study.run("git", "add", "--all")
    study.run("git", "commit", "--message", "Baseline")
    return study


@pytest.fixture
def changed_study(study):
    """The same study, put back afterwards: no experiment, failed or not, may lose it."""
    yield study
    study.run("git", "reset", "--hard")
    study.run("git", "clean", "-d", "--force", "metrics", "plugins")
    study.run("dvc", "checkout", "--force")
    assert (study.folder / "data/models/simi/seed0/model.safetensors").is_file()


def test_the_first_run_writes_the_public_files_and_prints_the_comparison(study):
    assert stages_run(study.first_output) == EVERY_STAGE
    assert "METEOR is left out: it needs Java" in study.first_output
    for method in METHODS:
        metrics = study.json(f"metrics/methods/{method}.json")
        assert list(metrics) == ["BLEU-4", "ROUGE-L", "CIDEr", *["gain"] * (method != "vanilla")]
        assert metrics["CIDEr"] > 50
        assert re.search(rf"^{method} +\d", study.first_output, re.MULTILINE)
        captions = study.table(f"data/evaluations/{method}/seed0/captions.parquet")
        assert captions["image"].tolist() == [f"photo{number}.jpg" for number in range(16, 20)]
        assert captions["CIDEr"].mean() == pytest.approx(metrics["CIDEr"], abs=0.01)
        assert study.table(f"data/scores/{method}.parquet").shape == (36, 5)
    for table in ("prepared/pairs", "training/pairs", "scores/simi", "curricula/simi/buckets"):
        assert study.table(f"data/{table}.parquet").iloc[:36, -1].tolist() == list(range(36))
    assert study.json("metrics/result.json") == study.json("metrics/methods/simi.json")

    cosines = study.table("data/curricula/simi/buckets.parquet").groupby("bucket")["score"]
    assert cosines.size().tolist() == [12, 12, 12]
    assert cosines.min()[1] >= cosines.max()[2] and cosines.min()[2] >= cosines.max()[3]


def test_the_plots_hold_each_methods_curve_and_merges(study):
    plots = json.loads(study.run("dvc", "plots", "show", "--json"))["data"]
    points = pd.DataFrame(plots["validation by step"][0]["content"]["data"]["values"])
    phases = points["phase"].astype(int).groupby(points["method"]).max()
    assert phases.to_dict() == {"vanilla": 1, "simi": 3, "bootstrap": 3}
    assert set(points["method"][points["merged"].astype(int) == 1]) == {"simi", "bootstrap"}


def test_a_second_run_only_fingerprints(study):
    assert stages_run(study.run("dvc", "repro")) == {"fingerprint"}
    assert study.run("git", "status", "--porcelain") == ""


def test_another_bucket_count_retrains_only_the_curricula(changed_study):
    output = changed_study.run("dvc", "exp", "run", "-S", "curriculum.L=5")
    assert trained(output) == {"simi", "bootstrap"} and "train@vanilla" not in stages_run(output)
    assert len(changed_study.json("data/curricula/simi/curriculum.json")["buckets"]) == 5

    assert "methods/vanilla" not in changed_study.run("dvc", "metrics", "diff")
    # With unchanged rows too, since on so little data the scores may well come out the same.
    longest = changed_study.run("dvc", "metrics", "diff", "--all").strip().splitlines()
    assert not any("seconds" in line for line in longest)
    assert longest[0].split() == ["Path", "Metric", "HEAD", "workspace", "Change"]
    assert sum("retrieval" not in line for line in longest[1:]) == 3 * 3 + 2 + 3
    assert max(map(len, longest)) <= 110
    table = changed_study.run("dvc", "exp", "show", "--only-changed", "--csv")
    assert len(table.splitlines()[0].split(",")) <= 30

    changes = json.loads(changed_study.run("simicl", "diff", "--json"))["methods"]
    before = json.loads(changed_study.run("git", "show", "HEAD:metrics/methods/simi.json"))
    gap = changed_study.json("metrics/methods/simi.json")["CIDEr"] - before["CIDEr"]
    assert changes["simi"]["difference"] == pytest.approx(gap, abs=0.02)
    assert changes["vanilla"]["difference"] == 0
    assert "cannot be read" in changed_study.run("simicl", "diff", "no-such", succeeds=False)


def test_a_single_stage_does_the_work_of_todays_parameters(changed_study):
    assert stages_run(
        changed_study.run("dvc", "exp", "run", "-S", "noise.rate=0.5", "-s", "noise")
    ) == {"noise"}
    assert changed_study.table("data/training/pairs.parquet")["swapped"].sum() == 18


def test_a_method_that_is_no_longer_listed_leaves_the_metrics(changed_study):
    output = changed_study.run("dvc", "exp", "run", "-S", "methods=[vanilla]")
    assert not trained(output)
    assert "report.method (simi) is not in methods" in output
    assert changed_study.json("metrics/result.json") == {}
    assert [file.stem for file in changed_study.folder.glob("metrics/methods/*")] == ["vanilla"]


def test_retrieval_writes_its_metrics_and_can_be_searched(study):
    metrics = study.json("metrics/retrieval.json")
    assert list(metrics) == ["image_to_text", "text_to_image"]
    assert list(metrics["text_to_image"]) == ["R@1", "R@5", "R@10", "medr", "meanr"]
    assert metrics["text_to_image"]["R@1"] >= 50  # chance is 25
    assert len(study.table("data/retrieval/evaluation/queries.parquet")) == 2 * (4 + 12)
    best = study.run("simicl", "search", "a green square").splitlines()
    number = re.search(r"^ 1 .*photo(\d+)", "\n".join(best), re.MULTILINE)[1]
    assert int(number) % 4 == 1


def test_the_report_holds_every_part_and_a_model_captions_outside_the_workspace(study, tmp_path):
    page = (study.folder / "data/report/index.html").read_text(encoding="utf-8")
    for part in (
        "<title>simicl: a study of 20 photos from flickr8k</title>",
        "bootstrap",
        "Validation curves",
        "Pairs by simi",
        "Doubted references",
        "re-ranked",
        "the best measure on validation was",
        "least uncertain",
    ):
        assert part in page

    model = shutil.copytree(study.folder / "data/models/vanilla/seed0", tmp_path / "model")
    photos = shutil.copytree(study.photos / "images", tmp_path / "photos")
    command = ["simicl", "caption", photos, "--model", model, "--json"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=study.environment)
    tested = study.table("data/evaluations/vanilla/seed0/captions.parquet")["caption"].tolist()
    assert [row["caption"] for row in json.loads(printed)[16:]] == tested


def test_each_scorer_and_retrieval_rerun_for_their_own_parameters_alone(changed_study):
    changes = ["score.addup.lambda=0.1", "retrieval.evaluate.seed=1", "methods=[vanilla,simi]"]
    output = changed_study.experiment(*changes)
    assert not trained(output) and "Training retrieval" not in output
    assert "evaluate_retrieval" in stages_run(output) and "features" not in stages_run(output)

    changes = ["features.grid=2", "methods=[addup,simi-vse,uncertainty]"]
    output = changed_study.experiment(*changes, targets=["score", "evaluate_retrieval"])
    assert {"score@addup", "score@simi-vse", "score@uncertainty"} < stages_run(output)
    assert "Training retrieval" not in output  # the scores take the model from the store


def test_bootstrap_follows_the_first_seeds_model_under_any_name(changed_study):
    before = changed_study.table("data/scores/bootstrap.parquet")["score"]
    changed_study.change(methods=["again", *METHODS])
    with (changed_study.folder / "params.yaml").open("a") as params:
        params.write("define: {again: {score: bootstrap, L: 2}}")
    output = changed_study.experiment("seeds=[1]", targets=["score"])
    assert re.findall(r"vanilla: (\d) run", output) == ["1", "0"]
    after, again = (changed_study.table(f"data/scores/{m}.parquet") for m in ("bootstrap", "again"))
    assert (after["score"] != before).all() and after.equals(again)


def test_the_docs_lead_from_an_idea_to_a_verdict_and_an_edit_retrains_its_method(changed_study):
    study, page = changed_study, (PROJECT / "docs/own-method.md").read_text(encoding="utf-8")
    plugin, params, commands = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:3]
    assert len((plugin + params + commands).splitlines()) <= 15
    file = study.folder / plugin.splitlines()[0].removeprefix("# ")
    values = YAML().load(study.folder / "params.yaml") | YAML().load(params)
    YAML().dump(values | {"seeds": [0]}, study.folder / "params.yaml")

    file.write_text(plugin.replace("return ", "return 1 / 0 * "))
    output = study.run("dvc", "repro", succeeds=False)
    assert f'{file.name}", line' in output and "Running stage 'train" not in output

    file.write_text(plugin)
    shown = [study.run(*command.partition("#")[0].split()) for command in commands.splitlines()]
    assert "by-length against vanilla" in shown[0] and "by-length.vs_vanilla" in shown[-1]
    assert "CIDEr" in study.json("metrics/methods/by-length.json")
    plan = study.table("data/plans/by-length/plan.parquet")
    assert plan["caption"].str.startswith("Photo").equals(plan["bucket"] == 1)

    file.write_text(plugin.replace("return ", "return -"))
    own = {"score@by-length", "curriculum@by-length", "train@by-length", "evaluate"}
    assert stages_run(study.run("dvc", "repro")) == {"fingerprint", "report", *own}


def test_a_further_test_set_is_scored_by_domain_with_no_retraining(changed_study):
    numbers = range(10, 16)
    images = [
        {"id": n, "file_name": f"photo{n}.jpg", "domain": "in-domain" if n < 12 else "out-domain"}
        for n in numbers
    ]
    colours = ["red", "green", "blue", "yellow"]
    captions = [{"image_id": n, "caption": f"A {colours[n % 4]} square"} for n in numbers] * 2
    annotations = {"images": images, "annotations": captions}
    (changed_study.photos / "nocaps_val.json").write_text(json.dumps(annotations))

    output = changed_study.experiment("test_sets=[nocaps]", "methods=[vanilla]")
    assert "Training" not in output.partition("== Scores")[0]
    assert "2 of nocaps's 6 photos have the content or the file name of a training photo" in output
    for part, photos in (("nocaps", 6), ("nocaps/in-domain", 2), ("nocaps/out-domain", 4)):
        assert changed_study.json(f"metrics/test_sets/{part}/vanilla.json")["ROUGE-L"] > 20
        captions = changed_study.table(f"data/evaluations/vanilla/seed0/{part}/captions.parquet")
        assert len(captions) == photos
    assert len(changed_study.table("data/retrieval/evaluation/domains.parquet")) == 4
    assert (changed_study.folder / "data/retrieval/evaluation/plots/domains.png").is_file()


def test_an_adapter_is_trained_evaluated_and_searched(changed_study):
    changed_study.experiment("retrieval.model.architecture=adapter", targets=["evaluate_retrieval"])
    table = changed_study.table("data/retrieval/evaluation/table.parquet")
    assert "pretrained encoder, untrained" in set(table["model"])
    assert " 1  " in changed_study.run("simicl", "search", "a word of no caption")


def test_retrieval_can_be_switched_off(changed_study):
    output = changed_study.experiment("retrieval.enabled=false")
    assert stages_run(output) == {"fingerprint", "report", *RETRIEVAL}
    assert changed_study.json("metrics/retrieval.json") == {}
    assert "validation by step" in changed_study.run("dvc", "plots", "show", "--json")
    assert "retrieval.enabled" in changed_study.run("simicl", "search", "red", succeeds=False)


def test_a_noisy_study_with_two_seeds_gets_a_verdict_and_embeds_nothing(changed_study):
    study = changed_study
    assert "There is no winner" in study.first_output
    assert study.json("metrics/noise.json") == {}
    changes = ["noise.rate=0.25", "noise.kind=similar", "seeds=[0,1]", "curriculum.pacing=root"]
    changes += ["methods=[vanilla,anti,conditioned]", "curriculum.steps=20", "train.max_steps=40"]
    output = study.experiment(*changes)
    assert not re.findall(r"[1-9]\d* \w+ to embed", output)
    assert not {"prepare", "features"} & stages_run(output)

    clean, noisy = (study.table(f"data/{at}/pairs.parquet") for at in ("prepared", "training"))
    assert (noisy["caption"] != clean["caption"][:36]).tolist() == noisy["swapped"].tolist()
    assert noisy["swapped"].sum() == 9
    assert study.table("data/scores/anti.parquet")["caption"].equals(noisy["caption"])
    assert list(study.json("metrics/noise.json")) == ["anti", "conditioned"]
    assert study.table("data/curves/anti/seed1.parquet")["step"].iloc[-1] == 40
    assert study.json("data/models/conditioned/seed0/model.json")["sizes"]["levels"] == 3

    verdict = study.json("metrics/verdict.json")["anti"]["vs_vanilla"]
    anti, vanilla = (study.json(f"metrics/methods/{m}.json")["CIDEr"] for m in ("anti", "vanilla"))
    assert verdict["difference"] == pytest.approx(anti - vanilla, abs=0.02)
    gain = study.json("metrics/methods/anti.json")
    assert [gain[key] for key in ("gain", "low", "high")] == [*verdict.values()][:3]
    assert study.json("metrics/cost.json")["vanilla"]["seeds_reaching_vanilla"] == 2
    for shown in (output, (study.folder / "data/report/index.html").read_text(encoding="utf-8")):
        assert "Every run takes 40 steps" in shown and "Finding the swapped" in shown


def test_the_first_releases_parameters_still_run(changed_study):
    old, new = (
        YAML().load(at / "params.yaml")
        for at in (PROJECT / "tests/formats/v1", changed_study.folder)
    )
    for section in ("dataset", "features", "vocabulary"):
        old[section] = new[section]
    old["datasets"]["flickr8k"]["root"] = str(changed_study.photos)
    old["methods"], old["train"]["max_steps"] = ["random"], 2
    YAML().dump(old, changed_study.folder / "params.yaml")
    changed_study.run("dvc", "repro")
    assert "CIDEr" in changed_study.json("metrics/methods/random.json")


def test_bad_input_stops_in_the_first_stage(changed_study):
    change = "features.encoder=/no/such/model"
    output = changed_study.run("dvc", "exp", "run", "-S", change, succeeds=False)
    assert stages_run(output) == {"fingerprint"}
    assert "'/no/such/model' is not a folder" in output and "Traceback" not in output


# Last, since they change the source files.
def test_edited_source_files_rerun_what_follows_and_embed_only_what_is_new(study):
    captions = study.photos / "Flickr8k.token.txt"
    captions.write_text(captions.read_text().replace("Photo 3\n", "Photo 7 is red\n"))
    output = study.run("dvc", "repro", "curriculum@simi")
    assert stages_run(output) == {
        "fingerprint",
        "prepare",
        "noise",
        "score@simi",
        "findings",
        "curriculum@simi",
    }
    assert "train@simi" in json.loads(study.run("dvc", "status", "--json"))
    assert re.findall(r"([1-9]\d* \w+) to embed", output) == ["1 captions"]
    assert "Photo 7 is red" in study.table("data/scores/simi.parquet")["caption"].tolist()

    Image.new("RGB", (40, 30), "black").save(study.photos / "images/photo17.jpg")
    output = study.run("dvc", "repro", "features")
    assert re.findall(r"([1-9]\d* \w+) to embed", output) == ["1 photos"]


def test_adding_ten_photos_to_ones_own_data_embeds_those_ten(study):
    entry = {"layout": "captions", "root": str(study.photos / "images"), "seed": 1}
    params = YAML().load(study.folder / "params.yaml")
    params["dataset"], params["datasets"]["own"] = "own", entry | {"file": "../Flickr8k.token.txt"}
    YAML().dump(params, study.folder / "params.yaml")
    study.run("dvc", "repro", "features")
    before = study.table("data/prepared/pairs.parquet")

    with (study.photos / "Flickr8k.token.txt").open("a") as file:
        for number in range(10):
            Image.new("RGB", (40, 30), (number, 9, 9)).save(study.photos / f"images/{number}.png")
            file.write(f"{number}.png#0\tA red square .\n")
    output = study.run("dvc", "repro", "features")
    assert re.findall(r"([1-9]\d* \w+) to embed", output) == ["10 photos"]
    assert study.table("data/prepared/pairs.parquet")[: len(before)].equals(before)
