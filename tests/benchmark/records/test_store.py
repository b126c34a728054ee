from tests.benchmark.run_helpers import read_record_files, run_models


def test_corrupt_record_is_renamed_and_its_job_is_rerun(disable_mlflow, caplog):
    run_models("majority", folds=0)
    (path,) = read_record_files()
    path.write_text("{")
    assert run_models("majority", folds=0).records[0].status == "ok"
    assert path.with_suffix(".corrupt").read_text() == "{"
    assert "corrupt record" in caplog.text
