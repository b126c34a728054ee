"""Find and read the transcripts of CCI's lectures in a user's directory."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.filesystem import read_text

MAX_BYTES = 2_000_000  # per transcript; an hour of speech has about 60,000
_MAX_LISTED_LECTURES = 10  # in an error message


def read_transcripts(
    directory: Path, encoding: str, lecture_rows: Sequence[Mapping[str, str]]
) -> dict[str, str]:
    """Return the transcript of each lecture, by lecture id."""
    paths = _find_transcripts(directory, lecture_rows)
    transcripts = {
        lecture_id: " ".join(read_text(path, encoding, MAX_BYTES).split())
        for lecture_id, path in paths.items()
    }
    for lecture_id, text in transcripts.items():
        ascii_letter_count = sum(character.isascii() and character.isalpha() for character in text)
        if ascii_letter_count <= len(text) / 3:
            raise DataError(
                f"{paths[lecture_id]}: the file has no English text. Replace the file with the "
                "English transcript."
            )
    return transcripts


def _find_transcripts(
    directory: Path, lecture_rows: Sequence[Mapping[str, str]]
) -> dict[str, Path]:
    """Return each lecture's file by lecture id. Raise if a file is missing or ambiguous."""
    paths_by_name = defaultdict[str, list[Path]](list)
    for path in sorted(directory.rglob("*.[tT][xX][tT]")):
        paths_by_name[path.name.lower()].append(path)
    name_counts = Counter(row["transcript_en"].lower() for row in lecture_rows)
    course_name_counts = Counter(
        (row["course_code"], row["transcript_en"].lower()) for row in lecture_rows
    )
    paths, missing_files = {}, []
    for row in lecture_rows:
        lecture_id, course = row["resource_id"], row["course_code"]
        file_name = row["transcript_en"].lower()
        name_matches = (
            paths_by_name[file_name] if course_name_counts[course, file_name] == 1 else []
        )
        if name_counts[file_name] > 1 or len(name_matches) > 1:
            name_matches = [path for path in name_matches if course in path.parts]
        if len(matches := paths_by_name[f"{lecture_id}.txt"] or name_matches) == 1:
            paths[lecture_id] = matches[0]
        else:
            missing_files.append(
                f"{lecture_id}.txt for {row['title']!r} ({course}/{row['transcript_en']})"
            )
    if missing_files:
        file_list = "; as ".join(missing_files[:_MAX_LISTED_LECTURES])
        if len(missing_files) > _MAX_LISTED_LECTURES:
            file_list += "; and so on"
        raise DataError(
            f"{directory}: {len(missing_files)} of the {len(lecture_rows)} lectures have a missing "
            f"or ambiguous transcript file. Save a transcript as {file_list}."
        )
    return paths
