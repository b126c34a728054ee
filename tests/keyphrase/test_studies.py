import learnbench
from learnbench.benchmark.keyphrase.protocol import CUTOFFS


def test_layers_study_matches_a_separate_run(tiny_encoder, disable_mlflow, tagger, data_mirror):
    settings = {"encoder": tiny_encoder("bert")}
    report = learnbench.study("layers", datasets="lessons", settings=settings)
    rows = {(row["layers"], row["k"]): row for row in report.tables["layers"].rows}
    assert {layers for layers, _ in rows} == {"all", "0,1", "3,5", *"0123456"}
    result = learnbench.run("keyphrase", models="sifrank", settings=settings | {"layers": "2"})
    for k in CUTOFFS:
        assert rows["2", k]["f1"] == result.records[0].metrics[f"f1@{k}"]
    assert rows["3,5", 5]["p_value"] is None
    assert (report.output_directory / "layers.png").stat().st_size
