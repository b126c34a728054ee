"""Build the weighting datasets, as specified in docs/datasets.md."""

import csv
import json
import re
import tarfile
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote

from learnbench.benchmark.weighting.collection import Collection, LabeledMaterial
from learnbench.benchmark.weighting.dictd import Entry, parse_entry, read_dictd
from learnbench.benchmark.weighting.material import Link

if TYPE_CHECKING:
    from learnbench.benchmark.weighting.dictionary import Dictionary

CsvRow = dict[str, str]
ADAPTATION_CAVEAT = "an adaptation of the paper's Table 4"
_NOTE_PREFIX = (
    "This adapts the EduKG paper's Table 4, and its figures cannot be compared with those: "
)
_MIN_VOTES = 2  # a Wiki20 topic is gold if this many of the 15 annotator teams chose the topic


def read_foldoc(paths: Sequence[Path]) -> "Dictionary":
    return _build_dictionary(read_dictd(*paths), "https://foldoc.org/")


def _build_dictionary(entries: Iterable[Entry], base_url: str = "") -> "Dictionary":
    # Deferred: importing scikit-learn takes longer than most jobs on a prepared dataset.
    from learnbench.benchmark.weighting.dictionary import Dictionary

    return Dictionary(entries, base_url)


def read_cci(
    paths: Sequence[Path], load_transcripts: Callable[[list[CsvRow]], dict[str, str]] | None = None
) -> Collection:
    """Read CCI. `load_transcripts` maps the rows of the lecture table to texts by lecture id."""
    concept_rows, lecture_rows, annotation_rows = map(_read_csv_rows, paths[:3])
    transcripts = load_transcripts(lecture_rows) if load_transcripts else {}
    gold_label_ids = json.loads(paths[3].read_text(encoding="utf-8"))
    dictionary = read_foldoc(paths[4:])
    labels = {}
    for row in concept_rows:
        titles = filter(None, (row["db_uri_1"], row["db_uri_2"]))
        labels[int(row["concept_id"])] = sorted({*map(dictionary.resolve_wikipedia_title, titles)})
    annotations = {row["resource_id"]: json.loads(row["dbs_35_5"]) for row in annotation_rows}
    examples = []
    for row in lecture_rows:
        lecture_id, title = row["resource_id"], row["title"]
        mention_counts, names = Counter[str](), []
        for uri, count in sorted(annotations[lecture_id], key=lambda pair: -pair[1]):
            names.append(unquote(uri.removeprefix("http://dbpedia.org/resource/")))
            mention_counts[dictionary.resolve_wikipedia_title(names[-1])] += count
        if text := transcripts.get(lecture_id):
            links = _build_transcript_links(dictionary, text, mention_counts)
        else:
            links = {concept: Link(mentions=count) for concept, count in mention_counts.items()}
            text = f"{title}. {', '.join(names).replace('_', ' ')}"
        gold = [labels[label_id] for label_id in gold_label_ids[lecture_id] if label_id in labels]
        material = dictionary.build_material(title, text, links)
        examples.append(LabeledMaterial(lecture_id, material, gold))
    note = f"{_NOTE_PREFIX}FOLDOC stands in for DBpedia"
    if not transcripts:
        note += ", and a lecture's text is only its title and its concepts' names"
    return Collection(examples, f"{note}.", ADAPTATION_CAVEAT)


def _build_transcript_links(
    dictionary: "Dictionary", text: str, mention_counts: Counter[str]
) -> dict[str, Link]:
    """Combine Spotlight's `mention_counts` with the dictionary's word indices and scores."""
    mentions = [*dictionary.find_mentions(text)]
    first_indices = {concept: word_index for word_index, _, concept in reversed(mentions)}
    scores = dictionary.compute_contextual_scores(
        text, (concept for concept in mention_counts if concept in dictionary.entries)
    )
    return {
        concept: Link(mentions=count, first=first_indices.get(concept), context=scores.get(concept))
        for concept, count in mention_counts.items()
    }


def _read_csv_rows(path: Path) -> list[CsvRow]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, escapechar="\\", doublequote=False))


def read_wiki20(paths: Sequence[Path]) -> Collection:
    dictionary = read_foldoc(paths[1:])
    texts, page_titles = dict[str, str](), dict[str, str]()
    votes = defaultdict[str, Counter[str]](Counter)  # by document id, then by Wikipedia page id
    with tarfile.open(paths[0]) as archive:
        for member in sorted(archive, key=lambda member: member.name):
            member_path, file = PurePosixPath(member.name), archive.extractfile(member)
            if file is None or member_path.name.startswith("."):
                continue
            text = file.read().decode("latin-1")
            if member_path.parent.name == "documents":
                texts[member_path.stem] = text
            elif member_path.suffix == ".key":
                topics = dict(re.findall(r"(\d+): *(.*\S)", text))
                votes[member_path.stem].update(topics.keys())
                page_titles |= topics
    examples = []
    for document_id, text in texts.items():
        gold = [
            [dictionary.resolve_wikipedia_title(page_titles[page_id])]
            for page_id, vote_count in votes[document_id].items()
            if vote_count >= _MIN_VOTES
        ]
        title, links = text.strip().partition("\n")[0], dictionary.link_concepts(text)
        material = dictionary.build_material(title, " ".join(text.split()), links)
        examples.append(LabeledMaterial(document_id, material, gold))
    note = f"{_NOTE_PREFIX}the materials are Wiki20's reports, linked to FOLDOC."
    return Collection(examples, note, ADAPTATION_CAVEAT)


def read_lectures(paths: Sequence[Path]) -> Collection:
    """Read the built-in dataset. The knowledge base is the glossary in the same file."""
    content = tomllib.loads(paths[0].read_text(encoding="utf-8"))
    dictionary = _build_dictionary(
        parse_entry(f"{headword}\n {body}") for headword, body in content["glossary"].items()
    )
    examples = []
    for title, lecture in content["lectures"].items():
        text = f"{title}. {lecture['text']}"
        material = dictionary.build_material(title, text, dictionary.link_concepts(text))
        gold = [[concept] for concept in lecture["gold"]]
        examples.append(LabeledMaterial(title, material, gold))
    return Collection(examples)
