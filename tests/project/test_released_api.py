"""Import paths, members and parameters that released docs and templates show to users.

Renaming any of these names breaks users' programs. Add to the lists, and remove nothing.
"""

import inspect
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest

import learnbench
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import list_installed_models
from tests.helpers import make_full_batch, make_sample_graph

# Names are relative to `learnbench`.
MEMBERS = {
    "": """run table render study list_datasets fetch_dataset import_log import_corpus
        import_transcripts train load_model predict keyphrases build_graph export_graph GraphStore
        new_model check_model verify LearnbenchError""",
    "GraphStore": "materials marks graph",
    "benchmark.cards": "",
    "benchmark.claims": "",
    "benchmark.comparisons": "average_ranks pareto_front",
    "benchmark.curves": "",
    "benchmark.errors": "Skip",
    "benchmark.keyphrase.contract": "Extractor Ranking best",
    "benchmark.keyphrase.contract.Extractor": """Config profiles space caveat extract extract_many
        load fit""",
    "benchmark.keyphrase.documents.Document": "words tags phrase",
    "benchmark.kt.batching": "Batch take",
    "benchmark.kt.contract.KTModel": """Config profiles space caveat needs max_kcs knows_only_kcs
        fit predict count_parameters state restore predict_next extended __class_getitem__""",
    "benchmark.kt.kit.layers": "Interaction KCReadout previous",
    "benchmark.kt.log": "Log Floats Course",
    "benchmark.kt.log.Course": """n_questions question_set set_kcs n_kcs n_sets untagged_kc
        question_text kc_text generator question_kcs set_has_kc answered with_questions_as_kcs""",
    "benchmark.kt.log.Log": """question correct step __len__ offsets time n_students lengths
        student rows select followed_by""",
    "benchmark.kt.neural.NeuralConfig": "width",
    "benchmark.kt.neural.NeuralModel": """build forward features after_step observe predictor
        count_flops_outside_torch""",
    "benchmark.model": "Between",
    "benchmark.ranking": "",
    "benchmark.studies": "Study",
    "benchmark.summaries": "",
    "benchmark.tables": "",
    "benchmark.weighting.contract": "Weighter Weights",
    "benchmark.weighting.contract.Weighter": "Config profiles space caveat weigh uses_labels learn",
    "benchmark.weighting.material.Material": "nodes",
    "keyphrase._candidates": "noun_phrases",
    # Users receive instances of these classes, but do not import them, so the classes may move.
    "benchmark.execution.runner.RunResult": "failures tables",
    "benchmark.kt.importer.options.ImportOptions": """student question kcs correct time ignore
        pass_mark date_order sheet encoding keep_duplicates""",
    "benchmark.reporting.reports.Report": "tables figures records render",
    "benchmark.tables.Row": "label",
    "benchmark.tables.Table": "to_dicts real conditions ranked metric task",
    "benchmark.task.Task": "costs",
    "benchmark.weighting.material.Article": "specificity",
    "benchmark.weighting.material.Link": "mentions first",
    "benchmark.weighting.material.Node": "link article",
    "keyphrase.inference.extraction.Keyphrase": "phrase score",
}

# Positional parameters in order, then after "*" the ones that users pass by keyword.
PARAMETERS = {
    "run": """task * models datasets folds settings profile tune device workers threads ray results
        quiet""",
    "table": "task * results published datasets metric test",
    "render": "tables format",
    "study": "name * models datasets folds profile results published options",
    "fetch_dataset": "name",
    "import_log": "source name * replace options",
    "import_corpus": "file name * replace encoding",
    "import_transcripts": "folder name * replace encoding",
    "train": "model dataset * out replace seed settings profile device",
    "load_model": "folder * model_file",
    "predict": "model log * options",
    "keyphrases": "text * top model settings stop_words corpus device encoding",
    "build_graph": """pdf * kb name out store replace neo4j top extractor weighter paper settings
        endpoints""",
    "export_graph": "graph out",
    "GraphStore.graph": "self name",
    "new_model": "task name",
    "check_model": "file",
    "verify": "record * certify",
    "baselines.apex.Apex.predict_unmet": "self log questions",  # an optional KTModel method
    "benchmark.keyphrase.contract.best": "scores top",
    "benchmark.keyphrase.contract.Extractor.extract": "self document top",
    "benchmark.keyphrase.documents.Document.phrase": "self start end",
    "benchmark.kt.contract.KTModel.extended": "self course",
    "benchmark.kt.contract.KTModel.fit": "self train valid",
    "benchmark.kt.contract.KTModel.predict": "self log",
    "benchmark.kt.contract.KTModel.predict_next": "self log questions",
    "benchmark.kt.contract.KTModel.restore": "self state",
    "benchmark.kt.kit.layers.Interaction": "course width",
    "benchmark.kt.kit.layers.Interaction.forward": "self batch",
    "benchmark.kt.kit.layers.KCReadout": "course width",
    "benchmark.kt.kit.layers.KCReadout.forward": "self state batch",
    "benchmark.kt.kit.layers.previous": "states",
    "benchmark.kt.neural.NeuralModel.count_flops_outside_torch": "self log",
    "benchmark.kt.neural.NeuralModel.forward": "self batch",
    "benchmark.model.Between": "low high log",
    "benchmark.reporting.reports.Report.render": "self format",
    "benchmark.weighting.contract.Weighter.weigh": "self material",
    "keyphrase._candidates.noun_phrases": "document",
}


def resolve_object(name):
    return resolve_name(f"learnbench.{name}".rstrip("."))


def assert_has_members(value, names):
    declared = getattr(value, "__dataclass_fields__", {})
    if inspect.isclass(value):
        declared = declared | inspect.get_annotations(value)
    assert [
        name for name in names.split() if name not in declared and not hasattr(value, name)
    ] == []


def assert_has_parameters(function, specification):
    positional, _, keywords = (part.split() for part in specification.partition("*"))
    parameters = list(inspect.signature(function).parameters)
    assert parameters[: len(positional)] == positional
    assert set(keywords) <= set(parameters)


@pytest.mark.parametrize("name", MEMBERS)
def test_members_exist(name):
    assert_has_members(resolve_object(name), MEMBERS[name])


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters_exist(name):
    assert_has_parameters(resolve_object(name), PARAMETERS[name])


def test_model_and_batch_attributes_exist():
    dataset = simulate(student_count=40, question_count=40)
    model_class = list_installed_models("kt")["dkt"].load()
    model = model_class(model_class.create_config("cpu"), dataset.course, Context())
    assert_has_members(model, "config course")
    batch = make_full_batch(dataset, features=np.zeros((len(dataset.log), 1)))
    assert_has_members(
        batch, "question correct mask fresh sets kc_set set_kcs set_weights set_means features"
    )


def test_prediction_result_members_exist():
    log = pd.DataFrame({"student": "a", "question": "q", "kcs": "k", "correct": [0, 1]})
    result = learnbench.predict(learnbench.train("question-mean"), log)
    assert_has_members(result, "attempts mastery students kcs plot_class")
    assert result.new.keys() == {"questions", "KCs"}
    assert_has_parameters(result.mastery_over_time, "student")
    assert_has_parameters(result.plot_student, "student")
    assert_has_parameters(result.save, "folder * format figures students")


def test_graph_members_exist():
    assert_has_members(next(iter(make_sample_graph().concepts)), "name")
